//! What the collector finds in compiled frames and in code.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Instant;

use holloway_backend::{CompiledFrame, Linkage, Words};
use holloway_ir::Scalar;
use holloway_ir::Type::{I64, Ref};
use holloway_ir::eval::{Host, Panicked};

use crate::forcing::force;
use crate::heap::{litter, modes, node, on_heap, plain, stressed, typed};
use crate::world::{Code, Event, World};

pub fn collect_on_every_call(world: &World) {
    world.react(|_, _, _| {
        holloway_gc::collect_step();
        Ok(())
    });
}

/// After `start` has made `p0`, does `call`, and gives whether the object has moved, and then its number twice: once
/// read through an interior pointer. The old address is kept inverted, so that it pins nothing.
fn around(start: &str, call: &str) -> String {
    typed(&format!(
        "{start}\npinner = ptr_add(p0, ioffset)\niraw = cast_ptr_to_int(p0)\niold = int_invert(iraw)
        {call}\ninow = cast_ptr_to_int(p0)\nisum = int_add(inow, iold)\nimoved = int_ne(isum, -1)
        ia = raw_load(p0, 0, descr=number)\nib = raw_load(pinner, -8, descr=number)
        finish(imoved, ia, ib, pinner)"
    ))
}

/// Whether the object moved during a call that is declared as `f`.
fn moves(world: &World, declaration: &str, call: &str, linkage: Linkage) -> bool {
    // The collector's own frames may hold either end of the bump, which would pin the object there.
    let nodes = [node("first", "0"), node("0", "77"), node("last", "0")].concat();
    let start = format!("call f = {declaration}\n[ioffset]\n{nodes}");
    let root = world.link(&around(&start, call), linkage);
    let (_, results) = world.run(&root, &[8]);
    assert_eq!(results[1..3], [77, 77], "{declaration}: {call}");
    results[0] != 0
}

const CALLS: [(&str, &str); 6] = [
    ("c (i64) collects", "call(NATIVE_C, 0, descr=f)"),
    ("packed (i64) collects", "call(NATIVE, 0, descr=f)"),
    ("packed (i64) collects", "cond_call(ioffset, NATIVE, 0, descr=f)"),
    ("compiled ()", "call(0, descr=f)"),
    ("compiled ()", "call(1, descr=f)"),
    ("compiled ()", "call(2, descr=f)"),
];

/// Entries that collect in the handler, after a guard, and in a callee's own call.
fn callees(world: &World) {
    world.backend.new_entry(&[], &[]);
    world.function(&[], &[], "[]\nguard_always_fails() []\nfinish()");
    world.function(&[], &[], &typed("[]\ni0 = call(NATIVE, 0, descr=native)\nfinish()"));
    collect_on_every_call(world);
}

#[test]
fn references_move_under_every_kind_of_call_unless_the_frame_is_conservative() {
    for (declaration, call) in CALLS {
        for is_conservative in [false, true] {
            on_heap(plain(), |world| {
                callees(world);
                let linkage = Linkage { is_conservative, ..Linkage::default() };
                assert_eq!(moves(world, declaration, call, linkage), !is_conservative, "{call}");
            });
        }
    }
}

#[test]
fn references_move_under_a_bump_unless_the_frame_is_conservative() {
    for is_conservative in [false, true] {
        on_heap(stressed(), |world| {
            let linkage = Linkage { is_conservative, ..Linkage::default() };
            let bump = "p9 = new_array(ioffset, descr=links)";
            assert_eq!(moves(world, "c ()", bump, linkage), !is_conservative);
        });
    }
}

#[test]
fn what_a_packed_call_was_given_is_pinned() {
    for call in ["call(", "cond_call(ioffset, "] {
        on_heap(plain(), |world| {
            // Only the second word points into the object, and the callee never reads that.
            collect_on_every_call(world);
            let call = format!("{call}NATIVE, 0, pinner, descr=f)");
            assert!(!moves(world, "packed (i64, ref) collects", &call, Linkage::default()));
        });
    }
}

/// Code whose constant is a new node, which it gives with its number.
#[inline(never)]
fn holder(world: &World, number: u64) -> Code {
    let maker = world.root(&typed(&format!("[i0]\n{}finish(p0)", node("0", "i0"))));
    let address = world.run(&maker, &[number]).1[0];
    world.root(&typed(&format!(
        "[]\ni0 = call(NATIVE, 0, descr=native)\ni1 = raw_load({address}:ref, 0, descr=number)
        finish(i1, {address}:ref)"
    )))
}

/// Overwrites the part of the stack that earlier calls have used.
#[inline(never)]
pub fn scrub() {
    black_box(&mut [0_usize; 8192]);
}

#[test]
fn constants_move_and_stay_alive() {
    for settings in modes() {
        on_heap(settings, |world| {
            let holders: Vec<Code> = (0..20).map(|number| holder(world, number)).collect();
            collect_on_every_call(world);
            for _ in 0..2 {
                scrub();
                for (number, holder) in (0..).zip(&holders) {
                    let results = world.run(holder, &[]).1;
                    assert_eq!(results[0], number);
                    assert!(number == 19 || !holloway_gc::is_young(results[1] as usize));
                }
                holloway_gc::collect();
                assert!(holloway_gc::statistics().used_bytes >= 20 * 24);
            }
        });
    }
}

