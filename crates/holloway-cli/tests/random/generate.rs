//! Writes random files of trace text that end, and that stay inside the world.
//!
//! The first two values of every trace, label and exit are the fuel, which each jump lessens, and
//! the address of `data`. The generator also works out what values it can for the first trip, and
//! turns most guards so that they pass then. Otherwise few runs would get far.

use std::fmt::Write;

use fastrand::Rng;
use holloway_ir::text::format_number;
use holloway_ir::{Class, Const, Kind, Opcode, Param, Returns, Scalar, Type};

use crate::world::{BUFFERS, FUNCTIONS, Function, HALF};

/// Ends a line without which a run might not end, or might leave the world.
pub const ESSENTIAL: &str = "# keep";
const FIXED: usize = 2;

pub struct Case {
    pub text: String,
    /// The arguments of each run.
    pub runs: Vec<Vec<u64>>,
}

/// A value or a constant.
#[derive(Clone)]
struct Atom {
    text: String,
    ty: Type,
    /// What it is likely to be on the first trip.
    guess: Option<Const>,
}

impl From<Const> for Atom {
    fn from(constant: Const) -> Atom {
        let ty = constant.ty();
        Atom { text: format!("{}:{ty}", format_number(constant)), ty, guess: Some(constant) }
    }
}

pub fn needs_heap(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.class() == Class::Allocate
        || matches!(opcode, CopyItems | Barrier | BarrierArray | BarrierRange | ZeroArray)
        || matches!(opcode, LoadFromGcTable | GuardNoPoll | AssumeClass)
}

fn int(ty: Type, value: i64) -> Atom {
    Const::int(ty, value).into()
}

fn list(atoms: &[Atom]) -> String {
    atoms.iter().map(|atom| &*atom.text).collect::<Vec<_>>().join(", ")
}

fn declared(atoms: &[Atom]) -> String {
    atoms.iter().map(|atom| format!("{}:{}", atom.text, atom.ty)).collect::<Vec<_>>().join(", ")
}

struct Generator {
    rng: Rng,
    text: String,
    names: usize,
    /// The values in scope, starting with the fuel and `data`.
    scope: Vec<Atom>,
    /// How far back operands are taken from. A long reach keeps many values alive.
    reach: usize,
    /// The name and the scalar of each memory descriptor.
    descriptors: Vec<(String, Scalar)>,
    guards: u64,
    /// The exits that may get a bridge, and their values.
    exits: Vec<(u64, Vec<Atom>)>,
    /// The numbers of those that are likely to be taken.
    busy: Vec<u64>,
}

pub fn case(mut rng: Rng, data: u64) -> Case {
    let reach = rng.choice([3, 8, 60, 200]).unwrap();
    let (text, scope, descriptors, exits, busy) = Default::default();
    let mut generator =
        Generator { rng, text, names: 0, scope, reach, descriptors, guards: 0, exits, busy };
    generator.declarations();
    let runs = generator.file(data);
    Case { text: generator.text, runs }
}

impl Generator {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn any_type(&mut self) -> Type {
        use Type::*;
        self.pick(&[I64, I64, I64, I64, I32, I32, F64, F64, F32, Ref])
    }

    fn integer_type(&mut self) -> Type {
        self.pick(&[Type::I64, Type::I64, Type::I32])
    }

    fn declarations(&mut self) {
        self.line(BUFFERS.replace('\n', &format!(" {ESSENTIAL}\n")) + " " + ESSENTIAL);
        for Function(name, declaration, ..) in FUNCTIONS {
            self.line(format!("call {name} = {declaration}"));
        }
        for number in 0..self.rng.usize(1..6) {
            let scalar = self.pick(&Scalar::ALL);
            let scale = self.pick(&[1, 1, 3, scalar.size(8), scalar.size(8)]);
            let half = self.rng.u64(0..2);
            let (offset, class) =
                (half * HALF + self.pick(&[8, 8, 9, 16]), self.pick(&[0, half + 1, half + 1]));
            let name = scalar.name();
            self.line(format!(
                "memory m{number} = {name} scale={scale} offset={offset} class={class}.1"
            ));
            self.descriptors.push((format!("m{number}"), scalar));
        }
    }

