//! Calls from compiled code to compiled code.

use std::cell::Cell;

use holloway_backend::{BackendError, Linkage};
use holloway_gc::Interrupt;
use holloway_ir::Type::{F32, F64, I32, I64};
use holloway_ir::eval::Panicked;

use crate::world::{Event, World};
use crate::{names, parse};

const UNARY: &str = "call f = compiled (i64) -> (i64) panics\n";

/// Calls entry 0, and adds 1,000 times the argument.
fn caller(guard: &str) -> String {
    format!(
        "{UNARY}[i0]\ni1 = int_mul(i0, 1000)\ni2 = call(0, i0, descr=f)\n{guard}() [i1]
        i3 = int_add(i1, i2)\nfinish(i3)"
    )
}

#[test]
fn recursion_ends_in_the_handler_and_then_in_a_bridge() {
    let world = World::new();
    let text = format!(
        "{UNARY}[i0]\ni1 = int_lt(i0, 2)\nguard_false(i1) [i0]
        i2 = int_sub(i0, 1)\ni3 = call(0, i2, descr=f)\nguard_no_exception() []
        i4 = int_sub(i0, 2)\ni5 = call(0, i4, descr=f)\nguard_no_exception() []
        i6 = int_add(i3, i5)\nfinish(i6)"
    );
    let (_, fibonacci) = world.function(&[I64], &[I64], &text);
    world.react(|_, _, _| Ok(()));
    assert_eq!(world.run(&fibonacci, &[10]), (None, vec![55]));
    assert_eq!(world.events(), [Event::Finish(fibonacci.guards[0]); 89]);
    assert_eq!(world.run(&fibonacci, &[1]), (Some(0), vec![1]), "the outermost frame is `run`'s");

    world.bridge(fibonacci.guards[0], "[i0]\nfinish(i0)", None);
    assert_eq!(world.run(&fibonacci, &[25]), (None, vec![75025]));
    assert_eq!(world.events(), []);
    // Two slots, and what the return address and alignment add.
    assert!((16..=32).contains(&world.backend.statistics(fibonacci.id).frame_bytes));
}

#[test]
fn an_entry_can_be_given_code_and_lose_it() {
    let world = World::new();
    let entry = world.backend.new_entry(&[I64], &[I64]);
    world.backend.set_entry(entry, None);
    let caller = world.root(&caller("guard_no_exception"));
    world.react(|_, _, words| {
        words[0] += 1;
        Ok(())
    });
    let [double, triple] =
        [2, 3].map(|by| world.root(&format!("[i0]\ni1 = int_mul(i0, {by})\nfinish(i1)")).id);
    for (code, result) in [(None, 5006), (Some(double), 5010), (Some(triple), 5015), (None, 5006)] {
        world.backend.set_entry(entry, code);
        assert_eq!(world.run(&caller, &[5]).1, [result]);
    }
    assert_eq!(world.events(), [Event::Call(entry); 2]);
    assert_eq!(world.backend.statistics(double).frame_bytes, 0);
}

#[test]
fn a_call_must_match_its_entry() {
    let (world, module) = (World::new(), parse(&caller("guard_no_exception")));
    let compile = || world.backend.compile(&module.root, &module.descrs, Linkage::default());
    assert!(matches!(compile(), Err(BackendError::NoSuchEntry(0))));
    world.backend.new_entry(&[I64], &[F64]);
    assert!(matches!(compile(), Err(BackendError::NoSuchEntry(0))));
}

#[test]
fn a_callee_finishes_through_a_bridge_and_another_root() {
    let world = World::new();
    let (_, callee) = world.function(&[I64], &[I64], "[i0]\nguard_false(i0) [i0]\nfinish(0)");
    let text =
        "[i0, i1]\ni2 = int_add(i1, i0)\ni3 = int_sub(i0, 1)\nguard_true(i3) [i2]\njump(i3, i2)";
    let sum = world.root(text);
    let text = format!("[i0]\n{}jump(i0, i9, target=entry)", crate::linking::crowd(40));
    world.bridge(callee.guards[0], &text, Some(sum.id));
    world.bridge(sum.guards[0], "[i0]\nfinish(i0)", None);
    let caller = world.root(&caller("guard_no_exception"));
    assert_eq!(world.run(&caller, &[4]).1, [4000 + 10 + 40 * 4 + 780]);
}

