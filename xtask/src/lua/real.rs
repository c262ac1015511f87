//! Large programs that people use. They are branchy and full of strings, which tracers find hardest.

use std::path::Path;
use std::process::Command;

use crate::awfy::{BENCHMARKS, Benchmark};
use crate::{Outcome, Programs};

#[derive(Clone, Copy)]
pub struct Program {
    owner: &'static str,
    /// That of its repository. In lower case, it names its driver in `xtask/lua` too.
    pub name: &'static str,
    /// How often that runs in a process that is timed, for PUC Lua to take a few seconds.
    repeats: u32,
}

pub const PROGRAMS: [Program; 4] = [
    Program { owner: "lunarmodules", name: "luacheck", repeats: 8 },
    Program { owner: "bakpakin", name: "Fennel", repeats: 6 },
    Program { owner: "grafi-tt", name: "lunajson", repeats: 4 },
    Program { owner: "mpeterv", name: "markdown", repeats: 10 },
];

impl Program {
    /// Makes a command for some Lua run its driver.
    pub fn in_lua(self, lua: Command, programs: &Programs) -> Outcome<Command> {
        Program { repeats: 1, ..self }.at_length(lua, programs)
    }

    /// The same, for a few seconds.
    pub fn at_length(self, mut lua: Command, programs: &Programs) -> Outcome<Command> {
        let driver = format!("lua/{}.lua", self.name.to_lowercase());
        lua.args(["-e", &format!("for _ = 1, {} do dofile(os.getenv 'DRIVER') end", self.repeats)]);
        lua.env("DRIVER", Path::new(env!("CARGO_MANIFEST_DIR")).join(driver));
        lua.current_dir(programs.checkout(self.owner, self.name)?);
        Ok(lua)
    }
}

/// Those of the benchmarks and of these programs that were asked for.
pub fn choose(programs: &Programs) -> Outcome<(Vec<Benchmark>, Vec<Program>)> {
    let names = BENCHMARKS.iter().map(|it| it.name).chain(PROGRAMS.map(|it| it.name));
    let chosen = programs.choose(names.collect(), |name| Some(name))?;
    let benchmarks = BENCHMARKS.into_iter().filter(|it| chosen.contains(&it.name));
    let real: Vec<_> = PROGRAMS.into_iter().filter(|it| chosen.contains(&it.name)).collect();
    // A missing checkout is better told of before the long runs than after them.
    real.iter().try_for_each(|it| programs.checkout(it.owner, it.name).map(drop))?;
    Ok((benchmarks.collect(), real))
}
