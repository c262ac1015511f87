//! The tree to bytecode.
//!
//! Registers are a stack: the locals, and above them temporaries, which last no longer than a statement.

mod assignments;
mod code;
mod conditions;
mod constructors;
mod expressions;
mod pools;
mod statements;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::code::{Code, Target};
use self::pools::Pools;
use crate::syntax::tree::{Constructor, FunctionBody, Position, Variable};
use crate::syntax::{Symbol, Symbols};
use crate::{Arguments, DebugInfo, Function, Local, Op, Register};

/// A limit of the bytecode that a function goes beyond.
pub struct Excess {
    pub position: Position,
    pub message: &'static str,
}

/// The state of one function's translation.
struct Generator<'a> {
    function: &'a FunctionBody<'a>,
    symbols: &'a Symbols,
    source: &'a Arc<[u8]>,
    code: Code,
    pools: Pools,
    children: Vec<Arc<Function>>,
    /// Every local so far.
    locals: Vec<Local>,
    /// The indices of the locals that are in scope.
    in_scope: Vec<usize>,
    /// The registers of the locals in scope that are to be closed.
    to_close: Vec<Register>,
    /// The ends of the loops around here, each with the first register that is free there.
    loop_ends: Vec<(Target, Register)>,
    /// The targets of labels, by their ids.
    labels: FxHashMap<u32, Target>,
    /// A constructor that is about to come, and the names that later statements add to its table.
    later_fields: Option<(&'a Constructor<'a>, Vec<Symbol>)>,
    /// The first free register.
    top: usize,
    frame_size: usize,
    /// That of the latest value to take a register.
    position: Position,
    /// The first limit that was passed. Translation goes on after it, but its code is thrown away.
    excess: Option<Excess>,
}

pub fn generate(
    function: &FunctionBody,
    symbols: &Symbols,
    source: &Arc<[u8]>,
) -> Result<Arc<Function>, Excess> {
    let mut generator = Box::new(Generator {
        function,
        symbols,
        source,
        code: Code::default(),
        pools: Pools::default(),
        children: Vec::new(),
        locals: Vec::new(),
        in_scope: Vec::new(),
        to_close: Vec::new(),
        loop_ends: Vec::new(),
        labels: FxHashMap::default(),
        later_fields: None,
        top: 1,
        frame_size: 1,
        position: Position::default(),
        excess: None,
    });
    generator.body();
    generator.finish()
}

impl<'a> Generator<'a> {
    fn body(&mut self) {
        let function = self.function;
        self.receive(function.parameters);
        self.reserve(usize::from(function.has_varargs));
        self.statements(function.block.statements);
        self.close_from(0, function.final_line);
        let values = Arguments { count: 0, spreads: false };
        self.code.emit(Op::Return { first: 0, values }, function.final_line);
        self.end_scopes(0);
    }

    fn finish(self: Box<Self>) -> Result<Arc<Function>, Excess> {
        let Generator { function, symbols, position, .. } = *self;
        if let Some(excess) = self.excess {
            return Err(excess);
        }
        let (ops, lines) =
            self.code.finish().ok_or(Excess { position, message: "control structure too long" })?;
        let (names, constants, templates) = self.pools.finish(symbols);
        let upvalues =
            function.upvalues.iter().map(|upvalue| symbols[upvalue.name].clone()).collect();
        Ok(Arc::new(Function {
            ops,
            names,
            constants,
            templates,
            children: self.children,
            captures: function.upvalues.iter().map(|upvalue| upvalue.capture).collect(),
            parameters: function.parameters.len() as u8,
            has_varargs: function.has_varargs,
            frame_size: self.frame_size as u16,
            first_line: function.first_line,
            last_line: function.last_line,
            debug: Some(DebugInfo {
                source: self.source.clone(),
                lines,
                locals: self.locals,
                upvalues,
            }),
        }))
    }

    fn closure(&mut self, function: &FunctionBody, to: Register) {
        let child = self.children.len() as u32;
        match generate(function, self.symbols, self.source) {
            Ok(function) => self.children.push(function),
            Err(excess) => _ = self.excess.get_or_insert(excess),
        }
        self.code.emit(Op::Closure { to, child }, function.last_line);
    }

    /// The register that [`Self::reserve`] gives next.
    fn next_register(&self) -> Register {
        self.top as Register
    }

    /// Takes registers, and gives the first.
    fn reserve(&mut self, count: usize) -> Register {
        let first = self.next_register();
        self.top += count;
        self.frame_size = self.frame_size.max(self.top);
        // PUC Lua's limit, with the registers that it does without: the closure's, and that of the varargs.
        if self.top > 254 + 1 + usize::from(self.function.has_varargs) {
            let message = "function or expression needs too many registers";
            self.excess.get_or_insert(Excess { position: self.position, message });
        }
        first
    }

    /// Starts the scope of a local.
    fn declare(&mut self, name: Symbol, register: Register) {
        self.in_scope.push(self.locals.len());
        let start = self.code.here();
        self.locals.push(Local { name: self.symbols[name].clone(), register, scope: start..start });
    }

    /// Declares parameters or the variables of a loop, whose values are put in their registers for them.
    fn receive(&mut self, variables: &[&Variable]) {
        self.reserve(variables.len());
        for variable in variables {
            self.declare(variable.name, variable.register);
        }
        for variable in variables.iter().filter(|variable| variable.is_captured.get()) {
            self.code.emit_on_next_line(Op::NewCell { local: variable.register });
        }
    }

    /// Closes the locals from a register up, on a path that leaves their scopes.
    fn close_from(&mut self, level: Register, line: u32) {
        for &local in self.to_close.iter().rev().take_while(|&&local| local >= level) {
            self.code.emit(Op::Close { local }, line);
        }
    }

    fn must_close_from(&self, level: Register) -> bool {
        self.to_close.last().is_some_and(|&local| local >= level)
    }

    /// Forgets the locals from a register up.
    fn end_scopes(&mut self, level: Register) {
        while let Some(index) = self.in_scope.pop_if(|index| self.locals[*index].register >= level)
        {
            self.locals[index].scope.end = self.code.here();
        }
        self.to_close.retain(|&local| local < level);
        self.top = usize::from(level);
    }

    /// Closes and forgets the locals from a register up.
    fn leave(&mut self, level: Register, line: u32) {
        self.close_from(level, line);
        self.end_scopes(level);
    }
}
