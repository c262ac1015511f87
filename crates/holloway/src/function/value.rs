//! Types and values.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use holloway_ir as ir;

/// The type of a [`Value`]. Signedness belongs to operations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Type {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// An address.
    Pointer,
}

impl Type {
    /// The integer that is as wide as a pointer.
    pub const USIZE: Type = if usize::BITS == 64 { Type::I64 } else { Type::I32 };

    #[inline]
    pub(super) fn ir(self) -> ir::Type {
        ir::Type::ALL[self as usize]
    }

    #[inline]
    pub(super) fn of(ty: ir::Type) -> Type {
        [Type::I32, Type::I64, Type::F32, Type::F64, Type::Pointer][ty as usize]
    }

    /// The narrowest type that holds a scalar.
    pub(super) fn holding(scalar: ir::Scalar) -> Type {
        if scalar.fits(ir::Type::I32) { Type::I32 } else { Type::of(scalar.widest()) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Type::Pointer { "pointer" } else { self.ir().name() })
    }
}

/// Tells the handles of one builder or module from those of all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) struct Owner(u64);

impl Owner {
    pub fn new() -> Owner {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Owner(NEXT.fetch_add(1, Relaxed))
    }
}

/// A parameter or a result in one [`Builder`](super::Builder), or a constant, which any builder takes.
///
/// A constant comes [`From`] a number or a raw pointer. One that is a 32-bit integer also serves where a
/// 64-bit integer is expected, so a plain `1` can be added to either.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Value(pub(super) Repr);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Repr {
    /// An integer's word is extended by the sign of the Rust type that it came from.
    Constant {
        ty: Type,
        word: u64,
    },
    Defined {
        ty: Type,
        at: ir::Value,
        owner: Owner,
    },
}

impl Value {
    /// Its type.
    #[inline]
    pub fn ty(self) -> Type {
        let (Repr::Constant { ty, .. } | Repr::Defined { ty, .. }) = self.0;
        ty
    }

    /// What stands for the result of an operation that was refused.
    pub(super) fn zero(ty: Type) -> Value {
        Value(Repr::Constant { ty, word: 0 })
    }

    #[inline]
    pub(super) fn serves_as(self, ty: Type) -> bool {
        self.ty() == ty
            || (ty == Type::I64 && matches!(self.0, Repr::Constant { ty: Type::I32, .. }))
    }

    /// The type of an operation on this value and another.
    #[inline]
    pub(super) fn shared_type(self, other: Value) -> Type {
        if self.serves_as(other.ty()) { other.ty() } else { self.ty() }
    }
}

/// `v` and a number, or the constant, as errors show it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Constant { ty, word } => {
                f.write_str(&ir::text::format_number(ir::Const::new(ty.ir(), word)))
            }
            Repr::Defined { at, .. } => write!(f, "v{}", at.index()),
        }
    }
}

impl<T: Scalar> From<T> for Value {
    fn from(constant: T) -> Value {
        Value(Repr::Constant { ty: T::TYPE, word: constant.to_word() })
    }
}

/// A Rust type that stands for a [`Type`]: an integer of 32 or 64 bits, `isize`, `usize`, a float, or a
/// thin raw pointer.
pub trait Scalar: sealed::Word {
    /// That type.
    const TYPE: Type;
}

pub(super) mod sealed {
    pub trait Word: Copy {
        fn to_word(self) -> u64;
        fn from_word(word: u64) -> Self;
    }
}

macro_rules! scalars {
    ($($(<$pointee:ident>)? ($rust:ty) => $ty:ident, $to:expr, $from:expr;)*) => {$(
        impl$(<$pointee>)? Scalar for $rust {
            const TYPE: Type = Type::$ty;
        }

        impl$(<$pointee>)? sealed::Word for $rust {
            #[inline]
            fn to_word(self) -> u64 {
                let convert: fn(Self) -> u64 = $to;
                convert(self)
            }

            #[inline]
            fn from_word(word: u64) -> Self {
                let convert: fn(u64) -> Self = $from;
                convert(word)
            }
        }
    )*};
}

scalars! {
    (i32) => I32, |it| it as u64, |word| word as i32;
    (u32) => I32, u64::from, |word| word as u32;
    (i64) => I64, |it| it as u64, |word| word as i64;
    (u64) => I64, |it| it, |word| word;
    (isize) => USIZE, |it| it as u64, |word| word as isize;
    (usize) => USIZE, |it| it as u64, |word| word as usize;
    (f32) => F32, |it| it.to_bits().into(), |word| f32::from_bits(word as u32);
    (f64) => F64, f64::to_bits, f64::from_bits;
    <T> (*const T) => Pointer, |it| it as usize as u64, |word| word as usize as *const T;
    <T> (*mut T) => Pointer, |it| it as usize as u64, |word| word as usize as *mut T;
}
