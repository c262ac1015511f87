//! How an object lies in memory, and what the collector knows of its type.

use std::any::TypeId;
use std::mem::{needs_drop, offset_of};
use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::{Trace, Tracer};

/// How far before its payload an object starts. The header is the word there.
pub const HEADER_BYTES: usize = 8;
/// The bit of a header that says that the payload starts with a class pointer.
pub const HAS_CLASS: usize = 1;
/// An allocation of up to this size never fails: the next poll reports a full heap instead.
pub const SURE_BYTES: usize = 64 << 10;

pub(crate) const ALIGNMENT: usize = 8;
pub(crate) const MIN_BYTES: usize = 16;

/// The payload of an array.
#[repr(C)]
pub struct ArrayPayload<T, H> {
    /// What comes before the items.
    pub head: H,
    /// The count of items.
    pub length: usize,
    /// Where they start.
    pub items: [T; 0],
}

/// What a header points to. Make one with `const { &TypeInfo::of::<T>() }`.
///
/// rustc may emit a constant more than once. So equal headers mean equal types, but only
/// [`id`](TypeInfo::id) can show that two types differ.
#[derive(Debug)]
#[repr(align(8))]
pub struct TypeInfo {
    /// The bytes of the payload, without an array's items.
    pub size: usize,
    /// The bytes of an array's item, or else 0.
    pub item_size: usize,
    /// Where in an array's payload its length is.
    pub length_offset: Option<usize>,
    /// Whether it is pinned in the nursery when reached, so that stores to it need no barrier.
    pub stays_young: bool,
    /// Whether the payload starts with a class pointer.
    pub has_class: bool,
    /// Whether it has a destructor. Only native code can make such an object: see [`crate::adopt`].
    pub needs_drop: bool,
    /// Whether it may refer to other objects.
    pub holds_references: bool,
    /// The type of the payload.
    pub id: TypeId,
    /// Traces all but an array's items, and then those in the range.
    pub(crate) trace: unsafe fn(*mut u8, Range<usize>, &mut Tracer),
    pub(crate) drop: unsafe fn(*mut u8),
}

impl TypeInfo {
    /// For an object whose payload is a `T`.
    pub const fn of<T: Trace>() -> TypeInfo {
        assert!(align_of::<T>() <= ALIGNMENT, "the heap aligns objects to 8 bytes at most");
        TypeInfo {
            size: size_of::<T>(),
            item_size: 0,
            length_offset: None,
            stays_young: false,
            has_class: T::HAS_CLASS,
            needs_drop: needs_drop::<T>(),
            holds_references: T::HOLDS_REFERENCES,
            id: TypeId::of::<T>(),
            // SAFETY: the collector passes the payload of an object of this type.
            trace: |payload, _, tracer| unsafe { (*payload.cast::<T>()).trace(tracer) },
            // SAFETY: likewise, and only once.
            drop: |payload| unsafe { payload.cast::<T>().drop_in_place() },
        }
    }

    /// For an object whose payload is an [`ArrayPayload<T, H>`].
    pub const fn array<T: Trace, H: Trace>() -> TypeInfo {
        assert!(align_of::<T>() <= ALIGNMENT, "the heap aligns objects to 8 bytes at most");
        TypeInfo {
            size: offset_of!(ArrayPayload<T, H>, items),
            item_size: size_of::<T>(),
            length_offset: Some(offset_of!(ArrayPayload<T, H>, length)),
            needs_drop: needs_drop::<(T, H)>(),
            holds_references: T::HOLDS_REFERENCES || H::HOLDS_REFERENCES,
            id: TypeId::of::<ArrayPayload<T, H>>(),
            trace: trace_array::<T, H>,
            drop: drop_array::<T, H>,
            ..TypeInfo::of::<H>()
        }
    }

    /// For an array that [stays young](TypeInfo::stays_young).
    pub const fn frame<T: Trace + Copy, H: Trace + Copy>() -> TypeInfo {
        let id = TypeId::of::<[ArrayPayload<T, H>; 1]>();
        TypeInfo { stays_young: true, id, ..TypeInfo::array::<T, H>() }
    }

    /// For a layout that is known only at run time. The caller fills in the public fields.
    ///
    /// `trace` gets a payload and a range of items, and traces all but the items outside that range.
    pub const fn traced_by(trace: unsafe fn(*mut u8, Range<usize>, &mut Tracer)) -> TypeInfo {
        TypeInfo { trace, holds_references: true, ..TypeInfo::of::<()>() }
    }

    /// The header of its objects.
    #[inline(always)]
    pub fn header(&'static self) -> usize {
        // Adding, unlike or-ing, is something that the linker can do.
        ptr::from_ref(self).expose_provenance() + if self.has_class { HAS_CLASS } else { 0 }
    }

    /// The type that a header stands for.
    ///
    /// # Safety
    /// It came from [`TypeInfo::header`].
    #[inline(always)]
    pub unsafe fn from_header(header: usize) -> &'static TypeInfo {
        // SAFETY: without its flags, a header is the address of a constant.
        unsafe { &*ptr::with_exposed_provenance(header & !(ALIGNMENT - 1)) }
    }

    /// The bytes that an object with so many items takes, unless that is more than any memory holds.
    #[inline(always)]
    pub fn bytes(&self, length: usize) -> Option<usize> {
        let items = length.checked_mul(self.item_size)?;
        (items <= isize::MAX as usize / 2).then(|| self.bytes_unchecked(length))
    }

    #[inline(always)]
    pub(crate) fn bytes_unchecked(&self, length: usize) -> usize {
        let exact = HEADER_BYTES + self.size + length * self.item_size;
        ((exact + ALIGNMENT - 1) & !(ALIGNMENT - 1)).max(MIN_BYTES)
    }
}

unsafe fn trace_array<T: Trace, H: Trace>(
    payload: *mut u8,
    range: Range<usize>,
    tracer: &mut Tracer,
) {
    let array = payload.cast::<ArrayPayload<T, H>>();
    // SAFETY: the collector passes an array of this type, and a range within its length.
    unsafe {
        (*array).head.trace(tracer);
        let first = (&raw mut (*array).items).cast::<T>().add(range.start);
        tracer.each(std::slice::from_raw_parts_mut(first, range.end - range.start));
    }
}

unsafe fn drop_array<T, H>(payload: *mut u8) {
    let array = payload.cast::<ArrayPayload<T, H>>();
    // SAFETY: the collector passes an array of this type, once.
    unsafe {
        let items = (&raw mut (*array).items).cast::<T>();
        ptr::slice_from_raw_parts_mut(items, (*array).length).drop_in_place();
        (&raw mut (*array).head).drop_in_place();
    }
}

/// An object that the heap holds, as the address of its payload.
///
/// Making one is the unsafe step. It must not be used once the object is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Object(usize);

impl Object {
    /// Writes a header, and an array's length.
    ///
    /// # Safety
    /// There is room for the object at `start`.
    #[inline(always)]
    pub unsafe fn create(start: usize, info: &'static TypeInfo, length: usize) -> Object {
        let object = Object(start + HEADER_BYTES);
        // SAFETY: the caller vouches for the room.
        unsafe {
            (start as *mut usize).write(info.header());
            if let Some(offset) = info.length_offset {
                ((object.0 + offset) as *mut usize).write(length);
            }
        }
        object
    }

    #[inline(always)]
    pub fn payload(self) -> NonNull<u8> {
        // SAFETY: no object lies at address 0.
        unsafe { NonNull::new_unchecked(self.0 as *mut u8) }
    }
}
