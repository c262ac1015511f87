//! SOM: its own test suite, and the Are We Fast Yet benchmarks beside their ports to Lua.

use std::path::PathBuf;
use std::process::Command;

use crate::awfy::{self, BENCHMARKS, Benchmark, ITERATIONS, Run, first, repeat, warm};
use crate::measure::{Usage, median, usage};
use crate::progress::announced;
use crate::table::{print, print_means, show};
use crate::{EAGER, EAGER_METHODS, Outcome, Programs};

/// The benchmarks' own folders. They come first, as they have a `Vector` of their own.
const FOLDERS: [&str; 7] = ["Core", "CD", "DeltaBlue", "Havlak", "Json", "NBody", "Richards"];
const TESTS: &str = "TestSuite";

/// The first so many benchmarks are the large ones.
const LARGE: usize = 5;

struct Mode {
    name: &'static str,
    jit: &'static str,
    gc: &'static str,
}

const ON: Mode = Mode { name: "on", jit: "strict", gc: "" };
const MODES: [Mode; 7] = [
    Mode { name: "off", jit: "strict,off", gc: "" },
    ON,
    Mode { name: "eager", jit: EAGER, gc: "" },
    Mode { name: "no nursery", jit: "strict", gc: "nursery=0" },
    Mode { name: "stress", jit: EAGER, gc: "stress=50" },
    Mode { name: "methods", jit: "strict,tier=method", gc: "" },
    Mode { name: "methods, stress", jit: EAGER_METHODS, gc: "stress=50" },
];

struct Machines {
    guest: PathBuf,
    som: PathBuf,
    benchmarks: PathBuf,
}

impl Machines {
    fn prepare(programs: &Programs) -> Outcome<Machines> {
        let som = programs.checkout("SOM-st", "SOM")?;
        let benchmarks = awfy::checkout(programs)?;
        Ok(Machines { guest: programs.guest("holloway-som")?, som, benchmarks })
    }

    fn som(&self, mode: &Mode, folders: &[PathBuf], program: PathBuf) -> Command {
        let mut command = Command::new(&self.guest);
        for folder in folders.iter().chain([&self.som.join("Smalltalk")]) {
            command.arg("-cp").arg(folder);
        }
        command.arg(program).env("HOLLOWAY_JIT", mode.jit).env("HOLLOWAY_GC", mode.gc);
        command.env_remove("HOLLOWAY_LOG");
        command
    }

    /// Runs SOM's tests, and gives their count. The harness fails unless all of them pass.
    fn test(&self, mode: &Mode) -> Outcome<String> {
        let mut command = self.som(mode, &[], self.som.join(TESTS).join("TestHarness.som"));
        let Usage { output, .. } = usage(command.arg("--fail-on-optionals"))?;
        let count =
            output.lines().find_map(|line| line.strip_prefix("Number of successful tests:"));
        Ok(count.ok_or(format!("the tests printed no count:\n{output}"))?.trim().to_owned())
    }

    fn in_som(&self, mode: &Mode, name: &str, iterations: usize, inner: u32) -> Outcome<Run> {
        let root = self.benchmarks.join("SOM");
        let folders = FOLDERS.map(|folder| root.join(folder));
        Run::of(self.som(mode, &folders, root.join("Harness.som")), name, iterations, inner)
    }

    /// Lua's interpreter has no warm-up, so one iteration tells its speed.
    fn in_lua(&self, name: &str, inner: u32) -> Outcome<Run> {
        Run::of(awfy::lua_harness(Command::new("lua5.4"), &self.benchmarks), name, 1, inner)
    }
}

