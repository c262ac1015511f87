//! Measures what it costs to enter, leave and call compiled code.
//!
//! `cargo run --release -p holloway-backend --example call_speed`

use std::error::Error;
use std::rc::{Rc, Weak};
use std::time::Instant;

use holloway_backend::{Backend, EntryId, ExitId, Handler, Linkage, Options, Words};
use holloway_ir::Type;
use holloway_ir::eval::Panicked;
use holloway_ir::text::{Placeholders, parse};

const TIMES: u64 = 20_000;
const FINISH: &str = "[i0]\ni1 = int_add(i0, 1)\nfinish(i1)";
const GUARD: &str = "[i0]\ni1 = int_add(i0, 1)\nguard_always_fails() [i1]\nfinish(0)";

struct Echo;

impl Handler for Echo {
    fn call(&self, _: EntryId, words: &mut Words) -> Result<(), Panicked> {
        words[0] += 1;
        Ok(())
    }

    fn finish_call(&self, _: ExitId, _: &mut Words) -> Result<(), Panicked> {
        Ok(())
    }
}

fn report(what: &str, mut work: impl FnMut()) {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let best = (0..300).map(time).min().unwrap_or_default();
    println!("{what:40} {:5.1} ns", best.as_secs_f64() * 1e9 / TIMES as f64);
}

fn main() -> Result<(), Box<dyn Error>> {
    let (backend, handler) = (Backend::for_host(Options::default())?, Rc::new(Echo));
    backend.set_handler(Rc::downgrade(&handler) as Weak<dyn Handler>);
    let entry = backend.new_entry(&[Type::I64], &[Type::I64]);
    let compile = |text: &str| -> Result<_, Box<dyn Error>> {
        let module = parse(text, &mut Placeholders::default())?;
        Ok(backend.compile(&module.root, &module.descrs, Linkage::default())?)
    };
    let (finish, guard) = (compile(FINISH)?, compile(GUARD)?);
    let caller = compile(&format!(
        "call f = compiled (i64) -> (i64) panics\n[i0]\ni1 = call(0, i0, descr=f)
        guard_no_exception() []\ni2 = int_lt(i1, {TIMES})\nguard_true(i2) []\njump(i1)"
    ))?;
    let mut delivered = Vec::new();
    // SAFETY: these traces touch no memory, and their types agree.
    let mut run = |code| _ = unsafe { backend.run(code, &[0], &mut delivered) };

    for (what, code) in [("run, to a finish", finish), ("run, to a guard", guard)] {
        report(what, || (0..TIMES).for_each(|_| run(code)));
    }
    for (what, code) in [
        ("compiled call, to a finish", Some(finish)),
        ("compiled call, to a guard", Some(guard)),
        ("compiled call, of an entry without code", None),
    ] {
        backend.set_entry(entry, code);
        report(what, || run(caller));
    }
    Ok(())
}
