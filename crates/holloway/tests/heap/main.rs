//! The managed heap, as native code sees it.

use holloway::gc::{Array, Frame, Gc, GcCell, Heap, Quasi, Root, Trace};
use holloway::{Config, Jit};

#[derive(Clone, Copy, Debug, PartialEq, Jit, Trace)]
#[repr(u8)]
enum Value {
    Nil,
    Integer(i64),
    Node(Gc<Node>),
    Array(Array<GcCell<Value>, u32>),
}

#[derive(Jit, Trace)]
struct Node {
    next: GcCell<Value>,
    version: Quasi<u32>,
    children: Vec<Gc<Node>>,
    #[trace(skip)]
    name: String,
}

#[test]
fn objects_hold_what_was_put_in_them() {
    // SAFETY: every reference is on the stack or rooted.
    let _heap = unsafe { Heap::new(&Config::default()) };
    let array = Array::filled(7, 3, GcCell::new(Value::Nil));
    let next = GcCell::new(Value::Array(array));
    let node = Node { next, version: Quasi::new(1), children: vec![], name: "a".into() };
    let node = Root::new(Gc::new(node));
    array[1].set(Value::Node(*node));
    let frame = Frame::new((), 2, Value::Integer(1));
    frame.set(1, node.next.get());
    assert_eq!((frame.get(0), frame.get(1)), (Value::Integer(1), Value::Array(array)));
    assert_eq!((*array.head(), array[1].get(), &*node.name), (7, Value::Node(*node), "a"));
}