pub fn suite(programs: &Programs) -> Outcome<()> {
    let all = std::iter::once(None).chain(BENCHMARKS.map(Some)).collect();
    let chosen = programs.choose(all, |it| Some(it.as_ref().map_or(TESTS, |it| it.name)))?;
    let machines = Machines::prepare(programs)?;
    for program in announced(chosen, |it| it.as_ref().map_or(TESTS, |it| it.name)) {
        let Some(Benchmark { name, low, .. }) = program else {
            for mode in &MODES {
                println!("{TESTS:12} {} tests pass: {}", machines.test(mode)?, mode.name);
            }
            continue;
        };
        // Under stress, the benchmarks would collect millions of times.
        let modes = MODES.iter().filter(|mode| !mode.gc.contains("stress"));
        let verify = |mode: &Mode| machines.in_som(mode, name, 1, low).map(|_| mode.name);
        println!(
            "{name:12} verified: {}",
            modes.map(verify).collect::<Outcome<Vec<_>>>()?.join(", ")
        );
    }
    Ok(())
}

pub fn bench(programs: &Programs, runs: usize) -> Outcome<()> {
    let chosen = programs.choose(BENCHMARKS.into(), |benchmark| Some(benchmark.name))?;
    let machines = Machines::prepare(programs)?;
    let titles =
        ["Lua ms", "first ms", "warm ms", "Lua/first", "Lua/warm", "MiB", "PySOM MiB", "MiB/PySOM"];
    print("benchmark", titles.map(str::to_owned));
    let mut rows = Vec::new();
    for Benchmark { name, inner, pysom_mib, .. } in announced(chosen, |it| it.name) {
        let lua = repeat(runs, || machines.in_lua(name, inner))?;
        let som = repeat(runs, || machines.in_som(&ON, name, ITERATIONS, inner))?;
        let (lua, first) = (first(&lua), first(&som));
        let warm = warm(&som);
        let mib = median(som.iter().map(|run| run.peak_mib));
        let row = [lua, first, warm, lua / first, lua / warm, mib, pysom_mib, mib / pysom_mib];
        print(name, row.map(show));
        rows.push(row);
    }
    print_means(&rows);
    Ok(())
}

/// Times each tier, and on the large benchmarks the interpreter too. The tiers take turns.
pub fn bench_tiers(programs: &Programs, runs: usize) -> Outcome<()> {
    let chosen = programs.choose(BENCHMARKS.into(), |benchmark| Some(benchmark.name))?;
    let machines = Machines::prepare(programs)?;
    let tiers = ["strict,tier=trace", "strict,tier=auto", "strict,tier=method"]
        .map(|jit| Mode { jit, ..ON });
    print(
        "",
        ["first ms", "", "", "warm ms", "", "", "trace/auto", "auto/trace"].map(str::to_owned),
    );
    let titles = ["trace", "auto", "method", "trace", "auto", "method", "first", "warm"];
    print("benchmark", titles.map(str::to_owned));
    let (mut rows, mut gains) = (Vec::new(), Vec::new());
    for Benchmark { name, inner, .. } in announced(chosen, |it| it.name) {
        let mut done = [const { Vec::new() }; 3];
        for turn in 0..runs * tiers.len() {
            let tier = turn % tiers.len();
            done[tier].push(machines.in_som(&tiers[tier], name, ITERATIONS, inner)?);
        }
        let (first, warm) =
            (done.each_ref().map(|it| first(it)), done.each_ref().map(|it| warm(it)));
        let row = [
            first[0],
            first[1],
            first[2],
            warm[0],
            warm[1],
            warm[2],
            first[0] / first[1],
            warm[1] / warm[0],
        ];
        print(name, row.map(show));
        rows.push(row);
        if BENCHMARKS[..LARGE].iter().any(|large| large.name == name) {
            let off = machines.in_som(&MODES[0], name, 1, inner)?.milliseconds[0];
            gains.push((name, [off, off / first[2], off / warm[2]]));
        }
    }
    print_means(&rows);
    print("\nagainst method", ["off ms", "off/first", "off/warm"].map(str::to_owned));
    gains.iter().for_each(|(name, row)| print(name, row.map(show)));
    print_means(&gains.iter().map(|gain| gain.1).collect::<Vec<_>>());
    Ok(())
}
