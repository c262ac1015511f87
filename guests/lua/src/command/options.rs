//! The command line. Its grammar and its complaints are those of `lua`, which no option parser shares.

const OPTIONS: &str = "Available options are:
  -e stat   execute string 'stat'
  -i        enter interactive mode after executing 'script'
  -l mod    require library 'mod' into global 'mod'
  -l g=mod  require library 'mod' into global 'g'
  -v        show version information
  -E        ignore environment variables
  -W        turn warnings on
  --        stop handling options
  -         stop handling options and execute stdin";

const MORE_HELP: &str = "  --help    show this text
  --version show only the version

Environment:
  LUA_INIT, LUA_PATH  as for lua, and also with the suffix _5_4
  HOLLOWAY_JIT        settings of the JIT, such as 'off'
  HOLLOWAY_GC         settings of the heap, such as 'limit=64M'
  HOLLOWAY_LOG        a file for the JIT's log

Examples:
  holloway-lua script.lua one two
  holloway-lua -e 'print(2^10)'
  holloway-lua -l json=lunajson -i
  echo 'print(...)' | holloway-lua - hello
  HOLLOWAY_JIT=off HOLLOWAY_GC=limit=64M holloway-lua script.lua";

pub enum Request {
    Run(Options),
    Help,
    Version,
}

/// What is done in the order of the command line.
#[derive(Clone)]
pub enum Step {
    Execute(Vec<u8>),
    Require(Vec<u8>),
    EnableWarnings,
}

#[derive(Clone, Default)]
pub struct Options {
    /// The name by which messages call the command.
    pub program: Vec<u8>,
    pub words: Vec<Vec<u8>>,
    /// Which of the words names the script.
    pub script: Option<usize>,
    pub steps: Vec<Step>,
    pub is_interactive: bool,
    pub shows_version: bool,
    pub ignores_environment: bool,
}

impl Options {
    /// Whether there is nothing to do but to read the standard input.
    pub fn is_idle(&self) -> bool {
        let executes = self.steps.iter().any(|step| matches!(step, Step::Execute(_)));
        !executes && !self.shows_version && self.script.is_none()
    }
}

pub fn parse(program: Vec<u8>, words: Vec<Vec<u8>>) -> Result<Request, String> {
    let mut options = Options { program, ..Options::default() };
    let mut rest = words.iter().map(Vec::as_slice).enumerate().skip(1);
    options.script = loop {
        let Some((index, word)) = rest.next() else { break None };
        let shown = String::from_utf8_lossy(word);
        match word {
            b"--" => break rest.next().map(|(index, _)| index),
            b"--help" => return Ok(Request::Help),
            b"--version" => return Ok(Request::Version),
            b"-E" => options.ignores_environment = true,
            b"-W" => options.steps.push(Step::EnableWarnings),
            b"-i" => (options.is_interactive, options.shows_version) = (true, true),
            b"-v" => options.shows_version = true,
            [b'-', letter @ (b'e' | b'l'), attached @ ..] => {
                let argument = match attached {
                    [] => rest.next().map(|(_, word)| word).filter(|word| !word.starts_with(b"-")),
                    _ => Some(attached),
                };
                let argument =
                    argument.ok_or_else(|| format!("'{shown}' needs argument"))?.to_vec();
                options.steps.push(if *letter == b'e' {
                    Step::Execute(argument)
                } else {
                    Step::Require(argument)
                });
            }
            [b'-', _, ..] => return Err(format!("unrecognized option '{shown}'")),
            _ => break Some(index),
        }
    };
    Ok(Request::Run(Options { words, ..options }))
}

pub fn usage(program: &[u8]) -> String {
    format!("usage: {} [options] [script [args]]\n{OPTIONS}", String::from_utf8_lossy(program))
}

pub fn help(program: &[u8]) -> String {
    format!(
        "Runs Lua 5.4, compiling its hot parts to machine code.\n\n{}\n{MORE_HELP}\n",
        usage(program)
    )
}
