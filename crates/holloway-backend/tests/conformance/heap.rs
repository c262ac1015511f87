//! Allocation, clearing and barriers, on the real heap.

use std::rc::Rc;

use holloway_backend::{BackendError, Linkage};
use holloway_gc::{Handle, Settings, Trace, Tracer, TypeInfo};
use holloway_ir::Scalar;
use holloway_ir::eval::Host;

use crate::roots::{collect_on_every_call, scrub};
use crate::world::World;
use crate::{WORD, host, parse};

#[repr(transparent)]
struct Link(usize);

// SAFETY: a link is null or a reference.
unsafe impl Trace for Link {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        // SAFETY: likewise.
        unsafe { tracer.reference::<u8>((&raw mut self.0).cast()) }
    }
}

/// It lies at the same offset on every target.
#[repr(align(8))]
struct Number(#[expect(dead_code, reason = "only traces read it")] u64);

#[repr(C)]
struct Node {
    next: Link,
    number: Number,
}

// SAFETY: it traces its one reference.
unsafe impl Trace for Node {
    const HOLDS_REFERENCES: bool = true;

    fn trace(&mut self, tracer: &mut Tracer) {
        self.next.trace(tracer);
    }
}

/// Puts the declarations of the tests' types before a trace.
pub fn typed(trace: &str) -> String {
    let node = const { &TypeInfo::of::<Node>() }.header();
    let links = const { &TypeInfo::array::<Link, ()>() }.header();
    let triples = const { &TypeInfo::array::<[u8; 3], ()>() }.header();
    format!(
        "object node = 16 header={node} traced=[0:ref]
        object links = {WORD} header={links} items={WORD} length=0 traced_items
        object triples = {WORD} header={triples} items=3 length=0 cleared
        memory next = ref barrier
        memory number = i64 offset=8
        memory item = ref scale={WORD} offset={WORD} barrier
        call native = packed (i64) -> (i64) collects
        {trace}"
    )
}

/// Operations that make node `p{name}`.
pub fn node(name: &str, number: &str) -> String {
    format!("p{name} = new(descr=node)\nraw_store(p{name}, 0, {number}, descr=number)\n")
}

/// Fills the free parts of the nursery with bytes that are not zero.
pub fn litter(world: &World, nodes: u64) {
    let text = format!("[i0]\n{}i1 = int_sub(i0, 1)\nguard_true(i1) []\njump(i1)", node("1", "-1"));
    world.run(&world.root(&typed(&text)), &[nodes]);
}

const SMALL: usize = 256 << 10;

/// A heap whose collections come only when it is full, or on request.
pub fn plain() -> Settings {
    // An emulator pays for each page that a heap reserves.
    Settings { nursery: SMALL, limit: 256 << 20, ..Settings::default() }
}

/// A heap that collects at each allocation, and poisons what it frees.
pub fn stressed() -> Settings {
    Settings { stress: 1, ..plain() }
}

pub fn modes() -> [Settings; 4] {
    [plain(), stressed(), Settings { nursery: 0, ..plain() }, Settings { nursery: 0, ..stressed() }]
}

/// Runs a test on a thread of its own, so that its heap is new and its stack holds nothing stale.
pub fn on_heap(settings: Settings, test: impl FnOnce(&Rc<World>) + Send) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name(format!("{settings:?}")).stack_size(16 << 20);
        let body = || {
            let _heap = Handle::new(settings);
            test(&World::new());
        };
        thread.spawn_scoped(scope, body).unwrap();
    });
}

#[test]
fn a_bump_keeps_every_register() {
    let list = |name: &str, count| (0..count).map(|n| format!("{name}{n}")).collect::<Vec<_>>();
    let kept = [list("p", 6), list("i", 7), list("f", 15)].concat().join(", ");
    let passed = [list("i", 7), list("f", 15)].concat().join(", ");
    let made: String = (0..6).map(|n| node(&n.to_string(), &format!("{}", 50 + n))).collect();
    let read: String =
        (0..6).map(|n| format!("in{n} = raw_load(p{n}, 0, descr=number)\n")).collect();
    let text = typed(&format!(
        "[icount, {passed}]\n{made}label(icount, {kept})\n{}{read}ileft = int_sub(icount, 1)
        guard_true(ileft) [{passed}, {}]\nraw_store(p0, 0, pnew, descr=next)\njump(ileft, {kept})",
        node("new", "icount"),
        list("in", 6).join(", "),
    ));
    for settings in modes() {
        on_heap(settings, |world| {
            let trips = if settings.stress == 0 { 400_000 } else { 20 };
            let args: Vec<u64> = [trips].into_iter().chain(28..50).collect();
            assert_eq!(world.run(&world.root(&text), &args), (Some(0), (28..56).collect()));
            let statistics = holloway_gc::statistics();
            assert!(statistics.minor_collections + statistics.major_collections > 0);
        });
    }
}

