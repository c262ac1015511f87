//! Functions: fills the blocks of an outline, each with what its dominators left in scope.
//!
//! Every join takes the fuel as its first parameter, and every block with an edge back lessens it.

use holloway_ir::{Block, Const, Kind, Opcode, Type};

use super::outline::Outline;
use super::places::Place;
use super::shapes::{Shape, null};
use super::values::{Atom, declared, int, list};
use super::{ESSENTIAL, FIXED, Generator, POLL};

/// The one block that the entry leads to.
const HEAD: usize = 1;

/// What is known of a block.
#[derive(Clone, Default)]
struct Filling {
    /// They are chosen when the first edge to the block is written.
    params: Option<Vec<Atom>>,
    /// What is in scope at its end.
    scope: Vec<Atom>,
    places: Vec<Place>,
}

struct Function {
    outline: Outline,
    blocks: Vec<Filling>,
    /// Whether the head takes just what the entry does, so that a run can go on there after a poll.
    can_restart: bool,
    /// The most operations in a block.
    size: usize,
}

fn heading(name: &str, params: &[Atom], is_cold: bool) -> String {
    format!("block {name} [{}]{}", declared(params), if is_cold { " cold" } else { "" })
}

impl Generator {
    /// Writes the blocks of a function whose inputs are in scope.
    pub(super) fn blocks(&mut self) {
        let count =
            self.pick(if self.results.is_some() { &[2, 3, 4, 6, 6] } else { &[3, 5, 8, 12, 20] });
        let mut function = Function {
            outline: Outline::new(&mut self.rng, count),
            blocks: vec![Filling::default(); count],
            can_restart: self.results.is_none() && self.one_in(4),
            size: self.pick(&[1, 2, 4, 8]).min(80 / count),
        };
        let start = self.lines.len();
        for block in function.outline.cfg.order().to_vec() {
            self.block(&mut function, block);
        }
        if self.one_in(8) {
            self.unreached(&mut function);
        }
        if self.rng.bool() {
            let lines = self.lines.split_off(start);
            let mut blocks: Vec<_> = lines.chunk_by(|_, next| !next.starts_with("block")).collect();
            self.rng.shuffle(&mut blocks[1..]);
            self.lines.extend(blocks.concat());
        }
    }

    fn block(&mut self, function: &mut Function, block: Block) {
        if let Some(idom) = function.outline.cfg.idom(block) {
            Filling { scope: self.scope, places: self.places, .. } =
                function.blocks[idom.index()].clone();
            let params = function.blocks[block.index()].params.clone().unwrap();
            let is_cold = self.one_in(10);
            self.line(heading(&format!("b{}", block.index()), &params, is_cold));
            if function.can_restart && block.index() == HEAD {
                self.scope = params;
            } else if let Some((fuel, rest)) = params.split_first() {
                self.scope[0] = fuel.clone();
                self.scope.extend_from_slice(rest);
            }
        }
        if block == Block::ENTRY && function.can_restart {
            self.line(format!("goto b{HEAD}({})", list(&self.scope)));
            function.blocks[HEAD].params = Some(self.receive(&self.scope.clone()));
            return;
        }
        // Much is defined at the start, to be live through all that follows.
        let size = function.size * if block == Block::ENTRY { 3 } else { 1 };
        for _ in 0..self.rng.usize(..=size) {
            self.operation();
        }
        match self.rng.u32(..16) {
            0 | 1 => self.fork(),
            2..5 => self.unless_null(),
            _ => {}
        }
        if function.outline.repeated_by(block).next().is_some() {
            self.repeat(&function.outline, block);
        }
        self.terminator(function, block);
        let filling = &mut function.blocks[block.index()];
        (filling.scope, filling.places) = (self.scope.clone(), self.places.clone());
    }

    /// A block that nothing leads to, which leads into the function.
    fn unreached(&mut self, function: &mut Function) {
        let exits = self.exits.len();
        let from = function.blocks[self.rng.usize(HEAD..function.blocks.len())].clone();
        (self.scope, self.places) = (from.scope, from.places);
        self.line(heading("unreached", &[], false));
        self.operation();
        let to = Block::at(self.rng.usize(HEAD..function.blocks.len()));
        let args = self.edge_args(function, to);
        self.line(format!("goto b{}({})", to.index(), list(&args)));
        self.exits.truncate(exits);
    }

