//! Moving a whole enum to or from memory.
//!
//! A tag that varies does not fork the path. The variants are sorted by the scalars that they have, each
//! such layout gets a block, and those meet again at once.

use holloway_codewriter::{EnumAccess, EnumId, Payload};
use holloway_ir::{Block, Opcode, Type};
use smallvec::SmallVec;

use super::{At, Flow, Specialiser};
use crate::profile::Keys;
use crate::recipes::Cook;
use crate::tracked::{Operands, Tracked, gather};

/// The variants that have the same scalars.
struct Layout<'a> {
    tags: SmallVec<[u64; 4]>,
    payloads: &'a [Payload],
}

fn layouts(access: &EnumAccess, keys: Keys) -> Vec<Layout<'_>> {
    let mut layouts: Vec<Layout> = Vec::new();
    for (tag, payloads) in access.variants.iter().filter(|variant| keys.has(variant.0)) {
        match layouts.iter_mut().find(|layout| layout.payloads == payloads) {
            Some(layout) => layout.tags.push(*tag),
            None => layouts.push(Layout { tags: [*tag][..].into(), payloads }),
        }
    }
    layouts
}

pub(super) fn zeros(types: &[Type]) -> Operands {
    gather(types.len(), |leaf| Tracked::constant(types[leaf], 0))
}

/// Makes a constant of each leaf that none of these variants uses. It is zero in any case.
pub(super) fn trim(access: &EnumAccess, keys: Keys, leaves: &mut [Tracked]) {
    let payloads = || access.variants.iter().filter(|it| keys.has(it.0)).flat_map(|it| &it.1);
    for (position, leaf) in leaves.iter_mut().enumerate().skip(1) {
        if !leaf.is_zero() && payloads().all(|payload| payload.leaf != Some(position)) {
            *leaf = Tracked::constant(leaf.ty, 0);
        }
    }
}