    fn file(&mut self, data: u64) -> Vec<Vec<u64>> {
        let mut first =
            vec![Const::int(Type::I64, self.rng.i64(2..12)), Const::new(Type::Ref, data)];
        for _ in 0..self.pick(&[1, 3, 6, 14, 36]) {
            let ty = self.any_type();
            first.push(self.constant(ty));
        }
        let entry = self.receive(&first.iter().map(|&arg| arg.into()).collect::<Vec<_>>());
        self.line(format!("[{}]", declared(&entry)));
        self.operations();
        let label = self.one_in(4).then(|| {
            let passed = self.handed_over();
            let received = self.receive(&passed);
            self.line(format!("{} = label({})", declared(&received), list(&passed)));
            self.operations();
            received
        });
        self.end(label.as_ref().unwrap_or(&entry), "self");

        for _ in 0..self.rng.usize(..9) {
            if self.exits.is_empty() {
                break;
            }
            let busy = self.exits.iter().rposition(|(number, _)| self.busy.contains(number));
            let chosen = busy.filter(|_| !self.one_in(4));
            let (number, values) =
                self.exits.remove(chosen.unwrap_or(self.rng.usize(..self.exits.len())));
            let own = self.receive(&values);
            self.line(format!("bridge {number} [{}]", declared(&own)));
            self.operations();
            match (&label, self.rng.u32(..8)) {
                (_, 0) => self.end(&own, "self"),
                (Some(label), 1..5) => self.end(label, "label"),
                _ => self.end(&entry, "entry"),
            }
        }

        let mut runs = vec![first.clone(); 4];
        for run in &mut runs[1..] {
            for _ in 0..2 {
                let changed = self.rng.usize(FIXED..run.len());
                run[changed] = self.constant(run[changed].ty());
            }
        }
        runs.iter().map(|run| run.iter().map(|arg| arg.bits()).collect()).collect()
    }

    fn fresh(&mut self, ty: Type, guess: Option<Const>) -> Atom {
        self.names += 1;
        Atom { text: format!("{}{}", ty.kind().letter(), self.names), ty, guess }
    }

    /// Starts a new scope, with new names for these values.
    fn receive(&mut self, values: &[Atom]) -> Vec<Atom> {
        self.scope = values.iter().map(|value| self.fresh(value.ty, value.guess)).collect();
        self.scope.clone()
    }

    /// Some values, for an exit or a label.
    fn handed_over(&mut self) -> Vec<Atom> {
        let mut values = self.scope[..FIXED].to_vec();
        for _ in 0..self.pick(&[0, 2, 4, 9, self.reach.min(30)]) {
            let ty = self.any_type();
            values.push(self.operand(ty));
        }
        values
    }

    fn end(&mut self, receivers: &[Atom], target: &str) {
        if self.one_in(8) {
            let values = [self.handed_over(), self.handed_over()].concat();
            return self.line(format!("finish({})", list(&values)));
        }
        let mut passed = self.scope[..FIXED].to_vec();
        passed[0] = self.apply(Opcode::IntSub, Type::I64, &[passed[0].clone(), int(Type::I64, 1)]);
        self.line("increment_debug_counter(@trips)".into());
        let more = self.apply(Opcode::IntGt, Type::I64, &[passed[0].clone(), int(Type::I64, 0)]);
        let values = [self.handed_over(), self.handed_over()].concat();
        self.line(format!(
            "guard_true({}, exit={}) [{}] {ESSENTIAL}",
            more.text,
            self.guards,
            list(&values)
        ));
        self.guards += 1;
        for receiver in &receivers[FIXED..] {
            let unchanged =
                self.scope.iter().any(|value| value.text == receiver.text) && self.rng.bool();
            passed.push(if unchanged { receiver.clone() } else { self.operand(receiver.ty) });
        }
        self.line(format!("jump({}, target={target})", list(&passed)));
    }

    fn constant(&mut self, ty: Type) -> Const {
        if ty.kind() == Kind::Float {
            let edge = self.pick(&[0.0, 1.0, 2.0, 0.5, 3e9, 1e19, 1e-40, f64::INFINITY, f64::NAN]);
            let plain = self.rng.f64() * 100.0;
            return Const::float(ty, self.pick(&[edge, plain]) * self.pick(&[1.0, -1.0]));
        }
        let (power, any) = (1_i64 << self.rng.u32(..ty.bits()), self.rng.i64(..));
        let (tiny, small) = (self.rng.i64(-2..4), self.rng.i64(-20..300));
        let mask = self.pick(&[0xff, 0xffff, 0xffff_ffff, i64::MAX, i32::MAX.into()]);
        Const::int(
            ty,
            self.pick(&[
                tiny,
                tiny,
                small,
                small,
                power,
                power.wrapping_sub(1),
                power.wrapping_neg(),
                mask,
                any,
            ]),
        )
    }

