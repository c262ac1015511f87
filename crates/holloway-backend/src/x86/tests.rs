//! The encoder against GNU binutils.

#![cfg(target_os = "linux")]

use holloway_ir::Scalar;

use super::X86;
use super::assembler::Assembler;
use super::encoding::Size::{Byte, Dword, Qword, Word};
use super::encoding::{Alu, Bitwise, Cond, FloatOp, Rm, Rounding, Shift, Size, Unary};
use super::registers::{RSP, xmm};
use crate::binutils::{Binutils, placed};
use crate::buffer::Buffer;
use crate::data::DataWord;
use crate::listing::Line;
use crate::location::Reg;

const TOOLS: Binutils = Binutils {
    triple: "x86_64-linux-gnu",
    as_flags: &["--64"],
    objdump_flags: &["-Mintel"],
    preamble: ".intel_syntax noprefix",
};
/// The one word of the data pages that the forms use.
const DATA: &str = "constant_3";
const WIDE: [Size; 2] = [Dword, Qword];

fn ints() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(Reg)
}

fn floats() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(xmm)
}

/// Each base, index, scale and size of displacement.
fn addresses() -> Vec<Rm> {
    let mut all = Vec::new();
    for base in ints() {
        all.extend([0, -128, 127, 128, i32::MIN].map(|displacement| Rm::at(base, displacement)));
        for index in ints().filter(|&index| index != RSP) {
            let (scale, displacement) = (1 << (index.0 % 4), [0, 8, -129][all.len() % 3]);
            all.push(Rm::Memory { base, index: Some((index, scale)), displacement });
        }
    }
    all
}

/// Each register of one class with a few of the other, and with a few addresses.
fn operands(regs: impl Iterator<Item = Reg>, others: impl Iterator<Item = Reg>) -> Vec<(Reg, Rm)> {
    let (others, addresses): (Vec<_>, _) = (others.collect(), addresses());
    let partners = |reg: Reg| {
        let registers = [0, 5, 8].map(|step| Rm::Reg(others[(reg.index() + step) % 16]));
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

fn integer_forms(asm: &mut Assembler) {
    addresses().into_iter().for_each(|address| asm.lea(Qword, Reg(1), address));
    let others = [(Reg(1), Rm::Data(DataWord::constant(3))), (Reg(9), Rm::Thread(-72))];
    for (reg, rm) in operands(ints(), ints()).into_iter().chain(others) {
        for scalar in Scalar::ALL.into_iter().filter(|s| !matches!(s, Scalar::F32 | Scalar::F64)) {
            asm.load(scalar, reg, rm);
        }
        for size in [Byte, Word, Dword, Qword] {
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
        for size in WIDE {
            asm.multiply(size, reg, rm);
            immediates(size).for_each(|value| asm.multiply_immediate(size, reg, rm, value));
            Unary::ALL.iter().for_each(|&op| asm.unary(op, size, rm));
            if !matches!(rm, Rm::Thread(_)) {
                Shift::ALL.iter().for_each(|&op| asm.shift_any(op, size, reg, rm, Reg(15 - reg.0)));
            }
            if matches!(rm, Rm::Memory { .. }) {
                asm.lea(size, reg, rm);
            }
        }
        Cond::ALL.iter().for_each(|&cond| asm.move_if(cond, reg, rm));
        asm.jump_through(rm);
        asm.call(rm);
    }
    for reg in ints() {
        [0, u32::MAX.into(), u64::MAX, 1 << 32, 1 << 63]
            .into_iter()
            .for_each(|bits| asm.constant(reg, bits));
        Cond::ALL.iter().for_each(|&cond| asm.set(cond, reg));
        for (size, &op) in
            WIDE.into_iter().flat_map(|size| Shift::ALL.iter().map(move |op| (size, op)))
        {
            [None, Some(31)].into_iter().for_each(|count| asm.shift(op, size, reg, count));
        }
        asm.push_register(reg);
        asm.pop_register(reg);
    }
    immediates(Dword).for_each(|value| asm.push(value));
    WIDE.into_iter().for_each(|size| asm.spread_sign(size));
    asm.read_timestamp();
    asm.nothing();
    asm.ret();
}

fn float_forms(asm: &mut Assembler) {
    let constants = floats().map(|reg| (reg, Rm::Pool(reg.0.into())));
    for (reg, rm) in operands(floats(), floats()).into_iter().chain(constants) {
        for (size, scalar) in [(Dword, Scalar::F32), (Qword, Scalar::F64)] {
            asm.load(scalar, reg, rm);
            asm.store(size, rm, reg);
            asm.float_compare(size, reg, rm);
            for &op in FloatOp::ALL {
                asm.float(op, size, reg, rm);
                asm.float_avx(op, size, reg, xmm(31 - reg.0), rm);
            }
            if let Rm::Reg(other) = rm {
                asm.float_equal(size, reg, other);
            }
        }
        Bitwise::ALL.iter().for_each(|&op| asm.bitwise(op, reg, rm));
        asm.store_wide(rm, reg);
    }
    for (reg, rm) in operands(floats(), ints()) {
        for (int, float) in [(Dword, Dword), (Dword, Qword), (Qword, Dword), (Qword, Qword)] {
            asm.int_to_float(float, reg, int, rm);
            if let Rm::Reg(other) = rm {
                asm.float_to_int(int, other, float, reg);
            }
        }
    }
    for (reg, size) in floats().flat_map(|reg| WIDE.map(|size| (reg, size))) {
        [Rounding::Floor, Rounding::Ceil, Rounding::Trunc]
            .into_iter()
            .for_each(|mode| asm.round(mode, size, reg));
        asm.float_resize(size, reg);
    }
    let all = || ints().chain(floats());
    all().for_each(|to| all().for_each(|from| asm.copy(to, from)));
}

fn branch_forms(asm: &mut Assembler) {
    for cond in Cond::ALL.iter().copied().map(Some).chain([None]) {
        let (skip, site) = (asm.skip(cond), asm.branch(cond));
        [126, 127]
            .into_iter()
            .for_each(|distance| asm.branch_back(cond, asm.position() - distance));
        asm.land(skip);
        asm.aim::<X86>(site, 1 << 20);
    }
}

/// Our text, for `as`. A branch or a data word is given by its distance, since the lines are spread out.
fn source(line: &Line) -> String {
    match line.text.split_once(" 0x") {
        Some((name, to)) if name.starts_with('j') => {
            let distance = i64::from_str_radix(to, 16).unwrap() - i64::from(line.address);
            format!("{name} .{distance:+}")
        }
        _ => {
            let end = line.address as i32 + line.bytes.len() as i32;
            line.text.replace(DATA, &(DataWord::constant(3).offset() - end).to_string())
        }
    }
}

#[test]
fn binutils_agrees_with_every_form() {
    let mut asm = Assembler::from(Buffer::new(0, true));
    integer_forms(&mut asm);
    float_forms(&mut asm);
    branch_forms(&mut asm);
    let count = asm.listing.as_ref().unwrap().len();
    asm.pool(0);
    TOOLS.agree(&placed::<X86>(&mut asm)[..count], source);
}
