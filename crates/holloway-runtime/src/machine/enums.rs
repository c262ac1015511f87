//! Moving a whole enum to or from memory.

use holloway_codewriter::EnumId;
use holloway_ir::{Opcode, Type};

use super::{Context, Machine, Tracked};

impl Machine {
    pub(super) fn load_enum(&mut self, context: Context, id: EnumId) {
        let (jit, place) = (context.jit, [self.arg(context, 0), self.arg(context, 1)]);
        let access = jit.writer.borrow().enum_access(id).clone();
        let loaded = self.load(jit, place, (access.tag, Type::WORD), access.folds);
        let tag = Tracked { value: None, ..loaded };
        self.note_outcome(jit, loaded);
        if !loaded.is_constant() {
            self.guard(Opcode::GuardValue, &[loaded, tag]);
        }
        let results = context.code.results(context.insn);
        let register = |leaf: usize| context.base + results[leaf].index();
        // The specialiser may join several variants.
        let value = loaded.value.and(self.red());
        for (leaf, &ty) in access.leaves.iter().enumerate() {
            let bits = if leaf == 0 { tag.bits } else { 0 };
            self.registers[register(leaf)] = Tracked { bits, ty, value };
        }
        for payload in access.payloads(tag.bits) {
            let Some(leaf) = payload.leaf else { continue };
            let loaded = self.load(jit, place, (payload.descr, access.leaves[leaf]), payload.folds);
            self.registers[register(leaf)] = loaded;
        }
    }

    pub(super) fn store_enum(&mut self, context: Context, id: EnumId) {
        let access = context.jit.writer.borrow().enum_access(id).clone();
        self.note_outcome(context.jit, self.arg(context, 2));
        let tag = self.promote(self.arg(context, 2));
        let place = [self.arg(context, 0), self.arg(context, 1)];
        self.store(context.jit, place, access.tag, tag);
        for payload in access.payloads(tag.bits) {
            let zero = Tracked::constant(Type::I64, 0);
            let stored = payload.leaf.map_or(zero, |leaf| self.arg(context, 2 + leaf));
            self.store(context.jit, place, payload.descr, stored);
        }
    }
}
