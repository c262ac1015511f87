//! The two hints that tell the JIT where the guest program is.

/// Makes its function a *portal*: an interpreter's main loop, from which traces start.
///
/// ```text
/// merge_point!(green(code, pc));
/// merge_point!(green(code, pc), location = describe);
/// ```
///
/// It is the first statement of a `#[jit]` function, or of a `loop` that is. So the function's
/// parameters are the interpreter's whole state; do any setting up in its caller.
///
/// The *green* parameters say where the guest is, and are constants in compiled code. Each must be
/// [`Green`](crate::Green). The others are *red*. A portal may call itself for a guest's calls, and a
/// program may have several portals.
///
/// `location` names a function that takes the green values, in order, and returns something to display.
/// The log, the report and profilers show it, so `file:line` serves best.
///
/// The [crate's example](crate) is a whole portal.
#[macro_export]
macro_rules! merge_point {
    (@disarmed $(green($($green:tt)*))? $(,)? $(location = $location:path)? $(, green($($late:tt)*))? $(,)?) => {
        $(let _ = $location;)?
    };
    (@disarmed $($refused:tt)*) => {};
    ($($arguments:tt)*) => {
        ::core::compile_error!("`merge_point!` needs `#[jit]` on its function")
    };
}

/// Says that the guest is jumping backward: the next merge point is the head of one of its loops.
///
/// Write it inside the loop that starts with [`merge_point!`]. Only here, and when a portal is
/// called, does the interpreter count or enter compiled code.
#[macro_export]
macro_rules! loop_header {
    (@disarmed $($refused:tt)*) => {
        ()
    };
    () => {
        ::core::compile_error!("`loop_header!` needs `#[jit]` on its function")
    };
}
