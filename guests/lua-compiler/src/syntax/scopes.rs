//! The part of the parser that resolves names to variables and `goto`s to labels.

use std::cell::Cell;

use super::parser::Parser;
use super::tree::{Attribute, Block, FunctionBody, Kind, Label, Literal, Upvalue, Variable};
use super::{Parsed, Symbol};
use crate::{Capture, LoadError, Register};

const LOCAL_LIMIT: usize = 200;
const UPVALUE_LIMIT: usize = 255;
const LABEL_LIMIT: usize = i16::MAX as usize;

/// What is in scope in one function.
#[derive(Default)]
pub struct Scopes<'a> {
    pub has_varargs: bool,
    /// The count of the loops around the parser's place.
    pub loops: u32,
    first_line: u32,
    locals: Vec<(Symbol, Binding<'a>)>,
    /// The last register that is taken.
    last_register: Register,
    upvalues: Vec<Upvalue>,
    labels: Vec<VisibleLabel>,
    label_count: u32,
    /// The jumps whose labels are yet to come.
    pending: Vec<Pending<'a>>,
}

#[derive(Clone, Copy)]
enum Binding<'a> {
    Variable(&'a Variable),
    Constant(Literal),
}

struct VisibleLabel {
    name: Symbol,
    label: Label,
    line: u32,
}

struct Pending<'a> {
    /// A `break` outside any loop has none, and so stays pending.
    goto: Option<(Symbol, &'a Cell<Option<Label>>)>,
    line: u32,
    /// How many of the locals that are now in scope were in scope at the jump.
    locals: usize,
}

/// What was in scope where a block starts.
#[derive(Clone, Copy)]
pub struct Scope {
    locals: usize,
    last_register: Register,
    labels: usize,
    pending: usize,
}

impl Scopes<'_> {
    pub fn of_chunk() -> Self {
        let environment =
            Upvalue { name: Symbol::ENV, capture: Capture::Upvalue(0), is_read_only: false };
        let mut scopes = Scopes { upvalues: vec![environment], ..Scopes::default() };
        scopes.add_varargs();
        scopes
    }

    pub fn add_varargs(&mut self) {
        self.has_varargs = true;
        self.last_register += 1;
    }

    pub fn enter(&self) -> Scope {
        Scope {
            locals: self.locals.len(),
            last_register: self.last_register,
            labels: self.labels.len(),
            pending: self.pending.len(),
        }
    }

    pub fn leave(&mut self, scope: Scope) {
        self.locals.truncate(scope.locals);
        self.last_register = scope.last_register;
        self.labels.truncate(scope.labels);
        for jump in &mut self.pending[scope.pending..] {
            jump.locals = scope.locals;
        }
    }
}

