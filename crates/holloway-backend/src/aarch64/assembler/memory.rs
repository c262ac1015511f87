//! Loads and stores. Two of neighbouring words become one, and those of one item share its address.

use holloway_ir::Scalar;

use super::Assembler;
use crate::aarch64::encoding::Size::{W, X};
use crate::aarch64::encoding::{
    Address, Alu, Direction, Extend, INSTRUCTION_BYTES, PAGE_ADDRESS, Second, field, is_signed,
    width,
};
use crate::aarch64::immediate::{pair_offset, scaled_offset, unscaled_offset};
use crate::aarch64::registers::{ADDRESS, FAR, is_float};
use crate::aarch64::syntax::{self, all, complete, show};
use crate::buffer::list;
use crate::data::DataWord;
use crate::location::Reg;

const WORD_BYTES: i32 = 8;

/// A load or store of 8 bytes.
#[derive(Clone, Copy)]
pub(super) struct WordAccess {
    direction: Direction,
    reg: Reg,
    base: Reg,
    offset: i32,
}

/// The address of an item, which the instruction at `position` computed.
#[derive(Clone, Copy)]
pub(super) struct Item {
    base: Reg,
    index: Second,
    position: u32,
}

impl Item {
    pub(super) fn depends_on(&self, reg: Reg) -> bool {
        let is_index =
            matches!(self.index, Second::Shifted(it, ..) | Second::Extended(it, ..) if it == reg);
        is_index || reg == self.base || reg == ADDRESS
    }
}

impl WordAccess {
    /// The two in the order of their addresses, if one instruction can do this and then the next.
    fn paired(self, next: WordAccess) -> Option<[WordAccess; 2]> {
        let [low, high] = if self.offset < next.offset { [self, next] } else { [next, self] };
        let are_alike = (self.direction, self.base, is_float(self.reg))
            == (next.direction, next.base, is_float(next.reg));
        let are_apart =
            self.direction == Direction::Store || ![next.reg, next.base].contains(&self.reg);
        let fits = pair_offset(low.offset).is_some() && low.offset + WORD_BYTES == high.offset;
        (are_alike && are_apart && fits).then_some([low, high])
    }
}

/// The size, the class and the direction of an access.
fn opcode(direction: Direction, scalar: Scalar, reg: Reg) -> u32 {
    let extends = direction == Direction::Load && is_signed(scalar);
    let operation = if extends { 2 } else { direction as u32 };
    0x3800_0000
        | width(scalar) << 30
        | u32::from(is_float(reg)) << 26
        | operation << 22
        | field(reg)
}

/// An access up to its address.
fn text(direction: Direction, scalar: Scalar, reg: Reg, is_unscaled: bool) -> String {
    let (suffix, size) = match (direction == Direction::Load && is_signed(scalar), width(scalar)) {
        (true, width) => (["sb", "sh", "sw"][width as usize], X),
        (false, width) => (["b", "h", "", ""][width as usize], if width == 3 { X } else { W }),
    };
    format!(
        "{}{}r{suffix} {}",
        direction.name(),
        if is_unscaled { "u" } else { "" },
        show(size, reg)
    )
}

impl Assembler {
    /// Reads a scalar, extended by its own sign to the whole register.
    pub fn load(&mut self, scalar: Scalar, to: Reg, base: Reg, offset: i32) {
        self.access(Direction::Load, scalar, to, Address::Offset(base, offset));
    }

    pub fn store(&mut self, scalar: Scalar, from: Reg, base: Reg, offset: i32) {
        self.access(Direction::Store, scalar, from, Address::Offset(base, offset));
    }

