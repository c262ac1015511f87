//! Small guests, and their logs.

use holloway::Config;
use holloway::gc::Heap;
use holloway_report::Report;

pub const EAGER: &str = "strict,threshold=3,function_threshold=3,bridge_threshold=2";

pub fn describe(pc: usize) -> String {
    format!("main.toy:{}", pc + 1)
}

/// A program of two instructions that sums what `step` makes of each turn's number. The step is its second line.
macro_rules! guest {
    ($step:ident $(, $red:ident: $ty:ty = $value:expr)*; $turns:expr) => {{
        #[holloway::jit]
        fn run(mut pc: usize, mut turn: i64, turns: i64, mut sum: i64 $(, $red: $ty)*) -> i64 {
            loop {
                holloway::merge_point!(green(pc), location = crate::guest::describe);
                if pc == 0 && turn == turns {
                    return sum;
                } else if pc == 0 {
                    pc = 1;
                } else {
                    sum = sum.wrapping_add($step(turn $(, $red)*));
                    (pc, turn) = (0, turn + 1);
                    holloway::loop_header!();
                }
            }
        }
        || run(0, 0, $turns, 0 $(, $value)*)
    }};
}

/// Runs a program on a new heap, and gives its result and its log.
pub fn log_of(settings: &str, program: impl FnOnce() -> i64) -> (i64, String) {
    watch(settings, |_| program())
}

/// The same, for a program that is given a way to read its log so far.
pub fn watch<R>(settings: &str, program: impl FnOnce(&dyn Fn() -> String) -> R) -> (R, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let config = Config::default().with(settings).unwrap().with_gc("limit=64m").unwrap();
    // SAFETY: the programs keep their references on the stack.
    let heap = unsafe { Heap::new(&config) };
    config.log(log.path()).install();
    let read = || std::fs::read_to_string(log.path()).unwrap();
    let result = program(&read);
    Config::default().enabled(false).install();
    drop(heap);
    (result, read())
}

pub fn report(log: &str) -> Report {
    Report::read(log.as_bytes()).unwrap()
}
