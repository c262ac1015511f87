//! Guest frames, with their slots kept in values.
//!
//! A frame is allocated as the jitcode says, but its fields are a write-back cache: a store only changes
//! the path, and an exit [writes](crate::slots) what memory lacks. If nothing else sees the frame, the
//! optimiser then leaves the allocation to the exits too.

use std::rc::Rc;

use holloway_codewriter::EnumAccess;
use holloway_ir::{Detail, MemDescr, NewId, Opcode, Type};

use super::Specialiser;
use super::enums::{trim, zeros};
use crate::frames::{OpenFrame, Shape};
use crate::slots::{self, Fields};
use crate::tracked::{Operands, Tracked, gather};

/// Where the value of a field is. Each can be made into any later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Status {
    Everywhere,
    InValues,
    InMemory,
}

#[derive(Clone)]
pub(super) struct GuestFrame {
    pub object: Tracked,
    /// The activation that owns it.
    pub depth: usize,
    pub fields: Rc<Fields>,
    pub length: u64,
    pub status: Vec<Status>,
    pub leaves: Vec<Tracked>,
    /// Whether its memory still holds only zeros.
    pub is_blank: bool,
    /// Whether some other pointer may lead to it, as one may up to its portal's next merge point.
    pub is_lent: bool,
}

/// A frame of the path, and one of its fields.
pub(super) type Slot = (usize, usize);

