//! Runs a program as Tally does after any step of the tutorial, or writes out that step's source.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

type Run = fn(&str) -> Result<String, String>;

include!(concat!(env!("OUT_DIR"), "/steps.rs"));

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let step =
        arguments.first().and_then(|step| step.parse().ok()).filter(|&step| step < STEPS.len());
    let outcome = match (step, arguments.get(1..).unwrap_or_default()) {
        (Some(step), [flag, folder]) if flag == "--source" => write_source(step, Path::new(folder)),
        (Some(step), [file]) => run(STEPS[step], file),
        _ => Err(format!(
            "usage: STEP FILE, or STEP --source FOLDER, where STEP is from 0 to {}",
            STEPS.len() - 1
        )
        .into()),
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(step: Run, file: &str) -> Result<(), Box<dyn Error>> {
    holloway::Config::from_env()?.install();
    let source = fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?;
    println!("{}", step(&source)?);
    Ok(())
}

/// The folder must be new, so that no work of the reader's is lost.
fn write_source(step: usize, folder: &Path) -> Result<(), Box<dyn Error>> {
    fs::create_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    for entry in fs::read_dir(format!("{}/source/{step}/src", env!("OUT_DIR")))? {
        let entry = entry?;
        fs::copy(entry.path(), folder.join(entry.file_name()))?;
    }
    Ok(())
}
