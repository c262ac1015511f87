//! The real objects and roots, made through the raw interface.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use holloway_gc::{
    ArrayPayload, HEADER_BYTES, Pair, Pins, Relocator, Roots, Trace, Tracer, TypeInfo, compiled,
};

use crate::graph::Id;

/// A reference to any object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(pub NonNull<u8>);

// SAFETY: it is one reference.
unsafe impl Trace for Ref {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: it points to a payload.
        unsafe { tracer.reference(&raw mut self.0) }
    }
}

pub type Field = Option<Ref>;
pub type WeakPair = Pair<Ref, ()>;
pub type EphemeronPair = Pair<Ref, Field>;

/// What only an owner has: a reference outside the heap, and a destructor.
struct Owned {
    id: Id,
    hidden: Vec<Field>,
}

thread_local! {
    /// The owners that were dropped, in order.
    pub static DROPPED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

impl Drop for Owned {
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|dropped| dropped.push(self.id));
    }
}

/// The head of every node. `T` is one word.
#[repr(C)]
struct Head<T> {
    id: Id,
    first: Field,
    extra: T,
}

// SAFETY: both parts are traced.
unsafe impl<T: Trace> Trace for Head<T> {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        self.first.trace(tracer);
        self.extra.trace(tracer);
    }
}

impl Clone for Head<usize> {
    fn clone(&self) -> Self {
        *self
    }
}

impl Copy for Head<usize> {}

// SAFETY: its references are traced, and dropping it does not follow them.
unsafe impl Trace for Owned {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        self.hidden.trace(tracer);
    }
}

type Node = ArrayPayload<Field, Head<usize>>;
type Owner = ArrayPayload<Field, Head<Box<Owned>>>;

pub static PLAIN: TypeInfo = TypeInfo::array::<Field, Head<usize>>();
pub static FRAME: TypeInfo = TypeInfo::frame::<Field, Head<usize>>();
static OWNER: TypeInfo = TypeInfo::array::<Field, Head<Box<Owned>>>();

/// The ways to make a node.
#[derive(Clone, Copy)]
pub enum Maker {
    Native,
    Lasting,
    /// It may collect.
    CompiledCall,
    /// It may collect.
    CompiledBump,
}

/// Makes a node with this many fields, all empty. The first is in its head.
pub fn node(info: &'static TypeInfo, id: Id, fields: usize, maker: Maker) -> Ref {
    let length = fields - 1;
    let bytes = info.bytes(length).unwrap();
    let can_bump = compiled::describe().nursery.is_some_and(|it| bytes <= it.object_limit);
    // SAFETY: the caller holds no unrooted reference if it may collect, and the node is filled at once.
    unsafe {
        let payload = match maker {
            Maker::Native => holloway_gc::allocate(info, length).as_ptr(),
            Maker::Lasting => holloway_gc::allocate_old(info, length).as_ptr(),
            Maker::CompiledBump if can_bump => {
                let start = compiled::reserve(bytes);
                start.cast::<usize>().write(info.header());
                start.add(HEADER_BYTES)
            }
            _ => compiled::allocate(info.header(), length),
        };
        let node = payload.cast::<Node>();
        node.write(Node { head: Head { id, first: None, extra: 0 }, length, items: [] });
        (&raw mut (*node).items).cast::<Field>().write_bytes(0, length);
        Ref(NonNull::new(payload).unwrap())
    }
}

pub fn owner(id: Id, fields: usize, hidden: Field, maker: Maker) -> Ref {
    let owner = node(&OWNER, id, fields, maker);
    let owned = Box::new(Owned { id, hidden: vec![hidden] });
    // SAFETY: it is a new owner, which this completes.
    unsafe {
        (&raw mut (*owner.0.cast::<Owner>().as_ptr()).head.extra).write(owned);
        holloway_gc::adopt(owner.0);
    }
    owner
}

/// Each function trusts the model on what kind of object it is, and on its being alive. Where the heap
/// disagrees, a check of an id or a crash soon shows it.
impl Ref {
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    pub fn from_address(address: usize) -> Ref {
        Ref(NonNull::new(address as *mut u8).unwrap())
    }

    pub fn view<'a, T>(self) -> &'a T {
        // SAFETY: see above.
        unsafe { self.0.cast().as_ref() }
    }

    pub fn id(self) -> Id {
        self.view::<Node>().head.id
    }

    pub fn field<'a>(self, index: usize) -> &'a Cell<Field> {
        let node = self.0.cast::<Node>().as_ptr();
        assert!(index <= self.view::<Node>().length);
        // SAFETY: see above.
        unsafe {
            let place = match index {
                0 => &raw mut (*node).head.first,
                _ => (&raw mut (*node).items).cast::<Field>().add(index - 1),
            };
            &*place.cast()
        }
    }

    pub fn hidden(self) -> Field {
        self.view::<Owner>().head.extra.hidden[0]
    }
}

/// Plays the JIT: it has precise slots and conservative words, and both may point into an object.
#[derive(Default)]
pub struct FakeJit {
    pub precise: [Cell<usize>; 8],
    pub conservative: [Cell<usize>; 8],
    pub marking_collections: Cell<u64>,
}

impl Roots for FakeJit {
    fn pin(&self, pins: &mut Pins) {
        // Without stale words on the stack, the model can tell exactly what must die.
        pins.skip(0..usize::MAX);
        self.conservative.iter().for_each(|word| pins.word(word.get()));
    }

    fn relocate(&self, relocator: &mut Relocator<'_>) {
        self.marking_collections.update(|count| count + u64::from(relocator.is_marking()));
        self.precise.iter().for_each(|slot| slot.update(|address| relocator.relocate(address)));
    }

    fn heap_changed(&self) {}
}
