//! Binary chunks that are old, damaged or foreign.

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use holloway_lua_compiler::{Function, Op, dump, undump};

use crate::compiled;

/// It is never made again: each release must load it. guests/lua/tests/lua/own/chunks.lua runs it.
const VERSION_1: &[u8] = include_bytes!("../chunks/version-1.luac");
const HEADER: usize = 21;

fn refusal(chunk: &[u8]) -> String {
    let message = undump(chunk, b"@x").map(|_| ()).expect_err("it loads").to_string();
    message
        .strip_prefix("x: bad binary format (")
        .and_then(|rest| rest.strip_suffix(')'))
        .unwrap()
        .into()
}

fn kinds_of_op(function: &Function) -> HashSet<Discriminant<Op>> {
    function
        .ops
        .iter()
        .map(discriminant)
        .chain(function.children.iter().flat_map(|child| kinds_of_op(child)))
        .collect()
}

#[test]
fn the_first_version_loads() {
    assert_eq!(kinds_of_op(&undump(VERSION_1, b"").unwrap()).len(), 70);
}

#[test]
fn stripping_drops_only_debug_information() {
    let function = compiled("local secret = 1.5; return function() return secret end");
    let chunk = dump(&function, true);
    assert!(!chunk.windows(4).any(|bytes| bytes == b"secr" || bytes == b"test"));
    let stripped = undump(&chunk, b"").unwrap();
    assert_eq!(
        (&stripped.ops, stripped.line(0), stripped.children[0].line(0)),
        (&function.ops, None, None)
    );
    assert_eq!(dump(&stripped, false), chunk);
}

#[test]
fn every_truncation_and_flipped_bit_is_refused() {
    let chunk = dump(&compiled("return 'some text', 1.5"), false);
    for index in 0..chunk.len() {
        assert_eq!(refusal(&chunk[..index]), "truncated chunk");
        for bit in 0..8 {
            let mut damaged = chunk.clone();
            damaged[index] ^= 1 << bit;
            assert!(refusal(&damaged) == "corrupted chunk" || index < HEADER);
        }
    }
}

#[test]
fn foreign_chunks_are_named() {
    assert_eq!(
        refusal(b"\x1bLuaT\0\x19\x93\r\n"),
        "format mismatch: PUC Lua chunk; load its source instead"
    );
    assert_eq!(refusal(b"\x1bLuaQ\0\x01\x04"), "version mismatch");
    assert_eq!(refusal(b"\x1bLJ\x02\x0a"), "LuaJIT chunk; load its source instead");
    assert_eq!(refusal(b"\x1b[31m"), "not a binary chunk");
    assert_eq!(refusal(b"\x1bLuaTH\x19\x93\n\x1a\n\x01"), "corrupted chunk");
    assert_eq!(refusal(b"\x1bLuaTH\x19\x93\r\n\x1a\n\x7f"), "chunk is from a newer release");
}

#[test]
fn damage_under_a_valid_checksum_causes_no_panic() {
    let (mut random, mut loaded) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..500 {
        let mut chunk = VERSION_1[..VERSION_1.len() - 4].to_vec();
        let index = random.usize(HEADER..chunk.len());
        chunk[index] = if random.bool() { random.u8(..) } else { chunk[index] ^ 2 };
        chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
        if let Ok(function) = undump(&chunk, b"") {
            loaded += 1;
            // A listing uses every index.
            assert!(!function.to_string().is_empty());
        }
    }
    assert!((50..450).contains(&loaded), "{loaded}");
}
