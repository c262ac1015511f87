//! The methods of integers and floats.

use holloway_ir::{Const, Effects, Opcode, Type};
use holloway_syntax::Operator;

use crate::build::{Builder, Flow, Value};
use crate::graph::Arg;
use crate::helpers;
use crate::types::{Int, Kind, Ty};

fn operator_named(name: &str) -> Option<Operator> {
    use Operator::*;
    let all = [
        ("add", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("div", Div),
        ("rem", Rem),
        ("neg", Neg),
        ("shl", Shl),
        ("shr", Shr),
    ];
    all.into_iter().find(|(known, _)| *known == name).map(|(_, operator)| operator)
}

impl Builder<'_> {
    /// A method that cannot panic.
    pub(in crate::build) fn number_method(
        &mut self,
        name: &str,
        this: &Value,
        args: &[Value],
        result: Ty,
    ) -> Flow<Option<Value>> {
        let is_number = |value: &Value| self.writer.types.is_number(value.ty);
        if !is_number(this) || !args.iter().all(is_number) {
            return Ok(None);
        }
        let operands: Vec<Arg> =
            [this].into_iter().chain(args).map(|value| self.scalar(value)).collect();
        let scalar = match self.kind(this.ty) {
            _ if name == "clone" => Some(operands[0]).filter(|_| result == this.ty),
            Kind::Float(float) => self.float_method(name, float, &operands),
            Kind::Int(int) => match name
                .split_once('_')
                .and_then(|(mode, operation)| Some((mode, operator_named(operation)?)))
            {
                Some((mode, operator)) => {
                    return self.mode_method(
                        mode,
                        operator,
                        this,
                        args.first().unwrap_or(this),
                        result,
                    );
                }
                None => self.int_method(name, int, &operands),
            },
            _ => None,
        };
        Ok(scalar
            .filter(|_| self.writer.types.is_number(result))
            .map(|scalar| Value::new(result, [scalar])))
    }

    fn float_method(&mut self, name: &str, float: Type, args: &[Arg]) -> Option<Arg> {
        let opcode = match name {
            "abs" => Opcode::FloatAbs,
            "sqrt" => Opcode::FloatSqrt,
            "floor" => Opcode::FloatFloor,
            "ceil" => Opcode::FloatCeil,
            "trunc" => Opcode::FloatTrunc,
            "is_nan" => return Some(self.op(Opcode::FloatNe, &[args[0], args[0]])),
            "to_bits" => {
                return Some(self.convert(
                    Opcode::FloatToBits,
                    if float == Type::F32 { Type::I32 } else { Type::I64 },
                    args,
                ));
            }
            "is_finite" | "is_infinite" => {
                let operands = [
                    self.op(Opcode::FloatAbs, args),
                    Arg::Const(Const::float(float, f64::INFINITY)),
                ];
                return Some(self.op(
                    if name == "is_finite" { Opcode::FloatLt } else { Opcode::FloatEq },
                    &operands,
                ));
            }
            _ => return self.float_helper(name, args),
        };
        Some(self.op(opcode, args))
    }

    fn int_method(&mut self, name: &str, int: Int, args: &[Arg]) -> Option<Arg> {
        let (a, unsigned) = (args[0], Int { signed: false, ..int });
        let less = if int.signed { Opcode::IntLt } else { Opcode::UintLt };
        Some(match (name, int.signed) {
            ("min" | "max", _) => {
                let is_less = self.op(less, args);
                if name == "min" {
                    self.select(is_less, a, args[1])
                } else {
                    self.select(is_less, args[1], a)
                }
            }
            ("is_negative", true) => self.op_with(Opcode::IntLt, a, 0),
            ("is_positive", true) => self.op_with(Opcode::IntGt, a, 0),
            ("signum", true) => {
                let (is_positive, sign) = (
                    self.op_with(Opcode::IntGt, a, 0),
                    self.op_with(Opcode::IntRshift, a, (int.bits - 1).into()),
                );
                self.select(is_positive, Arg::int(int.leaf(), 1), sign)
            }
            ("wrapping_abs" | "unsigned_abs", true) => {
                let magnitude = self.distance(int, a, Arg::int(int.leaf(), 0));
                if name == "wrapping_abs" { self.wrap(int, magnitude) } else { magnitude }
            }
            ("abs_diff", _) => self.distance(int, a, args[1]),
            ("cast_unsigned", true) | ("cast_signed", false) => {
                self.wrap(Int { signed: !int.signed, ..int }, a)
            }
            ("wrapping_add_signed", false) | ("wrapping_add_unsigned", true) => {
                self.wrapping(Operator::Add, int, a, (args[1], int))
            }
            ("rotate_left" | "rotate_right", _) => {
                let (bits, u32) = (self.wrap(unsigned, a), Int { bits: 32, signed: false });
                let mut counts = [args[1], self.op(Opcode::IntNeg, &[args[1]])];
                counts.rotate_left(usize::from(name == "rotate_right"));
                let halves = [
                    self.wrapping(Operator::Shl, unsigned, bits, (counts[0], u32)),
                    self.wrapping(Operator::Shr, unsigned, bits, (counts[1], u32)),
                ];
                let rotated = self.op(Opcode::IntOr, &halves);
                self.wrap(int, rotated)
            }
            _ => {
                let (function, bits) = (helpers::bit_count(name)?, self.wrap(unsigned, a));
                let mut bits = self.resize(bits, unsigned, Type::I64);
                if name == "trailing_zeros" && int.bits < 64 {
                    bits = self.op_with(Opcode::IntOr, bits, 1 << int.bits);
                }
                let count = self.call_helper(function, &[bits], Type::I32, Effects::PURE, true);
                self.op_with(
                    Opcode::IntSub,
                    count,
                    if name == "leading_zeros" { (64 - int.bits).into() } else { 0 },
                )
            }
        })
    }

    fn distance(&mut self, int: Int, a: Arg, b: Arg) -> Arg {
        let is_less = self.op(if int.signed { Opcode::IntLt } else { Opcode::UintLt }, &[a, b]);
        let (up, down) = (self.op(Opcode::IntSub, &[b, a]), self.op(Opcode::IntSub, &[a, b]));
        self.select(is_less, up, down)
    }

    /// `wrapping_add`, `checked_mul` and their like.
    fn mode_method(
        &mut self,
        mode: &str,
        operator: Operator,
        left: &Value,
        right: &Value,
        result: Ty,
    ) -> Flow<Option<Value>> {
        let [int, other] = [left, right]
            .map(|value| self.writer.types.int(value.ty).expect("integers go together"));
        let (ty, a, b) = (left.ty, self.scalar(left), (self.scalar(right), other));
        let checked =
            |this: &mut Self, fail| Ok(Value::new(ty, [this.checked(operator, int, a, b, fail)]));
        Ok(Some(match (mode, operator) {
            ("checked", _) => self.optional(result, checked)?,
            (_, Operator::Div | Operator::Rem) => return Ok(None),
            ("wrapping", _) => Value::new(ty, [self.wrapping(operator, int, a, b)]),
            ("overflowing", _) => {
                let exact = |this: &mut Self, fail| {
                    Ok(Value::new(result, [this.checked(operator, int, a, b, fail), Arg::word(0)]))
                };
                self.either(exact, |this| {
                    Ok(Value::new(result, [this.wrapping(operator, int, a, b), Arg::word(1)]))
                })?
            }
            ("saturating", Operator::Add | Operator::Sub | Operator::Mul) => {
                self.either(checked, |this| {
                    let is_low = match (int.signed, operator) {
                        (false, _) => Arg::word((operator == Operator::Sub).into()),
                        (true, Operator::Add) => this.op_with(Opcode::IntLt, b.0, 0),
                        (true, Operator::Sub) => this.op_with(Opcode::IntGt, b.0, 0),
                        (true, _) => {
                            let signs = this.op(Opcode::IntXor, &[a, b.0]);
                            this.op_with(Opcode::IntLt, signs, 0)
                        }
                    };
                    Ok(Value::new(
                        ty,
                        [this.select(
                            is_low,
                            Arg::int(int.leaf(), int.min()),
                            Arg::int(int.leaf(), int.max()),
                        )],
                    ))
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// `abs`, which overflows as negation does.
    pub(super) fn absolute(
        &mut self,
        number: &Value,
        natively: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let (int, a) = (self.writer.types.int(number.ty).expect("an integer"), self.scalar(number));
        let in_range = |this: &mut Self, fail| {
            this.require(Opcode::IntNe, &[a, Arg::int(int.leaf(), int.min())], fail);
            Ok(Value::new(number.ty, [this.distance(int, a, Arg::int(int.leaf(), 0))]))
        };
        self.either(in_range, natively)
    }

    /// The methods that divide, and leave a zero divisor and `MIN / -1` to native code.
    pub(super) fn dividing_method(
        &mut self,
        name: &str,
        this: &Value,
        args: &[Value],
        natively: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<Option<Value>> {
        let operator = match name {
            "wrapping_div" | "div_euclid" => Operator::Div,
            "wrapping_rem" | "rem_euclid" => Operator::Rem,
            _ => return Ok(None),
        };
        let (Kind::Int(int), [divisor]) = (self.kind(this.ty), args) else { return Ok(None) };
        let (ty, a, b) = (this.ty, self.scalar(this), self.scalar(divisor));
        let divide = |this: &mut Self, fail| {
            let mut result = this.checked(operator, int, a, (b, int), fail);
            if int.signed && name.ends_with("euclid") {
                let remainder = this.op(Opcode::IntMod, &[a, b]);
                let (is_negative, is_upward) =
                    (this.op_with(Opcode::IntLt, remainder, 0), this.op_with(Opcode::IntLt, b, 0));
                let (up, down) = match operator {
                    Operator::Div => (
                        this.op_with(Opcode::IntAdd, result, 1),
                        this.op_with(Opcode::IntSub, result, 1),
                    ),
                    _ => (
                        this.op(Opcode::IntSub, &[result, b]),
                        this.op(Opcode::IntAdd, &[result, b]),
                    ),
                };
                let corrected = this.select(is_upward, up, down);
                result = this.select(is_negative, corrected, result);
            }
            Ok(Value::new(ty, [result]))
        };
        self.either(divide, natively).map(Some)
    }
}
