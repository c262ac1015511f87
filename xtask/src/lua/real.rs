//! Large programs that people use. They are branchy and full of strings, which tracers find hardest.

use std::path::Path;
use std::process::Command;

use crate::{Outcome, Programs};

#[derive(Clone, Copy)]
pub struct Program {
    owner: &'static str,
    /// That of its repository. In lower case, it names its driver in `xtask/lua` too.
    pub name: &'static str,
}

pub const PROGRAMS: [Program; 4] = [
    Program { owner: "lunarmodules", name: "luacheck" },
    Program { owner: "bakpakin", name: "Fennel" },
    Program { owner: "grafi-tt", name: "lunajson" },
    Program { owner: "mpeterv", name: "markdown" },
];

impl Program {
    /// Makes a command for some Lua run its driver.
    pub fn in_lua(self, mut lua: Command, programs: &Programs) -> Outcome<Command> {
        let driver = format!("lua/{}.lua", self.name.to_lowercase());
        lua.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(driver));
        lua.current_dir(programs.checkout(self.owner, self.name)?);
        Ok(lua)
    }
}
