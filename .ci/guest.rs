//! A guest whose only dependency is `holloway`. `.ci/packages` builds it outside the checkout.

use holloway::gc::{Gc, Heap, Trace};
use holloway::{Config, Frozen, Jit, jit, loop_header, merge_point};

#[derive(Clone, Copy, Jit)]
enum Op {
    Add(u64),
    RepeatBelow(u64),
    Stop,
}

#[derive(Jit, Trace)]
struct Number(u64);

#[jit]
fn run(code: &Frozen<Vec<Op>>, mut pc: usize, mut sum: Gc<Number>) -> u64 {
    loop {
        merge_point!(green(code, pc));
        match code[pc] {
            Op::Add(step) => sum = Gc::new(Number(sum.0 + step)),
            Op::RepeatBelow(limit) if sum.0 < limit => {
                pc = 0;
                loop_header!();
                continue;
            }
            Op::RepeatBelow(_) => {}
            Op::Stop => return sum.0,
        }
        pc += 1;
    }
}

fn main() {
    let config = Config::default().strict(true);
    // SAFETY: the one reference is on the stack.
    let _heap = unsafe { Heap::new(&config) };
    config.install();
    let code = Frozen::new(vec![Op::Add(7), Op::RepeatBelow(100_000), Op::Stop]);
    assert_eq!(run(&code, 0, Gc::new(Number(0))), 100_002);
    assert!(holloway::statistics().entries > 0, "no compiled code ran");
    println!("the guest ran compiled code");
}
