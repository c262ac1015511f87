//! Locals whose address is taken, which live in memory that outlasts compiled frames.

use holloway::{jit, loop_header, merge_point};

use crate::harness::{compare, compare_with};

fn bump(cell: &mut i64, amount: i64) {
    *cell += amount;
}

#[test]
fn a_local_keeps_its_address_and_its_value_when_a_guard_fails() {
    #[jit]
    fn update(cell: &mut i64, turn: i64) {
        let mut own = turn * 2;
        bump(&mut own, 1);
        if turn % 4 == 0 {
            bump(cell, own);
        }
        *cell += own;
    }
    let program = repeat!(|state, turn| {
        let mut local = turn;
        let alias = &mut local;
        update(alias, turn);
        if turn % 3 == 0 {
            bump(alias, 100);
        }
        state.sum += local;
    });
    assert!(compare_with("bridge_threshold=1000", program).statistics().guard_exits > 20);
    assert!(compare(program).statistics().bridges > 1);
}

#[test]
fn nested_entries_have_locals_of_their_own() {
    #[jit]
    fn nest(depth: i64, mut turns: i64, outer: &mut i64) {
        loop {
            merge_point!();
            if turns == 0 {
                return;
            }
            let mut own = [depth, turns, 0];
            if depth > 0 {
                descend(depth - 1, &mut own[(turns % 3) as usize]);
            }
            *outer = (*outer * 7 + own[0] + own[1] * 2 + own[2] * 3) % 1009;
            turns -= 1;
            loop_header!();
        }
    }
    fn descend(depth: i64, outer: &mut i64) {
        nest(depth, 5, outer);
    }
    let report = compare(|| {
        let mut result = 1;
        descend(4, &mut result);
        result
    });
    assert!(report.statistics().entries > 100);
}

#[test]
fn locals_of_different_types_take_turns_at_one_address() {
    #[jit]
    fn ints(turn: i64) -> i64 {
        let mut table = [10, 20, 30, 40];
        let old = table[(turn & 3) as usize];
        table[(turn >> 1 & 3) as usize] = turn;
        old + table[1]
    }
    #[jit]
    fn floats(turn: i64) -> f64 {
        let mut table = [0.5, 1.5, 2.5, 3.5];
        table[(turn >> 2 & 3) as usize] = 9.5;
        if turn % 7 == 0 { table[(turn & 3) as usize] } else { table[2] }
    }
    let program = repeat!(|state, turn| {
        let (first, float, second) = (ints(turn), floats(turn), ints(turn));
        state.sum += first * 2 + second;
        state.float += float;
    });
    compare(program);
    compare_with("bridge_threshold=1000", program);
}
