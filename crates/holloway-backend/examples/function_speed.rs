//! Times the compilation of functions of several shapes, at several sizes.
//!
//! `cargo run --release -p holloway-backend --example function_speed`

use std::fmt::Write;
use std::time::{Duration, Instant};

use holloway_backend::{Backend, Linkage, Options};
use holloway_ir::text::{self, Module, Placeholders};

/// Appends about so many blocks to a function.
type Shape = fn(&mut String, usize);

/// The values that each guard hands back.
const KEPT: &str = "i0, i1, i2, i3, i4, i5, i6, i7, i8, i9, p0, p1, p2, p3, p4, p5";

/// Loops one after another, each with a guard, a diamond and a compiled call, as a guest's methods have.
fn methods(text: &mut String, blocks: usize) {
    for n in 0..blocks / 5 {
        let _ = writeln!(
            text,
            "goto head{n}(i0)\nblock head{n} [ia{n}]\nib{n} = raw_load(p0, ia{n}, descr=word)
            guard_true(ib{n}) [ia{n}, {KEPT}]\nbranch(ia{n}) call{n}, skip{n}
            block call{n}\nic{n} = call(0, ib{n}, descr=f)\nguard_no_exception() [ia{n}, {KEPT}]
            goto join{n}(ic{n})\nblock skip{n}\nid{n} = int_add(ib{n}, i1)\ngoto join{n}(id{n})
            block join{n} [ie{n}]\nguard_no_poll() [ie{n}, {KEPT}]\nbranch(ie{n}) head{n}(ie{n}), end{n}
            block end{n}"
        );
    }
}

/// Loops within loops.
fn nest(text: &mut String, blocks: usize) {
    for n in 0..blocks / 2 {
        let _ = writeln!(
            text,
            "goto head{n}(i0)\nblock head{n} [ia{n}]\nraw_store(p0, ia{n}, i1, descr=word)"
        );
    }
    for n in (0..blocks / 2).rev() {
        let _ = writeln!(
            text,
            "ib{n} = raw_load(p0, i2, descr=word)\nbranch(ib{n}) head{n}(ib{n}), end{n}\nblock end{n}"
        );
    }
}

/// One switch in a loop.
fn cases(text: &mut String, blocks: usize) {
    let edges: String = (0..blocks).map(|n| format!("{n}: case{n}, ")).collect();
    let _ = writeln!(text, "goto head(i0)\nblock head [ia]\nswitch(ia) {edges}else: end");
    for n in 0..blocks {
        let _ =
            writeln!(text, "block case{n}\nib{n} = int_xor(i{}, {n})\ngoto head(ib{n})", n % 10);
    }
    text.push_str("block end\n");
}

fn time(Module { root, descrs, .. }: &Module) -> Duration {
    let backend = Backend::for_host(Options::default()).expect("this platform has a back end");
    backend.new_entry(&[holloway_ir::Type::I64], &[holloway_ir::Type::I64]);
    let once = |_| {
        let start = Instant::now();
        backend.compile(root, descrs, Linkage::default()).expect("it compiles");
        start.elapsed()
    };
    (0..(400_000 / root.len()).max(3)).map(once).min().expect("it was compiled")
}

fn main() {
    let shapes: [(_, Shape); 3] = [("methods", methods), ("nest", nest), ("cases", cases)];
    println!("| Shape | Blocks | Operations | µs | ns an operation |\n|---|---|---|---|---|");
    for (name, shape) in shapes {
        for blocks in [10, 1000, 10_000, 100_000] {
            let mut source = format!(
                "memory word = i64\ncall f = compiled (i64) -> (i64) panics collects\nfunction [{KEPT}]\n"
            );
            shape(&mut source, blocks);
            let module = text::parse(&(source + "finish(i0)\n"), &mut Placeholders::default())
                .expect("the text is well formed");
            let (operations, micros) = (module.root.len(), time(&module).as_secs_f64() * 1e6);
            let each = 1e3 * micros / operations as f64;
            println!("| {name} | {blocks} | {operations} | {micros:.0} | {each:.0} |");
        }
    }
}
