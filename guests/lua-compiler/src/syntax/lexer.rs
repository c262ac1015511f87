//! Bytes to tokens, and the wording of errors at a token.

use super::token::Token;
use super::tree::Position;
use super::{Parsed, Symbols};
use crate::error::{LoadError, before, short_source};
use crate::number::parse_number;

/// A token, and where it lies in the source.
#[derive(Clone, Copy)]
pub struct Lexeme {
    pub token: Token,
    pub start: usize,
    pub end: usize,
}

pub struct Lexer<'a> {
    pub(super) source: &'a [u8],
    chunk_name: &'a [u8],
    /// The index of the next byte.
    pub(super) at: usize,
    /// The line of the next byte.
    pub line: u32,
    pub symbols: Symbols,
    /// What has been read of a string.
    pub(super) text: Vec<u8>,
}

/// Words an error that was found after parsing, by reading up to its place again.
pub fn error_at(source: &[u8], chunk_name: &[u8], position: Position, message: &str) -> LoadError {
    let mut lexer = Lexer::new(source, chunk_name);
    loop {
        match lexer.next() {
            Ok(lexeme) if lexeme.start < position.next_token as usize => {}
            Ok(lexeme) => return lexer.error_near(message, lexeme),
            Err(error) => return error,
        }
    }
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a [u8], chunk_name: &'a [u8]) -> Self {
        Lexer { source, chunk_name, at: 0, line: 1, symbols: Symbols::new(), text: Vec::new() }
    }

    pub fn next(&mut self) -> Parsed<Lexeme> {
        self.skip_blanks()?;
        let start = self.at;
        let token = match self.source[start..] {
            [] => Token::EndOfText,
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                let word = &self.source[start..self.at];
                Token::keyword(word).unwrap_or_else(|| Token::Name(self.symbols.intern(word)))
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.numeral()?,
            [quote @ (b'"' | b'\''), ..] => Token::String(self.short_string(quote)?),
            [b'[', b'[' | b'=', ..] => Token::String(self.long_string()?),
            [byte, ..] => {
                let (token, length) =
                    Token::operator(&self.source[start..]).unwrap_or((Token::Byte(byte), 1));
                self.at += length;
                token
            }
        };
        Ok(Lexeme { token, start, end: self.at })
    }

    fn skip_blanks(&mut self) -> Parsed<()> {
        loop {
            match self.source[self.at..] {
                [b' ' | b'\t' | b'\x0b' | b'\x0c', ..] => self.at += 1,
                [b'\n' | b'\r', ..] => self.newline(),
                [b'-', b'-', ..] => {
                    self.at += 2;
                    match self.opening_bracket() {
                        Some(level) => self.long_text(level, "comment")?,
                        None => self.skip_while(|byte| !matches!(byte, b'\n' | b'\r')),
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    /// Takes all that might belong to a numeral, and a letter that touches it, so that `3x` is an error.
    fn numeral(&mut self) -> Parsed<Token> {
        let start = self.at;
        let first_digit = start + usize::from(self.source[start] == b'.');
        let is_hexadecimal = matches!(self.source[first_digit..], [b'0', b'x' | b'X', ..]);
        self.at = first_digit + if is_hexadecimal { 2 } else { 1 };
        let exponent = if is_hexadecimal { b'p' } else { b'e' };
        while let Some(byte) = self.peek() {
            if byte.eq_ignore_ascii_case(&exponent) {
                self.at +=
                    1 + usize::from(matches!(self.source.get(self.at + 1), Some(b'+' | b'-')));
            } else if byte.is_ascii_hexdigit() || byte == b'.' {
                self.at += 1;
            } else {
                self.at += usize::from(byte.is_ascii_alphabetic() || byte == b'_');
                break;
            }
        }
        let text = &self.source[start..self.at];
        parse_number(text)
            .map(Token::Number)
            .ok_or_else(|| self.error_near_text("malformed number", text))
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    pub(super) fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        self.at += self.source[self.at..].iter().take_while(|&&byte| is_skipped(byte)).count();
    }

    /// Skips any of the four kinds of line break.
    pub(super) fn newline(&mut self) {
        self.at += if matches!(self.source[self.at..], [b'\n', b'\r', ..] | [b'\r', b'\n', ..]) {
            2
        } else {
            1
        };
        self.line += 1;
    }

    pub fn error(&self, message: impl AsRef<[u8]>) -> LoadError {
        let line = format!(":{}: ", self.line);
        LoadError {
            message: [&short_source(self.chunk_name), line.as_bytes(), message.as_ref()].concat(),
        }
    }

    pub fn error_near(&self, message: &str, lexeme: Lexeme) -> LoadError {
        let spelling = &self.source[lexeme.start..lexeme.end];
        match lexeme.token {
            Token::Name(_) | Token::Number(_) => self.error_near_text(message, spelling),
            Token::String(text) => {
                let width = match spelling {
                    [b'[', rest @ ..] => before(b'[', rest).len() + 2,
                    _ => 1,
                };
                let (open, close) = (&spelling[..width], &spelling[spelling.len() - width..]);
                self.error_near_text(message, &[open, &self.symbols[text], close].concat())
            }
            Token::Byte(0) => self.error(message),
            token => self.error(format!("{message} near {}", token.description())),
        }
    }

    pub(super) fn error_near_text(&self, message: &str, text: &[u8]) -> LoadError {
        self.error([message.as_bytes(), b" near '", before(0, text), b"'"].concat())
    }
}
