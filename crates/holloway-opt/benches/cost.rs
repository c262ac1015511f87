//! Prints the time that the optimiser takes for each operation of its input.
//!
//! An argument keeps only the inputs whose names hold it.

use std::fmt::Write;
use std::hint::black_box;
use std::time::{Duration, Instant};

use holloway_ir::text::{Placeholders, parse};
use holloway_opt::{Passes, optimise};

/// How many operations are timed at once, at least.
const BATCH_OPERATIONS: usize = 1000;

/// An index that moves along a slice and changes its items, with every access checked.
fn slice_walk(steps: usize, end: &str) -> String {
    let mut text = String::from("speculative\nmemory item = u8\n[p0, i1, i2]\n");
    let mut index = String::from("i2");
    for n in 0..steps {
        if n % 3 != 0 {
            writeln!(text, "ih{n} = int_add({index}, {})", if n % 24 < 15 { 1 } else { -1 })
                .unwrap();
            index = format!("ih{n}");
        }
        writeln!(text, "ic{n} = uint_lt({index}, 65536)\nguard_true(ic{n}) [p0, i1, {index}]")
            .unwrap();
        if n % 3 == 0 {
            writeln!(text, "iv{n} = raw_load_i(p0, {index}, descr=item)").unwrap();
            writeln!(text, "is{n} = int_add(iv{n}, 1)\nim{n} = int_and(is{n}, 255)").unwrap();
            writeln!(text, "raw_store(p0, {index}, im{n}, descr=item)").unwrap();
        }
    }
    text + &format!("{end}(p0, i1, {index})\n")
}

/// Arithmetic and guards, none of which can go.
fn arithmetic(steps: usize, end: &str) -> String {
    let mut text = String::from("[ix0, i1]\n");
    for (n, next) in (0..steps).zip(1..) {
        writeln!(text, "ia{n} = int_mul(ix{n}, i1)\nib{n} = int_xor(ia{n}, {next})").unwrap();
        writeln!(text, "ix{next} = int_add_ovf(ib{n}, ix{n})\nguard_no_overflow() [ix{n}]")
            .unwrap();
        writeln!(text, "ic{n} = int_lt(ix{next}, i1)\nguard_true(ic{n}) [ix{next}]").unwrap();
    }
    text + &format!("{end}(ix{steps}, i1)\n")
}

/// A small function with no guards: the product of two matrices.
const KERNEL: &str = "memory item = f64 scale=8
function [p0, p1, p2, i3]
goto rows(0)
block rows [i4]
i5 = int_lt(i4, i3)
branch(i5) columns(0), done
block columns [i6]
i7 = int_lt(i6, i3)
branch(i7) sum(0, 0.0), next
block sum [i8, f9]
i10 = int_lt(i8, i3)
branch(i10) step, store
block step
i11 = int_mul(i4, i3)
i12 = int_add(i11, i8)
f13 = raw_load_f(p0, i12, descr=item)
i14 = int_mul(i8, i3)
i15 = int_add(i14, i6)
f16 = raw_load_f(p1, i15, descr=item)
f17 = float_mul(f13, f16)
f18 = float_add(f9, f17)
i19 = int_add(i8, 1)
goto sum(i19, f18)
block store
i20 = int_mul(i4, i3)
i21 = int_add(i20, i6)
raw_store(p2, i21, f9, descr=item)
i22 = int_add(i6, 1)
goto columns(i22)
block next
i23 = int_add(i4, 1)
goto rows(i23)
block done
finish()
";