impl Specialiser<'_> {
    pub(super) fn load_enum(&mut self, at: At, id: EnumId) -> Flow {
        let access = self.jit.writer.borrow().enum_access(id).clone();
        let place = [self.arg(at, 0), self.held(at, 1)];
        let slot = self.slot_of_enum(place, &access);
        let leaves = match slot.and_then(|slot| self.kept(slot)) {
            Some(kept) => kept,
            None => self.read_enum(place, &access)?,
        };
        if let Some(slot) = slot {
            self.remember(slot, &leaves);
        }
        self.give(at, &leaves);
        Ok(())
    }

    fn read_enum(&mut self, place: [Tracked; 2], access: &EnumAccess) -> Flow<Operands> {
        let tag = self.load(place, (access.tag, Type::WORD), access.folds);
        let known = tag.is_constant().then(|| Keys::of(tag.bits));
        let (known, outcomes) = (known.or(self.facts.keys(self.path.block, tag)), self.outcomes());
        let keys = known.unwrap_or(outcomes.keys);
        let read = |this: &mut Self, payloads: &[Payload]| {
            let mut leaves = zeros(&access.leaves);
            leaves[0] = this.resolve(tag);
            for (payload, leaf) in payloads.iter().filter_map(|it| Some((it, it.leaf?))) {
                leaves[leaf] =
                    this.load(place, (payload.descr, access.leaves[leaf]), payload.folds);
            }
            leaves
        };
        if tag.is_constant() {
            return Ok(read(self, access.payloads(tag.bits)));
        }
        let mut layouts = layouts(access, keys);
        layouts.sort_by_key(|layout| !layout.tags.iter().any(|&tag| outcomes.is_favourite(tag)));
        match &layouts[..] {
            [] => self.exit(),
            [only] if keys.is_exact() => {
                if known.is_none() {
                    self.guard_keys(access, tag, keys);
                }
                Ok(read(self, only.payloads))
            }
            _ => {
                let mut leaves =
                    self.by_layout(tag, (&layouts, known.is_some()), &access.leaves, read);
                self.facts.learn_keys(self.path.block, leaves[0], keys);
                trim(access, keys, &mut leaves);
                Ok(leaves)
            }
        }
    }

    pub(super) fn store_enum(&mut self, at: At, id: EnumId) -> Flow {
        let (access, mut args) = (self.jit.writer.borrow().enum_access(id).clone(), self.args(at));
        let (place, leaves) = ([args[0], args[1]], &mut args[2..]);
        if leaves[0].value.is_some() && self.facts.keys(self.path.block, leaves[0]).is_none() {
            match self.outcomes().keys {
                keys if keys.is_empty() => return self.exit(),
                keys if keys.is_exact() => self.guard_keys(&access, leaves[0], keys),
                _ => {}
            }
            leaves[0] = self.resolve(leaves[0]);
        }
        trim(&access, self.variants(leaves[0]), leaves);
        match self.slot_of_enum(place, &access) {
            Some(slot) => self.set(slot, leaves),
            None => {
                // Before the blocks part, since they share the state of the frames.
                let tag = self.jit.writer.borrow().descrs[access.tag];
                self.evict_around(place, &tag);
                leaves.iter().for_each(|&leaf| self.lend(leaf));
                self.write_enum(&access, leaves, |this, descr, leaf| {
                    this.store(place, descr, leaf)
                });
            }
        }
        self.give(at, &[]);
        Ok(())
    }

    /// The variants that an enum with this tag may be.
    pub(super) fn variants(&self, tag: Tracked) -> Keys {
        let known = tag.is_constant().then(|| Keys::of(tag.bits));
        known.or_else(|| self.facts.keys(self.path.block, tag)).unwrap_or(Keys(u32::MAX))
    }

    pub(super) fn write_enum(
        &mut self,
        access: &EnumAccess,
        leaves: &[Tracked],
        store: impl Fn(&mut Self, holloway_ir::MemId, Tracked),
    ) {
        let tag = self.resolve(leaves[0]);
        let write = |this: &mut Self, payloads: &[Payload]| {
            store(this, access.tag, this.resolve(tag));
            for payload in payloads {
                let leaf =
                    payload.leaf.map_or(Tracked::constant(Type::I64, 0), |leaf| leaves[leaf]);
                store(this, payload.descr, this.resolve(leaf));
            }
            Operands::new()
        };
        if tag.is_constant() {
            write(self, access.payloads(tag.bits));
            return;
        }
        let mut layouts = layouts(access, self.variants(tag));
        // A variant without fields has only zeros, which do no harm where another has its payload.
        let is_bare =
            |layout: &Layout| layout.payloads.iter().all(|payload| payload.leaf.is_none());
        layouts.sort_by_key(is_bare);
        while layouts.len() > 1 && layouts.last().is_some_and(is_bare) {
            let bare = layouts.pop().expect("there is a last");
            layouts[0].tags.extend(bare.tags);
        }
        match &layouts[..] {
            [only] => write(self, only.payloads),
            _ => self.by_layout(tag, (&layouts, true), &[], write),
        };
    }

    /// Guards that a tag is one of some exact keys.
    fn guard_keys(&mut self, access: &EnumAccess, tag: Tracked, keys: Keys) {
        if let Some(only) = keys.only() {
            self.guard_value(tag, only);
            return;
        }
        let is_run = (keys.0 + 1).is_power_of_two();
        // A shift takes its count modulo the width, so it would mistake a large tag.
        if is_run || access.variants.iter().any(|variant| variant.0 > Keys::OTHERS) {
            let highest = Tracked::word(keys.iter().last().expect("there are keys"));
            let is_low = self.derive(Opcode::UintLe, Type::WORD, &[tag, highest]);
            self.guard(Opcode::GuardTrue, &[is_low]);
        }
        if !is_run {
            let bits =
                self.derive(Opcode::UintRshift, Type::WORD, &[Tracked::word(keys.0.into()), tag]);
            let is_member = self.derive(Opcode::IntAnd, Type::WORD, &[bits, Tracked::word(1)]);
            self.guard(Opcode::GuardTrue, &[is_member]);
        }
        self.facts.learn_keys(self.path.block, tag, keys);
    }

    /// Runs `each` in a block for each layout, and joins what those give. Unless they `are_all` that the
    /// tag may be, any other leads to an exit.
    fn by_layout(
        &mut self,
        tag: Tracked,
        (layouts, are_all): (&[Layout], bool),
        types: &[Type],
        each: impl Fn(&mut Self, &[Payload]) -> Operands,
    ) -> Operands {
        let here = self.path.block;
        let blocks: Vec<Block> = layouts.iter().map(|_| self.new_block(here)).collect();
        let (join, exit) = (self.new_block(here), (!are_all).then(|| self.new_block(here)));
        let listed = layouts.iter().zip(&blocks);
        let edges: Vec<_> = listed
            .flat_map(|(it, &block)| it.tags.iter().map(move |&tag| (tag as i64, block)))
            .collect();
        self.switch_on(tag, &edges, exit.unwrap_or(blocks[blocks.len() - 1]));
        exit.into_iter().for_each(|exit| self.fill_with_exit(exit));
        for (layout, &block) in layouts.iter().zip(&blocks) {
            self.open(block, &[]);
            self.facts.learn_keys(block, tag, layout.tags.iter().copied().collect());
            let results = each(self, layout.payloads);
            self.with_operands(&results, |function, args| function.goto((join, args)));
        }
        self.open(join, types)
    }
}
