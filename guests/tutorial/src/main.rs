//! The `tally` command: runs a file, and prints its result.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    holloway::Config::from_env()?.install();
    let file = std::env::args().nth(1).ok_or("usage: tally FILE")?;
    println!("{}", tally::run(&std::fs::read_to_string(file)?)?);
    Ok(())
}
