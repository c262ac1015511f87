//! The formats of `read` and `lines`.

use std::io;
use std::ops::ControlFlow::{Break, Continue};

use holloway::gc::{self, Exhausted, GcCell, Str};
use holloway_lua_compiler::parse_number;

use super::file::File;
use crate::host::{self, streams::Shared};
use crate::library::os::failure;
use crate::native::{Call, Native};
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;
use crate::values::Values;

const MAX_ITERATOR_FORMATS: usize = 250;
const MAX_NUMERAL_BYTES: usize = 200;

#[derive(Clone, Copy)]
enum Format {
    Bytes(u64),
    Numeral,
    Line { keeps_end: bool },
    All,
}

impl Format {
    /// `index` is that of the argument to blame.
    fn parse(call: Call, index: usize, format: Value) -> Outcome<Format> {
        Ok(match format {
            Value::Str(text) => match text.units().strip_prefix(b"*").unwrap_or(text.units()) {
                [b'n', ..] => Format::Numeral,
                [b'l', ..] => Format::Line { keeps_end: false },
                [b'L', ..] => Format::Line { keeps_end: true },
                [b'a', ..] => Format::All,
                _ => return Err(call.bad_argument(index, "invalid format")),
            },
            Value::Int(_) | Value::Float(_) => {
                let inexact = || call.bad_argument(index, "number has no integer representation");
                let count = format.to_integer().ok_or_else(inexact)?;
                Format::Bytes(count.try_into().map_err(|_| Unwind::out_of_memory())?)
            }
            _ => {
                let found = call.state.type_name(format);
                return Err(call.bad_argument(index, &format!("string expected, got {found}")));
            }
        })
    }

    /// Nil if the file has no such thing next.
    fn read(self, stream: &Shared) -> io::Result<Value> {
        let text = match self {
            Format::Numeral => return read_numeral(stream),
            Format::Line { keeps_end } => read_line(stream, keeps_end)?,
            Format::Bytes(count) => read_bytes(stream, count)?,
            Format::All => read_bytes(stream, u64::MAX)?.or_else(|| Some(Str::new(b""))),
        };
        Ok(text.map_or(Value::Nil, Value::Str))
    }
}

/// Reads by the formats in the arguments from the one at `first` on.
pub fn read(call: Call, file: File, first: usize) -> Outcome<Values> {
    let values =
        read_each(call, file, first, call.count() - first, |index| call.get(first + index))?;
    Ok(values.unwrap_or_else(|error| failure(&error, None)))
}

/// It stops after the first format that finds nothing.
fn read_each(
    call: Call,
    file: File,
    first_argument: usize,
    count: usize,
    format: impl Fn(usize) -> Value,
) -> Outcome<io::Result<Values>> {
    let parse = |index| Format::parse(call, first_argument + index, format(index));
    if count <= 1 {
        let format = if count == 0 { Format::Line { keeps_end: false } } else { parse(0)? };
        return Ok(format.read(file.stream()).map(Values::one));
    }
    let values = gc::List::with_capacity(count);
    for index in 0..count {
        let value = match parse(index)?.read(file.stream()) {
            Ok(value) => value,
            Err(error) => return Ok(Err(error)),
        };
        values.push(value);
        if value.is_nil() {
            break;
        }
    }
    Ok(Ok(Values::from_slice(&values.iter().collect::<Vec<_>>())))
}

/// A function that reads by the formats after the first argument. If it `owns` the file, it closes that
/// at the end.
pub fn iterator(call: Call, file: File, owns: bool) -> Outcome {
    let formats = call.arguments.get(1..).unwrap_or_default();
    if formats.len() > MAX_ITERATOR_FORMATS {
        return Err(call.bad_argument(MAX_ITERATOR_FORMATS + 1, "too many arguments"));
    }
    let upvalues = [file.value(), Value::Bool(owns)].into_iter().chain(formats.iter().copied());
    Ok(Native::closure(read_next, &upvalues.map(GcCell::new).collect::<Vec<_>>()))
}

fn read_next(call: Call) -> Outcome<Values> {
    let file = File::of(call.upvalue(0)).filter(|file| !file.is_closed());
    let file = file.ok_or_else(|| Unwind::library("file is already closed"))?;
    let values =
        read_each(call, file, 1, call.function.upvalues.len() - 2, |at| call.upvalue(2 + at))?;
    let values = values.map_err(|error| Unwind::library(host::describe(&error)))?;
    if !values.first().is_nil() {
        return Ok(values);
    }
    if call.upvalue(1).is_true() {
        file.close();
    }
    Ok(Values::none())
}

