//! Compiled code under a real gdb. Each test runs itself again as the program that is debugged.

mod session;

use std::rc::Rc;
use std::sync::Barrier;

use holloway_backend::{Audience, Options};
use holloway_gc::Handle;
use holloway_ir::Detail;
use holloway_ir::Type::I64;
use holloway_ir::eval::Host;

use self::session::{checkpoint, debug};
use crate::heap::{node, plain, stressed, typed};
use crate::world::{Code, Event, World};
use crate::{host, parse};

fn debugged_world() -> Rc<World> {
    let audience = Audience { gdb: true, perf: false };
    World::with(Options { audience, check: true, ..Options::default() })
}

fn named(world: &World, name: &str, code: Code) -> Code {
    world.backend.announce(code.id, &format!("guest {name}"));
    code
}

/// Declarations, and then a trace in which a semicolon ends a line.
fn text(trace: &str) -> String {
    let words = |count| vec!["i64"; count].join(", ");
    typed(&format!(
        "call f = compiled (i64) -> (i64) panics collects
        call wide = c ({}) -> (i64) collects
        call void = packed (i64, i64) collects
        call huge = packed ({})
        {}",
        words(10),
        words(300),
        trace.replace("; ", "\n")
    ))
}

/// A loop that goes round by way of a bridge with a larger frame, and takes every kind of slow path.
fn busy_loop(world: &World) -> Code {
    let function = |name, trace| named(world, name, world.function(&[I64], &[I64], &text(trace)).1);
    function("leaf", "[i0]; i1 = int_ne(i0, 1); guard_true(i1) [i0]; finish(i0)");
    world.backend.new_entry(&[I64], &[I64]);
    function("forcer", "[i0]; i1 = call(NATIVE, 7, descr=native); finish(i1)");
    // Its second call is forced, and so returns to a place just after an epilogue.
    function(
        "method",
        "function [i0]; i1 = call(0, 0, descr=f); guard_no_exception() []; branch(i0) more, less
        block less; i2 = call(NATIVE_C, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, descr=wide); finish(i2)
        block more; i3 = call(2, i0, descr=f); guard_not_forced() [i3]; guard_no_exception() []; finish(i0)",
    );
    let trace = format!(
        "[i0]; p1 = new_array(100000, descr=links); {}raw_store(p1, i0, p2, descr=item)
        i3 = read_timestamp(); cond_call(i0, NATIVE, 0, i3, descr=void)
        i4 = call(0, i0, descr=f); guard_no_exception() []; i5 = call(1, i0, descr=f); guard_no_exception() []
        i6 = call(3, i0, descr=f); guard_no_exception() []; guard_false(i0) [i0]; guard_true(i0) [p1]; jump(i0)",
        node("2", "0")
    );
    let root = named(world, "loop", world.root(&text(&trace)));
    // The call is not reached, but its words make a frame that must be probed.
    let trace = format!(
        "[i0]; i1 = int_eq(i0, 9); guard_true(i1) [i0]; call(NATIVE{}, descr=huge); finish()",
        ", 0".repeat(300)
    );
    let large = named(world, "large", world.bridge(root.guards[3], &text(&trace), None));
    let back = text("[i0]; i1 = int_sub(i0, 1); jump(i1, target=entry)");
    named(world, "bridge", world.bridge(large.guards[0], &back, Some(root.id)));
    root
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it needs gdb-multiarch")]
fn the_stack_unwinds_from_every_instruction() {
    let stacks = [
        "allocate < loop < enter",
        "bridge < enter",
        "enter",
        "enter < handle < loop < enter",
        "enter < leave_called < leaf < loop < enter",
        "enter < leave_called < method < loop < enter",
        "forcer < method < loop < enter",
        "handle < loop < enter",
        "large < enter",
        "leaf < loop < enter",
        "leaf < method < loop < enter",
        "leave_called < enter",
        "leave_called < leaf < loop < enter",
        "leave_called < loop < enter",
        "leave_called < method < loop < enter",
        "loop < enter",
        "method < loop < enter",
        "nested < enter < handle < loop < enter",
        "nested < enter < leave_called < leaf < loop < enter",
        "nested < enter < leave_called < method < loop < enter",
        "remember < loop < enter",
    ];
    debug("step_through", &stacks, || {
        let (_heap, world) = (Handle::new(stressed()), debugged_world());
        let (root, nested) =
            (busy_loop(&world), named(&world, "nested", world.root("[]\nfinish()")));
        world.react(move |world, event, words| {
            if event != Event::Native {
                world.run(&nested, &[]);
            } else if words[0] == 7 {
                crate::forcing::force(world, 1);
            }
            Ok(())
        });
        checkpoint();
        assert_eq!(world.run(&root, &[1]).0, Some(4));
    });
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "it needs gdb-multiarch")]
fn code_is_known_until_it_is_dropped_and_a_collection_hides_no_frame() {
    const DEPTH: usize = 70;
    const THREADS: usize = 3;
    let deep = format!("2 bottom\\n\\0 < {}enter", "deep < ".repeat(DEPTH));
    let during_threads = format!("{}", 2 + 4 * THREADS);
    let stacks = ["0", &deep, &during_threads, "2", "0", "0 CALLER"];
    let caller = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        "forward"
    } else {
        "call_with"
    };
    debug("visit_checkpoints", &stacks.map(|it| it.replace("CALLER", caller)), || {
        checkpoint();
        let (heap, world) = (Handle::new(plain()), debugged_world());
        let trace = "[i0]; guard_true(i0) []; i1 = int_sub(i0, 1); i2 = call(0, i1, descr=f)
            guard_no_exception() []; finish(i2)";
        let root = named(&world, "deep", world.function(&[I64], &[I64], &text(trace)).1);
        let trace = text("[]; i0 = call(NATIVE, 0, descr=native); finish(i0)");
        named(&world, "bottom\n\0", world.bridge(root.guards[0], &trace, None));
        world.react(|_, _, _| {
            holloway_gc::collect_step();
            checkpoint();
            Ok(())
        });
        world.run(&root, &[DEPTH as u64]);

        let together = Barrier::new(THREADS);
        let compile = || {
            let world = debugged_world();
            together.wait();
            (0..4).for_each(|_| _ = named(&world, "other", world.root("[]\nfinish()")));
            if together.wait().is_leader() {
                checkpoint();
            }
            together.wait();
            holloway_gc::set_roots(None);
        };
        std::thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(compile)));
        checkpoint();
        holloway_gc::set_roots(None);
        drop((world, heap));
        checkpoint();
        call_as_the_tracer_does();
    });
}

/// Calls the checkpoint with more arguments than there are registers for.
fn call_as_the_tracer_does() {
    let module =
        parse(&text("[]; i0 = call(0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, descr=wide); finish()"));
    let call = module.root.values().find_map(|at| match module.root[at].detail {
        Detail::Call(id) => Some(&module.descrs[id]),
        _ => None,
    });
    host().call(call.unwrap(), checkpoint as *const () as u64, &[0; 10], &mut [0]).unwrap();
}
