//! Running and timing whole processes.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Outcome;

/// Runs a command that must succeed, and gives its output.
pub fn succeed(command: &mut Command) -> Outcome<Vec<u8>> {
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output = output
        .map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(format!("{command:?} failed: {}", output.status))
    }
}

/// The seconds that a command takes, which must print `expected`.
pub fn time(command: &mut Command, expected: &[u8]) -> Outcome<f64> {
    let start = Instant::now();
    let output = succeed(command)?;
    let seconds = start.elapsed().as_secs_f64();
    if output == expected { Ok(seconds) } else { Err(format!("{command:?} gave the wrong output")) }
}

/// The median time of each command. They take turns, so that a noisy machine treats them alike, and
/// one drops out when it has had ten seconds.
pub fn race<const N: usize>(
    mut commands: [Command; N],
    expected: &[u8],
    runs: usize,
) -> Outcome<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            if times.iter().sum::<f64>() < 10.0 {
                times.push(time(command, expected)?);
            }
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
