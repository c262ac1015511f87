//! `holloway report`.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::PathBuf;

use holloway_report::{Extent, Report};

use crate::Error;

const EXAMPLES: &str = "\
Examples:
  HOLLOWAY_LOG=jit.jsonl holloway-lua main.lua
  holloway report jit.jsonl
  holloway report jit.jsonl --all | less";

/// Say where a guest's time went, and which hints would help
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What HOLLOWAY_LOG named while the guest ran
    log: PathBuf,
    /// List all the code and all the findings, however little they cost
    #[arg(long)]
    all: bool,
}

pub fn report(Arguments { log, all }: &Arguments, out: &mut impl Write) -> Result<(), Error> {
    let blame = |error: holloway_report::Error| Error::Input(format!("{}: {error}", log.display()));
    let file = File::open(log).map_err(|error| blame(error.into()))?;
    let report = Report::read(BufReader::new(file)).map_err(blame)?;
    for warning in &report.warnings {
        writeln!(io::stderr(), "holloway: warning: {}: {warning}", log.display())?;
    }
    Ok(out.write_all(report.text(if *all { Extent::Whole } else { Extent::Brief }).as_bytes())?)
}
