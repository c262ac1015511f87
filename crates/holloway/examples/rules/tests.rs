//! The language, its errors, and what the JIT makes of it.

use crate::run;

/// A rule that is an `or` of so many comparisons, and so one level deeper than that.
fn chain(terms: usize) -> String {
    let terms: Vec<_> = (0..terms).map(|term| format!("age == {}", term * 7)).collect();
    format!("chain = {};", terms.join(" or "))
}

#[test]
fn operators_have_their_usual_meaning_and_precedence() {
    for (expression, expected) in [
        ("1 + 2 * 3 == 7 and (1 + 2) * 3 == 9 and 7 - 2 - 1 == 4", true),
        ("7 / 2 == 3 and -7 % 2 == -1 and 7 / 2.0 == 3.5 and 7.5 % 2 == 1.5", true),
        ("1 <= 1 and 1 >= 1.0 and 1 < 1.5 and 2 > 1 and 1 != 2", true),
        ("1 < 1 or 1.0 > 1 or 2 <= 1 or 1.5 >= 2 or 0.0 / 0 >= 0", false),
        ("true or true and false", true),
        ("not 1 == 2 and false", false),
        ("false and 1 / 0 == 1", false),
        (r##""a#" in ["a", "a#"] and 2 in [1, 2.0] and not 3 in [-3]"##, true),
        ("if 1 > 2 then 1 / 0 else true == true", true),
    ] {
        let counts = run(&format!("a = {expression}; b = not a; # comment"), 1).unwrap();
        assert_eq!((counts[0].1 == 1, counts[1].1 == 0), (expected, expected), "{expression}");
    }
}

#[test]
fn each_order_is_counted_once() {
    for total in [0, crate::BATCH + 1] {
        assert_eq!(run("all = true;", total).unwrap(), [("all".into(), total)]);
    }
}

#[test]
fn a_bad_rule_is_told_where_and_why() {
    for (source, expected) in [
        ("a = age <", "1:10: expected an expression, but the text ends"),
        ("a = true;\nb = (a;", "2:7: expected `)`, but found `;`"),
        ("a = age § 1;", "1:9: expected `;`, but found `§`"),
        ("a = a;", "1:5: `a` is not a field or an earlier rule"),
        ("age = true;", "1:1: `age` is already a field or a rule"),
        ("if = true;", "1:1: expected the name of a rule, but found `if`"),
        ("a = \"DE;", "1:5: this text has no closing quote"),
        ("a = age in [hour];", "1:13: expected a constant, but found `hour`"),
        ("a = 1.2.3;", "1:5: expected a number, but found `1.2.3`"),
        ("a = -age;", "1:6: expected an integer of 64 bits, but found `age`"),
        ("a = age;", "1:1: in `a`: expected true or false"),
        ("a = country < 1;", "1:1: in `a`: expected a number"),
        ("a = country == 1;", "1:1: in `a`: cannot compare values of different types"),
    ] {
        assert_eq!(run(source, 1).unwrap_err(), expected);
    }
}

#[test]
fn depth_is_limited_however_it_comes_about() {
    assert!(run(&chain(99), 1).is_ok());
    let calls: String = (0..100).map(|rule| format!("r{} = r{rule};", rule + 1)).collect();
    for source in [chain(100), format!("a = {}", "(".repeat(200)), format!("r0 = true; {calls}")] {
        assert!(run(&source, 1).unwrap_err().ends_with("nested more than 100 deep"));
    }
}

#[cfg(target_os = "linux")]
mod compiled {
    use holloway::testing::compare;

    use super::{chain, run};

    #[test]
    fn the_sample_rules_match_the_same_orders_in_each_tier() {
        let (counts, _) = compare("", || run(include_str!("orders.rules"), 100));
        assert_eq!(counts.unwrap().len(), 10);
    }

    #[test]
    fn a_fault_leaves_compiled_code() {
        let (result, _) = compare("", || run("a = 100 / (age % 50) > 3;", 500));
        assert_eq!(result.unwrap_err(), "1:1: in `a`: integer overflow or division by zero");
    }

    #[test]
    fn a_tree_becomes_its_arithmetic() {
        let (_, log) = compare("", || run("large = price * (1.0 - discount) > 300.0;", 50));
        // The record's pointer and length, and the tag and number of each field.
        let counts = [("call", 0), ("raw_load", 6), ("raw_store", 0), ("float_", 3)];
        log.hot_loop("large").assert_counts(&counts);
    }

    #[test]
    fn a_list_and_a_called_rule_are_inlined() {
        let source = "odd = hour in [30, 40, 50]; either = odd or age < 900;";
        let (_, log) = compare("", || run(source, 50));
        log.hot_loop("either").assert_counts(&[("call", 0), ("raw_load", 6), ("int_eq", 3)]);
    }

    #[test]
    fn a_tree_too_deep_for_a_helper_is_inlined() {
        let (_, log) = compare("", || run(&chain(16), 50));
        log.hot_loop("chain").assert_counts(&[("call", 0), ("raw_load", 4)]);
    }

    #[test]
    fn a_tree_too_deep_to_inline_calls_the_code_of_a_subtree() {
        let (_, log) = compare("", || run(&chain(30), 50));
        // Just past the limit lie the rest of the chain, a comparison, and the leaves of another.
        log.hot_loop("chain").assert_counts(&[("call", 4)]);
    }
}
