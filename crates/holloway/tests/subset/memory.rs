//! Values in memory: fields, slices, vectors, text, boxes, cells, statics and raw pointers.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use holloway::{Jit, jit};

#[derive(Default, Debug, Jit)]
struct Scalars {
    signed: (i8, i16, i32, i64),
    unsigned: (u8, u16, u32, u64),
    floats: (f32, f64),
    others: (bool, char),
}

#[derive(Clone, Copy, Default, Debug, Jit)]
#[repr(u8)]
enum Tagged {
    #[default]
    Nil,
    Int(i64),
    Pair(u8, f32) = 200,
}

#[derive(Clone, Copy, Default, Debug, Jit)]
enum Untagged {
    #[default]
    Nil,
    Int(i64),
    Flag(bool, Option<u8>),
}

#[derive(Clone, Copy, Default, Debug, Jit)]
enum Plain {
    #[default]
    Low,
    High,
}

#[derive(Default, Debug, Jit)]
struct Node {
    value: i64,
    next: Option<Box<Node>>,
}

#[derive(Debug, Jit)]
struct Heap {
    stack: Vec<i64>,
    rows: Vec<[u8; 3]>,
    text: String,
    list: Box<Node>,
    bytes: Box<[u8]>,
    shared: Rc<Cell<i64>>,
    alias: Rc<Cell<i64>>,
    queue: VecDeque<i64>,
    checked: RefCell<i64>,
    #[jit(opaque)]
    foreign: std::net::Ipv4Addr,
}

impl Default for Heap {
    fn default() -> Heap {
        let (mut stack, shared) = (Vec::with_capacity(6), Rc::new(Cell::new(1)));
        stack.extend([1, 2, 3, 4]);
        Heap {
            stack,
            rows: vec![[1, 2, 3], [4, 5, 6]],
            text: "add".into(),
            list: Box::new(Node { value: 1, next: Some(Box::default()) }),
            bytes: [7, 8].into(),
            alias: shared.clone(),
            shared,
            queue: [5, -6].into(),
            checked: RefCell::new(0),
            foreign: std::net::Ipv4Addr::BROADCAST,
        }
    }
}

static SQUARES: [u16; 4] = [0, 1, 4, 9];
static LAST: AtomicU64 = AtomicU64::new(0);
const NAMES: &[&str] = &["zero", "one"];

#[jit]
fn square(n: usize) -> &'static u16 {
    &SQUARES[n]
}

#[jit]
fn set_then_get(a: &Cell<i64>, b: &Cell<i64>, value: i64) -> i64 {
    let before = b.get();
    a.set(value);
    b.get().wrapping_sub(before)
}

