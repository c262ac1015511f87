//! Every operation, defined once.
//!
//! A row gives the name, the operands, the result and the meaning, under the class of its effects.
//! Pure operations are total and mean the same on every target, so they can be folded or moved
//! anywhere. Only the sign and payload of a NaN that arithmetic produces are left open, as in Rust.

use crate::Meaning::{Checked, Stateful, Test, Value};
use crate::Param::{Address, Any, Float, Int, Loose, Rest};
use crate::Returns::{Either, Free, Nothing, Recast, Same};
use crate::{Class, Inputs, Kind, OpInfo, Param, Returns, Type};

const REF: Param = Param::Is(Type::Ref);
const FLAG: Returns = Either(Kind::Int);

macro_rules! operations {
    ($($class:ident { $(
        $(#[$doc:meta])* $opcode:ident $name:literal ($($param:expr),*) -> $returns:expr, $meaning:expr;
    )* })*) => {
        /// An operation.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
        pub enum Opcode {
            $($(#[doc = concat!("`", $name, "`.")] $(#[$doc])* $opcode,)*)*
        }

        impl Opcode {
            /// Every operation.
            pub const ALL: &[Opcode] = &[$($(Opcode::$opcode,)*)*];

            /// This operation's row of the table.
            #[inline]
            pub fn info(self) -> &'static OpInfo {
                static TABLE: [OpInfo; Opcode::ALL.len()] = [$($(OpInfo {
                    name: $name,
                    params: &[$($param),*],
                    returns: $returns,
                    class: Class::$class,
                    meaning: $meaning,
                },)*)*];
                &TABLE[self as usize]
            }
        }
    };
}

operations! {
    Pure {
        IntAdd "int_add" (Int, Int) -> Same, Value(|x| x.u(0).wrapping_add(x.u(1)));
        IntSub "int_sub" (Int, Int) -> Same, Value(|x| x.u(0).wrapping_sub(x.u(1)));
        IntMul "int_mul" (Int, Int) -> Same, Value(|x| x.u(0).wrapping_mul(x.u(1)));
        IntMulHigh "int_mul_high" (Int, Int) -> Same,
            Value(|x| ((x.s(0) as i128 * x.s(1) as i128) >> x.ty.bits()) as u64);
        UintMulHigh "uint_mul_high" (Int, Int) -> Same,
            Value(|x| ((x.u(0) as u128 * x.u(1) as u128) >> x.ty.bits()) as u64);
        /// Rounds toward zero, despite PyPy's name. `x / 0` is 0, and `MIN / -1` is `MIN`.
        IntDiv "int_floordiv" (Int, Int) -> Same,
            Value(|x| if x.s(1) == 0 { 0 } else { x.s(0).wrapping_div(x.s(1)) as u64 });
        /// Has the sign of the dividend. `x % 0` is `x`.
        IntMod "int_mod" (Int, Int) -> Same,
            Value(|x| if x.s(1) == 0 { x.u(0) } else { x.s(0).wrapping_rem(x.s(1)) as u64 });
        /// `x / 0` is 0.
        UintDiv "uint_floordiv" (Int, Int) -> Same, Value(|x| x.u(0).checked_div(x.u(1)).unwrap_or(0));
        /// `x % 0` is `x`.
        UintMod "uint_mod" (Int, Int) -> Same, Value(|x| x.u(0).checked_rem(x.u(1)).unwrap_or(x.u(0)));
        IntAnd "int_and" (Int, Int) -> Same, Value(|x| x.u(0) & x.u(1));
        IntOr "int_or" (Int, Int) -> Same, Value(|x| x.u(0) | x.u(1));
        IntXor "int_xor" (Int, Int) -> Same, Value(|x| x.u(0) ^ x.u(1));
        /// Every shift takes its count modulo the width.
        IntLshift "int_lshift" (Int, Int) -> Same, Value(|x| x.u(0) << x.count());
        IntRshift "int_rshift" (Int, Int) -> Same, Value(|x| (x.s(0) >> x.count()) as u64);
        UintRshift "uint_rshift" (Int, Int) -> Same, Value(|x| x.u(0) >> x.count());
        IntNeg "int_neg" (Int) -> Same, Value(|x| x.u(0).wrapping_neg());
        IntInvert "int_invert" (Int) -> Same, Value(|x| !x.u(0));
        IntForceGeZero "int_force_ge_zero" (Int) -> Same, Value(|x| x.s(0).max(0) as u64);
        /// Sign-extends the low bytes. Their count is a constant, from 1 to the operand's size.
        IntSignext "int_signext" (Int, Int) -> Same, Value(sign_extend_bytes);

        IntLt "int_lt" (Int, Int) -> FLAG, Test(|x| x.s(0) < x.s(1));
        IntLe "int_le" (Int, Int) -> FLAG, Test(|x| x.s(0) <= x.s(1));
        IntEq "int_eq" (Int, Int) -> FLAG, Test(|x| x.s(0) == x.s(1));
        IntNe "int_ne" (Int, Int) -> FLAG, Test(|x| x.s(0) != x.s(1));
        IntGt "int_gt" (Int, Int) -> FLAG, Test(|x| x.s(0) > x.s(1));
        IntGe "int_ge" (Int, Int) -> FLAG, Test(|x| x.s(0) >= x.s(1));
        UintLt "uint_lt" (Int, Int) -> FLAG, Test(|x| x.u(0) < x.u(1));
        UintLe "uint_le" (Int, Int) -> FLAG, Test(|x| x.u(0) <= x.u(1));
        UintGt "uint_gt" (Int, Int) -> FLAG, Test(|x| x.u(0) > x.u(1));
        UintGe "uint_ge" (Int, Int) -> FLAG, Test(|x| x.u(0) >= x.u(1));
        IntIsZero "int_is_zero" (Int) -> FLAG, Test(|x| x.s(0) == 0);
        IntIsTrue "int_is_true" (Int) -> FLAG, Test(|x| x.s(0) != 0);

        FloatAdd "float_add" (Float, Float) -> Same, Value(|x| x.round(x.f(0) + x.f(1)));
        FloatSub "float_sub" (Float, Float) -> Same, Value(|x| x.round(x.f(0) - x.f(1)));
        FloatMul "float_mul" (Float, Float) -> Same, Value(|x| x.round(x.f(0) * x.f(1)));
        FloatDiv "float_truediv" (Float, Float) -> Same, Value(|x| x.round(x.f(0) / x.f(1)));
        FloatNeg "float_neg" (Float) -> Same, Value(|x| x.args[0] ^ x.sign_bit());
        FloatAbs "float_abs" (Float) -> Same, Value(|x| x.args[0] & !x.sign_bit());
        FloatSqrt "float_sqrt" (Float) -> Same, Value(|x| x.round(x.f(0).sqrt()));
        FloatFloor "float_floor" (Float) -> Same, Value(|x| x.round(x.f(0).floor()));
        FloatCeil "float_ceil" (Float) -> Same, Value(|x| x.round(x.f(0).ceil()));
        FloatTrunc "float_trunc" (Float) -> Same, Value(|x| x.round(x.f(0).trunc()));
        FloatLt "float_lt" (Float, Float) -> FLAG, Test(|x| x.f(0) < x.f(1));
        FloatLe "float_le" (Float, Float) -> FLAG, Test(|x| x.f(0) <= x.f(1));
        FloatEq "float_eq" (Float, Float) -> FLAG, Test(|x| x.f(0) == x.f(1));
        FloatNe "float_ne" (Float, Float) -> FLAG, Test(|x| x.f(0) != x.f(1));
        FloatGt "float_gt" (Float, Float) -> FLAG, Test(|x| x.f(0) > x.f(1));
        FloatGe "float_ge" (Float, Float) -> FLAG, Test(|x| x.f(0) >= x.f(1));

        IntExtend "int_extend" (Param::Is(Type::I32)) -> Returns::Is(Type::I64), Value(|x| x.s(0) as u64);
        UintExtend "uint_extend" (Param::Is(Type::I32)) -> Returns::Is(Type::I64), Value(|x| x.u(0));
        IntTruncate "int_truncate" (Param::Is(Type::I64)) -> Returns::Is(Type::I32), Value(|x| x.u(0));
        /// Rounds toward zero and saturates; NaN gives 0.
        FloatToInt "cast_float_to_int" (Float) -> Either(Kind::Int),
            Value(|x| if x.result == Type::I32 { x.f(0) as i32 as u64 } else { x.f(0) as i64 as u64 });
        /// Rounds toward zero and saturates; NaN gives 0.
        FloatToUint "cast_float_to_uint" (Float) -> Either(Kind::Int),
            Value(|x| if x.result == Type::I32 { x.f(0) as u32 as u64 } else { x.f(0) as u64 });
        IntToFloat "cast_int_to_float" (Int) -> Either(Kind::Float), Value(|x| to_float(x, x.s(0).into()));
        UintToFloat "cast_uint_to_float" (Int) -> Either(Kind::Float), Value(|x| to_float(x, x.u(0).into()));
        FloatDemote "cast_float_to_singlefloat" (Param::Is(Type::F64)) -> Returns::Is(Type::F32),
            Value(|x| x.round(x.f(0)));
        FloatPromote "cast_singlefloat_to_float" (Param::Is(Type::F32)) -> Returns::Is(Type::F64),
            Value(|x| x.round(x.f(0)));
        FloatToBits "convert_float_bytes_to_longlong" (Float) -> Recast(Kind::Int), Value(|x| x.args[0]);
        BitsToFloat "convert_longlong_bytes_to_float" (Int) -> Recast(Kind::Float), Value(|x| x.args[0]);

        PtrAdd "ptr_add" (REF, Loose) -> Returns::Is(Type::Ref), Value(|x| x.args[0].wrapping_add(x.args[1]));
        /// Lowered: a later object of a merged bump. Unlike `ptr_add` it leads to another object, which
        /// a collection moves apart from the first, so it must not be folded into a later address.
        NurseryPtrIncrement "nursery_ptr_increment" (REF, Loose) -> Returns::Is(Type::Ref),
            Value(|x| x.args[0].wrapping_add(x.args[1]));
        PtrEq "ptr_eq" (REF, REF) -> FLAG, Test(|x| x.args[0] == x.args[1]);
        PtrNe "ptr_ne" (REF, REF) -> FLAG, Test(|x| x.args[0] != x.args[1]);
        PtrToInt "cast_ptr_to_int" (REF) -> Either(Kind::Int), Value(|x| x.args[0]);
        IntToPtr "cast_int_to_ptr" (Int) -> Returns::Is(Type::Ref), Value(|x| x.u(0));

        SameAs "same_as" (Any) -> Same, Value(|x| x.args[0]);
        /// The second operand if the first is not 0, else the third.
        Select "select" (Loose, Any, Any) -> Same, Value(|x| x.args[if x.s(0) != 0 { 1 } else { 2 }]);
        /// The word at a constant offset from the thread pointer. It must not change during a run.
        ThreadLocalGet "threadlocalref_get" (Loose) -> Returns::Is(Type::Ref), Stateful;
    }

    Checked {
        IntAddOvf "int_add_ovf" (Int, Int) -> Same, Checked(|x| x.signed_result(x.s(0) as i128 + x.s(1) as i128));
        IntSubOvf "int_sub_ovf" (Int, Int) -> Same, Checked(|x| x.signed_result(x.s(0) as i128 - x.s(1) as i128));
        IntMulOvf "int_mul_ovf" (Int, Int) -> Same, Checked(|x| x.signed_result(x.s(0) as i128 * x.s(1) as i128));
        UintAddOvf "uint_add_ovf" (Int, Int) -> Same, Checked(|x| x.unsigned_result(x.u(0) as u128 + x.u(1) as u128));
        UintSubOvf "uint_sub_ovf" (Int, Int) -> Same, Checked(|x| x.u(0).overflowing_sub(x.u(1)));
        UintMulOvf "uint_mul_ovf" (Int, Int) -> Same, Checked(|x| x.unsigned_result(x.u(0) as u128 * x.u(1) as u128));
    }

    Guard {
        /// Passes on any integer but 0.
        GuardTrue "guard_true" (Loose) -> Nothing, Test(|x| x.args[0] != 0);
        GuardFalse "guard_false" (Loose) -> Nothing, Test(|x| x.args[0] == 0);
        /// Compares bits, so it tells 0.0 from -0.0, and a NaN equals itself.
        GuardValue "guard_value" (Any, Any) -> Nothing, Test(|x| x.args[0] == x.args[1]);
        GuardNonnull "guard_nonnull" (REF) -> Nothing, Test(|x| x.args[0] != 0);
        GuardIsnull "guard_isnull" (REF) -> Nothing, Test(|x| x.args[0] == 0);
        GuardAlwaysFails "guard_always_fails" () -> Nothing, Test(|_| false);
        /// Directly follows a checked operation.
        GuardNoOverflow "guard_no_overflow" () -> Nothing, Stateful;
        /// Directly follows a checked operation.
        GuardOverflow "guard_overflow" () -> Nothing, Stateful;
        /// Directly follows a call and its outputs, and fails if the call panicked.
        GuardNoException "guard_no_exception" () -> Nothing, Stateful;
        /// Directly follows a call and its outputs, and fails unless the call panicked.
        GuardException "guard_exception" (Rest) -> Nothing, Stateful;
        /// This and the next four read the header that [`crate::object`] describes.
        GuardClass "guard_class" (REF, Address) -> Nothing, Stateful;
        GuardNonnullClass "guard_nonnull_class" (REF, Address) -> Nothing, Stateful;
        GuardSubclass "guard_subclass" (REF, Address) -> Nothing, Stateful;
        GuardGcType "guard_gc_type" (REF, Address) -> Nothing, Stateful;
        GuardIsObject "guard_is_object" (REF) -> Nothing, Stateful;
        /// Lets the call just before it force this frame, which is to read the values of the exit.
        /// It fails if the call did.
        GuardNotForced "guard_not_forced" () -> Nothing, Stateful;
        /// Passes, since a frame that has returned cannot be forced.
        GuardNotForced2 "guard_not_forced_2" () -> Nothing, Test(|_| true);
        /// Makes no code, and fails once its trace has been invalidated.
        GuardNotInvalidated "guard_not_invalidated" () -> Nothing, Stateful;
        /// Fails if the thread has been asked to collect or to stop, or its stack is full.
        GuardNoPoll "guard_no_poll" () -> Nothing, Stateful;
        /// Passes. It only offers its snapshot to the optimiser.
        GuardFutureCondition "guard_future_condition" () -> Nothing, Test(|_| true);
    }

    Load {
        /// Reads at `base + index * scale + offset`.
        Load "raw_load" (Address, Loose) -> Free, Stateful;
    }

    Store {
        /// Writes the third operand at `base + index * scale + offset`.
        Store "raw_store" (Address, Loose, Any) -> Nothing, Stateful;
    }

    Call {
        /// Calls the first operand with the rest.
        Call "call" (Address, Rest) -> Nothing, Stateful;
        /// Calls only if the first operand is not 0. The function returns nothing.
        CondCall "cond_call" (Loose, Address, Rest) -> Nothing, Stateful;
        /// Outputs the first operand unless it is 0 or null, and else what the call returns.
        CondCallValue "cond_call_value" (Any, Address, Rest) -> Nothing, Stateful;
    }

    Allocate {
        New "new" () -> Returns::Is(Type::Ref), Stateful;
        /// The operand is the length. Past [`crate::object::SURE_BYTES`] the result may be null.
        NewArray "new_array" (Loose) -> Returns::Is(Type::Ref), Stateful;
        /// Lowered: a constant count of bytes of the nursery, with nothing in them. It gives the
        /// payload of the first object.
        MallocNursery "call_malloc_nursery" (Loose) -> Returns::Is(Type::Ref), Stateful;
        /// Lowered: `new_array`, by an inline bump if it is small. It sets only header and length.
        MallocNurseryVarsize "call_malloc_nursery_varsize" (Loose) -> Returns::Is(Type::Ref), Stateful;
        /// Lowered: `new` or `new_array`, by a call of the collector, which clears the object.
        MallocGc "call_malloc_gc" (Loose) -> Returns::Is(Type::Ref), Stateful;
    }

    Effect {
        /// Destination and its index, source and its index, and a count of the descriptor's items.
        /// If the descriptor is immutable, so is the source, and the destination is new. The parts of
        /// an item have the same alias classes on both sides.
        CopyItems "copy_items" (REF, Loose, REF, Loose, Loose) -> Nothing, Stateful;
        /// Lowered: the barrier for stores near the start of what the operand points at.
        Barrier "cond_call_gc_wb" (REF) -> Nothing, Stateful;
        /// Lowered: the barrier for a store at `base + index * scale + offset`.
        BarrierArray "cond_call_gc_wb_array" (REF, Loose) -> Nothing, Stateful;
        /// Lowered: the barrier for an address and a count of bytes.
        BarrierRange "call_gc_wb_range" (REF, Loose) -> Nothing, Stateful;
        /// Lowered: clears bytes, given a base, an offset and their count.
        ZeroArray "zero_array" (REF, Loose, Loose) -> Nothing, Stateful;
        /// Lowered: the constant operand, read from a table that the collector keeps up to date.
        LoadFromGcTable "load_from_gc_table" (REF) -> Returns::Is(Type::Ref), Stateful;
        /// Destination, source and a count of bytes. The two may overlap.
        CopyMemory "copy_memory" (Address, Address, Loose) -> Nothing, Stateful;
        /// The processor's cycle counter.
        ReadTimestamp "read_timestamp" () -> Returns::Is(Type::I64), Stateful;
        /// Adds 1 to a 64-bit counter that no other operation accesses.
        IncrementDebugCounter "increment_debug_counter" (Address) -> Nothing, Stateful;
    }

    Marker {
        /// The trace's author vouches that `guard_true` would pass here.
        AssumeTrue "assume_true" (Loose) -> Nothing, Stateful;
        /// The trace's author vouches that `guard_false` would pass here.
        AssumeFalse "assume_false" (Loose) -> Nothing, Stateful;
        /// The trace's author vouches that `guard_nonnull_class` would pass here.
        AssumeClass "assume_class" (REF, Address) -> Nothing, Stateful;
        /// The operand stays live up to here.
        Keepalive "keepalive" (Any) -> Nothing, Stateful;
        JitDebug "jit_debug" (Rest) -> Nothing, Stateful;
        DebugMergePoint "debug_merge_point" (Rest) -> Nothing, Stateful;
        EnterPortalFrame "enter_portal_frame" (Rest) -> Nothing, Stateful;
        LeavePortalFrame "leave_portal_frame" (Rest) -> Nothing, Stateful;
    }

    Control {
        /// One input of the trace. Inputs come first.
        Input "input" () -> Free, Stateful;
        /// The next value that the label or call before it delivers.
        Output "output" () -> Free, Stateful;
        /// Hands its operands to its outputs. No other value lives across it.
        Label "label" (Rest) -> Nothing, Stateful;
        /// Goes to the trace's [`Target`](crate::Target).
        Jump "jump" (Rest) -> Nothing, Stateful;
        Finish "finish" (Rest) -> Nothing, Stateful;
        /// Starts a block of a function. Its outputs are the block's parameters.
        Block "block" () -> Nothing, Stateful;
        /// Takes the block's one edge. Here and below, the rest are the arguments of the edges.
        Goto "goto" (Rest) -> Nothing, Stateful;
        /// Takes the first edge unless the operand is 0, and else the second.
        Branch "branch" (Loose, Rest) -> Nothing, Stateful;
        /// Takes the edge whose case is the operand, or else the last.
        Switch "switch" (Loose, Rest) -> Nothing, Stateful;
    }
}

fn sign_extend_bytes(x: &Inputs) -> u64 {
    let unused = 64 - 8 * x.args[1];
    (x.s(0) << unused >> unused) as u64
}

/// Rounds once: going through a double could round a large integer twice.
fn to_float(x: &Inputs, exact: i128) -> u64 {
    if x.result == Type::F32 { (exact as f32).to_bits().into() } else { (exact as f64).to_bits() }
}
