//! `switch`, as tests and as tables.

use holloway_backend::nominate::Loops;
use holloway_backend::{Features, Linkage, Lister};
use holloway_ir::{Const, Opcode, Type};

use super::{Both, Listing, agree, lines, list};
use crate::{backend, edges, parse, words};

/// Gives the number of the block that a case leads to, of which there are so many. A narrow value is cut from
/// a wide one, so that the rest of its register is not clean.
fn switching(ty: Type, cases: &[i64], blocks: usize) -> String {
    let cut = if ty == Type::I32 { "int_truncate" } else { "same_as" };
    let arms: String =
        cases.iter().enumerate().map(|(n, case)| format!("{case}: b{}, ", n % blocks)).collect();
    let ends: String = (0..blocks).map(|n| format!("block b{n}; finish({n}, i0)\n")).collect();
    format!(
        "function [i0]; i1 = {cut}(i0); switch(i1) {arms}else: none; {ends}block none; finish(-1)"
    )
}

fn sets(ty: Type) -> Vec<Vec<i64>> {
    let (least, most) = (-1_i64 << (ty.bits() - 1), i64::MAX >> (64 - ty.bits()));
    let around = |middle: i64| (-4..4).map(|step| middle + step).collect::<Vec<_>>();
    let mut sets = vec![
        vec![],
        vec![0],
        vec![7, -1, 4096, 0x12345],
        (0..9).collect(),
        vec![12, 3, 5, 9, 10, 17, 4],
        around(0),
        (1..30).map(|n| n * n * n * if n % 2 == 0 { 41 } else { -7 }).collect(),
        [around(-5000), vec![1], around(100), vec![most, least]].concat(),
        [around(least + 4), around(most - 3)].concat(),
        edges(ty).iter().map(|edge| edge.signed()).collect(),
    ];
    if ty == Type::I64 {
        sets.push([1 << 31, 1 << 32, -1 << 31, 1 << 40].map(around).concat());
        sets.push((1..12).map(|high| high << 32 | 5).collect());
    }
    sets
}

#[test]
fn each_value_finds_its_case() {
    for ty in [Type::I32, Type::I64] {
        for cases in sets(ty) {
            let known =
                cases.iter().copied().chain(edges(Type::I64).into_iter().map(Const::signed));
            let near = known.flat_map(|it| [-1, 0, 1, 1 << 32].map(|step| it.wrapping_add(step)));
            let probes: Vec<_> = near.map(|it| [it as u64]).collect();
            for blocks in [1, 7] {
                agree(&switching(ty, &cases, blocks), &probes);
            }
        }
    }
}

#[test]
fn the_form_suits_the_cases() {
    let squares: Vec<i64> = (1..100).map(|n| 20 * n * n).collect();
    for (cases, blocks, tables, most_lines) in [
        (vec![1, 2, 3], 3, 0, 7),
        ((0..100).collect(), 1, 0, 6),
        ((0..100).collect(), 100, 1, 112),
        ((0..20).chain(1000..1020).collect(), 40, 2, 64),
        (squares, 99, 0, 500),
    ] {
        for listing in Listing::all(&switching(Type::I32, &cases, blocks), &mut Loops::default()) {
            assert_eq!(listing.tables(), tables, "{listing}");
            assert!(listing.of(&[Opcode::Switch]).count() <= most_lines, "{listing}");
        }
    }
}

/// The constants of a switch's comparisons, in order.
fn compared(listing: &Listing, cases: &[i64]) -> Vec<i64> {
    let lines = listing.of(&[Opcode::Switch]).map(|line| &line.text);
    let words = lines.flat_map(|text| text.split([' ', ',', '#']));
    words.filter_map(|word| word.parse().ok()).filter(|number| cases.contains(number)).collect()
}

#[test]
fn a_few_cases_are_tested_likeliest_first_and_many_from_the_middle() {
    let (few, many): (_, Vec<i64>) = ([70, 30, 110, 50], (1..=31).map(|n| 100 * n).collect());
    for listing in Listing::all(&switching(Type::I32, &few, 4), &mut Loops::default()) {
        assert_eq!(compared(&listing, &few), few, "{listing}");
    }
    for listing in Listing::all(&switching(Type::I32, &many, 31), &mut Loops::default()) {
        assert_eq!(compared(&listing, &many)[..2], [1600, 800], "{listing}");
    }
}

#[test]
fn a_table_leads_back_and_passes_arguments() {
    let text = "function [i0]; goto step(0, 1, 2, i0)
        block step [i1, i2, i3, i4]; i5 = int_and(i4, 7); i6 = uint_rshift(i4, 3); i7 = int_add(i1, i2)
        switch(i5) 1: step(i2, i3, i1, i6), 2: step(i7, i2, i3, i6), 3: double, 4: step(i3, i1, 9, i6), \
        5: step(i1, i2, i3, i6), 6: double, else: end
        block double; i8 = int_mul(i3, 2); goto step(i1, i2, i8, i6)
        block end; finish(i1, i2, i3)";
    agree(text, [[0], [0o1234_5612], [0o66_1122_4321], [0o17_2121]]);
}

#[test]
fn a_switch_leaves_every_register_as_it_was() {
    let (kept, arms) =
        (list(1..30, |n| format!("i{n}:i32")), list(5..15, |n| format!("{n}: end({n})")));
    let text = format!(
        "function [{kept}, i0]; switch(i0) {arms}, 0x123456789: end(1), else: end(0)
        block end [i99]; finish(i99, i0, {})",
        crate::names(1..30)
    );
    agree(&text, [4, 5, 14, 0x1_2345_6789].map(|value| (1..30).chain([value]).collect::<Vec<_>>()));
}

#[test]
fn thousands_of_cases() {
    let cases: Vec<i64> = (0..3000).map(|n| if n < 2000 { n } else { n * n }).collect();
    let backend = backend(Features::ALL);
    let both = Both::new(&backend, &switching(Type::I64, &cases, 11));
    for (n, &case) in cases.iter().enumerate().step_by(37) {
        assert_eq!(words(&both.agree(&[case as u64]))[0], n as u64 % 11);
    }
}

#[test]
fn a_table_is_the_same_wherever_it_lies() {
    let module = parse(&lines(&switching(Type::I32, &[1, 2, 3, 4, 5, 6], 6)));
    for target in Lister::TARGETS {
        let mut lister = Lister::for_target(target).unwrap();
        let [first, second] = [(); 2].map(|()| {
            let code = lister.compile(&module.root, &module.descrs, Linkage::default()).unwrap();
            let is_switch = |line: &&holloway_backend::Line| {
                matches!(line.part, holloway_backend::Part::Operation(at) if module.root[at].opcode == Opcode::Switch)
            };
            lister.listing(code).iter().filter(is_switch).flat_map(|line| line.bytes.clone()).collect::<Vec<_>>()
        });
        assert!(first.len() > 6 * 4 && first == second, "{target}");
    }
}
