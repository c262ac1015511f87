//! What the log costs Lua.

use std::path::Path;
use std::process::Command;

use super::real::PROGRAMS;
use super::{ON, PACKAGE, guest};
use crate::awfy::{self, BENCHMARKS, ITERATIONS, Run, first, warm};
use crate::measure::{median, usage};
use crate::progress::announced;
use crate::table::{print, print_means, show};
use crate::{Outcome, Programs, target_folder};

/// Runs a program without the log and with it, in turns.
fn both<T>(
    binary: &Path,
    runs: usize,
    run: impl Fn(Command) -> Outcome<T>,
) -> Outcome<[Vec<T>; 2]> {
    let (logs, mut results) =
        ([Default::default(), target_folder()?.join("bench.jsonl")], [vec![], vec![]]);
    for _ in 0..runs {
        for (log, results) in logs.iter().zip(&mut results) {
            let mut lua = guest(binary, ON);
            lua.env("HOLLOWAY_LOG", log);
            results.push(run(lua)?);
        }
    }
    Ok(results)
}

pub fn bench_log(programs: &Programs, runs: usize) -> Outcome<()> {
    let names = BENCHMARKS.iter().map(|it| it.name).chain(PROGRAMS.map(|it| it.name));
    let chosen = programs.choose(names.collect(), |name| Some(name))?;
    let (checkout, binary) = (awfy::checkout(programs)?, programs.guest(PACKAGE)?);

    print("log on/off", ["first", "warm", "whole"].map(str::to_owned));
    let (benchmarks, mut rows) =
        (BENCHMARKS.iter().filter(|it| chosen.contains(&it.name)), Vec::new());
    for it in announced(benchmarks.collect(), |it| it.name) {
        let run = |lua| Run::of(awfy::lua_harness(lua, &checkout), it.name, ITERATIONS, it.inner);
        let [off, on] = both(&binary, runs, run)?;
        let whole = |runs: &[Run]| median(runs.iter().map(|run| run.milliseconds.iter().sum()));
        let row = [first, warm, whole].map(|time: fn(&[Run]) -> f64| time(&on) / time(&off));
        print(it.name, row.map(show));
        rows.push(row);
    }
    print_means(&rows);

    let real = PROGRAMS.into_iter().filter(|it| chosen.contains(&it.name));
    for it in announced(real.collect(), |it| it.name) {
        let run = |lua| Ok(usage(&mut it.in_lua(lua, programs)?)?.cpu_seconds);
        let [off, on] = both(&binary, runs, run)?.map(median);
        print(it.name, [String::new(), String::new(), show(on / off)]);
    }
    Ok(())
}
