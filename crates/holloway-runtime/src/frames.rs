//! Guest frames at the edges of traces.
//!
//! A trace takes a portal's frame as its scalars, and passes it on the same way. Inside, the frame is an
//! allocation like any other, which the optimiser removes. Tags are not passed: each mix of variants in
//! the slots, its *shape*, has code of its own.

use std::rc::Rc;

use holloway_codewriter::{FrameLayout, Part};
use holloway_ir::eval::Host;
use holloway_ir::{Descrs, MemId, Type};
use smallvec::SmallVec;

use crate::machine::host;

/// A longer frame stays in memory.
const MAX_SLOTS: u64 = 256;

/// A frame's length, and the position of each variant in it. It is empty for a frame that stays in memory.
pub(crate) type Shape = SmallVec<[u16; 24]>;

/// One scalar of a frame.
pub(crate) struct FrameWord {
    pub descr: MemId,
    pub index: u64,
    pub ty: Type,
    /// Its value, if it is a tag and so part of the shape.
    pub tag: Option<u64>,
}

/// The scalars of the frames of one shape.
pub(crate) struct OpenFrame {
    pub layout: Rc<FrameLayout>,
    pub length: u64,
    pub words: Vec<FrameWord>,
}

fn read(descrs: &Descrs, descr: MemId, frame: u64, index: u64) -> u64 {
    host().load(descrs[descr].address(frame, index), descrs[descr].scalar)
}

/// Visits each scalar of a real frame, with its slot and, for a tag, the position of its variant.
fn walk(
    layout: &FrameLayout,
    descrs: &Descrs,
    frame: u64,
    visit: &mut impl FnMut(&Part, u64, Option<usize>),
) {
    fn each(
        parts: &[Part],
        at @ (descrs, frame, index): (&Descrs, u64, u64),
        visit: &mut impl FnMut(&Part, u64, Option<usize>),
    ) {
        for part in parts {
            let variant = (!part.variants.is_empty()).then(|| {
                let tag = read(descrs, part.descr, frame, index);
                part.variants.iter().position(|variant| variant.0 == tag).expect("a tag is valid")
            });
            visit(part, index, variant);
            if let Some(variant) = variant {
                each(&part.variants[variant].1, at, visit);
            }
        }
    }
    each(&layout.head, (descrs, frame, 0), visit);
    for index in 0..read(descrs, layout.length, frame, 0) {
        each(&layout.slot, (descrs, frame, index), visit);
    }
}

pub(crate) fn shape(layout: &FrameLayout, descrs: &Descrs, frame: u64) -> Shape {
    let (mut shape, length) = (Shape::new(), read(descrs, layout.length, frame, 0));
    if length <= MAX_SLOTS && descrs[layout.new].is_sure(length) {
        shape.push(length as u16);
        walk(layout, descrs, frame, &mut |_, _, variant| {
            variant.into_iter().for_each(|variant| shape.push(variant as u16));
        });
    }
    shape
}

impl OpenFrame {
    /// For the frames that have the shape of this one.
    pub fn like(layout: &Rc<FrameLayout>, descrs: &Descrs, frame: u64) -> OpenFrame {
        let mut words = Vec::new();
        walk(layout, descrs, frame, &mut |part, index, variant| {
            let tag = variant.map(|variant| part.variants[variant].0);
            words.push(FrameWord { descr: part.descr, index, ty: part.ty, tag });
        });
        OpenFrame { layout: layout.clone(), length: read(descrs, layout.length, frame, 0), words }
    }

    /// The scalars that traces pass.
    pub fn payloads(&self) -> impl Iterator<Item = &FrameWord> {
        self.words.iter().filter(|word| word.tag.is_none())
    }

    /// The payloads of a real frame.
    pub fn take_apart(&self, descrs: &Descrs, frame: u64) -> impl Iterator<Item = u64> {
        self.payloads()
            .map(move |word| word.ty.canonical(read(descrs, word.descr, frame, word.index)))
    }

    /// A real frame with these payloads.
    pub fn put_together(&self, descrs: &Descrs, mut payloads: impl Iterator<Item = u64>) -> u64 {
        let frame = host().allocate(&descrs[self.layout.new], self.length);
        for word in &self.words {
            let bits =
                word.tag.or_else(|| payloads.next()).expect("there is a word for each payload");
            let descr = &descrs[word.descr];
            host().store(descr.address(frame, word.index), descr.scalar, bits);
        }
        frame
    }
}
