//! Reads and writes of a cell, a word at a time.
//!
//! A guest's value is a tag and a payload, which are often written apart. Left to itself, rustc copies
//! the two with one wide load, and that must wait until both stores have reached the cache.

use std::cell::Cell;
use std::mem::{MaybeUninit, transmute_copy};

type Word = MaybeUninit<usize>;

const fn is_pair<T>() -> bool {
    size_of::<T>() == 2 * size_of::<Word>() && align_of::<T>() >= align_of::<Word>()
}

#[inline(always)]
pub fn read<T: Copy>(cell: &Cell<T>) -> T {
    if !is_pair::<T>() {
        return cell.get();
    }
    let words = cell.as_ptr().cast::<Word>();
    // SAFETY: the cell is two aligned words, which make a `T`. Volatile accesses are never merged.
    unsafe { transmute_copy(&[words.read_volatile(), words.add(1).read_volatile()]) }
}

#[inline(always)]
pub fn write<T: Copy>(cell: &Cell<T>, value: T) {
    if !is_pair::<T>() {
        return cell.set(value);
    }
    let words = cell.as_ptr().cast::<Word>();
    // SAFETY: the cell and the value are two aligned words each, and nothing borrows a cell's content.
    unsafe {
        let [first, second]: [Word; 2] = transmute_copy(&value);
        words.write_volatile(first);
        words.add(1).write_volatile(second);
    }
}