#[test]
fn a_panic_fails_one_guard_and_passes_the_other() {
    for (guard, fails_on) in [("guard_no_exception", 13), ("guard_exception", 4)] {
        let world = World::new();
        let (entry, callee) =
            world.function(&[I64], &[I64], "[i0]\nguard_false(i0) [i0]\nfinish(0)");
        let caller = world.root(&caller(guard));
        world.react(|_, _, words| if words[0] == 13 { Err(Panicked) } else { Ok(()) });
        let outcomes = || {
            [None, Some(callee.id)].map(|code| {
                world.backend.set_entry(entry, code);
                [4, 13].map(|arg| world.run(&caller, &[arg]))
            })
        };
        let expected = |failed: (Option<usize>, Vec<u64>)| {
            let passed = |arg| (None, vec![if arg == 13 { 13_000 } else { 4004 }]);
            let one = [4, 13].map(|arg| if arg == fails_on { failed.clone() } else { passed(arg) });
            [one.clone(), one]
        };
        assert_eq!(outcomes(), expected((Some(0), vec![1000 * fails_on])));
        world.bridge(caller.guards[0], "[i0]\ni1 = int_add(i0, 7)\nfinish(i1)", None);
        assert_eq!(outcomes(), expected((None, vec![1000 * fails_on + 7])));
    }
}

#[test]
fn a_bridge_can_start_at_the_panic_of_a_native_call() {
    let world = World::new();
    let text = "call f = packed (i64) -> (i64) panics\n[i0]\ni1 = call(NATIVE, 1, descr=f)
        guard_no_exception() [i0]\nfinish(i1)";
    let root = world.root(text);
    world.bridge(root.guards[0], "[i0]\nfinish(i0, i0)", None);
    world.react(|_, _, _| Err(Panicked));
    assert_eq!(world.run(&root, &[9]), (None, vec![9, 9]));
}

#[test]
fn more_values_pass_than_there_are_registers() {
    let types = [I64, F64, I32, F32].repeat(10);
    let list = |prefix: &str, order: &mut dyn Iterator<Item = usize>, typed: bool| {
        let name = |n: usize| {
            let suffix = if typed { format!(":{}", types[n]) } else { String::new() };
            format!("{}{prefix}{n}{suffix}", types[n].kind().letter())
        };
        order.map(name).collect::<Vec<_>>().join(", ")
    };
    let rotation = || (4..40).chain(0..4);
    let scalars = types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
    let (inputs, passed) = (list("a", &mut (0..40), true), list("a", &mut rotation(), false));
    let (outputs, given) = (list("b", &mut (0..40), true), list("b", &mut (0..40), false));

    let world = World::new();
    let text = format!("[{inputs}]\nguard_true(ia0) [{passed}]\nfinish({passed})");
    let (entry, callee) = world.function(&types, &types, &text);
    let caller = world.root(&format!(
        "call f = compiled ({scalars}) -> ({scalars}) panics\n[{inputs}]
        {outputs} = call(0, {passed}, descr=f)\nguard_no_exception() [{given}]\nfinish({given}, ia0)"
    ));
    world.react(|_, _, words| {
        words.rotate_left(4);
        if words[0] == 13 { Err(Panicked) } else { Ok(()) }
    });
    // The callee's guard fails on the second, and the handler panics on the third.
    for first in [1, -4, 5] {
        let args: Vec<u64> =
            (0..40).map(|n| types[n].canonical((first + n as i64) as u64)).collect();
        let expected = [&args[8..], &args[..8], &args[..1]].concat();
        for code in [Some(callee.id), None] {
            world.backend.set_entry(entry, code);
            match (first, code) {
                (5, None) => assert_eq!(world.run(&caller, &args), (Some(0), vec![0; 40])),
                _ => assert_eq!(world.run(&caller, &args), (None, expected.clone())),
            }
        }
    }
}

