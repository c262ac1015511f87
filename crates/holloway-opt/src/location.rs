//! Addresses in a normal form, and whether two accesses can overlap.

use holloway_ir::{
    AliasClass, Descrs, Detail, MemDescr, MemId, NewDescr, Opcode, Operand, Scalar, Trace, Tracing,
    Type, Value,
};

/// How many operations the search for an address's parts looks through.
const DEPTH: usize = 4;

/// The bytes of a reference, a header or a length.
pub(crate) const POINTER_SIZE: u32 = size_of::<usize>() as u32;

/// An operand, as something else plus a constant. The sum wraps at the operand's width.
#[inline(always)]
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
#[inline(always)]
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

/// The descriptor of an allocation.
pub(crate) fn object_descr<'a>(
    trace: &Trace,
    descrs: &'a Descrs,
    allocation: Value,
) -> &'a NewDescr {
    match trace[allocation].detail {
        Detail::New(id) => &descrs[id],
        _ => unreachable!("a verified allocation has a descriptor"),
    }
}

/// Whether a store may be that of an enum's tag, which tells the collector how to read other bytes.
pub(crate) fn is_tag(descr: &MemDescr) -> bool {
    descr.tracing != Tracing::Ignored && descr.scalar != Scalar::Ref
}

#[inline]
fn is_allocation(trace: &Trace, value: Value) -> bool {
    matches!(trace[value].opcode, Opcode::New | Opcode::NewArray) && !trace[value].deferred
}

/// The allocation that an operand is, or plainly points into.
#[inline]
pub(crate) fn allocation_of(trace: &Trace, mut operand: Operand) -> Option<Value> {
    for _ in 0..=DEPTH {
        let value = operand.value()?;
        if trace[value].opcode != Opcode::PtrAdd {
            return is_allocation(trace, value).then_some(value);
        }
        operand = trace.args(value)[0];
    }
    None
}

/// What the base of an address says of the object that it lies in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Provenance {
    /// It is the object that the base allocates.
    Fresh,
    /// The object existed when the base was computed.
    Existing,
    /// The base is an integer, and the index may be the real address.
    Unknown,
}

/// The part of an address that is not constant: `base + index * scale`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
struct Anchor {
    base: Option<Value>,
    index: Option<Value>,
    scale: u64,
}

/// A run of bytes. Two that are equal are sure to be the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Bytes {
    offset: u64,
    anchor: Anchor,
    size: u32,
}

impl Bytes {
    /// The same bytes from another base.
    pub fn at(self, base: Option<Value>) -> Bytes {
        Bytes { anchor: Anchor { base, ..self.anchor }, ..self }
    }
}

/// A run of bytes at a constant place in an object's payload.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Extent {
    pub start: i32,
    pub end: i32,
}

impl Extent {
    /// The pointer, header or length at an offset.
    pub fn word(start: i32) -> Extent {
        Extent { start, end: start + POINTER_SIZE as i32 }
    }

    pub fn overlaps(self, other: Extent) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn covers(self, other: Extent) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// What an access touches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub bytes: Bytes,
    provenance: Provenance,
    owner: u32,
    /// The offset, less the address of a constant base.
    displacement: u64,
    pub class: AliasClass,
}

impl Location {
    pub fn of_access(trace: &Trace, descrs: &Descrs, access: Value) -> Location {
        let args = trace.args(access);
        Location::new(trace, &descrs[memory_descr(trace, access)], args[0], args[1])
    }

    #[inline]
    pub fn new(trace: &Trace, descr: &MemDescr, base: Operand, index: Operand) -> Location {
        let mut location = Location {
            bytes: Bytes {
                anchor: Anchor { base: None, index: None, scale: 0 },
                offset: descr.offset as u64,
                size: descr.scalar.size(POINTER_SIZE),
            },
            provenance: Provenance::Unknown,
            owner: descr.owner,
            displacement: 0,
            class: descr.class,
        };
        location.add_index(trace, index, descr.scale.into());
        location.add_base(trace, base);
        location
    }

    /// All that an access of another trace may touch, whatever its operands become here.
    pub fn detached(mut self) -> Location {
        self.bytes.anchor.base = Some(Value::at(u32::MAX as usize));
        Location { provenance: Provenance::Unknown, ..self }
    }

    /// The header or the class of an object.
    pub fn of_word(trace: &Trace, object: Operand, offset: i32, zero: Operand) -> Location {
        Location::new(
            trace,
            &MemDescr::plain(Scalar::Ref, 1, offset, AliasClass::ANY),
            object,
            zero,
        )
    }

