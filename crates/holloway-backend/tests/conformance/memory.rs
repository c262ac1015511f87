//! Operations that read or write memory.

use std::cell::Cell;

use holloway_backend::{Features, thread_offset};
use holloway_ir::eval::{Host, Outcome};
use holloway_ir::{Scalar, Type};

use crate::{Compiled, backend, edges, host, product, words};

/// Runs code and evaluator on the same bytes, the middle of which the first argument points at.
#[track_caller]
fn agree_on_memory(compiled: &Compiled, args: &[u64]) {
    let [found, expected] = [Compiled::run, Compiled::evaluate].map(|run| {
        let mut buffer: Vec<u8> = (0..=255_u8).map(|byte| byte.wrapping_mul(37) ^ 0x80).collect();
        let middle = buffer.as_mut_ptr().wrapping_add(128).expose_provenance() as u64;
        (run(compiled, &[&[middle], args].concat()), buffer)
    });
    assert!(found == expected, "on {args:x?}\n{}", crate::show(&compiled.trace, &compiled.descrs));
}

fn accesses() -> impl Iterator<Item = (Scalar, Type)> {
    let all = Scalar::ALL.into_iter().flat_map(|scalar| Type::ALL.map(|ty| (scalar, ty)));
    all.filter(|(scalar, ty)| scalar.fits(*ty))
}

#[test]
fn every_scalar_is_loaded_and_stored() {
    let backend = backend(Features::ALL);
    for (scalar, ty) in accesses() {
        let (name, v) = (scalar.name(), ty.kind().letter());
        for edge in edges(ty) {
            let constant = holloway_ir::text::format_number(edge);
            let text = format!(
                "memory m = {name}\n[p0, {v}1:{ty}]\nraw_store(p0, -9, {v}1, descr=m)
                raw_store(p0, 9, {constant}:{ty}, descr=m)\n{v}2:{ty} = raw_load(p0, -9, descr=m)
                {v}3:{ty} = raw_load(p0, 33, descr=m)\nfinish({v}2, {v}3)"
            );
            agree_on_memory(&Compiled::from_text(&backend, &text), &[edge.bits()]);
        }
    }
}

#[test]
fn every_form_of_address() {
    let backend = backend(Features::ALL);
    let bases = vec!["same_as(p0)", "ptr_add(p0, -5)", "ptr_add(p0, i1)", "ptr_add(p0, i2)"];
    let indices = vec![
        "same_as(i1)",
        "same_as(i2)",
        "same_as(2)",
        "int_add(i1, 2)",
        "int_sub(i1, 1)",
        "int_add_32(i2, 1)",
        "int_lshift(i1, 2)",
        "int_mul_32(i2, 2)",
    ];
    for row in product([bases, indices, vec!["0", "1", "2", "3", "8", "12"], vec!["i4", "-3"]]) {
        let [base, index, scale, used] = row[..] else { panic!("there are four lists") };
        let text = format!(
            "memory m = i16 scale={scale} offset=-7\n[p0, i1, i2:i32]\np3 = {base}\ni4 = {index}
            i5 = raw_load(p3, {used}, descr=m)\nfinish(i5)"
        );
        let compiled = Compiled::from_text(&backend, &text);
        [-2_i64, 1].into_iter().for_each(|index| agree_on_memory(&compiled, &[index as u64; 2]));
    }
}

#[test]
fn offsets_and_scales_too_large_for_an_instruction() {
    let text = "memory m = u8 scale=4294967295 offset=2147483647\n[p0, i1]
        i2 = cast_ptr_to_int(p0)\ni3 = int_sub(i2, 10737418237)\ni4 = raw_load(i3, 2, descr=m)
        i5 = raw_load(i3, i1, descr=m)\nfinish(i4, i5)";
    agree_on_memory(&Compiled::from_text(&backend(Features::ALL), text), &[2]);
}

#[test]
fn loads_fold_into_their_users() {
    let backend = backend(Features::ALL);
    let users =
        "int_add int_sub int_and int_or int_xor int_mul uint_mul_high int_lt uint_le int_eq";
    for (scalar, ty) in accesses().filter(|(scalar, _)| scalar.widest() == Type::I64) {
        let (name, suffix) = (scalar.name(), if ty == Type::I32 { "_32" } else { "" });
        let operands = vec!["i2, i1", "i1, i2", "i2, 0", "i2, 129", "-3, i2", "i2, 255"];
        let endings = vec!["finish(i3)", "raw_store(p0, 1, i3, descr=m)\nfinish()"];
        for row in product([users.split(' ').collect(), operands, endings]) {
            let [user, operands, ending] = row[..] else { panic!("there are three lists") };
            let text = format!(
                "memory m = {name}\n[p0, i1:{ty}]\ni2:{ty} = raw_load(p0, 1, descr=m)
                i3:{ty} = {user}{suffix}({operands})\n{ending}"
            );
            let compiled = Compiled::from_text(&backend, &text);
            [-1_i64, 37].into_iter().for_each(|x| agree_on_memory(&compiled, &[x as u64]));
        }
    }
}