    /// Any offset will do. The class is the register's, whatever the scalar's.
    pub fn access(&mut self, direction: Direction, scalar: Scalar, reg: Reg, address: Address) {
        let (width, mut word, mut is_unscaled) = (width(scalar), None, false);
        let mode = match address {
            Address::Offset(base, offset) => {
                word = (width == 3).then_some(WordAccess { direction, reg, base, offset });
                if let Some(pair) =
                    self.partner().zip(word).and_then(|(last, next)| last.paired(next))
                {
                    return self.replace_with_pair(pair);
                }
                field(base) << 5
                    | match (scaled_offset(width, offset), unscaled_offset(offset)) {
                        (Some(count), _) => 1 << 24 | count << 10,
                        (None, Some(bytes)) => {
                            is_unscaled = true;
                            bytes << 12
                        }
                        (None, None) => {
                            self.constant(FAR, i64::from(offset) as u64);
                            let far = Address::Indexed {
                                base,
                                index: FAR,
                                extend: Extend::Whole,
                                is_scaled: false,
                            };
                            return self.access(direction, scalar, reg, far);
                        }
                    }
            }
            Address::Indexed { base, index, extend, is_scaled } => {
                let scaling = (extend as u32) << 13 | u32::from(is_scaled && width > 0) << 12;
                0x0020_0800 | field(index) << 16 | scaling | field(base) << 5
            }
        };
        self.transfer(direction, reg, opcode(direction, scalar, reg) | mode);
        self.unpaired = word;
        list!(
            self,
            "{}, {}",
            text(direction, scalar, reg, is_unscaled),
            syntax::address(width, address)
        );
    }

    fn transfer(&mut self, direction: Direction, reg: Reg, instruction: u32) {
        match direction {
            Direction::Load => self.define(reg, instruction),
            Direction::Store => self.put(instruction),
        }
    }

    /// The last instruction, if it is an access and nothing else leads here.
    fn partner(&self) -> Option<WordAccess> {
        self.unpaired.filter(|_| self.joined < self.position())
    }

    fn replace_with_pair(&mut self, [low, high]: [WordAccess; 2]) {
        let start = self.position() - INSTRUCTION_BYTES;
        self.bytes.truncate(start as usize);
        let reason = self.listing.as_mut().and_then(|lines| lines.pop()?.reason);
        let WordAccess { direction, reg, base, offset } = low;
        let opcode =
            if is_float(reg) { 0x6d00_0000 } else { 0xa900_0000 } | (direction as u32) << 22;
        let count = pair_offset(offset).expect("the offset fits");
        self.transfer(
            direction,
            reg,
            opcode | count << 15 | field(high.reg) << 10 | field(base) << 5 | field(reg),
        );
        self.item.take_if(|item| direction == Direction::Load && item.depends_on(high.reg));
        let address = syntax::address(3, Address::Offset(base, offset));
        list!(self, "{}p {}, {address}", direction.name(), all(X, [reg, high.reg]));
        self.listing
            .iter_mut()
            .flat_map(|lines| lines.last_mut())
            .for_each(|it| it.reason = reason);
    }

    /// A register with the sum of a base and an index. It may be left from an earlier access.
    pub fn item(&mut self, base: Reg, index: Second) -> Reg {
        let is_same =
            |item: Item| (item.base, item.index) == (base, index) && item.position >= self.joined;
        if !self.item.is_some_and(is_same) {
            let position = self.position();
            self.alu(Alu::Add, X, ADDRESS, base, index);
            self.item = Some(Item { base, index, position });
        }
        ADDRESS
    }

    /// Reads or writes a word of the data pages, by way of the address of its page.
    pub fn access_data(&mut self, direction: Direction, reg: Reg, word: DataWord) {
        let page = if direction == Direction::Load && !is_float(reg) { reg } else { FAR };
        let site = self.position();
        self.data_sites.push((site, word.offset()));
        self.define(page, PAGE_ADDRESS | field(page));
        list!(self, "adrp {}, {word}", show(X, page));
        self.transfer(
            direction,
            reg,
            opcode(direction, Scalar::I64, reg) | 1 << 24 | field(page) << 5,
        );
        list!(
            self,
            "{}, [{}, :lo12:{word}]",
            text(direction, Scalar::I64, reg, false),
            show(X, page)
        );
    }
}