#[test]
fn arrays_of_any_length_are_made_and_cleared() {
    // The second array shows that the first has all of its room.
    let text = typed(
        "[i0]\np1 = new_array(i0, descr=TYPE)\nguard_nonnull(p1) []
        p2 = new_array(1, descr=links)\nraw_store(p2, 0, p1, descr=item)\nfinish(p1, p2)",
    );
    for settings in modes() {
        on_heap(settings, |world| {
            litter(world, if settings.stress == 0 { 30_000 } else { 3 });
            for (ty, size) in [("links", WORD), ("triples", 3)] {
                let text = text.replace("TYPE", ty);
                let variable = world.root(&text);
                for length in (0..12).chain([31, 33, 1000, 16_382, 16_383, 43_685, 43_686]) {
                    let constant = text.replace("new_array(i0", &format!("new_array({length}"));
                    for code in [&variable, &world.root(&constant)] {
                        let (None, made) = world.run(code, &[length]) else { panic!("no array") };
                        assert_eq!(host().load(made[0], Scalar::Ref), length);
                        assert_eq!(host().load(made[1] + WORD, Scalar::Ref), made[0]);
                        let mut bytes = made[0] + WORD..made[0] + WORD + size * length;
                        assert!(bytes.all(|byte| host().load(byte, Scalar::U8) == 0), "{length}");
                    }
                }
                for length in [1 << 40, 1 << 61, u64::MAX] {
                    assert_eq!(world.run(&variable, &[length]), (Some(0), vec![]));
                }
            }
        });
    }
}

#[test]
fn clearing_touches_just_its_bytes() {
    let world = World::new();
    for bytes in (0..40).chain([255, 256, 257]) {
        for operands in [format!("3, {bytes}"), "i1, i2".into()] {
            let root =
                world.root(&format!("[p0, i1:i32, i2]\nzero_array(p0, {operands})\nfinish()"));
            let mut buffer = [1_u8; 300];
            world.run(&root, &[buffer.as_mut_ptr().expose_provenance() as u64, 3, bytes as u64]);
            assert_eq!(buffer, std::array::from_fn(|at| !(3..3 + bytes).contains(&at) as u8));
        }
    }
}

#[test]
fn each_barrier_keeps_a_young_object_that_only_an_old_one_holds() {
    let stores = [
        (1, "raw_store(p0, 1, p1, descr=item)"),
        (30_000, "raw_store(p0, i0, p1, descr=item)"),
        (
            30_000,
            "pfrom = new_array(100, descr=links)\nraw_store(pfrom, 99, p1, descr=item)
            ito = int_sub(i0, 99)\ncopy_items(p0, ito, pfrom, 0, 100, descr=item)",
        ),
    ];
    for (index, store) in stores {
        let text = typed(&format!(
            "[i0]\np0 = new_array(40000, descr=links)\ni1 = call(NATIVE, 0, descr=native)
            {}{store}\nfinish(p0)",
            node("1", "77")
        ));
        on_heap(plain(), |world| {
            collect_on_every_call(world);
            let array = world.run(&world.root(&text), &[index]).1[0];
            scrub();
            holloway_gc::collect_step();
            let item = host().load(std::hint::black_box(array) + WORD * (1 + index), Scalar::Ref);
            assert!(!holloway_gc::is_young(item as usize), "{store}");
            assert_eq!(host().load(item + 8, Scalar::I64), 77);
        });
    }
}

#[test]
fn a_bump_that_the_nursery_cannot_give_is_refused() {
    for (nursery, bytes) in [(0, 16), (SMALL, 20), (SMALL, 1 << 30)] {
        on_heap(Settings { nursery, ..plain() }, |world| {
            let module = parse(&format!("[]\np0 = call_malloc_nursery({bytes})\nfinish()"));
            let outcome = world.backend.compile(&module.root, &module.descrs, Linkage::default());
            assert!(matches!(outcome, Err(BackendError::BadBump(_))));
        });
    }
}

#[test]
fn the_host_allocates_without_collecting() {
    on_heap(stressed(), |_| {
        let module = parse(&typed(&format!("[]\n{}{}finish(p0)", node("0", "5"), node("1", "6"))));
        let outcome =
            holloway_ir::eval::run(&module.root, &module.descrs, &mut host(), &[], &mut 100);
        assert_eq!(host().load(crate::words(&outcome)[0] + 8, Scalar::I64), 5);
        assert_eq!(holloway_gc::statistics().minor_collections, 0);
        assert!(host().interrupts(holloway_ir::Opcode::GuardNoPoll));
    });
}
