//! The JIT's own roots.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

/// References that the collector cannot find by itself. Each collection calls both phases, in order.
///
/// Neither may panic, allocate in the heap or store to it.
pub trait Roots {
    /// The first phase: names words that may be references but cannot be updated, and the parts of the
    /// native stack that the second phase covers.
    fn pin(&self, pins: &mut Pins);

    /// The second phase: passes each precise slot through [`Relocator::relocate`].
    fn relocate(&self, relocator: &mut Relocator<'_>);

    /// The thread's heap was just made or freed. Every reference, and every
    /// [`Description`](crate::compiled::Description), from before is void.
    fn heap_changed(&self);
}

thread_local! {
    static ROOTS: RefCell<Option<Rc<dyn Roots>>> = const { RefCell::new(None) };
}

/// Sets the current thread's hook, in place of any other. It outlasts heaps.
pub fn set_roots(roots: Option<Rc<dyn Roots>>) {
    // It fails only while the thread ends, when the hook is gone already.
    let _ = ROOTS.try_with(|current| current.replace(roots));
}

pub(crate) fn hook() -> Option<Rc<dyn Roots>> {
    ROOTS.try_with(|roots| roots.borrow().clone()).ok()?
}

/// Gathers conservative roots. What they point into stays alive, and does not move in this collection.
pub struct Pins {
    words: Vec<usize>,
    skipped: Vec<Range<usize>>,
}

impl Pins {
    /// Adds a word, which may be anything.
    #[inline]
    pub fn word(&mut self, word: usize) {
        self.words.push(word);
    }

    /// Adds each aligned word in a range of addresses. They need not be initialised.
    ///
    /// # Safety
    /// The range can be read.
    pub unsafe fn range(&mut self, range: Range<usize>) {
        for address in range.step_by(size_of::<usize>()) {
            // SAFETY: the caller vouches for the range.
            self.word(unsafe { (address as *const usize).read_volatile() });
        }
    }

    /// Leaves a range of the native stack out of the conservative scan. Ranges may come in any order.
    pub fn skip(&mut self, range: Range<usize>) {
        self.skipped.push(range);
    }
}

/// Keeps alive what precise slots refer to, and tells where it now is.
pub struct Relocator<'a>(std::marker::PhantomData<&'a mut ()>);

impl Relocator<'_> {
    /// The new value of a slot. An address belongs to the object that holds the byte before it, and
    /// keeps its offset there. One that belongs to no object comes back as it is.
    pub fn relocate(&mut self, address: usize) -> usize {
        address
    }

    /// Whether old objects are being marked. If not, slots that hold no young address may be left out.
    pub fn is_marking(&self) -> bool {
        false
    }

    /// Whether a relocated address is still young, so that its slot must be visited next time too.
    pub fn is_young(&self, address: usize) -> bool {
        crate::is_young(address)
    }
}
