//! Lists the bytecode of Lua files, after a trip through a binary chunk and its verifier.

use holloway_lua_compiler::{compile, dump, undump};

fn main() -> std::io::Result<()> {
    for path in std::env::args().skip(1) {
        let name = format!("@{path}").into_bytes();
        match compile(&std::fs::read(&path)?, &name)
            .and_then(|function| undump(&dump(&function, false), &name))
        {
            Ok(function) => print!("{function}"),
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(())
}
