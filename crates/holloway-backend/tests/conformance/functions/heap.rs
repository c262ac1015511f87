//! Collections, with references that live across blocks.

use holloway_ir::Scalar;
use holloway_ir::eval::Host;

use super::{lines, list};
use crate::heap::{litter, modes, node, on_heap, plain, typed};
use crate::host;
use crate::roots::{collect_on_every_call, scrub};

const COLLECT: &str = "call(NATIVE, 0, descr=native)";

#[test]
fn a_list_grows_in_one_loop_and_is_read_in_another() {
    let text = typed(&lines(&format!(
        "function [i0]; goto grow(i0, null)
        block grow [i1, p2]; {}i4 = int_and(i1, 1); i5 = int_sub(i1, 1); branch(i4) spoil, link
        block spoil; {}goto link
        block link; raw_store(p3, 0, p2, descr=next); branch(i5) grow(i5, p3), read(p3, 0)
        block read [p6, i7]; i8 = raw_load(p6, 0, descr=number); i9 = int_add(i7, i8)
        p10 = raw_load(p6, 0, descr=next); i11 = ptr_ne(p10, null); branch(i11) read(p10, i9), end
        block end; finish(i9)",
        node("3", "i1"),
        node("waste", "-1"),
    )));
    for settings in modes() {
        on_heap(settings, |world| {
            let count = if settings.stress == 0 { 30_000 } else { 30 };
            assert_eq!(world.run(&world.root(&text), &[count]).1, [count * (count + 1) / 2]);
        });
    }
}

#[test]
fn references_move_wherever_they_are_and_whichever_path_collects() {
    const COUNT: usize = 30;
    let each = |text: &dyn Fn(usize) -> String| (0..COUNT).map(text).collect::<String>();
    let turned = list(0..COUNT, |n| format!("pb{}", (n + 1) % COUNT));
    let text = typed(&lines(&format!(
        "call f = compiled (); function [i0]; {}pinner = ptr_add(pa3, 8); goto again(i0, {})
        block again [i1, {}]; i2 = int_and(i1, 3); switch(i2) 0: bump, 1: native, 2: compiled, else: next
        block bump; {}goto next
        block native; i3 = {COLLECT}; goto next
        block compiled; call(0, descr=f); goto next
        block next; i4 = int_sub(i1, 1); branch(i4) again(i4, {turned}), end
        block end; {}i5 = raw_load(pinner, -8, descr=number); finish(i5, {})",
        each(&|n| node(&format!("a{n}"), &n.to_string())),
        list(0..COUNT, |n| format!("pa{n}")),
        list(0..COUNT, |n| format!("pb{n}")),
        node("waste", "-1"),
        each(&|n| format!("in{n} = raw_load(pb{n}, 0, descr=number)\n")),
        list(0..COUNT, |n| format!("in{n}")),
    )));
    for settings in modes() {
        on_heap(settings, |world| {
            world.backend.new_entry(&[], &[]);
            collect_on_every_call(world);
            let function = world.root(&text);
            for trips in 1..6 {
                let numbers = (0..COUNT as u64).map(|n| (n + trips - 1) % COUNT as u64);
                assert_eq!(
                    world.run(&function, &[trips]).1,
                    [3].into_iter().chain(numbers).collect::<Vec<_>>()
                );
            }
        });
    }
}

#[test]
fn the_slot_of_a_reference_from_another_path_is_not_shown_to_the_collector() {
    // On the second path the same slots hold numbers that look like references, or nothing yet.
    let text = typed(&lines(&format!(
        "function [i0]; {}i1 = cast_ptr_to_int(pfirst); i2 = int_invert(i1); branch(i0) objects, numbers
        block objects; {}i3 = {COLLECT}; i4 = raw_load(p5, 0, descr=number); goto end(i4)
        block numbers; i6 = int_invert(i2); i7 = {COLLECT}; i8 = int_add(i6, i2); goto end(i8)
        block end [i9]; i10 = {COLLECT}; keepalive(pfirst); finish(i9)",
        node("first", "0"),
        node("5", "77"),
    )));
    for settings in modes() {
        on_heap(settings, |world| {
            collect_on_every_call(world);
            let function = world.root(&text);
            assert_eq!([1, 0].map(|path| world.run(&function, &[path]).1[0]), [77, u64::MAX]);
        });
    }
}

#[test]
fn an_object_that_may_have_grown_old_gets_its_barrier() {
    let (old, young) = (node("0", "0"), node("1", "77"));
    let store = "raw_store(p0, 0, p1, descr=next)";
    for body in [
        format!(
            "{old}raw_store(p0, 0, p0, descr=next); branch(i0) aging, last; block aging; i2 = {COLLECT}; goto last; block last; {young}{store}; finish(p0)"
        ),
        format!(
            "{old}i2 = {COLLECT}; {young}branch(i0) last, other; block other; {store}; goto last; block last; {store}; finish(p0)"
        ),
    ] {
        on_heap(plain(), |world| {
            collect_on_every_call(world);
            let text = typed(&lines(&format!("function [i0]; {body}")));
            let holder = world.run(&world.root(&text), &[1]).1[0];
            scrub();
            holloway_gc::collect_step();
            let held = host().load(std::hint::black_box(holder), Scalar::Ref);
            assert!(!holloway_gc::is_young(held as usize), "{body}");
            assert_eq!(host().load(held + 8, Scalar::I64), 77);
        });
    }
}

#[test]
fn a_field_that_only_one_path_sets_is_cleared() {
    let text = typed(&lines(&format!(
        "function [i0]; {}branch(i0) set, end; block set; raw_store(p0, 0, p0, descr=next); goto end
        block end; p1 = raw_load(p0, 0, descr=next); finish(p1)",
        node("0", "1")
    )));
    on_heap(plain(), |world| {
        let dirty = "[i0]\np1 = new(descr=node)\nraw_store(p1, 0, p1, descr=next)
            i1 = int_sub(i0, 1)\nguard_true(i1) []\njump(i1)";
        world.run(&world.root(&typed(dirty)), &[30_000]);
        assert_eq!(world.run(&world.root(&text), &[0]).1, [0]);
    });
}

#[test]
fn a_constant_moves_while_an_edge_or_a_later_block_wants_it() {
    on_heap(plain(), |world| {
        #[inline(never)]
        fn holder(world: &crate::world::World) -> crate::world::Code {
            let maker = world.root(&typed(&format!("[]\n{}finish(p0)", node("0", "77"))));
            let address = world.run(&maker, &[]).1[0];
            world.root(&typed(&lines(&format!(
                "function [i0]; branch(i0) next({address}:ref), next(null)
                block next [p1]; i2 = {COLLECT}; goto end
                block end; i3 = ptr_eq(p1, {address}:ref); i4 = raw_load({address}:ref, 0, descr=number)
                finish(i3, i4)"
            ))))
        }
        let function = holder(world);
        scrub();
        collect_on_every_call(world);
        assert_eq!(world.run(&function, &[1]).1, [1, 77]);
        litter(world, 30_000);
        assert_eq!(world.run(&function, &[0]).1, [0, 77]);
    });
}
