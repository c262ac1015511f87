//! Runs each Lua file under this folder in each tier. A file checks itself, and ends by printing `ok`.
//!
//! `HOLLOWAY_SCRIPT=WORD` picks the files whose path has that word in it.

use std::path::{Path, PathBuf};

use crate::harness::{EAGER, Run, lua, own};

fn gather(folder: &Path, scripts: &mut Vec<PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            gather(&path, scripts);
        } else if path.extension() == Some("lua".as_ref()) {
            scripts.push(path);
        }
    }
}

/// `evidence` names the statistics that must not be zero.
fn run_all(jit: &str, evidence: &[&str]) {
    let (folder, mut scripts) = (own("tests/lua"), Vec::new());
    gather(&folder, &mut scripts);
    let wanted = std::env::var("HOLLOWAY_SCRIPT").unwrap_or_default();
    let names = scripts.iter().map(|path| path.strip_prefix(&folder).unwrap().to_str().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.contains(&wanted)).collect();
    assert!(!names.is_empty(), "no script has `{wanted}` in its name");
    names.sort();
    let failure = |name: &&str| {
        let run = Run::of(lua(&[name]).current_dir(&folder).env("HOLLOWAY_JIT", jit));
        let last_word = run.output.lines().last().and_then(|line| line.split('\t').next());
        if !run.status.success() || last_word != Some("ok") {
            return Some(format!("{name}: {}\n{}{}", run.status, run.output, run.errors));
        }
        let lacking = evidence.iter().find(|statistic| run.count(statistic) <= Some(0))?;
        Some(format!("{name} needs a hotter loop: its log shows no {lacking}"))
    };
    let failures: Vec<_> = names.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "with HOLLOWAY_JIT={jit}:\n\n{}", failures.join("\n\n"));
}

#[test]
fn interpreted() {
    run_all("off", &[]);
}

#[test]
fn traced() {
    run_all(&format!("{EAGER},tier=trace"), &["traces", "entries"]);
}

#[test]
fn as_methods() {
    run_all(&format!("{EAGER},tier=method"), &["methods", "entries"]);
}

#[test]
fn in_both_tiers() {
    run_all(EAGER, &["entries"]);
}
