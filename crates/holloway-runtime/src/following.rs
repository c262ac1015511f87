//! Which calls of marked functions are followed, by the tracer, the profiler and the specialiser alike.

use std::rc::Rc;

use holloway_codewriter::{FunctionId, JitCode};

use crate::jit::Jit;
use crate::places::Callee;

/// The most helpers that may be open under one guest function, and the most frames of any one.
const MAX_HELPER_DEPTH: usize = 48;
const MAX_HELPER_RECURSION: usize = 8;

impl Jit {
    /// The jitcode of a callee, if it is to be followed. A portal is, at least to its merge point.
    /// The callers come outermost first.
    pub fn code_to_follow<'a>(
        &self,
        function: FunctionId,
        callers: impl DoubleEndedIterator<Item = (FunctionId, &'a JitCode)> + Clone,
    ) -> Option<Rc<JitCode>> {
        let mut writer = self.writer.borrow_mut();
        let helpers = callers.clone().rev().take_while(|(_, code)| !code.is_portal);
        let is_wanted = writer[function].greens.is_some()
            || writer[function].is_inlined()
                && helpers.clone().count() < MAX_HELPER_DEPTH
                && helpers.filter(|helper| helper.0 == function).count() < MAX_HELPER_RECURSION
                && !self.places.borrow().lengths.contains_key(&Callee::Helper(function));
        let code = is_wanted.then(|| writer.jitcode(function))??;
        self.scratch_for(function, &code, callers.map(|caller| caller.0)).map(|_| code)
    }

    /// Where the memory for the locals of one more frame would start, if there is room for them.
    #[inline]
    pub fn scratch_for(
        &self,
        function: FunctionId,
        code: &JitCode,
        callers: impl Iterator<Item = FunctionId>,
    ) -> Option<u32> {
        if code.scratch == 0 {
            return Some(0);
        }
        let outer = callers.filter(|&caller| caller == function).count();
        self.scratch.home(function, outer, code.scratch)
    }
}
