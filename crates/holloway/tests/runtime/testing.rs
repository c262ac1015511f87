//! `holloway::testing` itself: each of its checks can fail, and says why.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use holloway::testing::{EAGER, Log, compare, compare_command, observe, observe_command};
use holloway::{jit, loop_header, merge_point, statistics};

fn opaque(number: u64) -> u64 {
    number % 7
}

/// A loop at `line LINE`, which has one call if the line is even.
#[jit]
fn count(line: u32, mut sum: u64, mut turns: u64) -> u64 {
    loop {
        merge_point!(green(line), location = describe);
        if turns == 0 {
            return sum;
        }
        sum ^= if line & 1 == 0 { opaque(turns) } else { turns };
        turns -= 1;
        loop_header!();
    }
}

fn describe(line: u32) -> String {
    format!("line {line}")
}

#[track_caller]
fn fails_with<T>(words: &[&str], check: impl FnOnce() -> T) {
    let panic = catch_unwind(AssertUnwindSafe(check)).err().expect("the check fails");
    let message = panic.downcast::<String>().unwrap();
    assert!(words.iter().all(|word| message.contains(word)), "not all of {words:?} in: {message}");
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn log_of(text: &str) -> Log {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Log::read(file)
}

#[test]
fn each_tier_is_run_unless_one_is_named() {
    for (settings, expected) in
        [("", &[(0, 0), (0, 1), (1, 0), (1, 0)][..]), ("Tier = method", &[(0, 0), (0, 1)])]
    {
        let mut made = Vec::new();
        let (sum, _) = compare(settings, || {
            let sum = count(1, 0, 100);
            made.push((statistics().traces, statistics().methods));
            sum
        });
        assert_eq!((sum, &made[..]), (100, expected));
    }
}

#[test]
fn a_difference_names_its_tier_and_shows_the_code() {
    let program = || count(1, 0, 100) + statistics().traces;
    fails_with(&["tier=auto", "off: 100", "on: 101", "at `line 1`", "int_xor("], || {
        compare("", program)
    });
    fails_with(&["changed the result", "\"off\\n\""], || {
        compare_command("", || shell("echo $HOLLOWAY_JIT"))
    });
}

#[test]
fn a_program_that_runs_no_compiled_code_fails() {
    fails_with(&["no compiled code ran"], || compare("", || count(1, 0, 1)));
    fails_with(&["no compiled code ran", "log is empty"], || compare_command("", || shell("")));
}

#[test]
fn a_bad_setting_and_a_missing_command_are_named() {
    fails_with(&["unknown setting `fast`"], || compare_command("fast", || shell("")));
    fails_with(&["cannot run /absent"], || observe_command("", &mut Command::new("/absent")));
}

#[test]
fn the_jit_is_off_after_a_run_even_if_that_panics() {
    fails_with(&["gave 100"], || observe(EAGER, || panic!("gave {}", count(1, 0, 100))));
    assert_eq!((count(1, 0, 1000), statistics().entries), (1000, 0));
}

#[test]
fn the_log_has_the_statistics() {
    let (expected, log) = observe(EAGER, || (count(2, 0, 100), statistics()).1);
    assert!(expected.entries > 0);
    assert_eq!(log.statistics(), expected);
}

#[test]
fn a_loop_is_chosen_by_whole_words_of_its_location() {
    for tier in ["tier=trace", "tier=method"] {
        let (_, log) = compare(tier, || [1, 12].map(|line| count(line, 0, 100)));
        log.hot_loop("line 1").assert_counts(&[("call", 0), ("int_xor", 1)]);
        log.hot_loop("line 12").assert_counts(&[("call", 1), ("int_xor", 1)]);
        fails_with(&["more than one", r#"["line 1", "line 12"]"#], || log.hot_loop("line"));
        fails_with(&["no compiled loop is at `lin`"], || log.hot_loop("lin"));
    }
}

#[test]
fn a_wrong_count_shows_the_loop_and_a_wrong_name_is_refused() {
    let (_, log) = compare("tier=trace", || count(2, 0, 100));
    let body = log.hot_loop("");
    fails_with(&["expected 0 of `call`, but found 1", "at `line 2`", "call_i(", "jump("], || {
        body.assert_counts(&[("int_xor", 1), ("call", 0)]);
    });
    fails_with(&["no operation's name starts with `alloc`"], || body.count("alloc"));
    fails_with(&["`trace` is no kind"], || log.compiled("trace"));
    fails_with(&["no `reason`"], || log.compiled("loop")[0]["reason"].len());
}

#[test]
fn a_log_may_have_unknown_events_and_be_cut_off() {
    let log = log_of("{\"event\":\"novel\",\"sizes\":[1, 2]}\n{\"event\":\"summ");
    assert_eq!(log.events("novel")[0]["sizes"], "[1,2]");
    fails_with(&["no summary"], || log.statistics());
    fails_with(&["cannot read the log"], || log_of("print(1)\n"));
    fails_with(&["{} is no event"], || log_of("{}\n"));
}
