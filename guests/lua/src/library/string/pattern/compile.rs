//! From the text of a pattern to its items.

use holloway::gc::{Array, Str};
use smallvec::SmallVec;

use super::set::{Scanner, Set};
use super::{Fault, Item, MAX_CAPTURES, Outline, Pattern, Step};

#[inline(never)]
pub fn compile(source: Str) -> Pattern {
    let text = source.units();
    let is_anchored = text.first() == Some(&b'^');
    let mut parser =
        Parser { text, at: is_anchored.into(), captures: 0, positions: 0, unfinished: 0 };
    let mut items = parser.items();
    for index in 0..items.len() {
        let (Item(step), rest) = items[index..].split_first_mut().expect("the index is in range");
        if let Step::Longest { set, may_give_back, .. } = step {
            *may_give_back = may_follow_part_of_run(set, rest, text);
        }
    }
    let start = first_bytes(&items, text).map(Scanner::new);
    let Parser { captures, positions, unfinished, .. } = parser;
    let outline =
        Outline { source, is_anchored, start, captures: captures.into(), positions, unfinished };
    Array::from_slice(outline, &items)
}

/// The first step that looks at the subject.
#[inline]
fn first_test(items: &[Item]) -> Option<&Step> {
    let mut steps = items.iter().map(|item| &item.0);
    steps.find(|step| !matches!(step, Step::Open(_) | Step::Close(_) | Step::Position(_)))
}

/// The bytes of which these items need one to come next, if they do.
#[inline]
pub fn first_bytes(items: &[Item], source: &[u8]) -> Option<Set> {
    match *first_test(items)? {
        Step::Text { start, .. } => Some(Set::of(source[start])),
        Step::Balanced { open, .. } => Some(Set::of(open)),
        Step::One(set) | Step::Longest { set, is_required: true, .. } => Some(set),
        // The end of the subject counts as a zero.
        Step::Frontier(set) if !set.contains(0) => Some(set),
        _ => None,
    }
}

/// Whether `rest` could fail after a whole run of a set, and yet match after a part of it.
fn may_follow_part_of_run(set: &Set, rest: &[Item], source: &[u8]) -> bool {
    match first_test(rest) {
        None | Some(Step::End) => false,
        Some(_) => first_bytes(rest, source).is_none_or(|next| !next.is_disjoint(set)),
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    captures: u8,
    positions: u32,
    unfinished: u32,
}

impl Parser<'_> {
    fn items(&mut self) -> SmallVec<[Item; 16]> {
        let mut items = SmallVec::new();
        while let Some(byte) = self.next() {
            match (items.last_mut(), self.step(byte)) {
                (Some(Item(Step::Text { end, .. })), Ok(Step::Text { start, .. }))
                    if *end == start =>
                {
                    *end += 1
                }
                (_, Ok(step)) => items.push(Item(step)),
                (_, Err(fault)) => {
                    items.push(Item(Step::Malformed(fault)));
                    break;
                }
            }
        }
        items
    }

    fn next(&mut self) -> Option<u8> {
        let byte = *self.text.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn accept(&mut self, byte: u8) -> bool {
        let is_next = self.text.get(self.at) == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn step(&mut self, byte: u8) -> Result<Step, Fault> {
        match byte {
            b'(' => self.open(),
            b')' => {
                let innermost = self.unfinished.checked_ilog2().ok_or(Fault::NothingToClose)?;
                self.unfinished ^= 1 << innermost;
                Ok(Step::Close(innermost as u8))
            }
            b'$' if self.at == self.text.len() => Ok(Step::End),
            b'%' => self.escape(),
            b'.' => Ok(self.class(Set::ALL)),
            b'[' => self.set().map(|set| self.class(set)),
            _ => Ok(self.literal(byte)),
        }
    }

    fn open(&mut self) -> Result<Step, Fault> {
        let index = self.captures;
        if usize::from(index) == MAX_CAPTURES {
            return Err(Fault::TooManyCaptures);
        }
        self.captures += 1;
        if self.accept(b')') {
            self.positions |= 1 << index;
            Ok(Step::Position(index))
        } else {
            self.unfinished |= 1 << index;
            Ok(Step::Open(index))
        }
    }

    /// What follows a `%`.
    fn escape(&mut self) -> Result<Step, Fault> {
        match self.next().ok_or(Fault::EndsWithEscape)? {
            b'b' => match (self.next(), self.next()) {
                (Some(open), Some(close)) => Ok(Step::Balanced { open, close }),
                _ => Err(Fault::BalanceWithoutPair),
            },
            b'f' if self.accept(b'[') => self.set().map(Step::Frontier),
            b'f' => Err(Fault::FrontierWithoutSet),
            digit @ b'0'..=b'9' => self.back_reference(digit - b'0'),
            byte => Ok(match Set::class(byte) {
                Some(set) => self.class(set),
                None => self.literal(byte),
            }),
        }
    }

    fn back_reference(&self, number: u8) -> Result<Step, Fault> {
        let is_closed = |&index: &u8| index < self.captures && self.unfinished >> index & 1 == 0;
        let index = number.checked_sub(1).filter(is_closed).ok_or(Fault::NoSuchCapture(number))?;
        let is_position = self.positions >> index & 1 != 0;
        Ok(if is_position { Step::One(Set::EMPTY) } else { Step::BackReference(index) })
    }

    /// What follows a `[`. A `]` that comes first is a member.
    fn set(&mut self) -> Result<Set, Fault> {
        let is_complement = self.accept(b'^');
        let start = self.at;
        loop {
            if self.next().ok_or(Fault::UnclosedSet)? == b'%' {
                self.next();
            }
            if self.accept(b']') {
                let set = members(&self.text[start..self.at]);
                return Ok(if is_complement { !set } else { set });
            }
        }
    }

    /// The byte that was just read, and its suffix.
    fn literal(&mut self, byte: u8) -> Step {
        self.repetition(Set::of(byte)).unwrap_or(Step::Text { start: self.at - 1, end: self.at })
    }

    fn class(&mut self, set: Set) -> Step {
        self.repetition(set).unwrap_or(Step::One(set))
    }

    fn repetition(&mut self, set: Set) -> Option<Step> {
        let step = match self.text.get(self.at)? {
            b'?' => Step::Optional(set),
            b'-' => Step::Shortest(set),
            suffix @ (b'*' | b'+') => {
                let (stop, is_required) = (Scanner::new(!set), *suffix == b'+');
                Step::Longest { set, stop, is_required, may_give_back: true }
            }
            _ => return None,
        };
        self.at += 1;
        Some(step)
    }
}

/// The members of a set, from its text up to and with the closing bracket.
fn members(mut text: &[u8]) -> Set {
    let mut set = Set::EMPTY;
    loop {
        let (members, length) = match *text {
            [] | [_] => return set,
            [b'%', byte, ..] => (Set::class(byte).unwrap_or(Set::of(byte)), 2),
            [first, b'-', last, _, ..] => (Set::of_ranges(&[first, last]), 3),
            [byte, ..] => (Set::of(byte), 1),
        };
        set |= members;
        text = &text[length..];
    }
}
