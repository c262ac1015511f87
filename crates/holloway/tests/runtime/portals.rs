//! The shapes that a portal can have, and the constants that its greens stand for.

use std::cell::Cell;

use holloway::{Frozen, Jit, jit, loop_header, merge_point, promote};

use crate::harness::{compare, on_state};

#[jit]
fn add_steps(steps: &Frozen<Vec<i64>>, mut turns: i64, mut sum: i64) -> i64 {
    loop {
        merge_point!(green(steps));
        if turns == 0 {
            return sum;
        }
        (sum, turns) = (sum * 3 % 1009 + steps[0], turns - 1);
        loop_header!();
    }
}

#[test]
fn one_portal_calls_another() {
    portal!(fn outer(state, turn, steps: &Frozen<Vec<i64>>) {
        state.sum += add_steps(steps, turn % 20, turn);
    });
    let steps = Frozen::new(vec![5]);
    let report = compare(|| on_state(|state| outer(state, 0, 200, &steps)));
    for name in ["outer", "add_steps"] {
        let compiled = report.events("compiled");
        assert!(compiled.iter().any(|event| event["location"].starts_with(name)), "{name}");
    }
}

#[test]
fn each_instance_of_a_generic_portal_has_its_own_code() {
    #[jit]
    fn last<T: Jit + Copy>(items: &[T], mut index: usize, mut item: T) -> T {
        loop {
            merge_point!();
            if index == items.len() {
                return item;
            }
            (item, index) = (items[index], index + 1);
            loop_header!();
        }
    }
    let report = compare(|| (last(&[3_u8; 50], 0, 0), last(&[0.5_f64; 50], 0, 0.0)));
    assert_eq!(report.statistics().traces, 2);
}

#[test]
fn self_can_be_red() {
    #[derive(Jit)]
    struct Counter {
        total: u64,
        left: u32,
    }
    #[jit]
    impl Counter {
        fn run(&mut self, step: u64) -> u64 {
            loop {
                merge_point!(green(step));
                if self.left == 0 {
                    return self.total;
                }
                self.total += if self.left & 3 == 0 { step } else { 1 };
                self.left -= 1;
                loop_header!();
            }
        }
    }
    compare(|| Counter { total: 0, left: 200 }.run(10)).body().assert_counts(&[("call", 0)]);
}

#[test]
fn a_red_may_be_an_option_and_a_result_may_own_memory() {
    #[jit]
    fn collect(list: &mut Vec<u32>, mut next: Option<u32>) -> String {
        loop {
            merge_point!();
            let Some(number) = next else { return describe(list) };
            if number % 3 != 0 {
                list.push(number);
            }
            next = number.checked_sub(1);
            loop_header!();
        }
    }
    fn describe(list: &[u32]) -> String {
        format!("{list:?}")
    }
    compare(|| [(); 5].map(|()| collect(&mut Vec::new(), Some(60))));
}

#[test]
fn a_portal_without_a_loop_walks_a_tree() {
    #[derive(Jit)]
    enum Node {
        Argument,
        Number(i64),
        Larger(Box<Frozen<Node>>, Box<Frozen<Node>>),
    }
    #[jit]
    fn evaluate(node: &Frozen<Node>, argument: i64) -> i64 {
        merge_point!(green(node));
        match &**node {
            Node::Argument => argument,
            Node::Number(number) => *number,
            Node::Larger(left, right) => {
                let (left, right) = (evaluate(left, argument), evaluate(right, argument));
                if left > right { left } else { right }
            }
        }
    }
    let larger = |a, b| Node::Larger(Box::new(Frozen::new(a)), Box::new(Frozen::new(b)));
    let tree = Frozen::new(larger(larger(Node::Number(20), Node::Argument), Node::Number(10)));
    let report = compare(|| (0..50).map(|argument| evaluate(&tree, argument)).collect::<Vec<_>>());
    assert!(!report.text().contains("raw_load"), "{}", report.text());
}

/// Gives `run` three different values at one address.
fn at_one_address<T>(run: impl Fn(&Frozen<Vec<i64>>) -> T) -> [T; 3] {
    let mut place = Box::new(Frozen::new(Vec::new()));
    [5, 6, 7].map(|step| {
        *place = Frozen::new(vec![step]);
        run(&place)
    })
}

#[test]
fn a_green_frozen_is_not_mistaken_for_an_earlier_one_at_its_address() {
    let report = compare(|| at_one_address(|steps| add_steps(steps, 50, 0)));
    report.body().assert_counts(&[("raw_load", 0)]);
    assert_eq!(report.compiled("loop").len(), 3);
}

#[test]
fn nor_is_a_promoted_one() {
    portal!(fn add(state, turn, steps: &Frozen<Vec<i64>>) { state.sum += promote(steps)[0] * turn; });
    compare(|| at_one_address(|steps| on_state(|state| add(state, 0, 50, steps))));
}

#[test]
fn nor_one_whose_address_alone_was_promoted() {
    portal!(fn add(state, turn, steps: &Frozen<Vec<i64>>) {
        promote(steps as *const Frozen<Vec<i64>> as usize);
        if turn & 1 == 0 {
            state.sum += steps[0];
        } else {
            state.sum += steps[0] * turn;
        }
    });
    compare(|| at_one_address(|steps| on_state(|state| add(state, 0, 50, steps))));
}

#[test]
fn a_cell_in_a_frozen_is_read_afresh() {
    portal!(fn add(state, turn, shared: &Frozen<(i64, Cell<i64>)>) {
        let shared = promote(shared);
        state.sum += shared.0 * shared.1.get();
        shared.1.set(turn);
    });
    compare(|| on_state(|state| add(state, 0, 50, &Frozen::new((3, Cell::new(1))))));
}
