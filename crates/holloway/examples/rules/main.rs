//! A rule engine that walks a tree, with a JIT. It has no bytecode, no heap and no `unsafe`.
//!
//! `eval.rs` has the two portals, and `docs/trees.md` explains them. The command counts the
//! made-up orders that each rule of a file matches. `orders.rules` shows the language.
//!
//! ```text
//! rules=crates/holloway/examples/rules/orders.rules
//! cargo run --release --example rules -- $rules 2000000
//! HOLLOWAY_JIT=off cargo run --release --example rules -- $rules 2000000
//! ```

mod eval;
mod lexer;
mod orders;
mod parser;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use std::process::ExitCode;

use holloway::Config;

const USAGE: &str = "usage: rules FILE NUMBER_OF_ORDERS";
/// A longer run goes over the same orders again, so that its time is not spent in making them.
const BATCH: usize = 10_000;

/// Gives each rule's name, and how many of `total` orders it matches.
fn run(source: &str, total: usize) -> Result<Vec<(String, usize)>, String> {
    let rules = parser::parse(source, &orders::FIELDS).map_err(|error| error.to_string())?;
    let orders = orders::sample(total.min(BATCH));
    let mut counts: Vec<_> = rules.iter().map(|rule| (rule.name.clone(), 0)).collect();
    for done in (0..total).step_by(BATCH) {
        let batch = &orders[..BATCH.min(total - done)];
        for (rule, (name, count)) in rules.iter().zip(&mut counts) {
            *count += eval::count_matches(rule, batch)
                .map_err(|fault| format!("{}: in `{name}`: {fault}", rule.position))?;
        }
    }
    Ok(counts)
}

fn command(args: &[String]) -> Result<(), String> {
    Config::from_env().map_err(|error| error.to_string())?.install();
    let [file, total] = args else { return Err(USAGE.into()) };
    let total = total.parse().map_err(|_| USAGE)?;
    let source = std::fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
    for (name, count) in run(&source, total).map_err(|error| format!("{file}:{error}"))? {
        println!("{count:>10} {name}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match command(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
