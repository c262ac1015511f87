//! Graphs of every shape, their layout, and the moves on their edges.

use holloway_backend::nominate::{Loops, NoNominees};
use holloway_backend::{Backend, Features, Options};
use holloway_ir::Opcode;

use super::{Both, Listing, agree, list};
use crate::{backend, words};

#[test]
fn nested_loops_keep_what_only_later_blocks_read() {
    let text = "function [i0, f1, i2]; i3 = int_mul(i2, 7); goto outer(0, 0, f1)
        block outer [i4, i5, f6]; goto inner(0, i5)
        block inner [i7, i8]; i9 = int_mul(i7, i4); i10 = int_add(i8, i9); i11 = int_add(i7, 1)
        i12 = int_le(i11, i4); branch(i12) inner(i11, i10), next
        block next; f13 = float_add(f6, f1); i14 = int_add(i4, 1); i15 = int_lt(i14, i0)
        branch(i15) outer(i14, i10, f13), end
        block end; finish(i10, f13, i3, i7)";
    let outcomes = agree(text, [1, 4].map(|trips| [trips, 0.5_f64.to_bits(), 3]));
    assert_eq!(words(&outcomes[1]), [25, 2.5_f64.to_bits(), 21, 3]);
}

#[test]
fn a_loop_may_be_entered_at_any_of_its_blocks() {
    let block = |name, next, other, change| {
        format!(
            "block {name} [i{name}n, i{name}x]; i{name}y = {change}(i{name}x, i1)
            i{name}m = int_sub(i{name}n, 1); i{name}k = uint_mod(i{name}m, 7)
            switch(i{name}k) 0: end(i{name}y), 3: {other}(i{name}m, i{name}x), else: {next}(i{name}m, i{name}y)\n"
        )
    };
    let text = format!(
        "function [i0, i1, i2]; switch(i2) 0: a(i0, 1), 1: b(i0, 2), else: c(i0, i2)
        {}{}{}block end [i3]; finish(i3, i0, i2)",
        block("a", "b", "c", "int_add"),
        block("b", "c", "a", "int_mul"),
        block("c", "a", "b", "int_xor"),
    );
    agree(&text, (1..8).flat_map(|trips| (0..3).map(move |entry| [trips, 11, entry])));
}

