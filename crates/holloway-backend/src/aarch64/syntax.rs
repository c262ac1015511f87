//! Operands as text, in the syntax of GNU `as`.

use std::fmt;

use super::encoding::{Address, Extend, Second, Size, distance, field};
use super::registers::{SP, ZR, is_float};
use crate::listing::Line;
use crate::location::Reg;

/// Stands for the place that an instruction names, until the code is placed.
pub const PLACE: &str = "<place>";

/// Fills that in.
pub fn complete(line: &mut Line) {
    if let Ok(instruction) = line.bytes[..].try_into() {
        let place = line.address.wrapping_add_signed(distance(u32::from_le_bytes(instruction)));
        line.text = line.text.replace(PLACE, &format!("{place:#06x}"));
    }
}

pub fn show(size: Size, reg: Reg) -> impl fmt::Display {
    let letter = if is_float(reg) { ['s', 'd'] } else { ['w', 'x'] }[size as usize];
    fmt::from_fn(move |f| match reg {
        SP => f.write_str("sp"),
        ZR => write!(f, "{letter}zr"),
        _ => write!(f, "{letter}{}", field(reg)),
    })
}

/// Some registers of one size.
pub fn all<const N: usize>(size: Size, regs: [Reg; N]) -> String {
    regs.map(|reg| show(size, reg).to_string()).join(", ")
}

/// An immediate: in decimal, unless it looks like an address or a mask.
pub fn number(bits: u64) -> impl fmt::Display {
    fmt::from_fn(move |f| match bits as i64 {
        value @ -0x1_0000..0x1_0000 => write!(f, "#{value}"),
        _ => write!(f, "#{bits:#x}"),
    })
}

pub fn second(size: Size, operand: Second) -> impl fmt::Display {
    fmt::from_fn(move |f| match operand {
        Second::Immediate(bits) => write!(f, "{}", number(bits)),
        Second::Shifted(reg, _, 0) | Second::Extended(reg, Extend::Whole, 0) => {
            write!(f, "{}", show(size, reg))
        }
        Second::Shifted(reg, shift, count) => {
            write!(f, "{}, {} #{count}", show(size, reg), shift.name())
        }
        Second::Extended(reg, extend, 0) => write!(f, "{}, {}", show(Size::W, reg), extend.name()),
        Second::Extended(reg, extend, count) => {
            let size = if extend == Extend::Whole { size } else { Size::W };
            write!(f, "{}, {} #{count}", show(size, reg), extend.name())
        }
    })
}

/// The address of `1 << width` bytes.
pub fn address(width: u32, address: Address) -> impl fmt::Display {
    fmt::from_fn(move |f| match address {
        Address::Offset(base, 0) => write!(f, "[{}]", show(Size::X, base)),
        Address::Offset(base, offset) => write!(f, "[{}, #{offset}]", show(Size::X, base)),
        Address::Indexed { base, index, extend, is_scaled } => {
            let index = Second::Extended(index, extend, if is_scaled { width as u8 } else { 0 });
            write!(f, "[{}, {}]", show(Size::X, base), second(Size::X, index))
        }
    })
}
