//! The declarations of descriptors, read and written.

use std::fmt::Write;

use super::ObjectType;
use super::lexer::{Line, Parsed};
use super::literal::parse_number;
use crate::object::CLASS_OFFSET;
use crate::{
    Abi, AliasClass, CallDescr, Effects, Items, MemDescr, NewDescr, Purity, Regions, Scalar,
    Tracing, Type,
};

const ABIS: [(&str, Abi); 4] =
    [("c", Abi::C), ("c_errno", Abi::CErrno), ("packed", Abi::Packed), ("compiled", Abi::Compiled)];
const TRACINGS: [(&str, Tracing); 2] = [("traced", Tracing::Traced), ("barrier", Tracing::Barrier)];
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

/// `u8 scale=1 offset=0 class=1.2 owner=3 immutable barrier`
pub(super) fn parse_memory(line: &mut Line) -> Parsed<MemDescr> {
    let mut descr = MemDescr::plain(scalar(line)?, 1, 0, AliasClass::ANY);
    while !line.is_empty() {
        if line.eat_key("scale") {
            descr.scale = line.number("a scale")?;
        } else if line.eat_key("offset") {
            descr.offset = line.number("an offset")?;
        } else if line.eat_key("class") {
            descr.class = alias_class(line)?;
        } else if line.eat_key("owner") {
            descr.owner = line.number("the number of an owner")?;
        } else if line.eat_word("immutable") {
            descr.is_immutable = true;
        } else if let Some(tracing) = one_of(line, &TRACINGS) {
            descr.tracing = tracing;
        } else {
            return Err(
                line.expected("scale=, offset=, class=, owner=, immutable, traced or barrier")
            );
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
    if descr.owner != 0 {
        let _ = write!(text, " owner={}", descr.owner);
    }
    push_flags(&mut text, [(descr.is_immutable, "immutable")]);
    push_flags(&mut text, TRACINGS.map(|(name, tracing)| (descr.tracing == tracing, name)));
    text
}

fn push_flags<const N: usize>(text: &mut String, flags: [(bool, &str); N]) {
    for (_, name) in flags.into_iter().filter(|&(is_set, _)| is_set) {
        let _ = write!(text, " {name}");
    }
}

/// `16 header=0x40 traced=[0:u8, 8:ref] items=16 length=8 traced_items cleared special young`
pub(super) fn parse_object(line: &mut Line) -> Parsed<ObjectType> {
    let size = line.number("a size")?;
    let (header, traced, items, is_cleared, is_special) = Default::default();
    let mut descr = NewDescr { header, size, traced, items, is_cleared, is_special };
    let (mut has_class, mut stays_young) = (false, false);
    while !line.is_empty() {
        if line.eat_key("header") {
            descr.header = parse_number(line.word("a header")?, Type::I64)?.bits();
        } else if line.eat_key("traced") {
            descr.traced = line.list(["[", "]"], |line| {
                let offset = line.number("an offset")?;
                line.expect(":")?;
                Ok((offset, scalar(line)?))
            })?;
        } else if line.eat_key("items") {
            let size = line.number("the size of an item")?;
            if !line.eat_key("length") {
                return Err(line.expected("length="));
            }
            let length_offset = line.number("an offset")?;
            descr.items =
                Some(Items { size, length_offset, are_traced: line.eat_word("traced_items") });
        } else if line.eat_word("cleared") {
            descr.is_cleared = true;
        } else if line.eat_word("special") {
            descr.is_special = true;
        } else if line.eat_word("has_class") {
            has_class = true;
        } else if line.eat_word("young") {
            stays_young = true;
        } else {
            let options = "header=, traced=, items=, cleared, special, has_class or young";
            return Err(line.expected(options));
        }
    }
    let length = descr.items.map(|items| (items.length_offset, Scalar::Ref));
    // The file may be for a target with the smallest pointers.
    let end = |&(offset, scalar): &(u32, Scalar)| offset.saturating_add(scalar.size(4));
    let class = has_class.then_some((CLASS_OFFSET.cast_unsigned(), Scalar::Ref));
    if descr.traced.iter().chain(&length).chain(&class).any(|field| end(field) > size) {
        return Err(format!("a field lies past the object's {size} bytes"));
    }
    if descr.header != 0 && (has_class || stays_young) {
        return Err("`has_class` and `young` describe a header, so none can be stated".into());
    }
    Ok(ObjectType { descr, has_class, stays_young })
}

/// A type whose header the linker gave.
pub(super) fn format_type(ty: &ObjectType) -> String {
    let mut text = format_object(&NewDescr { header: 0, ..ty.descr.clone() });
    push_flags(&mut text, [(ty.has_class, "has_class"), (ty.stays_young, "young")]);
    text
}

pub(super) fn format_object(descr: &NewDescr) -> String {
    let mut text = descr.size.to_string();
    if descr.header != 0 {
        let _ = write!(text, " header={:#x}", descr.header);
    }
    if !descr.traced.is_empty() {
        let field = |(offset, scalar): &(u32, Scalar)| format!("{offset}:{}", scalar.name());
        let fields: Vec<_> = descr.traced.iter().map(field).collect();
        let _ = write!(text, " traced=[{}]", fields.join(", "));
    }
    if let Some(Items { size, length_offset, are_traced }) = descr.items {
        let _ = write!(text, " items={size} length={length_offset}");
        push_flags(&mut text, [(are_traced, "traced_items")]);
    }
    push_flags(&mut text, [(descr.is_cleared, "cleared"), (descr.is_special, "special")]);
    text
}

/// The effects of a call that states only its purity.
fn default_effects(purity: Purity) -> Effects {
    match purity {
        Purity::Impure => Effects::FOREIGN,
        Purity::LoopInvariant | Purity::Elidable => Effects { purity, ..Effects::PURE },
    }
}

/// `packed (i64, ref) -> (f64) elidable reads=[1.2] writes=[] panics`
pub(super) fn parse_call(line: &mut Line) -> Parsed<CallDescr> {
    let abi = one_of(line, &ABIS).ok_or_else(|| line.expected("c, c_errno, packed or compiled"))?;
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
        } else if line.eat_word("collects") {
            effects.can_collect = true;
        } else if line.eat_word("invalidates") {
            effects.can_invalidate = true;
        } else {
            return Err(line.expected("reads=, writes=, panics, collects or invalidates"));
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
    let Effects { can_panic, can_collect, can_invalidate, .. } = *effects;
    push_flags(
        &mut text,
        [(can_panic, "panics"), (can_collect, "collects"), (can_invalidate, "invalidates")],
    );
    text
}
