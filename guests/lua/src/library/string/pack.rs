//! `pack`, `unpack` and `packsize`.

use std::ffi::{c_int, c_long, c_short};

use holloway::gc::Str;
use smallvec::SmallVec;

use super::{Builder, MAX_SIZE, one_string, start_offset};
use crate::native::Call;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::{MAX_VALUES, Values};

const MAX_INTEGER_SIZE: usize = size_of::<i128>();
const NATIVE_ALIGNMENT: usize = align_of::<(f64, i64, usize)>();
const IS_NATIVELY_BIG_ENDIAN: bool = cfg!(target_endian = "big");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    FixedString,
    /// A string after its length.
    CountedString,
    /// A string before a zero.
    TerminatedString,
    Padding,
    /// `X`: the padding that the next option would get.
    Alignment,
}

struct Field {
    kind: Kind,
    /// The bytes that align it.
    padding: usize,
    /// Its bytes, but for the content of a string of any length.
    size: usize,
}

/// Reads the format, which is the first argument of a call.
struct Format<'a> {
    call: Call,
    text: &'a [u8],
    is_big_endian: bool,
    max_alignment: usize,
}

impl<'a> Format<'a> {
    fn new(call: Call, text: &'a Str) -> Format<'a> {
        let text = text.units().split(|&byte| byte == 0).next().unwrap_or_default();
        Format { call, text, is_big_endian: IS_NATIVELY_BIG_ENDIAN, max_alignment: 1 }
    }

    /// The next field, which comes after so many bytes.
    fn field(&mut self, offset: usize) -> Outcome<Option<Field>> {
        while !self.text.is_empty() {
            let Some((kind, size)) = self.option()? else { continue };
            let alignment = match kind {
                Kind::FixedString | Kind::TerminatedString => 1,
                Kind::Alignment => match self.option()? {
                    Some((next, size @ 1..)) if next != Kind::FixedString => size,
                    _ => {
                        return Err(self
                            .call
                            .bad_argument(0, "invalid next option for option 'X'"));
                    }
                },
                _ => size,
            };
            let alignment = alignment.min(self.max_alignment);
            if !alignment.is_power_of_two() {
                return Err(self.call.bad_argument(0, "format asks for alignment not power of 2"));
            }
            return Ok(Some(Field {
                kind,
                padding: offset.wrapping_neg() & (alignment - 1),
                size,
            }));
        }
        Ok(None)
    }

    /// Reads an option, and gives its kind and size if it is a field.
    fn option(&mut self) -> Outcome<Option<(Kind, usize)>> {
        let Some(&letter) = self.text.split_off_first() else { return Ok(None) };
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        Ok(Some(match letter {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, size_of::<c_short>()),
            b'i' | b'I' => (integer, self.integer_size(size_of::<c_int>())?),
            b'l' | b'L' => (integer, size_of::<c_long>()),
            b'j' | b'J' => (integer, size_of::<i64>()),
            b'T' => (integer, size_of::<usize>()),
            b'f' => (Kind::Float, size_of::<f32>()),
            b'd' | b'n' => (Kind::Double, size_of::<f64>()),
            b'c' => match self.number() {
                Some(size) => (Kind::FixedString, size),
                None => return Err(Unwind::library("missing size for format option 'c'")),
            },
            b's' => (Kind::CountedString, self.integer_size(size_of::<usize>())?),
            b'z' => (Kind::TerminatedString, 0),
            b'x' => (Kind::Padding, 1),
            b'X' => (Kind::Alignment, 0),
            _ => return self.configure(letter).map(|()| None),
        }))
    }

    fn configure(&mut self, letter: u8) -> Outcome<()> {
        match letter {
            b' ' => {}
            b'<' => self.is_big_endian = false,
            b'>' => self.is_big_endian = true,
            b'=' => self.is_big_endian = IS_NATIVELY_BIG_ENDIAN,
            b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
            _ => {
                return Err(Unwind::library(
                    [b"invalid format option '".as_slice(), &[letter], b"'"].concat(),
                ));
            }
        }
        Ok(())
    }

    /// It leaves a digit unread that might take it past [`MAX_SIZE`].
    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.text
            && number <= Some((MAX_SIZE - 9) / 10)
        {
            number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
            self.text = rest;
        }
        number
    }

    fn integer_size(&mut self, default: usize) -> Outcome<usize> {
        match self.number().unwrap_or(default) {
            size @ 1..=MAX_INTEGER_SIZE => Ok(size),
            size => Err(Unwind::library(format!(
                "integral size ({size}) out of limits [1,{MAX_INTEGER_SIZE}]"
            ))),
        }
    }

    /// Writes the lowest bytes of a number.
    fn write(&self, out: &mut Builder, bits: u128, size: usize) -> Outcome<()> {
        match self.is_big_endian {
            true => out.push(&bits.to_be_bytes()[MAX_INTEGER_SIZE - size..]),
            false => out.push(&bits.to_le_bytes()[..size]),
        }
    }

    fn read(&self, bytes: &[u8]) -> u128 {
        let shift_in = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
        match self.is_big_endian {
            true => bytes.iter().fold(0, shift_in),
            false => bytes.iter().rev().fold(0, shift_in),
        }
    }

    fn read_integer(&self, bytes: &[u8], is_signed: bool) -> Outcome<i64> {
        let (bits, size) = (self.read(bytes), bytes.len());
        let integer = match is_signed {
            true => i64::try_from(sign_extend(bits, size)),
            false => u64::try_from(bits).map(u64::cast_signed),
        };
        integer.map_err(|_| {
            Unwind::library(format!("{size}-byte integer does not fit into Lua Integer"))
        })
    }
}

