//! The log, the statistics, and threads.

use std::path::Path;

use holloway::{jit, loop_header, merge_point};
use serde_json::{Value, json};

use crate::harness::{compare, compare_with, eager, switch_off};
use crate::machine::program;
use crate::traces::{FIBONACCI, SUM};

/// These tests are of the format, so they read it without `holloway::testing`.
fn read_log(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_log_starts_with_its_version_and_ends_with_the_statistics() {
    let log = tempfile::NamedTempFile::new().unwrap();
    eager("").log(log.path()).install();
    program(&SUM, 100)();
    switch_off();
    let events = read_log(log.path());
    let [start, between @ .., summary] = &events[..] else { panic!("{events:?}") };
    assert_eq!((&start["event"], &start["version"]), (&json!("start"), &json!(1)));
    let compiled = between.iter().filter(|event| event["event"] == "compiled");
    assert_eq!(compiled.map(|event| &event["location"]).collect::<Vec<_>>(), ["instruction 0"]);
    assert_eq!(
        summary["statistics"],
        json!({"traces": 1, "bridges": 0, "methods": 0, "aborts": 0, "entries": 1, "guard_exits": 1, "invalidations": 0})
    );
}

#[test]
fn a_location_gets_the_greens_in_the_order_that_they_are_listed() {
    #[jit]
    fn count(scale: f64, mut turns: u32, small: i8, wide: u64, letter: char) -> f64 {
        loop {
            merge_point!(green(wide, scale, letter, small), location = describe);
            if turns == 0 {
                return scale * small as f64 + (wide + letter as u64) as f64;
            }
            turns -= 1;
            loop_header!();
        }
    }
    fn describe(wide: u64, scale: f64, letter: char, small: i8) -> String {
        format!("{wide} {scale} {letter} {small}")
    }
    let report = compare(|| count(0.5, 100, -3, 9, 'é'));
    assert_eq!(report.compiled("loop")[0]["location"], "9 0.5 é -3");
}

#[test]
fn a_location_that_panics_gives_way_to_the_plain_one() {
    #[jit]
    fn count(mode: u32, mut turns: u32) -> u32 {
        loop {
            merge_point!(green(mode), location = describe);
            if turns == 0 {
                return mode;
            }
            turns -= 1;
            loop_header!();
        }
    }
    fn describe(mode: u32) -> &'static str {
        ["only one"][mode as usize]
    }
    assert_eq!(compare(|| count(7, 100)).compiled("loop")[0]["location"], "count[7]");
}

#[test]
fn runs_are_counted_on_request() {
    let report = compare_with("count_runs", program(&SUM, 1000));
    // The call and two turns made the loop hot, and one was traced.
    assert_eq!(report.events("summary")[0]["runs"], "[997]");
}

#[test]
fn a_log_that_cannot_be_written_does_not_stop_the_program() {
    let directory = tempfile::tempdir().unwrap();
    eager("").log(directory.path().join("missing/log")).install();
    assert_eq!(program(&SUM, 100)().0, 4950);
    assert_eq!(holloway::statistics().entries, 1);
}

#[test]
fn threads_have_their_own_jits_and_may_share_a_program_and_a_log() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let (config, fibonacci) = (eager("").log(log.path()), program(&FIBONACCI, 15));
    let run = || {
        config.clone().install();
        assert_eq!(fibonacci().0, 610);
        let statistics = holloway::statistics();
        switch_off();
        statistics
    };
    switch_off();
    let all =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(run)).map(|t| t.join().unwrap()));
    assert!(all.iter().all(|statistics| statistics.entries > 0));
    assert_eq!(holloway::statistics().entries, 0);

    let events = read_log(log.path());
    for jit in 0..4 {
        let own: Vec<_> = events.iter().filter(|event| event["jit"] == jit).collect();
        let first = own.iter().find(|event| event["event"] == "compiled").unwrap();
        assert_eq!((&first["id"], &own[own.len() - 1]["event"]), (&json!(0), &json!("summary")));
    }
}

#[test]
fn settings_may_be_installed_while_compiled_code_runs() {
    fn reinstall(turn: i64) {
        if turn == 50 {
            eager("").install();
        }
    }
    let program = repeat!(|state, turn| {
        reinstall(turn);
        state.sum += turn;
    });
    eager("").install();
    assert_eq!([program().sum, program().sum], [4950; 2]);
}
