//! Writes text that [`parse`](super::parse()) reads back.

use std::fmt::Write;
use std::ops::RangeFrom;

use rustc_hash::FxHashMap;

use super::declarations::{format_call, format_memory, format_object, format_type};
use super::literal::format_exactly;
use super::{Instance, Module, Symbol, SymbolKind, has_kind_suffix, has_width_suffix};
use crate::{
    Block, Class, Descrs, Detail, Kind, Opcode, Operand, Returns, Target, Trace, Type, Value,
};

/// The text of a whole file.
pub fn print(module: &Module) -> String {
    let mut printer = Printer::new(&module.descrs, &module.symbols);
    for (number, tree) in module.trees().enumerate() {
        if number == 0 {
            printer.trace(tree.root, None);
        } else {
            let keyword = if tree.root.is_function() { "function" } else { "trace" };
            printer.section(&format!("\n{keyword} {number} "), tree.root, false);
        }
        for bridge in tree.bridges {
            printer.trace(&bridge.trace, Some(bridge.exit));
        }
    }
    printer.finish()
}

/// Collects traces, and declares the descriptors that they use.
pub struct Printer<'a> {
    descrs: &'a Descrs,
    symbols: &'a [Symbol],
    descr_names: FxHashMap<Detail, String>,
    descr_numbers: RangeFrom<usize>,
    declarations: String,
    body: String,
    guards: u64,
    /// The name of each value of the current trace.
    names: Vec<String>,
}

impl<'a> Printer<'a> {
    /// A printer that has printed nothing.
    pub fn new(descrs: &'a Descrs, symbols: &'a [Symbol]) -> Self {
        let (descr_names, mut declarations, body, names): (_, String, _, _) = Default::default();
        for symbol in symbols {
            let (keyword, declaration) = match &symbol.kind {
                SymbolKind::Function => continue,
                SymbolKind::Buffer(size) => ("buffer", size.to_string()),
                SymbolKind::Type(ty) => ("object", format_type(ty)),
                SymbolKind::Instance(instance) => ("instance", format_instance(instance, symbols)),
            };
            let _ = writeln!(declarations, "{keyword} {} = {declaration}", symbol.name);
        }
        Printer {
            descrs,
            symbols,
            descr_names,
            descr_numbers: 0..,
            declarations,
            body,
            guards: 0,
            names,
        }
    }

    /// The declarations, then the traces.
    pub fn finish(self) -> String {
        let gap = if self.declarations.is_empty() { "" } else { "\n" };
        format!("{}{gap}{}", self.declarations, self.body)
    }

    /// Adds a function or a trace, which is a bridge if it leaves from an `exit`.
    pub fn trace(&mut self, trace: &Trace, exit: Option<u64>) {
        if let Some(exit) = exit {
            return self.section(&format!("\nbridge {exit} "), trace, true);
        }
        if trace.speculative {
            self.declarations.push_str("speculative\n");
        }
        self.section(if trace.is_function() { "function " } else { "" }, trace, false);
    }

    fn section(&mut self, heading: &str, trace: &Trace, is_bridge: bool) {
        self.body.push_str(heading);
        for line in self.lines(trace, is_bridge).into_iter().flatten() {
            let gap = if line.starts_with(Opcode::Block.name()) { "\n" } else { "" };
            let _ = writeln!(self.body, "{gap}{line}");
        }
    }

    /// The inputs, and then the line of each operation that has one of its own, by position.
    /// A block that is not reached has no lines.
    pub fn lines(&mut self, trace: &Trace, is_bridge: bool) -> Vec<Option<String>> {
        let reached = trace.reached();
        self.name_values(trace, &reached);
        let mut flow = self.flow_lines(trace, &reached);
        let inputs = self.definitions(trace, trace.inputs());
        let operations = trace.values().map(|value| match trace[value].opcode {
            Opcode::Input | Opcode::Output => None,
            _ if !reached[value.index()] => None,
            _ => flow.remove(&value).or_else(|| Some(self.operation(trace, value, is_bridge))),
        });
        std::iter::once(Some(format!("[{inputs}]"))).chain(operations).collect()
    }