/// A run of joins of a tag and a payload, each tested at once, in a function whose exits name a frame.
fn tagged_joins(count: usize) -> String {
    let mut text = String::from(
        "speculative
object frame = 16 header=0x40
memory cell = i64 class=1.1
",
    );
    text += "function [p0, i1]
pf = new(descr=frame)
goto a0(i1)
";
    for (n, next) in (0..count).zip(1..) {
        let exit = format!("[pf, p0, ix{n}]");
        writeln!(
            text,
            "block a{n} [ix{n}]
iy{n} = raw_load_i(p0, 0, descr=cell)"
        )
        .unwrap();
        writeln!(
            text,
            "ic{n} = int_lt(ix{n}, iy{n})
branch(ic{n}) b{n}, c{n}(0, iy{n})"
        )
        .unwrap();
        writeln!(
            text,
            "block b{n}
is{n} = int_add_ovf(ix{n}, iy{n})
guard_no_overflow() {exit}"
        )
        .unwrap();
        writeln!(
            text,
            "raw_store(p0, 0, is{n}, descr=cell)
goto c{n}(1, is{n})"
        )
        .unwrap();
        writeln!(
            text,
            "block c{n} [it{n}, iv{n}]
switch(it{n}) 0: a{next}(iv{n}), 1: d{n}, else: e{n}"
        )
        .unwrap();
        writeln!(
            text,
            "block d{n}
im{n} = int_mul(iv{n}, i1)
goto a{next}(im{n})"
        )
        .unwrap();
        writeln!(
            text,
            "block e{n}
guard_always_fails() {exit}
finish()"
        )
        .unwrap();
    }
    text + &format!(
        "block a{count} [iz]
finish(iz)
"
    )
}

/// Loops within loops, round which goes a value that never changes.
fn nest(depth: usize) -> String {
    let mut text = String::from(
        "function [i0, i1]
goto h0(i0, i1)
",
    );
    for (n, next) in (0..depth).zip(1..) {
        writeln!(
            text,
            "block h{n} [ik{n}, ix{n}]
goto h{next}(ik{n}, ix{n})"
        )
        .unwrap();
    }
    writeln!(
        text,
        "block h{depth} [ik, ix]
goto l{}(ix)",
        depth - 1
    )
    .unwrap();
    for n in (0..depth).rev() {
        let outer = n.checked_sub(1).map_or("done".into(), |outer| format!("l{outer}"));
        writeln!(
            text,
            "block l{n} [iy{n}]
iz{n} = int_sub(iy{n}, ik)
ic{n} = int_lt(iz{n}, i1)"
        )
        .unwrap();
        writeln!(text, "branch(ic{n}) h{n}(ik, iz{n}), {outer}(iz{n})").unwrap();
    }
    text + "block done [ir]
finish(ir)
"
}

/// A loop round one `switch`.
fn dispatch(cases: usize) -> String {
    let mut text = String::from(
        "function [i0, i1]
goto top(i0, i1)
block top [is, ix]
switch(is) ",
    );
    (0..cases).for_each(|n| write!(text, "{n}: c{n}, ").unwrap());
    text += "else: done
block done
finish(ix)
block latch [it, iy]
goto top(it, iy)
";
    for n in 0..cases {
        writeln!(
            text,
            "block c{n}
iy{n} = int_xor(ix, {n})
goto latch({}, iy{n})",
            n * 7 % (cases + 1)
        )
        .unwrap();
    }
    text
}

fn measure(name: &str, text: impl FnOnce() -> String) {
    if std::env::args().skip(1).any(|word| !word.starts_with('-') && !name.contains(&word)) {
        return;
    }
    let module = parse(&text(), &mut Placeholders::default()).unwrap();
    let count = module.root.len();
    let (start, mut best, batch) =
        (Instant::now(), Duration::MAX, BATCH_OPERATIONS.div_ceil(count));
    while start.elapsed() < Duration::from_millis(300) {
        let began = Instant::now();
        for _ in 0..batch {
            black_box(optimise(&module.root, &module.descrs, Passes::ALL, None));
        }
        best = best.min(began.elapsed() / batch as u32);
    }
    println!("{name:28} {count:6} operations, {:3} ns each", best.as_nanos() / count as u128);
}

fn main() {
    let shapes = [("slice walk", slice_walk as fn(_, _) -> _), ("arithmetic", arithmetic)];
    for (name, shape) in shapes {
        for (steps, end) in [(12, "finish"), (12, "jump"), (3000, "finish"), (3000, "jump")] {
            measure(&format!("{name}, {end}, {steps} steps"), || shape(steps, end));
        }
    }
    measure("matrix product", || KERNEL.into());
    let shapes = [
        ("tagged joins", tagged_joins as fn(_) -> _, 5),
        ("nest", nest, 2),
        ("dispatch", dispatch, 1),
    ];
    for (name, shape, blocks_each) in shapes {
        for blocks in [100, 10_000, 100_000] {
            measure(&format!("{name}, {blocks} blocks"), || shape(blocks / blocks_each));
        }
    }
}