    fn value(&mut self, ty: Type) -> Atom {
        let typed = self.scope.iter().rev().filter(|value| value.ty == ty).take(self.reach);
        let found = self.rng.choice(typed.collect::<Vec<_>>()).cloned();
        found.unwrap_or_else(|| self.constant(ty).into())
    }

    fn operand(&mut self, ty: Type) -> Atom {
        if self.one_in(5) { self.constant(ty).into() } else { self.value(ty) }
    }

    /// An operand whose bits are the same on every run, which those of a NaN are not.
    fn exact(&mut self, ty: Type) -> Atom {
        let value = self.operand(ty);
        if ty.kind() != Kind::Float {
            return value;
        }
        let is_number = self.apply(Opcode::FloatEq, Type::I64, &[value.clone(), value.clone()]);
        self.apply(Opcode::Select, ty, &[is_number, value, Const::float(ty, 1.5).into()])
    }

    fn define(&mut self, ty: Type, guess: Option<Const>, operation: String) -> Atom {
        let value = self.fresh(ty, guess);
        self.line(format!("{}:{ty} = {operation}", value.text));
        self.scope.push(value.clone());
        value
    }

    fn fold(opcode: Opcode, ty: Type, args: &[Atom]) -> Option<(Const, bool)> {
        opcode.fold(ty, &args.iter().map(|arg| arg.guess).collect::<Option<Vec<_>>>()?)
    }

    fn apply(&mut self, opcode: Opcode, ty: Type, args: &[Atom]) -> Atom {
        let sized = matches!(opcode.info().params[0], Param::Int | Param::Float);
        let suffix = if sized && args[0].ty.bits() == 32 { "_32" } else { "" };
        let guess = Self::fold(opcode, ty, args).map(|(value, _)| value);
        self.define(ty, guess, format!("{}{suffix}({})", opcode.name(), list(args)))
    }

    fn operations(&mut self) {
        use Opcode::*;
        let count = self.pick(&[1, 4, 12, 25, 50]);
        let fork = self.rng.usize(..count + count / 2);
        for step in 0..count {
            if step == fork {
                self.fork();
            }
            match self.rng.u32(..32) {
                0..7 => {
                    let usual =
                        self.pick(&[IntAdd, IntAdd, IntSub, IntAnd, IntMul, IntXor, IntLshift]);
                    self.compute(usual);
                }
                7..17 => {
                    let opcode = self
                        .opcode(|opcode| matches!(opcode.class(), Class::Pure | Class::Checked));
                    self.compute(opcode);
                }
                17..21 => self.test(),
                21..27 => self.access(),
                27..29 => self.call(),
                29 => self.other_guard(),
                _ => self.effect(),
            }
        }
    }

    fn opcode(&mut self, wanted: impl Fn(Opcode) -> bool) -> Opcode {
        std::iter::repeat_with(|| self.pick(Opcode::ALL)).find(|&opcode| wanted(opcode)).unwrap()
    }

    /// Any pure or checked operation, as the table describes it.
    fn compute(&mut self, opcode: Opcode) -> Atom {
        let info = opcode.info();
        let typing = info.params[opcode.typing_operand()];
        let shared =
            std::iter::repeat_with(|| self.any_type()).find(|&ty| typing.admits(ty)).unwrap();
        let mut args = Vec::new();
        for (position, &param) in info.params.iter().enumerate() {
            let ty = match param {
                Param::Is(ty) => ty,
                Param::Loose => self.integer_type(),
                _ => shared,
            };
            args.push(match (opcode, position) {
                (Opcode::IntSignext, 1) => int(ty, self.rng.i64(1..=i64::from(ty.bits() / 8))),
                // The word at the thread pointer is that pointer.
                (Opcode::ThreadLocalGet, _) => int(ty, 0),
                (Opcode::FloatToBits, _) => self.exact(ty),
                (_, 1) if self.one_in(3) => self.constant(ty).into(),
                _ => self.operand(ty),
            });
        }
        let fits = |ty: &Type| match info.returns {
            Returns::Either(kind) => ty.kind() == kind,
            Returns::Recast(kind) => ty.kind() == kind && ty.bits() == shared.bits(),
            Returns::Is(exact) => *ty == exact,
            _ => *ty == shared,
        };
        let ty = std::iter::repeat_with(|| self.any_type()).find(fits).unwrap();
        let value = self.apply(opcode, ty, &args);
        if info.class == Class::Checked && !self.one_in(5) {
            let overflows = Self::fold(opcode, ty, &args).is_some_and(|(_, overflows)| overflows);
            self.either_guard(overflows, [Opcode::GuardNoOverflow, Opcode::GuardOverflow], &[]);
        }
        value
    }

