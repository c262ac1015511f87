//! A small register machine with a JIT. `vm.rs` is the whole interpreter.
//!
//! ```text
//! cargo run --release --example registers -- mandelbrot 2000
//! HOLLOWAY_JIT=off cargo run --release --example registers -- mandelbrot 2000
//! ```

mod programs;
mod vm;

use std::process::ExitCode;

use holloway::{Config, Frozen};
use vm::{Fault, Op, Value};

const USAGE: &str = "usage: registers integrate|mandelbrot|fibonacci NUMBER";
/// The registers of all active functions together.
const STACK_SIZE: usize = 256;

fn execute(program: Vec<Op>, argument: i64) -> Result<Value, Fault> {
    let mut stack = [Value::Int(0); STACK_SIZE];
    stack[0] = Value::Int(argument);
    vm::run(&Frozen::new(program), 0, &mut stack)
}

fn command(args: &[String]) -> Result<String, String> {
    Config::from_env().map_err(|error| error.to_string())?.install();
    let [name, number] = args else { return Err(USAGE.into()) };
    let (program, argument) = programs::find(name).zip(number.parse().ok()).ok_or(USAGE)?;
    match execute(program, argument) {
        Ok(Value::Int(int)) => Ok(int.to_string()),
        Ok(Value::Float(float)) => Ok(float.to_string()),
        Err(Fault::IntegerOverflow) => Err("an integer overflowed".into()),
        Err(Fault::StackOverflow) => Err("the calls are nested too deeply".into()),
    }
}

fn main() -> ExitCode {
    match command(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(result) => {
            println!("{result}");
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(all(
    test,
    feature = "jit",
    target_os = "linux",
    any(
        target_arch = "x86_64",
        target_arch = "x86",
        target_arch = "aarch64",
        target_arch = "s390x"
    )
))]
mod tests {
    use super::*;

    /// The result, which is the same in the interpreter and in compiled code.
    fn result(program: Vec<Op>, argument: i64) -> Result<Value, Fault> {
        holloway::testing::compare("", || execute(program.clone(), argument)).0
    }

    fn built_in(name: &str, argument: i64) -> Result<Value, Fault> {
        result(programs::find(name).unwrap(), argument)
    }

    #[test]
    fn the_integral_is_pi() {
        let Ok(Value::Float(area)) = built_in("integrate", 10_000) else { panic!("no float") };
        assert!((area - std::f64::consts::PI).abs() < 1e-5, "{area}");
    }

    #[test]
    fn escape_times_are_those_that_rust_computes() {
        let time = |cx: f64, cy: f64| {
            let next = |&(x, y): &(f64, f64)| Some((x * x - y * y + cx, 2.0 * (x * y) + cy));
            let orbit = std::iter::successors(Some((cx, cy)), next).take(200);
            orbit.take_while(|(x, y)| x * x + y * y <= 4.0).count() as i64
        };
        let axis = || (0..32).map(|step| f64::from(step) / 8.0 - 2.0);
        let total = axis().flat_map(|cy| axis().map(move |cx| time(cx, cy))).sum();
        assert_eq!(built_in("mandelbrot", 32), Ok(Value::Int(total)));
    }

    #[test]
    fn fibonacci_recurses() {
        assert_eq!(built_in("fibonacci", 20), Ok(Value::Int(6765)));
    }

    #[test]
    fn faults_come_out_of_compiled_code() {
        let double = vec![Op::Add(0, 0, 0), Op::JumpIfLess(1, 0, 0)];
        assert_eq!(result(double, 1), Err(Fault::IntegerOverflow));
        let count_then_recurse =
            [Op::Load(2, Value::Int(1)), Op::Add(1, 1, 2), Op::JumpIfLess(1, 0, 1), Op::Call(8, 3)];
        assert_eq!(result(count_then_recurse.into(), 100), Err(Fault::StackOverflow));
    }
}
