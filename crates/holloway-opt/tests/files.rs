//! Optimises each file in `tests/files`, and compares the result with the text after its `---`.
//!
//! Comments in the input steer the test:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `# needs: PASS...` | switching off any one of these changes the result |
//! | `# without: PASS...` | these are switched off |
//! | `# pointer: BYTES` | the file is for hosts with such pointers, and has a twin for the others |
//! | `# open: EXIT...` | also prints the opening of a bridge at the last guard with each exit |
//!
//! `HOLLOWAY_BLESS=1` writes the results into the files.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use holloway_ir::text::{Placeholders, Printer, parse};
use holloway_ir::{Detail, Opcode, verify};
use holloway_opt::{Pass, Passes, optimise};

const SEPARATOR: &str = "---\n";

fn words<'a>(input: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    input.lines().filter_map(move |line| line.strip_prefix(key)).flat_map(str::split_whitespace)
}

fn passes<'a>(input: &'a str, key: &'a str) -> impl Iterator<Item = Pass> {
    words(input, key).map(|name| {
        *Pass::ALL
            .iter()
            .find(|pass| pass.name() == name)
            .unwrap_or_else(|| panic!("no pass is called {name}"))
    })
}

fn optimised(input: &str, passes: Passes) -> String {
    let module = parse(input, &mut Placeholders::default())
        .unwrap_or_else(|error| panic!("{error} in\n{input}"));
    let mut printer = Printer::new(&module.descrs, &module.symbols);
    let root = optimise(&module.root, &module.descrs, passes, None);
    let mut traces = vec![(root.trace.clone(), None)];
    for bridge in &module.bridges {
        traces.push((
            optimise(&bridge.trace, &module.descrs, passes, Some(&root)).trace,
            Some(bridge.exit),
        ));
    }
    for exit in words(input, "# open:").map(|number| number.parse().expect("an exit is a number")) {
        let guards =
            root.trace.guards().filter(|&(_, snapshot)| root.trace[snapshot].position == exit);
        let (mut bridge, values) =
            root.open_bridge(guards.last().expect("the exit is still there").0);
        bridge.push(Opcode::Finish, None, &values, Detail::None);
        traces.push((bridge, Some(exit)));
    }
    for (trace, exit) in traces {
        verify(&trace, &module.descrs).expect("the result is valid");
        printer.trace(&trace, exit);
    }
    printer.finish()
}

#[test]
fn each_file_gives_its_expected_text() {
    let mut needed = HashSet::new();
    let mut failures = String::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let (input, expected) = text.split_once(SEPARATOR).unwrap_or((&text, ""));
        if words(input, "# pointer:").any(|bytes| bytes != size_of::<usize>().to_string()) {
            continue;
        }
        let enabled = passes(input, "# without:").fold(Passes::ALL, Passes::without);
        let found = optimised(input, enabled);
        if std::env::var_os("HOLLOWAY_BLESS").is_some() {
            fs::write(&path, [input, SEPARATOR, &found].concat()).unwrap();
        } else if found != expected {
            failures += &format!("{} gave\n{found}\n", path.display());
        }
        for pass in passes(input, "# needs:") {
            needed.insert(pass);
            if optimised(input, enabled.without(pass)) == found {
                failures += &format!("{} does not need {}\n", path.display(), pass.name());
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
    let untested: Vec<_> = Pass::ALL.iter().filter(|pass| !needed.contains(pass)).collect();
    assert!(untested.is_empty(), "no file needs {untested:?}");
}