    fn guard(&mut self, opcode: Opcode, args: &[Atom]) {
        let values = self.handed_over();
        let comma = if args.is_empty() { "" } else { ", " };
        self.line(format!(
            "{}({}{comma}exit={}) [{}]",
            opcode.name(),
            list(args),
            self.guards,
            list(&values)
        ));
        self.exits.push((self.guards, values));
        self.guards += 1;
    }

    /// The first guard if `holds` is false and the second if it is true, with rare exceptions.
    fn either_guard(&mut self, holds: bool, guards: [Opcode; 2], args: &[Atom]) {
        let turned = self.one_in(16);
        self.busy.extend(turned.then_some(self.guards));
        self.guard(guards[usize::from(holds != turned)], args);
    }

    fn condition(&mut self) -> Atom {
        let (comparison, ty) = (self.opcode(Opcode::is_comparison), self.integer_type());
        if self.one_in(5) { self.value(ty) } else { self.compute(comparison) }
    }

    fn test(&mut self) {
        let mut tested = self.condition();
        if tested.guess.is_none() && self.rng.bool() {
            let ty = self.integer_type();
            let (value, rare) = (self.value(ty), int(ty, self.rng.i64(0..8)));
            let low = self.apply(Opcode::IntAnd, ty, &[value, int(ty, 7)]);
            tested = self.apply(Opcode::IntNe, ty, &[low, rare]);
        }
        let holds = tested.guess.is_none_or(|guess| guess.bits() != 0);
        self.either_guard(holds, [Opcode::GuardFalse, Opcode::GuardTrue], &[tested]);
    }

    /// A guard that fails on some trips and passes on others.
    fn fork(&mut self) {
        let mask = int(Type::I64, self.rng.i64(1..8));
        let bits = self.apply(Opcode::IntAnd, Type::I64, &[self.scope[0].clone(), mask]);
        self.busy.push(self.guards);
        self.guard(Opcode::GuardTrue, &[bits]);
    }

    fn other_guard(&mut self) {
        use Opcode::*;
        match self.rng.u32(..4) {
            0 => {
                let ty = self.any_type();
                let value = self.exact(ty);
                let expected = value.guess.map_or_else(|| self.exact(ty), Atom::from);
                self.guard(GuardValue, &[value, expected]);
            }
            1 => {
                let pointer = self.value(Type::Ref);
                let is_null = pointer.guess.is_some_and(|guess| guess.bits() == 0);
                self.either_guard(is_null, [GuardNonnull, GuardIsnull], &[pointer]);
            }
            2 => {
                let plain = [
                    GuardNotForced,
                    GuardNotForced2,
                    GuardNotInvalidated,
                    GuardFutureCondition,
                    GuardAlwaysFails,
                ];
                let opcode = self.pick(&plain);
                self.guard(opcode, &[]);
            }
            _ => {
                let offset = self.masked(Type::I64, 48);
                let number = offset.guess.map_or(0, |guess| guess.signed() / 16);
                let object =
                    self.define(Type::Ref, None, format!("ptr_add(@objects+8, {})", offset.text));
                let class =
                    Atom { text: format!("@classes+{}", 8 * number), ty: Type::Ref, guess: None };
                match self.pick(&[
                    GuardClass,
                    GuardNonnullClass,
                    GuardSubclass,
                    GuardGcType,
                    GuardIsObject,
                ]) {
                    GuardGcType => self.guard(GuardGcType, &[object, int(Type::I64, number)]),
                    GuardIsObject => self.guard(GuardIsObject, &[object]),
                    opcode => self.guard(opcode, &[object, class]),
                }
            }
        }
    }

    fn masked(&mut self, ty: Type, mask: i64) -> Atom {
        let value = self.value(ty);
        self.apply(Opcode::IntAnd, ty, &[value, int(ty, mask)])
    }

    /// A small number, for an index or a distance.
    fn small(&mut self) -> Atom {
        let (ty, constant) = (self.integer_type(), self.rng.i64(0..4));
        match self.rng.u32(..4) {
            0 | 1 => int(ty, constant),
            2 => self.masked(ty, 7),
            _ => {
                let (index, opcode) =
                    (self.masked(ty, 3), self.pick(&[Opcode::IntAdd, Opcode::IntLshift]));
                self.apply(opcode, ty, &[index, int(ty, constant)])
            }
        }
    }

