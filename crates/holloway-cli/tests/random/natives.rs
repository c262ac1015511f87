//! The functions through which random traces reach the heap.

use std::hint::black_box;

use holloway_backend::NativeHost;
use holloway_gc::TypeInfo;
use holloway_ir::Scalar;
use holloway_ir::eval::Host;

use crate::kinds::{CLASS, Field, NEXT, VALUE};

pub const NATIVES: [(&str, *const ()); 5] = [
    ("collect", collect as _),
    ("hold", hold as _),
    ("link", link as _),
    ("sum", sum as _),
    ("prepend", prepend as _),
];

fn host() -> NativeHost {
    // SAFETY: the generator passes only nodes, and the accesses are to their fields.
    unsafe { NativeHost::new() }
}

fn at(node: u64, field: Field) -> u64 {
    node + u64::from(field.offset)
}

/// All but one of the depths empty the nursery and mark only a little.
extern "C" fn collect(depth: u64) {
    match depth {
        _ if holloway_cli::is_evaluating() => {}
        7 => holloway_gc::collect(),
        _ => holloway_gc::collect_step(),
    }
}

/// Collects, and writes over the start of the nursery. So what was lost no longer looks sound, and what
/// is not cleared later is not zero by chance.
pub fn collect_and_litter(depth: u64) {
    const BYTES: usize = 2000;
    collect(depth);
    for _ in 0..16 {
        // SAFETY: the items are bytes, and follow the length.
        unsafe {
            let litter = holloway_gc::allocate(const { &TypeInfo::array::<u8, ()>() }, BYTES);
            litter.add(size_of::<usize>()).write_bytes(0xa5, BYTES);
        }
    }
    holloway_gc::collect_step();
}

/// Gives back a reference that was on the native stack through a collection.
extern "C" fn hold(words: &mut [u64; 2]) -> u32 {
    let held = black_box(words[0]);
    collect(words[1]);
    words[0] = black_box(held);
    0
}

extern "C" fn link(node: usize, next: usize) {
    let (node, next) = (node as u64, next as u64);
    host().store(at(node, NEXT), Scalar::Ref, next);
    host().remember(at(node, NEXT), 1);
}

/// Adds up the first few values of a list.
extern "C" fn sum(node: usize) -> u64 {
    let next = |&node: &u64| Some(host().load(at(node, NEXT), Scalar::Ref)).filter(|&it| it != 0);
    let nodes = std::iter::successors(Some(node as u64), next).take(3);
    nodes.map(|node| host().load(at(node, VALUE), Scalar::I64)).fold(0, u64::wrapping_add)
}

/// Allocates as native code does: it may ask for a poll, but never collects.
extern "C" fn prepend(header: usize, class: usize, next: usize) -> usize {
    // SAFETY: the header is that of nodes, and the new one is cleared at once.
    let node = unsafe {
        let info = TypeInfo::from_header(header);
        let payload = holloway_gc::allocate(info, 0);
        payload.write_bytes(0, info.size);
        payload.as_ptr().expose_provenance() as u64
    };
    host().store(at(node, CLASS), Scalar::Ref, class as u64);
    host().store(at(node, NEXT), Scalar::Ref, next as u64);
    node as usize
}
