//! Functions among traces and native code: calls, bridges, invalidation, forcing and polls.

use std::cell::Cell;
use std::ops::ControlFlow;

use holloway_backend::Words;
use holloway_gc::Interrupt;
use holloway_ir::Type::I64;
use holloway_ir::eval::Panicked;

use super::{agree, lines, list};
use crate::forcing::force;
use crate::linking::crowd;
use crate::names;
use crate::world::{Event, World};

const UNARY: &str = "call f = compiled (i64) -> (i64) panics\n";

#[test]
fn a_function_calls_itself() {
    let world = World::new();
    let text = lines(&format!(
        "{UNARY}function [i0]; i1 = int_lt(i0, 2); branch(i1) end(i0), both
        block both; i2 = int_sub(i0, 1); i3 = call(0, i2, descr=f); guard_no_exception() []
        i4 = int_sub(i0, 2); i5 = call(0, i4, descr=f); guard_no_exception() []
        i6 = int_add(i3, i5); goto end(i6); block end [i7]; finish(i7)"
    ));
    let (_, fibonacci) = world.function(&[I64], &[I64], &text);
    assert_eq!(world.run(&fibonacci, &[20]), (None, vec![6765]));
}

#[test]
fn functions_traces_and_native_code_call_each_other() {
    let world = World::new();
    let text = lines(&format!(
        "{UNARY}call native = packed (i64) -> (i64) panics; function [i0]; branch(i0) down, bottom
        block down; i1 = call(1, i0, descr=f); guard_no_exception() [i0]; i2 = int_add(i1, i0); finish(i2)
        block bottom; i3 = call(NATIVE, 7, descr=native); guard_no_exception() [i0]; finish(i3)"
    ));
    let entries = [(); 2].map(|()| world.backend.new_entry(&[I64], &[I64]));
    let function = world.root(&text);
    let trace = world.root(&lines(&format!(
        "{UNARY}[i0]; i1 = int_sub(i0, 1); i2 = call(0, i1, descr=f); guard_no_exception() []
        i3 = int_mul(i2, 2); finish(i3)"
    )));
    world.backend.set_entry(entries[0], Some(function.id));
    world.backend.set_entry(entries[1], Some(trace.id));
    world.react(|_, _, _| Ok(()));
    assert_eq!(world.run(&function, &[3]), (None, vec![((7 * 2 + 1) * 2 + 2) * 2 + 3]));
    world.react(|_, _, _| Err(Panicked));
    assert_eq!(world.run(&function, &[1]), (Some(0), vec![1]));
    let unwinding = [function.guards[1], trace.guards[0]].map(Event::Finish);
    assert_eq!(world.events()[2..], unwinding);
}

#[test]
fn each_path_to_a_call_checks_the_depth_of_the_stack() {
    let world = World::new();
    // The first call would check it, but is never made.
    let text = lines(&format!(
        "{UNARY}function [i0]; branch(i0) always, never
        block never; i1 = call(0, i0, descr=f); guard_no_exception() []; goto always
        block always; i2 = call(0, i0, descr=f); guard_no_exception() [i0]; finish(i2)"
    ));
    let (entry, endless) = world.function(&[I64], &[I64], &text);
    world.react(|_, event, _| {
        if let Event::Call(_) = event {
            std::panic::catch_unwind(holloway_gc::poll).unwrap_err();
        }
        Err(Panicked)
    });
    assert_eq!(world.run(&endless, &[1]), (Some(1), vec![1]));
    assert_eq!(world.events()[0], Event::Call(entry));
}

#[test]
fn an_exit_has_values_and_deferred_operations_from_every_dominator() {
    let kept = names(10..50);
    let made: String = (10..50).map(|n| format!("i{n} = int_mul(i0, {n})\n")).collect();
    let text = format!(
        "function [i0]; {made}deferred i1 = int_add(i10, i49); goto again(i0)
        block again [i2]; i3 = int_and(i2, 1); branch(i3) odd, even
        block odd; i4 = int_ne(i2, 5); guard_true(i4) [i1, i4, i2, {kept}]; goto next
        block even; guard_true(i2) [{kept}]; goto next
        block next; i5 = int_sub(i2, 1); goto again(i5)"
    );
    agree(&text, [[3], [8]]);
}

#[test]
fn a_guard_gets_a_bridge_that_finishes_or_comes_back() {
    let (world, kept) = (World::new(), names(10..30));
    let function = world.root(&lines(&format!(
        "function [i0, i1, {kept}]; goto again(i0, i1)
        block again [i2, i3]; i4 = int_sub(i2, 1); i5 = int_and(i2, 3); branch(i5) add, rare
        block add; i6 = int_add(i3, i29); goto again(i4, i6)
        block rare; guard_true(i2) [{kept}, i3]; guard_always_fails() [{kept}, i3, i4]; finish()"
    )));
    let args: Vec<u64> = [9, 0].into_iter().chain(10..30).collect();
    assert_eq!(world.run(&function, &args), (Some(1), (10..30).chain([29, 7]).collect()));
    let back = format!(
        "[{kept}, i3, i0]\n{}i4 = int_add(i3, i9)\njump(i0, i4, {kept}, target=entry)",
        crowd(60)
    );
    world.bridge(function.guards[1], &back, Some(function.id));
    world.bridge(function.guards[0], &format!("[{kept}, i3]\nfinish(i3, i10)"), None);
    assert_eq!(world.run(&function, &args), (None, vec![7 * 29 + 60 * (7 + 3) + 2 * 1770, 10]));
}

