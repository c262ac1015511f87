//! Reads a file: declarations, and then each root, a trace or a function, with its bridges.

use rustc_hash::FxHashMap;

use super::declarations::{parse_call, parse_memory, parse_object};
use super::function::Outline;
use super::lexer::{Line, Parsed};
use super::operation::{FLOW, Scope, Section};
use super::{Bridge, Instance, Linker, MAX_BUFFER_BYTES, Module, ParseError, Symbol, SymbolKind};
use crate::{Detail, Opcode, Target, Trace, Type, VerifyError, verify, verify_jump};

/// Reads and verifies trace text.
pub fn parse(text: &str, linker: &mut dyn Linker) -> Result<Module, ParseError> {
    let mut parser = Parser {
        scope: Scope::new(linker),
        speculative: false,
        buffer_bytes: 0,
        open: None,
        outline: None,
        bridges: Vec::new(),
        trees: Vec::new(),
        exit_types: FxHashMap::default(),
    };
    let mut last_line = 1;
    for (number, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let mut line = Line::new(text);
        if line.is_empty() {
            continue;
        }
        last_line = number;
        let parsed = if line.eat_word("bridge") {
            parser.close(number)?;
            parser.bridge(&mut line)
        } else if line.eat_word("trace") {
            parser.close(number)?;
            parser.next_root(&mut line).and_then(|()| parser.begin(&mut line, None))
        } else if line.eat_heading("function") {
            let is_first = parser.open.is_none() && parser.outline.is_none();
            if !is_first {
                parser.close(number)?;
            }
            parser.function(&mut line, number, is_first)
        } else if let Some(outline) = &mut parser.outline {
            outline.line(&mut line, number, &mut parser.scope)
        } else {
            parser.line(&mut line)
        };
        parsed
            .and_then(|()| line.expect_end())
            .map_err(|message| ParseError { line: number, message })?;
        if let Some(open) = &mut parser.open {
            open.lines.resize(open.section.trace.len(), number);
        }
    }
    parser.close(last_line)?;
    parser.close_tree();
    Ok(Module::new(parser.scope.descrs, parser.scope.symbols, parser.trees))
}

/// The trace being read.
struct Open<'a> {
    section: Section<'a>,
    /// The exit that it leaves from, if it is a bridge.
    exit: Option<u64>,
    /// The line of each operation.
    lines: Vec<usize>,
}

