//! The GC rewrite for functions, and for other layouts than x86-64's. The `holloway` command's file
//! tests show the rest.

use holloway_backend::rewrite::{Layout, Nursery, is_needed, rewrite};
use holloway_ir::text::{Module, Placeholders, parse, print};
use holloway_ir::{Descrs, Opcode, verify};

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

/// How often an operation is in a function, once that has been rewritten.
fn count(opcode: Opcode, function: &str) -> usize {
    let source = module(&format!(
        "object box = 8 traced=[0:ref]\ninstance young = box\nmemory link = ref barrier
        memory item = i64 scale=24\ncall collect = c () collects\nfunction [i0, p0]\n{}",
        function.replace("; ", "\n")
    ));
    let mut descrs = Descrs::default();
    let root = rewrite(&source.root, &source.descrs, &Layout::x86_64(NURSERY), &mut descrs).trace;
    verify(&root, &descrs).unwrap();
    root.values().filter(|&at| root[at].opcode == opcode).count()
}

const STORE: &str = "raw_store(p0, 0, p0, descr=link)";
const COLLECT: &str = "call(8, descr=collect)";

/// A function that does `first`, then `left` or `right`, and then `last`.
fn diamond([first, left, right, last]: [&str; 4]) -> String {
    format!(
        "{first}; branch(i0) left, right; block left; {left}; goto join; block right; {right}
        goto join; block join; {last}; finish()"
    )
}

#[test]
fn a_barrier_serves_the_blocks_that_it_dominates_until_any_path_may_collect() {
    for (parts, barriers) in [
        ([STORE, STORE, STORE, STORE], 1),
        (["", STORE, STORE, ""], 2),
        (["", STORE, "", STORE], 2),
        (["", "", STORE, STORE], 2),
        ([STORE, COLLECT, STORE, ""], 1),
        ([STORE, COLLECT, "", STORE], 2),
        ([STORE, "", "p1 = new(descr=box)", STORE], 2),
    ] {
        assert_eq!(count(Opcode::Barrier, &diamond(parts)), barriers, "{parts:?}");
    }
}

#[test]
fn an_object_is_young_until_any_path_may_collect() {
    let (new, fill) = ("p1 = new(descr=box)", "raw_store(p1, 0, p0, descr=link)");
    let round = |body| {
        format!(
            "{new}; goto again; block again; {body}; branch(i0) again, end; block end; finish()"
        )
    };
    for (function, barriers) in [
        (diamond([new, fill, fill, fill]), 0),
        (diamond([new, COLLECT, fill, ""]), 0),
        (diamond([new, COLLECT, "", fill]), 1),
        (round(format!("{fill}; {COLLECT}")), 1),
    ] {
        assert_eq!(count(Opcode::Barrier, &function), barriers, "{function}");
    }
}

#[test]
fn bumps_and_their_clearing_end_with_the_block() {
    let parts =
        ["p1 = new(descr=box)", "raw_store(p1, 0, p0, descr=link); p2 = new(descr=box)", "", ""];
    let counts = [Opcode::MallocNursery, Opcode::ZeroArray].map(|it| count(it, &diamond(parts)));
    assert_eq!(counts, [2, 2]);
}

#[test]
fn a_constant_or_a_product_is_used_again_only_where_it_was_surely_made() {
    let (keep, scale) =
        ("raw_store(p0, 0, @young, descr=link)", "raw_store(p0, i0, 1, descr=item)");
    assert_eq!(count(Opcode::LoadFromGcTable, &diamond([keep, keep, keep, keep])), 1);
    assert_eq!(count(Opcode::LoadFromGcTable, &diamond(["", keep, keep, keep])), 3);
    assert_eq!(count(Opcode::LoadFromGcTable, "goto end(@young); block end [p1]; finish(p1)"), 1);
    assert_eq!(count(Opcode::IntMul, &diamond(["", scale, scale, scale])), 3);
}
