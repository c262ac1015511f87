//! How fast Lua runs.

use std::path::Path;
use std::process::Command;

use super::real::{PROGRAMS, Program};
use super::{OFF, ON, PACKAGE, PUC_LUA, guest, lua};
use crate::awfy::{self, BENCHMARKS, Benchmark, ITERATIONS, Run, first, repeat, warm};
use crate::measure::{median, usage};
use crate::progress::announced;
use crate::table::{print, print_means, show};
use crate::{Outcome, Programs};

const LUAJIT: &str = "luajit";

pub fn bench(programs: &Programs, runs: usize) -> Outcome<()> {
    let names = BENCHMARKS.iter().map(|it| it.name).chain(PROGRAMS.map(|it| it.name));
    let chosen = programs.choose(names.collect(), |name| Some(name))?;
    let benchmarks: Vec<_> =
        BENCHMARKS.into_iter().filter(|it| chosen.contains(&it.name)).collect();
    let real: Vec<_> = PROGRAMS.into_iter().filter(|it| chosen.contains(&it.name)).collect();
    // A missing checkout is better told of before the long runs than after them.
    real.iter().try_for_each(|program| program.in_lua(lua(PUC_LUA), programs).map(drop))?;
    let binary = programs.guest(PACKAGE)?;
    if !benchmarks.is_empty() {
        time_iterations(&awfy::checkout(programs)?, &benchmarks, &binary, runs)?;
    }
    if !real.is_empty() {
        time_processes(programs, &real, &binary, runs)?;
    }
    Ok(())
}

fn time_iterations(
    checkout: &Path,
    benchmarks: &[Benchmark],
    binary: &Path,
    runs: usize,
) -> Outcome<()> {
    let titles = [
        "Lua ms",
        "off ms",
        "first ms",
        "warm ms",
        "off/Lua",
        "Lua/first",
        "Lua/warm",
        "Lua/LJ 1st",
        "Lua/LJ",
        "MiB",
    ];
    print("benchmark", titles.map(str::to_owned));
    let mut rows = Vec::new();
    for &Benchmark { name, inner, .. } in announced(benchmarks.iter().collect(), |it| it.name) {
        let time = |lua: &dyn Fn() -> Command, iterations| {
            repeat(runs, || Run::of(awfy::lua_harness(lua(), checkout), name, iterations, inner))
        };
        // An interpreter has no warm-up, so one iteration tells its speed.
        let (puc, off) =
            (first(&time(&|| lua(PUC_LUA), 1)?), first(&time(&|| guest(binary, OFF), 1)?));
        let (on, luajit) =
            (time(&|| guest(binary, ON), ITERATIONS)?, time(&|| lua(LUAJIT), ITERATIONS)?);
        let row = [
            puc,
            off,
            first(&on),
            warm(&on),
            off / puc,
            puc / first(&on),
            puc / warm(&on),
            puc / first(&luajit),
            puc / warm(&luajit),
            median(on.iter().map(|run| run.peak_mib)),
        ];
        print(name, row.map(show));
        rows.push(row);
    }
    print_means(&rows);
    println!();
    Ok(())
}

fn time_processes(
    programs: &Programs,
    real: &[Program],
    binary: &Path,
    runs: usize,
) -> Outcome<()> {
    let titles = ["Lua ms", "off ms", "on ms", "LuaJIT ms", "off/Lua", "Lua/on", "Lua/LJ"];
    print("program", titles.map(str::to_owned));
    let mut rows = Vec::new();
    for program in announced(real.to_vec(), |it| it.name) {
        let mut times = [const { Vec::new() }; 4];
        for _ in 0..runs {
            let luas = [lua(PUC_LUA), guest(binary, OFF), guest(binary, ON), lua(LUAJIT)];
            for (lua, times) in luas.into_iter().zip(&mut times) {
                times.push(usage(&mut program.in_lua(lua, programs)?)?.cpu_seconds * 1000.0);
            }
        }
        let [puc, off, on, luajit] = times.map(median);
        let row = [puc, off, on, luajit, off / puc, puc / on, puc / luajit];
        print(program.name, row.map(show));
        rows.push(row);
    }
    print_means(&rows);
    Ok(())
}