struct Parser<'a> {
    scope: Scope<'a>,
    speculative: bool,
    buffer_bytes: u64,
    open: Option<Open<'a>>,
    /// The function being read, if no trace is.
    outline: Option<Outline<'a>>,
    bridges: Vec<Bridge>,
    /// The roots before this one, with their bridges.
    trees: Vec<(Trace, Vec<Bridge>)>,
    /// What each guard hands back, by exit number, until a bridge takes that exit.
    exit_types: FxHashMap<u64, Vec<Vec<Type>>>,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &mut Line<'a>) -> Parsed<()> {
        if let Some(open) = &mut self.open {
            if let Some(word) = FLOW.map(Opcode::name).iter().find(|word| line.eat_word(word)) {
                return Err(format!(
                    "a trace has no `{word}`, but a root that starts `function` may"
                ));
            }
            return open.section.operation(line, &mut self.scope);
        }
        if line.starts_with("[") {
            return self.begin(line, None);
        }
        if line.eat_word("speculative") {
            self.speculative = true;
            return Ok(());
        }
        let Some(keyword) = ["memory", "call", "object", "instance", "buffer"]
            .into_iter()
            .find(|k| line.eat_word(k))
        else {
            return Err(line.expected("the inputs, such as [i0, i1], or a declaration"));
        };
        let name = line.word("a name")?;
        line.expect("=")?;
        let detail = match keyword {
            "memory" => Detail::Memory(self.scope.descrs.memory(parse_memory(line)?)),
            "call" => Detail::Call(self.scope.descrs.call(parse_call(line)?)),
            "object" => self.object(name, line)?,
            "instance" => return self.instance(name, line),
            _ => return self.buffer(name, line.number("a size in bytes")?),
        };
        match self.scope.descr_names.insert(name, detail) {
            Some(_) => Err(format!("`{name}` is declared twice")),
            None => Ok(()),
        }
    }

    fn define(&mut self, name: &str, address: u64, kind: SymbolKind) -> Parsed<()> {
        if self.scope.symbols.iter().any(|symbol| symbol.name == name) {
            return Err(format!("`{name}` is declared twice"));
        }
        self.scope.symbols.push(Symbol { name: name.into(), address, kind });
        Ok(())
    }

    fn take_bytes(&mut self, bytes: u64) -> Parsed<()> {
        self.buffer_bytes = self.buffer_bytes.saturating_add(bytes);
        if self.buffer_bytes > MAX_BUFFER_BYTES {
            return Err(format!(
                "buffers may take {MAX_BUFFER_BYTES} bytes in all, with instances"
            ));
        }
        Ok(())
    }

    fn buffer(&mut self, name: &str, size: u64) -> Parsed<()> {
        self.take_bytes(size)?;
        let address = self.scope.linker.buffer(size);
        self.define(name, address, SymbolKind::Buffer(size))
    }

    fn object(&mut self, name: &str, line: &mut Line) -> Parsed<Detail> {
        let mut ty = parse_object(line)?;
        let is_stated = ty.descr.header != 0;
        ty.descr.header = self.scope.linker.header(&ty)?;
        let id = self.scope.descrs.object(ty.descr.clone());
        if !is_stated {
            self.define(name, ty.descr.header, SymbolKind::Type(ty))?;
        }
        Ok(Detail::New(id))
    }

    /// `node length=4 old`
    fn instance(&mut self, name: &str, line: &mut Line) -> Parsed<()> {
        let type_name = line.word("a declared object")?;
        let found = self.scope.symbols.iter().find(|symbol| symbol.name == type_name);
        let Some(&Symbol { address: header, kind: SymbolKind::Type(ref ty), .. }) = found else {
            return Err(format!("`{type_name}` is not an object declared without a header"));
        };
        let has_length = ty.descr.items.is_some() && line.eat_key("length");
        let length = if has_length { line.number("a length")? } else { 0 };
        let is_old = line.eat_word("old");
        if is_old && ty.stays_young {
            return Err(format!("`{type_name}` stays young, so it has no old instance"));
        }
        let bytes = ty.descr.bytes(length).unwrap_or(u64::MAX);
        self.take_bytes(bytes)?;
        let instance = Instance { header, length, bytes, is_old };
        let address = self.scope.linker.instance(&instance)?;
        self.define(name, address, SymbolKind::Instance(instance))
    }

    fn begin(&mut self, line: &mut Line<'a>, exit: Option<u64>) -> Parsed<()> {
        let mut section = Section::with_inputs(line)?;
        section.trace.speculative = self.speculative;
        section.trace.target = if exit.is_some() { Target::Entry } else { Target::Own };
        self.open = Some(Open { section, exit, lines: Vec::new() });
        Ok(())
    }

    fn bridge(&mut self, line: &mut Line<'a>) -> Parsed<()> {
        let exit = line.number("the number of an exit")?;
        self.begin(line, Some(exit))?;
        let trace = &self.open.as_ref().expect("just begun").section.trace;
        let inputs: Vec<Type> = trace.inputs().map(|input| trace.type_of(input.into())).collect();
        match self.exit_types.remove(&exit) {
            None => Err(format!("there is no exit {exit} without a bridge above this line")),
            Some(guards) if guards.iter().all(|types| *types == inputs) => Ok(()),
            Some(_) => Err(format!("the inputs do not match the values of exit {exit}")),
        }
    }

    /// Takes the number of a root other than the first.
    fn next_root(&mut self, line: &mut Line<'a>) -> Parsed<()> {
        self.close_tree();
        let next = self.trees.len();
        if line.number::<usize>("the number of a trace or function")? != next {
            return Err(format!("roots are numbered in order, so this is number {next}"));
        }
        Ok(())
    }

    fn function(&mut self, line: &mut Line<'a>, number: usize, is_first: bool) -> Parsed<()> {
        if is_first {
            line.eat_word("0");
        } else {
            self.next_root(line)?;
        }
        self.outline = Some(Outline::with_inputs(line, number)?);
        Ok(())
    }

    fn close_tree(&mut self) {
        let root = self.scope.root.take().expect("a trace was closed");
        self.trees.push((root, std::mem::take(&mut self.bridges)));
        self.exit_types.clear();
    }

    fn close(&mut self, next_line: usize) -> Result<(), ParseError> {
        let (trace, exit) = match (self.open.take(), self.outline.take()) {
            (Some(Open { section: Section { trace, .. }, exit, lines }), _) => {
                self.check(&trace).map_err(|error| ParseError {
                    line: lines.get(error.at.index()).copied().unwrap_or(next_line),
                    message: error.to_string(),
                })?;
                (trace, exit)
            }
            (None, Some(outline)) => (outline.finish(self.speculative, &mut self.scope)?, None),
            (None, None) => {
                let message = "expected a trace, starting with its inputs, such as [i0, i1]".into();
                return Err(ParseError { line: next_line, message });
            }
        };
        let reached = trace.reached();
        for (_, snapshot) in trace.guards().filter(|(guard, _)| reached[guard.index()]) {
            let types = trace.exit_values(snapshot).map(|value| trace.type_of(value)).collect();
            self.exit_types.entry(trace[snapshot].position).or_default().push(types);
        }
        match exit {
            Some(exit) => self.bridges.push(Bridge { exit, trace }),
            None => self.scope.root = Some(trace),
        }
        Ok(())
    }

    fn check(&self, trace: &Trace) -> Result<(), VerifyError> {
        verify(trace, &self.scope.descrs)?;
        let last = trace.last().expect("a verified trace has an end");
        match &self.scope.root {
            _ if trace[last].opcode != Opcode::Jump || trace.target == Target::Own => Ok(()),
            Some(root) => verify_jump(trace, root),
            None => Ok(()),
        }
    }
}
