//! Measures what the GC rewrite costs, and what it costs to find that a trace does not need it.
//!
//! `cargo run --release -p holloway-backend --example rewrite_speed`

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use holloway_backend::rewrite::{Layout, Nursery, is_needed, rewrite};
use holloway_ir::Descrs;
use holloway_ir::text::{Placeholders, parse};

/// A loop that, `steps` times, checks a list and puts a cell before it: a new one, or else its next.
fn trace(steps: usize, allocates: bool) -> String {
    let (cell, tracing) = match allocates {
        true => ("new(descr=cell)", "barrier"),
        false => ("raw_load_r(plist, 8, descr=link)", ""),
    };
    let step = |n: usize| {
        format!(
            "pnext{n} = raw_load_r(plist, 0, descr=link)
            i{n} = raw_load_i(pnext{n}, 0, descr=number)
            isure{n} = int_lt(i{n}, 100)
            guard_true(isure{n}) [plist, i{n}]
            p{n} = {cell}
            raw_store(p{n}, 0, i{n}, descr=number)
            raw_store(p{n}, 0, pnext{n}, descr=link)
            raw_store(plist, 0, p{n}, descr=link)\n"
        )
    };
    let body: String = (0..steps).map(step).collect();
    format!(
        "object cell = 16 traced=[0:ref]\nmemory link = ref {tracing}\nmemory number = i64 offset=8
        [plist]\n{body}jump(plist)"
    )
}

/// The nanoseconds that some work takes for each operation, at best.
fn measure(operations: usize, mut work: impl FnMut()) -> f64 {
    let repeats = 40_000 / operations;
    let round = |_| {
        let start = Instant::now();
        (0..repeats).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / (repeats * operations) as f64
    };
    (0..50).map(round).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<(), Box<dyn Error>> {
    let nursery = Nursery { object_limit: 128 << 10, barrier_reach: 256, can_move: &|_| false };
    let (layout, mut lowered) = (Layout::x86_64(Some(nursery)), Descrs::default());
    println!("operations  ns each, rewritten  ns each, with no heap");
    for steps in [1, 25, 500] {
        let heap = parse(&trace(steps, true), &mut Placeholders::default())?;
        let plain = parse(&trace(steps, false), &mut Placeholders::default())?;
        let operations = heap.root.len();
        let rewritten = measure(operations, || {
            black_box(rewrite(&heap.root, &heap.descrs, &layout, &mut lowered));
        });
        let skipped = measure(operations, || {
            assert!(!is_needed(black_box(&plain.root), &plain.descrs, &layout));
        });
        println!("{operations:10}  {rewritten:18.1}  {skipped:21.1}");
    }
    Ok(())
}
