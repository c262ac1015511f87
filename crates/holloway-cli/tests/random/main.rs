//! Seeded random files: the evaluator on each as written, against optimised machine code.
//!
//! `HOLLOWAY_CASES=N` runs N cases, from the seed `HOLLOWAY_SEED`. A case that fails is shrunk and
//! printed as trace text.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod generate;
mod world;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use holloway_backend::{Features, NativeHost, Options};
use holloway_cli::{Compiled, evaluate, optimise_module};
use holloway_ir::eval::Outcome;
use holloway_ir::text::{self, Module};
use holloway_ir::{Const, Kind, Opcode};
use holloway_opt::{Pass, Passes};

use crate::generate::Case;
use crate::world::World;

const DEFAULT_CASES: u64 = 400;

/// What the cases turned out to exercise. The numbers count cases.
#[derive(Default, Debug)]
struct Coverage {
    spilled: u64,
    looped: u64,
    entered_a_bridge: u64,
    entered_a_bridge_of_a_bridge: u64,
    jumped_from_a_bridge: u64,
    opcodes: BTreeSet<Opcode>,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    passes: Passes,
    features: Features,
}

/// All that a run lets be seen: its exit, its values with every NaN alike, and memory.
#[derive(PartialEq)]
struct Observed(Option<u64>, Vec<Option<Const>>, Vec<u8>);

fn observe(world: &mut World, run: impl FnOnce() -> Outcome) -> Observed {
    world.reset();
    let (exit, values) = match run() {
        Outcome::Finish(values) => (None, values),
        Outcome::Guard { position, values } => (Some(position), values),
        other => panic!("a run ended in {other:?}"),
    };
    let is_number = |value: &Const| value.ty().kind() != Kind::Float || !value.to_f64().is_nan();
    Observed(
        exit,
        values.into_iter().map(|value| Some(value).filter(is_number)).collect(),
        world.memory(),
    )
}

fn interpret(module: &Module, args: &[u64], on_enter: impl FnMut(usize)) -> Outcome {
    // SAFETY: the generator keeps every access inside the world, and calls only its functions.
    evaluate(module, &mut unsafe { NativeHost::new() }, args, on_enter)
}

fn compare(stage: &str, args: &[u64], found: &Observed, expected: &Observed) -> Result<(), String> {
    if found == expected {
        return Ok(());
    }
    let byte = found.2.iter().zip(&expected.2).position(|(a, b)| a != b);
    let (Observed(exit, values, _), Observed(right_exit, right_values, _)) = (found, expected);
    Err(format!(
        "on {args:x?}, {stage} gave exit {exit:?} with {values:x?}\n\
         instead of exit {right_exit:?} with {right_values:x?}\nfirst wrong byte: {byte:?}"
    ))
}

fn check(
    world: &mut World,
    module: &Module,
    case: &Case,
    settings: Settings,
    seen: &mut Coverage,
) -> Result<(), String> {
    let printed = text::print(&optimise_module(module, settings.passes));
    let reread = world.parse(&printed).map_err(|error| format!("{error}, in\n{printed}"))?;
    let options = Options { check: true, features: settings.features, ..Options::default() };
    let compile =
        |module| Compiled::new(module, settings.passes, options).map_err(|error| error.to_string());
    let (compiled, recompiled) = (compile(module)?, compile(&reread)?);

    let (mut entered, mut looped) = (Vec::new(), false);
    for args in &case.runs {
        let mut path = Vec::new();
        let expected = observe(world, || interpret(module, args, |trace| path.push(trace)));
        looped |= world.trips() > path.len() as u64;
        entered.extend(path.windows(2).map(|step| (step[0], step[1])));
        compare(
            "optimised text",
            args,
            &observe(world, || interpret(&reread, args, |_| {})),
            &expected,
        )?;
        for (stage, code) in [("machine code", &compiled), ("code of optimised text", &recompiled)]
        {
            // SAFETY: as for `interpret`.
            compare(stage, args, &observe(world, || unsafe { code.run(args) }), &expected)?;
        }
    }
    seen.spilled += u64::from(compiled.statistics().any(|code| code.spills > 0));
    seen.looped += u64::from(looped);
    seen.entered_a_bridge += u64::from(!entered.is_empty());
    seen.entered_a_bridge_of_a_bridge +=
        u64::from(entered.iter().any(|&(from, to)| from > 0 && to > 0));
    seen.jumped_from_a_bridge += u64::from(entered.iter().any(|&(_, to)| to == 0));
    seen.opcodes.extend(module.root.values().map(|at| module.root[at].opcode));
    Ok(())
}

