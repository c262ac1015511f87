//! A source file to a class and its metaclass.

use std::path::PathBuf;

use holloway::gc::{Array, Gc, GcCell};

use crate::bytecode::Index;
use crate::class::Class;
use crate::class_path::Source;
use crate::compiler::compile;
use crate::syntax::{self, Name, Side, SourceError};
use crate::universe::Universe;
use crate::value::Value;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot find the class {class}: there is no {class}.som in {searched}")]
    Missing { class: String, searched: String },
    #[error("cannot read {}: {error}", file.display())]
    Unreadable { file: PathBuf, error: std::io::Error },
    #[error("{}:{error}", file.display())]
    Source { file: PathBuf, error: SourceError },
}

/// The messages that the machine answers without a look at the receiver's class, if it can.
const IDENTITY: [&str; 8] =
    ["==", "~=", "isNil", "notNil", "ifNil:", "ifNotNil:", "ifNil:ifNotNil:", "ifNotNil:ifNil:"];

/// The class in the global of this name. If there is none, it is loaded and put there.
pub fn load(universe: Gc<Universe>, name: &str) -> Result<Gc<Class>, LoadError> {
    Loader { universe, heirs: Vec::new() }.load(name)
}

struct Loader {
    universe: Gc<Universe>,
    /// The classes that wait for their superclass.
    heirs: Vec<String>,
}

impl Loader {
    fn load(&mut self, name: &str) -> Result<Gc<Class>, LoadError> {
        let global = self.universe.symbol(name);
        if let Some(Value::Class(class)) = global.global() {
            return Ok(class);
        }
        let Source { file, bytes } = self.universe.host.class_path.find(name)?;
        let in_file = |error| LoadError::Source { file: file.clone(), error };
        let tree = syntax::parse(&bytes).map_err(in_file)?;
        if tree.name.text != name {
            let message = format!("expected the class `{name}`, found `{}`", tree.name.text);
            return Err(in_file(tree.name.position.error(message)));
        }
        self.heirs.push(name.to_owned());
        let superclass = match &tree.superclass {
            Some(Name { text, position }) if self.heirs.contains(text) => {
                return Err(in_file(position.error(format!("`{name}` inherits from itself"))));
            }
            Some(Name { text, position }) => match self.load(text) {
                Err(missing @ LoadError::Missing { .. }) => {
                    return Err(in_file(position.error(missing.to_string())));
                }
                superclass => Some(superclass?),
            },
            None => None,
        };
        let (class, metaclass) = self.define(&tree, superclass).map_err(in_file)?;
        global.set_global(Value::Class(class));
        if superclass.is_none() {
            // This must come last, as `Class` inherits from `Object`.
            metaclass.superclass.set(Some(load(self.universe, "Class")?));
        }
        Ok(class)
    }

    fn define(
        &self,
        tree: &syntax::Class,
        superclass: Option<Gc<Class>>,
    ) -> Result<(Gc<Class>, Gc<Class>), SourceError> {
        let Name { text, position } = &tree.name;
        let meta_name = Name { text: format!("{text} class"), position: *position };
        let above = superclass.and_then(|class| class.metaclass);
        let metaclass = self.side(&meta_name, &tree.class_side, above, None)?;
        Ok((self.side(&tree.name, &tree.instance_side, superclass, Some(metaclass))?, metaclass))
    }

    fn side(
        &self,
        name: &Name,
        side: &Side,
        superclass: Option<Gc<Class>>,
        metaclass: Option<Gc<Class>>,
    ) -> Result<Gc<Class>, SourceError> {
        let universe = self.universe;
        let mut field_names = superclass.map_or(Vec::new(), |class| class.field_names.clone());
        field_names.extend(side.fields.iter().map(|field| universe.symbol(field)));
        if field_names.len() > Index::MAX.into() {
            return Err(name.position.error(format!("a class may have {} fields", Index::MAX)));
        }
        let is_plain = matches!(&*name.text, "Object" | "Nil" | "Integer");
        let redefines_identity = !is_plain
            && (superclass.map_or(metaclass.is_some(), |class| class.redefines_identity)
                || side.methods.iter().any(|method| IDENTITY.contains(&&*method.selector.text)));
        if redefines_identity && !universe.has_redefined_identity.get() {
            universe.has_redefined_identity.set(true);
        }
        let own_fields = metaclass.map_or(0, |class| class.field_names.len());
        let class = Gc::lasting(Class {
            universe,
            name: universe.symbol(&name.text),
            field_names,
            fields: Array::filled((), own_fields, GcCell::new(Value::Nil)),
            redefines_identity,
            metaclass,
            superclass: GcCell::new(superclass),
            methods: GcCell::new(Array::from_slice((), &[])),
        });
        let methods = side.methods.iter().map(|method| compile(class, method));
        class.methods.set(Array::from_slice((), &methods.collect::<Result<Vec<_>, _>>()?));
        Ok(class)
    }
}
