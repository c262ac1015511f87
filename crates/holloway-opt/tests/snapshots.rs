//! The shape of snapshots, which trace text does not show.

use holloway_ir::{Descrs, Detail, Opcode, SnapshotId, Trace, Type};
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
