//! Runs the commands that the files in `tests/files` name, and compares what they print.
//!
//! Each is a file of trace text. A line `#$ COMMAND ARG...` runs `holloway` on the file itself, and
//! the `#>` lines after it are the output. Before the command, `HOLLOWAY_JIT` may go in
//! brackets and then `HOLLOWAY_GC` in braces. `HOLLOWAY_BLESS=1` writes the outputs anew.

#![cfg(all(
    target_os = "linux",
    any(
        target_arch = "x86_64",
        target_arch = "x86",
        target_arch = "aarch64",
        target_arch = "s390x"
    )
))]

use std::fs;
use std::path::Path;

fn output(file: &Path, command: &str) -> String {
    let mut words = command.split_whitespace().peekable();
    let [jit, gc] = [['[', ']'], ['{', '}']]
        .map(|ends| words.next_if(|word| word.starts_with(ends)).unwrap_or("").trim_matches(ends));
    let output = holloway_testing::command(env!("CARGO_BIN_EXE_holloway"))
        .envs([("HOLLOWAY_JIT", jit), ("HOLLOWAY_GC", gc)])
        .current_dir(file.parent().unwrap())
        .args(words.next())
        .arg(file.file_name().unwrap())
        .args(words)
        .output()
        .unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty(), "{}: {command}", file.display());
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The file, with the output that its commands give now.
fn refreshed(file: &Path, text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with("#>")) {
        lines.push(line.to_owned());
        if let Some(command) = line.strip_prefix("#$") {
            lines.extend(
                output(file, command)
                    .lines()
                    .map(|line| format!("#> {line}").trim_end().to_owned()),
            );
        }
    }
    lines.join("\n") + "\n"
}

#[test]
fn each_file_prints_what_it_says() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).unwrap();
    let files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    let mut stale = String::new();
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains("\n#$"), "{} has no command", file.display());
        let fresh = refreshed(&file, &text);
        if std::env::var_os("HOLLOWAY_BLESS").is_some() {
            fs::write(&file, fresh).unwrap();
        } else if fresh != text {
            stale += &format!("\n{} now gives:\n{fresh}", file.display());
        }
    }
    assert!(stale.is_empty(), "{stale}");
}
