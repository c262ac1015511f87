//! The kinds of heap object that random traces work on.

use holloway_ir::Scalar;

/// Every array that a trace looks into has at least so many items.
pub const MIN_LENGTH: i64 = 4;
/// An array of so many references is past every limit of the nursery.
pub const LARGE_LENGTH: i64 = 17_000;
/// What holds the length of an array.
pub const LENGTH: Scalar = if usize::BITS == 64 { Scalar::I64 } else { Scalar::U32 };
/// Where a [`Content::Tagged`] has its payload.
pub const PAYLOAD: u32 = 8;

/// What the payload of a [`Content::Tagged`] is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tag {
    Nothing = 0,
    Node = 1,
    Number = 2,
}

/// What a field or an item holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Content {
    Number(Scalar),
    /// An address in the buffer `classes`.
    Class,
    /// An object, or null.
    Link(Kind),
    /// A byte that is a [`Tag`], and a word.
    Tagged,
}

impl Content {
    pub fn size(self) -> u32 {
        match self {
            Content::Number(scalar) => scalar.size(8),
            Content::Class | Content::Link(_) => 8,
            Content::Tagged => PAYLOAD + 8,
        }
    }

    /// The first number of its alias class. Those below 3 are the buffers'.
    pub fn number(self) -> u32 {
        match self {
            Content::Class => 3,
            Content::Tagged => 4,
            Content::Number(scalar) => 10 + scalar as u32,
            Content::Link(kind) => 20 + kind as u32,
        }
    }
}

/// A field, or the first of an array's items.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Field {
    pub name: &'static str,
    pub offset: u32,
    pub content: Content,
    pub is_mutable: bool,
}

const fn cell(name: &'static str, offset: u32, content: Content) -> Field {
    Field { name, offset, content, is_mutable: true }
}

const fn fixed(name: &'static str, offset: u32, content: Content) -> Field {
    Field { name, offset, content, is_mutable: false }
}

pub const CLASS: Field = fixed("class", 0, Content::Class);
pub const NEXT: Field = cell("next", 16, Content::Link(Kind::Node));
pub const VALUE: Field = cell("value", 24, Content::Number(Scalar::I64));

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Node,
    Pair,
    /// The collector must place it.
    Anchor,
    Nodes,
    Slots,
    /// It stays young, and so has no barrier.
    Frame,
    Shorts,
    Text,
}

impl Kind {
    pub const ALL: [Kind; 8] = {
        use Kind::*;
        [Node, Pair, Anchor, Nodes, Slots, Frame, Shorts, Text]
    };

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn fields(self) -> &'static [Field] {
        use Content::*;
        match self {
            Kind::Node => {
                &const {
                    [
                        CLASS,
                        fixed("id", 8, Number(Scalar::I32)),
                        cell("flag", 12, Number(Scalar::U8)),
                        NEXT,
                        VALUE,
                        cell("slot", 32, Tagged),
                        cell("list", 48, Link(Kind::Nodes)),
                        cell("weight", 56, Number(Scalar::F64)),
                    ]
                }
            }
            Kind::Pair => {
                &const {
                    [
                        fixed("first", 0, Link(Kind::Node)),
                        cell("frame", 8, Link(Kind::Frame)),
                        cell("text", 16, Link(Kind::Text)),
                        cell("count", 24, Number(Scalar::I16)),
                    ]
                }
            }
            Kind::Anchor => {
                &const { [cell("pair", 0, Link(Kind::Pair)), cell("slots", 8, Link(Kind::Slots))] }
            }
            Kind::Slots => &const { [fixed("shorts", 0, Link(Kind::Shorts))] },
            Kind::Frame => &const { [cell("caller", 0, Link(Kind::Frame))] },
            Kind::Nodes | Kind::Shorts | Kind::Text => &[],
        }
    }

    /// The word before the items is their count.
    pub fn items(self) -> Option<Field> {
        match self {
            Kind::Node | Kind::Pair | Kind::Anchor => None,
            Kind::Nodes => Some(cell("item", 8, Content::Link(Kind::Node))),
            Kind::Slots | Kind::Frame => Some(cell("item", 16, Content::Tagged)),
            Kind::Shorts => Some(cell("item", 8, Content::Number(Scalar::I16))),
            Kind::Text => Some(fixed("item", 8, Content::Number(Scalar::U8))),
        }
    }

    pub fn length(self) -> Option<Field> {
        self.items().map(|items| fixed("length", items.offset - 8, Content::Number(LENGTH)))
    }

    /// Every field and item of an object, with its offset.
    pub fn places(self, length: u32) -> impl Iterator<Item = (u32, Content)> {
        let items = self.items().into_iter().flat_map(move |Field { offset, content, .. }| {
            (0..length).map(move |index| (offset + index * content.size(), content))
        });
        self.fields().iter().map(|field| (field.offset, field.content)).chain(items)
    }

    /// The alias class of a field.
    pub fn class_of(self, field: Field) -> String {
        format!("{}.{}", field.content.number(), 100 * (self as u32 + 1) + field.offset)
    }

    pub fn declaration(self, is_cleared: bool) -> String {
        let traced = self.fields().iter().filter_map(|field| match field.content {
            Content::Link(_) => Some(format!("{}:ref", field.offset)),
            Content::Tagged => Some(format!("{}:u8, {}:ref", field.offset, field.offset + PAYLOAD)),
            Content::Number(_) | Content::Class => None,
        });
        let traced = traced.collect::<Vec<_>>().join(", ");
        let layout = match self.items() {
            Some(Field { offset, content, .. }) => {
                let flag = if let Content::Number(_) = content { "" } else { " traced_items" };
                format!("{offset} items={} length={}{flag}", content.size(), offset - 8)
            }
            None => self
                .fields()
                .last()
                .map(|last| last.offset + last.content.size())
                .unwrap()
                .to_string(),
        };
        let flag = match self {
            Kind::Node => " has_class",
            Kind::Anchor => " special",
            Kind::Frame => " young",
            _ => "",
        };
        let cleared = if is_cleared { " cleared" } else { "" };
        format!("object {} = {layout} traced=[{traced}]{flag}{cleared}", self.name())
    }

    /// The name of one of its two instances. Of a kind that can be old, the second is.
    pub fn instance(self, is_second: bool) -> String {
        format!("{}{}", self.name(), u8::from(is_second))
    }
}