/// Reads up to where `end` says that the text ends in a piece of the file. It also gives how many bytes
/// after that are to be skipped. There is no text if the file is at its end.
fn read_text(
    stream: &Shared,
    mut end: impl FnMut(&[u8]) -> Option<(usize, usize)>,
) -> io::Result<Option<Str>> {
    let mut text = Vec::new();
    stream.scan(gc::poll, |piece| {
        if piece.is_empty() {
            return (0, Break((!text.is_empty()).then(|| Str::new(&text))));
        }
        let Some((length, skipped)) = end(piece) else {
            append(&mut text, piece);
            return (piece.len(), Continue(()));
        };
        if text.is_empty() {
            return (length + skipped, Break(Some(Str::new(&piece[..length]))));
        }
        append(&mut text, &piece[..length]);
        (length + skipped, Break(Some(Str::new(&text))))
    })
}

/// A file may be endless.
fn append(text: &mut Vec<u8>, piece: &[u8]) {
    if !gc::make_room(text.len() + piece.len()) || text.try_reserve(piece.len()).is_err() {
        Exhausted::Heap.throw();
    }
    text.extend_from_slice(piece);
}

pub fn read_line(stream: &Shared, keeps_end: bool) -> io::Result<Option<Str>> {
    let end = |at| if keeps_end { (at + 1, 0) } else { (at, 1) };
    read_text(stream, |piece| memchr::memchr(b'\n', piece).map(end))
}

pub fn read_bytes(stream: &Shared, mut count: u64) -> io::Result<Option<Str>> {
    read_text(stream, |piece| {
        if count <= piece.len() as u64 {
            return Some((count as usize, 0));
        }
        count -= piece.len() as u64;
        None
    })
}

/// Takes the longest text that could begin a numeral, since no more than one byte can be put back.
fn read_numeral(stream: &Shared) -> io::Result<Value> {
    stream.scan(gc::poll, |piece| {
        let blanks = piece.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
        (blanks, if blanks > 0 && blanks == piece.len() { Continue(()) } else { Break(()) })
    })?;
    let mut numeral = Numeral { stream, text: Vec::new(), is_at_end: false, is_too_long: false };
    numeral.take(b"+-")?;
    let has_zero = numeral.take(b"0")?;
    let is_hexadecimal = has_zero && numeral.take(b"xX")?;
    let (digits, exponent): (&[u8], _) =
        if is_hexadecimal { (b"0123456789abcdefABCDEF", b"pP") } else { (b"0123456789", b"eE") };
    let mut has_digits = numeral.take_all(digits)? || (has_zero && !is_hexadecimal);
    if numeral.take(b".")? {
        has_digits |= numeral.take_all(digits)?;
    }
    if has_digits && numeral.take(exponent)? {
        numeral.take(b"+-")?;
        numeral.take_all(b"0123456789")?;
    }
    Ok(parse_number(&numeral.text).filter(|_| !numeral.is_too_long).map_or(Value::Nil, Value::from))
}

struct Numeral<'a> {
    stream: &'a Shared,
    text: Vec<u8>,
    /// A terminal tells of its end only once.
    is_at_end: bool,
    is_too_long: bool,
}

impl Numeral<'_> {
    /// Takes the next byte if it is one of these.
    fn take(&mut self, choices: &[u8]) -> io::Result<bool> {
        if self.is_at_end {
            return Ok(false);
        }
        self.stream.scan(gc::poll, |piece| {
            self.is_at_end = piece.is_empty();
            let next = piece.first().filter(|byte| choices.contains(byte));
            self.is_too_long |= next.is_some() && self.text.len() == MAX_NUMERAL_BYTES;
            let taken = next.filter(|_| !self.is_too_long);
            self.text.extend(taken);
            (usize::from(taken.is_some()), Break(taken.is_some()))
        })
    }

    fn take_all(&mut self, choices: &[u8]) -> io::Result<bool> {
        let before = self.text.len();
        while self.take(choices)? {}
        Ok(self.text.len() > before)
    }
}
