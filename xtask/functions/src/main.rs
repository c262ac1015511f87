//! The function builder against Cranelift. `docs/functions.md` gives the method and the figures.

mod describe;
mod growth;
mod kernels;
mod measure;
mod ours;
mod theirs;

use holloway::function::nominate::{Loops, NoNominees};

use crate::kernels::{KERNELS, Kernel};
use crate::measure::{Fastest, geometric_mean};
use crate::ours::Ours;
use crate::theirs::Theirs;

#[global_allocator]
static ALLOCATOR: measure::Counting = measure::Counting;

/// So many compilations are timed together, and go into one module.
const BATCH: u32 = 40;

/// One way to turn a kernel into machine code.
trait Compiler {
    /// Frees all code, and starts a module.
    fn reset(&mut self);
    /// Builds a kernel and makes it ready to call.
    fn compile(&mut self, kernel: &Kernel);
    /// Calls the kernel that was compiled last.
    ///
    /// # Safety
    /// `data` is what its input gives.
    unsafe fn run(&self, data: *mut u8, n: i64) -> i64;
}

/// The least seconds to compile and to run a kernel, for each compiler. They take turns.
fn race<const N: usize>(
    kernel: &Kernel,
    compilers: &mut [&mut dyn Compiler; N],
    runs: usize,
) -> [(f64, f64); N] {
    let input = (kernel.input)(kernel.n as usize);
    let mut expected = input.clone();
    let result = (kernel.native)(&mut expected, kernel.n as usize);
    let mut times = [(Fastest::default(), Fastest::default()); N];
    for _ in 0..runs {
        for (compiler, (compiling, running)) in compilers.iter_mut().zip(&mut times) {
            compiler.reset();
            compiler.compile(kernel);
            compiling.time(|| (0..BATCH).for_each(|_| compiler.compile(kernel)));
            let mut data = input.clone();
            // SAFETY: this is the kernel's input.
            let found =
                running.time(|| unsafe { compiler.run(data.as_mut_ptr().cast(), kernel.n) });
            assert!(
                found == result && data == expected,
                "{} differs from native Rust",
                kernel.name
            );
        }
    }
    times.map(|(compiling, running)| (compiling.0 / f64::from(BATCH), running.0))
}

fn compare(kernels: &[&Kernel], runs: usize) {
    let (mut ours, mut plain, mut theirs) =
        (Ours::new(Loops::default()), Ours::new(NoNominees), Theirs::new());
    println!(
        "| Kernel | Compile, µs | Cranelift | Times as fast | Run, ms | Cranelift | Times the time | No nominees, ms | Gain |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let mut ratios = [const { Vec::new() }; 3];
    for kernel in kernels {
        let [ours, plain, theirs] = race(kernel, &mut [&mut ours, &mut plain, &mut theirs], runs);
        let row @ [compiling, running, gain] =
            [theirs.0 / ours.0, ours.1 / theirs.1, plain.1 / ours.1];
        print!("| {} | {:.1} | {:.1} | {compiling:.1} ", kernel.name, ours.0 * 1e6, theirs.0 * 1e6);
        print!("| {:.2} | {:.2} | {running:.2} ", ours.1 * 1e3, theirs.1 * 1e3);
        println!("| {:.2} | {gain:.2} |", plain.1 * 1e3);
        ratios.iter_mut().zip(row).for_each(|(column, ratio)| column.push(ratio));
    }
    let [compiling, running, gain] = ratios.map(|column| geometric_mean(&column));
    println!(
        "| **Geometric mean** | | | **{compiling:.1}** | | | **{running:.2}** | | **{gain:.2}** |\n"
    );
}

/// Takes the count of runs, and then the names of what to measure. With `listings` among them, it
/// shows the kernels' code instead.
fn main() -> Result<(), String> {
    let mut args = std::env::args().skip(1);
    let runs = args.next().and_then(|runs| runs.parse().ok()).ok_or("expected a count of runs")?;
    let mut names: Vec<String> = args.collect();
    let wants_listings = names.extract_if(.., |name| name == "listings").count() > 0;
    let known: Vec<_> =
        KERNELS.iter().map(|it| it.name).chain(growth::SHAPES.iter().map(|it| it.0)).collect();
    if let Some(odd) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("there is no program `{odd}`; choose from {}", known.join(", ")));
    }
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    let kernels: Vec<_> = KERNELS.iter().filter(|kernel| is_wanted(kernel.name)).collect();
    if wants_listings {
        for kernel in kernels {
            let (ours, theirs) =
                (Ours::new(Loops::default()).listing(kernel), Theirs::new().listing(kernel));
            println!("== {0}\n{ours}\n== {0}, by Cranelift\n{theirs}", kernel.name);
        }
        return Ok(());
    }
    if !kernels.is_empty() {
        compare(&kernels, runs);
    }
    growth::report(is_wanted, runs);
    Ok(())
}
