//! The operations of optimised code that its author may want gone: calls, allocations and promotions.

use holloway_codewriter::{Codewriter, NativeCallee, Opacity, Source};
use holloway_ir::{Abi, Class, Descrs, Detail, Opcode, Operand, Trace, Value};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::provenance::{Names, is_promotion};
use crate::places::{Callee, Places};
use crate::scratch::is_local;

#[derive(Serialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub(super) enum Note {
    Call {
        at: usize,
        callee: Option<String>,
        why: &'static str,
        definition: Option<u32>,
    },
    Allocation {
        at: usize,
        r#type: Option<String>,
        escape: Escape,
        escape_at: usize,
        holder: Option<usize>,
    },
    Promotion {
        at: usize,
    },
    Forcing {
        at: usize,
    },
}

/// Why an allocation is still there.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Escape {
    /// In memory that outlives the code.
    Stored,
    /// In the memory of a local whose address is taken.
    Lent,
    /// To native code.
    Passed,
    /// To the code of a guest function.
    Handed,
    Returned,
    /// Into the next turn, other code, or a block where paths meet.
    Carried,
    /// At an index that is no constant, or with a length that is none.
    Indexed,
    /// In any other way that needs its address.
    Used,
    /// No operation needs it, but the optimiser has not left it to the exits that do.
    Kept,
}

/// The first use of an allocation that needs it to be real.
#[derive(Clone, Copy)]
enum Use {
    Escape(Escape, Value),
    /// It is stored in this other one.
    Inside(Value),
}

pub(super) fn notes(
    trace: &Trace,
    writer: &Codewriter,
    places: &Places,
    names: &mut Names,
) -> Vec<Note> {
    let (uses, reached) = (first_uses(trace, &writer.descrs), trace.reached());
    let note = |value: Value| {
        let (op, at) = (trace[value], value.index());
        match (op.opcode.class(), op.detail) {
            _ if op.deferred || !reached[at] => None,
            _ if is_guest_call(op.detail, &writer.descrs) => None,
            (_, Detail::Call(_)) => {
                let ends =
                    [trace.args(value).last(), trace.args(value).first()].into_iter().flatten();
                let callee = ends
                    .filter_map(|&end| trace.constant(end))
                    .find_map(|it| writer.callee(it.bits()));
                let why = match &callee {
                    _ if op.opcode != Opcode::Call => "conditional",
                    Some(callee) => why(callee, places),
                    None => "operation",
                };
                let definition = callee.as_ref().and_then(|it| it.definition);
                let (callee, definition) =
                    (callee.and_then(|it| it.name), definition.map(|it| names.line(it)));
                Some(Note::Call { at, callee, why, definition })
            }
            (_, Detail::New(id)) => {
                let (escape, escape_at, outermost) = escape(&uses, value);
                let holder = (outermost != value).then_some(outermost.index());
                let r#type = writer.allocated(id);
                Some(Note::Allocation { at, r#type, escape, escape_at: escape_at.index(), holder })
            }
            _ if op.opcode == Opcode::GuardNotForced => Some(Note::Forcing { at }),
            (Class::Guard, _) if is_promotion(op.provenance) => Some(Note::Promotion { at }),
            _ => None,
        }
    };
    trace.values().filter_map(note).collect()
}

fn is_guest_call(detail: Detail, descrs: &Descrs) -> bool {
    matches!(detail, Detail::Call(id) if descrs[id].abi == Abi::Compiled)
}

fn why(callee: &NativeCallee, places: &Places) -> &'static str {
    let is_too_long = |it: Source| places.lengths.contains_key(&Callee::Helper(it.function));
    match callee.opacity {
        Opacity::Unmarked => "unmarked",
        Opacity::Library => "library",
        Opacity::Toolkit => "toolkit",
        Opacity::Layout => "layout",
        Opacity::Pointer => "pointer",
        Opacity::Loop => "loop",
        Opacity::Condition => "condition",
        Opacity::Opaque => "opaque",
        Opacity::Promised => "promised",
        Opacity::Refused => "refused",
        Opacity::Portal => "portal",
        Opacity::Limit if callee.definition.is_some_and(is_too_long) => "size",
        Opacity::Limit => "depth",
        Opacity::Operator => "operator",
        Opacity::Expression => "expression",
        Opacity::Iterator => "iterator",
        Opacity::Text => "text",
    }
}

/// For each allocation, by its position.
fn first_uses(trace: &Trace, descrs: &Descrs) -> Vec<Option<Use>> {
    let (mut owners, mut uses) = (vec![None::<Value>; trace.len()], vec![None; trace.len()]);
    // A peeled loop is passed the addresses that its first turn has computed.
    let passed: FxHashMap<Value, Operand> = trace
        .label()
        .iter()
        .flat_map(|&it| trace.outputs(it).zip(trace.args(it).iter().copied()))
        .collect();
    let is_in_local = |base: Operand| {
        let base =
            base.value().and_then(|base| passed.get(&base).map_or(Some(base), |it| it.value()));
        base.is_some_and(|base| is_local(trace, base))
    };
    for at in trace.values().filter(|&at| !trace[at].deferred) {
        let (opcode, args) = (trace[at].opcode, trace.args(at));
        let owner = |position: usize| owners[args[position].value()?.index()];
        let escapes = |how| Use::Escape(how, at);
        for (position, object) in (0..args.len()).filter_map(|it| Some((it, owner(it)?))) {
            let first = match (opcode, position) {
                (Opcode::PtrAdd | Opcode::Store, 0) if args[1].is_constant() => continue,
                // That tests whether an array was too long to make.
                (Opcode::GuardNonnull, _) => continue,
                (Opcode::Store, 2) if owner(0) == Some(object) => continue,
                (Opcode::Store, 2) if is_in_local(args[0]) => escapes(Escape::Lent),
                (Opcode::Store, 2) => owner(0).map_or(escapes(Escape::Stored), Use::Inside),
                (Opcode::PtrAdd | Opcode::Store | Opcode::Load | Opcode::CopyItems, _) => {
                    escapes(Escape::Indexed)
                }
                (Opcode::Finish, _) => escapes(Escape::Returned),
                _ if is_guest_call(trace[at].detail, descrs) => escapes(Escape::Handed),
                _ if opcode.class() == Class::Call => escapes(Escape::Passed),
                _ if opcode.class() == Class::Control => escapes(Escape::Carried),
                _ => escapes(Escape::Used),
            };
            uses[object.index()].get_or_insert(first);
        }
        if opcode == Opcode::NewArray && !args[0].is_constant() {
            uses[at.index()] = Some(escapes(Escape::Indexed));
        }
        owners[at.index()] = match opcode {
            Opcode::PtrAdd => owner(0),
            _ => (opcode.class() == Class::Allocate).then_some(at),
        };
    }
    uses
}

/// An object that is stored in another escapes where that does. Gives the outermost too.
fn escape(uses: &[Option<Use>], allocation: Value) -> (Escape, Value, Value) {
    /// Objects may hold one another.
    const MAX_DEPTH: usize = 16;
    let mut object = allocation;
    for _ in 0..MAX_DEPTH {
        match uses[object.index()] {
            Some(Use::Escape(how, at)) => return (how, at, object),
            Some(Use::Inside(outer)) => object = outer,
            None => break,
        }
    }
    (Escape::Kept, allocation, object)
}
