//! Makes the source of each step of the tutorial, by undoing the page's `diff` blocks on `src`.
//!
//! So the page shows every change, and cannot drift from the code. A guest needs no build script.

mod page;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const PAGE: &str = "../../docs/tutorial.md";

/// The text of each file, by its path in the package.
type Source = BTreeMap<String, String>;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src\ncargo::rerun-if-changed={PAGE}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo's folder for output"));
    let page = fs::read_to_string(PAGE)?;
    let diffs: Vec<_> =
        page::blocks(&page).into_iter().filter(|block| block.language == "diff").collect();
    let last = diffs.last().expect("a diff in the tutorial").step;

    let mut source = Source::new();
    for entry in fs::read_dir("src")? {
        let entry = entry?;
        source.insert(
            format!("src/{}", entry.file_name().display()),
            fs::read_to_string(entry.path())?,
        );
    }
    for step in (0..=last).rev() {
        write(&out.join(format!("source/{step}")), &source, "crate::")?;
        // Here each step is a module, not a crate.
        write(&out.join(format!("step{step}")), &source, "super::")?;
        for diff in diffs.iter().rev().filter(|diff| diff.step == step) {
            for hunk in diff.lines.chunk_by(|_, next| !next.starts_with("@@ ")).rev() {
                undo(hunk, &mut source);
            }
        }
    }

    // The last step is the package's library.
    let (mut modules, mut runs) = (String::new(), String::new());
    for step in 0..last {
        modules += &format!(
            "#[path = {:?}] mod step{step};\n",
            out.join(format!("step{step}/src/lib.rs"))
        );
        runs += &format!("step{step}::run, ");
    }
    fs::write(
        out.join("steps.rs"),
        format!("{modules}const STEPS: &[Run] = &[{runs}tally::run];\n"),
    )
}

fn write(folder: &Path, source: &Source, root: &str) -> std::io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder.join("src"))?;
    source
        .iter()
        .try_for_each(|(path, text)| fs::write(folder.join(path), text.replace("crate::", root)))
}

/// A hunk is `@@ path`, and then lines that start with a space, `-` or `+`.
fn undo(hunk: &[&str], source: &mut Source) {
    let side = |other: char| -> String {
        let lines = hunk[1..].iter().filter(|line| !line.starts_with(other));
        lines.fold("\n".to_owned(), |text, line| text + line.get(1..).unwrap_or("") + "\n")
    };
    let (before, after) = (side('+'), side('-'));
    let text = hunk[0].strip_prefix("@@ ").and_then(|path| source.get_mut(path));
    match text {
        Some(text) if text.matches(&after).count() == 1 => *text = text.replace(&after, &before),
        _ => panic!("this part of {PAGE} must match the code in one place:\n{}", hunk.join("\n")),
    }
}
