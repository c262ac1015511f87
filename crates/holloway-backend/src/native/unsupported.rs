//! A platform without a back end. There is no target, so nothing is ever mapped or entered.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Instant;

use holloway_ir::CallDescr;

use super::Protection;
use super::saved::SavedRegisters;
use crate::BackendError;
use crate::data::Routine;
use crate::environment::Helpers;
use crate::stack::routines;
use crate::x86::{Features, X86};

/// Any will do.
pub type Target = X86<8>;

pub const CAN_CALL_C: bool = false;

pub fn target(_: Features) -> Result<Target, BackendError> {
    Err(BackendError::NoBackend)
}

pub fn page_bytes() -> usize {
    no_code()
}

pub fn helpers() -> Helpers {
    no_code()
}

pub fn synchronise(_: &[u8]) {}

pub enum Mapping {}

impl Mapping {
    pub fn reserve(_: usize) -> io::Result<Mapping> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn at(&self, _: usize) -> *mut u8 {
        match *self {}
    }

    pub fn reserve_for_ever(&mut self, _: Range<usize>) {
        match *self {}
    }

    pub fn protect(&self, _: Range<usize>, _: Protection) -> io::Result<()> {
        match *self {}
    }
}

fn no_code<T>() -> T {
    unreachable!("no code is compiled on this platform")
}

pub type Saved = SavedRegisters<0>;

impl Saved {
    pub fn caller(self) -> usize {
        self.above().addr()
    }

    pub fn argument(self) -> *mut usize {
        no_code()
    }

    pub unsafe fn exit(self) -> (u32, u32, usize) {
        no_code()
    }

    pub unsafe fn return_to(self, _: usize) {
        no_code()
    }
}

pub fn caller(_: usize) -> usize {
    no_code()
}

pub fn return_address(_: usize) -> *mut usize {
    no_code()
}

pub unsafe fn enter(_: usize, _: *const u64, _: *mut usize, _: Saved) -> u32 {
    no_code()
}

pub fn routine(routine: Routine) -> usize {
    let function: unsafe extern "C" fn(Saved) = match routine {
        Routine::Leave => routines::leave,
        Routine::Handle => routines::handle,
        Routine::Allocate => routines::allocate,
        Routine::Remember => routines::remember,
    };
    function as usize
}

pub fn called_leave() -> usize {
    no_code()
}

pub fn debugger_descriptor() -> *mut () {
    no_code()
}

pub fn notify_debugger() {}

pub fn watermark() -> usize {
    routines::pass_watermark as *const () as usize
}

pub unsafe fn call_c(_: &CallDescr, _: u64, _: &[u64], _: &mut [u64]) {
    panic!("this platform cannot call C through a signature that is known only at run time")
}

pub fn thread_pointer() -> Option<u64> {
    None
}

/// Nanoseconds stand in for cycles.
pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
