//! Prints the time that the optimiser takes for each operation of its input.

use std::fmt::Write;
use std::hint::black_box;
use std::time::{Duration, Instant};

use holloway_ir::text::{Placeholders, parse};
use holloway_opt::{Passes, optimise};

const BATCH: u32 = 20;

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

fn main() {
    let shapes = [("slice walk", slice_walk as fn(_, _) -> _), ("arithmetic", arithmetic)];
    for (name, shape) in shapes {
        for (steps, end) in [(12, "finish"), (12, "jump"), (3000, "finish"), (3000, "jump")] {
            let module = parse(&shape(steps, end), &mut Placeholders::default()).unwrap();
            let (start, mut best) = (Instant::now(), Duration::MAX);
            while start.elapsed() < Duration::from_millis(300) {
                let batch = Instant::now();
                for _ in 0..BATCH {
                    black_box(optimise(&module.root, &module.descrs, Passes::ALL, None));
                }
                best = best.min(batch.elapsed() / BATCH);
            }
            let count = module.root.len();
            let each = best.as_nanos() / count as u128;
            println!("{name}, {end:6}: {count:5} operations, {each:3} ns each");
        }
    }
}