    /// Goes on in a new block if `condition` holds, and else finishes. What follows relies on it.
    fn leave_unless(&mut self, condition: &Atom) {
        self.names += 1;
        let (on, out) = (format!("on{}", self.names), format!("out{}", self.names));
        self.line(format!("branch({}) {on}, {out} {ESSENTIAL}", condition.text));
        let is_cold = self.rng.bool();
        self.line(heading(&out, &[], is_cold));
        self.finish();
        self.line(heading(&on, &[], false));
    }

    /// Learns from a branch that a reference is not null.
    fn unless_null(&mut self) {
        let Some(maybe) = self.recent(|shape| matches!(shape, Shape::Maybe(_))) else { return };
        let Some(Shape::Maybe(kind)) = maybe.shape else { unreachable!("that was asked for") };
        let exists = self.apply(Opcode::PtrNe, Type::I64, &[maybe.clone(), null()]);
        let object = Atom { shape: Some(Shape::Object(kind)), ..maybe };
        if self.one_in(4) {
            self.leave_unless(&exists);
            return self.scope.push(object);
        }
        let (other, param) = (self.obtain(Shape::Object(kind)), self.renamed(&object));
        let on = format!("on{}", self.names);
        let edges = format!("{on}({}), {on}({})", object.text, other.text);
        self.line(format!("branch({}) {edges} {ESSENTIAL}", exists.text));
        self.line(heading(&on, std::slice::from_ref(&param), false));
        self.scope.push(param);
    }

    /// Uses up some fuel, and counts the trip.
    fn repeat(&mut self, outline: &Outline, block: Block) {
        let (fuel, more) = self.burn_fuel();
        if self.rng.bool() {
            self.leave_unless(&more)
        } else {
            self.guard_fuel(&more)
        }
        self.scope[0] = fuel;
        if outline.repeated_by(block).any(|it| it.depth > 1) {
            self.line("increment_debug_counter(@trips+8)".into());
        }
        if outline.repeated_by(block).any(|it| it.is_irreducible) {
            self.line("increment_debug_counter(@trips+16)".into());
        }
    }

    fn terminator(&mut self, function: &mut Function, block: Block) {
        let successors = function.outline.successors[block.index()].clone();
        let is_switch = successors.len() > 2 || !successors.is_empty() && self.one_in(8);
        // A test that is made before the arguments cannot so easily be fused with its branch.
        let early = (successors.len() == 2 && self.one_in(3)).then(|| self.branch_condition());
        let mut edges = Vec::new();
        for &to in &successors {
            let args = list(&self.edge_args(function, to));
            if successors == [Block::at(HEAD)] && function.can_restart {
                self.line(format!("guard_no_poll(exit={POLL}) [{args}]"));
            }
            edges.push(format!("b{}({args})", to.index()));
        }
        match &edges[..] {
            [] => self.finish(),
            _ if is_switch => self.switch(edges),
            [only] => self.line(format!("goto {only}")),
            _ => {
                let condition = early.unwrap_or_else(|| self.branch_condition());
                self.line(format!("branch({}) {}", condition.text, edges.join(", ")));
            }
        }
    }

    /// A condition that is new, or that changes from trip to trip, or that has been tested before.
    fn branch_condition(&mut self) -> Atom {
        let tested = self.scope.iter().filter(|value| self.conditions.contains(&value.text));
        let tested = self.rng.choice(tested.collect::<Vec<_>>()).cloned();
        let condition = match (self.rng.u32(..8), tested) {
            (0, Some(tested)) => tested,
            (0..4, _) => {
                let mask = int(Type::I64, self.rng.i64(1..4));
                self.apply(Opcode::IntAnd, Type::I64, &[self.scope[0].clone(), mask])
            }
            _ => self.condition(),
        };
        self.conditions.insert(condition.text.clone());
        condition
    }

