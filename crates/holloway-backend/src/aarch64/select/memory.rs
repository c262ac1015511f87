//! Addresses, loads and stores.

use holloway_ir::{Scalar, Value};

use super::{Selector, ZERO};
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{Alu, Direction, Extend, Second};
use crate::aarch64::op::{Mode, Op};
use crate::lower::Access;
use crate::mir::{Arg, Source};
use crate::select::{INT, Select};

/// The most that is cleared by stores instead of by a call. They go in pairs.
const INLINE_CLEAR_BYTES: u32 = 256;
/// The greatest scale that goes with the extension of an index.
const EXTENDED_SCALE: u64 = 16;

/// The address `base + (extended index << count) + offset`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    base: Source,
    index: Option<(Source, Extend, u8)>,
    offset: i32,
}

impl Place {
    pub(super) fn at(base: Source, offset: i32) -> Place {
        Place { base, index: None, offset }
    }
}

impl Selector<'_, '_> {
    pub(super) fn access(
        &mut self,
        direction: Direction,
        scalar: Scalar,
        value: Arg,
        place: Place,
    ) {
        let Place { base, index, offset } = place;
        let mode = Mode { index: index.map(|(_, extend, count)| (extend, count)), offset };
        let (op, base) = (Op::Access(direction, scalar, mode), Arg::read(base, INT));
        match index {
            Some((index, ..)) => self.emit(op, &[value, base, Arg::read(index, INT)]),
            None => self.emit(op, &[value, base]),
        }
    }

    /// The memory that a load or store touches.
    pub(super) fn place(&mut self, access: Value) -> Place {
        let Access { base, index, scale, offset } = self.cx.access(access);
        let mut place = Place::at(self.cx.source(base), 0);
        match i32::try_from(offset as i64) {
            Ok(offset) => place.offset = offset,
            Err(_) => {
                place.base =
                    self.temporary(|s, out| s.add_words(out, place.base, Source::Const(offset)))
            }
        }
        let Some(index) = index else { return place };
        if scale.is_power_of_two() {
            let narrow = if self.size(index) == W {
                Some((self.cx.source(index), Extend::Signed))
            } else {
                self.narrow(index)
            };
            let (index, extend) = narrow
                .filter(|_| scale <= EXTENDED_SCALE)
                .unwrap_or_else(|| (self.widened(index), Extend::Whole));
            place.index = Some((index, extend, scale.ilog2() as u8));
        } else {
            let operands = [self.widened(index), Source::Const(scale), place.base];
            let multiply = Op::MultiplyAdd { subtracts: false, size: X };
            place.base = self.temporary(|s, item| s.compute(multiply, item, operands));
        }
        place
    }

    /// The same, as one value.
    pub(super) fn address(&mut self, access: Value) -> Source {
        let Place { base, index, offset } = self.place(access);
        let item = index.map_or(base, |(index, extend, count)| {
            self.temporary(|s, item| {
                s.alu(Alu::Add, X, Some(item), base, Second::scaled(index, extend, count))
            })
        });
        match offset {
            0 => item,
            _ => self.temporary(|s, out| {
                s.add_words(out, item, Source::Const(i64::from(offset) as u64))
            }),
        }
    }

    pub(super) fn clear_by_stores(&mut self, base: Source, offset: i32, bytes: u32) -> bool {
        if bytes > INLINE_CLEAR_BYTES {
            return false;
        }
        let mut done = 0;
        while done < bytes {
            let width = (bytes - done).min(8).ilog2();
            let scalar = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::I64][width as usize];
            self.store_field(scalar, ZERO, base, offset + done as i32);
            done += 1 << width;
        }
        true
    }
}
