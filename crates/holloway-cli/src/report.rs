//! `holloway report`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use holloway_report::{Extent, Page, Report, Sources};

use crate::Error;

const EXAMPLES: &str = "\
Examples:
  HOLLOWAY_LOG=jit.jsonl holloway-lua main.lua
  holloway report jit.jsonl
  holloway report jit.jsonl --all | less
  holloway report jit.jsonl --html jit.html
  holloway report jit.jsonl --html jit.html --sources . --sources ../interpreter";

/// Say where a guest's time went, and which hints would help
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// What HOLLOWAY_LOG named while the guest ran
    log: PathBuf,
    /// List all the code and all the findings, however little they cost
    #[arg(long)]
    all: bool,
    /// Also write a page that works offline, with a timeline, the tree of bridges and all the code
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Quote the guest's and the interpreter's lines in the page, from files under this folder. May be repeated
    #[arg(long, value_name = "DIR", requires = "html")]
    sources: Vec<PathBuf>,
}

pub fn report(arguments: &Arguments, out: &mut impl Write) -> Result<(), Error> {
    let Arguments { log, all, html, sources: folders } = arguments;
    let file = BufReader::new(File::open(log).map_err(|error| blame(log, error))?);
    let mut print = |report: &Report| {
        for warning in &report.warnings {
            writeln!(io::stderr(), "holloway: warning: {}: {warning}", log.display())?;
        }
        out.write_all(report.text(if *all { Extent::Whole } else { Extent::Brief }).as_bytes())
    };
    let Some(html) = html else {
        return Ok(print(&Report::read(file).map_err(|error| blame(log, error))?)?);
    };

    if is_same_file(log, html) {
        return Err(blame(html, "this is the log itself: give the page another name"));
    }
    let mut sources = Sources::default();
    for folder in folders {
        sources.add(folder).map_err(|error| blame(folder, error))?;
    }
    let page = Page::read(file).map_err(|error| blame(log, error))?;
    let title = log.file_name().unwrap_or_default().to_string_lossy();
    // The page comes first, since a closed pipe ends the command.
    let written =
        File::create(html).and_then(|it| page.write(&title, &sources, BufWriter::new(it)));
    let printed = print(&page.report);
    written.map_err(|error| blame(html, format_args!("cannot write the page: {error}")))?;
    Ok(printed?)
}

fn blame(path: &Path, error: impl Display) -> Error {
    Error::Input(format!("{}: {error}", path.display()))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    #[cfg(unix)]
    let identify = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().map(|it| (it.dev(), it.ino()))
    };
    #[cfg(not(unix))]
    let identify = Path::canonicalize;
    matches!((identify(one), identify(other)), (Ok(one), Ok(other)) if one == other)
}