    /// Spreads the edges over cases that are dense, or sparse, or in clusters.
    fn switch(&mut self, mut edges: Vec<String>) {
        let ty = self.integer_type();
        let otherwise = edges.pop().unwrap();
        let count =
            if edges.is_empty() { 0 } else { edges.len() + self.pick(&[0, 0, 2, 5, 12, 40]) };
        let (any, stride) = (self.constant(ty).signed(), self.pick(&[1, 1, 1, 2, 1000, 1 << 27]));
        let (first, is_clustered) = (self.pick(&[0, 0, -2, any]), self.one_in(4));
        let mut cases = Vec::new();
        let mut next = first;
        while cases.len() < count {
            while cases.contains(&Const::int(ty, next).signed()) {
                next = next.wrapping_add(1);
            }
            cases.push(Const::int(ty, next).signed());
            next = match self.one_in(8) {
                true if is_clustered => self.constant(ty).signed(),
                leaves_a_hole => next.wrapping_add(stride << u32::from(leaves_a_hole)),
            };
        }
        let tested = self.switched(ty, (first, stride), &cases);
        let mut arms: Vec<_> = cases
            .iter()
            .zip(edges.iter().cycle())
            .map(|(case, edge)| format!("{case}: {edge}, "))
            .collect();
        self.rng.shuffle(&mut arms);
        self.line(format!("switch({}) {}else: {otherwise}", tested.text, arms.concat()));
    }

    /// A value that is often one of the cases, or just beside them.
    fn switched(&mut self, ty: Type, (first, stride): (i64, i64), cases: &[i64]) -> Atom {
        if cases.is_empty() || self.one_in(12) {
            return self.operand(ty);
        }
        if self.one_in(4) {
            let near = self.pick(cases).wrapping_add(self.pick(&[0, 1, -1, 1 << 32]));
            let args = [self.branch_condition(), int(ty, self.pick(cases)), int(ty, near)];
            return self.apply(Opcode::Select, ty, &args);
        }
        let mut value = if self.rng.bool() { self.scope[0].clone() } else { self.value(Type::I64) };
        if ty == Type::I32 {
            value = self.apply(Opcode::IntTruncate, ty, &[value]);
        }
        let steps = [
            (Opcode::UintMod, cases.len() as i64 + 3),
            (Opcode::IntMul, stride),
            (Opcode::IntAdd, first.wrapping_sub(stride)),
        ];
        steps
            .into_iter()
            .fold(value, |value, (opcode, by)| self.apply(opcode, ty, &[value, int(ty, by)]))
    }

    /// Values for the parameters of a block. The first edge to it chooses those.
    fn edge_args(&mut self, function: &mut Function, to: Block) -> Vec<Atom> {
        let fixed = if function.can_restart && to.index() == HEAD { FIXED } else { 1 };
        let known = function.blocks[to.index()].params.clone();
        let is_join = function.outline.cfg.predecessors(to).len() > 1;
        let wanted = known.clone().unwrap_or_else(|| match is_join || self.one_in(5) {
            true => {
                [vec![self.scope[0].clone()], self.samples(&[0, 1, 2, 3, 6, self.reach.min(24)])]
                    .concat()
            }
            false => Vec::new(),
        });
        let mut args = self.scope[..fixed.min(wanted.len())].to_vec();
        for param in &wanted[args.len()..] {
            args.push(self.edge_arg(param, &wanted));
        }
        if known.is_none() {
            let param =
                |(arg, wanted): (&Atom, &Atom)| Atom { shape: wanted.shape, ..self.renamed(arg) };
            function.blocks[to.index()].params =
                Some(args.iter().zip(&wanted).map(param).collect());
        }
        args
    }

    /// Round a loop, a parameter often stays as it is, or counts, or changes places with another.
    fn edge_arg(&mut self, param: &Atom, params: &[Atom]) -> Atom {
        let is_in_scope = self.scope.iter().any(|value| value.text == param.text);
        match (self.rng.u32(..if is_in_scope { 6 } else { 1 }), param.shape) {
            (1, _) => param.clone(),
            (2, _) => {
                let alike = params.iter().filter(|it| (it.ty, it.shape) == (param.ty, param.shape));
                self.pick(&alike.collect::<Vec<_>>()).clone()
            }
            (3, _) if param.ty.kind() == Kind::Int => {
                let step = int(param.ty, self.pick(&[1, 1, -1, 8]));
                self.apply(Opcode::IntAdd, param.ty, &[param.clone(), step])
            }
            (_, Some(Shape::Object(kind))) if self.style.boxes => self.allocate(kind),
            (_, Some(shape)) => self.obtain(shape),
            (_, None) => self.operand(param.ty),
        }
    }
}
