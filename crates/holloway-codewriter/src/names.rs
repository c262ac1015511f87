//! What the log needs to speak of jitcode in its author's terms: lines, callees and types.

use holloway_ir::NewId;
use holloway_syntax::Treatment;
use rustc_hash::FxHashMap;

use crate::reflect::Native;
use crate::types::{Kind, Ty};
use crate::{Codewriter, FunctionId};

/// A line of a marked function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Source {
    /// The function, which knows its file.
    pub function: FunctionId,
    /// The line in that file.
    pub line: u32,
}

/// What a native site calls.
pub(crate) enum Called {
    Marked(FunctionId),
    /// With the type of its result.
    Path(&'static str, Ty),
    Method(Ty, String),
    Pointer,
    /// It reads or writes a value of this type.
    Move(Ty),
    /// With the type of its left operand.
    Operator(Ty),
    Outlined,
    Step,
    Text,
}

#[derive(Default)]
pub(crate) struct Names {
    /// By the site's target, which is the last operand of a call of it. A type's own shim and a helper have none, and come first.
    calls: FxHashMap<u64, Called>,
    pub types: FxHashMap<NewId, Ty>,
}

impl Names {
    pub fn note(&mut self, address: u64, called: Called) {
        self.calls.insert(address, called);
    }

    pub fn note_call(&mut self, site: Native, called: Called) {
        self.note(site.target as u64, called);
    }
}

/// Why a trace calls some native code, and does not inline it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Opacity {
    /// It has no `#[jit]`.
    Unmarked,
    /// It belongs to Rust's library.
    Library,
    /// It is a slow part of Holloway's.
    Toolkit,
    /// It moves an enum whose layout only rustc knows. The name is the enum's.
    Layout,
    /// It is reached by a pointer, and is no marked function.
    Pointer,
    /// It is an operator whose `impl` is not marked. The name is its operand's type.
    Operator,
    /// It is a macro, or an expression with a closure or an iterator.
    Expression,
    /// It is the `next` of an iterator that is not counted through.
    Iterator,
    /// It compares text.
    Text,
    /// It has a loop.
    Loop,
    /// Its `look_inside_if` did not hold.
    Condition,
    /// It is `dont_look_inside`.
    Opaque,
    /// It is `read_only`, `loop_invariant` or `elidable`.
    Promised,
    /// It has no graph.
    Refused,
    /// It is a portal.
    Portal,
    /// It would be inlined, had it not proved too long or been called too deep.
    Limit,
}

/// A function that compiled code calls.
pub struct NativeCallee {
    /// Its name or path, if it has one.
    pub name: Option<String>,
    /// Why it was not inlined.
    pub opacity: Opacity,
    /// Where it starts, if it is marked and is the guest's.
    pub definition: Option<Source>,
}

/// That of an unmarked function with this path, or of a method of this type.
fn opacity_of(name: &str) -> Opacity {
    let name = name.trim_start_matches(['<', '&', '*', '[']).trim_start_matches("mut ");
    match name.split_once("::") {
        None | Some(("core" | "alloc" | "std", _)) => Opacity::Library,
        Some(("holloway" | "holloway_gc", _)) => Opacity::Toolkit,
        Some(_) => Opacity::Unmarked,
    }
}

impl Codewriter {
    /// What a call with this target or shim calls, if that is known.
    pub fn callee(&self, target: u64) -> Option<NativeCallee> {
        let nameless = |opacity| Some(NativeCallee { name: None, opacity, definition: None });
        let (name, opacity, subject) = match self.names.calls.get(&target)? {
            &Called::Marked(id) => return Some(self.marked_callee(id)),
            Called::Pointer => return nameless(Opacity::Pointer),
            Called::Outlined => return nameless(Opacity::Expression),
            Called::Step => return nameless(Opacity::Iterator),
            Called::Text => return nameless(Opacity::Text),
            &Called::Operator(ty) => (self.types.name(ty), Opacity::Operator, ty),
            &Called::Path(path, result) => (path.into(), opacity_of(path), result),
            &Called::Method(ty, ref name) => {
                let receiver = self.types.name(ty);
                (format!("{receiver}::{name}"), opacity_of(&receiver), ty)
            }
            &Called::Move(ty) => (self.types.name(self.hidden_enum(ty)?), Opacity::Layout, ty),
        };
        let (name, opacity) = match self.hidden_enum(subject) {
            Some(hidden) if opacity == Opacity::Toolkit => {
                (self.types.name(hidden), Opacity::Layout)
            }
            _ => (name, opacity),
        };
        Some(NativeCallee { name: Some(name), opacity, definition: None })
    }

    /// An enum without a `repr` in a value, or in the heap object that the value is.
    fn hidden_enum(&self, ty: Ty) -> Option<Ty> {
        let contents = match self.types.kind(ty) {
            Kind::Managed(content, _) => vec![content],
            Kind::ManagedArray(array) => vec![array.head, array.slice],
            _ => vec![ty],
        };
        let mut parts = contents.into_iter().flat_map(|content| self.types.parts(content, false));
        parts.find(|&part| matches!(self.types.kind(part), Kind::Enum(data) if !self.types.has_known_layout(&data)))
    }

    fn marked_callee(&self, id: FunctionId) -> NativeCallee {
        let (function, tree) = (&self[id], &self[id].tree);
        let opacity = match tree.treatment {
            _ if tree.is_library => Opacity::Toolkit,
            _ if tree.portal.is_some() => Opacity::Portal,
            _ if function.is_refused() => Opacity::Refused,
            _ if tree.look_inside_if.is_some() => Opacity::Condition,
            Treatment::Opaque => Opacity::Opaque,
            Treatment::ReadOnly | Treatment::LoopInvariant | Treatment::Elidable => {
                Opacity::Promised
            }
            _ if function.is_inlined() => Opacity::Limit,
            _ => Opacity::Loop,
        };
        let definition = (!tree.is_library).then_some(Source { function: id, line: tree.line });
        NativeCallee { name: Some(function.path()), opacity, definition }
    }

    /// The type that an allocation makes.
    pub fn allocated(&self, new: NewId) -> Option<String> {
        self.names.types.get(&new).map(|&ty| self.types.name(ty))
    }
}
