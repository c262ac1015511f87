//! Constants: in the instruction if they fit, in two instructions, or else in a pool after the code.

use rustc_hash::FxHashMap;

use super::Assembler;
use crate::aarch64::AArch64;
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{Alu, Second, field};
use crate::aarch64::immediate::{self, Pieces};
use crate::aarch64::registers::{FAR, SCRATCH, ZR, is_float};
use crate::aarch64::syntax::{PLACE, complete, number, show};
use crate::buffer::list;
use crate::location::Reg;

const POOL_ENTRY_BYTES: u32 = 8;

impl Assembler {
    /// Sets a register of either class, and leaves the flags alone.
    pub fn constant(&mut self, to: Reg, bits: u64) {
        if is_float(to) {
            return self.float_constant(to, bits);
        }
        let pieces = Pieces::of(bits);
        let is_logical = |&size: &_| size == X || pieces.size == W;
        let mut logical = [W, X].into_iter().filter(is_logical);
        match (pieces.count(), logical.find(|&size| immediate::logical(size, bits).is_some())) {
            (2.., Some(size)) => self.alu(Alu::Orr, size, to, ZR, Second::Immediate(bits)),
            (3.., None) if !self.is_long => self.pooled(to, bits),
            _ => self.piecewise(to, bits, pieces),
        }
    }

    fn piecewise(&mut self, to: Reg, bits: u64, pieces: Pieces) {
        let (size, mut shifts) = (pieces.size, pieces.shifts());
        let operands = |bits: u64, shift: u32| {
            size.int() | (shift / 16) << 21 | u32::from((bits >> shift) as u16) << 5 | field(to)
        };
        let first = shifts.next().unwrap_or(0);
        let (opcode, flip) =
            if pieces.is_inverted { (0x1280_0000, u64::MAX) } else { (0x5280_0000, 0) };
        self.define(to, opcode | operands(bits ^ flip, first));
        list!(
            self,
            "mov {}, {}",
            show(size, to),
            number(size.cut((bits ^ flip) & 0xffff << first ^ flip))
        );
        for shift in shifts {
            self.define(to, 0x7280_0000 | operands(bits, shift));
            list!(self, "movk {}, #{:#x}, lsl #{shift}", show(size, to), (bits >> shift) as u16);
        }
    }

    fn float_constant(&mut self, to: Reg, bits: u64) {
        let held = [X, W].into_iter().find_map(|size| Some((size, immediate::float(size, bits)?)));
        if bits == 0 {
            self.define(to, 0x2f00_e400 | field(to));
            list!(self, "movi {}, #0", show(X, to));
        } else if let Some((size, held)) = held {
            self.define(to, 0x1e20_1000 | size.float() | held << 13 | field(to));
            let value =
                if size == W { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
            list!(self, "fmov {}, #{value:?}", show(size, to));
        } else if self.is_long {
            self.constant(SCRATCH, bits);
            self.copy(to, SCRATCH);
        } else {
            self.pooled(to, bits);
        }
    }

    fn pooled(&mut self, to: Reg, bits: u64) {
        let instruction = 0x5800_0000 | u32::from(is_float(to)) << 26 | field(to);
        self.define(to, instruction);
        self.pool_uses.push((self.last_site(instruction), bits));
        list!(self, "ldr {}, {PLACE}", show(X, to));
    }

    /// Appends the constants that were used, aligned as `anchor` will be.
    pub fn pool(&mut self, anchor: u32) {
        if !self.pool_uses.is_empty()
            && !(self.position() - anchor).is_multiple_of(POOL_ENTRY_BYTES)
        {
            self.nothing();
        }
        let mut placed = FxHashMap::default();
        for (site, bits) in std::mem::take(&mut self.pool_uses) {
            let position = *placed.entry(bits).or_insert_with(|| {
                self.bytes.extend(bits.to_le_bytes());
                list!(self, ".quad {bits:#x}");
                self.position() - POOL_ENTRY_BYTES
            });
            self.aim::<AArch64>(site, position);
        }
    }

    /// Adds, subtracts or compares with any constant.
    pub fn alu_constant(&mut self, op: Alu, to: Reg, left: Reg, value: u64) {
        if immediate::arithmetic(value).is_some() {
            return self.alu(op, X, to, left, Second::Immediate(value));
        }
        self.constant(FAR, value);
        self.alu(op, X, to, left, FAR.into());
    }
}