/// Each frame holds a node with its depth, and one that all share, and adds up their numbers on the way
/// back. The innermost calls native code.
fn deep(world: &World) -> Code {
    let text = typed(&format!(
        "call f = compiled (i64, ref) -> (i64) panics\n[i0, p0]\nguard_true(i0) []\n{}
        i1 = int_sub(i0, 1)\ni2 = call(0, i1, p0, descr=f)\nguard_not_forced() [p0, p1, i2]
        guard_no_exception() [p0, p1]\n{}i3 = raw_load(p1, 0, descr=number)\ni4 = raw_load(p0, 0, descr=number)
        i5 = int_add(i2, i3)\ni6 = int_add(i5, i4)\nfinish(i6)",
        node("1", "i0"),
        node("2", "-1"),
    ));
    let (_, root) = world.function(&[I64, Ref], &[I64], &text);
    let text = typed("[]\ni0 = call(NATIVE, 0, descr=native)\nguard_false(i0) []\nfinish(0)");
    world.bridge(root.guards[0], &text, None);
    root
}

/// Calls that, with 1 in the shared node.
fn descend(world: &World, depth: u64) -> u64 {
    let text = typed(&format!(
        "call f = compiled (i64, ref) -> (i64)\n[i0]\n{}i1 = call(0, i0, p0, descr=f)\nfinish(i1)",
        node("0", "1")
    ));
    world.run(&world.root(&text), &[depth]).1[0]
}

#[test]
fn a_deep_stack_survives_collections_on_the_way_down_and_up() {
    for settings in modes() {
        on_heap(settings, |world| {
            let depth = if settings.stress == 0 { 60_000 } else { 150 };
            deep(world);
            collect_on_every_call(world);
            assert_eq!(descend(world, depth), depth * (depth + 3) / 2);
        });
    }
}

#[test]
fn an_object_that_was_pinned_is_moved_in_frames_that_have_not_run_since() {
    on_heap(plain(), |world| {
        deep(world);
        world.react(|world, _, _| {
            #[inline(never)]
            fn collect_with_pins(world: &World) {
                let (mut pins, mut words) = ([0; 200], Words::new());
                let mut free = pins.iter_mut();
                world.backend.visit_frames(|frame| {
                    if frame.guard().is_some() {
                        frame.read(&mut words);
                        *free.next().unwrap() = words[1];
                    }
                    ControlFlow::<()>::Continue(())
                });
                black_box(&pins);
                holloway_gc::collect_step();
                assert!(black_box(&pins).iter().all(|&pin| holloway_gc::is_young(pin as usize)));
            }
            collect_with_pins(world);
            scrub();
            holloway_gc::collect_step();
            litter(world, 50_000);
            Ok(())
        });
        assert_eq!(descend(world, 200), 200 * 203 / 2);
    });
}

#[test]
fn a_minor_collection_does_not_walk_the_frames_that_it_has_seen() {
    on_heap(holloway_gc::Settings::default(), |world| {
        deep(world);
        let times = Rc::new(RefCell::new(Vec::new()));
        let noted = times.clone();
        world.react(move |world, _, _| {
            // The node that all frames share stays young.
            let mut shared = Words::new();
            let first_guard = |frame: &CompiledFrame| match frame.guard() {
                None => ControlFlow::Continue(()),
                Some(_) => {
                    frame.read(&mut shared);
                    ControlFlow::Break(())
                }
            };
            world.backend.visit_frames(first_guard);
            let timed = |work: &dyn Fn()| {
                let start = Instant::now();
                work();
                noted.borrow_mut().push(start.elapsed());
            };
            timed(&|| _ = world.backend.visit_frames(|_| ControlFlow::<()>::Continue(())));
            (0..50).for_each(|_| timed(&holloway_gc::collect_step));
            assert!(holloway_gc::is_young(black_box(&shared)[0] as usize));
            Ok(())
        });
        descend(world, 60_000);
        let times = times.borrow();
        assert!(*times[1..].iter().min().unwrap() * 10 < times[0], "{times:?}");
    });
}

#[test]
fn marked_frames_can_be_forced_and_see_panics() {
    for panics in [false, true] {
        on_heap(plain(), |world| {
            let root = deep(world);
            world.react(move |world, event, words| {
                holloway_gc::collect_step();
                if event == Event::Native {
                    (1..=100).filter(|_| !panics).for_each(|depth| force(world, depth));
                    words[0] = panics.into();
                    return Ok(());
                }
                // The second word is the frame's node, unless this is the innermost.
                let load = |&node| crate::host().load(node + 8, Scalar::I64);
                let depth = words.get(1).map_or(0, load);
                *words = Words::from_slice(&[depth + words.get(2).unwrap_or(&0)]);
                if panics && depth < 100 { Err(Panicked) } else { Ok(()) }
            });
            assert_eq!(descend(world, 100), if panics { 100 } else { 5050 });
            let guard = root.guards[if panics { 2 } else { 1 }];
            assert_eq!(
                world.events().iter().filter(|&&it| it == Event::Finish(guard)).count(),
                100
            );
        });
    }
}
