//! The language, the library and the examples, in every mode.

use crate::harness::{MODES, OFF, own};

/// Runs a subclass of `tests/programs/Checks.som`.
fn check(file: &str) {
    for mode in MODES {
        mode.run(&own("tests/programs"), &[file]).was_compiled().prints("ok\n");
    }
}

fn example(arguments: &[&str], expected: &str) {
    for mode in MODES {
        mode.run(&own("examples"), arguments).was_compiled().prints(expected);
    }
}

#[test]
fn numbers() {
    check("Numbers.som");
}

#[test]
fn strings() {
    check("Strings.som");
}

#[test]
fn blocks() {
    check("Blocks.som");
}

#[test]
fn objects() {
    check("Objects.som");
}

#[test]
fn inlined_sends_fall_back() {
    check("Fallbacks.som");
}

#[test]
fn a_wrong_result_fails_a_check() {
    let checks = std::fs::read_to_string(own("tests/programs/Checks.som")).unwrap();
    let wrong = "Wrong = Checks ( checkOne = ( self that: 1 is: 1.0 ) )";
    OFF.run_classes(&[("Wrong", wrong), ("Checks", &checks)])
        .fails_with("checkOne: check 1 gave 1, not 1.0");
}

#[test]
fn primes() {
    example(&["Primes.som", "10000"], "1229 primes up to 10000\n");
}

#[test]
fn trees() {
    let expected = "64 trees of height 2 have 448 nodes\n4 trees of height 6 have 508 nodes\n\
        the lasting tree has 127 nodes\n";
    example(&["Trees.som", "6"], expected);
}

#[test]
fn pi() {
    example(&["Pi.som", "40"], "3.1415926535897932384626433832795028841971\n");
}

#[test]
fn the_class_path_replaces_the_built_in_library() {
    let path = std::env::join_paths(["examples", "library"]).unwrap();
    OFF.run(&own(""), &["-cp", path.to_str().unwrap(), "Hello"]).prints("Hello from SOM\n");
    OFF.run(&own(""), &["-cp", "examples", "-cp", "library", "Hello"]).prints("Hello from SOM\n");
    OFF.run(&own(""), &["-cp", "tests", "examples/Hello.som"])
        .fails_with("cannot find the class Object: there is no Object.som in examples, tests\n");
}

#[test]
fn it_tells_its_version_and_its_use() {
    let version = concat!("holloway-som ", env!("CARGO_PKG_VERSION"), "\n");
    OFF.run(&own(""), &["--version"]).prints(version);
    assert!(OFF.run(&own(""), &["--help"]).output.contains("Examples:\n  holloway-som "));
}

#[test]
fn a_program_gets_its_arguments_and_chooses_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let source = "Echo = ( run: words = (
        words print. (system loadFile: words last) print. system errorPrint: 'bye'. system exit: 3 ) )";
    std::fs::write(folder.path().join("Echo.som"), source).unwrap();
    std::fs::write(folder.path().join("data"), "text").unwrap();
    let run = OFF.run(folder.path(), &["Echo.som", "--help", "-cp", "data"]);
    assert_eq!(
        (run.status, &*run.output, &*run.errors),
        (Some(3), "(Echo --help -cp data)text", "bye")
    );
}

#[test]
fn a_library_may_loop_by_restarting_a_method_of_block() {
    let block =
        "Block = ( whileTrue: body = ( self value ifFalse: [ ^ nil ]. body value. self restart )
        restart = primitive )";
    let main = "Main = ( run = ( | n test | n := 0. test := [ n < 500 ].
        test whileTrue: [ n := n + 1 ]. n println ) )";
    for mode in MODES {
        mode.run_classes(&[("Main", main), ("Block", block)]).was_compiled().prints("500\n");
    }
}
