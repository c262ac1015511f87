//! Turning source text and binary chunks into functions.


use holloway::gc::Gc;
use holloway_lua_compiler::{SIGNATURE, compile, undump};

use crate::prototype::instantiate;
use crate::state::State;
use crate::value::Value;

/// A function, or the message that says why there is none.
pub type Loaded = Result<Value, Vec<u8>>;

/// `mode` holds `t` to allow text, and `b` to allow a binary chunk.
pub fn load(state: Gc<State>, chunk: &[u8], name: &[u8], mode: &[u8], environment: Value) -> Loaded {
    let is_binary = chunk.first() == SIGNATURE.first();
    let kind = if is_binary { "binary" } else { "text" };
    if !mode.contains(&kind.as_bytes()[0]) {
        let complaint = format!("attempt to load a {kind} chunk (mode is '");
        return Err([complaint.as_bytes(), mode, b"')"].concat());
    }
    let function = if is_binary { undump(chunk, name) } else { compile(chunk, name) };
    Ok(Value::Closure(instantiate(state, &function.map_err(|error| error.message)?, environment)))
}
