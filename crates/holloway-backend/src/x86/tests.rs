//! The encoder against GNU binutils.

#![cfg(target_os = "linux")]

use holloway_ir::Scalar;

use super::X86;
use super::assembler::Assembler;
use super::encoding::Size::{Byte, Dword, Qword, Word};
use super::encoding::{
    Alu, Bitwise, Cond, FloatOp, Gather, Packed, PackedTest, Rm, Rounding, Shift, Size, Unary,
};
use super::registers::{RSP, WITH_BYTE_FORMS, xmm};
use crate::binutils::{Binutils, placed};
use crate::buffer::Buffer;
use crate::data::DataWord;
use crate::listing::Line;
use crate::location::Reg;

/// The one word of the data pages that the forms use.
const DATA: &str = "constant_3";
const CODE_BASE: i32 = 0x4000_0000;
const FLOAT_SIZES: [Size; 2] = [Dword, Qword];

fn ints<const W: u32>() -> impl Iterator<Item = Reg> + Clone {
    (0..2 * W as u8).map(Reg)
}

fn floats<const W: u32>() -> impl Iterator<Item = Reg> + Clone {
    (0..2 * W as u8).map(xmm)
}

/// The sizes of integers, from `least` up.
fn sizes<const W: u32>(least: Size) -> impl Iterator<Item = Size> {
    [Byte, Word, Dword, Qword]
        .into_iter()
        .filter(move |size| (least..=Size::word(W)).contains(size))
}

/// Whether an operand has a form of this size.
fn has_form<const W: u32>(size: Size, operand: Rm) -> bool {
    W == 8 || size != Byte || !matches!(operand, Rm::Reg(reg) if !WITH_BYTE_FORMS.contains(reg))
}

/// Each base, index, scale and size of displacement.
fn addresses<const W: u32>() -> Vec<Rm> {
    let mut all = Vec::new();
    for base in ints::<W>() {
        all.extend([0, -128, 127, 128, i32::MIN].map(|displacement| Rm::at(base, displacement)));
        for index in ints::<W>().filter(|&index| index != RSP) {
            let (scale, displacement) = (1 << (index.0 % 4), [0, 8, -129][all.len() % 3]);
            all.push(Rm::Memory { base, index: Some((index, scale)), displacement });
        }
    }
    all
}

/// Each register of one class with a few of the other, and with a few addresses.
fn operands<const W: u32>(
    regs: impl Iterator<Item = Reg>,
    others: impl Iterator<Item = Reg>,
) -> Vec<(Reg, Rm)> {
    let (others, addresses): (Vec<_>, _) = (others.collect(), addresses::<W>());
    let partners = |reg: Reg| {
        let registers =
            [0, 5, W as usize].map(|step| Rm::Reg(others[(reg.index() + step) % others.len()]));
        let memory = [19, 47].map(|step| addresses[reg.index() * step % addresses.len()]);
        registers.into_iter().chain(memory).map(move |rm| (reg, rm))
    };
    regs.flat_map(partners).collect()
}

fn immediates(size: Size) -> impl Iterator<Item = i32> {
    [0, -128, 127, 128, -0x8000, i32::MIN]
        .into_iter()
        .filter(move |&n| size.wrap(n as u64) == n as u64)
}

fn integer_forms<const W: u32>(asm: &mut Assembler<W>) {
    addresses::<W>().into_iter().for_each(|address| asm.lea(Size::word(W), Reg(1), address));
    let others = [(Reg(1), Rm::Data(DataWord::constant(3))), (Reg(W as u8 + 1), Rm::Thread(-72))];
    for (reg, rm) in operands::<W>(ints::<W>(), ints::<W>()).into_iter().chain(others) {
        for scalar in Scalar::ALL.into_iter().filter(|s| !matches!(s, Scalar::F32 | Scalar::F64)) {
            let size = Size::of(scalar, Size::word(W));
            if size <= Size::word(W) && has_form::<W>(size, rm) {
                asm.load(scalar, reg, rm);
            }
        }
        for size in sizes::<W>(Byte)
            .filter(|&size| [reg.into(), rm].iter().all(|&it| has_form::<W>(size, it)))
        {
            asm.store(size, rm, reg);
            asm.test(size, rm, reg);
            for &op in Alu::ALL {
                asm.alu(op, size, reg, rm);
                asm.alu_into(op, size, rm, reg);
            }
            for (value, &op) in immediates(size).zip(Alu::ALL.iter().cycle().skip(reg.index())) {
                asm.store_immediate(size, rm, value);
                asm.test_immediate(size, rm, value);
                asm.alu_immediate(op, size, rm, value);
            }
        }
        for size in sizes::<W>(Dword) {
            asm.multiply(size, reg, rm);
            immediates(size).for_each(|value| asm.multiply_immediate(size, reg, rm, value));
            Unary::ALL.iter().for_each(|&op| asm.unary(op, size, rm));
            if !matches!(rm, Rm::Thread(_)) {
                Shift::ALL
                    .iter()
                    .for_each(|&op| asm.shift_any(op, size, reg, rm, Reg(2 * W as u8 - 1 - reg.0)));
            }
            if matches!(rm, Rm::Memory { .. }) {
                asm.lea(size, reg, rm);
            }
        }
        Cond::ALL.iter().for_each(|&cond| asm.move_if(cond, reg, rm));
        asm.jump_through(rm);
        asm.call(rm);
    }
    for reg in ints::<W>() {
        [0, u32::MAX.into(), u64::MAX, 1 << 32, 1 << 63]
            .into_iter()
            .for_each(|bits| asm.constant(reg, bits));
        if has_form::<W>(Byte, reg.into()) {
            Cond::ALL.iter().for_each(|&cond| asm.set(cond, reg));
        }
        for (size, &op) in
            sizes::<W>(Dword).flat_map(|size| Shift::ALL.iter().map(move |op| (size, op)))
        {
            [None, Some(31)].into_iter().for_each(|count| asm.shift(op, size, reg, count));
        }
        asm.push_register(reg);
        asm.pop_register(reg);
    }
    immediates(Dword).for_each(|value| asm.push(value));
    sizes::<W>(Dword).for_each(|size| asm.spread_sign(size));
    asm.read_timestamp();
    asm.nothing();
    asm.ret();
}

