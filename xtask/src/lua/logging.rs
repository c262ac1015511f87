//! What the log costs Lua.

use std::path::PathBuf;

use super::bench::milliseconds;
use super::real::choose;
use super::{ON, PACKAGE, guest};
use crate::awfy::{self, ITERATIONS, Run, first, warm};
use crate::figure::{Figure, in_turns};
use crate::measure::usage;
use crate::progress::announced;
use crate::table::Table;
use crate::{Outcome, Programs, target_folder};

pub fn bench_log(programs: &Programs, runs: usize) -> Outcome<()> {
    let (benchmarks, real) = choose(programs)?;
    let (checkout, binary) = (awfy::checkout(programs)?, programs.guest(PACKAGE)?);
    let logs = [PathBuf::new(), target_folder()?.join("bench.jsonl")];
    let lua = |log: &PathBuf| {
        let mut lua = guest(&binary, ON);
        lua.env("HOLLOWAY_LOG", log);
        lua
    };

    let mut table = Table::new("Log/no log", ["First", "Warm", "Whole"]);
    let whole = |runs: &[Run]| Figure::of(runs, |run| run.milliseconds.iter().sum());
    for it in announced(benchmarks, |it| it.name) {
        let [off, on] = in_turns(runs, &logs, |log| {
            Run::of(awfy::lua_harness(lua(log), &checkout), it.name, ITERATIONS, it.inner)
        })?;
        table.add(it.name, [first, warm, whole].map(|time| &time(&on) / &time(&off)));
    }
    table.print();

    let mut table = Table::new("Log/no log", ["Whole"]);
    for it in announced(real, |it| it.name) {
        let done = in_turns(runs, &logs, |log| usage(&mut it.at_length(lua(log), programs)?))?;
        let [off, on] = done.map(|runs| Figure::of(&runs, milliseconds));
        table.add(it.name, [&on / &off]);
    }
    table.print();
    Ok(())
}