/// The signed number in the lowest bytes.
fn sign_extend(bits: u128, size: usize) -> i128 {
    let unused = 8 * (MAX_INTEGER_SIZE - size);
    (bits << unused).cast_signed() >> unused
}

fn fits_unsigned(number: u64, size: usize) -> bool {
    size >= size_of::<u64>() || number >> (8 * size) == 0
}

pub fn pack(call: Call) -> Outcome<Values> {
    let text = call.string(0)?;
    let (mut format, mut out, mut index) = (Format::new(call, &text), Builder::new(), 0);
    while let Some(Field { kind, padding, size }) = format.field(out.len())? {
        out.repeat(0, padding)?;
        if matches!(kind, Kind::Padding | Kind::Alignment) {
            out.repeat(0, size)?;
        } else {
            index += 1;
            pack_argument(&mut out, &format, kind, size, index)?;
        }
    }
    one_string(out.finish(&call.state))
}

fn pack_argument(
    out: &mut Builder,
    format: &Format,
    kind: Kind,
    size: usize,
    index: usize,
) -> Outcome<()> {
    let call = format.call;
    let require =
        |holds, complaint| if holds { Ok(()) } else { Err(call.bad_argument(index, complaint)) };
    if index == call.count() {
        let is_string =
            matches!(kind, Kind::FixedString | Kind::CountedString | Kind::TerminatedString);
        return require(
            false,
            if is_string { "string expected, got nil" } else { "number expected, got nil" },
        );
    }
    match kind {
        Kind::Signed => {
            let integer = i128::from(call.integer(index)?);
            require(sign_extend(integer.cast_unsigned(), size) == integer, "integer overflow")?;
            format.write(out, integer.cast_unsigned(), size)
        }
        Kind::Unsigned => {
            let integer = call.integer(index)?.cast_unsigned();
            require(fits_unsigned(integer, size), "unsigned overflow")?;
            format.write(out, integer.into(), size)
        }
        Kind::Float => format.write(out, (call.float(index)? as f32).to_bits().into(), size),
        Kind::Double => format.write(out, call.float(index)?.to_bits().into(), size),
        Kind::FixedString => {
            let text = call.string(index)?;
            require(text.len() <= size, "string longer than given size")?;
            out.push(text.units())?;
            out.repeat(0, size - text.len())
        }
        Kind::CountedString => {
            let text = call.string(index)?;
            require(
                fits_unsigned(text.len() as u64, size),
                "string length does not fit in given size",
            )?;
            format.write(out, text.len() as u128, size)?;
            out.push(text.units())
        }
        Kind::TerminatedString => {
            let text = call.string(index)?;
            require(!text.units().contains(&0), "string contains zeros")?;
            out.push(text.units())?;
            out.push(&[0])
        }
        Kind::Padding | Kind::Alignment => unreachable!("padding takes no argument"),
    }
}

pub fn packsize(call: Call) -> Outcome<Values> {
    let text = call.string(0)?;
    let (mut format, mut total) = (Format::new(call, &text), 0);
    while let Some(Field { kind, padding, size }) = format.field(total)? {
        if matches!(kind, Kind::CountedString | Kind::TerminatedString) {
            return Err(call.bad_argument(0, "variable-length format"));
        } else if padding + size > MAX_SIZE - total {
            return Err(call.bad_argument(0, "format result too large"));
        }
        total += padding + size;
    }
    Ok(Values::one(Value::Int(total as i64)))
}

pub fn unpack(call: Call) -> Outcome<Values> {
    let (text, data) = (call.string(0)?, call.string(1)?);
    let start = usize::try_from(start_offset(call.integer_or(2, 1)?, data.len())).ok();
    let Some(mut rest) = start.and_then(|start| data.units().get(start..)) else {
        return Err(call.bad_argument(2, "initial position out of string"));
    };
    let too_short = || call.bad_argument(1, "data string too short");
    let string = |bytes| Value::Str(call.state.string(bytes));
    // Only an error can bring on a collection here, so the values need no root.
    let (mut format, mut values) = (Format::new(call, &text), SmallVec::<[Value; 8]>::new());
    while let Some(Field { kind, padding, size }) = format.field(data.len() - rest.len())? {
        let bytes = &rest.split_off(..padding + size).ok_or_else(too_short)?[padding..];
        if values.len() + 1 == MAX_VALUES {
            return Err(Unwind::library("stack overflow (too many results)"));
        }
        values.push(match kind {
            Kind::Signed | Kind::Unsigned => {
                Value::Int(format.read_integer(bytes, kind == Kind::Signed)?)
            }
            Kind::Float => Value::Float(f32::from_bits(format.read(bytes) as u32).into()),
            Kind::Double => Value::Float(f64::from_bits(format.read(bytes) as u64)),
            Kind::FixedString => string(bytes),
            Kind::CountedString => {
                let length = usize::try_from(format.read_integer(bytes, false)?).ok();
                string(length.and_then(|length| rest.split_off(..length)).ok_or_else(too_short)?)
            }
            Kind::TerminatedString => {
                let Some(length) = memchr::memchr(0, rest) else {
                    return Err(call.bad_argument(1, "unfinished string for format 'z'"));
                };
                let content = &rest[..length];
                rest = &rest[length + 1..];
                string(content)
            }
            Kind::Padding | Kind::Alignment => continue,
        });
    }
    values.push(Value::Int((data.len() - rest.len()) as i64 + 1));
    Ok(Values::from_slice(&values))
}
