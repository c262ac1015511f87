//! The Are We Fast Yet benchmarks, whose ports to SOM and to Lua are run and timed alike.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::figure::Figure;
use crate::measure::{Usage, median, usage};
use crate::{Outcome, Programs};

pub struct Benchmark {
    pub name: &'static str,
    /// The inner count of an iteration, and a low one for which the result can still be verified.
    pub inner: u32,
    pub low: u32,
    /// The peak memory of PySOM, a SOM on RPython, at that inner count.
    pub pysom_mib: f64,
}

const fn benchmark(name: &'static str, inner: u32, low: u32, pysom_mib: f64) -> Benchmark {
    Benchmark { name, inner, low, pysom_mib }
}

pub const BENCHMARKS: [Benchmark; 14] = [
    benchmark("DeltaBlue", 12000, 100, 51.0),
    benchmark("Richards", 100, 1, 16.0),
    benchmark("Json", 100, 1, 84.0),
    benchmark("CD", 250, 10, 114.0),
    benchmark("Havlak", 1500, 1, 77.0),
    benchmark("Bounce", 1500, 10, 17.0),
    benchmark("List", 1500, 10, 47.0),
    benchmark("Mandelbrot", 500, 500, 14.0),
    benchmark("NBody", 250_000, 250_000, 14.0),
    benchmark("Permute", 1000, 10, 23.0),
    benchmark("Queens", 1000, 10, 17.0),
    benchmark("Sieve", 3000, 10, 26.0),
    benchmark("Storage", 1000, 10, 48.0),
    benchmark("Towers", 600, 10, 41.0),
];

/// The iterations in one process. Those of the second half count as warm.
pub const ITERATIONS: usize = 10;

/// The folder with a folder for each language.
pub fn checkout(programs: &Programs) -> Outcome<PathBuf> {
    Ok(programs.checkout("smarr", "are-we-fast-yet")?.join("benchmarks"))
}

/// The harness of the ports to Lua, as this command runs it.
pub fn lua_harness(mut lua: Command, checkout: &Path) -> Command {
    lua.arg("harness.lua").current_dir(checkout.join("Lua"));
    lua
}

/// One process of a benchmark, which has verified each of its results.
pub struct Run {
    /// The CPU time of each iteration.
    pub milliseconds: Vec<f64>,
    pub peak_mib: f64,
}

impl Run {
    pub fn of(mut harness: Command, name: &str, iterations: usize, inner: u32) -> Outcome<Run> {
        harness.args([name, &iterations.to_string(), &inner.to_string()]);
        let Usage { output, cpu_seconds, peak_mib } = usage(&mut harness)?;
        let time = |line: &str| line.split_once(" runtime: ")?.1.strip_suffix("us")?.parse().ok();
        let times: Vec<f64> = output.lines().filter_map(time).collect();
        if times.len() != iterations {
            return Err(format!("{harness:?} did not time each iteration:\n{output}"));
        }
        // A harness may read the wall clock, so its times only say how to share out the CPU's.
        let scale = cpu_seconds * 1000.0 / times.iter().sum::<f64>();
        Ok(Run { milliseconds: times.iter().map(|time| time * scale).collect(), peak_mib })
    }
}

pub fn first(runs: &[Run]) -> Figure {
    Figure::of(runs, |run| run.milliseconds[0])
}

pub fn warm(runs: &[Run]) -> Figure {
    Figure::of(runs, |run| median(run.milliseconds[ITERATIONS / 2..].iter().copied()))
}

pub fn peak(runs: &[Run]) -> Figure {
    Figure::of(runs, |run| run.peak_mib)
}
