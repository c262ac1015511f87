//! Binary chunks: a header, a function, and a checksum. docs/lua-chunks.md gives the format.

mod flow;
mod read;
mod verify;
mod write;

use std::sync::Arc;

use crate::error::before;
use crate::{Function, LoadError};

/// How a binary chunk starts. Its first byte tells it from text.
pub const SIGNATURE: &[u8; 4] = b"\x1bLua";

const LANGUAGE: u8 = 0x54;
/// PUC Lua keeps 0 for its own format, and refuses any other.
const FORMAT: u8 = b'H';
/// Bytes that a conversion of line ends or of character sets would change.
const CANARY: &[u8] = b"\x19\x93\r\n\x1a\n";
const VERSION: u8 = 1;

/// The tags of constants.
mod tag {
    pub const FALSE: i64 = 0;
    pub const TRUE: i64 = 1;
    pub const INTEGER: i64 = 2;
    pub const FLOAT: i64 = 3;
    pub const STRING: i64 = 4;
}

/// Why a chunk is refused.
type Refusal = &'static str;

const TRUNCATED: Refusal = "truncated chunk";
const CORRUPTED: Refusal = "corrupted chunk";

/// Makes a binary chunk of a function. A stripped one has no source name, lines or names of variables.
pub fn dump(function: &Function, strip: bool) -> Vec<u8> {
    let body = write::body(function, strip);
    let length = (body.len() as u64).to_le_bytes();
    let mut chunk =
        [SIGNATURE, &[LANGUAGE, FORMAT][..], CANARY, &[VERSION], &length, &body].concat();
    chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
    chunk
}

/// Loads a binary chunk, if it is whole and its code is safe to run. Like PUC Lua, it ignores what follows the chunk.
pub fn undump(bytes: &[u8], chunk_name: &[u8]) -> Result<Arc<Function>, LoadError> {
    undump_within(bytes, chunk_name, u32::MAX)
}

/// [`undump`] for a caller whose stack holds only so many levels of nested functions.
pub fn undump_within(
    bytes: &[u8],
    chunk_name: &[u8],
    nesting: u32,
) -> Result<Arc<Function>, LoadError> {
    let function = body_of(bytes).and_then(|body| read::body(body, nesting));
    function.and_then(|function| verify::verify(&function).map(|()| function)).map_err(|refusal| {
        let name = match before(0, chunk_name) {
            [b'@' | b'=', name @ ..] => name,
            [b'\x1b', ..] => b"binary string",
            name => name,
        };
        LoadError { message: [name, b": bad binary format (", refusal.as_bytes(), b")"].concat() }
    })
}

/// Checks what is around the body.
fn body_of(chunk: &[u8]) -> Result<&[u8], Refusal> {
    let mut rest = chunk;
    let mut take = |count: usize| rest.split_off(..count).ok_or(TRUNCATED);
    match take(SIGNATURE.len())? {
        signature if signature == SIGNATURE => {}
        [b'\x1b', b'L', b'J', _] => return Err("LuaJIT chunk; load its source instead"),
        _ => return Err("not a binary chunk"),
    }
    if take(1)? != [LANGUAGE] {
        return Err("version mismatch");
    }
    match take(1)? {
        [FORMAT] => {}
        [0] => return Err("format mismatch: PUC Lua chunk; load its source instead"),
        _ => return Err("format mismatch"),
    }
    if take(CANARY.len())? != CANARY {
        return Err(CORRUPTED);
    }
    match take(1)?[0] {
        0 => return Err(CORRUPTED),
        1..=VERSION => {}
        _ => return Err("chunk is from a newer release"),
    }
    let length = u64::from_le_bytes(take(8)?.try_into().expect("it took 8 bytes"));
    let body = take(length.try_into().map_err(|_| TRUNCATED)?)?;
    let checksum = take(4)?;
    let covered = &chunk[..chunk.len() - rest.len() - checksum.len()];
    if checksum == crc32fast::hash(covered).to_le_bytes() { Ok(body) } else { Err(CORRUPTED) }
}
