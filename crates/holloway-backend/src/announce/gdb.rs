//! gdb's interface for JITs: a list of object files in memory, and a function on which it keeps a
//! breakpoint. A debugger that attaches later reads the whole list.

use std::ptr;
use std::sync::{Mutex, PoisonError};

use crate::native;

/// gdb's `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_bytes: u64,
}

/// gdb's `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

/// Guards the descriptor and the links of every entry.
static LIST: Mutex<()> = Mutex::new(());

/// An object file that is in the list until this is dropped.
pub struct Registration {
    /// It is no `Box`, because its neighbours write to it.
    entry: *mut Entry,
    _file: Vec<u8>,
}

/// Has `edit` link or unlink an entry, given the place of the list's head, and tells the debugger.
fn change(action: u32, entry: *mut Entry, edit: impl FnOnce(*mut *mut Entry)) {
    let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
    let descriptor = native::debugger_descriptor().cast::<Descriptor>();
    // SAFETY: the descriptor is a static of this layout, and the lock is held.
    unsafe {
        edit(&raw mut (*descriptor).first);
        (*descriptor).changed = entry;
        (*descriptor).action = action;
    }
    native::notify_debugger();
}

impl Registration {
    pub fn new(file: Vec<u8>) -> Registration {
        let entry = Box::into_raw(Box::new(Entry {
            next: ptr::null_mut(),
            previous: ptr::null_mut(),
            file: file.as_ptr(),
            file_bytes: file.len() as u64,
        }));
        // SAFETY: entries live for as long as they are in the list, which is locked.
        change(REGISTER, entry, |first| unsafe {
            (*entry).next = *first;
            if !(*first).is_null() {
                (**first).previous = entry;
            }
            *first = entry;
        });
        Registration { entry, _file: file }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        change(UNREGISTER, self.entry, |first| unsafe {
            let Entry { next, previous, .. } = *self.entry;
            *if previous.is_null() { first } else { &raw mut (*previous).next } = next;
            if !next.is_null() {
                (*next).previous = previous;
            }
        });
        // SAFETY: it came from a box, and is in the list no longer.
        drop(unsafe { Box::from_raw(self.entry) });
    }
}
