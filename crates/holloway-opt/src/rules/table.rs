//! The integer identities.
//!
//! A rule reads `pattern => result`, or `pattern => result, if condition`.
//!
//! - `x`, `y` and `z` stand for any operands, and `a` and `b` for constants.
//! - `ones` is -1, `max` is the greatest signed number, `width` is the operand's count of bits, and `(log2 a)` rounds down.
//! - A [condition](Condition) must hold for every value that its variables can have at that point.
//! - A lone constant operand stands on the right, wherever the operation has a mirror image.
//! - The operands of a pattern's outermost operation match in either order, if it commutes.
//! - Constants that are added or subtracted have been gathered into one `(Add x a)`, where `a` is not 0.
//! - The first rule that fits is taken.

use holloway_ir::Opcode::{
    IntAdd as Add, IntAnd as And, IntDiv as Div, IntEq as Eq, IntExtend as Extend,
    IntForceGeZero as ForceGeZero, IntGe as Ge, IntInvert as Not, IntIsTrue as IsTrue,
    IntIsZero as IsZero, IntLe as Le, IntLshift as Shl, IntLt as Lt, IntMod as Mod, IntMul as Mul,
    IntNe as Ne, IntNeg as Neg, IntOr as Or, IntRshift as Sar, IntSignext as Signext,
    IntSub as Sub, IntTruncate as Truncate, IntXor as Xor, UintDiv as Udiv, UintExtend as Uextend,
    UintGe as Uge, UintGt as Ugt, UintLe as Ule, UintLt as Ult, UintMod as Umod, UintRshift as Shr,
};

use super::{Condition, Rule, Term, Variable};

macro_rules! term {
    (x) => { Term::Variable(Variable::X) };
    (y) => { Term::Variable(Variable::Y) };
    (z) => { Term::Variable(Variable::Z) };
    (a) => { Term::Variable(Variable::A) };
    (b) => { Term::Variable(Variable::B) };
    (ones) => { Term::Literal(-1) };
    (width) => { Term::Width };
    ($number:literal) => { Term::Literal($number) };
    ((log2 $constant:tt)) => { Term::Log2(&term!($constant)) };
    // The greatest signed number.
    (max) => { term!((Shr ones 1)) };
    // A count of a shift, as the shift reads it.
    ((count $n:tt)) => { term!((And $n (Sub width 1))) };
    (($opcode:ident $($operand:tt)+)) => { Term::Operation($opcode, &[$(term!($operand)),+]) };
}

macro_rules! condition {
    ((is_power $m:tt)) => {
        Condition::IsPower(term!($m))
    };
    ((is_subset $m:tt $n:tt)) => {
        Condition::IsSubset(term!($m), term!($n))
    };
    ((is_mask_in $m:tt $n:tt)) => {
        Condition::IsMaskIn(term!($m), term!($n))
    };
    ((are_disjoint $m:tt $n:tt)) => {
        Condition::AreDisjoint(term!($m), term!($n))
    };
    (($opcode:ident $m:tt $n:tt)) => {
        Condition::Compares($opcode, term!($m), term!($n))
    };
}

macro_rules! rules {
    ($($pattern:tt => $result:tt $(, if $condition:tt)*;)*) => {
        &[$(Rule {
            pattern: term!($pattern),
            result: term!($result),
            conditions: &[$(condition!($condition)),*],
        }),*]
    };
}

