//! Numbers, `bool` and `char`.

use holloway_codewriter::reflect::{Leaves, Shape, Type, Words};

use super::{Flag, Green, Jit};

macro_rules! scalars {
    ($($ty:ty: $leaf:expr, $shape:expr, |$value:ident| $to_word:expr, |$word:ident| $from_word:expr;)*) => {$(
        // SAFETY: the one leaf is the value, extended by its own sign.
        unsafe impl Jit for $ty {
            const LEAVES: Leaves = Leaves::one($leaf);
            const IS_ALWAYS_INLINE: bool = true;
            type Drops = Flag<false>;

            fn shape() -> Shape {
                $shape
            }

            #[inline]
            unsafe fn split_leaves(&self, words: &mut Words) {
                words.put($leaf, self.word());
            }

            #[inline]
            unsafe fn join(words: &mut Words) -> Self {
                let $word = words.take($leaf);
                $from_word
            }
        }

        // SAFETY: this is the leaf.
        unsafe impl Green for $ty {
            #[inline]
            fn word(&self) -> u64 {
                let $value = *self;
                $leaf.canonical($to_word)
            }
        }
    )*};
}

#[inline(always)]
const fn leaf(bits: u32) -> Type {
    match bits {
        64 => Type::I64,
        32 => Type::I32,
        _ => Type::WORD,
    }
}

macro_rules! integers {
    ($($ty:ty),*) => {
        scalars! {$(
            $ty: leaf(<$ty>::BITS), Shape::Int { bits: <$ty>::BITS, signed: <$ty>::MIN != 0 }, |value| value as u64, |word| word as $ty;
        )*}
    };
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

scalars! {
    bool: Type::WORD, Shape::Bool, |value| value.into(), |word| word as u8 != 0;
    char: Type::I32, Shape::Char, |value| value.into(), |word| char::from_u32(word as u32).expect("a leaf holds a valid value");
    f32: Type::F32, Shape::Float(Type::F32), |value| value.to_bits().into(), |word| f32::from_bits(word as u32);
    f64: Type::F64, Shape::Float(Type::F64), |value| value.to_bits(), |word| f64::from_bits(word);
}
