//! The part of the lexer that reads strings and long comments.

use super::lexer::Lexer;
use super::{Parsed, Symbol};
use crate::LoadError;
use crate::number::{hex_digit, is_space};

/// An escape sequence that is wrong at the next byte.
struct BadEscape(&'static str);

impl Lexer<'_> {
    pub(super) fn short_string(&mut self, quote: u8) -> Parsed<Symbol> {
        self.at += 1;
        self.text.clear();
        loop {
            self.take_until(|byte| byte == quote || matches!(byte, b'\\' | b'\n' | b'\r'));
            let start = self.at;
            match self.source[start..] {
                [] | [b'\\'] => return Err(self.error("unfinished string near <eof>")),
                [b'\n' | b'\r', ..] => {
                    return Err(self.error_in_string("unfinished string", quote, &[]));
                }
                [b'\\', kind, ..] => self.escape(kind).map_err(|BadEscape(message)| {
                    self.error_in_string(
                        message,
                        quote,
                        &self.source[start..self.source.len().min(self.at + 1)],
                    )
                })?,
                _ => {
                    self.at += 1;
                    return Ok(self.symbols.intern(&self.text));
                }
            }
        }
    }

    fn error_in_string(&self, message: &str, quote: u8, escape: &[u8]) -> LoadError {
        self.error_near_text(message, &[&[quote], &self.text[..], escape].concat())
    }

    fn take_until(&mut self, is_end: impl Fn(u8) -> bool) {
        let start = self.at;
        self.skip_while(|byte| !is_end(byte));
        self.text.extend_from_slice(&self.source[start..self.at]);
    }

    fn escape(&mut self, kind: u8) -> Result<(), BadEscape> {
        self.at += 1;
        match kind {
            b'\n' | b'\r' => {
                self.newline();
                self.text.push(b'\n');
            }
            b'0'..=b'9' => {
                let digits =
                    self.source[self.at..].iter().take(3).take_while(|byte| byte.is_ascii_digit());
                let (length, value) = digits.fold((0, 0), |(length, sum), digit| {
                    (length + 1, sum * 10 + u32::from(digit - b'0'))
                });
                self.at += length;
                self.text
                    .push(value.try_into().map_err(|_| BadEscape("decimal escape too large"))?);
            }
            b'x' => {
                self.at += 1;
                let value = self.hex_digit()? << 4 | self.hex_digit()?;
                self.text.push(value as u8);
            }
            b'u' => {
                self.at += 1;
                let code = self.code_point()?;
                push_utf8(&mut self.text, code);
            }
            b'z' => {
                self.at += 1;
                while let Some(byte) = self.peek().filter(|&byte| is_space(byte)) {
                    if matches!(byte, b'\n' | b'\r') { self.newline() } else { self.at += 1 }
                }
            }
            _ => {
                let index = br#"abfnrtv\"'"#.iter().position(|&letter| letter == kind);
                self.text.push(
                    b"\x07\x08\x0c\n\r\t\x0b\\\"'"
                        [index.ok_or(BadEscape("invalid escape sequence"))?],
                );
                self.at += 1;
            }
        }
        Ok(())
    }

    fn hex_digit(&mut self) -> Result<u32, BadEscape> {
        let digit =
            self.peek().and_then(hex_digit).ok_or(BadEscape("hexadecimal digit expected"))?;
        self.at += 1;
        Ok(digit)
    }

    fn code_point(&mut self) -> Result<u32, BadEscape> {
        if self.peek() != Some(b'{') {
            return Err(BadEscape("missing '{'"));
        }
        self.at += 1;
        let mut code = self.hex_digit()?;
        while let Some(digit) = self.peek().and_then(hex_digit) {
            if code >> 27 != 0 {
                return Err(BadEscape("UTF-8 value too large"));
            }
            code = code << 4 | digit;
            self.at += 1;
        }
        if self.peek() != Some(b'}') {
            return Err(BadEscape("missing '}'"));
        }
        self.at += 1;
        Ok(code)
    }

    pub(super) fn long_string(&mut self) -> Parsed<Symbol> {
        let start = self.at;
        let Some(level) = self.opening_bracket() else {
            return Err(
                self.error_near_text("invalid long string delimiter", &self.source[start..self.at])
            );
        };
        self.long_text(level, "string")?;
        Ok(self.symbols.intern(&self.text))
    }

    /// Reads as much as there is of an opening long bracket, and gives the level of a whole one.
    pub(super) fn opening_bracket(&mut self) -> Option<usize> {
        let level = (self.peek() == Some(b'[')).then(|| self.half_bracket())?;
        (self.peek() == Some(b'[')).then(|| self.at += 1)?;
        Some(level)
    }

    /// Skips a bracket and the equals signs after it, which it counts.
    fn half_bracket(&mut self) -> usize {
        self.at += 1;
        let start = self.at;
        self.skip_while(|byte| byte == b'=');
        self.at - start
    }

    /// Reads up to and past the closing bracket of a level.
    pub(super) fn long_text(&mut self, level: usize, what: &str) -> Parsed<()> {
        let first_line = self.line;
        self.text.clear();
        if matches!(self.peek(), Some(b'\n' | b'\r')) {
            self.newline();
        }
        loop {
            self.take_until(|byte| matches!(byte, b']' | b'\n' | b'\r'));
            match self.peek() {
                None => {
                    return Err(self.error(format!(
                        "unfinished long {what} (starting at line {first_line}) near <eof>"
                    )));
                }
                Some(b']') => {
                    let start = self.at;
                    if self.half_bracket() == level && self.peek() == Some(b']') {
                        self.at += 1;
                        return Ok(());
                    }
                    self.text.extend_from_slice(&self.source[start..self.at]);
                }
                Some(_) => {
                    self.newline();
                    self.text.push(b'\n');
                }
            }
        }
    }
}

/// UTF-8 as first defined, with surrogates and up to six bytes.
fn push_utf8(text: &mut Vec<u8>, code: u32) {
    if code < 0x80 {
        return text.push(code as u8);
    }
    let followers = (code.ilog2() - 1) / 5;
    text.push(!(0x7f >> followers) | (code >> (6 * followers)) as u8);
    text.extend((0..followers).rev().map(|index| 0x80 | (code >> (6 * index)) as u8 & 0x3f));
}
