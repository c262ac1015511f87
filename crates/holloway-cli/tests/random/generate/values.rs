//! Values and constants, and the choice among them.

use holloway_ir::text::format_number;
use holloway_ir::{Const, Kind, Opcode, Param, Type};

use super::Generator;
use super::shapes::Shape;

/// A value or a constant.
#[derive(Clone)]
pub(super) struct Atom {
    pub text: String,
    pub ty: Type,
    /// What it is likely to be on the first trip.
    pub guess: Option<Const>,
    /// What it points to, if that is in the heap.
    pub shape: Option<Shape>,
}

impl From<Const> for Atom {
    fn from(constant: Const) -> Atom {
        let (ty, guess) = (constant.ty(), Some(constant));
        Atom { text: format!("{}:{ty}", format_number(constant)), ty, guess, shape: None }
    }
}

pub(super) fn address(text: String) -> Atom {
    Atom { text, ty: Type::Ref, guess: None, shape: None }
}

pub(super) fn int(ty: Type, value: i64) -> Atom {
    Const::int(ty, value).into()
}

pub(super) fn list(atoms: &[Atom]) -> String {
    atoms.iter().map(|atom| &*atom.text).collect::<Vec<_>>().join(", ")
}

pub(super) fn declared(atoms: &[Atom]) -> String {
    atoms.iter().map(|atom| format!("{}:{}", atom.text, atom.ty)).collect::<Vec<_>>().join(", ")
}

impl Generator {
    /// Beside a heap there are no arbitrary addresses, since one might happen to lie in it.
    pub(super) fn any_type(&mut self) -> Type {
        use Type::*;
        let last = if self.has_heap() { I64 } else { Ref };
        self.pick(&[I64, I64, I64, I64, I32, I32, F64, F64, F32, last])
    }

    pub(super) fn integer_type(&mut self) -> Type {
        self.pick(&[Type::I64, Type::I64, Type::I32])
    }

    pub(super) fn fresh(&mut self, ty: Type, guess: Option<Const>) -> Atom {
        self.names += 1;
        Atom { text: format!("{}{}", ty.kind().letter(), self.names), ty, guess, shape: None }
    }

    /// A new name for something like a value.
    pub(super) fn renamed(&mut self, value: &Atom) -> Atom {
        Atom { shape: value.shape, ..self.fresh(value.ty, value.guess) }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Const {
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

    pub(super) fn value(&mut self, ty: Type) -> Atom {
        let typed = self
            .scope
            .iter()
            .rev()
            .filter(|value| value.ty == ty && value.shape.is_none())
            .take(self.reach);
        let found = self.rng.choice(typed.collect::<Vec<_>>()).cloned();
        found.unwrap_or_else(|| self.constant(ty).into())
    }

    pub(super) fn operand(&mut self, ty: Type) -> Atom {
        if self.one_in(5) { self.constant(ty).into() } else { self.value(ty) }
    }

    /// An operand whose bits are the same on every run, which those of a NaN are not.
    pub(super) fn exact(&mut self, ty: Type) -> Atom {
        let value = self.operand(ty);
        if ty.kind() != Kind::Float {
            return value;
        }
        let is_number = self.apply(Opcode::FloatEq, Type::I64, &[value.clone(), value.clone()]);
        self.apply(Opcode::Select, ty, &[is_number, value, Const::float(ty, 1.5).into()])
    }

    pub(super) fn define(&mut self, ty: Type, guess: Option<Const>, operation: String) -> Atom {
        let value = self.fresh(ty, guess);
        self.line(format!("{}:{ty} = {operation}", value.text));
        self.scope.push(value.clone());
        value
    }

    pub(super) fn fold(opcode: Opcode, ty: Type, args: &[Atom]) -> Option<(Const, bool)> {
        opcode.fold(ty, &args.iter().map(|arg| arg.guess).collect::<Option<Vec<_>>>()?)
    }

    pub(super) fn apply(&mut self, opcode: Opcode, ty: Type, args: &[Atom]) -> Atom {
        let sized = matches!(opcode.info().params[0], Param::Int | Param::Float);
        let suffix = if sized && args[0].ty.bits() == 32 { "_32" } else { "" };
        let guess = Self::fold(opcode, ty, args).map(|(value, _)| value);
        self.define(ty, guess, format!("{}{suffix}({})", opcode.name(), list(args)))
    }
}
