//! The addresses that a file names, and who gives them.

use std::ops::Range;

use crate::object::{HAS_CLASS, HEADER_BYTES};
use crate::{CallDescr, NewDescr};

/// The most bytes that the buffers and instances of one file may take together.
pub const MAX_BUFFER_BYTES: u64 = 1 << 30;

/// A named address, written `@name`.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name, without the `@`.
    pub name: String,
    /// What the [`Linker`] gave for it.
    pub address: u64,
    /// What is there.
    pub kind: SymbolKind,
}

/// What a [`Symbol`] stands for.
#[derive(Clone, Debug)]
pub enum SymbolKind {
    /// A function.
    Function,
    /// A buffer of so many bytes.
    Buffer(u64),
    /// The header of a type's objects.
    Type(ObjectType),
    /// The payload of a heap object.
    Instance(Instance),
}

/// An `object` declaration.
#[derive(Clone, Debug)]
pub struct ObjectType {
    /// What an allocation makes.
    pub descr: NewDescr,
    /// Whether its header has [`HAS_CLASS`].
    pub has_class: bool,
    /// Whether its objects never leave the nursery, so that stores to them need no barrier.
    pub stays_young: bool,
}

/// An `instance` declaration: a heap object that is there before the first run.
#[derive(Clone, Copy, Debug)]
pub struct Instance {
    /// The header of its type.
    pub header: u64,
    /// The count of its items.
    pub length: u64,
    /// The bytes that it takes, with its header.
    pub bytes: u64,
    /// Whether it is made where it will never move.
    pub is_old: bool,
}

impl Symbol {
    /// How far into this an address is, if it is in it.
    pub(super) fn offset_of(&self, address: u64) -> Option<u64> {
        let last = match self.kind {
            SymbolKind::Function | SymbolKind::Type(_) => 0,
            SymbolKind::Buffer(size) => size.saturating_sub(1),
            SymbolKind::Instance(instance) => instance.bytes - u64::from(HEADER_BYTES),
        };
        address.checked_sub(self.address).filter(|&offset| offset <= last)
    }
}

/// Gives addresses to the symbols of a file.
pub trait Linker {
    /// The address of a new buffer of zeros, aligned to 8 bytes.
    fn buffer(&mut self, size: u64) -> u64;

    /// The address of a function, or why it cannot be called as `descr` says.
    fn function(&mut self, name: &str, descr: &CallDescr) -> Result<u64, String>;

    /// The header for a type, or why it can have no objects. The descriptor's own header is the one
    /// that the text states, or else 0.
    fn header(&mut self, ty: &ObjectType) -> Result<u64, String>;

    /// The payload of a new object, which is zero but for its length; or why there is none.
    fn instance(&mut self, instance: &Instance) -> Result<u64, String>;
}

/// A [`Linker`] for text that will not run natively. Its addresses are the same on every run.
#[derive(Default, Debug)]
pub struct Placeholders {
    used: u64,
    young: u64,
    functions: Vec<(String, u64)>,
}

impl Placeholders {
    /// Where the instances lie that are not old.
    pub const YOUNG: Range<u64> = 0x6000_0000..0xb000_0000;
}

impl Linker for Placeholders {
    fn buffer(&mut self, size: u64) -> u64 {
        const FIRST: u64 = 0x1000_0000;
        let address = FIRST + self.used;
        self.used += (size + 1).next_multiple_of(0x1000);
        address
    }

    fn function(&mut self, name: &str, _: &CallDescr) -> Result<u64, String> {
        if let Some((_, address)) = self.functions.iter().find(|(known, _)| known == name) {
            return Ok(*address);
        }
        let address = self.buffer(0);
        self.functions.push((name.into(), address));
        Ok(address)
    }

    fn header(&mut self, ty: &ObjectType) -> Result<u64, String> {
        Ok(match ty.descr.header {
            0 => self.buffer(0) | if ty.has_class { HAS_CLASS.into() } else { 0 },
            stated => stated,
        })
    }

    fn instance(&mut self, instance: &Instance) -> Result<u64, String> {
        if instance.is_old {
            return Ok(self.buffer(instance.bytes));
        }
        let start = Self::YOUNG.start + self.young;
        self.young += instance.bytes;
        Ok(start + u64::from(HEADER_BYTES))
    }
}
