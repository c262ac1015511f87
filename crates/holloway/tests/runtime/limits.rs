//! The settings that bound what is compiled.

use holloway::{Config, jit};

use crate::harness::{compare, compare_with, observe, on_state};
use crate::machine::IntOp::*;
use crate::machine::Op::{self, *};
use crate::machine::Test::*;
use crate::machine::{Area, program};
use crate::traces::{FIBONACCI, SUM, sum_of};

/// The `no-PASS` settings, as the error for an unknown one lists them.
pub fn passes() -> impl Iterator<Item = String> {
    let error = Config::default().with("?").unwrap_err().to_string();
    let passes: Vec<_> =
        error.split(", ").filter(|key| key.starts_with("no-")).map(Into::into).collect();
    assert!(!passes.is_empty());
    passes.into_iter()
}

fn long_code() -> Vec<Op> {
    [Int(Multiply, 4, 4, 0), Step(4, 3)].repeat(60)
}

#[test]
fn a_long_loop_is_cut_into_pieces_that_bridges_join() {
    let code = [long_code(), vec![Step(1, 1), Jump(Less, 1, 0, 0), Return(4)]].concat();
    let report = compare_with("trace_limit=100", program(&code, 501));
    assert!(report.text().contains("guard_always_fails"));
    let lengths = report.events("compiled").into_iter().map(|event| &event["recorded_operations"]);
    assert!(lengths.map(|length| length.parse::<u64>().unwrap()).all(|length| length < 150));
    assert!(report.statistics().bridges >= 2 && report.statistics().guard_exits < 40);
}

#[test]
fn a_callee_that_makes_a_trace_too_long_is_no_longer_inlined() {
    let code = sum_of(&[long_code(), vec![Return(4)]].concat());
    compare(program(&code, 100)).body().assert_counts(&[("call", 0)]);
    let report = compare_with("trace_limit=200", program(&code, 100));
    assert!(report.aborted_for("no longer be inlined"));
    report.body().assert_counts(&[("call", 1), ("int_mul", 0)]);
}

#[test]
fn a_helper_that_unrolls_too_far_is_no_longer_inlined() {
    #[jit(unroll_safe)]
    fn spin(mut turns: i64) -> i64 {
        let mut value = 1;
        while turns > 0 {
            (value, turns) = (value * 5 % 1009, turns - 1);
        }
        value
    }
    let report = compare_with(
        "trace_limit=200",
        repeat!(|state, turn| {
            state.sum += spin(5000) + turn;
        }),
    );
    assert!(report.aborted_for("no longer be inlined"));
}

#[test]
fn a_trace_that_is_always_too_long_is_tried_ever_less_often() {
    portal!(fn long(state, turn) {
        for step in 0..500 {
            state.sum ^= turn + step;
        }
    });
    let (state, report) = observe("trace_limit=100", || on_state(|state| long(state, 0, 1000)));
    assert_eq!(state, on_state(|state| long(state, 0, 1000)));
    assert!(report.aborted_for("too long"));
    assert!((3..12).contains(&report.statistics().aborts), "{:?}", report.statistics());
}

#[test]
fn at_the_code_limit_the_program_goes_on_and_the_log_says_why() {
    let fibonacci = program(&FIBONACCI, 15);
    let unlimited = compare(&fibonacci);
    let limit = unlimited.events("compiled")[0]["code_bytes"].parse::<u64>().unwrap() + 64;
    let report = compare_with(&format!("code_limit={limit}"), &fibonacci);
    assert!(report.aborted_for(&format!("the code limit of {limit} bytes is reached")));
    assert_eq!(report.events("disabled").len(), 1);
    assert!(report.statistics().bridges < unlimited.statistics().bridges);
}

#[test]
fn with_no_room_for_code_or_with_the_jit_off_nothing_is_compiled() {
    for settings in ["code_limit=0", "off"] {
        let ((sum, _), report) = observe(settings, program(&SUM, 100));
        assert_eq!((sum, report.statistics().traces, report.statistics().entries), (4950, 0, 0));
    }
}

#[test]
fn each_pass_can_be_switched_off_alone() {
    let callee = [
        Set(1, 15),
        Int(And, 1, 0, 1),
        Load(Area::Bytes, 2, 1, 0),
        Store(Area::Bytes, 0, 1, 1),
        Set(3, 7),
        Int(Divide, 3, 0, 3),
        Jump(Less, 2, 3, 13),
        Int(CheckedAdd, 3, 3, 2),
        Return(3),
    ];
    let program = program(&sum_of(&callee), 200);
    let size = |settings: &str| compare_with(settings, &program).text().lines().count();
    let sizes: Vec<_> = passes().map(|pass| size(&pass)).collect();
    let (all, none) = (size(""), size(&passes().collect::<Vec<_>>().join(",")));
    assert!(
        none != all && sizes.iter().any(|&size| size != all),
        "the settings reach the optimiser"
    );
}
