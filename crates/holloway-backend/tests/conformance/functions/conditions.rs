//! Branches on comparisons, and what may be folded from one block into another.

use holloway_backend::Features;
use holloway_backend::nominate::Loops;
use holloway_ir::{Const, Descrs, Detail, Opcode, Type};

use super::{Listing, agree};
use crate::{Builder, Compiled, Place, backend, edges, product, words};

/// A function that branches on a comparison. Either edge may be the one that falls through.
fn branching(
    builder: &mut Builder,
    opcode: Opcode,
    values: &[Const],
    is_cold: bool,
) -> holloway_ir::Trace {
    let (args, kept) = (builder.operands(values), builder.bystanders());
    let function = &mut builder.trace;
    function.become_function();
    let outcome = function.push(opcode, Some(Type::I32), &args, Detail::None);
    let [yes, no] = [(); 2].map(|()| function.new_block());
    function.branch(outcome.into(), (yes, &[]), (no, &[]));
    for (block, results) in [(yes, &kept[..]), (no, &[])] {
        let _ = function.open(block, &[]);
        let number = function.intern(Const::int(Type::I32, block.index() as i64));
        function.push(Opcode::Finish, None, &[results, &[number]].concat(), Detail::None);
        function.close();
    }
    is_cold.then(|| function.set_cold(yes));
    function.clone()
}

#[test]
fn a_branch_decides_every_comparison_wherever_its_operands_are() {
    use Place::{Constant, Register, Slot};
    let (backends, mut rng) =
        ([Features::NONE, Features::ALL].map(backend), fastrand::Rng::with_seed(1));
    for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.is_comparison()) {
        let params = opcode.info().params;
        for ty in Type::ALL.into_iter().filter(|&ty| params[0].admits(ty)) {
            let mut rows = product(vec![edges(ty); params.len()]);
            let placings =
                [[Register; 2], [Register; 2], [Slot; 2], [Slot, Constant], [Constant, Register]];
            for (round, places) in placings.into_iter().enumerate() {
                rng.shuffle(&mut rows);
                let places = &places[..params.len()];
                let mut builder =
                    Builder::new(&places.iter().map(|&it| (ty, it)).collect::<Vec<_>>());
                let function = branching(&mut builder, opcode, &rows[0], round % 2 == 1);
                let backend = &backends[(round + opcode as usize) % 2];
                let compiled = Compiled::new(backend, function, Descrs::default());
                let tried = rows.iter().take(if round < 2 { rows.len() } else { 30 });
                tried.for_each(|row| _ = compiled.agree(&builder.args(row)));
            }
        }
    }
}

#[test]
fn a_branch_tests_all_of_a_value_and_no_more() {
    for tested in [
        "same_as(i0)",
        "int_truncate(i0)",
        "int_and(i0, 0x100000000)",
        "int_and(i0, 6)",
        "int_lt(i0, 0)",
        "same_as(0)",
    ] {
        let text = format!(
            "function [i0]; i1 = {tested}; branch(i1) end(1), end(0); block end [i2]; finish(i2)"
        );
        agree(&text, edges(Type::I64).iter().map(|it| [it.bits()]).chain([[1 << 32]]));
    }
}

#[test]
fn a_comparison_stays_in_the_flags_even_from_an_earlier_block() {
    let text = "function [i0:i32, i1:i32]; i2:i32 = int_lt_32(i0, i1); goto test
        block test; branch(i2) yes, no; block yes; finish(i0); block no; finish(i1)";
    agree(text, [[1, 2], [2, 1]]);
    for listing in Listing::all(text, &mut Loops::default()) {
        assert_eq!(listing.of(&[Opcode::IntLt]).count(), 0, "{listing}");
        let own = listing.of(&[Opcode::Branch]).filter(|line| line.reason.is_none());
        assert!(own.count() <= 2, "{listing}");
    }
}

#[test]
fn flags_do_not_outlive_a_join() {
    // On one way in, the flags still speak of the tested value. On the other they do not.
    let text = "function [i0:i32, i1:i32]; branch(i1) change, test(i0)
        block change; i2 = int_sub_32(i0, i1); goto test(i2)
        block test [i3:i32]; branch(i3) end(1), end(0); block end [i4]; finish(i4)";
    let outcomes = agree(text, [[5, 0], [0, 0], [5, 5], [5, 4]]);
    assert_eq!(outcomes.iter().map(|it| words(it)[0]).collect::<Vec<_>>(), [1, 0, 0, 1]);
}

#[test]
fn no_work_is_folded_into_a_loop() {
    let text = "memory word = i32; function [p0, i1:i32, i2:i32, f3]
        i4:i32 = float_eq(f3, 1.0); i5 = int_mul_32(i1, i2); i6 = int_lshift_32(i2, 2)
        i7:i32 = raw_load(p0, 0, descr=word); i8 = int_and_32(i1, 12); goto again(0:i32)
        block again [i9:i32]; i10 = int_add_32(i9, i5); i11 = int_add_32(i10, i6); i12 = int_xor_32(i11, i7)
        guard_true(i8) []; branch(i4) again(i12), end; block end; finish(i12)";
    for listing in Listing::all(text, &mut Loops::default()) {
        for opcode in
            [Opcode::FloatEq, Opcode::IntMul, Opcode::IntLshift, Opcode::Load, Opcode::IntAnd]
        {
            assert_ne!(listing.of(&[opcode]).count(), 0, "{opcode:?} in {listing}");
        }
    }
}

#[test]
fn a_load_does_not_move_past_a_store_in_another_block() {
    // The store stands after the sum, both in the text and in the code.
    let text = "memory word = i32; function [p0, i1:i32]; raw_store(p0, 0, 5:i32, descr=word)
        i2:i32 = raw_load(p0, 0, descr=word); branch(i1) sum, store
        block sum; i3 = int_add_32(i1, i2); finish(i3)
        block store cold; raw_store(p0, 0, 100:i32, descr=word); goto sum";
    let mut cell = 0_u32;
    let cell = (&raw mut cell).expose_provenance() as u64;
    assert_eq!(words(&agree(text, [[cell, 1], [cell, 0]])[1]), [5]);
}

#[test]
fn a_failed_check_hands_back_its_operands() {
    let text = "function [i0, i1]; goto again(i0)
        block again [i2]; i3 = int_add_ovf(i2, i1); guard_no_overflow() [i2, i1]; goto again(i3)";
    assert_eq!(words(&agree(text, [[5, 1 << 61]])[0]), [5 + (3 << 61), 1 << 61]);
}
