//! Tests of the finished language, as its author would write them.

use holloway::testing::compare;

#[test]
fn a_loop_with_a_call_and_a_pair_is_only_arithmetic() {
    let source = "
        fn swap(pair) { return [pair.1, pair.0 + 1]; }
        let pair = [0, 0];
        while pair.0 < 50 { pair = swap(pair); }
        return pair;";
    let (result, log) = compare("", || tally::run(source));
    assert_eq!(result.unwrap(), "[50, 50]");
    log.hot_loop("script:4").assert_counts(&[("call", 0), ("new", 0), ("raw_", 0)]);
}

#[test]
fn a_hot_loop_sees_a_function_replaced() {
    let source = "
        fn step() { return 1; }
        let sum = 0;
        while sum < 1000 {
            sum = sum + step();
            if 49 < sum { if sum < 51 { fn step() { return 7; } } }
        }
        return sum;";
    let (result, log) = compare("", || tally::run(source));
    assert_eq!(result.unwrap(), "1002");
    assert!(log.statistics().invalidations > 0);
}

#[test]
fn a_hot_loop_reports_an_overflow() {
    let (result, _) = compare("", || tally::run("let n = 1; while 1 { n = n * 2; }"));
    assert_eq!(result.unwrap_err(), "no result for 4611686018427387904 and 2");
}

#[test]
fn mistakes_are_errors() {
    for (source, error) in [
        ("let x = 1", "line 1: expected `;`, but the text ends"),
        ("\nreturn 1 + é.x;", "line 2: expected 0 or 1, but found `x`"),
        ("return 1 + unset;", "an operand is not an integer"),
        ("return [1, 2].2;", "[1, 2] has no field 2"),
        ("fn f(a) {} return f(1, 2);", "f is not a function of 2 arguments"),
    ] {
        assert_eq!(tally::run(source).unwrap_err(), error);
    }
}
