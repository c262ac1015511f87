//! `guard_not_forced`, and the frames that a callee can see.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;

use holloway_backend::{ExitId, Words};
use holloway_ir::Type::I64;
use holloway_ir::eval::Panicked;

use crate::world::{Event, World};

/// The guard of each frame, and its values.
fn frames(world: &World) -> Vec<Option<(ExitId, Vec<u64>)>> {
    let (mut frames, mut words) = (Vec::new(), Words::new());
    let mut below = (&raw const words).addr();
    world.backend.visit_frames(|frame| {
        assert!(std::mem::replace(&mut below, frame.address()) < frame.address());
        frames.push(frame.guard().map(|guard| {
            assert_eq!(guard.code, frame.code());
            frame.read(&mut words);
            (guard, words.to_vec())
        }));
        ControlFlow::<()>::Continue(())
    });
    frames
}

pub fn force(world: &World, mut depth: usize) {
    let found = world.backend.visit_frames(|frame| {
        if depth > 0 {
            depth -= 1;
            return ControlFlow::Continue(());
        }
        assert!(!frame.is_forced());
        frame.force();
        ControlFlow::Break(frame.is_forced())
    });
    assert_eq!(found, Some(true));
}

#[test]
fn every_kind_of_call_can_read_and_force_its_caller() {
    let live = (2..17).map(|n| format!("i{n}, f{n}")).collect::<Vec<_>>().join(", ");
    let args: Vec<u64> = [0].into_iter().chain(100..130).collect();
    for (abi, callee) in [("c", "NATIVE_C"), ("packed", "NATIVE"), ("compiled", "0")] {
        for call in ["call(", "cond_call_value(i1, "] {
            if (abi, call) == ("compiled", "cond_call_value(i1, ") {
                continue;
            }
            let world = World::new();
            world.backend.new_entry(&[I64], &[I64]);
            let root = world.root(&format!(
                "call f = {abi} (i64) -> (i64)\n[i1, {live}]\ni20 = {call}{callee}, i2, descr=f)
                guard_not_forced() [{live}, i20]\nguard_no_exception() []\nfinish(i20)"
            ));
            let during = [&args[1..], &[0]].concat();
            for forces in [false, true, false] {
                let expected = [Some((root.guards[0], during.clone()))];
                world.react(move |world, _, words| {
                    assert_eq!(frames(world), expected);
                    forces.then(|| force(world, 0));
                    words[0] += 1;
                    Ok(())
                });
                let forced = (Some(0), [&args[1..], &[101]].concat());
                assert_eq!(
                    world.run(&root, &args),
                    if forces { forced } else { (None, vec![101]) }
                );
            }
        }
    }
}

#[test]
fn a_skipped_call_is_not_forced_by_an_earlier_one() {
    let world = World::new();
    let call = "cond_call(i0, NATIVE_C, 0, descr=f)\nguard_not_forced() []\nfinish(1)";
    let root = world.root(&format!("call f = c (i64)\n[i0]\n{call}"));
    world.bridge(root.guards[0], "[]\njump(0, target=entry)", Some(root.id));
    world.react(|world, _, _| {
        force(world, 0);
        Ok(())
    });
    assert_eq!(world.run(&root, &[1]), (None, vec![1]));
    assert_eq!(world.events(), [Event::Native]);
}

/// Counts down to 0 through entry 0, and there calls native code.
pub fn descend(world: &World) -> (crate::world::Code, ExitId) {
    let text =
        "call f = compiled (i64) -> (i64) panics\n[i0]\nguard_true(i0) []\ni1 = int_sub(i0, 1)
        i2 = call(0, i1, descr=f)\nguard_not_forced() [i0, i2]\nguard_no_exception() [i0]
        i3 = int_add(i2, 1)\nfinish(i3)";
    let (_, root) = world.function(&[I64], &[I64], text);
    let text = "call f = packed (i64) -> (i64) panics\n[]\ni0 = call(NATIVE, 0, descr=f)
        guard_not_forced() []\nguard_no_exception() []\nfinish(i0)";
    let bottom = world.bridge(root.guards[0], text, None);
    (root, bottom.guards[0])
}

#[test]
fn frames_are_listed_and_forced_through_nested_runs() {
    let world = World::new();
    let (root, bottom) = descend(&world);
    let (root, seen) = (Rc::new(root), Rc::new(RefCell::new(Vec::new())));
    let (inner, listed) = (root.clone(), seen.clone());
    world.react(move |world, event, words| {
        if event == Event::Native && frames(world).len() == 4 {
            words[0] = world.run(&inner, &[1]).1[0];
        } else if event == Event::Native {
            listed.replace(frames(world));
            [2, 4].into_iter().for_each(|depth| force(world, depth));
        } else {
            let result = 100 + words.iter().sum::<u64>();
            *words = Words::from_slice(&[result]);
        }
        Ok(())
    });
    // The outer run's bottom frame gives 100, the next 101, and the one after that 100 + 2 + 101.
    assert_eq!(world.run(&root, &[3]), (None, vec![204]));
    let waiting = |n| Some((root.guards[1], vec![n, 0]));
    let bottom_frame = || Some((bottom, vec![]));
    let expected = [bottom_frame(), waiting(1), bottom_frame(), waiting(1), waiting(2), waiting(3)];
    assert_eq!(*seen.borrow(), expected);
    assert_eq!(world.events()[2..], [Event::Finish(bottom), Event::Finish(root.guards[1])]);
}

#[test]
fn forcing_comes_before_a_panic() {
    let world = World::new();
    let (root, _) = descend(&world);
    world.react(|world, event, _| {
        (event == Event::Native).then(|| force(world, 1));
        Err(Panicked)
    });
    assert_eq!(world.run(&root, &[1]), (Some(1), vec![1, 0]));
}

#[test]
fn a_frame_without_the_guard_is_listed_too() {
    let world = World::new();
    world.backend.new_entry(&[], &[]);
    let root = world.root("call f = compiled ()\n[]\ncall(0, descr=f)\nfinish()");
    world.react(|world, _, _| {
        assert_eq!(frames(world), [None]);
        Ok(())
    });
    world.run(&root, &[]);
    assert_eq!((world.events().len(), frames(&world)), (1, vec![]));
}
