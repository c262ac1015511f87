//! The table's meanings at the edges, against values worked out from their definitions.

use holloway_ir::text::parse_number;
use holloway_ir::{Const, Opcode, Opcode::*, Type, Type::*};

fn fold(opcode: Opcode, ty: Type, args: &[&str], result: Type) -> (Const, bool) {
    let args: Vec<_> = args.iter().map(|arg| parse_number(arg, ty).unwrap()).collect();
    opcode.fold(result, &args).unwrap()
}

#[test]
fn pure_operations_are_total_and_exact() {
    let cases: &[(Opcode, Type, &[&str], Type, &str)] = &[
        (IntAdd, I32, &["0x7fffffff", "1"], I32, "-2147483648"),
        (IntDiv, I64, &["-7", "2"], I64, "-3"),
        (IntDiv, I64, &["7", "0"], I64, "0"),
        (IntDiv, I32, &["0x80000000", "-1"], I32, "0x80000000"),
        (IntMod, I64, &["-7", "2"], I64, "-1"),
        (IntMod, I64, &["-7", "0"], I64, "-7"),
        (UintDiv, I32, &["-1", "2"], I32, "0x7fffffff"),
        (IntLshift, I32, &["1", "33"], I32, "2"),
        (UintRshift, I32, &["-1", "28"], I32, "15"),
        (IntRshift, I64, &["-8", "65"], I64, "-4"),
        (UintMulHigh, I64, &["-1", "-1"], I64, "-2"),
        (IntMulHigh, I32, &["-1", "5"], I32, "-1"),
        (IntSignext, I64, &["0x1ff80", "2"], I64, "-128"),
        (UintExtend, I32, &["-1"], I64, "0xffffffff"),
        (UintLt, I32, &["1", "-1"], I64, "1"),
        (FloatNe, F64, &["nan", "nan"], I64, "1"),
        (FloatNeg, F32, &["0.0"], F32, "-0.0"),
        (FloatAdd, F32, &["16777216", "1"], F32, "16777216"),
        (FloatToInt, F64, &["1e30"], I32, "0x7fffffff"),
        (FloatToInt, F32, &["nan"], I64, "0"),
        (FloatToUint, F64, &["-3.5"], I64, "0"),
        (UintToFloat, I64, &["-1"], F64, "18446744073709551616"),
        // By way of a double this would round to 2^60.
        (IntToFloat, I64, &["0x1000001000000001"], F32, "1152921642045800448"),
    ];
    for &(opcode, ty, args, result, expected) in cases {
        let expected = parse_number(expected, result).unwrap();
        assert_eq!(fold(opcode, ty, args, result).0, expected, "{opcode:?} {args:?}");
    }
}

#[test]
fn checked_operations_overflow_at_their_own_width() {
    let cases: &[(Opcode, Type, [&str; 2], bool)] = &[
        (IntAddOvf, I32, ["0x7fffffff", "1"], true),
        (IntAddOvf, I64, ["0x7fffffff", "1"], false),
        (IntSubOvf, I64, ["0", "0x8000000000000000"], true),
        (IntMulOvf, I32, ["-65536", "32768"], false),
        (UintAddOvf, I32, ["-1", "1"], true),
        (UintSubOvf, I32, ["1", "2"], true),
        (UintMulOvf, I64, ["0x100000000", "0xffffffff"], false),
    ];
    for &(opcode, ty, args, overflows) in cases {
        assert_eq!(fold(opcode, ty, &args, ty).1, overflows, "{opcode:?} {args:?}");
    }
}

#[test]
fn swapped_and_negated_operations_agree_with_the_table() {
    for &opcode in Opcode::ALL {
        let (ty, samples) = match opcode.name().starts_with("float") {
            true => (F64, ["-1", "2", "inf"]),
            false => (I64, ["-1", "0", "2"]),
        };
        let result = if opcode.is_comparison() { I64 } else { ty };
        for (a, b) in samples.iter().flat_map(|a| samples.map(|b| (*a, b))) {
            let value = |opcode, args: [&str; 2]| fold(opcode, ty, &args, result);
            if let Some(swapped) = opcode.swapped() {
                assert_eq!(value(opcode, [a, b]), value(swapped, [b, a]), "{opcode:?}");
            }
            if let Some(negated) = opcode.negated() {
                assert_ne!(value(opcode, [a, b]), value(negated, [a, b]), "{opcode:?}");
            }
        }
    }
}
