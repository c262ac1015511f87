//! Real memory and real calls, for the evaluator and whatever else interprets operations.

use std::ptr;

use holloway_ir::eval::{Host, Panicked};
use holloway_ir::{Abi, CallDescr, NewDescr, Opcode, Scalar};
use smallvec::SmallVec;

use crate::native;

/// A [`Host`] that does what compiled code would, but that it never collects and makes no compiled calls.
#[derive(Debug)]
pub struct NativeHost(());

impl NativeHost {
    /// Whether this platform can make calls under [`Abi::C`] and [`Abi::CErrno`].
    pub const CAN_CALL_C: bool = native::CAN_CALL_C;

    /// A host for this process.
    ///
    /// # Safety
    ///
    /// Every access and call that is asked of it must be valid.
    #[inline]
    pub unsafe fn new() -> NativeHost {
        NativeHost(())
    }
}

#[inline]
fn pointer<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

const POINTER_BYTES: u32 = usize::BITS / 8;

impl Host for NativeHost {
    #[inline]
    fn load(&mut self, address: u64, scalar: Scalar) -> u64 {
        // SAFETY: the host's creator vouches for the address.
        scalar.extend(unsafe {
            match scalar.size(POINTER_BYTES) {
                1 => pointer::<u8>(address).read().into(),
                2 => pointer::<u16>(address).read_unaligned().into(),
                4 => pointer::<u32>(address).read_unaligned().into(),
                _ => pointer::<u64>(address).read_unaligned(),
            }
        })
    }

    #[inline]
    fn store(&mut self, address: u64, scalar: Scalar, word: u64) {
        // SAFETY: the host's creator vouches for the address.
        unsafe {
            match scalar.size(POINTER_BYTES) {
                1 => pointer::<u8>(address).write(word as u8),
                2 => pointer::<u16>(address).write_unaligned(word as u16),
                4 => pointer::<u32>(address).write_unaligned(word as u32),
                _ => pointer::<u64>(address).write_unaligned(word),
            }
        }
    }

    #[inline]
    fn copy(&mut self, to: u64, from: u64, bytes: u64) {
        // SAFETY: the host's creator vouches for both ranges.
        unsafe { ptr::copy(pointer::<u8>(from), pointer(to), bytes as usize) }
    }

    #[inline]
    fn call(
        &mut self,
        descr: &CallDescr,
        function: u64,
        args: &[u64],
        outputs: &mut [u64],
    ) -> Result<(), Panicked> {
        assert!(descr.abi != Abi::Compiled, "only compiled code can call through an entry");
        if descr.abi != Abi::Packed {
            // SAFETY: the host's creator vouches for the function and its descriptor.
            unsafe { native::call_c(descr, function, args, outputs) };
            return Ok(());
        }
        let mut words: SmallVec<[u64; 16]> = SmallVec::from_slice(args);
        words.resize(args.len().max(outputs.len()), 0);
        type Packed = unsafe extern "C" fn(*mut u64) -> u32;
        // SAFETY: likewise, and there is a word for each argument and for each result.
        let status = unsafe {
            std::mem::transmute::<*mut (), Packed>(pointer(function))(words.as_mut_ptr())
        };
        outputs.copy_from_slice(&words[..outputs.len()]);
        if status == 0 { Ok(()) } else { Err(Panicked) }
    }

    #[inline]
    fn allocate(&mut self, descr: &NewDescr, length: u64) -> u64 {
        let Ok(length) = usize::try_from(length) else { return 0 };
        // SAFETY: the host's creator vouches for the header.
        unsafe { holloway_gc::try_allocate(descr.header as usize, length) }.expose_provenance()
            as u64
    }

    fn reserve(&mut self, bytes: u64) -> u64 {
        // SAFETY: the host's creator vouches that the trace fills the room with objects.
        unsafe { holloway_gc::try_reserve(bytes as usize) }.expose_provenance() as u64
    }

    #[inline]
    fn remember(&mut self, address: u64, bytes: u64) {
        match bytes {
            0 => {}
            1 => holloway_gc::barrier(address as usize),
            _ => holloway_gc::barrier_range(address as usize, bytes as usize),
        }
    }

    #[inline]
    fn interrupts(&mut self, guard: Opcode) -> bool {
        guard == Opcode::GuardNoPoll && holloway_gc::poll_is_due()
    }

    #[inline]
    fn thread_word(&mut self, offset: i64) -> u64 {
        let base = native::thread_pointer().expect("the offset came from `thread_offset`");
        self.load(base.wrapping_add_signed(offset), Scalar::Ref)
    }

    #[inline]
    fn timestamp(&mut self) -> u64 {
        native::timestamp()
    }
}

/// The operand with which `threadlocalref_get` reads the word at `address` on this thread, if the
/// platform has such reads and the word is within their reach.
pub fn thread_offset(address: *const ()) -> Option<i32> {
    let distance = (address.expose_provenance() as u64).wrapping_sub(native::thread_pointer()?);
    i32::try_from(distance as i64).ok()
}
