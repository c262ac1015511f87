//! Bytes to tokens.

use std::fmt;

use num_bigint::BigInt;

use super::{Position, SourceError};

#[derive(Clone, PartialEq)]
pub enum Token {
    Identifier(String),
    /// An identifier with its colon.
    Keyword(String),
    Operator(String),
    Integer(BigInt),
    Double(f64),
    String(String),
    Symbol(String),
    /// One of `( ) [ ] . : ^`.
    Mark(char),
    Assign,
    ArrayStart,
    Separator,
    End,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Identifier(text) | Token::Keyword(text) | Token::Operator(text) => {
                write!(f, "`{text}`")
            }
            Token::Integer(_) | Token::Double(_) => f.write_str("a number"),
            Token::String(_) => f.write_str("a string"),
            Token::Symbol(_) => f.write_str("a symbol"),
            Token::Mark(mark) => write!(f, "`{mark}`"),
            Token::Assign => f.write_str("`:=`"),
            Token::ArrayStart => f.write_str("`#(`"),
            Token::Separator => f.write_str("`----`"),
            Token::End => f.write_str("the end of the file"),
        }
    }
}

/// All the tokens of a file. The last is [`Token::End`].
pub fn tokens(source: &[u8]) -> Result<Vec<(Token, Position)>, SourceError> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let chunk = source.utf8_chunks().next();
    let text = chunk.as_ref().map_or("", |chunk| chunk.valid());
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lexer = Lexer { rest: &text, position: Position { line: 1, column: 1 } };
    if chunk.is_some_and(|chunk| !chunk.invalid().is_empty()) {
        lexer.take_while(|_| true);
        return Err(lexer.position.error("this is not UTF-8"));
    }
    let mut tokens = Vec::new();
    while !matches!(tokens.last(), Some((Token::End, _))) {
        lexer.skip_blanks()?;
        let position = lexer.position;
        tokens.push((lexer.token()?, position));
    }
    Ok(tokens)
}

fn is_operator(c: char) -> bool {
    "~&|*/\\+=><,@%-".contains(c)
}

fn is_in_name(c: char) -> bool {
    c.is_alphabetic() || c.is_ascii_digit() || c == '_'
}

struct Lexer<'a> {
    rest: &'a str,
    position: Position,
}

impl<'a> Lexer<'a> {
    fn advance(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        for c in taken.chars() {
            let Position { line, column } = &mut self.position;
            (*line, *column) = if c == '\n' { (*line + 1, 1) } else { (*line, *column + 1) };
        }
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()))
    }

    fn accept(&mut self, text: &str) -> bool {
        let is_next = self.rest.starts_with(text);
        if is_next {
            self.advance(text.len());
        }
        is_next
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn skip_blanks(&mut self) -> Result<(), SourceError> {
        loop {
            self.take_while(char::is_whitespace);
            let start = self.position;
            if !self.accept("\"") {
                return Ok(());
            }
            self.take_while(|c| c != '"');
            if !self.accept("\"") {
                return Err(start.error("this comment has no end"));
            }
        }
    }

    fn token(&mut self) -> Result<Token, SourceError> {
        let Some(first) = self.peek() else { return Ok(Token::End) };
        Ok(match first {
            _ if self.accept(":=") => Token::Assign,
            _ if self.accept("#(") => Token::ArrayStart,
            _ if self.accept("#") => Token::Symbol(self.symbol()?),
            _ if self.accept("----") => {
                self.take_while(|c| c == '-');
                Token::Separator
            }
            '(' | ')' | '[' | ']' | '.' | ':' | '^' => {
                self.advance(1);
                Token::Mark(first)
            }
            '\'' => Token::String(self.string()?),
            '0'..='9' => self.number(),
            _ if is_operator(first) => Token::Operator(self.take_while(is_operator).to_owned()),
            _ if first.is_alphabetic() => {
                let name = self.take_while(is_in_name);
                if !self.rest.starts_with(":=") && self.accept(":") {
                    Token::Keyword(format!("{name}:"))
                } else {
                    Token::Identifier(name.to_owned())
                }
            }
            _ => return Err(self.position.error(format!("unexpected character {first:?}"))),
        })
    }

    fn number(&mut self) -> Token {
        let whole = self.take_while(|c| c.is_ascii_digit());
        // A point without a digit after it ends a statement.
        if !matches!(self.rest.as_bytes(), [b'.', b'0'..=b'9', ..]) {
            return Token::Integer(whole.parse().expect("digits are an integer"));
        }
        self.advance(1);
        let fraction = self.take_while(|c| c.is_ascii_digit());
        Token::Double(format!("{whole}.{fraction}").parse().expect("digits are a double"))
    }

    fn symbol(&mut self) -> Result<String, SourceError> {
        match self.peek() {
            Some('\'') => self.string(),
            Some(c) if is_operator(c) => Ok(self.take_while(is_operator).to_owned()),
            Some(c) if c.is_alphabetic() => {
                Ok(self.take_while(|c| is_in_name(c) || c == ':').to_owned())
            }
            _ => Err(self.position.error("expected a selector, a string or `(` after `#`")),
        }
    }

    fn string(&mut self) -> Result<String, SourceError> {
        let (start, mut text) = (self.position, String::new());
        self.advance(1);
        loop {
            text += self.take_while(|c| c != '\'' && c != '\\');
            if self.accept("'") {
                return Ok(text);
            }
            text.push(match self.rest.chars().nth(1) {
                Some('t') => '\t',
                Some('b') => '\x08',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some('0') => '\0',
                Some(same @ ('\'' | '\\')) => same,
                Some(other) => {
                    let escape = other.escape_debug();
                    return Err(self.position.error(format!("unknown escape `\\{escape}`")));
                }
                None => return Err(start.error("this string has no end")),
            });
            self.advance(2);
        }
    }
}
