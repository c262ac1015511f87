//! A guest under `perf` and `gdb`. Each test runs itself again, so that the guest has a process of its own.

#![cfg(all(feature = "jit", target_os = "linux", target_arch = "x86_64"))]

use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::{self, Command};
use std::{env, fs, io, thread};

use holloway::{Config, jit, loop_header, merge_point};

/// It is set in the process that runs the guest.
const IS_SUBJECT: &str = "HOLLOWAY_TEST_SUBJECT";
/// The names of the guest's places.
const PLACES: [&str; 2] = ["sum.guest:12", "two\nlines\r\0 é"];

fn describe(place: usize) -> &'static str {
    PLACES[place]
}

#[unsafe(export_name = "guest_residual")]
#[inline(never)]
fn residual(total: u64) -> u64 {
    std::hint::black_box(total)
}

#[jit]
fn interpret(place: usize, mut trips: u64, mut total: u64) -> u64 {
    loop {
        merge_point!(green(place), location = describe);
        if trips == 0 {
            return total;
        }
        total = total.wrapping_mul(total) ^ trips;
        if trips & 0xffff == 1 {
            total = residual(total);
        }
        trips -= 1;
        loop_header!();
    }
}

/// Runs a loop in a new JIT, with the settings of the environment.
fn run_guest(place: usize, trips: u64) {
    Config::from_env().unwrap().install();
    interpret(place, trips, 0);
    assert!(holloway::statistics().entries > 0, "compiled code ran");
}

fn map_path() -> String {
    format!("/tmp/perf-{}.map", process::id())
}

/// The addresses and the names in this process's map, which is then removed.
fn take_map() -> Vec<(Range<usize>, String)> {
    let text = fs::read_to_string(map_path()).unwrap();
    fs::remove_file(map_path()).unwrap();
    let entry = |line: &str| {
        let fields: Vec<&str> = line.splitn(3, ' ').collect();
        let [start, size] = [0, 1].map(|at| usize::from_str_radix(fields[at], 16).unwrap());
        (start..start + size, fields[2].to_owned())
    };
    text.split_terminator('\n').map(entry).collect()
}

/// Runs `subject` in a new process, under a `tool` if there is one, and gives its output and its errors.
/// In that process it gives nothing.
fn in_process(tool: &[&str], settings: &str, subject: impl FnOnce()) -> Option<[String; 2]> {
    if env::var_os(IS_SUBJECT).is_some() {
        subject();
        return None;
    }
    let (program, test) = (env::current_exe().unwrap(), thread::current());
    let words = [program.to_str().unwrap(), "--no-capture", "--exact", test.name().unwrap()];
    let words = [tool, &words].concat();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).env(IS_SUBJECT, "1").env_remove("HOLLOWAY_LOG");
    let output = command.env("HOLLOWAY_JIT", format!("threshold=3,strict,{settings}")).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {}: {error}", words[0]));
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success() && out.contains("running 1 test"), "{out}{errors}");
    Some([out, errors])
}

#[test]
fn threads_and_successive_jits_share_a_map_and_no_address() {
    in_process(&[], "perf", || {
        fs::write(map_path(), "1000 10 of an earlier process\n").unwrap();
        let twice = || [0, 1].map(|place| run_guest(place, 100));
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(twice)));
        assert_eq!(fs::metadata(map_path()).unwrap().mode() & 0o777, 0o600);

        let mut map = take_map();
        map.sort_by_key(|(addresses, _)| addresses.start);
        assert!(map.is_sorted_by(|(low, _), (high, _)| low.end <= high.start), "{map:x?}");
        let mut names: Vec<String> = map.into_iter().map(|(_, name)| name).collect();
        names.sort();
        assert_eq!(names, [["sum.guest:12 loop 0"; 4], [r"two\nlines\r\0 é loop 0"; 4]].concat());
    });
}

#[test]
fn a_link_in_place_of_the_map_is_not_followed() {
    in_process(&[], "perf", || {
        let other = tempfile::NamedTempFile::new().unwrap();
        fs::write(&other, "precious").unwrap();
        symlink(&other, map_path()).unwrap();
        run_guest(0, 100);
        assert_eq!(take_map().len(), 1);
        assert_eq!(fs::read_to_string(&other).unwrap(), "precious");
    });
}

#[test]
fn a_map_that_cannot_be_written_is_reported_once() {
    let subject = || {
        fs::create_dir(map_path()).unwrap();
        (0..2).for_each(|place| run_guest(place, 100));
        fs::remove_dir(map_path()).unwrap();
    };
    let Some([_, errors]) = in_process(&[], "perf", subject) else { return };
    assert!(errors.starts_with("holloway: cannot write /tmp/perf-"), "{errors}");
    assert_eq!(errors.lines().count(), 1, "{errors}");
}

#[test]
fn there_is_no_map_unless_it_is_asked_for() {
    in_process(&[], "gdb", || {
        fs::write(map_path(), "").unwrap();
        run_guest(0, 100);
        assert_eq!(take_map(), []);
    });
}

/// What perf says, if the kernel does not let it watch a program.
fn refusal_of_perf() -> Option<String> {
    let probe = Command::new("perf").args(["stat", "--event=cpu-clock:u", "true"]).output();
    let errors = String::from_utf8(probe.expect("perf is installed").stderr).unwrap();
    let reasons = ["perf_event_paranoid", "No permission", "not implemented", "not supported"];
    reasons.iter().any(|reason| errors.contains(reason)).then_some(errors)
}

#[test]
fn perf_report_names_the_loop() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data");
    let data = data.to_str().unwrap();
    let record = ["perf", "record", "--no-buildid", "--event=cpu-clock:u", "--output", data];
    if env::var_os(IS_SUBJECT).is_none()
        && let Some(refusal) = refusal_of_perf()
    {
        // This goes past the harness, which hides what a passing test prints.
        return writeln!(io::stderr(), "NOT TESTED: the kernel refuses perf:\n{refusal}").unwrap();
    }

    let subject = || {
        run_guest(0, 50_000_000);
        eprintln!("{}", map_path());
    };
    let Some([_, errors]) = in_process(&record, "perf", subject) else { return };
    let report = Command::new("perf").args(["report", "--stdio", "--input", data]).output();
    fs::remove_file(errors.lines().find(|line| line.ends_with(".map")).unwrap()).unwrap();
    let report = String::from_utf8(report.unwrap().stdout).unwrap();
    assert!(report.contains("[.] sum.guest:12 loop 0"), "{report}");
}

#[test]
fn a_backtrace_from_a_residual_call_names_the_bridge_and_reaches_the_test() {
    // The calls before the last are made by the interpreter and the tracer.
    let commands = ["break *guest_residual", "ignore 1 9", "run", "backtrace", "kill"];
    let commands = commands.into_iter().flat_map(|command| ["-ex", command]);
    let gdb: Vec<&str> =
        ["gdb", "-batch", "-nx"].into_iter().chain(commands).chain(["--args"]).collect();
    let subject = || run_guest(0, 10 << 16);
    let Some([out, _]) = in_process(&gdb, "gdb,bridge_threshold=2", subject) else { return };
    let mut frames = out.lines().filter(|line| line.starts_with('#'));
    for name in
        ["guest_residual", " in sum.guest:12 bridge 1 ()", "::enter", "interpret", "run_guest"]
    {
        assert!(frames.any(|frame| frame.contains(name)), "{name} is not in its place:\n{out}");
    }
}
