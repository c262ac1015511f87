//! Checks what the tutorial says against each step's code and what that does.

#[path = "../steps/page.rs"]
mod page;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use holloway::testing::{Log, compare_command};
use holloway_report::Report;

const PAGE: &str = include_str!("../../../docs/tutorial.md");
const WALK: &str = include_str!("../programs/walk.tally");
const FIRST_PORTAL: usize = 2;
const LAST: usize = 8;

fn tally(step: usize) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tally-steps"));
    command.arg(step.to_string()).env_remove("HOLLOWAY_JIT").env_remove("HOLLOWAY_LOG");
    command
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn empty_folder(test: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial").join(test);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs the page's program under the default settings, for just long enough to compile its loop.
fn walk(step: usize, folder: &Path) -> PathBuf {
    let (program, log) = (folder.join("walk.tally"), folder.join(format!("{step}.jsonl")));
    fs::write(&program, WALK.replace("10000000", "1000")).unwrap();
    assert_eq!(output(tally(step).arg(program).env("HOLLOWAY_LOG", &log)), "10947035\n");
    log
}

#[test]
fn each_step_agrees_with_the_plain_interpreter() {
    let program = "programs/trees.tally";
    let expected = "[304, [750, 502]]\n";
    for step in 0..FIRST_PORTAL {
        assert_eq!(output(tally(step).arg(program)), expected);
    }
    for step in FIRST_PORTAL..=LAST {
        let (output, _) = compare_command("", || {
            let mut command = tally(step);
            command.arg(program).env("HOLLOWAY_GC", "stress=50");
            command
        });
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
    }
}

#[test]
fn the_hot_loop_holds_what_the_table_says() {
    let folder = empty_folder("table");
    for step in FIRST_PORTAL..=LAST {
        let row = PAGE.lines().find(|line| line.starts_with(&format!("| {step} |"))).unwrap();
        let cells = row.split('|').skip(5).map(|cell| cell.trim().parse().unwrap());
        let counts: Vec<_> = ["call", "new", "raw_"].into_iter().zip(cells).collect();
        Log::read(walk(step, &folder)).hot_loop("script:11").assert_counts(&counts);
    }
}

/// Whether a log gives a finding with this title.
fn has_finding(log: &Path, title: &str) -> bool {
    // The report names some calls only if a sample falls in them, but the log has them all.
    if let Some(callee) = title.strip_prefix("Residual call: compiled code calls `") {
        let end = callee.replace('`', "\"");
        return Log::read(log).compiled("loop").iter().any(|trace| trace["notes"].contains(&end));
    }
    // The page leaves out the folders above `src`.
    let (start, end) = title.split_once("src/").unwrap_or((title, ""));
    let report = Report::read(&*fs::read(log).unwrap()).unwrap();
    let mut titles = report.findings.iter().map(|finding| finding.title());
    titles.any(|title| title.starts_with(start) && title.ends_with(end))
}

#[test]
fn each_step_cures_the_findings_that_it_quotes() {
    let (folder, mut steps) = (empty_folder("findings"), Vec::new());
    for block in page::blocks(PAGE).iter().filter(|block| block.language == "report") {
        let (before, after) = (walk(block.step - 1, &folder), walk(block.step, &folder));
        for finding in block.lines.split(|line| line.is_empty()) {
            let heading = finding
                .iter()
                .map(|line| line.trim())
                .take_while(|line| !line.starts_with("Cost:"));
            let heading = heading.collect::<Vec<_>>().join(" ");
            let (_number, title) = heading.split_once(". ").unwrap();
            assert!(has_finding(&before, title), "not there before step {}: {title}", block.step);
            assert!(!has_finding(&after, title), "still there at step {}: {title}", block.step);
            steps.push(block.step);
        }
    }
    steps.dedup();
    assert_eq!(steps, [3, 4, 5, 6, 7]);
}

/// The build script sees to the `diff` blocks.
#[test]
fn each_listing_is_from_its_step() {
    let (folder, mut checked) = (empty_folder("listings"), 0);
    for block in page::blocks(PAGE) {
        let texts = match block.language {
            "tally" => vec![WALK.to_owned()],
            "rust" => {
                let source = folder.join(checked.to_string());
                output(tally(block.step).arg("--source").arg(&source));
                let files = fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path());
                let files = files.chain(["tests/language.rs".into()]);
                files.map(|file| fs::read_to_string(file).unwrap()).collect()
            }
            _ => continue,
        };
        let listing = block.lines.join("\n");
        assert!(texts.iter().any(|text| text.contains(&listing)), "not in the code:\n{listing}");
        checked += 1;
    }
    assert!(checked > 0);
}

#[test]
fn the_command_refuses_bad_arguments() {
    for (step, arguments, error) in [
        (LAST + 1, &["programs/walk.tally"][..], "usage: "),
        (0, &[], "usage: "),
        (0, &["absent.tally"], "absent.tally: "),
        (0, &["--source", "programs"], "programs: "),
    ] {
        let output = tally(step).args(arguments).output().unwrap();
        assert!(
            !output.status.success() && output.stderr.starts_with(error.as_bytes()),
            "{output:?}"
        );
    }
}