#[test]
fn deep_graphs_need_no_deep_stack() {
    const DEPTH: usize = 2500;
    // Each level is a loop round all the later ones, and has a diamond on the way in.
    let level = |n: usize| {
        let (inner, outer) = (n + 1, n.wrapping_sub(1));
        let leave = if n == 0 { "end".into() } else { format!("latch{outer}") };
        format!(
            "block head{n} [ia{n}]; ib{n} = int_and(ia{n}, 1); branch(ib{n}) odd{n}, head{inner}(ia{n})
            block odd{n}; ic{n} = int_add(ia{n}, 2); goto head{inner}(ic{n})
            block latch{n} [id{n}]; ie{n} = int_eq(id{n}, -1); branch(ie{n}) head{n}(0), {leave}(id{n})\n"
        )
    };
    let text = format!(
        "function [i0]; goto head0(i0); {}block head{DEPTH} [i1]; goto latch{}(i1)
        block end [i2]; finish(i2)",
        (0..DEPTH).map(level).collect::<String>(),
        DEPTH - 1
    );
    let test = move || {
        // With no nominees each level has a slot, all of which the checker would follow through each block.
        let backend = Backend::for_host(Options::default()).unwrap();
        assert_eq!(words(&Both::new(&backend, &text).agree(&[1])), [1 + 2 * DEPTH as u64]);
    };
    std::thread::Builder::new().stack_size(192 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn critical_edges_rotate_more_values_than_there_are_registers() {
    for count in [2, 3, 36] {
        let values = |name: &str, turn: usize| {
            list(0..count, |n| format!("i{name}{0}, f{name}{0}", (n + turn) % count))
        };
        // Each block that the branch leads to has another way in.
        let text = format!(
            "function [i0, {}]; branch(i0) again(i0, {0}), end({})
            block again [i1, {}]; i2 = int_sub(i1, 1); branch(i2) again(i2, {}), end({})
            block end [{5}]; finish({5})",
            values("a", 0),
            values("a", 1),
            values("b", 0),
            values("b", 1),
            values("b", count - 1),
            values("c", 0),
        );
        let args =
            |trips| [trips].into_iter().chain(100..100 + 2 * count as u64).collect::<Vec<_>>();
        agree(&text, [0, 1, 2, 5].map(args));
    }
}

#[test]
fn two_edges_to_one_block_pass_their_own_arguments() {
    let text =
        "function [i0, i1, i2]; branch(i0) end(i1, i2, i1, 0.5), end(i2, i1, 1234567890123, -0.0)
        block end [i3, i4, i5, f6]; finish(i3, i4, i5, f6, i1)";
    let outcomes = agree(text, [[1, 10, 20], [0, 10, 20]]);
    assert_eq!(words(&outcomes[1])[..3], [20, 10, 1234567890123]);
}

#[test]
fn a_parameter_keeps_its_old_value_while_the_next_is_made() {
    let text = "function [i0]; goto again(0, 1, i0)
        block again [i1, i2, i3]; i4 = int_add(i1, i2); i5 = int_sub(i3, 1); goto test
        block test; branch(i5) again(i2, i4, i5), end
        block end; finish(i1, i2, i3, i4)";
    assert_eq!(words(&agree(text, [[10]])[0]), [34, 55, 1, 89]);
}

#[test]
fn each_finish_gives_its_own_types() {
    let text = "function [i0, f1]; switch(i0) 0: none, 1: floats, else: mixed
        block none; finish(); block floats; finish(f1, 2.5:f32); block mixed; finish(-1:i32, f1, i0)
        block unreached; i2 = int_neg(i0); goto none";
    let outcomes = agree(text, [0, 1, 2].map(|case| [case, 77]));
    assert_eq!(outcomes.iter().map(|it| words(it).len()).collect::<Vec<_>>(), [0, 2, 3]);
}

#[test]
fn falling_through_costs_no_jump() {
    let chain = "function [i0:i32]; goto c; block a; i2 = int_neg_32(i1); goto end
        block end; finish(i2); block c; i1 = int_mul_32(i0, i0); goto a";
    let triangle = "memory word = i32; function [i0:i32, p1]; branch(i0) store, end
        block store; raw_store(p1, 0, 1:i32, descr=word); goto end; block end; finish()";
    let counting = "function [i0:i32]; goto again(i0)
        block again [i1:i32]; i2 = int_sub_32(i1, 3); i3 = int_gt_32(i2, 0); branch(i3) again(i2), end
        block end; finish(i2)";
    for listing in
        [chain, triangle, counting].iter().flat_map(|it| Listing::all(it, &mut Loops::default()))
    {
        assert_eq!(listing.jumps(), 0, "{listing}");
    }
    for listing in Listing::all(chain, &mut NoNominees) {
        assert_eq!(listing.jumps(), 0, "{listing}");
    }
}

#[test]
fn a_cold_block_is_out_of_the_way() {
    let text = "function [i0:i32]; branch(i0) rare, usual; block rare cold; i1 = int_neg_32(i0); goto end(i1)
        block usual; i2 = int_invert_32(i0); goto end(i2); block end [i3:i32]; i4 = int_mul_32(i3, i3); finish(i4)";
    agree(text, [[0], [5]]);
    for listing in Listing::all(text, &mut Loops::default()) {
        let [usual, end, rare] = [Opcode::IntInvert, Opcode::IntMul, Opcode::IntNeg]
            .map(|opcode| listing.of(&[opcode]).next().unwrap().address);
        assert!(usual < end && end < rare, "{listing}");
    }
}

#[test]
fn branches_and_tables_reach_across_a_megabyte() {
    let filler = "zero_array(p0, 1001, 256)\n".repeat(4200);
    // A test of one bit, of a register and of the flags, forward and backward.
    let text = format!(
        "function [p0, i1]; goto top(i1)
        block top [i2]; i3 = int_and(i2, 1); branch(i3) zero, bottom(1)
        block zero; i4 = int_rshift(i2, 1); branch(i4) three, bottom(2)
        block three; i5 = int_ne(i2, 3); branch(i5) table, bottom(3)
        block table; switch(i4) 9: long, 2: bottom(4), 3: top(1), 4: bottom(5), 5: top(3), else: bottom(6)
        block long; {filler}goto bottom(7)
        block bottom [i6]; i7 = int_eq(i6, 7); branch(i7) top(9), end
        block end; finish(i6)"
    );
    let (backend, mut buffer) = (backend(Features::ALL), [1_u8; 2048]);
    let function = crate::Compiled::from_text(&backend, &super::lines(&text));
    let buffer = buffer.as_mut_ptr().expose_provenance() as u64;
    let results = [0, 1, 3, 5, 7, 11, 13, 19].map(|arg| words(&function.run(&[buffer, arg]))[0]);
    assert_eq!(results, [1, 2, 3, 4, 2, 3, 6, 5]);
}
