//! The slots of guest frames in a method, and at its exits.
//!
//! A method keeps each slot as the scalars of its Rust value, so a tag may be a variable. In memory the
//! variants overlap, and no fixed list of stores can say that. So a snapshot lists the slots that memory
//! lacks: after the frame come, for each, a header and those scalars that may not be zero.

use std::ops::Range;
use std::rc::Rc;

use holloway_codewriter::{EnumAccess, FrameLayout, FunctionId, Part};
use holloway_ir::eval::Host;
use holloway_ir::{Const, Descrs, Detail, MemId, Opcode, Operand, SnapshotId, Trace, Type};
use smallvec::SmallVec;

use crate::frames::MAX_SLOTS;
use crate::jit::Jit;
use crate::machine::host;
use crate::position::Record;
use crate::profile::Keys;
use crate::tracked::Tracked;

/// A header has a bit for each scalar of a field, and above those the field's number.
const MAX_LEAVES: usize = 12;

/// A scalar, or a whole enum, of a frame's head or of each of its slots.
struct Member {
    descr: MemId,
    offset: u64,
    whole: Option<Rc<EnumAccess>>,
    types: Rc<[Type]>,
    /// The count of leaves in the members before it.
    first: usize,
}

/// A member of the head, or of one slot.
pub(crate) struct Field<'a> {
    /// The access to it or to its tag, with `index`.
    pub descr: MemId,
    pub index: u64,
    pub whole: Option<&'a Rc<EnumAccess>>,
    pub types: &'a [Type],
    /// Where its leaves lie among all of the frame's.
    pub leaves: Range<usize>,
}

/// How a portal's frames divide into fields. The head's come first.
pub(crate) struct Fields {
    pub portal: FunctionId,
    pub layout: Rc<FrameLayout>,
    head: Vec<Member>,
    slot: Vec<Member>,
    first_slot: u64,
    stride: u64,
}

fn members(parts: &[Part], descrs: &Descrs) -> Option<Vec<Member>> {
    let mut first = 0;
    let member = |part: &Part| {
        let is_small = |whole: &Rc<EnumAccess>| {
            whole.leaves.len() <= MAX_LEAVES
                && Keys::from_iter(whole.variants.iter().map(|variant| variant.0)).is_exact()
        };
        let whole = if part.variants.is_empty() { None } else { Some(part.whole.clone()?) };
        let types = whole.as_ref().map_or_else(|| [part.ty].into(), |whole| whole.leaves.clone());
        first += types.len();
        let (descr, offset, first) =
            (part.descr, descrs[part.descr].offset as u64, first - types.len());
        whole.as_ref().is_none_or(is_small).then_some(Member { descr, offset, whole, types, first })
    };
    parts.iter().map(member).collect()
}

fn width(members: &[Member]) -> usize {
    members.last().map_or(0, |last| last.first + last.types.len())
}

impl Fields {
    /// Nothing, if an enum there holds another, or is very large.
    pub fn new(portal: FunctionId, layout: &Rc<FrameLayout>, descrs: &Descrs) -> Option<Fields> {
        let (head, slot) = (members(&layout.head, descrs)?, members(&layout.slot, descrs)?);
        let (first_slot, stride) =
            (descrs[layout.new].size.into(), descrs[layout.new].items?.size.into());
        Some(Fields { portal, layout: layout.clone(), head, slot, first_slot, stride })
    }

    /// The count of fields in a frame of this length, if a method keeps such a frame in values.
    pub fn count(&self, length: u64) -> Option<usize> {
        (length <= MAX_SLOTS).then(|| self.head.len() + self.slot.len() * length as usize)
    }

    /// The leaves of a frame that is all zeros.
    pub fn zeros(&self, length: usize) -> Vec<Tracked> {
        let zeros = |members: &[Member]| -> Vec<Tracked> {
            members.iter().flat_map(|it| &*it.types).map(|&ty| Tracked::constant(ty, 0)).collect()
        };
        [zeros(&self.head), zeros(&self.slot).repeat(length)].concat()
    }

    #[inline]
    pub fn get(&self, number: usize) -> Field<'_> {
        let (member, index, start) = match number.checked_sub(self.head.len()) {
            None => (&self.head[number], 0, 0),
            Some(rest) => {
                let (index, member) = (rest / self.slot.len(), &self.slot[rest % self.slot.len()]);
                (member, index, width(&self.head) + index * width(&self.slot))
            }
        };
        let (first, types) = (start + member.first, &member.types);
        let (descr, index, whole) = (member.descr, index as u64, member.whole.as_ref());
        Field { descr, index, whole, types, leaves: first..first + types.len() }
    }

    /// The number of the field that starts at an offset in the frame.
    pub fn at(&self, offset: u64) -> Option<usize> {
        let in_slot = |(number, member): (usize, &Member)| {
            let distance = offset.checked_sub(member.offset).filter(|it| it % self.stride == 0)?;
            let index = (distance / self.stride).min(MAX_SLOTS) as usize;
            Some(self.head.len() + index * self.slot.len() + number)
        };
        let in_head = self.head.iter().position(|member| member.offset == offset);
        in_head.or_else(|| self.slot.iter().enumerate().find_map(in_slot))
    }

    /// The fields of the head or the slot in which an offset lies.
    pub fn around(&self, offset: u64) -> Range<usize> {
        let Some(distance) = offset.checked_sub(self.first_slot) else { return 0..self.head.len() };
        let index = distance.checked_div(self.stride).unwrap_or(0).min(MAX_SLOTS) as usize;
        let first = self.head.len() + index * self.slot.len();
        first..first + self.slot.len()
    }
}

