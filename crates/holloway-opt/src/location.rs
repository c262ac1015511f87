//! Addresses in a normal form, and whether two accesses can overlap.

use holloway_ir::{
    AliasClass, Descrs, Detail, MemDescr, MemId, Opcode, Operand, Trace, Type, Value,
};

/// How many operations the search for an address's parts looks through.
const DEPTH: usize = 4;

/// The most bytes that a reference takes on any target.
const POINTER_SIZE: u32 = 8;

/// An operand, as something else plus a constant. The sum wraps at the operand's width.
#[inline]
pub(crate) fn split_offset(trace: &Trace, operand: Operand) -> (Operand, i64) {
    let is_sum = |value: Value| {
        matches!(trace[value].opcode, Opcode::IntAdd | Opcode::IntAddOvf | Opcode::UintAddOvf)
    };
    if let Some(value) = operand.value().filter(|&value| is_sum(value))
        && let &[base, offset] = trace.args(value)
        && let Some(offset) = trace.constant(offset)
    {
        return (base, offset.signed());
    }
    (operand, 0)
}

/// The operation behind an operand, if it combines something with a constant. Checks are dropped.
#[inline]
pub(crate) fn with_constant(trace: &Trace, operand: Operand) -> Option<(Opcode, Operand, i64)> {
    let value = operand.value()?;
    let &[first, second] = trace.args(value) else { return None };
    let opcode = trace[value].opcode;
    Some((opcode.unchecked().unwrap_or(opcode), first, trace.constant(second)?.signed()))
}

/// The descriptor of a load or store.
pub(crate) fn memory_descr(trace: &Trace, access: Value) -> MemId {
    match trace[access].detail {
        Detail::Memory(id) => id,
        _ => unreachable!("a verified access has a memory descriptor"),
    }
}

/// The part of an address that is not constant: `base + index * scale`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct Anchor {
    base: Option<Value>,
    index: Option<Value>,
    scale: u64,
}

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    anchor: Anchor,
    offset: u64,
    size: u32,
    pub class: AliasClass,
}

impl Location {
    pub fn of_access(trace: &Trace, descrs: &Descrs, access: Value) -> Location {
        let args = trace.args(access);
        Location::new(trace, &descrs[memory_descr(trace, access)], args[0], args[1])
    }

    pub fn new(trace: &Trace, descr: &MemDescr, base: Operand, index: Operand) -> Location {
        let mut location = Location {
            anchor: Anchor { base: None, index: None, scale: 0 },
            offset: descr.offset as u64,
            size: descr.scalar.size(POINTER_SIZE),
            class: descr.class,
        };
        location.add_index(trace, index, descr.scale.into());
        location.add_base(trace, base);
        location
    }

    fn add_constant(&mut self, number: i64, scale: u64) {
        self.offset = self.offset.wrapping_add((number as u64).wrapping_mul(scale));
    }

    fn add_index(&mut self, trace: &Trace, mut index: Operand, mut scale: u64) {
        if let Some(constant) = trace.constant(index) {
            return self.add_constant(constant.signed(), scale);
        }
        // A narrower index wraps sooner than the address does, so its arithmetic stays whole.
        let depth = if trace.type_of(index) == Type::I64 { DEPTH } else { 0 };
        for _ in 0..depth {
            let Some((opcode, inner, number)) = with_constant(trace, index) else { break };
            match opcode {
                _ if inner.is_constant() => break,
                Opcode::IntAdd => self.add_constant(number, scale),
                Opcode::IntMul => scale = scale.wrapping_mul(number as u64),
                Opcode::IntLshift => scale = scale.wrapping_shl(number as u32),
                _ => break,
            }
            index = inner;
        }
        (self.anchor.index, self.anchor.scale) = (index.value(), scale);
    }

    fn add_base(&mut self, trace: &Trace, mut base: Operand) {
        for _ in 0..DEPTH {
            let Some(value) = base.value() else { break };
            match (trace[value].opcode, trace.args(value)) {
                (Opcode::PtrAdd | Opcode::IntAdd, &[inner, step])
                    if step.is_constant() || self.anchor.index.is_none() =>
                {
                    self.add_index(trace, step, 1);
                    base = inner;
                }
                _ => break,
            }
        }
        match trace.constant(base) {
            Some(constant) => self.add_constant(constant.signed(), 1),
            None => self.anchor.base = base.value(),
        }
    }

    /// Whether both are sure to be the same bytes.
    #[inline]
    pub fn is_same(&self, other: &Location) -> bool {
        self.offset == other.offset && self.anchor == other.anchor && self.size == other.size
    }

    /// Whether they can share a byte.
    #[inline]
    pub fn may_overlap(&self, other: &Location, descrs: &Descrs) -> bool {
        if self.anchor != other.anchor {
            return descrs.may_alias(self.class, other.class);
        }
        let starts_in =
            |a: &Location, b: &Location| a.offset.wrapping_sub(b.offset) < b.size.into();
        starts_in(self, other) || starts_in(other, self)
    }
}
