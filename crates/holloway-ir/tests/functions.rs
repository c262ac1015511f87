//! Functions that are built through the arenas, which can go wrong in ways that text cannot.

use holloway_ir::{Block, Cfg, Descrs, Detail, Fault, Opcode, Operand, Trace, Type, Value, verify};

fn fault(function: &Trace) -> (Option<Block>, Fault) {
    let error = verify(function, &Descrs::default()).expect_err("it is malformed");
    (error.block, error.fault)
}

fn finish(function: &mut Trace, values: &[Operand]) {
    function.push(Opcode::Finish, None, values, Detail::None);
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
    finish(&mut function, &[]);
    let _ = function.open(unreached, &[]);
    function.goto((unopened, &[]));
    verify(&function, &Descrs::default()).unwrap();
    function.push(Opcode::JitDebug, None, &[], Detail::None);
    assert_eq!(fault(&function), (None, "stands outside every block".into()));
}

#[test]
fn arranging_puts_dominators_first_and_renames_every_use() {
    let mut function = Trace::function();
    let input = function.input(Type::I64);
    let [last, middle] = [(); 2].map(|()| function.new_block());
    function.goto((middle, &[input.into()]));
    // The parameter of `middle`, which is opened second.
    let param = Value::at(6);
    let _ = function.open(last, &[]);
    let exit = function.snapshot(None, 0, &[param.into()]);
    function.push(Opcode::GuardTrue, None, &[input.into()], Detail::Exit(exit));
    finish(&mut function, &[param.into()]);
    assert!(function.open(middle, &[Type::I64]).eq([param]));
    function.goto((last, &[]));
    assert_eq!(
        fault(&function),
        (Some(last), "must stand after the blocks that dominate it".into())
    );

    let cfg = Cfg::new(&function);
    let origins = function.arrange(&cfg).expect("a block has to move");
    verify(&function, &Descrs::default()).unwrap();
    let moved = function.params(middle).next().unwrap();
    assert_eq!(origins[moved.index()], param);
    assert_eq!(function.args(function.terminator(last)), [moved.into()]);
    assert_eq!(function.frame_values(exit), [moved.into()]);
    assert_eq!(function.arrange(&cfg), None);
}
