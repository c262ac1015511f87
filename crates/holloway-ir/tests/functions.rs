//! Functions that are built through the arenas, which can go wrong in ways that text cannot.

use holloway_ir::{Block, Cfg, Descrs, Detail, Fault, Opcode, Trace, verify};

fn fault(function: &Trace) -> (Option<Block>, Fault) {
    let error = verify(function, &Descrs::default()).expect_err("it is malformed");
    (error.block, error.fault)
}

fn finish(function: &mut Trace) {
    function.push(Opcode::Finish, None, &[], Detail::None);
    function.close();
}

#[test]
fn a_block_must_be_opened_and_ended_if_it_is_reached() {
    let mut function = Trace::function();
    assert_eq!(fault(&function), (Some(Block::ENTRY), Fault::NoTerminator));
    let [next, unreached, unopened] = [(); 3].map(|()| function.new_block());
    function.goto((next, &[]));
    assert_eq!(fault(&function), (Some(Block::ENTRY), Fault::Unfilled(next)));
    let _ = function.open(next, &[]);
    assert_eq!(fault(&function), (Some(next), Fault::NoTerminator));
    finish(&mut function);
    let _ = function.open(unreached, &[]);
    function.goto((unopened, &[]));
    verify(&function, &Descrs::default()).unwrap();
    function.push(Opcode::JitDebug, None, &[], Detail::None);
    assert_eq!(fault(&function), (None, "stands outside every block".into()));
}

#[test]
fn a_block_must_stand_after_its_dominators() {
    let mut function = Trace::function();
    let [unreached, last, middle] = [(); 3].map(|()| function.new_block());
    function.goto((middle, &[]));
    let _ = function.open(last, &[]);
    finish(&mut function);
    let _ = function.open(middle, &[]);
    function.goto((last, &[]));
    let misplaced = "must stand after the blocks that dominate it";
    assert_eq!(fault(&function), (Some(last), misplaced.into()));
    let order = Cfg::new(&function).dominators_first(function.blocks());
    assert_eq!(order, [Block::ENTRY, middle, last, unreached]);
}
