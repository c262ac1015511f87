//! Descriptors: what a memory access, a call or an allocation does, beyond its operands.

use std::hash::Hash;
use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::object::NewDescr;
use crate::{Detail, Scalar};

/// A set of memory locations, named along two axes. On either axis, 0 stands for all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct AliasClass {
    /// The source type of what is stored there.
    pub content: u32,
    /// The field or the kind of array that holds it.
    pub container: u32,
}

impl AliasClass {
    /// All of memory.
    pub const ANY: AliasClass = AliasClass { content: 0, container: 0 };
}

/// What some bytes are to the collector.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Tracing {
    /// It never looks at them.
    Ignored,
    /// It reads them at each collection point, and changes them if they refer to an object that moves.
    Traced,
    /// The same, and it must be told of each store.
    Barrier,
}

/// A load or store at `base + index * scale + offset`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MemDescr {
    /// What lies there. It need not be aligned.
    pub scalar: Scalar,
    /// Bytes for each step of the index.
    pub scale: u32,
    /// Bytes added to the address.
    pub offset: i32,
    /// Which other accesses can touch the same bytes.
    pub class: AliasClass,
    /// Unless this is 0, the base is the payload of a heap object, and the access stays inside that.
    /// No object has two owners.
    pub owner: u32,
    /// Whether the bytes are stored once, when their object is new, and only loaded after that.
    pub is_immutable: bool,
    /// What they are to the collector.
    pub tracing: Tracing,
}

impl MemDescr {
    /// An access to memory that may change, and that the collector ignores.
    pub const fn plain(scalar: Scalar, scale: u32, offset: i32, class: AliasClass) -> MemDescr {
        MemDescr {
            scalar,
            scale,
            offset,
            class,
            owner: 0,
            is_immutable: false,
            tracing: Tracing::Ignored,
        }
    }

    /// The address that an access with these operands touches.
    #[inline]
    pub fn address(&self, base: u64, index: u64) -> u64 {
        base.wrapping_add(index.wrapping_mul(self.scale.into())).wrapping_add(self.offset as u64)
    }
}

/// How a function takes its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Abi {
    /// The platform's C convention. Such a function cannot panic.
    C,
    /// Like `C`, but the call delivers one more `i32` output, last: `errno`, as the function left it.
    CErrno,
    /// `extern "C" fn(words: *mut u64) -> u32`, which returns 1 if it caught a panic and else 0.
    /// Each argument is in the low bits of one word; each result replaces one, in canonical form.
    Packed,
    /// Compiled code. The callee is a constant: the number of an entry in the back end's table of calls.
    /// There may be any number of results.
    Compiled,
}

/// The memory that a call may read, or write.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Regions {
    /// Anything.
    All,
    /// These classes, sorted.
    Only(Vec<AliasClass>),
}

impl Regions {
    /// No memory.
    pub const NONE: Regions = Regions::Only(Vec::new());

    /// Adds one class.
    pub fn insert(&mut self, class: AliasClass) {
        if class == AliasClass::ANY {
            *self = Regions::All;
        } else if let Regions::Only(classes) = self
            && let Err(position) = classes.binary_search(&class)
        {
            classes.insert(position, class);
        }
    }

    /// Adds all of `other`.
    pub fn extend(&mut self, other: &Regions) {
        match other {
            Regions::All => *self = Regions::All,
            Regions::Only(classes) => classes.iter().for_each(|&class| self.insert(class)),
        }
    }
}

/// When a call may be left out.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Purity {
    /// Never.
    Impure,
    /// When the same call was made earlier in this run of the trace: its result is reused.
    LoopInvariant,
    /// As `LoopInvariant`, and also when its result is unused and it cannot panic.
    Elidable,
}

/// What a call may do.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Effects {
    /// When the call may be left out.
    pub purity: Purity,
    /// What it may read.
    pub reads: Regions,
    /// What it may write.
    pub writes: Regions,
    /// Whether it may panic, in which case a guard on that must follow.
    pub can_panic: bool,
    /// Whether it may run the collector.
    pub can_collect: bool,
    /// Whether it may invalidate compiled code.
    pub can_invalidate: bool,
}

impl Effects {
    /// What is assumed of an unknown function.
    pub const WORST: Effects = Effects {
        purity: Purity::Impure,
        reads: Regions::All,
        writes: Regions::All,
        can_panic: true,
        can_collect: true,
        can_invalidate: true,
    };

