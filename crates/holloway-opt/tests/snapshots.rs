//! What trace text does not show: how exits share their parts, and where constants are kept.

use std::fmt::Write;

use holloway_ir::text::{Placeholders, parse};
use holloway_ir::{Descrs, Detail, Opcode, SnapshotId, Target, Trace, Type};
use holloway_opt::{Passes, optimise};

#[test]
fn exits_keep_their_frames_and_share_their_callers() {
    let mut trace = Trace::default();
    let [a, b] = [Type::I64; 2].map(|ty| trace.input(ty).into());
    let caller = trace.snapshot(None, 10, &[a, b, a]);
    for (position, tested) in [(1, a), (2, b)] {
        let exit = trace.snapshot(Some(caller), position, &[tested]);
        trace.push(Opcode::GuardTrue, None, &[tested], Detail::Exit(exit));
    }
    trace.push(Opcode::Finish, None, &[], Detail::None);

    let result = optimise(&trace, &Descrs::default(), Passes::ALL, None).trace;
    let shape = |frame: SnapshotId| (result[frame].position, result.frame_values(frame).len());
    let frames: Vec<_> = result.guards().map(|(_, exit)| result.frames(exit)).collect();
    let shapes: Vec<Vec<_>> =
        frames.iter().map(|f| f.iter().copied().map(shape).collect()).collect();
    assert_eq!(shapes, [[(10, 3), (1, 1)], [(10, 3), (2, 1)]]);
    assert_eq!(frames[0][0], frames[1][0]);
}

#[test]
fn deep_virtual_frames_cost_one_deferred_store_for_each_change() {
    const FRAMES: usize = 5;
    const SLOTS: usize = 20;
    const GUARDS: usize = 100;
    let mut text = String::from(
        "object frame = 8 header=0x90 items=8 length=0\nmemory slot = i64 scale=8 offset=8\n[i0]\n",
    );
    for frame in 0..FRAMES {
        writeln!(text, "p{frame} = new_array({SLOTS}, descr=frame)").unwrap();
        for slot in 0..SLOTS {
            writeln!(text, "raw_store(p{frame}, {slot}, {slot}, descr=slot)").unwrap();
        }
    }
    for n in 0..GUARDS {
        writeln!(text, "i{} = int_mul(i{n}, i{n})", n + 1).unwrap();
        writeln!(text, "raw_store(p4, 3, i{}, descr=slot)", n + 1).unwrap();
        writeln!(text, "guard_true(i{}) [p0, p1, p2, p3, p4]", n + 1).unwrap();
    }
    let module = parse(&(text + "finish()"), &mut Placeholders::default()).unwrap();

    let result = optimise(&module.root, &module.descrs, Passes::ALL, None).trace;
    let stores = result.values().filter(|&at| result[at].opcode == Opcode::Store);
    assert_eq!(stores.count(), FRAMES * SLOTS - 1 + GUARDS);
    assert_eq!(result.group_count(), FRAMES - 1 + GUARDS);
    let delivered: Vec<_> =
        result.guards().map(|(_, exit)| result.exit_inputs(exit).len()).collect();
    assert_eq!(delivered, [1; GUARDS]);
}

#[test]
fn later_traces_get_the_addresses_that_objects_have_moved_to() {
    let text = "speculative
        memory field = ref offset=8 immutable
        [p0, i1]
        guard_class(p0, 0x1000:ref) [p0, i1]
        p2 = raw_load_r(p0, 0, descr=field)
        guard_value(p2, 0x2000:ref) [p0, i1]
        i3 = int_mul(i1, i1)
        guard_true(i3) [p0, i3]
        i4 = ptr_ne(p0, 0x3000:ref)
        guard_true(i4) [p0, i3]
        jump(p0, i3) [p0, i3]
        bridge 2 [p0, i1]
        guard_false(i1) [p0, i1]
        jump(p0, 1) [p0, i1]";
    let module = parse(text, &mut Placeholders::default()).unwrap();
    let mut root = optimise(&module.root, &module.descrs, Passes::ALL, None);
    root.relocate(|address| address + 0x10);
    let addresses = |trace: &Trace| {
        let operands = trace.values().flat_map(|at| trace.args(at).to_vec());
        let constants = operands.filter_map(|operand| trace.constant(operand));
        let references = constants.filter(|it| it.ty() == Type::Ref && it.bits() != 0);
        references.map(|it| it.bits()).collect::<Vec<_>>()
    };

    assert_eq!(addresses(&root.trace), [0x1010, 0x2010, 0x3010]);
    let (opening, _) = root.open_bridge(root.trace.guards().nth(2).unwrap().0);
    assert_eq!(addresses(&opening), [0x2010, 0x1010]);
    let bridge = optimise(&module.bridges[0].trace, &module.descrs, Passes::ALL, Some(&root)).trace;
    assert_eq!((bridge.target, addresses(&bridge)), (Target::Label, vec![0x1010, 0x2010, 0x3010]));
}
