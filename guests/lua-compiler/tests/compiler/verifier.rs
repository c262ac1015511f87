//! Code that the compiler would never make.

use std::sync::Arc;

use holloway_lua_compiler::Op::*;
use holloway_lua_compiler::{
    Arguments, Capture, Constant, Function, Op, Results, Template, dump, undump,
};

const NONE: Arguments = Arguments { count: 0, spreads: false };
const LIST: Arguments = Arguments { count: 1, spreads: true };
const END: Op = Return { first: 0, values: NONE };

/// It has a parameter in register 1, varargs in 2, and registers up to 8.
fn function(ops: &[Op]) -> Function {
    Function {
        ops: ops.to_vec(),
        names: Vec::new(),
        constants: vec![Constant::Boolean(true), Constant::Integer(1)],
        templates: Vec::new(),
        children: Vec::new(),
        captures: Vec::new(),
        parameters: 1,
        has_varargs: true,
        frame_size: 9,
        first_line: 0,
        last_line: 0,
        debug: None,
    }
}

#[track_caller]
fn check(function: Function, refusal: &str) {
    let error = undump(&dump(&function, false), b"=x")
        .map(|_| ())
        .expect_err(&format!("{:?} loads", function.ops));
    assert_eq!(
        error.to_string(),
        format!("x: bad binary format ({refusal})"),
        "{:?}",
        function.ops
    );
}

#[test]
fn operands_are_in_range() {
    for op in [
        Move { to: 9, from: 1 },
        Op::Constant { to: 1, constant: 2 },
        AddConstant { to: 1, left: 1, constant: 0 },
        GetUpvalue { to: 1, upvalue: 0 },
        GetField { to: 1, table: 1, name: 0 },
        Closure { to: 1, child: 0 },
        NewTable { to: 1, template: 0 },
        Nil { to: 3, count: 7 },
        Concat { first: 1, count: 1 },
        Call { base: 8, arguments: NONE, results: Results(2) },
        Return { first: 1, values: Arguments { count: 0, spreads: true } },
    ] {
        check(function(&[END, op, END]), "invalid operand");
    }
}

#[test]
fn control_stays_in_the_code_and_loops_poll() {
    check(function(&[]), "code has no end");
    check(function(&[Move { to: 1, from: 1 }]), "code has no end");
    for op in [
        Jump { offset: 1 },
        Jump { offset: -1 },
        Repeat { live: 2, offset: -2 },
        Repeat { live: 2, offset: 0 },
    ] {
        check(function(&[op, END]), "invalid jump");
    }
    for op in [
        ForPrepare { base: 3, offset: 0 },
        IteratePrepare { base: 3, offset: 0 },
        Iterate { base: 3, variables: 1 },
        IterateLoop { base: 3, variables: 1, offset: -1 },
        TailCall { base: 3, arguments: NONE },
    ] {
        check(function(&[op, END]), "unpaired instruction");
    }
}

#[test]
fn registers_hold_what_they_are_taken_for() {
    let (nils, spread) = (Nil { to: 3, count: 4 }, Varargs { to: 3, results: Results::ALL });
    let (iterate, close) = (Iterate { base: 3, variables: 1 }, Close { local: 6 });
    let cases: &[&[Op]] = &[
        &[Move { to: 0, from: 1 }],
        &[Move { to: 1, from: 2 }],
        &[Call { base: 1, arguments: NONE, results: Results(0) }],
        &[ReturnOne { from: 3 }],
        &[GetCell { to: 3, cell: 1 }],
        &[NewCell { local: 1 }, ReturnOne { from: 1 }],
        &[
            JumpIf { test: 1, when: true, offset: 1 },
            NewCell { local: 1 },
            GetCell { to: 3, cell: 1 },
        ],
        &[nils, Move { to: 1, from: 3 }, Repeat { live: 2, offset: -2 }],
        &[spread, ReturnOne { from: 3 }],
        &[spread, Jump { offset: 0 }, Return { first: 3, values: LIST }],
        &[Return { first: 1, values: LIST }],
        &[nils, SetList { table: 3, items: NONE, start: 0 }],
        &[MarkClose { local: 1 }],
        &[Close { local: 1 }],
        &[MarkClose { local: 1 }, Nil { to: 1, count: 1 }, Close { local: 1 }],
        &[nils, ForLoop { base: 3, step: 0, offset: -1 }],
        &[nils, ForPrepare { base: 3, offset: 1 }, ForLoop { base: 3, step: 1, offset: -1 }],
        &[
            nils,
            IteratePrepare { base: 3, offset: 1 },
            Move { to: 1, from: 6 },
            iterate,
            IterateLoop { base: 3, variables: 1, offset: -3 },
            close,
        ],
    ];
    for ops in cases {
        check(function(&[ops, &[END][..]].concat()), "invalid use of a register");
    }
}

#[test]
fn the_parts_of_a_function_agree() {
    let parent = |child| Function {
        children: vec![Arc::new(child)],
        ..function(&[Closure { to: 3, child: 0 }, END])
    };
    let capturing = |capture| parent(Function { captures: vec![capture], ..function(&[END]) });
    check(capturing(Capture::Upvalue(0)), "invalid upvalue");
    check(capturing(Capture::Local(1)), "invalid use of a register");
    check(parent(Function { frame_size: 2, ..function(&[END]) }), "invalid frame");
    check((0..201).fold(function(&[END]), |child, _| parent(child)), "malformed chunk");
    let templates = vec![Template { names: Vec::new(), items: u32::MAX }];
    check(Function { templates, ..function(&[END]) }, "invalid table constructor");
    let debug = Arc::into_inner(crate::compiled("a()")).unwrap().debug;
    check(Function { debug, ..function(&[END]) }, "invalid debug information");
}
