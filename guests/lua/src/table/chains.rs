//! Entries in the order of their coming, each chained to the others of its bucket.
//!
//! An entry keeps its position until all are copied to larger chains, so a traversal is a count.

use std::cell::Cell;

use holloway::gc::{Array, Trace};
use holloway::{Jit, jit};

use super::ABSENT;
use crate::value::Value;

const MIN_ROOM: usize = 4;
const BUCKETS_PER_ENTRY: usize = 2;

#[derive(Clone, Jit, Trace)]
pub struct Link<E> {
    pub entry: E,
    pub hash: Cell<u32>,
    next: Cell<u32>,
}

#[derive(Jit, Trace)]
pub struct Index {
    buckets: Array<Cell<u32>>,
    used: Cell<usize>,
}

#[jit]
impl Index {
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used.get()
    }
}

impl Index {
    fn new(room: usize) -> Index {
        let buckets =
            Array::filled((), (room * BUCKETS_PER_ENTRY).max(1), Cell::new(ABSENT as u32));
        Index { buckets, used: Cell::new(0) }
    }

    #[inline(always)]
    fn bucket(&self, hash: u32) -> &Cell<u32> {
        &self.buckets[hash as usize & (self.buckets.len() - 1)]
    }

    /// The position of the entry with this hash that is sought, or [`ABSENT`].
    #[inline(always)]
    pub fn find<E>(&self, links: &[Link<E>], hash: u32, is_sought: impl Fn(&E) -> bool) -> usize {
        let mut position = self.bucket(hash).get() as usize;
        while let Some(link) = links.get(position) {
            if link.hash.get() == hash && is_sought(&link.entry) {
                break;
            }
            position = link.next.get() as usize;
        }
        position
    }

    /// Takes the next entry into use. There must be one.
    #[inline(always)]
    pub fn push<'a, E>(&self, links: &'a [Link<E>], hash: u32) -> &'a E {
        let position = self.used.replace(self.used.get() + 1);
        let link = &links[position];
        link.hash.set(hash);
        link.next.set(self.bucket(hash).replace(position as u32));
        &link.entry
    }
}

/// Chains of `room` vacant entries, which is 0 or a power of two.
pub fn new<E: Trace + Clone, H: Trace>(
    room: usize,
    vacant: E,
    head: impl FnOnce(Index) -> H,
) -> Array<Link<E>, H> {
    let link = Link { entry: vacant, hash: Cell::new(0), next: Cell::new(0) };
    Array::filled(head(Index::new(room)), room, link)
}

/// Room for so many entries, with enough to spare that keys which come and go seldom fill it.
pub fn room_for(count: usize) -> usize {
    (count + count / 4).next_power_of_two().max(MIN_ROOM)
}

/// The hash of a normalised key. No two live objects share one.
#[inline(always)]
pub fn hash_of(key: Value) -> u64 {
    match key {
        Value::Int(int) => mix(int as u64),
        Value::Str(text) => text.hash_code() as u64 ^ (text.len() as u64) << 32,
        Value::Table(table) => table.identity(),
        Value::Float(float) => mix(float.to_bits()),
        Value::Bool(truth) => truth.into(),
        Value::LightUserData(address) => mix(address),
        _ => key.identity().unwrap_or(0),
    }
}

#[inline(always)]
fn mix(bits: u64) -> u64 {
    let product = u128::from(bits) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