impl<'a> Parser<'a> {
    pub fn scopes(&mut self) -> &mut Scopes<'a> {
        self.functions.last_mut().expect("a function is open")
    }

    pub fn open_function(&mut self, first_line: u32) {
        self.functions.push(Scopes { first_line, ..Scopes::default() });
    }

    pub fn close_function(
        &mut self,
        parameters: &'a [&'a Variable],
        block: Block<'a>,
        last_line: u32,
    ) -> Parsed<FunctionBody<'a>> {
        let Scopes { has_varargs, first_line, upvalues, pending, .. } =
            self.functions.pop().expect("a function is open");
        if let Some(&Pending { goto, line, .. }) = pending.first() {
            return Err(self.lexer.error(match goto {
                Some((name, _)) => {
                    format!("no visible label '{}' for <goto> at line {line}", self.spell(name))
                }
                None => format!("break outside loop at line {line}"),
            }));
        }
        let upvalues = self.arena.alloc_slice_copy(&upvalues);
        Ok(FunctionBody {
            parameters,
            has_varargs,
            upvalues,
            block,
            first_line,
            last_line,
            final_line: self.last_line,
        })
    }

    /// Checks that this many more locals may be declared.
    pub fn check_room_for_locals(&mut self, count: usize) -> Parsed<()> {
        if self.scopes().locals.len() + count > LOCAL_LIMIT {
            return Err(self.too_many("local variables", LOCAL_LIMIT, self.functions.len() - 1));
        }
        Ok(())
    }

    fn too_many(&self, what: &str, limit: usize, function: usize) -> LoadError {
        let place = match self.functions[function].first_line {
            0 => "main function".into(),
            line => format!("function at line {line}"),
        };
        self.error(&format!("too many {what} (limit is {limit}) in {place}"))
    }

    pub fn declare(&mut self, name: Symbol, attribute: Attribute) -> &'a Variable {
        let arena = self.arena;
        let scopes = self.scopes();
        scopes.last_register += 1;
        let variable = arena.alloc(Variable {
            name,
            register: scopes.last_register,
            attribute,
            is_captured: Cell::new(false),
        });
        scopes.locals.push((name, Binding::Variable(variable)));
        variable
    }

    pub fn declare_all(
        &mut self,
        names: impl ExactSizeIterator<Item = (Symbol, Attribute)>,
    ) -> &'a [&'a Variable] {
        self.arena
            .alloc_slice_fill_iter(names.map(|(name, attribute)| self.declare(name, attribute)))
    }

    pub fn declare_constant(&mut self, name: Symbol, value: Literal) {
        self.scopes().locals.push((name, Binding::Constant(value)));
    }

    /// What a name means here, unless it is a global.
    pub fn resolve(&mut self, name: Symbol) -> Parsed<Option<Kind<'a>>> {
        let innermost = self.functions.len() - 1;
        let found = self.functions.iter().enumerate().rev().find_map(|(depth, scopes)| {
            let kind = match scopes.locals.iter().rfind(|local| local.0 == name) {
                Some(&(_, Binding::Variable(variable))) => Kind::Local(variable),
                Some(&(_, Binding::Constant(value))) => Kind::Literal(value),
                None => Kind::Upvalue(
                    scopes.upvalues.iter().position(|upvalue| upvalue.name == name)? as u8,
                ),
            };
            Some((depth, kind))
        });
        let Some((owner, mut kind)) = found else { return Ok(None) };
        for depth in owner..innermost {
            let (capture, is_read_only) = match kind {
                Kind::Local(variable) => {
                    variable.is_captured.set(true);
                    (Capture::Local(variable.register), variable.attribute != Attribute::Plain)
                }
                Kind::Upvalue(index) => (
                    Capture::Upvalue(index),
                    self.functions[depth].upvalues[usize::from(index)].is_read_only,
                ),
                _ => break,
            };
            let upvalues = &mut self.functions[depth + 1].upvalues;
            if upvalues.len() == UPVALUE_LIMIT {
                return Err(self.too_many("upvalues", UPVALUE_LIMIT, depth + 1));
            }
            kind = Kind::Upvalue(upvalues.len() as u8);
            upvalues.push(Upvalue { name, capture, is_read_only });
        }
        Ok(Some(kind))
    }

    /// Checks that a name, which means `kind`, may be assigned to.
    pub fn check_writable(&mut self, name: Symbol, kind: Kind<'a>) -> Parsed<()> {
        let is_read_only = match kind {
            Kind::Literal(_) => true,
            Kind::Local(variable) => variable.attribute != Attribute::Plain,
            Kind::Upvalue(index) => self.scopes().upvalues[usize::from(index)].is_read_only,
            _ => false,
        };
        if is_read_only {
            return Err(self
                .lexer
                .error(format!("attempt to assign to const variable '{}'", self.spell(name))));
        }
        Ok(())
    }

    pub fn refer_to_label(&mut self, name: Symbol, line: u32) -> Parsed<&'a Cell<Option<Label>>> {
        let earlier = self
            .scopes()
            .labels
            .iter()
            .find(|label| label.name == name)
            .map(|visible| visible.label);
        let label = &*self.arena.alloc(Cell::new(earlier));
        if earlier.is_none() {
            self.add_pending(Some((name, label)), line)?;
        }
        Ok(label)
    }

    pub fn note_break(&mut self, line: u32) -> Parsed<()> {
        if self.scopes().loops == 0 { self.add_pending(None, line) } else { Ok(()) }
    }

    fn add_pending(
        &mut self,
        goto: Option<(Symbol, &'a Cell<Option<Label>>)>,
        line: u32,
    ) -> Parsed<()> {
        let scopes = self.scopes();
        scopes.pending.push(Pending { goto, line, locals: scopes.locals.len() });
        self.check_label_count()
    }

    fn check_label_count(&mut self) -> Parsed<()> {
        let scopes = self.scopes();
        if scopes.labels.len().max(scopes.pending.len()) > LABEL_LIMIT {
            return Err(self
                .lexer
                .error(format!("too many labels/gotos (limit is {LABEL_LIMIT})")));
        }
        Ok(())
    }

    /// Defines a label in the block that started at `block`. At the block's end, its locals are out of scope.
    pub fn define_label(
        &mut self,
        name: Symbol,
        line: u32,
        block: Scope,
        is_at_end: bool,
    ) -> Parsed<Label> {
        let scopes = self.functions.last_mut().expect("a function is open");
        if let Some(&VisibleLabel { line, .. }) =
            scopes.labels.iter().find(|label| label.name == name)
        {
            return Err(self
                .lexer
                .error(format!("label '{}' already defined on line {line}", self.spell(name))));
        }
        let here = if is_at_end { block } else { scopes.enter() };
        let label = Label { id: scopes.label_count, level: here.last_register + 1 };
        scopes.label_count += 1;
        scopes.labels.push(VisibleLabel { name, label, line });
        let leads_here = |jump: &mut Pending| jump.goto.is_some_and(|goto| goto.0 == name);
        let jumps: Vec<_> = scopes.pending.extract_if(block.pending.., leads_here).collect();
        if let Some(jump) = jumps.iter().find(|jump| jump.locals < here.locals) {
            let (local, line) = (scopes.locals[jump.locals].0, jump.line);
            let (name, local) = (self.spell(name), self.spell(local));
            return Err(self.lexer.error(format!(
                "<goto {name}> at line {line} jumps into the scope of local '{local}'"
            )));
        }
        jumps.iter().filter_map(|jump| jump.goto).for_each(|(_, target)| target.set(Some(label)));
        self.check_label_count()?;
        Ok(label)
    }
}
