//! Operations on numbers and on the buffers.

use holloway_ir::{Class, Kind, OpInfo, Opcode, Param, Returns, Scalar, Type};

use super::Generator;
use super::values::{Atom, address, declared, int, list};
use crate::world::{FUNCTIONS, Function, HALF};

impl Generator {
    pub(super) fn declare_accesses(&mut self) {
        for number in 0..self.rng.usize(1..6) {
            let scalar = self.pick(&Scalar::ALL);
            let scalar =
                if self.has_heap() && scalar == Scalar::Ref { Scalar::I64 } else { scalar };
            let scale = self.pick(&[1, 1, 3, scalar.size(8), scalar.size(8)]);
            let half = self.rng.u64(0..2);
            let (offset, class) =
                (half * HALF + self.pick(&[8, 8, 9, 16]), self.pick(&[0, half + 1, half + 1]));
            let name = scalar.name();
            self.declare(format!(
                "memory m{number} = {name} scale={scale} offset={offset} class={class}.1"
            ));
            self.descriptors.push((format!("m{number}"), scalar));
        }
    }

    pub(super) fn scalar_operation(&mut self) {
        use Opcode::*;
        match self.rng.u32(..32) {
            0..7 => {
                let usual = self.pick(&[IntAdd, IntAdd, IntSub, IntAnd, IntMul, IntXor, IntLshift]);
                self.compute(usual);
            }
            7..17 => {
                let opcode =
                    self.opcode(|opcode| matches!(opcode.class(), Class::Pure | Class::Checked));
                self.compute(opcode);
            }
            17..21 | 29 if !self.one_in(self.guard_rarity) => drop(self.condition()),
            17..21 => self.test(),
            21..27 => self.access(),
            27..29 => self.call(),
            29 => self.other_guard(),
            _ => self.effect(),
        }
    }

    fn opcode(&mut self, wanted: impl Fn(Opcode) -> bool) -> Opcode {
        let has_heap = self.has_heap();
        let is_allowed = |opcode: Opcode| {
            let OpInfo { params, returns, .. } = opcode.info();
            let has_ref =
                params.contains(&Param::Is(Type::Ref)) || *returns == Returns::Is(Type::Ref);
            !(opcode.is_lowered() || opcode == Opcode::CopyItems || has_heap && has_ref)
        };
        let mut opcodes = std::iter::repeat_with(|| self.pick(Opcode::ALL));
        opcodes.find(|&opcode| wanted(opcode) && is_allowed(opcode)).unwrap()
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

    pub(super) fn condition(&mut self) -> Atom {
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
    pub(super) fn fork(&mut self) {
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
                let class = address(format!("@classes+{}", 8 * number));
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

    pub(super) fn masked(&mut self, ty: Type, mask: i64) -> Atom {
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

    pub(super) fn type_for(&mut self, scalar: Scalar) -> Type {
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
        self.declare(format!("call {name} = {declaration}"));
        let named = |name| Scalar::ALL.into_iter().find(|scalar| scalar.name() == name);
        let mut lists = declaration.split(['(', ')']).skip(1).step_by(2);
        let mut scalars =
            || lists.next().unwrap_or("").split(", ").filter_map(named).collect::<Vec<_>>();
        let (params, mut results) = (scalars(), scalars());
        results.extend(declaration.starts_with("c_errno").then_some(Scalar::I32));

        let mut args = vec![address(format!("@{name}"))];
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
        let opcode = self.opcode(|opcode| matches!(opcode.class(), Class::Marker | Class::Effect));
        let ty = self.any_type();
        let line = match opcode {
            Opcode::ReadTimestamp => {
                format!("{} = read_timestamp()", self.fresh(Type::I64, None).text)
            }
            Opcode::AssumeTrue => "assume_true(1)".into(),
            Opcode::AssumeFalse => "assume_false(0)".into(),
            Opcode::AssumeClass => "assume_class(@objects+8, @classes)".into(),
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