impl Field<'_> {
    /// Each store that writes it, with the position of its leaf, when its first leaf is `tag`.
    pub fn stores(&self, tag: u64) -> impl Iterator<Item = (MemId, usize)> {
        let payloads = self.whole.map_or(&[][..], |whole| whole.payloads(tag));
        let payloads = payloads.iter().filter_map(|payload| Some((payload.descr, payload.leaf?)));
        [(self.descr, 0)].into_iter().chain(payloads)
    }
}

/// Adds a field to the values of a snapshot.
pub(crate) fn list(number: usize, leaves: &[Tracked], values: &mut Vec<Tracked>) {
    let present = leaves.iter().rfold(0, |bits, leaf| bits << 1 | usize::from(!leaf.is_zero()));
    values.push(Tracked::constant(Type::I32, (number << MAX_LEAVES | present) as u64));
    values.extend(leaves.iter().filter(|leaf| !leaf.is_zero()).copied());
}

/// Where the leaves of one field are among the values of an exit.
#[derive(Clone, Copy)]
struct Listed {
    present: usize,
    first: usize,
}

impl Listed {
    /// Nothing, for a leaf that is zero.
    fn position(self, leaf: usize) -> Option<usize> {
        let earlier = (self.present % (1 << leaf)).count_ones() as usize;
        (self.present >> leaf & 1 != 0).then_some(self.first + earlier)
    }
}

impl Jit {
    /// Visits each field that an exit lists, with the position of its frame among the exit's words.
    fn each_listed(
        &self,
        (trace, snapshot): (&Trace, SnapshotId),
        words: &[u64],
        mut visit: impl FnMut(usize, Field, Listed),
    ) {
        let mut end = 0;
        for id in trace.frames(snapshot) {
            let frame = end;
            end += trace.frame_values(id).len();
            let Record::Slots(portal) = Record::unpack(trace[id].position) else { continue };
            let fields = self.portal(portal).fields.clone().expect("its frame was kept in values");
            let mut header = frame + 1;
            while header < end {
                let (number, present) =
                    (words[header] >> MAX_LEAVES, words[header] % (1 << MAX_LEAVES));
                let listed = Listed { present: present as usize, first: header + 1 };
                visit(frame, fields.get(number as usize), listed);
                header += 1 + present.count_ones() as usize;
            }
        }
    }

    /// Writes the slots that an exit lists, given its words.
    pub(crate) fn write_slots(&self, exit: (&Trace, SnapshotId), words: &[u64]) {
        self.each_listed(exit, words, |frame, field, listed| {
            let (writer, word) =
                (self.writer.borrow(), |leaf: usize| listed.position(leaf).map(|at| words[at]));
            for (id, leaf) in field.stores(word(0).unwrap_or(0)) {
                let descr = &writer.descrs[id];
                let address = descr.address(words[frame], field.index);
                host().store(address, descr.scalar, word(leaf).unwrap_or(0));
            }
        });
    }

    /// Makes a new bridge from that exit do the same, for the tags that the words have now.
    pub(crate) fn record_slots(
        &self,
        exit @ (trace, snapshot): (&Trace, SnapshotId),
        words: &[u64],
        (bridge, operands): (&mut Trace, &[Operand]),
    ) {
        // A guard on a tag stands where the exit did, and lists all the slots again.
        let (mut again, mut rest) = (None, operands);
        let mut same_exit = |bridge: &mut Trace| {
            *again.get_or_insert_with(|| {
                let copy = trace.frames(snapshot).into_iter().fold(None, |parent, id| {
                    let values = rest.split_off(..trace.frame_values(id).len());
                    Some(bridge.snapshot(parent, trace[id].position, values.expect("one for each")))
                });
                copy.expect("a snapshot has a frame")
            })
        };
        self.each_listed(exit, words, |frame, field, listed| {
            let tag = listed.position(0).map_or(0, |at| words[at]);
            let mut leaves: SmallVec<[Operand; 4]> =
                ((0..).map(|leaf| listed.position(leaf)).zip(field.types))
                    .map(|(at, &ty)| at.map_or(bridge.intern(Const::new(ty, 0)), |at| operands[at]))
                    .collect();
            if field.whole.is_some() && !leaves[0].is_constant() {
                let (known, snapshot) = (Tracked::word(tag).operand(bridge), same_exit(bridge));
                bridge.push(Opcode::GuardValue, None, &[leaves[0], known], Detail::Exit(snapshot));
                leaves[0] = known;
            }
            let index = Tracked::word(field.index).operand(bridge);
            for (descr, leaf) in field.stores(tag) {
                let args = [operands[frame], index, leaves[leaf]];
                bridge.push(Opcode::Store, None, &args, Detail::Memory(descr));
            }
        });
    }
}