    fn add_constant(&mut self, number: i64, scale: u64) {
        let sum = self.bytes.offset.wrapping_add((number as u64).wrapping_mul(scale));
        self.bytes.offset = Type::WORD.canonical(sum);
    }

    #[inline(always)]
    fn add_index(&mut self, trace: &Trace, index: Operand, scale: u64) {
        match trace.constant(index) {
            Some(constant) => self.add_constant(constant.signed(), scale),
            None => self.add_variable(trace, index, scale),
        }
    }

    fn add_variable(&mut self, trace: &Trace, mut index: Operand, mut scale: u64) {
        // A narrower index wraps sooner than the address does, so its arithmetic stays whole.
        let depth = if trace.type_of(index).bits() >= usize::BITS { DEPTH } else { 0 };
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
        (self.bytes.anchor.index, self.bytes.anchor.scale) = (index.value(), scale);
    }

    fn add_base(&mut self, trace: &Trace, mut base: Operand) {
        for _ in 0..if self.owner == 0 { DEPTH } else { 0 } {
            let Some(value) = base.value() else { break };
            match (trace[value].opcode, trace.args(value)) {
                (Opcode::PtrAdd | Opcode::IntAdd, &[inner, step])
                    if step.is_constant() || self.bytes.anchor.index.is_none() =>
                {
                    self.add_index(trace, step, 1);
                    base = inner;
                }
                _ => break,
            }
        }
        self.displacement = self.bytes.offset;
        match trace.constant(base) {
            Some(constant) => self.add_constant(constant.signed(), 1),
            None => self.bytes.anchor.base = base.value(),
        }
        self.provenance = match base.value() {
            Some(value) if is_allocation(trace, value) => Provenance::Fresh,
            _ if trace.type_of(base) == Type::Ref => Provenance::Existing,
            _ => Provenance::Unknown,
        };
    }

    /// Where these bytes lie in `object`, if that is a constant of modest size.
    #[inline]
    pub fn extent_in(&self, object: Value) -> Option<Extent> {
        let Bytes { anchor, offset, size } = self.bytes;
        let start = i32::try_from(offset as i64).ok()?;
        let end = start.checked_add_unsigned(size)?;
        (anchor.base == Some(object) && anchor.index.is_none()).then_some(Extent { start, end })
    }

    /// The variable index and the offset from `array`, if the index counts items of this size.
    pub fn item_in(&self, array: Value, size: u32) -> Option<(Option<Value>, i64)> {
        let Bytes { anchor, offset, .. } = self.bytes;
        let counts_items = anchor.index.is_none() || anchor.scale == size.into();
        (anchor.base == Some(array) && counts_items).then_some((anchor.index, offset as i64))
    }

    /// Whether they can share a byte.
    #[inline]
    pub fn may_overlap(&self, other: &Location, descrs: &Descrs) -> bool {
        let (a, b) = (&self.bytes, &other.bytes);
        if a.anchor == b.anchor {
            return self.meets(other, a.offset.wrapping_sub(b.offset), u64::MAX);
        }
        // From one base, or from two that are the same or far apart, any indices move by whole strides.
        let is_aligned = (a.anchor.base == b.anchor.base && a.anchor.base.is_some())
            || (self.is_from_payload() && other.is_from_payload());
        let scales = a.anchor.scale | b.anchor.scale;
        let distance = self.displacement.wrapping_sub(other.displacement);
        (!is_aligned || self.meets(other, distance, !scales & scales.wrapping_sub(1)))
            && descrs.may_share_object(self.owner, other.owner)
            && descrs.may_alias(self.class, other.class)
            && !self.is_newer_than(other)
            && !other.is_newer_than(self)
    }

    /// Whether they share a byte, if only these low bits of the distance from `other` are known.
    #[inline]
    fn meets(&self, other: &Location, distance: u64, known: u64) -> bool {
        // Addresses wrap.
        let known = known & usize::MAX as u64;
        distance & known < other.bytes.size.into()
            || distance.wrapping_neg() & known < self.bytes.size.into()
    }

    #[inline]
    fn is_from_payload(&self) -> bool {
        self.owner != 0 || self.provenance == Provenance::Fresh
    }

    #[inline]
    fn is_newer_than(&self, other: &Location) -> bool {
        self.provenance == Provenance::Fresh
            && other.provenance != Provenance::Unknown
            && other.bytes.anchor.base < self.bytes.anchor.base
    }
}
