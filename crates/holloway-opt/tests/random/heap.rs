//! A simulated managed heap, which checks that a collector could trace it.
//!
//! It holds strings of bytes, and *nodes*, whose fields are the constants below. A slot is a tag and a
//! payload. Two heaps are compared by their shapes, since the optimiser changes the order of allocation.

use holloway_ir::object::HEADER_BYTES;
use holloway_ir::{Items, NewDescr, Scalar};

use crate::host::wrap;

pub const CLASS: i32 = 0;
/// A reference to a node, or null.
pub const NEXT: i32 = 8;
pub const COUNT: i32 = 16;
/// An immutable integer.
pub const SERIAL: i32 = 24;
/// The count of slots, which is at least [`MIN_SLOTS`].
pub const LENGTH: i32 = 32;
pub const SLOTS: i32 = 40;
pub const MIN_SLOTS: i64 = 3;
pub const SLOT_SIZE: u32 = 16;
pub const PAYLOAD: i32 = 8;
/// The tag of a slot whose payload the collector follows. A new slot has it.
pub const NODE_TAG: i64 = 0;
/// Where a string has its bytes, after its length.
pub const TEXT: i32 = 8;

/// The nodes that exist before a trace runs.
pub const OLD_NODES: u64 = 3;
/// The length of the string that does.
pub const OLD_LENGTH: i64 = 12;
pub const CLASSES: [u64; 2] = [0x7700, 0x7800];
pub const NODE_HEADERS: [u64; 2] = [0x101, 0x201];

const START: u64 = wrap(0x6b6b_9600_0000);
const SPACING: u64 = 1 << if usize::BITS == 64 { 20 } else { 12 };

pub const fn address_of(number: u64) -> u64 {
    START + number * SPACING + HEADER_BYTES as u64
}

/// The number of the object that an address lies in, and how far from its header.
fn locate(address: u64) -> Option<(usize, usize)> {
    let offset = address.checked_sub(START).filter(|&offset| offset / SPACING < 1 << 12)?;
    Some(((offset / SPACING) as usize, (offset % SPACING) as usize))
}

pub fn node_descr(is_array: bool) -> NewDescr {
    let items = Items { size: SLOT_SIZE, length_offset: LENGTH as u32, are_traced: true };
    NewDescr {
        header: NODE_HEADERS[usize::from(is_array)],
        size: SLOTS as u32 + if is_array { 0 } else { MIN_SLOTS as u32 * SLOT_SIZE },
        traced: vec![(NEXT as u32, Scalar::Ref)],
        items: is_array.then_some(items),
        is_cleared: true,
        is_special: false,
    }
}

pub fn string_descr() -> NewDescr {
    let items = Some(Items { size: 1, length_offset: 0, are_traced: false });
    NewDescr { header: 0x300, size: TEXT as u32, traced: Vec::new(), items, ..node_descr(true) }
}

#[derive(Clone)]
struct Object {
    /// From the header on.
    bytes: Vec<u8>,
    /// The payloads that a collection passed over, and that have not been stored since.
    stale: Vec<usize>,
}

impl Object {
    fn word(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.bytes[offset..][..8].try_into().expect("it is one word"))
    }
}

#[derive(Clone)]
pub struct Heap(Vec<Object>);

impl Default for Heap {
    fn default() -> Heap {
        let mut heap = Heap(Vec::new());
        for number in 0..OLD_NODES {
            let node = heap.allocate(&node_descr(true), MIN_SLOTS as u64);
            let next = address_of((number + 1) % OLD_NODES);
            let fields =
                [(CLASS, CLASSES[0]), (NEXT, next), (SERIAL, number), (SLOTS + PAYLOAD, next)];
            fields.into_iter().for_each(|(offset, word)| heap.set_word(node + offset as u64, word));
        }
        let string = heap.allocate(&string_descr(), OLD_LENGTH as u64) + TEXT as u64;
        (string..).zip(b"hollow lanes").for_each(|(address, &byte)| heap.set_byte(address, byte));
        heap
    }
}

impl Heap {
    pub fn contains(address: u64) -> bool {
        locate(address).is_some()
    }

    pub fn byte(&self, address: u64) -> u8 {
        let (number, offset) = locate(address).expect("the address is in the heap");
        self.0[number].bytes[offset]
    }

    pub fn set_byte(&mut self, address: u64, byte: u8) {
        let (number, offset) = locate(address).expect("the address is in the heap");
        self.0[number].bytes[offset] = byte;
        self.0[number].stale.retain(|&stale| stale != offset);
    }

    fn set_word(&mut self, address: u64, word: u64) {
        (address..)
            .zip(word.to_le_bytes())
            .for_each(|(address, byte)| self.set_byte(address, byte));
    }

    pub fn allocate(&mut self, descr: &NewDescr, length: u64) -> u64 {
        let Some(size) = descr.bytes(length).filter(|&size| size < SPACING) else { return 0 };
        let payload = address_of(self.0.len() as u64);
        self.0.push(Object { bytes: vec![0; size as usize], stale: Vec::new() });
        self.set_word(payload - u64::from(HEADER_BYTES), descr.header);
        descr
            .items
            .inspect(|items| self.set_word(payload + u64::from(items.length_offset), length));
        payload
    }

    /// Checks that each slot that is tagged as a node holds one, and that it was kept up to date.
    pub fn collect(&mut self) {
        for node in self.0.iter_mut().filter(|object| NODE_HEADERS.contains(&object.word(0))) {
            let first = HEADER_BYTES as usize + SLOTS as usize;
            for slot in (first..node.bytes.len()).step_by(SLOT_SIZE as usize) {
                let payload = slot + PAYLOAD as usize;
                let is_node = Heap::contains(node.word(payload));
                if i64::from(node.bytes[slot]) == NODE_TAG {
                    assert!(is_node || node.word(payload) == 0, "a number is tagged as a node");
                    assert!(!node.stale.contains(&payload), "a node has moved unnoticed");
                } else if is_node && !node.stale.contains(&payload) {
                    node.stale.push(payload);
                }
            }
        }
    }

    /// These words and all that they or the old objects lead to, with each object renamed by the order in
    /// which it is met.
    pub fn shape(&self, words: &[u64]) -> Vec<u64> {
        let mut met: Vec<usize> = (0..=OLD_NODES as usize).collect();
        let rename = |met: &mut Vec<usize>, word| {
            let Some((number, offset)) = locate(word) else { return word };
            let position = met.iter().position(|&other| other == number).unwrap_or_else(|| {
                met.push(number);
                met.len() - 1
            });
            START + position as u64 * SPACING + offset as u64
        };
        let mut shape: Vec<u64> = words.iter().map(|&word| rename(&mut met, word)).collect();
        let mut visited = 0;
        while let Some(object) = met.get(visited).map(|&number| &self.0[number]) {
            let offsets = (0..object.bytes.len()).step_by(8);
            shape.extend(offsets.map(|offset| rename(&mut met, object.word(offset))));
            visited += 1;
        }
        shape
    }
}
