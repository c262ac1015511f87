//! The GC rewrite for other layouts than x86-64's, which the `holloway` command's file tests show.

use holloway_backend::rewrite::{Layout, Nursery, is_needed, rewrite};
use holloway_ir::text::{Module, Placeholders, parse, print};
use holloway_ir::{Descrs, verify};

const NURSERY: Option<Nursery> = Some(Nursery {
    object_limit: 1024,
    barrier_reach: 64,
    can_move: &|address| Placeholders::YOUNG.contains(&address),
});

fn module(text: &str) -> Module {
    parse(text, &mut Placeholders::default()).unwrap()
}

/// The lowered text, from its first memory descriptor on.
fn lowered(text: &str, layout: &Layout) -> String {
    let (source, mut descrs) = (module(text), Descrs::default());
    let root = rewrite(&source.root, &source.descrs, layout, &mut descrs).trace;
    verify(&root, &descrs).unwrap();
    let text = print(&Module { descrs, root, ..source });
    text[text.find("memory").unwrap()..].to_owned()
}

#[test]
fn a_tag_is_widened_in_the_order_of_the_target() {
    let text = "object slot = 16 header=0x40 traced=[0:u8, 1:u8]
        memory tag = u8 traced
        []
        p0 = new(descr=slot)
        raw_store(p0, 1, 3, descr=tag)
        finish(p0)";
    let little = Layout::x86_64(NURSERY);
    let big = Layout { is_big_endian: true, ..little };
    for (layout, bytes) in [(little, i64::from_le_bytes as fn(_) -> _), (big, i64::from_be_bytes)] {
        let store = format!("raw_store(p0, 0, {}, descr=d0)", bytes([0, 3, 0, 0, 0, 0, 0, 0]));
        let text = lowered(text, &layout);
        assert!(text.contains(&store) && !text.contains("zero_array"), "{text}");
    }
}

#[test]
fn narrow_pointers_and_no_scales() {
    let text = "object refs = 8 header=0x40 items=4 length=0 traced_items
        memory item = ref scale=4 offset=8 barrier
        [p0, i1]
        p2 = new_array(3, descr=refs)
        raw_store(p2, 0, p0, descr=item)
        raw_store(p2, 1, p0, descr=item)
        raw_store(p0, i1, p2, descr=item)
        finish()";
    let expected = "\
memory d0 = i32 traced
memory d1 = ref traced
memory d2 = ref offset=8 traced

[p0, i1]
p2 = call_malloc_nursery(32:i32)
zero_array(p2, 16:i32, 8:i32)
raw_store(p2, -8:i32, 64:i32, descr=d0)
raw_store(p2, 0:i32, 3:i32, descr=d0)
raw_store(p2, 8:i32, p0, descr=d1)
raw_store(p2, 12:i32, p0, descr=d1)
i3 = int_truncate(i1)
i4 = int_lshift_32(i3, 2)
cond_call_gc_wb_array(p0, i4, descr=d2)
raw_store(p0, i4, p2, descr=d2)
finish()
";
    let layout = Layout { pointer_size: 4, scales: &[1], ..Layout::x86_64(NURSERY) };
    assert_eq!(lowered(text, &layout), expected);
}

#[test]
fn only_what_runs_and_touches_the_heap_needs_it() {
    let declarations = "object box = 8\ninstance young = box\ninstance fixed = box old
        memory traced = ref traced\nmemory barrier = ref barrier";
    for (line, expected) in [
        ("raw_store(p0, 0, @fixed, descr=traced)", false),
        ("deferred p1 = new(descr=box)", false),
        ("raw_store(p0, 0, @young, descr=traced)", true),
        ("raw_store(p0, 0, p0, descr=barrier)", true),
        ("p1 = new(descr=box)", true),
    ] {
        let Module { root, descrs, .. } =
            module(&format!("{declarations}\n[p0]\n{line}\nfinish()"));
        assert_eq!(is_needed(&root, &descrs, &Layout::x86_64(NURSERY)), expected, "{line}");
    }
}
