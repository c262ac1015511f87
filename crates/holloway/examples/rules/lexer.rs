//! Splits the text of rules into tokens. A comment runs from `#` to the end of its line.

use std::fmt;

use crate::tree::Position;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// As written, with any quotes. Only the last token is empty.
    pub text: &'a str,
    pub position: Position,
}

pub struct SyntaxError {
    position: Position,
    message: String,
}

impl Token<'_> {
    pub fn error(self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { position: self.position, message: message.into() }
    }

    pub fn instead_of(self, wanted: &str) -> SyntaxError {
        match self.text {
            "" => self.error(format!("expected {wanted}, but the text ends")),
            found => self.error(format!("expected {wanted}, but found `{found}`")),
        }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.position, self.message)
    }
}

pub fn tokens(source: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut position = Position { line: 1, column: 1 };
    for (index, mut rest) in source.lines().enumerate() {
        position = Position { line: index + 1, column: 1 };
        while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
            let Some(length) = token_length(first, rest) else {
                return Err(Token { text: rest, position }.error("this text has no closing quote"));
            };
            let text;
            (text, rest) = rest.split_at(length);
            if !first.is_whitespace() {
                tokens.push(Token { text, position });
            }
            position.column += text.chars().count();
        }
    }
    tokens.push(Token { text: "", position });
    Ok(tokens)
}

/// The bytes in the token that starts `rest`, unless it is text that never ends.
fn token_length(first: char, rest: &str) -> Option<usize> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.' && first.is_ascii_digit();
    Some(match first {
        '"' => rest[1..].find('"')? + 2,
        '<' | '>' | '=' | '!' if rest[1..].starts_with('=') => 2,
        _ if in_word(first) => rest.find(|c| !in_word(c)).unwrap_or(rest.len()),
        _ => first.len_utf8(),
    })
}
