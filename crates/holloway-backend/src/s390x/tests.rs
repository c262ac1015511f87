//! The encoder against GNU binutils.

use super::S390x;
use super::arithmetic::Size::{Narrow, Wide};
use super::assembler::{Assembler, Input};
use super::encoding::{Cond, Field, Memory, Operand};
use super::mnemonic::Mnemonic::{self, *};
use super::registers::float;
use crate::binutils::{Binutils, placed};
use crate::buffer::Buffer;
use crate::data::DataWord;
use crate::listing::Line;
use crate::location::{Class, Reg};

const TOOLS: Binutils = Binutils {
    triple: "s390x-linux-gnu",
    // It then refuses what a later processor added.
    as_flags: &["-march=z14"],
    objdump_flags: &[],
    preamble: "",
};
/// The one word of the data pages that the forms use.
const DATA: &str = "constant_3";
const RELATIVE: [Mnemonic; 6] = [Larl, Lgrl, Stgrl, Exrl, Cgrl, Clgrl];

/// The numbers in a range that have one bit set, and both its ends.
fn edges(least: i64, greatest: i64) -> Vec<i64> {
    let bits = (0..32).map(|bit| 1 << bit).filter(|&it| it < greatest);
    [least, 0, greatest].into_iter().chain(bits).collect()
}

fn range(field: Field) -> Option<(i64, i64)> {
    match field {
        Field::Signed { width, .. } => Some((-1 << (width - 1), (1 << (width - 1)) - 1)),
        Field::Unsigned { width, .. } => Some((0, (1 << width) - 1)),
        Field::Memory { is_long: true, .. } => Some((-1 << 19, (1 << 19) - 1)),
        Field::Memory { .. } | Field::Block => Some((0, 4095)),
        Field::Reg { .. } => None,
    }
}

/// An operand for a field that has a range.
fn with_number(field: Field, number: i64) -> Operand {
    match field {
        Field::Memory { .. } => Memory::at(Reg(15), number as i32).into(),
        Field::Block => Operand::Block(Memory::at(Reg(15), number as i32), 1),
        _ => number.into(),
    }
}

/// Operands that set each bit of a field.
fn operands(field: Field, needs_pairs: bool) -> Vec<Operand> {
    let numbers = range(field).map_or(Vec::new(), |(least, greatest)| edges(least, greatest));
    let mut all: Vec<_> = numbers.into_iter().map(|number| with_number(field, number)).collect();
    let addresses = (1..16).map(|base| Memory::at(Reg(base), 5));
    match field {
        Field::Reg { class, .. } => {
            let numbers = (0..16).step_by(if needs_pairs { 2 } else { 1 });
            all.extend(
                numbers.map(if class == Class::Int { Reg } else { float }).map(Operand::Reg),
            );
        }
        Field::Memory { has_index, .. } => {
            all.extend(addresses.clone().chain([Memory::number(9)]).map(Operand::Memory));
            let indexed = addresses.map(|it| Memory { index: it.base, base: Some(Reg(3)), ..it });
            all.extend(indexed.filter(|_| has_index).map(Operand::Memory));
        }
        Field::Block => all.extend(
            addresses
                .zip(edges(1, 256).into_iter().cycle())
                .map(|(memory, bytes)| Operand::Block(memory, bytes.max(1) as u32)),
        ),
        Field::Signed { .. } | Field::Unsigned { .. } => {}
    }
    all
}

fn is_fused(name: &str) -> bool {
    name.ends_with('j')
}

/// Our text, for `as`. A place is given by its distance, since the lines are spread out.
fn source(line: &Line) -> String {
    let from_here = |to: i64| format!(".{:+}", to - i64::from(line.address));
    let name = line.text.split(' ').next().unwrap();
    match line.text.rsplit_once(" 0x") {
        Some((start, to))
            if name.starts_with('j')
                || is_fused(name)
                || RELATIVE.iter().any(|it| it.name() == name) =>
        {
            format!("{start} {}", from_here(i64::from_str_radix(to, 16).unwrap()))
        }
        _ => line.text.replace(DATA, &from_here(DataWord::constant(3).offset().into())),
    }
}

#[test]
fn binutils_agrees_with_every_form() {
    let mut asm = Assembler::from(Buffer::new(0, true));
    for form in Mnemonic::all()
        .filter(|it| !RELATIVE.contains(it) && !matches!(it, Brc | Brcl) && !is_fused(&it.name()))
    {
        let needs_pairs = matches!(form, Mlr | Mlgr | Mgrk | Dsgr | Dsgfr | Dlr | Dlgr | Mvcle);
        let lists: Vec<_> = form.fields().iter().map(|&it| operands(it, needs_pairs)).collect();
        // Each list starts at a place of its own, so that two fields that were swapped would show.
        for row in 0..lists.iter().map(Vec::len).max().unwrap() {
            let pick = |(start, list): (usize, &Vec<Operand>)| list[(row + 3 * start) % list.len()];
            asm.put(form, &lists.iter().enumerate().map(pick).collect::<Vec<_>>());
        }
    }
    for cond in (0..16).map(Cond) {
        let (skip, site) = (asm.skip(cond), asm.branch(cond));
        asm.land(skip);
        asm.aim(site, 1 << 30);
        asm.branch_back(cond, asm.position() - 2);
    }
    for (signed, size) in [(true, Narrow), (true, Wide), (false, Narrow), (false, Wide)] {
        let constants = if signed { edges(-128, 127) } else { edges(0, 255) };
        let constants = constants.into_iter().map(|it| Input::Const(it as u64));
        for (n, right) in (0..).zip((0..16).map(|n| Input::Reg(Reg(n))).chain(constants)) {
            asm.compare(signed, size, Reg((n + 5) % 16), right);
            asm.branch_back(Cond(n % 6 * 2 + 2), asm.position() - (8 << (n % 10)));
            assert_eq!(asm.bytes[asm.bytes.len() - 6], 0xec, "the two are fused");
        }
    }
    for (form, reg) in RELATIVE.into_iter().flat_map(|form| (0..16).map(move |n| (form, Reg(n)))) {
        let site = asm.refer(form, reg);
        asm.aim(site, 8 << reg.0);
        asm.relative_to(form, reg, Input::Data(DataWord::constant(3)));
    }
    TOOLS.agree(&placed::<S390x>(&mut asm), source);
}

#[test]
fn no_field_takes_what_is_just_out_of_its_range() {
    for &field in Mnemonic::all().flat_map(Mnemonic::fields) {
        for number in range(field).into_iter().flat_map(|(least, most)| [least - 1, most + 1]) {
            assert_eq!(field.encode(with_number(field, number)), None, "{field:?} took {number}");
        }
    }
}

#[test]
fn a_branch_back_is_short_as_far_as_that_reaches() {
    let lengths = [65536, 65538].map(|distance| {
        let mut asm = Assembler::from(Buffer::new(0, false));
        asm.bytes.resize(distance, 0);
        asm.branch_back(Cond::ALWAYS, 0);
        asm.bytes.split_off(distance)
    });
    assert_eq!(lengths, [&[0xa7, 0xf4, 0x80, 0][..], &[0xc0, 0xf4, 0xff, 0xff, 0x7f, 0xff]]);
}
