//! Starts gdb on a test: directly, or through the stub of the emulator that the test needs.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

/// It is set in the program that is debugged.
const IS_SUBJECT: &str = "HOLLOWAY_TEST_SUBJECT";

/// Where gdb stops.
#[unsafe(export_name = "holloway_checkpoint")]
#[inline(never)]
pub extern "C" fn checkpoint() {
    std::hint::black_box("no other function is the same");
}

/// Runs `subject` to its first checkpoint, and then a function of `unwind.py`, which must print the
/// `expected` lines.
pub fn debug(function: &str, expected: &[impl AsRef<str>], subject: impl FnOnce()) {
    if env::var_os(IS_SUBJECT).is_some() {
        return subject();
    }
    let (program, test) = (env::current_exe().unwrap(), thread::current());
    let arguments = ["--include-ignored", "--exact", test.name().unwrap()];
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("stub");
    let runner = env::var("HOLLOWAY_RUNNER").unwrap_or_default();
    let runner: Vec<&str> = runner.split_whitespace().collect();

    let mut gdb = Command::new(if runner.is_empty() { "gdb" } else { "gdb-multiarch" });
    gdb.args(["-batch", "-nx", "-ex", "break *holloway_checkpoint", "-x"]);
    gdb.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/debugger/unwind.py"));
    let mut emulator = None;
    if let [qemu, flag, root] = runner[..] {
        let mut command = Command::new(qemu);
        command.args([flag, root, "-g"]).arg(&socket).arg(&program).args(arguments);
        emulator = Some(start_stub(command, &socket));
        let connect = format!("target remote {}", socket.display());
        gdb.args(["-ex", &format!("set sysroot {root}"), "-ex", &connect, "-ex", "continue"]);
    } else {
        gdb.args(["-ex", "run"]);
    }
    gdb.args(["-ex", &format!("python {function}()"), "-ex", "quit $_exitcode", "--args"]);
    let output = gdb.arg(&program).args(arguments).env(IS_SUBJECT, "1").output();
    if let Some(mut emulator) = emulator {
        emulator.kill().and_then(|()| emulator.wait()).unwrap();
    }

    let output = output.expect("gdb is installed");
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let found: Vec<&str> =
        out.lines().filter_map(|it| Some(it.strip_prefix("= ")?.trim())).collect();
    let expected: Vec<&str> = expected.iter().map(AsRef::as_ref).collect();
    assert!(output.status.success() && found == expected, "{out}{errors}expected {expected:#?}");
}

/// Starts the emulator, and waits until it listens.
fn start_stub(mut command: Command, socket: &Path) -> Child {
    let mut emulator = command.env(IS_SUBJECT, "1").stdout(Stdio::null()).spawn().unwrap();
    while !socket.exists() {
        assert_eq!(emulator.try_wait().unwrap(), None, "the emulator is running");
        thread::sleep(Duration::from_millis(10));
    }
    emulator
}