/// What is wrong with a text, if it parses.
fn fault(
    world: &mut World,
    text: &str,
    case: &Case,
    settings: Settings,
    seen: &mut Coverage,
) -> Option<String> {
    let module = world.parse(text).ok()?;
    let checked = catch_unwind(AssertUnwindSafe(|| check(world, &module, case, settings, seen)));
    checked.unwrap_or_else(|_| Err("a stage panicked".into())).err()
}

/// Drops lines for as long as the case still fails.
fn shrink(world: &mut World, case: &Case, settings: Settings) -> String {
    let mut lines: Vec<&str> = case.text.lines().collect();
    loop {
        let before = lines.len();
        for index in (0..lines.len()).rev() {
            let bridge =
                lines[index + 1..].iter().take_while(|line| !line.starts_with("bridge")).count();
            let count = if lines[index].starts_with("bridge") { 1 + bridge } else { 1 };
            let fewer = [&lines[..index], &lines[index + count..]].concat();
            if !lines[index].ends_with(generate::ESSENTIAL)
                && fault(world, &fewer.join("\n"), case, settings, &mut Coverage::default())
                    .is_some()
            {
                lines = fewer;
            }
        }
        if lines.len() == before {
            return lines.join("\n");
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
fn machine_code_does_what_the_evaluator_does() {
    let (first, cases) = (setting("HOLLOWAY_SEED", 0), setting("HOLLOWAY_CASES", DEFAULT_CASES));
    let (mut world, mut seen) = (World::new(), Coverage::default());
    for seed in first..first + cases {
        let mut rng = fastrand::Rng::with_seed(seed);
        let some = Pass::ALL
            .iter()
            .filter(|_| rng.bool())
            .fold(Passes::ALL, |passes, &pass| passes.without(pass));
        let passes = rng.choice([Passes::ALL, Passes::ALL, some, Passes::NONE]).unwrap();
        let settings = Settings {
            passes,
            features: Features { sse41: rng.bool(), avx: rng.bool(), bmi2: rng.bool() },
        };
        let case = generate::case(rng, world.data());
        world
            .parse(&case.text)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", case.text));
        if fault(&mut world, &case.text, &case, settings, &mut seen).is_some() {
            let text = shrink(&mut world, &case, settings);
            let fault = fault(&mut world, &text, &case, settings, &mut seen).unwrap();
            panic!("seed {seed}, {settings:?}\n{fault}\n\n{text}");
        }
    }
    // A few cases, run to look into one failure, cannot be expected to cover everything.
    if cases >= DEFAULT_CASES {
        let is_missed =
            |opcode: &&Opcode| !seen.opcodes.contains(opcode) && !generate::needs_heap(**opcode);
        let missed: Vec<_> = Opcode::ALL.iter().filter(is_missed).collect();
        assert!(missed.is_empty(), "never generated: {missed:?}");
        let common = [seen.spilled, seen.looped, seen.entered_a_bridge, seen.jumped_from_a_bridge];
        assert!(common.iter().all(|&count| count > cases / 8), "{seen:?}");
        assert!(seen.entered_a_bridge_of_a_bridge > cases / 20, "{seen:?}");
    }
}
