//! Counts the operations in trace text.

use std::fmt::{self, Debug, Display, Formatter};

use holloway_ir::text::{Placeholders, Printer, parse};
use holloway_ir::{Cfg, Opcode};

/// Some operations of compiled code. Those that run only when a guard fails are left out. It prints as their text.
///
/// They are counted by how their names start. `docs/trace-text.md` has every name.
///
/// | Start | Counts |
/// |---|---|
/// | `call` | Calls that were not inlined |
/// | `new` | Allocations on the managed heap |
/// | `guard` | Guards of every kind, of which `guard_value` is what a promotion leaves |
/// | `raw_load`, `raw_store`, `raw_` | Reads of memory, writes, and both |
/// | `int_`, `uint_`, `float_` | Arithmetic and comparisons |
pub struct Operations {
    title: String,
    lines: Vec<String>,
}

impl Operations {
    pub(super) fn all(title: String, text: &str) -> Operations {
        let lines = text.lines().filter(|line| operation(line).is_some());
        Operations { title, lines: lines.map(str::to_owned).collect() }
    }

    /// A loop that was not peeled has no label, and runs all of its operations.
    pub(super) fn after_label(title: String, trace: &str) -> Operations {
        let mut all = Operations::all(title, trace);
        if let Some(label) = all.lines.iter().position(|line| is_named(line, "label")) {
            all.lines.drain(..=label);
        }
        all
    }

    pub(super) fn in_loops(title: String, method: &str) -> Option<Operations> {
        let module = parse(method, &mut Placeholders::default()).expect("a logged method parses");
        let (function, cfg) = (&module.root, Cfg::new(&module.root));
        // The first line is that of the inputs.
        let lines = Printer::new(&module.descrs, &module.symbols).lines(function, false);
        let blocks = cfg.order().iter().filter(|&&block| cfg.depth(block) > 0);
        let values = blocks.flat_map(|&block| function.block_values(block));
        let text: Vec<_> = values.filter_map(|value| lines[1 + value.index()].as_deref()).collect();
        (!text.is_empty()).then(|| Operations::all(title, &text.join("\n")))
    }

    /// How many have a name that starts with `start`.
    ///
    /// # Panics
    /// If no operation has such a name, so that a slip cannot pass for a count of 0.
    #[track_caller]
    pub fn count(&self, start: &str) -> usize {
        assert!(
            Opcode::ALL.iter().any(|opcode| opcode.name().starts_with(start)),
            "no operation's name starts with `{start}`; try `call`, `new`, `guard` or `raw_`, and leave \
             out a suffix such as `_i` or `_32`"
        );
        self.lines.iter().filter(|line| is_named(line, start)).count()
    }

    /// Checks the [`count`](Self::count) for each start of a name.
    ///
    /// # Panics
    /// If one differs. The message has the text of the operations.
    #[track_caller]
    pub fn assert_counts(&self, counts: &[(&str, usize)]) {
        for &(start, expected) in counts {
            let found = self.count(start);
            assert!(
                found == expected,
                "expected {expected} of `{start}`, but found {found} in {self}"
            );
        }
    }
}

/// A line from its operation's name on, if it has an operation that is not deferred.
fn operation(line: &str) -> Option<&str> {
    const OTHERS: [&str; 8] =
        ["deferred ", "call ", "memory ", "object ", "speculative", "function ", "block ", "["];
    let code = line.split('#').next()?.trim();
    let is_operation = !code.is_empty() && !OTHERS.iter().any(|start| code.starts_with(start));
    is_operation.then(|| code.split_once(" = ").map_or(code, |(_, rest)| rest))
}

fn is_named(line: &str, start: &str) -> bool {
    operation(line).is_some_and(|operation| operation.starts_with(start))
}

impl Display for Operations {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}:", self.title)?;
        // What a guard hands back may take hundreds of columns.
        let end = |line: &str| line.find(") [").map_or(line.len(), |close| close + 1);
        self.lines.iter().try_for_each(|line| writeln!(f, "    {}", &line[..end(line)]))
    }
}

impl Debug for Operations {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}
