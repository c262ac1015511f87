//! Shows each operation of a file with its machine code.

use std::fmt::Write;

use holloway_backend::nominate::Nominator;
use holloway_backend::{Lister, exit_name, write_listing};
use holloway_ir::text::{Module, Printer};
use holloway_opt::Passes;

use crate::{Error, calls, program};

/// Optimises and compiles a file, and gives its listing.
pub fn listing(
    module: &Module,
    passes: Passes,
    mut lister: Lister,
    nominator: &mut dyn Nominator,
) -> Result<String, Error> {
    for signature in calls::signatures(module)? {
        lister.new_entry(&signature.params, signature.results());
    }
    let units = program::units(module, passes);
    let codes = program::compile_all(&units, |trace, linkage| {
        lister.compile_nominated(trace, &module.descrs, linkage, nominator)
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
                let keyword = if unit.trace().is_function() { "function" } else { "trace" };
                let _ = writeln!(text, "\n{keyword} {roots}");
            }
            (root, roots) = (number, roots + 1);
        }
        let source = printer.lines(unit.trace(), unit.origin.is_some());
        write_listing(&mut text, unit.trace(), &source, lister.listing(code));
    }
    Ok(printer.finish() + &text)
}
