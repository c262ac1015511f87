//! A method's tree to bytecode.
//!
//! [`usage`] decides where variables live, [`generator`] and [`control`] emit the instructions, and
//! [`liveness`] finds the registers to clear.

mod control;
mod generator;
mod liveness;
mod usage;

use std::sync::Arc;

use holloway::gc::{Gc, GcCell};

use self::generator::Generator;
use self::usage::Usage;
use crate::bytecode::{Code, Fallback, Index, Kind, Label, Method, Origin, Point};
use crate::class::Class;
use crate::primitives;
use crate::syntax::{self, Body, BodyId, Literal, Name, SourceError};
use crate::universe::Universe;
use crate::value::Value;

pub fn compile(holder: Gc<Class>, tree: &Arc<syntax::Method>) -> Result<Gc<Method>, SourceError> {
    let mut unit = Unit::new(holder, tree, &[]);
    if tree.is_primitive {
        let kind = primitives::find(&holder.name.to_string(), &tree.selector.text);
        return Ok(unit.new_method(&tree.body, kind, Code::default()));
    }
    let method = Generator::method(&mut unit, &tree.body);
    unit.error.map_or(Ok(method), Err)
}

/// Compiles `original` again, without inlining the send that ends with `block`.
pub fn compile_fallback(original: &Method, block: BodyId) -> Result<Fallback, SourceError> {
    let Origin { tree, kept, fallbacks } = &original.origin;
    let kept = [kept, &[block][..]].concat();
    let mut unit = Unit::new(original.holder, tree, &kept);
    Generator::method(&mut unit, &tree.body);
    let (method, pc, point) = unit.resumption.expect("the send is still in its method");
    let fallback = Fallback { block, method, pc: pc.into(), point, next: fallbacks.get() };
    unit.error.map_or(Ok(fallback), Err)
}

/// What a method shares with its blocks while they are compiled.
struct Unit<'a> {
    universe: Gc<Universe>,
    holder: Gc<Class>,
    tree: &'a Arc<syntax::Method>,
    kept: &'a [BodyId],
    usage: Usage,
    is_in_condition: bool,
    /// Where the last of the kept sends makes its blocks.
    resumption: Option<(Gc<Method>, Label, Point)>,
    /// The first fault. Compiling goes on after it, and the result is thrown away.
    error: Option<SourceError>,
}

impl<'a> Unit<'a> {
    fn new(holder: Gc<Class>, tree: &'a Arc<syntax::Method>, kept: &'a [BodyId]) -> Unit<'a> {
        Unit {
            universe: holder.universe,
            holder,
            tree,
            kept,
            usage: Usage::of(tree, kept),
            is_in_condition: false,
            resumption: None,
            error: None,
        }
    }

    fn new_method(&self, body: &Body, kind: Kind, code: Code) -> Gc<Method> {
        let Unit { universe, holder, tree, kept, .. } = *self;
        let origin =
            Origin { tree: tree.clone(), kept: kept.to_vec(), fallbacks: GcCell::new(None) };
        let selector = universe.symbol(&tree.selector.text);
        let (arity, is_block) = (body.parameters.len(), body.id != tree.body.id);
        Gc::lasting(Method { universe, holder, selector, arity, is_block, kind, code, origin })
    }

    fn refuse(&mut self, reason: String) {
        let Name { text, position } = &self.tree.selector;
        self.error.get_or_insert(position.error(format!("the method `{text}` {reason}")));
    }

    fn is_in(&self, class: &str) -> bool {
        self.holder.name.to_string() == class
    }

    fn field(&self, name: &Name) -> Option<Index> {
        let symbol = self.universe.symbol(&name.text);
        // A field hides an inherited one of the same name.
        self.holder.field_names.iter().rposition(|&field| field == symbol).map(|i| i as Index)
    }

    fn assigned_field(&mut self, name: &Name) -> Index {
        self.field(name).unwrap_or_else(|| {
            let message = format!("cannot assign to `{}`: it is no variable or field", name.text);
            self.error.get_or_insert(name.position.error(message));
            0
        })
    }

    fn constant(&self, literal: &Literal) -> Value {
        match literal {
            Literal::Nil => Value::Nil,
            Literal::Bool(truth) => Value::Bool(*truth),
            Literal::Integer(integer) => Value::integer(integer),
            Literal::Double(double) => Value::Double(*double),
            Literal::String(text) => Value::string(text),
            Literal::Symbol(text) => Value::Symbol(self.universe.symbol(text)),
            Literal::Array(items) => Value::array(items.iter().map(|item| self.constant(item))),
        }
    }
}
