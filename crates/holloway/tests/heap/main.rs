//! The managed heap, through the public API.

mod lifetime;
mod limits;
mod roots;
mod spaces;
mod weak;

use std::cell::Cell;

use holloway::gc::{self, Array, Gc, GcCell, Heap, Trace};
use holloway::{Config, Jit};

#[derive(Clone, Copy, Debug, PartialEq, Jit, Trace)]
#[repr(u8)]
enum Value {
    Nil,
    Integer(i64),
    Node(Gc<Node>),
    Array(Array<GcCell<Value>>),
}

#[derive(Jit, Trace)]
struct Node {
    number: i64,
    next: GcCell<Value>,
}

fn node(number: i64, next: Value) -> Gc<Node> {
    Gc::new(Node { number, next: GcCell::new(next) })
}

fn leaf(number: i64) -> Value {
    Value::Node(node(number, Value::Nil))
}

fn array(length: usize) -> Array<GcCell<Value>> {
    Array::filled((), length, GcCell::new(Value::Nil))
}

/// The numbers of a list's nodes.
fn numbers(mut list: Value) -> Vec<i64> {
    let mut numbers = Vec::new();
    while let Value::Node(node) = list {
        numbers.push(node.number);
        list = node.next.get();
    }
    numbers
}

fn heap(settings: &str) -> Heap {
    // SAFETY: every reference that a test uses is on the stack, in the heap or rooted.
    unsafe { Heap::new(&Config::default().with_gc(settings).unwrap()) }
}

/// Runs a test with a new heap, on a stack that holds no stale word.
///
/// A new heap often has the addresses of an earlier one, and the C library gives a new thread the stack of an
/// earlier one, unless it is as large as this.
fn on_clean_stack(settings: &'static str, test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().name(settings.to_owned()).stack_size(256 << 20);
    let outcome = thread.spawn(move || {
        let _heap = heap(settings);
        // Making the heap has left the address of its first object behind.
        scrub();
        apart(test);
    });
    outcome.unwrap().join().unwrap();
}

/// Runs a test under each kind of collector.
fn in_each_mode(test: fn()) {
    for settings in ["nursery=64k", "nursery=0", "stress=200", "nursery=0,stress=2000"] {
        on_clean_stack(settings, test);
    }
}

/// Runs in a frame of its own, so that no reference that it uses lingers in the caller's.
#[inline(never)]
fn apart<R>(action: impl FnOnce() -> R) -> R {
    action()
}

/// Clears the stack that earlier calls have used, since the padding in later frames would inherit it.
#[inline(never)]
fn scrub() {
    std::hint::black_box(&mut [0_u8; 64 << 10]);
}

/// Makes enough garbage to overwrite whatever was freed, with polls as a guest would.
#[inline(never)]
fn churn() {
    for turn in 0..5000 {
        node(-1, Value::Integer(turn));
        if turn % 50 == 0 {
            gc::poll();
        }
    }
}

thread_local! {
    static DROPS: Cell<usize> = const { Cell::new(0) };
}

/// Counts in [`DROPS`] when it is dropped.
#[derive(Clone, Trace)]
struct Counted(String);

impl Counted {
    fn new() -> Counted {
        Counted("intact".to_owned())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        assert_eq!(self.0, "intact");
        DROPS.set(DROPS.get() + 1);
    }
}
