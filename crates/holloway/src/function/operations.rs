//! Arithmetic, conversions and memory.

use holloway_ir::Opcode::{self, *};
use holloway_ir::{AliasClass, Detail, Kind, MemDescr};

use super::{Builder, Type, Value};
use crate::ffi::CType;

/// The IR's operations for one method: on integers, on floats and on pointers.
type Forms = [Option<Opcode>; 3];

macro_rules! form {
    (_) => {
        None
    };
    ($opcode:ident) => {
        Some($opcode)
    };
}

macro_rules! operations {
    ($($(#[doc = $doc:literal])* $name:ident($($arg:ident),*) = $int:tt, $float:tt, $pointer:tt;)*) => {$(
        $(#[doc = $doc])*
        pub fn $name(&mut self, $($arg: impl Into<Value>),*) -> Value {
            let forms = [form!($int), form!($float), form!($pointer)];
            self.operation(stringify!($name), forms, &[$($arg.into()),*])
        }
    )*};
}

/// # Arithmetic
///
/// The operands have one type, which is the result's. Integers wrap, and are signed unless the name says
/// otherwise. Floats follow IEEE 754, but for the sign and payload of a NaN that is computed.
impl Builder {
    operations! {
        /// The sum of integers or floats.
        add(a, b) = IntAdd, FloatAdd, _;
        /// The difference of integers or floats.
        sub(a, b) = IntSub, FloatSub, _;
        /// The product of integers or floats.
        mul(a, b) = IntMul, FloatMul, _;
        /// The upper half of the product of integers.
        mul_high(a, b) = IntMulHigh, _, _;
        /// The upper half of the product of unsigned integers.
        mul_high_unsigned(a, b) = UintMulHigh, _, _;
        /// The quotient of floats, or of integers, rounded toward zero. An integer over 0 is 0.
        div(a, b) = IntDiv, FloatDiv, _;
        /// The quotient of unsigned integers. It is 0 if `b` is.
        div_unsigned(a, b) = UintDiv, _, _;
        /// The remainder of integers, with the sign of `a`. It is `a` if `b` is 0.
        rem(a, b) = IntMod, _, _;
        /// The remainder of unsigned integers. It is `a` if `b` is 0.
        rem_unsigned(a, b) = UintMod, _, _;
        /// The negation of an integer or a float.
        neg(a) = IntNeg, FloatNeg, _;
        /// The bits that both integers have.
        and(a, b) = IntAnd, _, _;
        /// The bits that either integer has.
        or(a, b) = IntOr, _, _;
        /// The bits in which two integers differ.
        xor(a, b) = IntXor, _, _;
        /// The bits that an integer lacks.
        not(a) = IntInvert, _, _;
        /// Shifts left. Every shift takes its count modulo the width.
        shl(a, count) = IntLshift, _, _;
        /// Shifts right, copying the sign.
        shr(a, count) = IntRshift, _, _;
        /// Shifts right, bringing in zeros.
        shr_unsigned(a, count) = UintRshift, _, _;
        /// A float without its sign.
        abs(a) = _, FloatAbs, _;
        /// The square root of a float.
        sqrt(a) = _, FloatSqrt, _;
        /// Rounds a float down.
        floor(a) = _, FloatFloor, _;
        /// Rounds a float up.
        ceil(a) = _, FloatCeil, _;
        /// Rounds a float toward zero.
        trunc(a) = _, FloatTrunc, _;
    }
}

/// # Comparisons
///
/// The operands have one type. The result is an [`I32`](Type::I32): 1 if it holds, and else 0. Only
/// [`ne`](Self::ne) holds of a NaN.
impl Builder {
    operations! {
        /// `a == b`, for any type.
        eq(a, b) = IntEq, FloatEq, PtrEq;
        /// `a != b`, for any type.
        ne(a, b) = IntNe, FloatNe, PtrNe;
        /// `a < b`, for integers or floats.
        lt(a, b) = IntLt, FloatLt, _;
        /// `a <= b`, for integers or floats.
        le(a, b) = IntLe, FloatLe, _;
        /// `a > b`, for integers or floats.
        gt(a, b) = IntGt, FloatGt, _;
        /// `a >= b`, for integers or floats.
        ge(a, b) = IntGe, FloatGe, _;
        /// `a < b`, for unsigned integers.
        lt_unsigned(a, b) = UintLt, _, _;
        /// `a <= b`, for unsigned integers.
        le_unsigned(a, b) = UintLe, _, _;
        /// `a > b`, for unsigned integers.
        gt_unsigned(a, b) = UintGt, _, _;
        /// `a >= b`, for unsigned integers.
        ge_unsigned(a, b) = UintGe, _, _;
    }

    /// `yes` unless the integer `condition` is 0, and else `no`. The two have one type, which may be any.
    pub fn select(
        &mut self,
        condition: impl Into<Value>,
        yes: impl Into<Value>,
        no: impl Into<Value>,
    ) -> Value {
        let (yes, no) = (yes.into(), no.into());
        let ty = yes.shared_type(no);
        self.pass_integer("select", condition.into());
        self.pass("select", yes, ty);
        self.pass("select", no, ty);
        self.compute(Select, ty, Detail::None)
    }

    fn operation(&mut self, name: &str, forms: Forms, args: &[Value]) -> Value {
        let ty = args[0].shared_type(args[args.len() - 1]);
        let Some(opcode) = forms[ty.ir().kind() as usize] else {
            let expected = match forms {
                [None, ..] => "a float",
                [_, None, _] => "an integer",
                _ => "an integer or a float",
            };
            self.refuse_type(args[0], name, expected);
            return Value::zero(ty);
        };
        args.iter().for_each(|&arg| self.pass(name, arg, ty));
        self.compute(opcode, if opcode.is_comparison() { Type::I32 } else { ty }, Detail::None)
    }
}

/// # Conversions
impl Builder {
    /// Converts between any two numbers as Rust's `as` does, with integers signed: a float that becomes an
    /// integer is rounded toward zero and saturates, and NaN gives 0. It also converts between a pointer
    /// and an integer, which is then extended with zeros.
    pub fn convert(&mut self, value: impl Into<Value>, to: Type) -> Value {
        self.conversion("convert", value.into(), to, [IntExtend, IntToFloat, FloatToInt])
    }

    /// Like [`convert`](Self::convert), with integers unsigned.
    pub fn convert_unsigned(&mut self, value: impl Into<Value>, to: Type) -> Value {
        self.conversion(
            "convert_unsigned",
            value.into(),
            to,
            [UintExtend, UintToFloat, FloatToUint],
        )
    }

    /// The bits of a float as an integer of the same width, or those of an integer as a float.
    pub fn reinterpret(&mut self, value: impl Into<Value>) -> Value {
        let value = value.into();
        let (opcode, to) = match value.ty() {
            Type::I32 => (BitsToFloat, Type::F32),
            Type::I64 => (BitsToFloat, Type::F64),
            Type::F32 => (FloatToBits, Type::I32),
            Type::F64 => (FloatToBits, Type::I64),
            Type::Pointer => {
                self.refuse_type(value, "reinterpret", "an integer or a float");
                return value;
            }
        };
        self.pass("reinterpret", value, value.ty());
        self.compute(opcode, to, Detail::None)
    }

    fn conversion(&mut self, name: &str, value: Value, to: Type, by_sign: [Opcode; 3]) -> Value {
        let [extend, to_float, to_int] = by_sign;
        let opcode = match (value.ty().ir().kind(), to.ir().kind()) {
            _ if value.ty() == to => SameAs,
            (Kind::Int, Kind::Int) if to == Type::I64 => extend,
            (Kind::Int, Kind::Int) => IntTruncate,
            (Kind::Float, Kind::Float) if to == Type::F64 => FloatPromote,
            (Kind::Float, Kind::Float) => FloatDemote,
            (Kind::Int, Kind::Float) => to_float,
            (Kind::Float, Kind::Int) => to_int,
            (Kind::Int, Kind::Ref) => IntToPtr,
            (Kind::Ref, Kind::Int) => PtrToInt,
            (_, Kind::Ref) | (Kind::Ref, _) => {
                self.refuse_type(value, name, format_args!("what can become {to}"));
                return Value::zero(to);
            }
        };
        self.pass(name, value, value.ty());
        self.compute(opcode, to, Detail::None)
    }
}

/// # Memory
///
/// An access names an item of an array, which need not be aligned. Indices and offsets are signed integers
/// of either width. Any two accesses may overlap. They are neither volatile nor atomic.
impl Builder {
    /// Reads `base[index]`. An integer of up to 32 bits gives an [`I32`](Type::I32), extended by its own sign.
    pub fn load(&mut self, item: CType, base: impl Into<Value>, index: impl Into<Value>) -> Value {
        let descr = self.access("load", item, base.into(), index.into());
        self.compute(Load, Type::holding(item.scalar()), descr)
    }

    /// Writes `base[index]`. An integer that is wider than the item gives its low bits.
    pub fn store(
        &mut self,
        item: CType,
        base: impl Into<Value>,
        index: impl Into<Value>,
        value: impl Into<Value>,
    ) {
        let descr = self.access("store", item, base.into(), index.into());
        self.pass_scalar("store", value.into(), item.scalar());
        self.append(Store, None, descr);
    }

    /// A pointer that is so many bytes further on.
    pub fn offset(&mut self, pointer: impl Into<Value>, bytes: impl Into<Value>) -> Value {
        self.pass("offset", pointer.into(), Type::Pointer);
        self.pass_integer("offset", bytes.into());
        self.compute(PtrAdd, Type::Pointer, Detail::None)
    }

    fn access(&mut self, name: &str, item: CType, base: Value, index: Value) -> Detail {
        self.pass(name, base, Type::Pointer);
        self.pass_integer(name, index);
        let scalar = item.scalar();
        let descr = MemDescr::plain(scalar, scalar.size(usize::BITS / 8), 0, AliasClass::ANY);
        Detail::Memory(self.module.descrs.borrow_mut().memory(descr))
    }

    /// Passes a value that is to become a scalar in memory or in a call to C.
    pub(super) fn pass_scalar(&mut self, name: &str, value: Value, scalar: holloway_ir::Scalar) {
        let ty = if scalar.fits(value.ty().ir()) { value.ty() } else { Type::holding(scalar) };
        self.pass(name, value, ty);
    }
}
