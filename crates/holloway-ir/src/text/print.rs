//! Writes text that [`parse`](super::parse()) reads back.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::RangeFrom;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::declarations::{format_call, format_memory, format_object, format_type};
use super::literal::format_exactly;
use super::{Instance, Module, Symbol, SymbolKind, has_kind_suffix, has_width_suffix};
use crate::{
    Block, Class, Const, Descrs, Detail, Kind, Opcode, Operand, Returns, Target, Trace, Type, Value,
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
    /// The text of each of its constants, where the type is implied and where not. Exits repeat them often.
    constants: RefCell<FxHashMap<(Operand, bool), String>>,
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
            constants: RefCell::default(),
        }
    }

    /// The declarations, then the traces.
    pub fn finish(self) -> String {
        let gap = if self.declarations.is_empty() { "" } else { "\n" };
        [&self.declarations, gap, &self.body].concat()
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
            self.body.extend([gap, &line, "\n"]);
        }
    }

    /// The inputs, and then the line of each operation that has one of its own, by position.
    /// A block that is not reached has no lines.
    pub fn lines(&mut self, trace: &Trace, is_bridge: bool) -> Vec<Option<String>> {
        let reached = trace.reached();
        self.name_values(trace, &reached);
        let mut flow = self.flow_lines(trace, &reached);
        let mut inputs = String::from("[");
        self.definitions(&mut inputs, trace, trace.inputs());
        let operations = trace.values().map(|value| match trace[value].opcode {
            Opcode::Input | Opcode::Output => None,
            _ if !reached[value.index()] => None,
            _ => flow.remove(&value).or_else(|| Some(self.operation(trace, value, is_bridge))),
        });
        std::iter::once(Some(inputs + "]")).chain(operations).collect()
    }

    /// The heading of each block, and the line that has its edges.
    fn flow_lines(&self, function: &Trace, reached: &[bool]) -> FxHashMap<Value, String> {
        let mut lines = FxHashMap::default();
        for block in function.blocks() {
            let first = function.block_values(block).next();
            let Some(first) = first.filter(|first| reached[first.index()]) else { continue };
            if block != Block::ENTRY {
                let mut params = String::new();
                self.definitions(&mut params, function, function.params(block));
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
            self.operands(&mut line, ["(", ")"], function, [function.args(last)[0]]);
        }
        for (index, edge) in function.edges(block).iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            let case = match edge.case {
                Some(case) => format!("{case}: "),
                None if opcode == Opcode::Switch => "else: ".into(),
                None => String::new(),
            };
            let _ = write!(line, "{comma} {case}b{}", edge.to.index());
            let args = function.edge_args(block, edge);
            if !args.is_empty() {
                self.operands(&mut line, ["(", ")"], function, args.iter().copied());
            }
        }
        line
    }

    /// The names of new values, each with its type unless the operation implies it.
    fn definitions(
        &self,
        line: &mut String,
        trace: &Trace,
        values: impl IntoIterator<Item = Value>,
    ) {
        list(line, values, |line, value| {
            let op = trace[value];
            let chosen = matches!(op.opcode.info().returns, Returns::Either(_) | Returns::Free);
            line.push_str(&self.names[value.index()]);
            if let Some(ty) = op.ty.filter(|&ty| chosen && ty != ty.kind().widest()) {
                let _ = write!(line, ":{ty}");
            }
        });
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
        self.constants.get_mut().clear();
    }

    fn operands(
        &self,
        line: &mut String,
        [open, close]: [&str; 2],
        trace: &Trace,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        line.push_str(open);
        list(line, operands, |line, operand| self.operand(line, trace, operand, false));
        line.push_str(close);
    }

    fn operand(&self, line: &mut String, trace: &Trace, operand: Operand, type_is_implied: bool) {
        let spell = || self.constant(trace.constant(operand).expect("no value"), type_is_implied);
        match operand.value() {
            Some(value) => line.push_str(&self.names[value.index()]),
            None => line.push_str(
                self.constants.borrow_mut().entry((operand, type_is_implied)).or_insert_with(spell),
            ),
        }
    }

    fn constant(&self, constant: Const, type_is_implied: bool) -> String {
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
        let defined: SmallVec<[Value; 4]> = match op.opcode {
            opcode if opcode == Opcode::Label || opcode.class() == Class::Call => {
                trace.outputs(value).collect()
            }
            _ if op.ty.is_some() || op.deferred => smallvec![value],
            _ => SmallVec::new(),
        };
        let mut line =
            String::with_capacity(if op.opcode.class() == Class::Guard { 512 } else { 64 });
        line.push_str(if op.deferred { "deferred " } else { "" });
        if !defined.is_empty() {
            self.definitions(&mut line, trace, defined.iter().copied());
            line.push_str(" = ");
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

        line.push('(');
        list(&mut line, trace.args(value), |line, &arg| self.operand(line, trace, arg, sized));
        self.keyword(&mut line, trace, op.detail);
        match (op.opcode, trace.target, is_bridge) {
            (Opcode::Jump, Target::Own, true) => add_keyword(&mut line, "target=", "self"),
            (Opcode::Jump, Target::Entry, false) => add_keyword(&mut line, "target=", "entry"),
            (Opcode::Jump, Target::Label, _) => add_keyword(&mut line, "target=", "label"),
            _ => {}
        }
        line.push(')');

        if let Detail::Exit(snapshot) = op.detail {
            self.operands(&mut line, [" [", "]"], trace, trace.exit_values(snapshot));
            let mut stores = trace.pending_stores(snapshot).map(Operand::from).peekable();
            if stores.peek().is_some() {
                self.operands(&mut line, [" {", "}"], trace, stores);
            }
        }
        self.guards += u64::from(op.opcode.class() == Class::Guard);
        line
    }

    /// `descr=name`, declaring it at its first use, or `exit=N` where counting would not give N.
    fn keyword(&mut self, line: &mut String, trace: &Trace, detail: Detail) {
        if let Some(name) = self.descr_names.get(&detail) {
            return add_keyword(line, "descr=", name);
        }
        let (keyword, declaration) = match detail {
            Detail::None => return,
            Detail::Exit(snapshot) if trace[snapshot].position == self.guards => return,
            Detail::Exit(snapshot) => {
                return add_keyword(line, "exit=", &trace[snapshot].position.to_string());
            }
            Detail::Memory(id) => ("memory", format_memory(&self.descrs[id])),
            Detail::New(id) => match type_name(self.descrs[id].header, self.symbols) {
                Some(name) => return add_keyword(line, "descr=", name),
                None => ("object", format_object(&self.descrs[id])),
            },
            Detail::Call(id) => ("call", format_call(&self.descrs[id])),
        };
        let is_free = |name: &String| self.symbols.iter().all(|symbol| symbol.name != *name);
        let mut names = self.descr_numbers.by_ref().map(|number| format!("d{number}"));
        let name = names.find(is_free).expect("an open range has no end");
        let _ = writeln!(self.declarations, "{keyword} {name} = {declaration}");
        add_keyword(line, "descr=", &name);
        self.descr_names.insert(detail, name);
    }
}

/// Appends items, with commas between them.
fn list<T>(
    line: &mut String,
    items: impl IntoIterator<Item = T>,
    mut add: impl FnMut(&mut String, T),
) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            line.push_str(", ");
        }
        add(line, item);
    }
}

/// Appends to the operands of an operation.
fn add_keyword(line: &mut String, key: &str, value: &str) {
    let comma = if line.ends_with('(') { "" } else { ", " };
    line.extend([comma, key, value]);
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
