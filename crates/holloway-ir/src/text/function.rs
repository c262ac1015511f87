//! Reads the blocks of a function, which may stand in any order.
//!
//! An operation is typed by its operands, so it must be read after their definitions. A first pass
//! reads only headings and edges. That finds the dominators, and the second reads those first.

use rustc_hash::FxHashMap;

use super::ParseError;
use super::lexer::{Line, Parsed};
use super::literal::parse_number;
use super::operation::{Atom, Scope, Section, Written};
use crate::verify::{NO_TERMINATOR, not_dominated, used_early};
use crate::{Block, Cfg, Class, Detail, Opcode, Operand, Trace, Type, Value, verify};

/// What edges and messages call the first block.
const ENTRY: &str = "entry";

/// An edge, with its case if it has one: `7: done(i1, 0)`.
struct WrittenEdge<'a> {
    case: Option<&'a str>,
    to: &'a str,
    args: Vec<Atom<'a>>,
}

/// A `goto`, `branch` or `switch`.
struct WrittenEnd<'a> {
    opcode: Opcode,
    tested: Option<Atom<'a>>,
    edges: Vec<WrittenEdge<'a>>,
}

impl<'a> WrittenEnd<'a> {
    fn read(opcode: Opcode, line: &mut Line<'a>) -> Parsed<Self> {
        let mut end = WrittenEnd { opcode, tested: None, edges: Vec::new() };
        if opcode != Opcode::Goto {
            line.expect("(")?;
            end.tested = Some(Atom::read(line)?);
            line.expect(")")?;
        }
        if opcode == Opcode::Branch {
            end.edge(None, line)?;
            line.expect(",")?;
        }
        if opcode == Opcode::Switch {
            while !line.eat_word("else") {
                let case = line.word("a case, or `else`")?;
                line.expect(":")?;
                end.edge(Some(case), line)?;
                if !line.eat(",") {
                    return Err(line.expected("`,` and a case, or `, else:` and a block"));
                }
            }
            line.expect(":")?;
        }
        end.edge(None, line)?;
        line.expect_end().map(|()| end)
    }

    fn edge(&mut self, case: Option<&'a str>, line: &mut Line<'a>) -> Parsed<()> {
        let to = line.word("the name of a block")?;
        let has_args = line.starts_with("(");
        let args = if has_args { line.list(["(", ")"], Atom::read)? } else { Vec::new() };
        self.edges.push(WrittenEdge { case, to, args });
        Ok(())
    }
}

/// A line that holds an operation.
struct Statement<'a> {
    number: usize,
    text: Line<'a>,
    /// The count of the file's guards above it.
    guards: u64,
}

#[derive(Default)]
struct WrittenBlock<'a> {
    name: &'a str,
    heading: usize,
    params: Vec<(&'a str, Type)>,
    is_cold: bool,
    body: Vec<Statement<'a>>,
    /// How it ends, and on which line, unless it is by a `finish` in the body.
    end: Option<(usize, WrittenEnd<'a>)>,
    is_ended: bool,
}

/// A function after the first pass. Its blocks are numbered in the order of the file.
#[derive(Default)]
pub(super) struct Outline<'a> {
    blocks: Vec<WrittenBlock<'a>>,
    numbers: FxHashMap<&'a str, Block>,
    /// The block that defines each value.
    homes: FxHashMap<&'a str, &'a str>,
}

impl<'a> Outline<'a> {
    /// Starts a function at its inputs, on the line with this number.
    pub(super) fn with_inputs(line: &mut Line<'a>, number: usize) -> Parsed<Self> {
        let mut outline = Outline::default();
        outline.begin(ENTRY, line.list(["[", "]"], Atom::read)?, number)?;
        Ok(outline)
    }

    fn begin(&mut self, name: &'a str, params: Vec<Atom<'a>>, heading: usize) -> Parsed<()> {
        if self.numbers.insert(name, Block::at(self.blocks.len())).is_some() {
            return Err(format!("block `{name}` is defined twice"));
        }
        self.blocks.push(WrittenBlock { name, heading, ..WrittenBlock::default() });
        for param in params {
            self.define(param.text)?;
            self.last().params.push((param.text, param.defined_type(None)?));
        }
        Ok(())
    }

