//! An emulator runs stale code as if it were fresh, so this checks what is asked of the processor.

#![cfg(all(
    target_os = "linux",
    any(
        target_arch = "x86_64",
        target_arch = "x86",
        target_arch = "aarch64",
        target_arch = "s390x"
    )
))]

use std::cell::RefCell;

use holloway_ir::text::{self, Placeholders};

use crate::{Backend, ExitId, Linkage, Options};

thread_local! {
    /// The address of each range that was synchronised, and what it held then.
    static SYNCHRONISED: RefCell<Vec<(usize, Vec<u8>)>> = const { RefCell::new(Vec::new()) };
}

/// Checks that a processor which sees nothing but those ranges has all the code as it now is, and
/// gives the count of ranges since the last check.
fn check(backend: &Backend, fetched: &mut Vec<u8>) -> usize {
    let (memory, ranges) = (backend.memory.borrow(), SYNCHRONISED.take());
    fetched.resize(memory.end, 0);
    for (address, bytes) in &ranges {
        fetched[address - memory.address(0)..][..bytes.len()].copy_from_slice(bytes);
    }
    // SAFETY: all the code so far is readable, and nothing writes to it meanwhile.
    assert!(fetched == unsafe { std::slice::from_raw_parts(memory.at(0), memory.end) });
    ranges.len()
}

#[test]
fn every_write_and_patch_is_synchronised() {
    let backend = Backend::for_host(Options::default()).unwrap();
    backend.memory.borrow_mut().synchronise =
        |code| SYNCHRONISED.with_borrow_mut(|all| all.push((code.as_ptr().addr(), code.to_vec())));
    let compile = |text: &str, origin| {
        let module = text::parse(text, &mut Placeholders::default()).unwrap();
        let code =
            backend.compile(&module.root, &module.descrs, Linkage { origin, ..Linkage::default() });
        let code = code.unwrap();
        (code, module.root.guards().map(|(at, _)| ExitId { code, at }).collect::<Vec<_>>())
    };
    let mut fetched = Vec::new();
    let (root, guards) = compile(
        "[p0, i1]\nguard_not_invalidated() []\nguard_nonnull_class(p0, 8) []
        i2 = int_and(i1, 4)\nguard_true(i2) []\nguard_not_invalidated() []\nfinish()",
        None,
    );
    assert_eq!(check(&backend, &mut fetched), 1);
    // The bridge, and both branches of its guard.
    compile("[]\nfinish()", Some(guards[1]));
    assert_eq!(check(&backend, &mut fetched), 3);
    // Where a test of one bit cannot reach that far, its stub is patched too.
    let filler = format!("[p0]\n{}finish()", "increment_debug_counter(p0)\n".repeat(9000));
    compile(&filler, None);
    compile("[]\nfinish()", Some(guards[2]));
    assert_eq!(check(&backend, &mut fetched), 3 + usize::from(cfg!(target_arch = "aarch64")));
    backend.invalidate(&[root]).unwrap();
    assert_eq!(check(&backend, &mut fetched), 2);
}
