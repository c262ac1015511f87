//! Bridges, jumps between traces, frames and code memory.

use holloway_backend::{Backend, BackendError, CodeId, ExitId, Features, Linkage, Options};
use holloway_ir::Trace;

use crate::processor::caller;
use crate::{Compiled, backend, names, parse, run, words};

fn compile(
    backend: &Backend,
    text: &str,
    origin: Option<ExitId>,
    jump_to: Option<CodeId>,
) -> (CodeId, Trace) {
    let module = parse(text);
    (
        backend
            .compile(
                &module.root,
                &module.descrs,
                Linkage { origin, jump_to, ..Linkage::default() },
            )
            .unwrap(),
        module.root,
    )
}

fn first_guard((code, trace): &(CodeId, Trace)) -> Option<ExitId> {
    trace.guards().next().map(|(at, _)| ExitId { code: *code, at })
}

/// Operations that hold `count` values at once, and leave their sum in `i9`.
pub fn crowd(count: usize) -> String {
    let defined = (0..count).map(|n| format!("i_{n} = int_add(i0, {n})\n"));
    let summed = (1..count).map(|n| format!("is{n} = int_add(is{}, i_{n})\n", n - 1));
    let (defined, summed): (String, String) = (defined.collect(), summed.collect());
    format!("{defined}is0 = same_as(i_0)\n{summed}i9 = same_as(is{})\n", count - 1)
}

const COUNT_DOWN: &str =
    "[i0, i1]\ni2 = int_add(i1, i0)\ni3 = int_sub(i0, 1)\nguard_true(i3) [i2]\njump(i3, i2)";

#[test]
fn a_bridge_takes_over_from_its_guard() {
    let backend = backend(Features::ALL);
    let root = compile(&backend, COUNT_DOWN, None, None);
    assert_eq!(run(&backend, root.0, &[4, 0]), (first_guard(&root).unwrap(), vec![10]));

    let text = "[i0]\ni1 = int_lt(i0, 100)\nguard_true(i1) [i0, i1]\njump(5, i0, target=entry)";
    let bridge = compile(&backend, text, first_guard(&root), Some(root.0));
    assert_eq!(run(&backend, root.0, &[4, 0]), (first_guard(&bridge).unwrap(), vec![100, 0]));

    let last =
        compile(&backend, "[i0, i1]\ni2 = int_sub(i1, i0)\nfinish(i2)", first_guard(&bridge), None);
    let (exit, delivered) = run(&backend, root.0, &[4, 0]);
    assert_eq!((exit.code, delivered), (last.0, vec![-100_i64 as u64]));
}

#[test]
fn a_bridge_may_do_nothing_but_jump() {
    let backend = backend(Features::ALL);
    let (next, _) = compile(&backend, "[i0]\ni1 = int_add(i0, 7)\nfinish(i1)", None, None);
    let root = compile(&backend, "[i0]\nguard_false(i0) [i0]\nfinish(0)", None, None);
    compile(&backend, "[i0]\njump(i0, target=entry)", first_guard(&root), Some(next));
    assert_eq!(run(&backend, root.0, &[3]).1, [10]);
}

#[test]
fn both_branches_of_a_guard_are_patched() {
    let backend = backend(Features::ALL);
    let root = compile(&backend, "[p0]\nguard_nonnull_class(p0, 8) []\nfinish(0)", None, None);
    compile(&backend, "[]\nfinish(1)", first_guard(&root), None);
    let object = [0_usize, 16];
    for pointer in [0, object.as_ptr().expose_provenance() as u64] {
        assert_eq!(run(&backend, root.0, &[pointer]).1, [1]);
    }
}

#[test]
fn roots_jump_to_inputs_and_to_labels() {
    let backend = backend(Features::ALL);
    let (to, _) =
        compile(&backend, "[i0]\ni1 = int_mul(i0, 10)\nlabel(i1, i0)\nfinish(i1, i0)", None, None);
    let (entry, _) = compile(&backend, "[i0, i1]\njump(i1, target=entry)", None, Some(to));
    let (label, _) = compile(&backend, "[i0, i1]\njump(i1, i0, target=label)", None, Some(to));
    assert_eq!(run(&backend, entry, &[1, 2]).1, [20, 2]);
    assert_eq!(run(&backend, label, &[1, 2]).1, [2, 1]);
}