    fn last(&mut self) -> &mut WrittenBlock<'a> {
        self.blocks.last_mut().expect("there is an entry")
    }

    fn define(&mut self, value: &'a str) -> Parsed<()> {
        let block = self.last().name;
        match self.homes.insert(value, block) {
            Some(_) => Err(format!("`{value}` is defined twice")),
            None => Ok(()),
        }
    }

    /// Takes the next line of the function.
    pub(super) fn line(
        &mut self,
        line: &mut Line<'a>,
        number: usize,
        scope: &mut Scope,
    ) -> Parsed<()> {
        if line.eat_word(Opcode::Block.name()) {
            let name = line.word("the name of a block")?;
            let has_params = line.starts_with("[");
            let params = if has_params { line.list(["[", "]"], Atom::read)? } else { Vec::new() };
            self.begin(name, params, number)?;
            self.last().is_cold = line.eat_word("cold");
            return Ok(());
        }
        let name = self.last().name;
        self.statement(line, number, scope).map_err(|message| within(name, &message))
    }

    fn statement(&mut self, line: &mut Line<'a>, number: usize, scope: &mut Scope) -> Parsed<()> {
        if self.last().is_ended {
            return Err(line.expected("another block, since this one has ended"));
        }
        let ends = [Opcode::Goto, Opcode::Branch, Opcode::Switch];
        if let Some(opcode) = ends.into_iter().find(|opcode| line.eat_word(opcode.name())) {
            self.last().end = Some((number, WrittenEnd::read(opcode, line)?));
            self.last().is_ended = true;
            return Ok(());
        }
        let text = std::mem::take(line);
        let written = Written::read(&mut text.clone(), scope)?;
        if matches!(written.opcode, Opcode::Jump | Opcode::Label) {
            return Err(format!("a function has no {}: use a block", written.opcode.name()));
        }
        written.results.iter().try_for_each(|result| self.define(result.text))?;
        self.last().body.push(Statement { number, text, guards: scope.guards });
        self.last().is_ended = written.opcode == Opcode::Finish;
        scope.guards += u64::from(written.opcode.class() == Class::Guard);
        Ok(())
    }

    /// Makes the second pass, and verifies the function.
    pub(super) fn finish(self, speculative: bool, scope: &mut Scope) -> Result<Trace, ParseError> {
        let skeleton = self.skeleton()?;
        let order = Cfg::new(&skeleton).dominators_first(skeleton.blocks());
        let mut reader = Reader::new(&self, &order);
        reader.section.trace.speculative = speculative;
        let guards = scope.guards;
        for block in order.iter().map(|block| &self.blocks[block.index()]) {
            let read = reader.block(block, scope);
            read.map_err(|message| ParseError {
                line: reader.line,
                message: within(block.name, &message),
            })?;
        }
        scope.guards = guards;
        let Reader { section, lines, .. } = reader;
        verify(&section.trace, &scope.descrs).map_err(|error| {
            let value = |value| format!("`{}`", section.name_of(value));
            let block =
                |block: Block| format!("`{}`", self.blocks[order[block.index()].index()].name);
            ParseError { line: lines[error.at.index()], message: error.describe(&value, &block) }
        })?;
        Ok(section.trace)
    }

    /// A function with these edges, and no other operations.
    fn skeleton(&self) -> Result<Trace, ParseError> {
        let mut skeleton = Trace::function();
        for (index, block) in self.blocks.iter().enumerate() {
            if !block.is_ended {
                let line = block.body.last().map_or(block.heading, |last| last.number);
                return Err(ParseError { line, message: within(block.name, NO_TERMINATOR) });
            }
            if index != 0 {
                let opened = skeleton.new_block();
                let _ = skeleton.open(opened, &[]);
            }
            let mut successors = Vec::new();
            if let Some((line, end)) = &block.end {
                for WrittenEdge { to, .. } in &end.edges {
                    let number = self.numbers.get(to).ok_or_else(|| ParseError {
                        line: *line,
                        message: within(block.name, &format!("block `{to}` is not defined")),
                    })?;
                    successors.push((None, (*number, &[][..])));
                }
            }
            skeleton.end(Opcode::Switch, None, successors);
        }
        Ok(skeleton)
    }
}

