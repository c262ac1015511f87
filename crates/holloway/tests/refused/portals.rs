use holloway::{jit, loop_header, merge_point};

fn unmarked() {
    merge_point!();
}

fn unmarked_header() {
    loop_header!();
}

#[jit]
fn late(pc: usize) -> usize {
    let next = pc + 1;
    merge_point!(green(pc));
    next
}

#[jit]
fn header_without_a_loop() {
    merge_point!();
    loop_header!();
}

#[jit]
fn green_is_no_parameter() {
    merge_point!(green(pc));
}

#[jit]
fn unknown_argument(_pc: usize) {
    merge_point!(red(_pc));
}

#[jit]
fn pattern_as_a_parameter((_a, _b): (u8, u8)) {
    merge_point!();
}

#[jit(unroll_safe)]
fn with_an_option() {
    merge_point!();
}

#[jit]
const fn constant() {
    merge_point!();
}

#[jit]
trait Machine {
    fn run(&self) {
        merge_point!();
    }
}

struct Unit;

#[jit]
impl Default for Unit {
    fn default() -> Unit {
        merge_point!();
        Unit
    }
}

fn main() {}