    /// A total function of its arguments.
    pub const PURE: Effects = Effects {
        purity: Purity::Elidable,
        reads: Regions::NONE,
        writes: Regions::NONE,
        can_panic: false,
        can_collect: false,
        can_invalidate: false,
    };

    /// A function that may touch any memory, but knows nothing of Rust or of the JIT.
    pub const FOREIGN: Effects =
        Effects { can_panic: false, can_collect: false, can_invalidate: false, ..Effects::WORST };
}

/// The signature and effects of a call.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct CallDescr {
    /// The convention.
    pub abi: Abi,
    /// The arguments. A C function gets a narrow one extended by its own sign.
    pub params: Vec<Scalar>,
    /// The results; at most one for a C function.
    pub results: Vec<Scalar>,
    /// The effects.
    pub effects: Effects,
}

impl CallDescr {
    /// What the `output` operations after the call deliver.
    pub fn outputs(&self) -> impl Iterator<Item = Scalar> {
        self.results.iter().copied().chain((self.abi == Abi::CErrno).then_some(Scalar::I32))
    }
}

/// Names a [`MemDescr`]. Equal descriptors have equal names.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct MemId(u32);

/// Names a [`CallDescr`]. Equal descriptors have equal names.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct CallId(u32);

/// Names a [`NewDescr`]. Equal descriptors have equal names.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct NewId(u32);

#[derive(Clone, Debug)]
struct Interner<T> {
    items: Vec<T>,
    indices: FxHashMap<T, u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { items: Vec::new(), indices: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    fn intern(&mut self, item: T) -> u32 {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

/// The descriptors that a set of traces shares.
#[derive(Clone, Default, Debug)]
pub struct Descrs {
    memory: Interner<MemDescr>,
    calls: Interner<CallDescr>,
    objects: Interner<NewDescr>,
    classes_distrusted: bool,
}

impl Descrs {
    /// Names a memory descriptor.
    pub fn memory(&mut self, descr: MemDescr) -> MemId {
        MemId(self.memory.intern(descr))
    }

    /// Names a call descriptor.
    pub fn call(&mut self, descr: CallDescr) -> CallId {
        CallId(self.calls.intern(descr))
    }

    /// Names the descriptor of an allocation.
    pub fn object(&mut self, descr: NewDescr) -> NewId {
        NewId(self.objects.intern(descr))
    }

    /// Names here the descriptor, if any, that a detail names in another set.
    pub fn import(&mut self, other: &Descrs, detail: Detail) -> Detail {
        match detail {
            Detail::Memory(id) => Detail::Memory(self.memory(other[id])),
            Detail::Call(id) => Detail::Call(self.call(other[id].clone())),
            Detail::New(id) => Detail::New(self.object(other[id].clone())),
            Detail::None | Detail::Exit(_) => detail,
        }
    }

    /// From now on any two classes may overlap, for a program that views memory as two types.
    pub fn distrust_classes(&mut self) {
        self.classes_distrusted = true;
    }

    /// Whether two classes can share a byte.
    #[inline]
    pub fn may_alias(&self, a: AliasClass, b: AliasClass) -> bool {
        let meet = |a: u32, b: u32| a == b || a == 0 || b == 0;
        self.classes_distrusted || (meet(a.content, b.content) && meet(a.container, b.container))
    }

    /// Whether accesses with these [owners](MemDescr::owner) can be to the same object.
    #[inline]
    pub fn may_share_object(&self, a: u32, b: u32) -> bool {
        self.classes_distrusted || a == b || a == 0 || b == 0
    }

    /// Whether `regions` can include a byte of `class`.
    pub fn touches(&self, regions: &Regions, class: AliasClass) -> bool {
        match regions {
            Regions::All => true,
            Regions::Only(classes) => classes.iter().any(|&other| self.may_alias(class, other)),
        }
    }
}

impl Index<MemId> for Descrs {
    type Output = MemDescr;

    #[inline]
    fn index(&self, id: MemId) -> &MemDescr {
        &self.memory.items[id.0 as usize]
    }
}

impl Index<CallId> for Descrs {
    type Output = CallDescr;

    #[inline]
    fn index(&self, id: CallId) -> &CallDescr {
        &self.calls.items[id.0 as usize]
    }
}

impl Index<NewId> for Descrs {
    type Output = NewDescr;

    #[inline]
    fn index(&self, id: NewId) -> &NewDescr {
        &self.objects.items[id.0 as usize]
    }
}
