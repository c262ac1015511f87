//! What code needs to know of its thread and of the collector.

use std::ops::Range;

use holloway_gc::compiled;

use crate::helper::Helper;
use crate::{native, stack};

/// A thread-local word, as its distance from the thread pointer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ThreadWord(pub i32);

impl ThreadWord {
    fn at(address: usize) -> Option<ThreadWord> {
        crate::thread_offset(std::ptr::without_provenance(address)).map(ThreadWord)
    }
}

/// The addresses outside the trace that code may need.
#[derive(Clone, Copy, Debug)]
pub struct Helpers {
    /// This thread's `errno`.
    pub errno: u64,
    pub memmove: u64,
    pub memset: u64,
    /// `floor`, `ceil` and `trunc`, on doubles.
    pub rounding: [u64; 3],
    pub wide: fn(Helper) -> u64,
}

impl Helpers {
    /// For code that will not run.
    pub const PLACEHOLDERS: Helpers = Helpers {
        errno: 0xe000,
        memmove: 0xf000,
        memset: 0xf080,
        rounding: [0xf100, 0xf200, 0xf300],
        wide: Helper::placeholder,
    };
}

#[derive(Clone, Debug)]
pub struct Environment {
    /// Where code memory starts, for a target that names the data pages by their addresses.
    pub code_base: u64,
    pub helpers: Helpers,
    pub stack_limit: ThreadWord,
    /// Where code leaves its stack pointer for a callee that may look at its frame.
    pub anchor: ThreadWord,
    /// The addresses of [`compiled::allocate`] and [`compiled::remember_range`].
    pub allocate: u64,
    pub remember_range: u64,
    pub nursery: Option<Nursery>,
}

/// A [`compiled::Nursery`], in the form that instructions take.
#[derive(Clone, Debug)]
pub struct Nursery {
    pub top: ThreadWord,
    pub end: ThreadWord,
    pub object_limit: u32,
    pub range: Range<u64>,
    pub cards: u64,
    pub card_shift: u8,
    pub card_mask: u32,
    pub reach: u32,
}

impl Environment {
    /// That of the current thread, unless code cannot reach its thread-locals.
    pub fn current(code_base: usize) -> Option<Environment> {
        let description = compiled::describe();
        let nursery = match description.nursery {
            None => None,
            Some(nursery) => Some(Nursery {
                top: ThreadWord::at(nursery.top)?,
                end: ThreadWord::at(nursery.end)?,
                object_limit: nursery.object_limit as u32,
                range: nursery.range.start as u64..nursery.range.end as u64,
                cards: nursery.cards as u64,
                card_shift: nursery.card_shift as u8,
                card_mask: nursery.card_mask as u32,
                reach: nursery.reach as u32,
            }),
        };
        Some(Environment {
            code_base: code_base as u64,
            helpers: native::helpers(),
            stack_limit: ThreadWord::at(description.stack_limit)?,
            anchor: ThreadWord::at(stack::anchor_address())?,
            allocate: compiled::allocate as *const () as u64,
            remember_range: compiled::remember_range as *const () as u64,
            nursery,
        })
    }

    /// For code that will not run. It has a nursery if objects can move in some range.
    pub fn placeholder(nursery: Option<Range<u64>>) -> Environment {
        Environment {
            code_base: 0x1000_0000,
            helpers: Helpers::PLACEHOLDERS,
            stack_limit: ThreadWord(-8),
            anchor: ThreadWord(-16),
            allocate: 0xf400,
            remember_range: 0xf500,
            nursery: nursery.map(|range| Nursery {
                top: ThreadWord(-32),
                end: ThreadWord(-24),
                object_limit: 128 << 10,
                range,
                cards: 0x7000_0000_0000,
                card_shift: 9,
                card_mask: (1 << 25) - 1,
                reach: 256,
            }),
        }
    }

    pub fn can_move(&self, address: u64) -> bool {
        self.nursery.as_ref().is_some_and(|nursery| nursery.range.contains(&address))
    }
}