pub(super) static RULES: &[Rule] = rules! {
    (Add (Sub a x) b) => (Sub (Add a b) x);
    (Add (Not x) a) => (Sub (Sub a 1) x);
    (Add (Or x a) b) => (Add x (Add a b)), if (are_disjoint x a);
    (Add (Xor x a) b) => (Add x (Add a b)), if (are_disjoint x a);
    (Add (Sub x y) y) => x;
    (Add x (Neg y)) => (Sub x y);
    (Add (Mul x a) (Mul x b)) => (Mul x (Add a b));
    (Add (Mul x a) x) => (Mul x (Add a 1));

    (Sub x x) => 0;
    (Sub 0 x) => (Neg x);
    (Sub ones x) => (Not x);
    (Sub x (Neg y)) => (Add x y);
    (Sub (Add x y) x) => y;
    (Sub (Add x y) y) => x;
    (Sub (Or x y) x) => y, if (are_disjoint x y);
    (Sub (Or x y) y) => x, if (are_disjoint x y);
    (Sub (Xor x y) x) => y, if (are_disjoint x y);
    (Sub (Xor x y) y) => x, if (are_disjoint x y);
    (Sub (Sub x y) x) => (Neg y);
    (Sub x (Add x y)) => (Neg y);
    (Sub y (Add x y)) => (Neg x);
    (Sub x (Sub x y)) => y;
    (Sub (Add x y) (Add x z)) => (Sub y z);
    (Sub a (Add x b)) => (Sub (Sub a b) x);
    (Sub a (Sub b x)) => (Add x (Sub a b));

    (Neg (Neg x)) => x;
    (Neg (Sub x y)) => (Sub y x);
    (Neg (Mul x a)) => (Mul x (Neg a));

    (Not (Not x)) => x;
    (Not (Neg x)) => (Add x ones);

    (Mul x 0) => 0;
    (Mul x 1) => x;
    (Mul x ones) => (Neg x);
    (Mul (Mul x a) b) => (Mul x (Mul a b));
    (Mul (Shl x a) b) => (Mul x (Shl b a));
    (Mul (Neg x) a) => (Mul x (Neg a));
    (Mul x a) => (Shl x (log2 a)), if (is_power a);
    (Mul x (Shl 1 y)) => (Shl x y);

    (Udiv x 0) => 0;
    (Udiv x a) => (Shr x (log2 a)), if (is_power a);
    (Udiv x y) => 0, if (Ult x y);

    (Umod x 0) => x;
    (Umod x x) => 0;
    (Umod x a) => (And x (Sub a 1)), if (is_power a);
    (Umod x y) => x, if (Ult x y);

    (Div x 0) => 0;
    (Div x 1) => x;
    (Div x ones) => (Neg x);
    (Div x y) => (Udiv x y), if (Ge x 0), if (Ge y 0);

    (Mod x 0) => x;
    (Mod x 1) => 0;
    (Mod x ones) => 0;
    (Mod x x) => 0;
    (Mod x y) => (Umod x y), if (Ge x 0), if (Ge y 0);

    // The low bits of a sum, difference or product depend on the low bits of its operands alone.
    (And (Add (And x a) y) b) => (And (Add x y) b), if (is_mask_in b a);
    (And (Add y (And x a)) b) => (And (Add y x) b), if (is_mask_in b a);
    (And (Sub (And x a) y) b) => (And (Sub x y) b), if (is_mask_in b a);
    (And (Sub y (And x a)) b) => (And (Sub y x) b), if (is_mask_in b a);
    (And (Mul (And x a) y) b) => (And (Mul x y) b), if (is_mask_in b a);
    (And (Add x a) b) => (And x b), if (is_mask_in b (Not a));
    (And x 0) => 0;
    (And x ones) => x;
    (And x x) => x;
    (And x (Not x)) => 0;
    (And x y) => x, if (is_subset x y);
    (And (And x y) x) => (And x y);
    (And (And x y) y) => (And x y);
    (And (Or x y) x) => x;
    (And (Or x y) y) => y;
    (And (And x a) b) => (And x (And a b));
    (And (Or x y) z) => (And x z), if (are_disjoint y z);
    (And (Or x y) z) => (And y z), if (are_disjoint x z);
    (And (Xor x y) z) => (And x z), if (are_disjoint y z);
    (And (Signext x a) b) => (And x b), if (Ult b (Shl 1 (Mul a 8)));

    (Or x 0) => x;
    (Or x ones) => ones;
    (Or x x) => x;
    (Or x (Not x)) => ones;
    (Or x y) => x, if (is_subset y x);
    (Or (Or x y) x) => (Or x y);
    (Or (Or x y) y) => (Or x y);
    (Or (And x y) x) => x;
    (Or (And x y) y) => y;
    (Or (Or x a) b) => (Or x (Or a b));
    (Or (And x a) (And x b)) => (And x (Or a b));

    (Xor x 0) => x;
    (Xor x x) => 0;
    (Xor x ones) => (Not x);
    (Xor (Xor x a) b) => (Xor x (Xor a b));
    (Xor (Xor x y) y) => x;
    (Xor (Xor x y) x) => y;

    (Shl x 0) => x;
    (Shl 0 x) => 0;
    (Shl x a) => (Shl x (count a)), if (Uge a width);
    (Shl x (And y a)) => (Shl x y), if (is_subset (Sub width 1) a);
    (Shl (Shl x a) b) => (Shl x (Add (count a) (count b))), if (Ult (Add (count a) (count b)) width);
    (Shl (Shr x a) a) => (And x (Shl ones a));
    (Shl (Sar x a) a) => (And x (Shl ones a));
    (Shl (And (Shr x a) b) a) => (And x (Shl b a));
    (Shl (And (Sar x a) b) a) => (And x (Shl b a));

    (Shr x 0) => x;
    (Shr 0 x) => 0;
    (Shr x a) => (Shr x (count a)), if (Uge a width);
    (Shr x (And y a)) => (Shr x y), if (is_subset (Sub width 1) a);
    (Shr (Shr x a) b) => (Shr x (Add (count a) (count b))), if (Ult (Add (count a) (count b)) width);
    (Shr (Shl x a) a) => (And x (Shr ones a));

    (Sar x 0) => x;
    (Sar 0 x) => 0;
    (Sar x a) => (Sar x (count a)), if (Uge a width);
    (Sar x (And y a)) => (Sar x y), if (is_subset (Sub width 1) a);
    (Sar (Sar x a) b) => (Sar x (Add (count a) (count b))), if (Ult (Add (count a) (count b)) width);
    (Sar (Sar x a) b) => (Sar x (Sub width 1)), if (Uge (Add (count a) (count b)) width);
    (Sar (Shl x y) y) => x, if (Ge x (Not (Shr max y))), if (Le x (Shr max y));

    (ForceGeZero x) => x, if (Ge x 0);

    (Signext x a) => x, if (Eq (Mul a 8) width);
    (Signext x a) => x, if (Ult (Add x (Shl 1 (Sub (Mul a 8) 1))) (Shl 1 (Mul a 8)));
    (Signext (Signext x a) b) => (Signext x b), if (Le b a);
    (Signext (And x a) b) => (Signext x b), if (is_subset (Shr ones (Mul b (Neg 8))) a);
    (Signext (Add (Signext x a) y) b) => (Signext (Add x y) b), if (Le b a);

    (Truncate (Extend x)) => x;
    (Truncate (Uextend x)) => x;
    (Extend (Truncate x)) => (Signext x 4);
    (Extend x) => (Uextend x), if (Ge x 0);
    (Uextend (Truncate x)) => (And x 0xffff_ffff);

    (Eq (Add x a) b) => (Eq x (Sub b a));
    (Eq (Xor x a) b) => (Eq x (Xor a b));
    (Eq (Sub x y) 0) => (Eq x y);
    (Eq (Xor x y) 0) => (Eq x y);
    (Eq (Add x y) x) => (Eq y 0);
    (Eq (Add x y) y) => (Eq x 0);
    (Eq (Add x y) (Add x z)) => (Eq y z);
    (Eq (And x a) 0) => (Ge x 0), if (Eq a (Not max));
    // A hash that steps off a reserved value is not that value.
    (Eq (Sub x (Eq x y)) y) => 0;

    (Ne (Add x a) b) => (Ne x (Sub b a));
    (Ne (Xor x a) b) => (Ne x (Xor a b));
    (Ne (Sub x y) 0) => (Ne x y);
    (Ne (Xor x y) 0) => (Ne x y);
    (Ne (Add x y) x) => (Ne y 0);
    (Ne (Add x y) y) => (Ne x 0);
    (Ne (Add x y) (Add x z)) => (Ne y z);
    (Ne (And x a) 0) => (Lt x 0), if (Eq a (Not max));
    (Ne (Sub x (Eq x y)) y) => 1;

    (IsZero x) => (Eq x 0);
    (IsTrue x) => (Ne x 0);
    (Ult x 1) => (Eq x 0);
    (Ule x 0) => (Eq x 0);
    (Ugt x 0) => (Ne x 0);
    (Uge x 1) => (Ne x 0);
};
