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
const BATCH: u32 = 20;
/// So many batches are timed for each run.
const BATCHES: u32 = 4;

/// One way to turn a kernel into machine code.
trait Compiler {
    /// Frees all code, and starts a module.
    fn reset(&mut self);
    /// Builds a kernel, and writes its code.
    fn compile(&mut self, kernel: &Kernel);
    /// Makes all code executable.
    fn seal(&mut self);
    /// Calls the kernel that was compiled last.
    ///
    /// # Safety
    /// `data` is what its input gives.
    unsafe fn run(&self, data: *mut u8, n: i64) -> i64;
}

/// What a kernel costs with one compiler.
#[derive(Clone, Copy, Default)]
struct Costs {
    /// A batch of compilations, which is sealed at its end.
    together: Fastest,
    /// A batch in which each is sealed.
    singly: Fastest,
    running: Fastest,
}

/// Times a kernel with each compiler. They take turns.
fn race<const N: usize>(
    kernel: &Kernel,
    compilers: &mut [&mut dyn Compiler; N],
    runs: usize,
) -> [Costs; N] {
    let input = (kernel.input)(kernel.n as usize);
    let mut expected = input.clone();
    let result = (kernel.native)(&mut expected, kernel.n as usize);
    let mut costs = [Costs::default(); N];
    for _ in 0..runs {
        for (compiler, costs) in compilers.iter_mut().zip(&mut costs) {
            let mut compile = |count| {
                (0..count).for_each(|_| compiler.compile(kernel));
                compiler.seal();
            };
            for _ in 0..BATCHES {
                costs.singly.time(|| (0..BATCH).for_each(|_| compile(1)));
                costs.together.time(|| compile(BATCH));
            }
            let mut data = input.clone();
            // SAFETY: this is the kernel's input.
            let found =
                costs.running.time(|| unsafe { compiler.run(data.as_mut_ptr().cast(), kernel.n) });
            assert!(
                found == result && data == expected,
                "{} differs from native Rust",
                kernel.name
            );
            compiler.reset();
        }
    }
    costs
}

/// A heading, and a figure from the costs of ours, ours optimised, ours without nominees, and theirs.
type Column = (&'static str, fn([Costs; 4]) -> f64);

const MICROSECONDS_EACH: f64 = 1e6 / BATCH as f64;

const COMPILING: &[Column] = &[
    ("Compile, µs", |[ours, ..]| ours.together.0 * MICROSECONDS_EACH),
    ("Cranelift, µs", |[.., theirs]| theirs.together.0 * MICROSECONDS_EACH),
    ("Times as fast", |[ours, .., theirs]| theirs.together.0 / ours.together.0),
    ("Sealed singly", |[ours, .., theirs]| theirs.singly.0 / ours.singly.0),
    ("With `optimise`", |[_, optimised, _, theirs]| theirs.together.0 / optimised.together.0),
];

const RUNNING: &[Column] = &[
    ("Run, ms", |[ours, ..]| ours.running.0 * 1e3),
    ("Cranelift, ms", |[.., theirs]| theirs.running.0 * 1e3),
    ("Times the time", |[ours, .., theirs]| ours.running.0 / theirs.running.0),
    ("With `optimise`", |[_, optimised, _, theirs]| optimised.running.0 / theirs.running.0),
    ("Gain of `Loops` over `NoNominees`", |[ours, _, plain, _]| plain.running.0 / ours.running.0),
];

fn compare(kernels: &[&Kernel], runs: usize) {
    let usual = || Ours::new(Loops::default());
    let mut compilers: [&mut dyn Compiler; 4] = [
        &mut usual(),
        &mut usual().optimising(true),
        &mut Ours::new(NoNominees),
        &mut Theirs::new(),
    ];
    let mut costs = Vec::new();
    for (kernel, number) in kernels.iter().zip(1..) {
        eprintln!("[{number}/{}] {}", kernels.len(), kernel.name);
        costs.push(race(kernel, &mut compilers, runs));
    }
    for columns in [COMPILING, RUNNING] {
        let print_row = |name: &str, cell: &dyn Fn(&Column) -> String| {
            println!("| {name} | {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "));
        };
        print_row("Kernel", &|(heading, _)| heading.to_string());
        println!("|---|{}", "---|".repeat(columns.len()));
        for (kernel, &costs) in kernels.iter().zip(&costs) {
            print_row(kernel.name, &|(_, figure)| format!("{:.2}", figure(costs)));
        }
        print_row("**Geometric mean**", &|&(_, figure)| {
            format!(
                "**{:.2}**",
                geometric_mean(&costs.iter().copied().map(figure).collect::<Vec<_>>())
            )
        });
        println!();
    }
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
