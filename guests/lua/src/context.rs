//! Where in a thread's calls some code runs.

use holloway::gc::{Gc, Trace};
use holloway::{Jit, jit};

use crate::state::State;
use crate::unwind::{Cause, Outcome, Unwind};
use crate::value::Value;

/// The most calls that may be open at once.
const MAX_CALLS: u32 = 200_000;
/// The most of them that library functions, metamethods and resumes may have made.
pub const MAX_NESTING: u32 = 200;
/// How far past those a message handler may go.
const HANDLER_CALLS: u32 = 5_000;
const HANDLER_NESTING: u32 = 20;

/// What is needed to call a function or a metamethod.
#[derive(Clone, Copy, Jit)]
pub struct Context {
    pub state: Gc<State>,
    pub depth: Depth,
}

/// How many calls are open, and of what kinds. It is passed down by value, so no way out need restore it.
#[derive(Clone, Copy, Jit, Trace)]
#[repr(transparent)]
pub struct Depth(u32);

const CANNOT_YIELD: u32 = 1;
const IN_HOOK: u32 = 2;
const ONE_NESTING: u32 = 4;
const ONE_CALL: u32 = ONE_NESTING << 8;

impl Depth {
    /// That of code which no Lua function has called.
    pub const OUTERMOST: Depth = Depth(CANNOT_YIELD);

    /// Hooks are off in a hook and in a finaliser.
    pub fn is_in_hook(self) -> bool {
        self.0 & IN_HOOK != 0
    }

    pub fn in_hook(self) -> Depth {
        Depth(self.0 | IN_HOOK | CANNOT_YIELD)
    }

    /// That of a message handler, which starts beyond any limit that it is to report.
    pub fn in_handler(self) -> Depth {
        Depth((self.0 + ONE_CALL) | CANNOT_YIELD)
    }
}

#[jit]
impl Depth {
    #[inline(always)]
    pub fn can_yield(self) -> bool {
        self.0 & CANNOT_YIELD == 0
    }

    #[inline(always)]
    pub fn without_yields(self) -> Depth {
        Depth(self.0 | CANNOT_YIELD)
    }

    /// The same count of calls, in a coroutine that starts here.
    #[inline(always)]
    pub fn in_coroutine(self) -> Depth {
        Depth(self.0 & !(CANNOT_YIELD | IN_HOOK))
    }

    /// This, with so many more calls that wait for it. They take it up to the limit at most.
    #[inline(always)]
    pub fn above(self, calls: u32) -> Depth {
        let room = MAX_CALLS.saturating_sub(self.0 / ONE_CALL + 1);
        Depth(self.0 + calls.min(room) * ONE_CALL)
    }

    /// That of a callee, unless it is at the limit or past it.
    #[inline(always)]
    pub fn callee_within_limit(self) -> Option<Depth> {
        if self.0 < MAX_CALLS * ONE_CALL { Some(Depth(self.0 + ONE_CALL)) } else { None }
    }

    #[inline(always)]
    pub fn callee(self) -> Outcome<Depth> {
        if self.0 >= MAX_CALLS * ONE_CALL {
            check_limit(self.0 / ONE_CALL - MAX_CALLS, HANDLER_CALLS, "stack overflow")?;
        }
        Ok(Depth(self.0 + ONE_CALL))
    }

    /// Counts a call that is not made by a call instruction.
    #[inline(always)]
    pub fn nested(self) -> Outcome<Depth> {
        let nesting = self.0 % ONE_CALL / ONE_NESTING;
        if nesting >= MAX_NESTING {
            return self.nested_too_deeply(nesting - MAX_NESTING);
        }
        Ok(Depth(self.0 + ONE_NESTING))
    }
}

impl Depth {
    #[cold]
    fn nested_too_deeply(self, excess: u32) -> Outcome<Depth> {
        check_limit(excess, HANDLER_NESTING, "C stack overflow")?;
        Ok(Depth(self.0 + ONE_NESTING))
    }

    /// Counts the call of a message handler. It may be the one to report the limit, so it steps over that.
    pub fn nested_for_handler(self) -> Outcome<Depth> {
        let is_at_limit = self.0 % ONE_CALL / ONE_NESTING == MAX_NESTING;
        if is_at_limit { Ok(Depth(self.0 + ONE_NESTING)) } else { self.nested() }
    }
}

/// Reaching a limit is an error. Only the handler of that error gets past it.
#[cold]
fn check_limit(excess: u32, room: u32, message: &str) -> Outcome<()> {
    match excess {
        0 => Err(Unwind::runtime(message)),
        _ if excess < room => Ok(()),
        _ => Err(Unwind::new(Cause::Unhandleable, Value::string("error in error handling"))),
    }
}

#[jit]
impl Context {
    #[inline(always)]
    pub fn at(self, depth: Depth) -> Context {
        Context { state: self.state, depth }
    }
}