#[test]
fn a_loop_rotates_more_values_than_there_are_registers() {
    let text = format!(
        "[i0, {}]\nguard_true(i0) [{0}]\ni99 = int_sub(i0, 1)\njump(i99, {}, i1)",
        names(1..41),
        names(2..41)
    );
    let backend = backend(Features::ALL);
    let args: Vec<u64> = [3].into_iter().chain(1..41).collect();
    let expected: Vec<u64> = (4..41).chain(1..4).collect();
    assert_eq!(words(&Compiled::from_text(&backend, &text).agree(&args)), expected);
}

#[test]
fn a_bridge_grows_the_frame_and_gives_it_back() {
    let backend = backend(Features::ALL);
    let text = "[i0, i1]\ni2 = int_eq(i0, 1000)\nguard_true(i2) [i0, i1]\nfinish(i1)";
    let root = compile(&backend, text, None, None);
    let text = format!(
        "[i0, i1]\n{}i2 = int_add(i0, 1)\ni3 = int_add(i1, i9)\njump(i2, i3, target=entry)",
        crowd(2000)
    );
    let (bridge, _) = compile(&backend, &text, first_guard(&root), Some(root.0));
    assert!(backend.statistics(bridge).frame_bytes > 3 * 4096);
    let expected: u64 = (0..1000).map(|trip| 2000 * trip + 1999 * 1000).sum();
    assert_eq!(run(&backend, root.0, &[0, 0]).1, [expected]);
}

#[test]
fn a_frame_has_a_limit() {
    let module = parse(&format!("[{}]\nfinish()", names(0..40_000)));
    let error = backend(Features::ALL)
        .compile(&module.root, &module.descrs, Linkage::default())
        .unwrap_err();
    assert!(matches!(error, BackendError::FrameTooLarge(_)), "{error}");
}

#[test]
fn old_code_runs_on_at_the_code_limit() {
    let backend = Backend::for_host(Options { code_limit: 300, ..Options::default() }).unwrap();
    let root = compile(&backend, COUNT_DOWN, None, None);
    let large = parse(&format!("[i0]\n{}finish(i9)", crowd(100)));
    let error = backend
        .compile(
            &large.root,
            &large.descrs,
            Linkage { origin: first_guard(&root), ..Linkage::default() },
        )
        .unwrap_err();
    assert_eq!(error.to_string(), "the code limit of 300 bytes is reached");
    assert_eq!(run(&backend, root.0, &[4, 0]).1, [10]);
}

#[test]
fn a_callee_may_compile_patch_and_run() {
    extern "C" fn reenter(backend: &Backend, guard: &ExitId) -> u64 {
        // Enough code to leave the guard's page far behind.
        (0..1000).for_each(|_| _ = compile(backend, COUNT_DOWN, None, None));
        compile(backend, "[i0]\ni1 = int_neg(i0)\nfinish(i1)", Some(*guard), None);
        run(backend, compile(backend, COUNT_DOWN, None, None).0, &[3, 0]).1[0]
    }
    let backend = backend(Features::ALL);
    let text = "call f = c (ref, ref) -> (i64)\n[p0, p1, p2]\ni3 = call(p0, p1, p2, descr=f)
        guard_always_fails() [i3]\nfinish()";
    let root = compile(&backend, text, None, None);
    let guard = first_guard(&root).unwrap();
    let args: [*const (); 3] =
        [reenter as _, (&raw const backend).cast(), (&raw const guard).cast()];
    assert_eq!(
        run(&backend, root.0, &args.map(|arg| arg.expose_provenance() as u64)).1,
        [-6_i64 as u64]
    );
}

#[test]
fn code_is_never_writable_while_it_runs() {
    let backend = backend(Features::ALL);
    let compiled = Compiled::from_text(
        &backend,
        "call f = c () -> (ref)\n[p0]\np1 = call(p0, descr=f)\nfinish(p1)",
    );
    let address = words(&compiled.run(&[caller as *const () as u64]))[0];
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mapping = maps.lines().find(|line| {
        let mut bounds = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
    });
    assert!(mapping.unwrap().contains(" r-xp "), "{mapping:?}");
    assert!(!maps.contains(" rwx"), "{maps}");
}
