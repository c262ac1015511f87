//! Writes a listing, with each operation above its machine code.

use std::fmt::Write;

use holloway_ir::{Block, Cfg, Detail, Trace, Value};

use crate::{Line, Part};

/// Appends the listing of a trace or a function. `source` is what its `Printer::lines` gives.
///
/// The code is shown by address. An operation that has none is shown before the next that has some.
pub fn write_listing(text: &mut String, trace: &Trace, source: &[Option<String>], code: &[Line]) {
    let (inputs, operations) = source.split_first().expect("the inputs come first");
    let _ = writeln!(text, "{}", inputs.as_deref().unwrap_or_default());
    let mut writer = Writer::new(text, trace, operations, code);
    for lines in code.chunk_by(|a, b| a.part == b.part) {
        match lines[0].part {
            Part::Entry => {}
            Part::Operation(at) => writer.reach(at),
            Part::SlowPath(at) => {
                writer.heading(&format!("slow path of {}", trace[at].opcode.name()))
            }
            Part::Exit(at) => writer.heading(&format!("stub of {}", exit_name(trace, at))),
            Part::Leave => writer.heading("tail of the stubs"),
            Part::Constants => writer.heading("constants"),
        }
        lines.iter().for_each(|line| write_line(writer.text, line));
    }
    writer.leave_run();
}

/// `guard 3`, or `finish`.
pub fn exit_name(trace: &Trace, at: Value) -> String {
    match trace[at].detail {
        Detail::Exit(snapshot) => format!("guard {}", trace[snapshot].position),
        _ => "finish".into(),
    }
}

fn write_line(text: &mut String, line: &Line) {
    let bytes: String = line.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let _ = write!(text, "    {:04x}  {bytes:<20}  ", line.address);
    let _ = match line.reason {
        Some(reason) => writeln!(text, "{:<36}  ; {reason}", line.text),
        None => writeln!(text, "{}", line.text),
    };
}

/// The positions of a block, or of a whole trace.
#[derive(Clone, Default)]
struct Run {
    /// Those that are yet to be shown.
    left: std::ops::Range<usize>,
    /// The run that is shown just after this one, because it has no code.
    follower: Option<usize>,
}

struct Writer<'a> {
    text: &'a mut String,
    operations: &'a [Option<String>],
    runs: Vec<Run>,
    /// The run of each operation.
    homes: Vec<usize>,
    /// For a function, whether each operation has code.
    has_code: Vec<bool>,
    current: Option<usize>,
}

impl<'a> Writer<'a> {
    fn new(
        text: &'a mut String,
        trace: &Trace,
        operations: &'a [Option<String>],
        code: &[Line],
    ) -> Self {
        let whole = Run { left: 0..trace.len(), follower: None };
        let mut writer = Writer {
            text,
            operations,
            runs: vec![whole],
            homes: vec![0; trace.len()],
            has_code: Vec::new(),
            current: Some(0),
        };
        if trace.is_function() {
            writer.cut(trace, code);
        }
        writer
    }

    /// Makes a run of each block.
    fn cut(&mut self, function: &Trace, code: &[Line]) {
        let mut has_code = vec![false; function.len()];
        for line in code {
            if let Part::Operation(at) = line.part {
                has_code[at.index()] = true;
            }
        }
        self.runs.clear();
        for &block in Cfg::new(function).order() {
            let (mut values, run) = (function.block_values(block), self.runs.len());
            let end = function.terminator(block).index() + 1;
            self.homes[end - values.len()..end].fill(run);
            self.runs.push(Run { left: end - values.len()..end, follower: None });
            if block != Block::ENTRY && !values.any(|at| has_code[at.index()]) {
                self.runs[run - 1].follower = Some(run);
            }
        }
        self.has_code = has_code;
    }

    /// Shows the operations up to one whose code comes next.
    fn reach(&mut self, at: Value) {
        let run = self.homes[at.index()];
        if self.current != Some(run) {
            self.leave_run();
        }
        let left = &self.runs[run].left;
        let is_early =
            self.has_code.get(left.start..at.index()).is_some_and(|it| it.contains(&true));
        if left.contains(&at.index()) && !is_early {
            self.current = Some(run);
            self.show(run, at.index() + 1);
        } else if let Some(line) = &self.operations[at.index()] {
            // The moves on an edge may lie far from its branch, and even before it.
            let _ = writeln!(self.text, "more of {line}");
        }
    }

    fn heading(&mut self, heading: &str) {
        self.leave_run();
        let _ = writeln!(self.text, "{heading}");
    }

    fn leave_run(&mut self) {
        while let Some(run) = self.current {
            self.show(run, self.runs[run].left.end);
            self.current = self.runs[run].follower.take();
        }
    }

    fn show(&mut self, run: usize, end: usize) {
        let start = std::mem::replace(&mut self.runs[run].left.start, end);
        for line in self.operations[start..end].iter().flatten() {
            let _ = writeln!(self.text, "{line}");
        }
    }
}