    /// The heading of each block, and the line that has its edges.
    fn flow_lines(&self, function: &Trace, reached: &[bool]) -> FxHashMap<Value, String> {
        let mut lines = FxHashMap::default();
        for block in function.blocks() {
            let first = function.block_values(block).next();
            let Some(first) = first.filter(|first| reached[first.index()]) else { continue };
            if block != Block::ENTRY {
                let params = self.definitions(function, function.params(block));
                let params = if params.is_empty() { params } else { format!(" [{params}]") };
                let cold = if function.is_cold(block) { " cold" } else { "" };
                lines.insert(first, format!("block b{}{params}{cold}", block.index()));
            }
            if !function.edges(block).is_empty() {
                lines.insert(function.terminator(block), self.end(function, block));
            }
        }
        lines
    }

    /// `switch(i0) 1: b1(i0), else: b2`
    fn end(&self, function: &Trace, block: Block) -> String {
        let last = function.terminator(block);
        let opcode = function[last].opcode;
        let mut line = String::from(opcode.name());
        if opcode != Opcode::Goto {
            let _ = write!(line, "({})", self.operand(function, function.args(last)[0], false));
        }
        for (index, edge) in function.edges(block).iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let case = match edge.case {
                Some(case) => format!("{case}: "),
                None if opcode == Opcode::Switch => "else: ".into(),
                None => String::new(),
            };
            let _ = write!(line, "{comma} {case}b{}", edge.to.index());
            let args = function.edge_args(block, edge).iter();
            let args: Vec<_> = args.map(|&arg| self.operand(function, arg, false)).collect();
            if !args.is_empty() {
                let _ = write!(line, "({})", args.join(", "));
            }
        }
        line
    }

    fn definitions(&self, trace: &Trace, values: impl Iterator<Item = Value>) -> String {
        values.map(|value| self.definition(trace, value)).collect::<Vec<_>>().join(", ")
    }

    fn name_values(&mut self, trace: &Trace, reached: &[bool]) {
        let mut numbers = 0..;
        let name = |value: Value| {
            let letter = match trace[value].ty {
                _ if !reached[value.index()] => return String::new(),
                Some(ty) => ty.kind().letter(),
                None if trace[value].deferred => 's',
                None => return String::new(),
            };
            format!("{letter}{}", numbers.next().expect("an open range has no end"))
        };
        self.names = trace.values().map(name).collect();
    }

    /// A new value's name, with its type unless the operation implies it.
    fn definition(&self, trace: &Trace, value: Value) -> String {
        let (name, op) = (&self.names[value.index()], trace[value]);
        let chosen = matches!(op.opcode.info().returns, Returns::Either(_) | Returns::Free);
        match op.ty {
            Some(ty) if chosen && ty != ty.kind().widest() => format!("{name}:{ty}"),
            _ => name.clone(),
        }
    }

    fn operand(&self, trace: &Trace, operand: Operand, type_is_implied: bool) -> String {
        let Some(constant) = trace.constant(operand) else {
            return self.names[operand.value().expect("not a constant").index()].clone();
        };
        let ty = constant.ty();
        let symbol = self.symbols.iter().find_map(|symbol| {
            let offset = symbol.offset_of(constant.bits())?;
            matches!(ty, Type::Ref | Type::I64).then_some((&symbol.name, offset))
        });
        let (text, natural) = match symbol {
            Some((name, 0)) => (format!("@{name}"), ty == Type::Ref),
            Some((name, offset)) => (format!("@{name}+{offset}"), ty == Type::Ref),
            None => {
                let is_null = ty == Type::Ref && constant.bits() == 0;
                let natural = type_is_implied || is_null || matches!(ty, Type::I64 | Type::F64);
                (format_exactly(constant), natural)
            }
        };
        if natural { text } else { format!("{text}:{ty}") }
    }

    fn operation(&mut self, trace: &Trace, value: Value, is_bridge: bool) -> String {
        let op = trace[value];
        let defined: Vec<Value> = match op.opcode {
            opcode if opcode == Opcode::Label || opcode.class() == Class::Call => {
                trace.outputs(value).collect()
            }
            _ if op.ty.is_some() || op.deferred => vec![value],
            _ => Vec::new(),
        };
        let mut line = String::from(if op.deferred { "deferred " } else { "" });
        if !defined.is_empty() {
            let _ = write!(line, "{} = ", self.definitions(trace, defined.iter().copied()));
        }
        line.push_str(op.opcode.name());
        let sized = has_width_suffix(op.opcode);
        if sized && trace.type_of(trace.args(value)[0]).bits() == 32 {
            line.push_str("_32");
        } else if has_kind_suffix(op.opcode) {
            line.push_str(
                match defined.first().and_then(|&first| trace[first].ty).map(Type::kind) {
                    Some(Kind::Int) => "_i",
                    Some(Kind::Float) => "_f",
                    Some(Kind::Ref) => "_r",
                    None => "_n",
                },
            );
        }

        let mut args: Vec<_> =
            trace.args(value).iter().map(|&arg| self.operand(trace, arg, sized)).collect();
        args.extend(self.keyword(trace, op.detail));
        if op.opcode == Opcode::Jump {
            args.extend(match (trace.target, is_bridge) {
                (Target::Own, false) | (Target::Entry, true) => None,
                (Target::Own, true) => Some("target=self".into()),
                (Target::Entry, false) => Some("target=entry".into()),
                (Target::Label, _) => Some("target=label".into()),
            });
        }
        let _ = write!(line, "({})", args.join(", "));

        if let Detail::Exit(snapshot) = op.detail {
            let values: Vec<_> = trace
                .exit_values(snapshot)
                .map(|value| self.operand(trace, value, false))
                .collect();
            let _ = write!(line, " [{}]", values.join(", "));
            let stores: Vec<_> =
                trace.pending_stores(snapshot).map(|store| &*self.names[store.index()]).collect();
            if !stores.is_empty() {
                let _ = write!(line, " {{{}}}", stores.join(", "));
            }
        }
        self.guards += u64::from(op.opcode.class() == Class::Guard);
        line
    }

    /// `descr=name`, declaring it at its first use, or `exit=N` where counting would not give N.
    fn keyword(&mut self, trace: &Trace, detail: Detail) -> Option<String> {
        let (keyword, declaration) = match detail {
            Detail::None => return None,
            Detail::Exit(snapshot) => {
                let position = trace[snapshot].position;
                return (position != self.guards).then(|| format!("exit={position}"));
            }
            Detail::Memory(id) => ("memory", format_memory(&self.descrs[id])),
            Detail::New(id) => match type_name(self.descrs[id].header, self.symbols) {
                Some(name) => return Some(format!("descr={name}")),
                None => ("object", format_object(&self.descrs[id])),
            },
            Detail::Call(id) => ("call", format_call(&self.descrs[id])),
        };
        let name = self.descr_names.entry(detail).or_insert_with(|| {
            let is_free = |name: &String| self.symbols.iter().all(|symbol| symbol.name != *name);
            let mut names = self.descr_numbers.by_ref().map(|number| format!("d{number}"));
            let name = names.find(is_free).expect("an open range has no end");
            let _ = writeln!(self.declarations, "{keyword} {name} = {declaration}");
            name
        });
        Some(format!("descr={name}"))
    }
}

fn type_name(header: u64, symbols: &[Symbol]) -> Option<&str> {
    let mut types = symbols.iter().filter(|symbol| matches!(symbol.kind, SymbolKind::Type(_)));
    types.find(|symbol| symbol.address == header).map(|symbol| &*symbol.name)
}

fn format_instance(instance: &Instance, symbols: &[Symbol]) -> String {
    let mut text = type_name(instance.header, symbols).expect("its type is declared").to_owned();
    if instance.length != 0 {
        let _ = write!(text, " length={}", instance.length);
    }
    text + if instance.is_old { " old" } else { "" }
}