fn within(block: &str, message: &str) -> String {
    format!("block `{block}`: {message}")
}

/// The second pass. It numbers blocks in the order that it reads them.
struct Reader<'a, 'o> {
    outline: &'o Outline<'a>,
    section: Section<'a>,
    /// The new number of each of the outline's blocks.
    numbers: Vec<Block>,
    /// The line being read, and that of each operation.
    line: usize,
    lines: Vec<usize>,
}

impl<'a, 'o> Reader<'a, 'o> {
    fn new(outline: &'o Outline<'a>, order: &[Block]) -> Self {
        let mut section = Section::default();
        section.trace.become_function();
        let mut numbers = vec![Block::ENTRY; order.len()];
        for block in &order[1..] {
            numbers[block.index()] = section.trace.new_block();
        }
        Reader { outline, section, numbers, line: 0, lines: Vec::new() }
    }

    /// Gives the operations made so far to the line that has been read, and goes to another.
    fn go_to(&mut self, line: usize) {
        self.lines.resize(self.section.trace.len(), self.line);
        self.line = line;
    }

    fn block(&mut self, written: &WrittenBlock<'a>, scope: &mut Scope) -> Parsed<()> {
        self.go_to(written.heading);
        let block = self.numbers[self.outline.numbers[written.name].index()];
        let types: Vec<Type> = written.params.iter().map(|&(_, ty)| ty).collect();
        let function = &mut self.section.trace;
        let params: Vec<Value> = match block {
            Block::ENTRY => types.iter().map(|&ty| function.input(ty)).collect(),
            _ => function.open(block, &types).collect(),
        };
        if written.is_cold {
            function.set_cold(block);
        }
        for (&(name, _), param) in written.params.iter().zip(params) {
            self.section.define(name, param)?;
        }
        for &Statement { number, mut text, guards } in &written.body {
            self.go_to(number);
            scope.guards = guards;
            let read = self.section.operation(&mut text, scope).and_then(|()| text.expect_end());
            read.map_err(|message| self.explain(written.name, message))?;
        }
        if let Some((number, end)) = &written.end {
            self.go_to(*number);
            self.end(end, scope).map_err(|message| self.explain(written.name, message))?;
        } else {
            self.section.trace.close();
        }
        self.go_to(self.line);
        Ok(())
    }

    fn end(&mut self, end: &WrittenEnd, scope: &mut Scope) -> Parsed<()> {
        let section = &mut self.section;
        let tested = end.tested.map(|atom| section.operand(atom, None, Detail::None, scope));
        let tested = tested.transpose()?;
        // Any other type is the verifier's to refuse.
        let is_narrow = tested.is_some_and(|tested| section.trace.type_of(tested) == Type::I32);
        let case_type = if is_narrow { Type::I32 } else { Type::I64 };
        let mut edges: Vec<(Option<i64>, Block, Vec<Operand>)> = Vec::new();
        for edge in &end.edges {
            let case = edge.case.map(|case| parse_number(case, case_type)).transpose()?;
            let to = self.outline.numbers[edge.to].index();
            let mut types = self.outline.blocks[to].params.iter().map(|&(_, ty)| ty);
            let args =
                edge.args.iter().map(|&it| section.operand(it, types.next(), Detail::None, scope));
            edges.push((
                case.map(|case| case.signed()),
                self.numbers[to],
                args.collect::<Parsed<_>>()?,
            ));
        }
        let edges = edges.iter().map(|(case, to, args)| (*case, (*to, &args[..])));
        section.trace.end(end.opcode, tested, edges);
        Ok(())
    }

    /// Says more of a name that was missed, if a line that is still to be read defines it.
    fn explain(&self, block: &str, message: String) -> String {
        let missed = self.section.missed.as_deref();
        match missed.and_then(|name| self.outline.homes.get_key_value(name)) {
            Some((name, &home)) if home == block => used_early(&format!("`{name}`")),
            Some((name, home)) => not_dominated(&format!("`{name}`"), &format!("`{home}`")),
            None => message,
        }
    }
}
