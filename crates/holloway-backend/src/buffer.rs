//! What every assembler writes to: bytes, their text, and the branches among them.

use crate::listing::{Line, Part};
use crate::target::Target;

/// More than a jump is long, and a multiple of any instruction's alignment.
const GAP_BYTES: usize = 8;

/// A branch that can be aimed, and aimed again.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Site {
    /// Where the part that says where it goes begins.
    pub offset: u32,
    /// It reaches any point that is less than 2 to this power away.
    pub reach: u8,
}

impl Site {
    pub fn reaches(self, position: u32) -> bool {
        u64::from(self.offset.abs_diff(position)) >> self.reach == 0
    }
}

pub struct Buffer {
    pub bytes: Vec<u8>,
    pub listing: Option<Vec<Line>>,
    /// What the next lines of the listing are for.
    pub part: Part,
    /// The accesses to the data pages, and the addresses to aim them at.
    pub data_sites: Vec<(u32, i32)>,
    /// Where code memory starts.
    pub code_base: u64,
    /// As [`MachineCode::own_addresses`](crate::target::MachineCode::own_addresses).
    pub own_addresses: Vec<u32>,
    /// The last position that can be reached other than from the instruction before it.
    pub joined: u32,
    /// Whether to use only forms that reach any point of the trace.
    pub is_long: bool,
    /// Whether a shorter form has failed to. The code is then written again.
    pub falls_short: bool,
}

/// Lists the bytes since the last line, with the `complete` that is in scope. The text is built only
/// if there is a listing.
macro_rules! list {
    ($assembler:expr, $($text:tt)*) => {
        if $assembler.listing.is_some() {
            $assembler.list(format!($($text)*), complete);
        }
    };
}
pub(crate) use list;

/// Declares a family of instructions that differ in one field, with its value and their names.
macro_rules! family {
    ($(#[$doc:meta])* $family:ident { $($member:ident = $field:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum $family {
            $($member = $field,)*
        }

        impl $family {
            #[cfg(all(test, target_os = "linux"))]
            pub const ALL: &[$family] = &[$($family::$member,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($family::$member => $name,)*
                }
            }
        }
    };
}
pub(crate) use family;

impl Buffer {
    pub fn new(capacity: usize, wants_listing: bool) -> Buffer {
        Buffer {
            bytes: Vec::with_capacity(capacity),
            listing: wants_listing.then(Vec::new),
            part: Part::Entry,
            data_sites: Vec::new(),
            code_base: 0,
            own_addresses: Vec::new(),
            joined: 0,
            is_long: false,
            falls_short: false,
        }
    }

    pub fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// The same, for a point that something else will lead to.
    pub fn join(&mut self) -> u32 {
        self.joined = self.position();
        self.joined
    }

    /// Parts what is written next from all before, so that the two can be moved apart.
    pub fn leave_gap(&mut self) {
        self.bytes.extend([0; GAP_BYTES]);
        if self.listing.is_some() {
            self.list(String::new(), |_| ());
        }
        self.join();
    }

    /// Gives the bytes and the lines so far, and goes on from position 0.
    pub fn start_again(&mut self) -> (Vec<u8>, Vec<Line>) {
        let fresh = Vec::with_capacity(self.bytes.len() + self.bytes.len() / 2);
        let lines = self.listing.as_mut().map(std::mem::take).unwrap_or_default();
        (std::mem::replace(&mut self.bytes, fresh), lines)
    }

    pub fn line_count(&self) -> u32 {
        self.listing.as_ref().map_or(0, |lines| lines.len() as u32)
    }

    /// `complete` finishes the text once the code is placed and its branches are aimed.
    #[cold]
    pub fn list(&mut self, text: String, complete: fn(&mut Line)) {
        let end = self.position();
        let lines = self.listing.as_mut().expect("a listing was asked for");
        let start = lines.last().map_or(0, |last| last.address + last.bytes.len() as u32);
        lines.push(Line::new(self.part, start..end, text, complete));
    }

    /// Aims a branch at a position of this trace.
    pub fn aim<T: Target>(&mut self, site: Site, position: u32) {
        if site.reaches(position) {
            T::aim(&mut self.bytes[site.offset as usize..], site.offset, position as i32);
        } else {
            self.falls_short = true;
        }
    }
}
