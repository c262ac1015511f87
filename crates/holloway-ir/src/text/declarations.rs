//! The declarations of descriptors, read and written.

use std::fmt::Write;

use super::lexer::{Line, Parsed};
use crate::{Abi, AliasClass, CallDescr, Effects, MemDescr, Purity, Regions, Scalar};

const ABIS: [(&str, Abi); 3] = [("c", Abi::C), ("c_errno", Abi::CErrno), ("packed", Abi::Packed)];
const PURITIES: [(&str, Purity); 2] =
    [("elidable", Purity::Elidable), ("loop_invariant", Purity::LoopInvariant)];

fn one_of<T: Copy>(line: &mut Line, options: &[(&str, T)]) -> Option<T> {
    options.iter().find(|(name, _)| line.eat_word(name)).map(|&(_, option)| option)
}

fn name_of<T: PartialEq>(options: &[(&'static str, T)], wanted: T) -> Option<&'static str> {
    options.iter().find(|(_, option)| *option == wanted).map(|&(name, _)| name)
}

fn scalar(line: &mut Line) -> Parsed<Scalar> {
    one_of(line, &Scalar::ALL.map(|scalar| (scalar.name(), scalar)))
        .ok_or_else(|| line.expected(&format!("one of {}", scalar_names(&Scalar::ALL))))
}

fn scalar_names(scalars: &[Scalar]) -> String {
    scalars.iter().map(|scalar| scalar.name()).collect::<Vec<_>>().join(", ")
}

fn alias_class(line: &mut Line) -> Parsed<AliasClass> {
    const WHAT: &str = "an alias class such as 1.2";
    let before = *line;
    let class = line.word(WHAT)?.split_once('.').and_then(|(content, container)| {
        Some(AliasClass { content: content.parse().ok()?, container: container.parse().ok()? })
    });
    class.ok_or_else(|| before.expected(WHAT))
}

fn format_class(class: &AliasClass) -> String {
    format!("{}.{}", class.content, class.container)
}

fn regions(line: &mut Line) -> Parsed<Regions> {
    if line.eat_word("all") {
        return Ok(Regions::All);
    }
    let mut regions = Regions::NONE;
    line.list(["[", "]"], |line| alias_class(line).map(|class| regions.insert(class)))?;
    Ok(regions)
}

/// `u8 scale=1 offset=0 class=1.2`
pub(super) fn parse_memory(line: &mut Line) -> Parsed<MemDescr> {
    let mut descr = MemDescr { scalar: scalar(line)?, scale: 1, offset: 0, class: AliasClass::ANY };
    while !line.is_empty() {
        if line.eat_key("scale") {
            descr.scale = line.number("a scale")?;
        } else if line.eat_key("offset") {
            descr.offset = line.number("an offset")?;
        } else if line.eat_key("class") {
            descr.class = alias_class(line)?;
        } else {
            return Err(line.expected("scale=, offset= or class="));
        }
    }
    Ok(descr)
}

pub(super) fn format_memory(descr: &MemDescr) -> String {
    let mut text = descr.scalar.name().to_owned();
    if descr.scale != 1 {
        let _ = write!(text, " scale={}", descr.scale);
    }
    if descr.offset != 0 {
        let _ = write!(text, " offset={}", descr.offset);
    }
    if descr.class != AliasClass::ANY {
        let _ = write!(text, " class={}", format_class(&descr.class));
    }
    text
}

/// The effects of a call that states only its purity.
fn default_effects(purity: Purity) -> Effects {
    match purity {
        Purity::Impure => Effects { can_panic: false, ..Effects::WORST },
        Purity::LoopInvariant | Purity::Elidable => Effects { purity, ..Effects::PURE },
    }
}

/// `packed (i64, ref) -> (f64) elidable reads=[1.2] writes=[] panics`
pub(super) fn parse_call(line: &mut Line) -> Parsed<CallDescr> {
    let abi = one_of(line, &ABIS).ok_or_else(|| line.expected("c, c_errno or packed"))?;
    let params = line.list(["(", ")"], scalar)?;
    let results = if line.eat("->") { line.list(["(", ")"], scalar)? } else { Vec::new() };
    let mut effects = default_effects(one_of(line, &PURITIES).unwrap_or(Purity::Impure));
    while !line.is_empty() {
        if line.eat_key("reads") {
            effects.reads = regions(line)?;
        } else if line.eat_key("writes") {
            effects.writes = regions(line)?;
        } else if line.eat_word("panics") {
            effects.can_panic = true;
        } else {
            return Err(line.expected("reads=, writes= or panics"));
        }
    }
    Ok(CallDescr { abi, params, results, effects })
}

pub(super) fn format_call(descr: &CallDescr) -> String {
    let abi = name_of(&ABIS, descr.abi).expect("every convention has a name");
    let mut text = format!("{abi} ({})", scalar_names(&descr.params));
    if !descr.results.is_empty() {
        let _ = write!(text, " -> ({})", scalar_names(&descr.results));
    }
    let (effects, default) = (&descr.effects, default_effects(descr.effects.purity));
    if let Some(purity) = name_of(&PURITIES, effects.purity) {
        let _ = write!(text, " {purity}");
    }
    for (key, regions, default) in
        [("reads", &effects.reads, default.reads), ("writes", &effects.writes, default.writes)]
    {
        let _ = match regions {
            _ if *regions == default => continue,
            Regions::All => write!(text, " {key}=all"),
            Regions::Only(classes) => {
                let classes: Vec<_> = classes.iter().map(format_class).collect();
                write!(text, " {key}=[{}]", classes.join(", "))
            }
        };
    }
    if effects.can_panic {
        text.push_str(" panics");
    }
    text
}