impl Specialiser<'_> {
    pub(super) fn frame_of(&self, pointer: Tracked) -> Option<usize> {
        self.path.frames.iter().rposition(|frame| frame.object == pointer)
    }

    /// Starts to keep a new object's fields, if it is some portal's frame.
    pub(super) fn keep_if_frame(&mut self, id: NewId, object: Tracked, length: u64) {
        let Some(fields) = self.jit.fields_of(id) else { return };
        let Some(count) = fields.count(length) else { return };
        let leaves = fields.zeros(length as usize);
        let (depth, status) = (self.path.depth(), vec![Status::Everywhere; count]);
        let (is_blank, is_lent) = (true, false);
        let frame = GuestFrame { object, depth, fields, length, status, leaves, is_blank, is_lent };
        self.path.frames.push(frame);
    }

    /// Makes the frame that the method takes as these inputs.
    pub(super) fn receive_frame(
        &mut self,
        open: &OpenFrame,
        mut inputs: impl Iterator<Item = Tracked>,
    ) -> Tracked {
        let (object, _) = self.new_object(open.layout.new, Some(Tracked::word(open.length)));
        let mut words = open.words.iter().map(|word| {
            let tag = word.tag.map(|tag| Tracked::constant(word.ty, word.ty.canonical(tag)));
            (word, tag.or_else(|| inputs.next()).expect("there is an input for each payload"))
        });
        let Some(frame) = self.frame_of(object) else {
            words.for_each(|(word, it)| {
                self.store([object, Tracked::word(word.index)], word.descr, it)
            });
            return object;
        };
        let fields = self.path.frames[frame].fields.clone();
        for number in 0..self.path.frames[frame].status.len() {
            let (field, mut words) = (fields.get(number), words.by_ref().map(|(_, held)| held));
            let mut leaves = zeros(field.types);
            leaves[0] = words.next().expect("there is a word for each field");
            let payloads = field.stores(leaves[0].bits).skip(1);
            payloads.zip(words).for_each(|((_, leaf), held)| leaves[leaf] = held);
            self.set((frame, number), &leaves);
        }
        object
    }

    /// A tag of this frame that is not a constant.
    pub(super) fn varying_tag(&self, frame: usize) -> Option<Tracked> {
        let GuestFrame { fields, status, leaves, .. } = &self.path.frames[frame];
        let enums =
            (0..status.len()).map(|it| fields.get(it)).filter(|field| field.whole.is_some());
        enums.map(|field| self.resolve(leaves[field.leaves.start])).find(|tag| !tag.is_constant())
    }

    /// The shape of a frame whose tags are all constants, and the payloads that code for that shape takes.
    pub(super) fn take_apart(&self, frame: usize) -> (Shape, Operands) {
        let GuestFrame { fields, status, leaves, length, .. } = &self.path.frames[frame];
        let (mut shape, mut payloads) = (Shape::from_elem(*length as u16, 1), Operands::new());
        for field in (0..status.len()).map(|number| fields.get(number)) {
            let leaf = |position: usize| self.resolve(leaves[field.leaves.start + position]);
            let variants = field.whole.iter().flat_map(|whole| &whole.variants);
            let variant = variants.map(|variant| variant.0).position(|tag| tag == leaf(0).bits);
            shape.extend(variant.map(|variant| variant as u16));
            let stores = field.stores(leaf(0).bits).skip(variant.is_some().into());
            payloads.extend(stores.map(|(_, position)| leaf(position)));
        }
        (shape, payloads)
    }

    /// The field that starts where an access does, if its frame's fields are kept.
    fn slot(&self, [base, index]: [Tracked; 2], descr: &MemDescr) -> Option<Slot> {
        let (frame, index) = (self.frame_of(base)?, self.resolve(index));
        let GuestFrame { fields, status, is_lent, .. } = &self.path.frames[frame];
        let number = fields.at(descr.address(0, index.bits))?;
        (index.is_constant() && number < status.len() && !is_lent).then_some((frame, number))
    }

    fn scalar_slot(&self, place: [Tracked; 2], descr: &MemDescr, ty: Type) -> Option<Slot> {
        self.slot(place, descr).filter(|&(frame, number)| {
            let field = self.path.frames[frame].fields.get(number);
            field.whole.is_none()
                && field.types == [ty]
                && self.jit.writer.borrow().descrs[field.descr].scalar == descr.scalar
        })
    }

    pub(super) fn slot_of_enum(&self, place: [Tracked; 2], access: &EnumAccess) -> Option<Slot> {
        let slot = self.slot(place, &self.jit.writer.borrow().descrs[access.tag])?;
        let field = self.path.frames[slot.0].fields.get(slot.1);
        (field.whole.is_some() && *field.types == *access.leaves).then_some(slot)
    }

    pub(super) fn kept(&self, (frame, number): Slot) -> Option<Operands> {
        let GuestFrame { fields, status, leaves, .. } = &self.path.frames[frame];
        (status[number] != Status::InMemory).then(|| leaves[fields.get(number).leaves].into())
    }

    /// Notes what a load of a field has given.
    pub(super) fn remember(&mut self, (frame, number): Slot, loaded: &[Tracked]) {
        let GuestFrame { fields, status, leaves, .. } = &mut self.path.frames[frame];
        if status[number] == Status::InMemory {
            leaves[fields.get(number).leaves].copy_from_slice(loaded);
            status[number] = Status::Everywhere;
        }
    }

    pub(super) fn set(&mut self, (frame, number): Slot, stored: &[Tracked]) {
        let GuestFrame { fields, status, leaves, is_blank, depth, .. } =
            &mut self.path.frames[frame];
        let (leaves, depth) = (&mut leaves[fields.get(number).leaves], *depth);
        if status[number] == Status::InMemory || leaves != stored {
            let is_there = *is_blank && stored.iter().all(Tracked::is_zero);
            status[number] = if is_there { Status::Everywhere } else { Status::InValues };
            leaves.copy_from_slice(stored);
            self.path.touch(depth);
        }
    }

    /// What a load from a frame gives, if it does not make all of that frame go to memory.
    pub(super) fn load_slot(
        &mut self,
        place: [Tracked; 2],
        descr: &MemDescr,
        ty: Type,
    ) -> Option<Tracked> {
        let frame = &self.path.frames[self.frame_of(place[0])?];
        let length = self.jit.writer.borrow().descrs[frame.fields.layout.length].offset as u64;
        if place[1].is_constant() && descr.address(0, place[1].bits) == length {
            return Some(Tracked::word(frame.length));
        }
        let slot = self.scalar_slot(place, descr, ty);
        if let Some(kept) = slot.and_then(|slot| self.kept(slot)) {
            return Some(self.resolve(kept[0]));
        }
        // A load writes nothing, so the other fields stay as they are.
        self.around(place, descr).for_each(|slot| self.write_back(slot));
        let id = Detail::Memory(self.jit.writer.borrow_mut().descrs.memory(*descr));
        let loaded = Tracked::unknown(ty, self.append(Opcode::Load, Some(ty), &place, id));
        slot.into_iter().for_each(|slot| self.remember(slot, &[loaded]));
        Some(loaded)
    }

    /// Gives whether the store was to a frame.
    pub(super) fn store_slot(
        &mut self,
        place: [Tracked; 2],
        descr: &MemDescr,
        stored: Tracked,
    ) -> bool {
        if self.frame_of(place[0]).is_none() {
            return false;
        }
        if let Some(slot) = self.scalar_slot(place, descr, stored.ty) {
            self.set(slot, &[stored]);
            return true;
        }
        self.evict_around(place, descr);
        let id = Detail::Memory(self.jit.writer.borrow_mut().descrs.memory(*descr));
        self.append(Opcode::Store, None, &[place[0], place[1], stored], id);
        true
    }

    /// The fields that an access may touch, if it is to a frame.
    fn around(
        &self,
        [base, index]: [Tracked; 2],
        descr: &MemDescr,
    ) -> impl Iterator<Item = Slot> + use<> {
        let index = self.resolve(index);
        let near = self.frame_of(base).map(|frame| {
            let GuestFrame { fields, status, .. } = &self.path.frames[frame];
            let near = index.is_constant().then(|| fields.around(descr.address(0, index.bits)));
            (frame, near.map_or(0..status.len(), |near| near.start..near.end.min(status.len())))
        });
        near.into_iter().flat_map(|(frame, near)| near.map(move |number| (frame, number)))
    }

    pub(super) fn evict_around(&mut self, place: [Tracked; 2], descr: &MemDescr) {
        self.around(place, descr).for_each(|slot| self.evict(slot));
    }

    fn write_back(&mut self, (frame, number): Slot) {
        let GuestFrame { object, ref fields, ref mut status, ref leaves, depth, .. } =
            self.path.frames[frame];
        if status[number] != Status::InValues {
            return;
        }
        status[number] = Status::Everywhere;
        let fields = fields.clone();
        let field = fields.get(number);
        let (leaves, index) = (Operands::from(&leaves[field.leaves]), Tracked::word(field.index));
        self.path.frames[frame].is_blank = false;
        self.path.touch(depth);
        let store = |this: &mut Self, descr, leaf| {
            this.append(Opcode::Store, None, &[object, index, leaf], Detail::Memory(descr));
        };
        match field.whole {
            Some(whole) => self.write_enum(whole, &leaves, store),
            None => store(self, field.descr, self.resolve(leaves[0])),
        }
    }

    /// Leaves a field to memory.
    pub(super) fn evict(&mut self, slot: Slot) {
        self.write_back(slot);
        let frame = &mut self.path.frames[slot.0];
        (frame.status[slot.1], frame.is_blank) = (Status::InMemory, false);
    }

    /// If this is a frame, leaves all of it to memory, for code that the specialiser does not see.
    #[inline]
    pub(super) fn lend(&mut self, pointer: Tracked) {
        let Some(frame) = self.frame_of(pointer) else { return };
        if !std::mem::replace(&mut self.path.frames[frame].is_lent, true) {
            (0..self.path.frames[frame].status.len())
                .for_each(|number| self.evict((frame, number)));
        }
    }

    pub(super) fn forget_frame(&mut self, frame: usize) {
        let depth = self.path.frames.remove(frame).depth;
        self.path.touch(depth);
    }

    /// Adds the values of the snapshot for a frame.
    pub(super) fn list_unwritten(&self, frame: &GuestFrame, values: &mut Vec<Tracked>) {
        values.push(frame.object);
        for number in (0..frame.status.len()).filter(|&it| frame.status[it] == Status::InValues) {
            let field = frame.fields.get(number);
            let held = &frame.leaves[field.leaves];
            let mut leaves = gather(held.len(), |leaf| self.resolve(held[leaf]));
            if let Some(whole) = field.whole.filter(|_| leaves[0] != held[0]) {
                trim(whole, self.variants(leaves[0]), &mut leaves);
            }
            slots::list(number, &leaves, values);
        }
    }
}