    /// An address near the start of `data`.
    fn base(&mut self) -> Atom {
        let data = self.scope[1].clone();
        match self.rng.u32(..6) {
            0 => Atom { text: "@data".into(), ..data },
            1 => {
                let distance = self.small();
                self.apply(Opcode::PtrAdd, Type::Ref, &[data, distance])
            }
            _ => data,
        }
    }

    fn type_for(&mut self, scalar: Scalar) -> Type {
        if scalar.fits(Type::I32) { self.integer_type() } else { scalar.widest() }
    }

    /// A few loads and stores of one place, with arithmetic between them.
    fn access(&mut self) {
        let (descr, scalar) = self.pick(&self.descriptors.clone());
        let place = list(&[self.base(), self.small()]);
        let ty = self.type_for(scalar);
        let loaded = self
            .rng
            .bool()
            .then(|| self.define(ty, None, format!("raw_load({place}, descr={descr})")));
        let stored = match loaded {
            Some(old) if ty.kind() == Kind::Int && self.rng.bool() => {
                let change = self.pick(&[Opcode::IntAdd, Opcode::IntSub, Opcode::IntXor]);
                let (before, by) = (self.scope.len() - 1, self.operand(ty));
                let mut new = self.apply(change, ty, &[old, by]);
                if self.rng.bool() {
                    new = self.apply(Opcode::IntAnd, ty, &[new, int(ty, 255)]);
                }
                if self.rng.bool() {
                    self.scope.truncate(before);
                }
                new
            }
            Some(_) => return,
            None => self.exact(ty),
        };
        self.line(format!("raw_store({place}, {}, descr={descr})", stored.text));
    }

    fn call(&mut self) {
        let Function(name, declaration, ..) = FUNCTIONS[self.rng.usize(..FUNCTIONS.len())];
        let named = |name| Scalar::ALL.into_iter().find(|scalar| scalar.name() == name);
        let mut lists = declaration.split(['(', ')']).skip(1).step_by(2);
        let mut scalars =
            || lists.next().unwrap_or("").split(", ").filter_map(named).collect::<Vec<_>>();
        let (params, mut results) = (scalars(), scalars());
        results.extend(declaration.starts_with("c_errno").then_some(Scalar::I32));

        let mut args = vec![Atom { text: format!("@{name}"), ty: Type::Ref, guess: None }];
        for param in params {
            let ty = self.type_for(param);
            args.push(if ty == Type::Ref { self.scope[1].clone() } else { self.operand(ty) });
        }
        let types: Vec<Type> = results.into_iter().map(|result| self.type_for(result)).collect();
        let (opcode, tested) = match types[..] {
            [] if self.rng.bool() => (Opcode::CondCall, Some(self.condition())),
            [ty] if ty.kind() == Kind::Int && self.one_in(3) => {
                (Opcode::CondCallValue, Some(self.masked(ty, 2)))
            }
            _ => (Opcode::Call, None),
        };
        args.splice(..0, tested);
        let outputs: Vec<Atom> = types.into_iter().map(|ty| self.fresh(ty, None)).collect();
        let equals = if outputs.is_empty() { "" } else { " = " };
        self.line(format!(
            "{}{equals}{}({}, descr={name})",
            declared(&outputs),
            opcode.name(),
            list(&args)
        ));
        if declaration.ends_with("panics") {
            self.either_guard(false, [Opcode::GuardNoException, Opcode::GuardException], &[]);
        }
        self.scope.extend(outputs);
    }

    fn effect(&mut self) {
        let opcode = self.opcode(|opcode| {
            matches!(opcode.class(), Class::Marker | Class::Effect) && !needs_heap(opcode)
        });
        let ty = self.any_type();
        let line = match opcode {
            Opcode::ReadTimestamp => {
                format!("{} = read_timestamp()", self.fresh(Type::I64, None).text)
            }
            Opcode::AssumeTrue => "assume_true(1)".into(),
            Opcode::AssumeFalse => "assume_false(0)".into(),
            Opcode::CopyMemory | Opcode::IncrementDebugCounter => {
                let count = if self.rng.bool() {
                    int(Type::I64, self.rng.i64(0..40))
                } else {
                    self.masked(Type::I32, 63)
                };
                format!("copy_memory({})", list(&[self.base(), self.base(), count]))
            }
            _ => format!("{}({})", opcode.name(), self.operand(ty).text),
        };
        self.line(line);
    }
}
