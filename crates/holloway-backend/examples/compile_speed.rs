//! Measures what it costs to compile a trace, with the system calls that install it.
//!
//! `cargo run --release -p holloway-backend --example compile_speed`

use std::error::Error;
use std::time::{Duration, Instant};

use holloway_backend::{Backend, Linkage, Options};
use holloway_ir::text::{Placeholders, parse};

/// A loop that, `steps` times, moves along an array, checks the bounds and changes a byte.
fn trace(steps: usize) -> String {
    let step = |n: usize| {
        format!(
            "i{next} = int_add(i{n}, 3)
            ia{n} = uint_lt(i{next}, ilength)
            guard_true(ia{n}) [p, ilength, i{n}]
            ib{n} = raw_load_i(p, i{next}, descr=byte)
            ic{n} = int_add(ib{n}, 1)
            id{n} = int_and(ic{n}, 255)
            raw_store(p, i{next}, id{n}, descr=byte)
            guard_true(id{n}) [p, ilength, i{next}]\n",
            next = n + 1
        )
    };
    let body: String = (0..steps).map(step).collect();
    format!("memory byte = u8\n[p, ilength, i0]\n{body}jump(p, ilength, i{steps})")
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("operations  µs a trace  µs an operation");
    for steps in [1, 5, 25, 500] {
        let module = parse(&trace(steps), &mut Placeholders::default())?;
        let traces = 500 / steps as u32;
        let mut best = Duration::MAX;
        for _ in 0..100 {
            let (backend, start) = (Backend::for_host(Options::default())?, Instant::now());
            for _ in 0..traces {
                backend.compile(&module.root, &module.descrs, Linkage::default())?;
            }
            best = best.min(start.elapsed() / traces);
        }
        let (operations, micros) = (module.root.len(), best.as_secs_f64() * 1e6);
        println!("{operations:10}  {micros:10.1}  {:15.3}", micros / operations as f64);
    }
    Ok(())
}
