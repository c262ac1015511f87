//! Owning containers, and the standard types that only native code looks into.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::io;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, atomic};

use holloway_codewriter::reflect::{GrowableLayout, Leaves, Shape, Words};

use super::{Flag, Jit, Pointee, as_bytes, describe, put, take};
use crate::Frozen;

/// A value that only native code looks into.
#[repr(transparent)]
pub struct Opaque<T>(pub T);

/// Finds the words of a vector by looking at an empty one. Rust does not promise their order.
fn growable<V>(
    sample: V,
    address: usize,
    capacity: usize,
    slice: fn() -> holloway_codewriter::reflect::TypeInfo,
) -> Shape {
    const WORD: usize = size_of::<usize>();
    // SAFETY: it is read only if it is three words, and a vector's are all initialised.
    let words = (size_of::<V>() == 3 * WORD)
        .then(|| unsafe { std::mem::transmute_copy::<V, [usize; 3]>(&sample) });
    let offset = |wanted| Some(words?.iter().position(|&word| word == wanted)? * WORD);
    match (offset(address), offset(0), offset(capacity)) {
        (Some(pointer), Some(length), Some(capacity)) => {
            Shape::Growable(slice, GrowableLayout { pointer, length, capacity })
        }
        _ => Shape::Opaque(vec![slice]),
    }
}

fn vector<T: Jit>() -> Shape {
    let sample = Vec::<T>::with_capacity(1);
    let (address, capacity) = (sample.as_ptr().addr(), sample.capacity());
    growable(sample, address, capacity, <[T]>::describe)
}

fn string() -> Shape {
    let sample = String::with_capacity(1);
    let (address, capacity) = (sample.as_ptr().addr(), sample.capacity());
    growable(sample, address, capacity, str::describe)
}

unsafe extern "C" fn content<P: Jit + Deref<Target: Pointee>>(words: *mut u64) -> u32 {
    // SAFETY: the graph passes the address of a `P`, with room for a reference.
    unsafe { put::<&P::Target>(take::<&P>(words), words) };
    0
}

as_bytes! {
    [T] Opaque<T>, false, Shape::Opaque(Vec::new());
    [T: Jit] Frozen<T>, false, Shape::Frozen(describe::<T>, std::mem::offset_of!(Self, value));
    [T: Jit] Vec<T>, true, vector::<T>();
    [] String, true, string();
    [T: Pointee + ?Sized] Rc<T>, true, Shape::Counted(T::describe, content::<Self>);
    [T: Pointee + ?Sized] Arc<T>, true, Shape::Counted(T::describe, content::<Self>);
    [T: Jit] VecDeque<T>, true, Shape::Opaque(vec![describe::<T>]);
    [K, V: Jit, S] HashMap<K, V, S>, true, Shape::Opaque(vec![describe::<V>]);
    [K, V: Jit] BTreeMap<K, V>, true, Shape::Opaque(vec![describe::<V>]);
}

macro_rules! opaque {
    ($($drops:literal: $([$($generics:tt)*] $ty:ty),*;)*) => {
        as_bytes! { $($([$($generics)*] $ty, $drops, Shape::Opaque(Vec::new());)*)* }
    };
}

opaque! {
    true: [T, S] HashSet<T, S>, [T] BTreeSet<T>, [] io::Error, [] std::fs::File, [] std::path::PathBuf,
        [W: io::Write] io::BufWriter<W>, [R] io::BufReader<R>, [] io::StdinLock<'_>, [] io::StdoutLock<'_>;
    false: [T] RefCell<T>, [T] OnceCell<T>, [T] std::sync::Mutex<T>, [T] std::sync::OnceLock<T>,
        [T: 'static] std::thread::LocalKey<T>, [T] std::ops::RangeInclusive<T>, [] io::Stdin, [] io::Stdout, [] io::Stderr,
        [] atomic::AtomicBool, [] atomic::AtomicU32, [] atomic::AtomicU64, [] atomic::AtomicI64, [] atomic::AtomicUsize,
        [] std::num::ParseIntError, [] std::num::ParseFloatError;
}

macro_rules! opaque_and_copy {
    ($($ty:ty),*) => { as_bytes! { $([] $ty, false, Shape::Opaque(Vec::new()), COPY;)* } };
}

opaque_and_copy! {
    atomic::Ordering, io::ErrorKind, std::fmt::Error, std::time::Duration, std::time::Instant,
    std::num::TryFromIntError, std::convert::Infallible
}

// SAFETY: it is `#[repr(i8)]`, and its one leaf is its tag.
unsafe impl Jit for std::cmp::Ordering {
    const LEAVES: Leaves = Leaves::TAG;
    const IS_ALWAYS_INLINE: bool = true;
    type Drops = Flag<false>;

    fn shape() -> Shape {
        let variant = |(name, tag)| holloway_codewriter::reflect::VariantInfo {
            name,
            tag,
            fields: Vec::new(),
        };
        let variants = [("Less", -1), ("Equal", 0), ("Greater", 1)].map(variant).into();
        Shape::Enum { variants, layout: super::tagged_layout::<i8>(), standard: None }
    }

    unsafe fn split_leaves(&self, words: &mut Words) {
        words.put_tag(*self as isize);
    }

    unsafe fn join(words: &mut Words) -> Self {
        words.take_tag().cmp(&0)
    }
}