agree! {
    inline fn fields_of_each_width(a: i64) [all: Scalars] -> [i64; 4] {
        all.signed = (a as i8, a as i16, a as i32, a);
        all.unsigned = (a as u8, a as u16, a as u32, a as u64);
        (all.floats, all.others) = ((a as f32, a as f64), (a < 0, 'é'));
        [all.signed.0.into(), all.signed.2.into(), all.unsigned.1.into(), all.unsigned.2.into()]
    }

    inline fn enums_with_a_repr(n: u8 = 0..3) [slots: ([Tagged; 2], Plain)] -> (Tagged, i64, u8) {
        slots.0[0] = [Tagged::Nil, Tagged::Int(-5), Tagged::Pair(n, 1.5)][usize::from(n)];
        slots.0[1] = slots.0[0];
        slots.1 = if n == 1 { Plain::High } else { Plain::Low };
        let found = match &mut slots.0[1] {
            Tagged::Nil => 0,
            Tagged::Int(number) => { *number *= 2; *number }
            Tagged::Pair(first, second) => i64::from(*first) + *second as i64,
        };
        (slots.0[1], found, slots.1 as u8)
    }

    mixed fn enums_without_a_repr(n: u8 = 0..3) [slot: Untagged] -> (Untagged, Untagged) {
        let before = *slot;
        *slot = match n {
            0 => Untagged::Nil,
            1 => Untagged::Int(4),
            _ => Untagged::Flag(true, Some(n)),
        };
        match slot {
            Untagged::Int(number) => *number += 1,
            Untagged::Flag(flag, Some(byte)) => (*flag, *byte) = (!*flag, 9),
            _ => {}
        }
        (before, *slot)
    }

    inline fn optional_references(i: usize = 3..5) [slot: Option<&'static u16>] -> Option<u16> {
        *slot = SQUARES.get(i);
        slot.copied()
    }

    inline fn indexing(items: &'static [i64], i: usize = [0, 1, 4, usize::MAX]) -> i64 {
        items[i]
    }

    inline fn slicing(form: u8 = 0..4, items: &'static [i64], i: usize = 0..3, j: usize = [1, 5]) -> &'static [i64] {
        match form {
            0 => &items[i..j],
            1 => &items[i..],
            2 => &items[..j],
            _ => &items[..],
        }
    }

    inline fn reading_slices(items: &'static [i64], i: usize = 0..3) -> ([Option<i64>; 3], Option<&'static [i64]>, usize, bool) {
        let found = [items.first().copied(), items.last().copied(), items.get(i).copied()];
        (found, items.get(i..2), items.split_at(i).1.len(), items.is_empty())
    }

    inline fn changing_slices(op: u8 = 0..6, i: usize = [0, 1, 2, 5]) [heap: Heap] {
        let items = heap.stack.as_mut_slice();
        match op {
            0 => items.swap(i, 3),
            1 => items.copy_within(1..4, i),
            2 => items[..i].copy_from_slice(&[8, 9]),
            3 => if let Some(item) = items.get_mut(i) { *item = 0 },
            4 => {
                let (left, right) = items.split_at_mut(i);
                std::mem::swap(left.last_mut().unwrap(), right.first_mut().unwrap());
            }
            // SAFETY: there are four items.
            _ => unsafe { *items.get_unchecked_mut(i % 4) += *items.get_unchecked(3) },
        }
    }

    inline fn vectors(n: usize = 0..6) [heap: Heap] -> (Option<i64>, Option<i64>, usize, u8) {
        heap.stack.push(9);
        heap.stack[1] += heap.stack[4];
        heap.stack.truncate(n);
        heap.rows[n % 2][n % 3] += 10;
        let found = (heap.stack.pop(), heap.stack.pop(), heap.stack.len(), heap.rows[1][0]);
        if n == 3 {
            heap.rows.clear();
        }
        found
    }

    mixed fn a_vector_grows(n: i64 = [0, 3, 9]) [heap: Heap] -> i64 {
        for i in 0..n {
            heap.stack.push(heap.stack[0] + heap.stack.len() as i64 + i);
        }
        let items: &[i64] = heap.stack.as_ref();
        items[items.len() - 1]
    }

    inline fn text(text: &'static str) [heap: Heap] -> (usize, bool, bool, bool, u8) {
        let own = heap.text.as_str();
        (text.len(), text.is_empty(), text == own, heap.text != text, text.as_bytes()[0])
    }

    mixed fn other_collections(i: usize = 0..3) [heap: Heap] -> (i64, usize, bool, i64) {
        heap.text.push('é');
        heap.queue[0] += 1;
        *heap.checked.borrow_mut() += 2;
        heap.stack[0] = *heap.checked.borrow() + 1;
        (heap.queue[i].abs(), heap.text[i..].len(), heap.foreign.is_broadcast(), heap.stack[..=i][0])
    }

    inline fn boxes(a: i64 = 0..2) [heap: Heap] -> i64 {
        let (mut node, mut sum) = (&mut *heap.list, i64::from(heap.bytes[1]));
        loop {
            node.value += a;
            sum += node.value;
            match &mut node.next {
                Some(next) => node = next,
                None => break sum,
            }
        }
    }

    mixed fn cells_may_alias(a: i64) [heap: Heap] -> (i64, i64) {
        (set_then_get(&heap.shared, &heap.alias, a), heap.alias.replace(3))
    }

    inline fn statics_and_constants(i: usize = 0..3) -> (u16, &'static str, bool) {
        (*square(i), NAMES[i], std::ptr::eq(square(1), &SQUARES[i]))
    }

    mixed fn a_static_that_changes(a: u64) -> u64 {
        LAST.store(a, Ordering::Relaxed);
        LAST.load(Ordering::Relaxed)
    }

    inline fn raw_pointers(i: usize = 0..4) [words: [u32; 4]] -> (u32, u8, bool, usize) {
        let first = words.as_mut_ptr();
        // SAFETY: all of these lie within the array.
        unsafe {
            first.add(i).write(0x0101_0101);
            *first.offset(3).sub(i) += 2;
            let bytes = first.cast::<u8>();
            *bytes.wrapping_add(1) = 7;
            let unaligned = bytes.add(1).cast::<u32>().cast_const().read_unaligned();
            (first.read() ^ unaligned, *bytes, first.is_null(), first.add(i) as usize - first as usize)
        }
    }

    inline fn a_reference_from_a_raw_pointer(a: u32) [word: u32] -> (u32, f32) {
        let pointer: *mut u32 = word;
        // SAFETY: both types have four bytes, and each reference ends before the next begins.
        unsafe {
            *pointer = a >> 2;
            let float = &mut *(pointer as *mut f32);
            *float = -*float;
            (*pointer, *pointer.cast::<f32>())
        }
    }
}
