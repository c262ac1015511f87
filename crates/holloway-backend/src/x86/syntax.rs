//! Operands as text, in the Intel syntax of GNU `as`.

use std::fmt;

use super::encoding::{Rm, Size};
use super::registers::{is_float, xmm};
use crate::listing::Line;
use crate::location::Reg;

/// Stands for where a branch goes, until the code is placed.
pub const DESTINATION: &str = "<destination>";
/// Stands for the distance to a constant, until the pool is placed.
const DISTANCE: &str = "<distance>";
/// The same for its address.
const ADDRESS: &str = "<address>";

/// Fills in the displacement with which an instruction ends.
pub fn complete(line: &mut Line) {
    if !line.text.contains('<') {
        return;
    }
    let displacement = match line.bytes[..] {
        [.., a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
        [.., short] => (short as i8).into(),
        [] => 0,
    };
    let destination = (line.address + line.bytes.len() as u32).wrapping_add_signed(displacement);
    line.text = line.text.replace(DESTINATION, &format!("{destination:#06x}"));
    line.text = line.text.replace(ADDRESS, &format!("{displacement:#x}"));
    line.text = line.text.replace(DISTANCE, &displacement.to_string());
}

/// The letter that ends the name of a float instruction.
pub fn precision(size: Size) -> char {
    if size == Size::Dword { 's' } else { 'd' }
}

/// An operand of some size, where addresses are of size `word`.
pub fn show(word: Size, size: Size, operand: Rm) -> impl fmt::Display {
    let name = ["byte", "word", "dword", "qword"][(size as u32).ilog2() as usize];
    fmt::from_fn(move |f| match operand {
        Rm::Reg(reg) => register(f, size, reg),
        _ => write!(f, "{name} ptr {}", address(word, operand)),
    })
}

/// An operand with no size of its own.
pub fn address(word: Size, operand: Rm) -> impl fmt::Display {
    let name = move |reg| fmt::from_fn(move |f| register(f, word, reg));
    fmt::from_fn(move |f| match (operand, word) {
        (Rm::Reg(reg), _) => register(f, word, reg),
        (Rm::Pool(_), Size::Qword) => write!(f, "[rip+{DISTANCE}]"),
        (Rm::Data(data), Size::Qword) => write!(f, "[rip+{data}]"),
        (Rm::Thread(offset), Size::Qword) => write!(f, "fs:[{offset}]"),
        (Rm::Pool(_), _) => write!(f, "[{ADDRESS}]"),
        (Rm::Data(data), _) => write!(f, "[{data}]"),
        (Rm::Thread(offset), _) => write!(f, "gs:[{offset}]"),
        (Rm::Memory { base, index, displacement }, _) => {
            write!(f, "[{}", name(base))?;
            match index {
                Some((index, 1)) => write!(f, "+{}", name(index))?,
                Some((index, scale)) => write!(f, "+{}*{scale}", name(index))?,
                None => {}
            }
            if displacement != 0 {
                write!(f, "{displacement:+}")?;
            }
            f.write_str("]")
        }
    })
}

/// An immediate: in decimal, unless it looks like an address or a mask.
pub fn number(value: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| match value {
        -0x8000_0000..0x100_0000 => write!(f, "{value}"),
        _ => write!(f, "{value:#x}"),
    })
}

fn register(f: &mut fmt::Formatter, size: Size, reg: Reg) -> fmt::Result {
    const NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    match (NAMES.get(reg.index()), size) {
        _ if is_float(reg) => write!(f, "xmm{}", reg.0 - xmm(0).0),
        (Some(name), Size::Byte) => write!(f, "{}l", name.trim_end_matches('x')),
        (Some(name), Size::Word) => f.write_str(name),
        (Some(name), Size::Dword) => write!(f, "e{name}"),
        (Some(name), Size::Qword) => write!(f, "r{name}"),
        (None, Size::Byte) => write!(f, "r{}b", reg.0),
        (None, Size::Word) => write!(f, "r{}w", reg.0),
        (None, Size::Dword) => write!(f, "r{}d", reg.0),
        (None, Size::Qword) => write!(f, "r{}", reg.0),
    }
}
