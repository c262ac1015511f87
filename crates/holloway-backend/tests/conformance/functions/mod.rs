//! Whole functions. Each runs on the host with both nominators, and its code is inspected for every
//! target on any host.

mod conditions;
mod flow;
mod heap;
mod nominators;
mod pressure;
mod quality;
mod running;
mod switches;

use holloway_backend::nominate::{Loops, NoNominees, Nominator};
use holloway_backend::{Backend, Features, Line, Linkage, Lister, Part, Statistics};
use holloway_ir::eval::Outcome;
use holloway_ir::text::Module;
use holloway_ir::{Opcode, Trace, verify};

use crate::{Compiled, backend, parse, show};

/// Text in which a semicolon ends a line.
fn lines(text: &str) -> String {
    text.replace("; ", "\n")
}

/// The items that `item` makes of some numbers, with commas between.
fn list(numbers: impl IntoIterator<Item = usize>, item: impl Fn(usize) -> String) -> String {
    numbers.into_iter().map(item).collect::<Vec<_>>().join(", ")
}

fn compile<'a>(backend: &'a Backend, module: &Module, by: &mut dyn Nominator) -> Compiled<'a> {
    let (trace, descrs) = (module.root.clone(), module.descrs.clone());
    verify(&trace, &descrs).unwrap_or_else(|error| panic!("{error}\n{}", show(&trace, &descrs)));
    let code = backend.compile_nominated(&trace, &descrs, Linkage::default(), by);
    let code = code.unwrap_or_else(|error| panic!("{error}\n{}", show(&trace, &descrs)));
    Compiled { backend, trace, descrs, code }
}

/// A function, compiled with each of the nominators.
struct Both<'a>([Compiled<'a>; 2]);

impl<'a> Both<'a> {
    fn new(backend: &'a Backend, text: &str) -> Self {
        let module = parse(&lines(text));
        Both([
            compile(backend, &module, &mut NoNominees),
            compile(backend, &module, &mut Loops::default()),
        ])
    }

    /// The outcome on which they and the evaluator agree.
    #[track_caller]
    fn agree(&self, args: &[u64]) -> Outcome {
        self.0[0].agree(args);
        self.0[1].agree(args)
    }
}

/// Runs a function on each list of arguments, and has the checker prove its code for every target.
#[track_caller]
fn agree<A: AsRef<[u64]>>(text: &str, runs: impl IntoIterator<Item = A>) -> Vec<Outcome> {
    for nominator in [&mut NoNominees as &mut dyn Nominator, &mut Loops::default()] {
        Listing::all(text, nominator);
    }
    let backend = backend(Features::ALL);
    let both = Both::new(&backend, text);
    runs.into_iter().map(|args| both.agree(args.as_ref())).collect()
}

/// How a target's listing spells some things.
struct Spelling {
    target: &'static str,
    /// How jumps to a fixed place start, and then those by a register.
    jumps: &'static [&'static str],
    indirect_jumps: &'static [&'static str],
    /// A part of any operand in the frame.
    frame: &'static str,
}

const SPELLINGS: [Spelling; 4] = [
    Spelling { target: "x86_64", jumps: &["jmp 0x"], indirect_jumps: &["jmp r"], frame: "[rsp" },
    Spelling { target: "i686", jumps: &["jmp 0x"], indirect_jumps: &["jmp e"], frame: "[esp" },
    Spelling { target: "aarch64", jumps: &["b "], indirect_jumps: &["br "], frame: "[sp" },
    Spelling { target: "s390x", jumps: &["j ", "jg "], indirect_jumps: &["br "], frame: "%r15)" },
];

/// The code of a function for one target.
struct Listing {
    spelling: &'static Spelling,
    function: Trace,
    lines: Vec<Line>,
    statistics: Statistics,
}

impl Listing {
    fn all(text: &str, nominator: &mut dyn Nominator) -> [Listing; 4] {
        let Module { root, descrs, .. } = parse(&lines(text));
        SPELLINGS.each_ref().map(|spelling| {
            let mut lister = Lister::for_target(spelling.target).unwrap();
            lister.new_entry(&[], &[]);
            let code = lister.compile_nominated(&root, &descrs, Linkage::default(), nominator);
            let code = code.unwrap_or_else(|error| panic!("{}: {error}\n{text}", spelling.target));
            let (lines, statistics) = (lister.listing(code).to_vec(), lister.statistics(code));
            Listing { spelling, function: root.clone(), lines, statistics }
        })
    }

    /// The operation in whose own code a line is.
    fn opcode(&self, line: &Line) -> Option<Opcode> {
        if let Part::Operation(at) = line.part { Some(self.function[at].opcode) } else { None }
    }

    /// The lines of all the operations of some kinds.
    fn of<'a>(&'a self, opcodes: &'a [Opcode]) -> impl Iterator<Item = &'a Line> + Clone {
        self.lines.iter().filter(|line| self.opcode(line).is_some_and(|it| opcodes.contains(&it)))
    }

    /// How many lines at the ends of blocks start in one of some ways.
    fn count_at_ends(&self, starts: &[&str]) -> usize {
        let ends = self.of(&[Opcode::Goto, Opcode::Branch, Opcode::Switch]);
        ends.filter(|line| starts.iter().any(|start| line.text.starts_with(start))).count()
    }

    fn jumps(&self) -> usize {
        self.count_at_ends(self.spelling.jumps)
    }

    fn tables(&self) -> usize {
        self.count_at_ends(self.spelling.indirect_jumps)
    }

    fn touches_frame(&self, line: &Line) -> bool {
        line.text.contains(self.spelling.frame)
    }
}

impl std::fmt::Display for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(f, "{}", self.spelling.target)?;
        let mut lines = self.lines.iter();
        lines
            .try_for_each(|line| writeln!(f, "{:#06x} {:?} {}", line.address, line.part, line.text))
    }
}