#[test]
fn a_load_does_not_fold_past_a_store() {
    let text =
        "memory m = i64\n[p0, i1]\ni2 = raw_load(p0, 0, descr=m)\ni3 = raw_load(p0, 8, descr=m)
        raw_store(p0, 4, i1, descr=m)\ni4 = int_add(i2, 1)\nraw_store(p0, 0, i4, descr=m)
        i5 = int_xor(i1, i3)\nfinish(i5)";
    agree_on_memory(&Compiled::from_text(&backend(Features::ALL), text), &[77]);
}

#[test]
fn copies_may_overlap() {
    let backend = backend(Features::ALL);
    for bytes in 0..=40 {
        for count in [bytes.to_string(), "i2".into()] {
            let text = format!(
                "[p0, i1, i2:i32]\np3 = ptr_add(p0, i1)\ncopy_memory(p3, p0, {count})\nfinish(i1)"
            );
            let compiled = Compiled::from_text(&backend, &text);
            [-50_i64, -3, 0, 3]
                .into_iter()
                .for_each(|by| agree_on_memory(&compiled, &[by as u64, bytes]));
        }
    }
}

#[test]
fn class_guards() {
    let backend = backend(Features::ALL);
    // A root with two children, the first of which has a child.
    let classes: [[u32; 2]; 4] = [[0, 4], [1, 2], [2, 1], [3, 1]];
    let classes = classes.each_ref().map(|class| class.as_ptr().expose_provenance() as u64);
    let objects: [[u64; 2]; 4] = std::array::from_fn(|index| [index as u64, classes[index]]);
    let objects = objects.each_ref().map(|object| object.as_ptr().expose_provenance() as u64 + 8);
    let passes = |guard: &str, objects: &[u64]| {
        let text = format!("[p0, p1, i2]\n{guard} [p0, p1]\nfinish()");
        let compiled = Compiled::from_text(&backend, &text);
        let outcome = |&object| compiled.agree(&[object, classes[1], 2]);
        objects.iter().map(outcome).map(|it| matches!(it, Outcome::Finish(_))).collect::<Vec<_>>()
    };
    for class in ["p1".into(), classes[1].to_string()] {
        assert_eq!(
            passes(&format!("guard_class(p0, {class})"), &objects),
            [false, true, false, false]
        );
        assert_eq!(
            passes(&format!("guard_subclass(p0, {class})"), &objects),
            [false, true, true, false]
        );
        let maybe_null = [0, objects[1], objects[2]];
        assert_eq!(
            passes(&format!("guard_nonnull_class(p0, {class})"), &maybe_null),
            [false, true, false]
        );
    }
    for number in ["i2", "2"] {
        assert_eq!(
            passes(&format!("guard_gc_type(p0, {number})"), &objects),
            [false, false, true, false]
        );
    }
    assert_eq!(passes("guard_is_object(p0)", &objects), [false, true, false, true]);
}

#[test]
fn debug_counters_count() {
    let text = "[p0]\nincrement_debug_counter(p0)\nincrement_debug_counter(p0)\nfinish()";
    agree_on_memory(&Compiled::from_text(&backend(Features::ALL), text), &[]);
}

#[test]
fn thread_locals_are_read() {
    thread_local!(static WORD: Cell<usize> = const { Cell::new(0) });
    let offset = WORD.with(|word| thread_offset(word.as_ptr().cast())).unwrap();
    let backend = backend(Features::ALL);
    let compiled = Compiled::from_text(
        &backend,
        &format!("[]\np0 = threadlocalref_get({offset})\nfinish(p0)"),
    );
    for word in [7, usize::MAX] {
        WORD.set(word);
        assert_eq!(words(&compiled.agree(&[])), [word as u64]);
    }
}

#[test]
fn timestamps_advance() {
    let backend = backend(Features::ALL);
    let compiled = Compiled::from_text(
        &backend,
        "[]\ni0 = read_timestamp()\ni1 = read_timestamp()\nfinish(i0, i1)",
    );
    let times =
        [vec![host().timestamp()], words(&compiled.run(&[])), vec![host().timestamp()]].concat();
    assert!(times.is_sorted() && times[0] < times[3], "{times:?}");
}
