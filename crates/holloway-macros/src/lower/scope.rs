//! Resolves the names of locals and labels.

use holloway_syntax::{LabelId, Local, LocalId};
use proc_macro2::{Ident, Span};
use syn::Lifetime;
use syn::ext::IdentExt;

#[derive(Clone, Default)]
pub struct Scope {
    locals: Vec<Local>,
    visible: Vec<(Ident, LocalId)>,
    labels: u32,
    targets: Vec<Target>,
}

/// Something that `break` can leave.
#[derive(Clone)]
struct Target {
    name: Option<Lifetime>,
    id: LabelId,
    is_loop: bool,
}

/// A point to [`Scope::restore`].
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

/// Whether two identifiers name the same local. Equal names differ when only one of them was
/// written inside a `macro_rules!`; stable Rust shows that only in a span's debug form, `#N …`.
pub fn same_name(a: &Ident, b: &Ident) -> bool {
    let hygiene = |ident: &Ident| {
        let text = format!("{:?}", ident.span());
        text.starts_with('#').then(|| text.split(' ').next().map(str::to_owned))
    };
    a.unraw() == b.unraw() && (a == "self" || hygiene(a) == hygiene(b))
}

/// A local's name in the copy, where `self` is an ordinary variable.
pub fn copied_name(name: &Ident) -> Ident {
    if name == "self" { Ident::new("__self", Span::call_site()) } else { name.clone() }
}

impl Scope {
    pub fn mark(&self) -> Mark {
        Mark(self.visible.len(), self.targets.len())
    }

    pub fn restore(&mut self, Mark(visible, targets): Mark) {
        self.visible.truncate(visible);
        self.targets.truncate(targets);
    }

    pub fn declare(&mut self, name: &Ident, mutable: bool) -> LocalId {
        let id = LocalId(self.locals.len() as u32);
        self.locals.push(Local { name: name.to_string(), mutable });
        self.visible.push((name.clone(), id));
        id
    }

    /// The local that `name` means, among those declared since `mark`.
    pub fn find_since(&self, mark: Mark, name: &Ident) -> Option<LocalId> {
        self.visible[mark.0..]
            .iter()
            .rev()
            .find(|(known, _)| same_name(known, name))
            .map(|(_, id)| *id)
    }

    pub fn find(&self, name: &Ident) -> Option<LocalId> {
        self.find_since(Mark(0, 0), name)
    }

    pub fn take_locals(&mut self) -> Vec<Local> {
        std::mem::take(&mut self.locals)
    }

    pub fn open(&mut self, label: &Option<syn::Label>, is_loop: bool) -> LabelId {
        let id = LabelId(self.labels);
        self.labels += 1;
        self.targets.push(Target {
            name: label.as_ref().map(|label| label.name.clone()),
            id,
            is_loop,
        });
        id
    }

    pub fn target(&self, label: &Option<Lifetime>) -> Option<LabelId> {
        let meant = |target: &&Target| match label {
            Some(label) => {
                target.name.as_ref().is_some_and(|name| same_name(&name.ident, &label.ident))
            }
            None => target.is_loop,
        };
        self.targets.iter().rev().find(meant).map(|target| target.id)
    }
}
