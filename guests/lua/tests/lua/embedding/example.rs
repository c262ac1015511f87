#[path = "../../../examples/bank.rs"]
#[expect(dead_code, reason = "its `main`")]
mod bank;

#[test]
fn the_bank_prints_what_the_manual_says() {
    let mut output = Vec::new();
    bank::run(&mut output).unwrap();
    let output = format!("```text\n{}```", String::from_utf8(output).unwrap());
    assert!(include_str!("../../../../../docs/lua-embedding.md").contains(&output), "{output}");
}
