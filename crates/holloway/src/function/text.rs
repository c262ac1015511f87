//! Functions and their machine code, for people to read.

use std::fmt::Write;
use std::rc::Rc;

use holloway_backend::{Linkage, Lister, write_listing};
use holloway_ir::text::{self, Printer, Symbol, SymbolKind};
use holloway_ir::{Abi, Const, Descrs, Detail, Trace, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::Declaration;
use super::nominate::{Adapter, Nominator};
use super::{Error, FunctionId, Module};

impl Module {
    /// A compiled function as it was built, and then all that it calls, as a file for the `holloway` command.
    ///
    /// Native functions at constant addresses are named `@native0` and so on. The text may change from one
    /// version to the next.
    pub fn text(&self, function: FunctionId) -> Result<String, Error> {
        self.0.admit(function)?;
        let (descrs, declarations) = (self.0.descrs.borrow(), self.0.declarations.borrow());
        // The file numbers its functions in the order that they are found.
        let mut found: Vec<&Rc<Declaration>> = vec![&declarations[function.entry.index()]];
        let mut numbers = FxHashMap::from_iter([(function.entry.index(), 0)]);
        let (mut heading, mut bodies) = (String::new(), Vec::new());
        while let Some(declaration) = found.get(bodies.len()) {
            let _ = writeln!(heading, "# {}: {}", bodies.len(), declaration.name.escape_debug());
            let mut body = declaration.defined()?.body.function.clone();
            for (call, entry) in constant_callees(&body, &descrs, Abi::Compiled) {
                let number = *numbers.entry(entry as usize).or_insert_with_key(|&entry| {
                    found.push(&declarations[entry]);
                    found.len() - 1
                });
                body.args_mut(call)[0] = body.intern(Const::int(Type::I64, number as i64));
            }
            bodies.push(body);
        }
        let symbols = native_symbols(&bodies, &descrs);
        let trees = bodies.into_iter().map(|body| (body, Vec::new())).collect();
        Ok(heading + &text::print(&text::Module::new(descrs.clone(), symbols, trees)))
    }

    /// Each operation of a compiled function, after any optimisation, with the machine code that it gets under a
    /// nominator. The function is compiled afresh for this, and its own code stays as it is.
    pub fn listing(
        &self,
        function: FunctionId,
        nominator: &mut dyn Nominator,
    ) -> Result<String, Error> {
        self.0.admit(function)?;
        let (descrs, declaration) = (self.0.descrs.borrow(), self.0.declaration(function));
        let body = declaration.defined()?.body.prepared(&descrs);
        let mut lister = Lister::for_host().map_err(Error::of_backend)?;
        for (params, results) in self.0.declarations.borrow().iter().map(|it| it.signature()) {
            lister.new_entry(&params, &results);
        }
        let code = lister
            .compile_nominated(&body, &descrs, Linkage::default(), &mut Adapter(nominator))
            .map_err(Error::of_backend)?;
        let symbols = native_symbols(std::slice::from_ref(&*body), &descrs);
        let (mut printer, mut listing) = (Printer::new(&descrs, &symbols), String::new());
        write_listing(&mut listing, &body, &printer.lines(&body, false), lister.listing(code));
        Ok(printer.finish() + &listing)
    }
}

/// The calls under one convention whose callees are constants, with those.
fn constant_callees(body: &Trace, descrs: &Descrs, abi: Abi) -> Vec<(Value, u64)> {
    let is_call =
        |&at: &Value| matches!(body[at].detail, Detail::Call(id) if descrs[id].abi == abi);
    let callee = |call| Some((call, body.constant(body.args(call)[0])?.bits()));
    body.values().filter(is_call).filter_map(callee).collect()
}

fn native_symbols(bodies: &[Trace], descrs: &Descrs) -> Vec<Symbol> {
    let mut seen = FxHashSet::default();
    let calls = bodies.iter().flat_map(|body| constant_callees(body, descrs, Abi::C));
    let addresses = calls.map(|(_, address)| address).filter(|&it| it != 0 && seen.insert(it));
    let symbol = |(number, address)| Symbol {
        name: format!("native{number}"),
        address,
        kind: SymbolKind::Function,
    };
    addresses.enumerate().map(symbol).collect()
}
