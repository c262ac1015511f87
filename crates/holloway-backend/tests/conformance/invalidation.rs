//! `guard_not_invalidated`.

use holloway_ir::Type::I64;

use crate::world::{Event, World};

#[test]
fn it_fails_only_in_the_traces_that_are_named() {
    let world = World::new();
    let text = "[i0]\nguard_not_invalidated() [i0]\ni1 = int_add(i0, 1)\nfinish(i1)";
    let codes: Vec<_> = (0..3000).map(|_| world.root(text)).collect();
    let dead: Vec<_> = codes.iter().step_by(1400).rev().map(|code| code.id).collect();
    for _ in 0..2 {
        world.backend.invalidate(&dead).unwrap();
        for code in &codes {
            let expected =
                if dead.contains(&code.id) { (Some(0), vec![5]) } else { (None, vec![6]) };
            assert_eq!(world.run(code, &[5]), expected);
        }
    }
}

#[test]
fn it_fires_in_frames_that_are_running() {
    let world = World::new();
    let text = "call f = c (i64) -> (i64)\n[i0]\nguard_not_invalidated() [i0]
        i1 = call(NATIVE_C, i0, descr=f)\nguard_not_invalidated() [i1]\nfinish(i1)";
    let (_, callee) = world.function(&[I64], &[I64], text);
    let text = "call f = compiled (i64) -> (i64)\n[i0]\nguard_not_invalidated() [i0]
        i1 = call(0, i0, descr=f)\nguard_not_invalidated() [i1]\ni2 = int_add(i1, 1)\njump(i2)";
    let caller = world.root(text);
    let both = [caller.id, callee.id];
    world.react(move |world, event, words| {
        if event == Event::Native && words[0] == 3 {
            world.backend.invalidate(&both).unwrap();
        }
        Ok(())
    });
    assert_eq!(world.run(&caller, &[0]), (Some(1), vec![3]));
    assert_eq!(world.events()[3..], [Event::Native, Event::Finish(callee.guards[1])]);
}

#[test]
fn its_jump_spares_the_label_and_the_stubs() {
    let world = World::new();
    let text = "[i0]\nguard_not_invalidated() [1]\nlabel(i0)\nguard_false(i0) []
        guard_not_invalidated() [i0]\nguard_not_invalidated() []\njump(i0)";
    let root = world.root(text);
    let linkage = holloway_backend::Linkage { jump_to: Some(root.id), ..Default::default() };
    let other = world.link("[i0]\njump(i0, target=label)", linkage);
    world.backend.invalidate(&[root.id]).unwrap();
    assert_eq!(world.run(&root, &[0]).0, Some(0));
    for (arg, guard) in [(1, 1), (0, 2)] {
        assert_eq!(crate::run(&world.backend, other.id, &[arg]).0, root.guards[guard]);
    }
}

#[test]
fn a_bridge_does_not_undo_the_jump_that_covers_its_guard() {
    let world = World::new();
    let root = world.root("[i0]\nguard_not_invalidated() [i0]\nguard_always_fails() []\nfinish()");
    world.backend.invalidate(&[root.id]).unwrap();
    world.bridge(root.guards[1], "[]\nfinish(1)", None);
    assert_eq!(world.run(&root, &[7]), (Some(0), vec![7]));
}

#[test]
fn its_bridge_is_taken_only_once_it_fires() {
    for bridges_first in [true, false] {
        let world = World::new();
        let root = world.root("[i0]\nguard_not_invalidated() [i0]\nfinish(0)");
        let bridge = || world.bridge(root.guards[0], "[i0]\nfinish(i0)", None);
        bridges_first.then(bridge);
        assert_eq!(world.run(&root, &[7]), (None, vec![0]));
        world.backend.invalidate(&[root.id]).unwrap();
        (!bridges_first).then(bridge);
        assert_eq!(world.run(&root, &[7]), (None, vec![7]));
    }
}

#[test]
fn a_bridge_that_only_jumps_can_be_invalidated() {
    let world = World::new();
    let next = world.root("[i0]\nfinish(i0)");
    let root = world.root("[i0]\nguard_false(i0) [i0]\nfinish(0)");
    let text = "[i0]\nguard_not_invalidated() []\njump(i0, target=entry)";
    let bridge = world.bridge(root.guards[0], text, Some(next.id));
    world.backend.invalidate(&[bridge.id]).unwrap();
    assert_eq!(crate::run(&world.backend, root.id, &[1]).0, bridge.guards[0]);
}
