//! The project's own tasks.

#![forbid(unsafe_code)]

mod bf;
mod measure;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};

type Outcome<T> = Result<T, String>;

/// The project's own tasks. Outside programs are read from a folder of checkouts.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Times a guest beside its peers, and prints the ratios
    Bench {
        #[command(flatten)]
        programs: Programs,
        /// The most runs of each program; the median counts
        #[arg(long, default_value = "5")]
        runs: std::num::NonZeroUsize,
    },
    /// Checks a guest's output on outside programs, with the JIT off, on and eager
    Suite {
        #[command(flatten)]
        programs: Programs,
    },
}

#[derive(clap::Args)]
struct Programs {
    guest: Guest,
    /// The folder that holds the checkouts
    #[arg(default_value = "../peers")]
    checkouts: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Guest {
    /// Needs gcc, and github.com/cwfitzgerald/brainfuck-benchmark
    Bf,
}

/// Builds a package of this workspace for release, and gives its binary.
fn build(package: &str) -> Outcome<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    measure::succeed(
        cargo
            .args(["build", "--release", "--package", package])
            .current_dir(env!("CARGO_MANIFEST_DIR")),
    )?;
    let own = std::env::current_exe().map_err(|error| error.to_string())?;
    Ok(own.ancestors().nth(2).unwrap_or(Path::new(".")).join("release").join(package))
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench { programs: Programs { guest: Guest::Bf, checkouts }, runs } => {
            bf::bench(&checkouts, runs.get())
        }
        Task::Suite { programs: Programs { guest: Guest::Bf, checkouts } } => bf::suite(&checkouts),
    };
    outcome
        .map_err(|message| eprintln!("xtask: {message}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
