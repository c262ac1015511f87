//! Sets of bytes, and the classes that patterns name by a letter.

use std::ops::{BitOrAssign, Not};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Set([u64; 4]);

impl Set {
    pub const EMPTY: Set = Set([0; 4]);
    pub const ALL: Set = Set([u64::MAX; 4]);

    /// The bytes of some ranges, each given by its first and its last.
    pub const fn of_ranges(mut ends: &[u8]) -> Set {
        let mut set = Set::EMPTY;
        while let [first, last, rest @ ..] = ends {
            let mut byte = *first as usize;
            while byte <= *last as usize {
                set.0[byte / 64] |= 1 << (byte % 64);
                byte += 1;
            }
            ends = rest;
        }
        set
    }

    pub const fn of(byte: u8) -> Set {
        Set::of_ranges(&[byte, byte])
    }

    /// What `%` and this byte stand for, if they name a class. The classes are those of the C locale.
    pub fn class(letter: u8) -> Option<Set> {
        let set = match letter.to_ascii_lowercase() {
            b'a' => const { Set::of_ranges(b"AZaz") },
            b'c' => const { Set::of_ranges(b"\0\x1f\x7f\x7f") },
            b'd' => const { Set::of_ranges(b"09") },
            b'g' => const { Set::of_ranges(b"!~") },
            b'l' => const { Set::of_ranges(b"az") },
            b'p' => const { Set::of_ranges(b"!/:@[`{~") },
            b's' => const { Set::of_ranges(b"\t\r  ") },
            b'u' => const { Set::of_ranges(b"AZ") },
            b'w' => const { Set::of_ranges(b"09AZaz") },
            b'x' => const { Set::of_ranges(b"09AFaf") },
            b'z' => const { Set::of(0) },
            _ => return None,
        };
        Some(if letter.is_ascii_uppercase() { !set } else { set })
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    pub fn is_disjoint(&self, other: &Set) -> bool {
        self.0.iter().zip(other.0).all(|(one, other)| one & other == 0)
    }

    /// Its member, if it has just one.
    fn only_member(&self) -> Option<u8> {
        let index = self.0.iter().position(|&word| word != 0)?;
        let byte = (index as u32 * 64 + self.0[index].trailing_zeros()) as u8;
        (*self == Set::of(byte)).then_some(byte)
    }
}

impl Not for Set {
    type Output = Set;

    fn not(self) -> Set {
        Set(self.0.map(Not::not))
    }
}

impl BitOrAssign for Set {
    fn bitor_assign(&mut self, other: Set) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

/// The quickest way to the next member of a set.
#[derive(Clone, Copy)]
pub enum Scanner {
    Never,
    Byte(u8),
    Among(Set),
}

impl Scanner {
    pub fn new(set: Set) -> Scanner {
        match set.only_member() {
            Some(byte) => Scanner::Byte(byte),
            None if set == Set::EMPTY => Scanner::Never,
            None => Scanner::Among(set),
        }
    }

    /// The count of bytes before the first member.
    #[inline(always)]
    pub fn distance(&self, bytes: &[u8]) -> usize {
        let found = match self {
            Scanner::Never => None,
            Scanner::Byte(byte) => memchr::memchr(*byte, bytes),
            Scanner::Among(set) => bytes.iter().position(|&byte| set.contains(byte)),
        };
        found.unwrap_or(bytes.len())
    }
}