#[test]
fn values_outlive_a_call_in_a_loop() {
    let world = World::new();
    let text = format!("[i0]\n{}finish(i9)", crate::linking::crowd(14));
    world.function(&[I64], &[I64], &text);
    let kept = names(10..16);
    let root = world.root(&format!(
        "{UNARY}[i0, i1, {kept}]\ni2 = call(0, i0, descr=f)\nguard_no_exception() [i0, i1, {kept}]
        i3 = int_add(i1, i2)\ni4 = int_sub(i0, i10)\nguard_true(i4) [{kept}, i3]\njump(i4, i3, {kept})"
    ));
    let sum = 14 * 55 + 10 * 91;
    assert_eq!(world.run(&root, &[10, 0, 1, 2, 3, 4, 5, 6]).1, [1, 2, 3, 4, 5, 6, sum]);
    // On x86-32 three arrive in the frame.
    let stored = if crate::WORD == 8 { 8 } else { 5 };
    assert_eq!(world.backend.statistics(root.id).spills, stored, "none is stored twice");
}

#[test]
fn a_bridge_does_not_store_what_is_in_the_frame_already() {
    let world = World::new();
    world.function(&[I64], &[I64], "[i0]\ni1 = int_mul(i0, 5)\nfinish(i1)");
    let root = world.root(&format!(
        "{UNARY}[i0]\ni1 = call(0, i0, descr=f)\nguard_no_exception() []
        i2 = int_lt(i0, i1)\nguard_false(i2) [i0, i1]\nfinish(i0)"
    ));
    let text = format!(
        "{UNARY}[i0, i1]\ni2 = call(0, i1, descr=f)\nguard_no_exception() []\nfinish(i0, i2)"
    );
    let bridge = world.bridge(root.guards[1], &text, None);
    assert_eq!(world.run(&root, &[3]).1, [3, 75]);
    assert_eq!(world.backend.statistics(bridge.id).spills, 0);
}

#[test]
fn endless_recursion_reaches_the_handler_with_stack_to_spare() {
    let world = World::new();
    let (entry, endless) = world.function(&[I64], &[I64], &caller("guard_no_exception"));
    world.react(|_, event, _| {
        if let Event::Call(_) = event {
            let payload = std::panic::catch_unwind(holloway_gc::poll).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&holloway_gc::Exhausted::Stack));
        }
        Err(Panicked)
    });
    assert_eq!(world.run(&endless, &[1]), (Some(0), vec![1000]));
    let events = world.events();
    assert_eq!(events[0], Event::Call(entry));
    assert!(events.len() > 50_000, "{}", events.len());
}

#[test]
fn a_poll_is_seen_by_a_call_and_by_a_loop() {
    thread_local!(static SERVED: Cell<u32> = const { Cell::new(0) });
    let interrupt = Interrupt::new(|| SERVED.set(SERVED.get() + 1));
    let world = World::new();
    let (entry, callee) = world.function(&[I64], &[I64], "[i0]\nfinish(i0)");
    let caller = world.root(&caller("guard_no_exception"));
    world.react(move |world, _, words| {
        holloway_gc::poll();
        words[0] = world.run(&callee, words).1[0];
        Ok(())
    });
    interrupt.raise();
    assert_eq!([3, 4].map(|arg| world.run(&caller, &[arg]).1[0]), [3003, 4004]);
    assert_eq!((world.events(), SERVED.get()), (vec![Event::Call(entry)], 1));

    let endless = world.root("[i0]\nguard_no_poll() [i0]\njump(i0)");
    std::thread::scope(|scope| {
        scope.spawn(|| interrupt.raise());
        assert_eq!(world.run(&endless, &[8]), (Some(0), vec![8]));
    });
}
