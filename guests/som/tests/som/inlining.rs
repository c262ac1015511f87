//! Which calls the method tier leaves in a method.

use holloway::testing::Operations;

use crate::harness::Mode;

/// Runs a class `Main`, and gives the last code that was compiled for `Main>>hot:`.
fn hot_method(members: &str, expected: &str) -> Operations {
    let run = "run = ( | sum | sum := 0. 1 to: 900 do: [ :i | sum := sum + (self hot: i) ].
        sum println )";
    let mode = Mode("tier=method,threshold=5000,function_threshold=20,bridge_threshold=100", "");
    let run = mode.compare_main(&format!("{members} {run}"));
    run.prints(expected);
    let methods = run.log.compiled("method");
    let hot = methods.iter().rfind(|method| method["location"] == "Main>>hot: at 0");
    hot.expect("the method was compiled").operations()
}

#[test]
fn a_small_caller_of_a_large_method_is_inlined() {
    let large = "x := (x * 3 + 1) % 1000. ".repeat(100);
    let members = format!(
        "large: i = ( | x | x := i. {large} ^ 1 ) small: i = ( ^ (self large: i) + 7777 )
        hot: i = ( ^ self small: i )"
    );
    let code = hot_method(&members, "7000200\n");
    assert!(code.count("call") > 0 && code.to_string().contains("7777"), "{code}");
}

#[test]
fn a_loop_is_inlined_where_it_is_given_a_new_block() {
    let members = "upTo: n do: block = ( 1 to: n do: [ :k | block value: k ] )
        hot: i = ( | sum | sum := 0. self upTo: i % 5 do: [ :k | sum := sum + k ]. ^ sum )";
    let code = hot_method(members, "3600\n");
    assert!(code.count("guard_no_poll") > 0, "{code}");
    code.assert_counts(&[("call", 0), ("new", 0)]);
}

#[test]
fn a_test_for_two_tags_is_one_guard() {
    let members = "| held | odd: i = ( 1 to: 2 do: [ :k | i % 2 = k ifTrue: [ ^ self ] ]. ^ nil )
        hot: i = ( held := self odd: i. ^ 1 )";
    let code = hot_method(members, "900\n");
    assert!(code.count("uint_rshift") > 0, "{code}");
    code.assert_counts(&[("uint_le", 0)]);
}
