//! Machine types and constants.
//!
//! Outside machine code every value is one `u64` in *canonical form*: an `i32` is sign-extended, an
//! `f32` is its bits, zero-extended, and a reference is its address.

use std::fmt;

/// The type of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Type {
    /// A 32-bit integer. Signedness belongs to operations.
    I32,
    /// A 64-bit integer.
    I64,
    /// An IEEE single.
    F32,
    /// An IEEE double.
    F64,
    /// An address, as wide as the target's pointers.
    Ref,
}

/// The three families of [`Type`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    /// Integers of either width.
    Int,
    /// Floats of either width.
    Float,
    /// References.
    Ref,
}

impl Kind {
    /// The first letter of a value of this kind.
    pub fn letter(self) -> char {
        match self {
            Kind::Int => 'i',
            Kind::Float => 'f',
            Kind::Ref => 'p',
        }
    }

    /// The type that trace text means when it gives no width.
    pub fn widest(self) -> Type {
        match self {
            Kind::Int => Type::I64,
            Kind::Float => Type::F64,
            Kind::Ref => Type::Ref,
        }
    }
}

impl Type {
    /// Every type, in the order of their discriminants.
    pub const ALL: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::Ref];

    /// The integer as wide as the host's pointers.
    pub const WORD: Type = if usize::BITS == 64 { Type::I64 } else { Type::I32 };

    /// The family of this type.
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Type::I32 | Type::I64 => Kind::Int,
            Type::F32 | Type::F64 => Kind::Float,
            Type::Ref => Kind::Ref,
        }
    }

    /// The width of the canonical form that carries meaning.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ref => 64,
        }
    }

    /// The canonical form of a word whose low bits hold a value of this type.
    #[inline]
    pub fn canonical(self, word: u64) -> u64 {
        match self {
            Type::I32 => word as i32 as u64,
            Type::F32 => word as u32 as u64,
            Type::Ref => word as usize as u64,
            Type::I64 | Type::F64 => word,
        }
    }

    /// The name in trace text.
    pub fn name(self) -> &'static str {
        Scalar::from(self).name()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A typed constant in canonical form. Floats compare by their bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Const {
    ty: Type,
    bits: u64,
}

impl Const {
    /// The constant of type `ty` in the low bits of `word`.
    #[inline]
    pub fn new(ty: Type, word: u64) -> Const {
        Const { ty, bits: ty.canonical(word) }
    }

    /// An integer constant, wrapped to the width of `ty`.
    #[inline]
    pub fn int(ty: Type, value: i64) -> Const {
        Const::new(ty, value as u64)
    }

    /// A float constant, rounded to the width of `ty`.
    pub fn float(ty: Type, value: f64) -> Const {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        Const::new(ty, bits)
    }

    /// The type.
    #[inline]
    pub fn ty(self) -> Type {
        self.ty
    }

    /// The canonical form.
    #[inline]
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// An integer, read as signed.
    #[inline]
    pub fn signed(self) -> i64 {
        self.bits as i64
    }

    /// An integer, read as unsigned at its own width.
    #[inline]
    pub fn unsigned(self) -> u64 {
        self.bits & (u64::MAX >> (64 - self.ty.bits()))
    }

    /// A float, widened exactly.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.ty {
            Type::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

/// The form that a value has in memory or in a call to C.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[expect(missing_docs, reason = "each is the Rust type of that name")]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    F32,
    F64,
    Ref,
}

impl Scalar {
    /// Every scalar.
    pub const ALL: [Scalar; 10] = {
        use Scalar::*;
        [I8, U8, I16, U16, I32, U32, I64, F32, F64, Ref]
    };

    /// The name in trace text.
    pub fn name(self) -> &'static str {
        ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "f32", "f64", "ref"][self as usize]
    }

    /// The size in bytes, on a target whose pointers have `pointer_size` bytes.
    #[inline]
    pub fn size(self, pointer_size: u32) -> u32 {
        match self {
            Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::F64 => 8,
            Scalar::Ref => pointer_size,
        }
    }

    /// The widest type that holds this scalar.
    #[inline]
    pub fn widest(self) -> Type {
        match self {
            Scalar::F32 => Type::F32,
            Scalar::F64 => Type::F64,
            Scalar::Ref => Type::Ref,
            _ => Type::I64,
        }
    }

    /// Whether a value of type `ty` can be stored as this scalar, or loaded from it.
    pub fn fits(self, ty: Type) -> bool {
        ty == self.widest()
            || (ty == Type::I32 && self.widest() == Type::I64 && self != Scalar::I64)
    }

    /// The scalar in the low bits of `word`, extended by its own sign.
    #[inline]
    pub fn extend(self, word: u64) -> u64 {
        match self {
            Scalar::I8 => word as i8 as u64,
            Scalar::U8 => word as u8 as u64,
            Scalar::I16 => word as i16 as u64,
            Scalar::U16 => word as u16 as u64,
            Scalar::I32 => word as i32 as u64,
            Scalar::U32 | Scalar::F32 => word as u32 as u64,
            Scalar::Ref => word as usize as u64,
            Scalar::I64 | Scalar::F64 => word,
        }
    }
}

impl From<Type> for Scalar {
    fn from(ty: Type) -> Scalar {
        match ty {
            Type::I32 => Scalar::I32,
            Type::I64 => Scalar::I64,
            Type::F32 => Scalar::F32,
            Type::F64 => Scalar::F64,
            Type::Ref => Scalar::Ref,
        }
    }
}
