//! Shows each operation of a file with its machine code.

use std::fmt::Write;

use holloway_backend::{Line, Lister, Part};
use holloway_ir::text::{Module, Printer};
use holloway_ir::{Detail, Trace, Value};
use holloway_opt::Passes;

use crate::{Error, calls, program};

/// Optimises and compiles a file, and gives its listing.
pub fn listing(module: &Module, passes: Passes, mut lister: Lister) -> Result<String, Error> {
    for signature in calls::signatures(module)? {
        lister.new_entry(&signature.params, signature.results());
    }
    let units = program::units(module, passes);
    let codes = program::compile_all(&units, |trace, linkage| {
        lister.compile(trace, &module.descrs, linkage)
    })?;
    let mut printer = Printer::new(&module.descrs, &module.symbols);
    let (mut text, mut root, mut roots) = (String::new(), 0, 0);
    for (number, (unit, code)) in units.iter().zip(codes).enumerate() {
        if let Some((parent, guard)) = unit.origin {
            let exit = exit_name(units[root + parent].trace(), guard);
            let from = if parent == 0 { "the root".into() } else { format!("bridge {parent}") };
            let _ = writeln!(text, "\nbridge {}, from {exit} of {from}", number - root);
        } else {
            if number > 0 {
                let _ = writeln!(text, "\ntrace {roots}");
            }
            (root, roots) = (number, roots + 1);
        }
        let source = printer.lines(unit.trace(), unit.origin.is_some());
        write_trace(&mut text, unit.trace(), &source, lister.listing(code));
    }
    Ok(printer.finish() + &text)
}

fn exit_name(trace: &Trace, at: Value) -> String {
    match trace[at].detail {
        Detail::Exit(snapshot) => format!("guard {}", trace[snapshot].position),
        _ => "finish".into(),
    }
}

/// `source` has the inputs, and then the text of each operation.
fn write_trace(text: &mut String, trace: &Trace, source: &[Option<String>], mut code: &[Line]) {
    for (position, line) in source.iter().enumerate() {
        if let Some(line) = line {
            let _ = writeln!(text, "{line}");
        }
        let is_here = |line: &&Line| match line.part {
            Part::Entry => true,
            Part::Operation(at) => at.index() < position,
            _ => false,
        };
        let (here, rest) = code.split_at(code.iter().take_while(is_here).count());
        write_code(text, here);
        code = rest;
    }
    for lines in code.chunk_by(|a, b| a.part == b.part) {
        let _ = match lines[0].part {
            Part::SlowPath(at) => writeln!(text, "slow path of {}", trace[at].opcode.name()),
            Part::Exit(at) => writeln!(text, "stub of {}", exit_name(trace, at)),
            Part::Leave => writeln!(text, "tail of the stubs"),
            Part::Constants => writeln!(text, "constants"),
            Part::Entry | Part::Operation(_) => unreachable!("the body comes first"),
        };
        write_code(text, lines);
    }
}

fn write_code(text: &mut String, lines: &[Line]) {
    for line in lines {
        let bytes: String = line.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let _ = writeln!(text, "    {:04x}  {bytes:<20}  {}", line.address, line.text);
    }
}
