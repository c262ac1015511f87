//! A platform without a back end. There is no target, so nothing is ever mapped or entered.

use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Instant;

use holloway_ir::CallDescr;

use super::Protection;
use crate::location::Loc;
use crate::x86::{Features, X86};

pub const CAN_CALL_C: bool = false;
pub const PAGE_BYTES: usize = 4096;

pub fn target(_: Features) -> Option<X86> {
    None
}

pub enum Mapping {}

impl Mapping {
    pub fn reserve(_: usize) -> io::Result<Mapping> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn at(&self, _: usize) -> *mut u8 {
        match *self {}
    }

    pub fn protect(&self, _: Range<usize>, _: Protection) -> io::Result<()> {
        match *self {}
    }
}

pub enum ExitState {}

impl ExitState {
    pub fn code(&self) -> u32 {
        match *self {}
    }

    pub fn exit(&self) -> u32 {
        match *self {}
    }

    pub unsafe fn read(&self, _: Loc) -> u64 {
        match *self {}
    }
}

pub unsafe fn enter(_: *const u8, _: *const u64, _: &mut impl FnMut(&ExitState)) {
    unreachable!("no code is compiled on this platform")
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
