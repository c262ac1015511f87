//! What the heap's operations cost. `HOLLOWAY_GC` applies.

use std::hint::black_box;
use std::time::{Duration, Instant};

use holloway::Config;
use holloway::gc::{self, Array, Frame, Gc, GcCell, Heap, Trace};

#[derive(Clone, Copy, Trace)]
#[repr(u8)]
enum Value {
    Nil,
    Integer(i64),
    Pair(Gc<Pair>),
}

#[derive(Trace)]
struct Pair(Value, Value);

fn tree(depth: u32) -> Value {
    if depth == 0 {
        Value::Nil
    } else {
        Value::Pair(Gc::new(Pair(tree(depth - 1), tree(depth - 1))))
    }
}

fn heap() -> Heap {
    // SAFETY: every reference is on the stack or in the heap.
    unsafe { Heap::new(&Config::from_env().unwrap()) }
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Prints the best of several runs, each of which does something `count` times.
fn report(what: &str, count: usize, run: impl Fn(usize) -> Duration) {
    let best = (0..9).map(|_| run(count)).min().unwrap();
    println!("{:10.1} ns  {what}", best.as_secs_f64() * 1e9 / count as f64);
}

fn churn(count: usize, keep: impl Fn(Value)) {
    for batch in 0..count / 100 {
        for _ in 0..100 {
            keep(Value::Pair(Gc::new(Pair(Value::Integer(batch as i64), Value::Nil))));
        }
        gc::poll();
    }
}

fn descend(depth: usize) {
    let frame = Frame::new((), 4, Value::Nil);
    gc::poll();
    if depth != 0 {
        descend(depth - 1);
    }
    black_box(frame.get(0));
}

fn measure() {
    report("make a heap, allocate once, and free it", 100, |count| {
        timed(|| (0..count).for_each(|_| drop((heap(), black_box(tree(1))))))
    });
    report("allocate a 40-byte object that dies young", 500_000, |count| {
        let _heap = heap();
        let run = || timed(|| churn(count, |pair| _ = black_box(pair)));
        run().min(run())
    });
    report("allocate one, store it at random in an old array, and collect", 500_000, |count| {
        let _heap = heap();
        let slots = Array::filled((), 100_000, GcCell::new(Value::Nil));
        let rng = std::cell::RefCell::new(fastrand::Rng::with_seed(0));
        timed(|| churn(count, |pair| slots[rng.borrow_mut().usize(..slots.len())].set(pair)))
    });
    report("mark and sweep an object of a tree", 1 << 18, |count| {
        let _heap = heap();
        let kept = tree(count.ilog2());
        gc::collect();
        (timed(gc::collect), black_box(kept)).0
    });
    for depth in [10_000, 1_000_000] {
        report(&format!("a call with a frame, in a recursion {depth} deep"), depth, |depth| {
            let _heap = heap();
            timed(|| descend(depth))
        });
    }
    report("the longest pause, with 160 MiB alive and being replaced", 1, |_| {
        let _heap = heap();
        let trees = Array::filled((), 4096, GcCell::new(Value::Nil));
        for slot in trees.iter().chain(trees.iter()) {
            slot.set(tree(10));
            gc::poll();
        }
        gc::statistics().longest_pause
    });
}

fn main() {
    std::thread::Builder::new().stack_size(1 << 30).spawn(measure).unwrap().join().unwrap();
}
