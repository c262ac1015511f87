//! The flags, width and precision of a conversion, which mean what they do to C's `printf`.

use crate::library::string::Builder;
use crate::unwind::{Outcome, Unwind};

#[derive(Clone, Copy, Default)]
pub struct Specification {
    is_left_aligned: bool,
    pads_with_zeros: bool,
    /// What goes before a number that is not negative.
    plus: &'static [u8],
    width: usize,
    pub is_alternate: bool,
    pub precision: Option<usize>,
    pub conversion: u8,
}

impl Specification {
    /// It refuses what C leaves undefined, and a width or a precision of more than two digits.
    pub fn parse(modifiers: &[u8], conversion: u8) -> Outcome<Specification> {
        let (flags, takes_precision): (&[u8], _) = match conversion {
            b'c' | b'p' => (b"-", false),
            b's' => (b"-", true),
            b'd' | b'i' => (b"-0+ ", true),
            b'u' => (b"-0", true),
            b'o' | b'x' | b'X' => (b"-0#", true),
            _ => (b"-0+ #", true),
        };
        let (mut this, mut rest) =
            (Specification { conversion, ..Specification::default() }, modifiers);
        while let [flag, others @ ..] = rest
            && flags.iter().any(|allowed| allowed == flag)
        {
            match flag {
                b'-' => this.is_left_aligned = true,
                b'0' => this.pads_with_zeros = true,
                b'#' => this.is_alternate = true,
                b' ' if this.plus.is_empty() => this.plus = b" ",
                b' ' => {}
                _ => this.plus = b"+",
            }
            rest = others;
        }
        if !rest.starts_with(b"0") {
            (this.width, rest) = two_digits(rest);
            if takes_precision && let Some(digits) = rest.strip_prefix(b".") {
                let (precision, others) = two_digits(digits);
                (this.precision, rest) = (Some(precision), others);
            }
        }
        if rest.is_empty() { Ok(this) } else { Err(invalid(modifiers, conversion)) }
    }

    pub fn write_text(self, out: &mut Builder, text: &[u8]) -> Outcome<()> {
        let length = self.precision.map_or(text.len(), |precision| precision.min(text.len()));
        self.write_field(out, b"", b"", 0, &text[..length])
    }

    pub fn write_integer(self, out: &mut Builder, integer: i64) -> Outcome<()> {
        let is_negative = integer < 0 && matches!(self.conversion, b'd' | b'i');
        let magnitude = if is_negative { integer.unsigned_abs() } else { integer as u64 };
        let buffer = &mut [0; 22];
        let digits = match self.conversion {
            b'o' => digits(buffer, magnitude, b"01234567"),
            b'x' => digits(buffer, magnitude, b"0123456789abcdef"),
            b'X' => digits(buffer, magnitude, b"0123456789ABCDEF"),
            _ => digits(buffer, magnitude, b"0123456789"),
        };
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len());
        let prefix: &[u8] = match self.conversion {
            b'o' if self.is_alternate && zeros == 0 => b"0",
            b'x' if self.is_alternate && integer != 0 => b"0x",
            b'X' if self.is_alternate && integer != 0 => b"0X",
            _ => b"",
        };
        let this = if self.precision.is_some() { self.without_zeros() } else { self };
        this.write_field(out, self.sign(is_negative), prefix, zeros, digits)
    }

    pub fn without_zeros(self) -> Specification {
        Specification { pads_with_zeros: false, ..self }
    }

    pub fn sign(self, is_negative: bool) -> &'static [u8] {
        if is_negative { b"-" } else { self.plus }
    }

    /// Writes the parts of a field, and pads it to the width.
    pub fn write_field(
        self,
        out: &mut Builder,
        sign: &[u8],
        prefix: &[u8],
        zeros: usize,
        body: &[u8],
    ) -> Outcome<()> {
        let padding = self.width.saturating_sub(sign.len() + prefix.len() + zeros + body.len());
        let (before, zeros, after) = match (self.is_left_aligned, self.pads_with_zeros) {
            (true, _) => (0, zeros, padding),
            (false, true) => (0, zeros + padding, 0),
            (false, false) => (padding, zeros, 0),
        };
        out.repeat(b' ', before)?;
        out.push(sign)?;
        out.push(prefix)?;
        out.repeat(b'0', zeros)?;
        out.push(body)?;
        out.repeat(b' ', after)
    }
}

/// The number of up to two digits that a text starts with, and the rest.
fn two_digits(text: &[u8]) -> (usize, &[u8]) {
    let (digits, rest) =
        text.split_at(text.iter().take(2).take_while(|it| it.is_ascii_digit()).count());
    (digits.iter().fold(0, |number, digit| number * 10 + usize::from(digit - b'0')), rest)
}

/// Zero has none.
fn digits<'a, const BASE: usize>(
    buffer: &'a mut [u8],
    mut number: u64,
    alphabet: &[u8; BASE],
) -> &'a [u8] {
    let mut start = buffer.len();
    while number != 0 {
        start -= 1;
        buffer[start] = alphabet[(number % BASE as u64) as usize];
        number /= BASE as u64;
    }
    &buffer[start..]
}

#[cold]
fn invalid(modifiers: &[u8], conversion: u8) -> Unwind {
    Unwind::library(
        [b"invalid conversion specification: '%", modifiers, &[conversion], b"'"].concat(),
    )
}
