//! Which bytes of new objects must be zeroed.
//!
//! The nursery is not, so the bytes that the collector reads must be written before anything can see
//! them: a guard, a call, a read, a collection, a label or an exit. The stores up to there are found
//! by looking ahead. What they leave is cleared *before* them, which lets it be done in whole words.

use std::ops::Range;

use holloway_ir::{Class, Const, Kind, MemDescr, Opcode, Operand, Value};

use super::Rewriter;

/// The unit of clearing, and the alignment of every payload.
const WORD: u32 = 8;

/// One object of a bump.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub at: Value,
    /// The distance of its payload from the first.
    pub start: u32,
}

#[derive(Default)]
pub(super) struct Clearing {
    /// The bytes to zero, from the first payload.
    pub runs: Vec<Range<u32>>,
    /// Stores of narrow constants that zero the rest of their word, with its offset and bits.
    pub widened: Vec<(Value, (i64, u64))>,
    /// For an array of unknown length: how many of its first items a copy fills.
    pub copied: Option<Operand>,
    /// Whether the trace relies on the allocation not being null.
    pub exists: bool,
}

impl Clearing {
    pub fn overlaps(&self, bytes: Range<u32>) -> bool {
        self.runs.iter().any(|run| run.start < bytes.end && bytes.start < run.end)
    }
}

#[derive(Clone, Copy, Default)]
struct Word {
    /// A bit for each byte that is still to be given a value.
    wanted: u8,
    is_written: bool,
}

struct Words(Vec<Word>);

impl Words {
    /// Changes each word that some bytes lie in, given the mask of those in it.
    fn each(&mut self, start: u64, bytes: u64, change: impl Fn(&mut Word, u8)) {
        let size = u64::from(WORD);
        let (mut next, end) = (start, start.saturating_add(bytes).min(self.0.len() as u64 * size));
        while next < end {
            let count = (size - next % size).min(end - next);
            change(&mut self.0[(next / size) as usize], u8::MAX >> (size - count) << (next % size));
            next += count;
        }
    }

    fn want(&mut self, start: u64, bytes: u64) {
        self.each(start, bytes, |word, mask| word.wanted |= mask);
    }

    fn write(&mut self, start: u64, bytes: u64) {
        self.each(start, bytes, |word, mask| {
            *word = Word { wanted: word.wanted & !mask, is_written: true };
        });
    }

    /// The word that holds these bytes, if one does and nothing has been written to it.
    fn untouched(&self, start: u64, bytes: u64) -> Option<usize> {
        let index = usize::try_from(start / u64::from(WORD)).ok()?;
        (start % u64::from(WORD) + bytes <= WORD.into() && !self.0.get(index)?.is_written)
            .then_some(index)
    }

    fn runs(&self) -> Vec<Range<u32>> {
        let mut runs: Vec<Range<u32>> = Vec::new();
        for (index, _) in (0..).zip(&self.0).filter(|(_, word)| word.wanted != 0) {
            match runs.last_mut() {
                Some(run) if run.end == index * WORD => run.end += WORD,
                _ => runs.push(index * WORD..(index + 1) * WORD),
            }
        }
        runs
    }
}

impl Rewriter<'_> {
    /// Plans for the first `bytes` of some objects, from the operations after `from`.
    pub(super) fn plan_clearing(&self, members: &[Member], bytes: u32, from: Value) -> Clearing {
        let mut words = Words(vec![Word::default(); bytes.div_ceil(WORD) as usize]);
        members.iter().for_each(|&member| self.mark_wanted(&mut words, member));
        let member_at = |at| members.binary_search_by_key(&at, |member| member.at).ok();
        // What was there before the objects cannot point into them.
        let may_be_new = |operand: &Operand| operand.value() >= Some(members[0].at);

        let (mut clearing, mut narrow) = (Clearing::default(), Vec::new());
        for at in self.running_after(from) {
            let (opcode, args) = (self.source[at].opcode, self.source.args(at));
            match opcode.class() {
                Class::Pure | Class::Checked | Class::Marker => continue,
                Class::Allocate if member_at(at).is_some() => continue,
                Class::Load | Class::Store if !may_be_new(&args[0]) => continue,
                Class::Effect if !args.iter().any(may_be_new) => continue,
                Class::Store => {}
                Class::Effect if opcode == Opcode::CopyItems && !may_be_new(&args[2]) => {}
                _ => break,
            }
            let Some(member) = args[0].value().and_then(member_at) else { break };
            let (Member { at: object, start }, descr) = (members[member], self.memory_descr(at));
            let offset =
                self.constant_offset(&descr, args[1]).and_then(|it| u32::try_from(it).ok());
            let Some(offset) = offset.map(u64::from) else { break };
            let position = u64::from(start) + offset;
            if opcode == Opcode::Store {
                let size = descr.scalar.size(self.layout.pointer_size).into();
                let constant =
                    self.source.constant(args[2]).filter(|it| it.ty().kind() == Kind::Int);
                if let Some((index, constant)) = words.untouched(position, size).zip(constant) {
                    narrow.push((index, at, self.widen(offset, size, constant)));
                }
                words.write(position, size);
                clearing.exists = true;
            } else if self.fills_first_items(object, &descr, offset, args[4]) {
                clearing.copied = Some(args[4]);
            } else if let Some(count) = self.source.constant(args[4]) {
                words.write(position, count.bits().saturating_mul(descr.scale.into()));
            } else {
                break;
            }
        }
        for (index, store, word) in narrow {
            if std::mem::take(&mut words.0[index].wanted) != 0 {
                clearing.widened.push((store, word));
            }
        }
        Clearing { runs: words.runs(), ..clearing }
    }

    fn mark_wanted(&self, words: &mut Words, Member { at, start }: Member) {
        let (descr, pointer_size) = (self.object_descr(at), self.layout.pointer_size);
        let position = |offset: u32| u64::from(start) + u64::from(offset);
        if descr.is_cleared {
            words.want(position(0), descr.size.into());
        }
        for &(offset, scalar) in &descr.traced {
            words.want(position(offset), scalar.size(pointer_size).into());
        }
        let Some(items) = descr.items else { return };
        if let Some(length) = self.known_length(at).filter(|_| items.are_traced || descr.is_cleared)
        {
            words.want(position(descr.size), length * u64::from(items.size));
        }
        words.write(position(items.length_offset), pointer_size.into());
    }

    /// The offset and the bits of a word that is zero but for one constant.
    fn widen(&self, offset: u64, size: u64, constant: Const) -> (i64, u64) {
        let before = offset % u64::from(WORD);
        let below =
            if self.layout.is_big_endian { u64::from(WORD) - size - before } else { before };
        let bits = constant.bits() & (u64::MAX >> (64 - 8 * size));
        ((offset - before) as i64, bits << (8 * below))
    }

    /// Whether a copy goes to the start of an array of unknown length, and its count is known by the
    /// time that the array is cleared.
    fn fills_first_items(
        &self,
        array: Value,
        copy: &MemDescr,
        offset: u64,
        count: Operand,
    ) -> bool {
        let descr = self.object_descr(array);
        self.known_length(array).is_none()
            && offset == descr.size.into()
            && descr.items.is_some_and(|items| items.size == copy.scale)
            && count.value() < Some(array)
    }
}