#[test]
fn invalidation_fires_under_a_running_frame() {
    let world = World::new();
    let function = world.root(&lines(
        "call f = c (i64) -> (i64); function [i0]; goto again(i0)
        block again [i1]; i2 = int_and(i1, 1); branch(i2) calling, next(i1)
        block calling; i3 = call(NATIVE_C, i1, descr=f); guard_not_invalidated() [i0, i3]; goto next(i3)
        block next [i4]; i5 = int_add(i4, 1); goto again(i5)",
    ));
    world.react(move |world, _, words| {
        (words[0] == 7).then(|| world.backend.invalidate(&[function.id]).unwrap());
        Ok(())
    });
    assert_eq!(world.run(&function, &[2]), (Some(0), vec![2, 7]));
}

#[test]
fn the_jump_of_an_invalidation_spares_the_next_block() {
    for ending in ["goto end", "branch(i1) end, end", "switch(i1) else: end"] {
        let world = World::new();
        let function = world.root(&lines(&format!(
            "function [i0:i32, i1:i32]; branch(i0) guarded, end
            block guarded; guard_not_invalidated() []; {ending}
            block end; guard_not_invalidated() [i0]; finish(i1)"
        )));
        assert_eq!([1, 0].map(|arg| world.run(&function, &[arg, 9]).1[0]), [9, 9]);
        world.backend.invalidate(&[function.id]).unwrap();
        assert_eq!([1, 0].map(|arg| world.run(&function, &[arg, 9]).0), [Some(0), Some(1)]);
    }
}

#[test]
fn every_kind_of_call_can_read_and_force_a_function() {
    let live = list(2..17, |n| format!("i{n}, f{n}"));
    let args: Vec<u64> = (100..130).collect();
    for (abi, call) in [
        ("c", "call(NATIVE_C"),
        ("packed", "call(NATIVE"),
        ("packed", "cond_call_value(0, NATIVE"),
        ("compiled", "call(0"),
    ] {
        let world = World::new();
        world.backend.new_entry(&[I64], &[I64]);
        let function = world.root(&lines(&format!(
            "call f = {abi} (i64) -> (i64); function [{live}]; goto again(0)
            block again [i0]; i1 = int_lt(i0, 9); branch(i1) calling, end
            block calling; i20 = {call}, i0, descr=f); guard_not_forced() [{live}, i0, i20]
            guard_no_exception() []; goto again(i20); block end; finish(i0)"
        )));
        let expected = args.clone();
        world.react(move |world, _, words| {
            let mut seen = Words::new();
            world.backend.visit_frames(|frame| {
                frame.read(&mut seen);
                ControlFlow::Break(())
            });
            assert_eq!(seen[..], [&expected[..], &[words[0], 0]].concat());
            (words[0] == 4).then(|| force(world, 0));
            words[0] += 1;
            Ok(())
        });
        assert_eq!(world.run(&function, &args), (Some(0), [&args[..], &[4, 5]].concat()), "{call}");
    }
}

#[test]
fn a_poll_is_seen_by_a_loop_and_by_the_call_in_one() {
    thread_local!(static SERVED: Cell<u32> = const { Cell::new(0) });
    let interrupt = std::sync::Arc::new(Interrupt::new(|| SERVED.set(SERVED.get() + 1)));
    let world = World::new();
    let (entry, _) = world.function(&[I64], &[I64], "function [i0]\nfinish(i0)");
    let calling = world.root(&lines(
        "call f = compiled (i64) -> (i64); call raise = c (i64); function [i0]; i1 = call(0, i0, descr=f); goto again(i1)
        block again [i2]; call(NATIVE_C, 0, descr=raise); i3 = call(0, i2, descr=f); i4 = int_sub(i3, 1)
        branch(i4) again(i4), end; block end; finish()"
    ));
    let raised = interrupt.clone();
    world.react(move |_, event, _| {
        if event == Event::Native {
            raised.raise()
        } else {
            holloway_gc::poll()
        }
        Ok(())
    });
    world.run(&calling, &[2]);
    assert_eq!((world.events(), SERVED.get()), ([Event::Native, Event::Call(entry)].repeat(2), 2));

    let endless = world
        .root(&lines("function [i0]; goto again; block again; guard_no_poll() [i0]; goto again"));
    std::thread::scope(|scope| {
        scope.spawn(|| interrupt.raise());
        assert_eq!(world.run(&endless, &[8]), (Some(0), vec![8]));
    });
}
