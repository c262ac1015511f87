//! How compile time and memory grow with the count of blocks.

use holloway::function::Value;
use holloway::function::nominate::Loops;

use crate::describe::Op::*;
use crate::describe::{Describe, Item, Ty};
use crate::measure::{Fastest, peak_bytes};
use crate::ours::{Describer, Ours};

/// Describes a function of about so many blocks.
type Shape = fn(&mut Describer, usize);

pub const SHAPES: [(&str, Shape); 5] = [
    ("diamonds", diamonds),
    ("loops", loops),
    ("nest", nest),
    ("switch", switch),
    ("tangle", tangle),
];
const SIZES: [usize; 3] = [10_000, 30_000, 100_000];

pub fn report(is_wanted: impl Fn(&str) -> bool, runs: usize) {
    let shapes: Vec<_> = SHAPES.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    if shapes.is_empty() {
        return;
    }
    let sizes = SIZES.map(|size| format!("{size} blocks")).join(" | ");
    println!(
        "| Shape | {sizes} | Growth of time a block | Of memory a block |\n|---|---|---|---|---|---|"
    );
    let both = shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]);
    for ((name, shape), optimises) in both {
        let mut costs = SIZES.map(|_| (Fastest::default(), 0));
        for _ in 0..runs.min(3) {
            for (size, (time, bytes)) in SIZES.into_iter().zip(&mut costs) {
                let mut ours = Ours::new(Loops::default()).optimising(optimises);
                *bytes = time.time(|| peak_bytes(|| _ = ours.define(|d| shape(d, size))));
            }
        }
        let name = if optimises { &format!("{name}, optimised") } else { name };
        let costs = costs.map(|(time, bytes)| (time.0 * 1e3, bytes as f64 / f64::from(1 << 20)));
        let cells = costs.map(|(ms, mib)| format!("{ms:.0} ms, {mib:.0} MiB")).join(" | ");
        let ([least, .., most], scale) = (costs, (SIZES[2] / SIZES[0]) as f64);
        println!(
            "| {name} | {cells} | {:.2} | {:.2} |",
            most.0 / least.0 / scale,
            most.1 / least.1 / scale
        );
    }
}

/// Work that the optimiser can neither fold nor share.
fn stir(d: &mut Describer, value: Value) -> Value {
    let ([data, _], index) = (d.inputs(), d.with(And, value, 255));
    let item = d.load(Item::Int, data, index);
    d.op(Add, value, item)
}

/// One `if` with an `else` after another, while twenty values stay live.
fn diamonds(d: &mut Describer, blocks: usize) {
    let [data, mut value] = d.inputs();
    let kept: Vec<_> = (0..20).map(|index| d.load(Item::Int, data, index.into())).collect();
    for index in 0..blocks / 3 {
        let (arms, (join, [joined])) = ([d.block([]).0, d.block([]).0], d.block([Ty::Int]));
        let is_less = d.op(Lt, value, kept[index % kept.len()]);
        d.branch(is_less, (arms[0], &[]), (arms[1], &[]));
        for (arm, op) in arms.into_iter().zip([Xor, Sub]) {
            d.switch_to(arm);
            let changed = d.op(op, value, kept[7 * index % kept.len()]);
            d.store(Item::Int, data, 0.into(), changed);
            d.goto(join, &[changed]);
        }
        d.switch_to(join);
        value = joined;
    }
    d.ret(value);
}

/// One pair of nested loops after another.
fn loops(d: &mut Describer, blocks: usize) {
    let [_, n] = d.inputs();
    let inner = |d: &mut Describer, value, count| {
        d.fold(count, (Ty::Int, value), |d, value, _| stir(d, value))
    };
    let value = (0..blocks / 6).fold(n, |value, _| d.fold(n, (Ty::Int, value), inner));
    d.ret(value);
}

/// Each loop inside the one before.
fn nest(d: &mut Describer, blocks: usize) {
    let [_, n] = d.inputs();
    let (mut value, mut headers) = (n, Vec::new());
    for _ in 0..blocks / 2 {
        let (header, [param]) = d.block([Ty::Int]);
        d.goto(header, &[value]);
        d.switch_to(header);
        value = stir(d, param);
        headers.push(header);
    }
    for header in headers.into_iter().rev() {
        let (after, []) = d.block([]);
        value = stir(d, value);
        let repeats = d.op(Lt, value, n);
        d.branch(repeats, (header, &[value]), (after, &[]));
        d.switch_to(after);
    }
    d.ret(value);
}

/// One switch in a loop, with a case for each block.
fn switch(d: &mut Describer, blocks: usize) {
    let ([_, n], (header, [state]), (done, [])) = (d.inputs(), d.block([Ty::Int]), d.block([]));
    let cases: Vec<_> = (0..blocks).map(|_| d.block([]).0).collect();
    d.goto(header, &[n]);
    d.switch_to(header);
    d.switch(state, &cases, done);
    for (step, case) in (1..).zip(cases) {
        d.switch_to(case);
        let moved = d.with(Add, n, step);
        let next = stir(d, moved);
        d.goto(header, &[next]);
    }
    d.switch_to(done);
    d.ret(state);
}

/// Each block leads to the next and to any other, which makes irreducible loops.
fn tangle(d: &mut Describer, blocks: usize) {
    let ([_, n], mut random) = (d.inputs(), fastrand::Rng::with_seed(1));
    let all: Vec<_> = (0..blocks).map(|_| d.block([Ty::Int])).collect();
    d.goto(all[0].0, &[n]);
    for &[(block, [param]), (next, _)] in all.array_windows() {
        d.switch_to(block);
        let value = stir(d, param);
        let goes_on = d.op(Lt, value, n);
        d.branch(goes_on, (next, &[value]), (all[random.usize(..blocks)].0, &[param]));
    }
    let (last, [param]) = all[blocks - 1];
    d.switch_to(last);
    d.ret(param);
}
