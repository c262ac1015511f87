//! The reachable heap, in a form that does not depend on where its objects lie.
//!
//! Objects are numbered in the order in which a walk from the roots meets them. So two heaps give equal
//! graphs exactly if they are isomorphic.

use std::collections::HashMap;

use holloway_backend::NativeHost;
use holloway_ir::eval::Host;
use holloway_ir::object::HEADER_BYTES;
use holloway_ir::text::{Module, SymbolKind};
use holloway_ir::{Const, Kind as Sort, Scalar, Type};

use crate::kinds::{Content, Kind, LENGTH, MIN_LENGTH, PAYLOAD, Tag};

/// A value, as far as a trace defines it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Seen {
    Bits(u64),
    Nan,
    Inside { object: usize, offset: u64 },
}

#[derive(PartialEq, Debug)]
pub struct Object {
    kind: Kind,
    length: u32,
    /// All that is not zero, by offset.
    contents: Vec<(u32, Seen)>,
}

#[derive(PartialEq, Debug)]
pub struct Graph {
    pub values: Vec<Seen>,
    pub objects: Vec<Object>,
}

pub fn address_of(module: &Module, name: &str) -> Option<u64> {
    module.symbols.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.address)
}

/// The kind, the address and the length of each instance.
fn instances(module: &Module) -> impl Iterator<Item = (Kind, u64, u32)> {
    module.symbols.iter().filter_map(|symbol| {
        let SymbolKind::Instance(instance) = symbol.kind else { return None };
        let kind = Kind::ALL.into_iter().find(|kind| {
            [false, true].into_iter().any(|is_second| kind.instance(is_second) == symbol.name)
        });
        Some((kind.unwrap(), symbol.address, instance.length as u32))
    })
}

/// Links the instances of a file to one another, and gives whether it has any. Long arrays are filled
/// only at the start.
pub fn populate(module: &Module) -> bool {
    // SAFETY: the stores are to the fields of live objects.
    let mut host = unsafe { NativeHost::new() };
    let mut rng = fastrand::Rng::with_seed(0);
    for (kind, object, length) in instances(module) {
        for (offset, content) in kind.places(length.min(2 * MIN_LENGTH as u32)) {
            let mut address = object + u64::from(offset);
            let (scalar, word) = match content {
                Content::Number(scalar) => (scalar, rng.u64(..1 << 62)),
                Content::Class => (Scalar::Ref, address_of(module, "classes").unwrap()),
                Content::Link(to) => {
                    (Scalar::Ref, address_of(module, &to.instance(rng.bool())).unwrap())
                }
                Content::Tagged => {
                    host.store(address, Scalar::U8, Tag::Node as u64);
                    address += u64::from(PAYLOAD);
                    (Scalar::Ref, address_of(module, &Kind::Node.instance(rng.bool())).unwrap())
                }
            };
            host.store(address, scalar, word);
            host.remember(address, 1);
        }
    }
    instances(module).next().is_some()
}

struct Walk {
    host: NativeHost,
    headers: Vec<(u64, Kind)>,
    numbers: HashMap<u64, usize>,
    met: Vec<(u64, Kind)>,
}

/// Walks from some values, and then from the instances.
pub fn graph(module: &Module, values: &[Const]) -> Graph {
    let header = |kind: Kind| Some((address_of(module, &kind.name())?, kind));
    let mut walk = Walk {
        // SAFETY: in a sound heap the walk reads only live objects. In another it may end the process,
        // which is there for that.
        host: unsafe { NativeHost::new() },
        headers: Kind::ALL.into_iter().filter_map(header).collect(),
        numbers: HashMap::new(),
        met: Vec::new(),
    };
    let values = values.iter().map(|&value| walk.value(value)).collect();
    let instances: Vec<Seen> = instances(module).map(|(kind, at, _)| walk.link(at, kind)).collect();
    let mut objects = Vec::new();
    while let Some(&(address, kind)) = walk.met.get(objects.len()) {
        objects.push(walk.object(address, kind));
    }
    Graph { values: [values, instances].concat(), objects }
}

impl Walk {
    fn kind_at(&mut self, payload: u64) -> Option<Kind> {
        let word = self.host.load(payload - u64::from(HEADER_BYTES), Scalar::Ref);
        self.headers.iter().find(|&&(header, _)| header == word).map(|&(_, kind)| kind)
    }

    fn meet(&mut self, payload: u64, kind: Kind, offset: u64) -> Seen {
        let object = *self.numbers.entry(payload).or_insert_with(|| {
            self.met.push((payload, kind));
            self.met.len() - 1
        });
        Seen::Inside { object, offset }
    }

    fn value(&mut self, value: Const) -> Seen {
        let bits = value.bits();
        if value.ty().kind() == Sort::Float && value.to_f64().is_nan() {
            return Seen::Nan;
        }
        if value.ty() != Type::Ref
            || self.headers.is_empty()
            || !holloway_gc::contains(bits as usize)
        {
            return Seen::Bits(bits);
        }
        // No field ever holds a header, so the nearest one below is this object's.
        let mut payloads = (0..).map(|words| (bits & !7) - 8 * words);
        let (payload, kind) = payloads.find_map(|at| Some((at, self.kind_at(at)?))).unwrap();
        self.meet(payload, kind, bits - payload)
    }

    fn link(&mut self, address: u64, kind: Kind) -> Seen {
        if address == 0 {
            return Seen::Bits(0);
        }
        let is_sound =
            holloway_gc::contains(address as usize) && self.kind_at(address) == Some(kind);
        assert!(is_sound, "a link to a {kind:?} dangles: {address:#x}");
        self.meet(address, kind, 0)
    }

    fn object(&mut self, payload: u64, kind: Kind) -> Object {
        let at = |offset: u32| payload + u64::from(offset);
        let length = kind.length().map_or(0, |field| self.host.load(at(field.offset), LENGTH));
        let mut object = Object { kind, length: length.try_into().unwrap(), contents: Vec::new() };
        let mut note = |offset, seen| {
            if seen != Seen::Bits(0) {
                object.contents.push((offset, seen));
            }
        };
        for (mut offset, mut content) in kind.places(length as u32) {
            if content == Content::Tagged {
                let tag = self.host.load(at(offset), Scalar::U8);
                note(offset, Seen::Bits(tag));
                offset += PAYLOAD;
                content = match tag {
                    _ if tag == Tag::Node as u64 => Content::Link(Kind::Node),
                    _ if tag == Tag::Number as u64 => Content::Number(Scalar::I64),
                    _ => continue,
                };
            }
            let scalar = if let Content::Number(scalar) = content { scalar } else { Scalar::Ref };
            let word = self.host.load(at(offset), scalar);
            note(
                offset,
                if let Content::Link(kind) = content {
                    self.link(word, kind)
                } else {
                    Seen::Bits(word)
                },
            );
        }
        object
    }
}