fn float_forms<const W: u32>(asm: &mut Assembler<W>) {
    let constants = floats::<W>().map(|reg| (reg, Rm::Pool(reg.0.into())));
    for (reg, rm) in operands::<W>(floats::<W>(), floats::<W>()).into_iter().chain(constants) {
        for (size, scalar) in [(Dword, Scalar::F32), (Qword, Scalar::F64)] {
            asm.load(scalar, reg, rm);
            asm.store(size, rm, reg);
            asm.float_compare(size, reg, rm);
            for &op in FloatOp::ALL {
                asm.float(op, size, reg, rm);
                asm.float_avx(op, size, reg, xmm(15 + 2 * W as u8 - reg.0), rm);
            }
            if let Rm::Reg(other) = rm {
                asm.float_equal(size, reg, other);
            } else {
                asm.pop_x87(size, rm);
            }
        }
        for &op in Packed::ALL {
            asm.packed(op, reg, rm);
            asm.packed_avx(op, reg, xmm(15 + 2 * W as u8 - reg.0), rm);
        }
        PackedTest::ALL.iter().for_each(|&test| asm.packed_test(test, reg, rm));
        Bitwise::ALL.iter().for_each(|&op| asm.bitwise(op, reg, rm));
        asm.store_wide(rm, reg);
    }
    for (reg, rm) in operands::<W>(floats::<W>(), ints::<W>()) {
        asm.load(Scalar::U32, reg, rm);
        if let Rm::Reg(other) = rm {
            Gather::ALL.iter().for_each(|&gather| asm.gather(gather, other, reg));
        }
        for (int, float) in sizes::<W>(Dword).flat_map(|int| FLOAT_SIZES.map(|float| (int, float)))
        {
            asm.int_to_float(float, reg, int, rm);
            if let Rm::Reg(other) = rm {
                asm.float_to_int(int, other, float, reg);
            }
        }
    }
    for (reg, size) in floats::<W>().flat_map(|reg| FLOAT_SIZES.map(|size| (reg, size))) {
        [Rounding::Floor, Rounding::Ceil, Rounding::Trunc]
            .into_iter()
            .for_each(|mode| asm.round(mode, size, reg));
        asm.float_resize(size, reg);
    }
    let all = || ints::<W>().chain(floats::<W>());
    all().for_each(|to| all().for_each(|from| asm.copy(to, from)));
}

fn branch_forms<const W: u32>(asm: &mut Assembler<W>) {
    for reg in ints::<W>() {
        asm.own_address(reg);
        asm.jump_through(reg.into());
    }
    for cond in Cond::ALL.iter().copied().map(Some).chain([None]) {
        let (skip, site) = (asm.skip(cond), asm.branch(cond));
        [126, 127]
            .into_iter()
            .for_each(|distance| asm.branch_back(cond, asm.position() - distance));
        asm.land(skip);
        asm.aim::<X86<W>>(site, 1 << 20);
    }
}

/// Our text, for `as`. A branch or a data word is given by its distance, since the lines are spread out.
fn source<const W: u32>(line: &Line) -> String {
    match line.text.split_once(" 0x") {
        Some((name, to)) if name.starts_with('j') || name == "call" => {
            let distance = i64::from_str_radix(to, 16).unwrap() - i64::from(line.address);
            format!("{name} .{distance:+}")
        }
        _ => {
            let end =
                if W == 8 { line.address as i32 + line.bytes.len() as i32 } else { -CODE_BASE };
            line.text.replace(DATA, &(DataWord::constant(3).offset() - end).to_string())
        }
    }
}

fn agree<const W: u32>(triple: &'static str, as_flags: &'static [&'static str]) {
    let mut asm =
        Assembler::<W>::from(Buffer { code_base: CODE_BASE as u64, ..Buffer::new(0, true) });
    integer_forms(&mut asm);
    float_forms(&mut asm);
    branch_forms(&mut asm);
    let count = asm.listing.as_ref().unwrap().len();
    asm.pool(0);
    let tools = Binutils {
        triple,
        as_flags,
        objdump_flags: &["-Mintel"],
        preamble: ".intel_syntax noprefix",
    };
    tools.agree(&placed::<X86<W>>(&mut asm)[..count], source::<W>);
}

#[test]
fn binutils_agrees_with_every_form_of_x86_64() {
    agree::<8>("x86_64-linux-gnu", &["--64"]);
}

#[test]
fn binutils_agrees_with_every_form_of_x86_32() {
    agree::<4>("i686-linux-gnu", &["--32"]);
}
