//! `holloway-lua`: Lua 5.4 with a JIT, in place of `lua`.

fn main() {
    std::process::exit(holloway_lua::command::main());
}
