//! What to say of each problem, and what cures it.

use crate::finding::{Finding, Problem};
use crate::text::count;

impl Finding {
    /// What is wrong, in a line.
    pub fn title(&self) -> String {
        let (times, quote) = (count(self.count), |name: &String| format!("`{}`", shorten(name)));
        match &self.problem {
            Problem::Call { callee, why, .. } => {
                let callee = match (callee, &**why) {
                    (Some(moved), "layout") => format!("native code to move each {}", quote(moved)),
                    (Some(operand), "operator") => format!("an operator of {}", quote(operand)),
                    (Some(callee), _) => quote(callee),
                    (None, "pointer") => "a function pointer's target".into(),
                    (None, "expression") => {
                        "a macro, or an expression with a closure or an iterator".into()
                    }
                    (None, "iterator") => "an iterator for each of its items".into(),
                    (None, "text") => "a comparison of text".into(),
                    (None, _) => "native code".into(),
                };
                format!("Residual call: compiled code calls {callee}")
            }
            Problem::Allocation { r#type, escape, escape_at, holder } => {
                let what = r#type.as_ref().map_or("an object".into(), quote);
                let at = escape_at.as_ref().map(|at| format!(", at {at}")).unwrap_or_default();
                let holder =
                    holder.as_ref().map(|it| format!(" is held by a {}, which", quote(it)));
                let what = what + &holder.unwrap_or_default();
                format!("Allocation escapes: {what} {}{at}", escape_words(escape).0)
            }
            Problem::Promotion if self.count == 0 => "Promotion keeps failing".into(),
            Problem::Promotion => format!("Promotion keeps failing: it has grown {times} bridges"),
            Problem::Storm { root, .. } => {
                format!("Storm of bridges: {times} grew from the code for {root}")
            }
            Problem::Abort { reason, .. } => {
                format!("Aborted traces: {times} given up, for this reason: {reason}")
            }
            Problem::Forcing => format!("Frame forced: a callee asked for it {times} times"),
            Problem::Invalidation => {
                format!("Repeated invalidation: {times} writes to a `Quasi` threw code away")
            }
            Problem::Exits => {
                format!("Frequent exits: compiled code was left {times} times, with no bridge")
            }
            Problem::NoLoop => {
                format!("No loop is compiled: the interpreter called compiled code {times} times")
            }
            Problem::Entries => {
                format!("Frequent entries: the interpreter called compiled code {times} times")
            }
            Problem::Refusal { .. } => {
                "Refused function: it cannot be traced, so it runs natively".into()
            }
            Problem::Pin { r#type } => format!("Pinned local: a {} lives in memory", quote(r#type)),
        }
    }

    /// The hint or the change that would cure it.
    pub fn advice(&self) -> String {
        match &self.problem {
            Problem::Call { why, definition: Some(at), .. } => {
                format!("{} It starts at {}:{}.", call_advice(why), at.file, at.line)
            }
            Problem::Call { callee: Some(callee), .. } if callee == "Map::search" => SEARCH.into(),
            Problem::Call { why, .. } => call_advice(why).into(),
            Problem::Allocation { holder: Some(_), escape, .. } => {
                format!("It goes once its holder does. For that one: {}", escape_words(escape).1)
            }
            Problem::Allocation { escape, .. } => escape_words(escape).1.into(),
            Problem::Promotion => "The value changes too often to be a constant. Remove the `promote`, or promote \
                something steadier, such as the value's class. A green that keeps changing should be red, and a \
                call through a pointer with many targets belongs in a `#[jit(dont_look_inside)]` function."
                .into(),
            Problem::Storm { is_promotion: true, .. } => "The line with most of them promotes a value that differs \
                from turn to turn, and each bridge traces the rest of the turn again. Promote something steadier, or \
                do this work in a `#[jit(dont_look_inside)]` function where the guest has met several values."
                .into(),
            Problem::Storm { .. } => "On the line with most of them, the way depends on the guest's data. \
                Compute the result without a branch, or move the branching into a `#[jit(dont_look_inside)]` or \
                `#[jit(elidable)]` function. Take `unroll_safe` off a loop whose count varies. If they are the \
                guest's own branches, `tier=auto` makes such code a method. A method joins its paths only at merge \
                points, so pass one after each of the guest's statements or nodes."
                .into(),
            Problem::Abort { cause, .. } => abort_advice(cause).into(),
            Problem::Forcing => FORCING.into(),
            Problem::Invalidation => "The field that is read here changes too often to be folded. Make it a \
                `GcCell` or a `Cell`, or keep the part that changes in a cell of its own."
                .into(),
            Problem::Exits => "If this is `cold_path()`, the path is hot: remove the hint. If a panic passes here, \
                return a `Result` instead. At a merge point it is a poll, or the edge of a method: see that the \
                guest's outer loop has a `loop_header!()`."
                .into(),
            Problem::NoLoop | Problem::Entries => "An entry costs far more than a call between pieces of compiled \
                code, so the caller should be compiled too. See that each of the guest's backward jumps has a `loop_header!()`. If it is a loop \
                in Rust that calls this portal so often, make that loop a portal, or move it into this one."
                .into(),
            Problem::Refusal { reason } => format!("The cause is {reason}."),
            Problem::Pin { .. } => "This line needs its address, so nothing that it refers to is removed. Pass the \
                value itself, or have the function that borrows it inlined: that takes `#[jit]`, and with a loop \
                `#[jit(unroll_safe)]`."
                .into(),
        }
    }
}

const SEARCH: &str = "To remove a search, keep what it finds in an object of its own, and find that in a \
    `#[jit(elidable)]` function whose arguments are constants.";
const FORCING: &str = "Something under this call uses `Frame::exposed` or `Frame::each_exposed`, which makes the \
    frame real and ends the compiled code. Pass the callee the values that it needs, and ask for frames only on \
    rare paths, such as for a traceback.";

fn call_advice(why: &str) -> &'static str {
    match why {
        "unmarked" => {
            "Mark it, or its `impl`, `#[jit]`, so that traces see inside it. If it must stay a call, say what it \
             does with `#[jit(elidable)]` or `#[jit(read_only)]`."
        }
        "pointer" => {
            "Mark the functions that the pointer can hold `#[jit]`. They are known by address, so give a small one \
             `#[inline(never)]` too."
        }
        "loop" => {
            "It has a loop, so it is not inlined. If the count of turns is a constant of the trace, mark it \
             `#[jit(unroll_safe)]`. If its result depends on its arguments alone, mark it `#[jit(elidable)]`."
        }
        "refused" => "It is marked, but cannot be traced. Another finding says why.",
        "condition" => {
            "Its `look_inside_if` did not hold. Promote what that tests, if it seldom changes."
        }
        "opaque" => {
            "It is `dont_look_inside`. Give it a quick path in a `#[jit]` function, or make it `read_only` or \
             `elidable` if it is."
        }
        "promised" => {
            "Only an `elidable` call on constants goes away. `promote` its arguments if they seldom change here, or \
             else make the function itself quicker."
        }
        "size" => {
            "It is too long to inline. Split off its rare paths as `#[jit(dont_look_inside)]`."
        }
        "depth" => {
            "It is inlined only eight deep in itself, and 48 deep among other helpers. If it walks a tree, make it a \
             portal whose green is the node, as docs/trees.md shows."
        }
        "operator" => {
            "Only the operators of numbers and of marked `impl`s are traced, and derived ones are not. Write the \
             `impl` out under `#[jit]`, or use `match` or `matches!`. In a generic function, pass a number instead."
        }
        "expression" => {
            "These run natively, whole. Write it as a `for` loop over a slice or a range, in a \
             `#[jit(unroll_safe)]` function if its length is a constant."
        }
        "iterator" => {
            "Only ranges, slices and a few adapters are traced. Loop over a slice, such as `text.as_bytes().iter()`, \
             or take `unroll_safe` off, so that the whole loop is one call."
        }
        "text" => {
            "Only text whose length is a constant of at most 8 bytes is compared inline. Give each word a number when \
             it is read, and compare those."
        }
        "portal" => {
            "The portal is entered by its native code, since a local of the caller is in memory or a green is no \
             constant. Pass values rather than references to locals, and promote the greens."
        }
        "layout" => {
            "Give that enum `#[repr(u8)]`, or replace it with one of your own that has it. Until then only rustc \
             knows its layout, and nothing that holds it is removed."
        }
        "toolkit" => {
            "This part of one of Holloway's own types is not inline: docs/library.md says which are. Use it less \
             often, or keep the data in a `Frame` or in fields."
        }
        "conditional" => {
            "Its condition often holds, so make the function itself quicker, or the condition rarer."
        }
        _ => {
            "The tracer knows only the standard functions that docs/subset.md lists. If the work is small, write it \
             with those. If its result is a constant here, wrap it in a `#[jit(elidable)]` function."
        }
    }
}

/// What becomes of the object, and the cure.
fn escape_words(escape: &str) -> (&'static str, &'static str) {
    match escape {
        "stored" => (
            "is stored",
            "If the guest keeps it, it must be made. If not, hold it by value, or keep it in a local or a `Frame`, \
             where it is removed.",
        ),
        "passed" => (
            "is passed to a call",
            "Mark that callee `#[jit]`, or pass it the object's fields. Then the object is removed.",
        ),
        "lent" => (
            "lies in a local whose address is taken",
            "That local is lent to a call that is not inlined, or is pinned. Cure the residual call or the pinned \
             local among these findings, or pass the callee values instead of a reference.",
        ),
        "handed" => (
            "is passed to a guest function that is not inlined",
            "That function loops or is large. Pass the object by value, unless the guest keeps it.",
        ),
        "kept" => (
            "is needed if a guard fails",
            "It is too large for the optimiser to follow, or paths that made different objects meet. Hold it by \
             value, or clear the slot that has it once it is dead.",
        ),
        "returned" => (
            "is returned",
            "Return it by value, as a struct or an enum, unless the guest keeps it.",
        ),
        "carried" => (
            "outlives a turn or a join",
            "Hold it by value, or clear the slot that has it before the loop's header, unless the guest keeps it.",
        ),
        "indexed" => (
            "has an index or a length that is no constant",
            "Make that a constant: take it from the green bytecode, make the stack's depth green, or `promote` it.",
        ),
        _ => (
            "needs its address",
            "Its identity is used, or it has a destructor. Hold it by value if neither is needed.",
        ),
    }
}

fn abort_advice(cause: &str) -> &'static str {
    match cause {
        "panic" => {
            "A trace cannot follow a panic out of the portal. Return a `Result` for what the guest does often, or \
             put `holloway::catch` inside the portal."
        }
        "forced" => FORCING,
        "method_length" => {
            "A method joins its paths only at merge points, so each branch between two of them copies what follows. \
             Pass one after each of the guest's statements or nodes, as docs/trees.md shows, or mark large helpers \
             `#[jit(dont_look_inside)]`. Or raise `method_limit`."
        }
        "length" => {
            "The trace had got this far. Take `unroll_safe` off long loops, mark large helpers \
             `#[jit(dont_look_inside)]`, and see that each of the guest's backward jumps has a `loop_header!()`. \
             Or raise `trace_limit`."
        }
        "invalidated" => {
            "A `Quasi` that this code reads changes on each turn. Make it a `GcCell` or a `Cell`."
        }
        "back_end" => {
            "If that is the limit on code, raise `code_limit`. Any other is a fault of Holloway's."
        }
        _ => {
            "Each one makes the next try wait longer. Keep what the reason names off the hot path."
        }
    }
}

/// A type or a path without its modules: `Vec<Value>::push`.
fn shorten(name: &str) -> String {
    let (mut short, mut rest) = (String::new(), name);
    while let Some((before, after)) = rest.split_once("::") {
        let word = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let segment = &before[word.len()..];
        let is_number = segment.starts_with(['i', 'u', 'f']) && segment[1..].parse::<u8>().is_ok();
        let is_primitive =
            is_number || ["str", "char", "bool", "usize", "isize"].contains(&segment);
        let is_module =
            segment.starts_with(char::is_lowercase) && (!is_primitive || after.contains("::"));
        short.extend(if is_module { [word, ""] } else { [before, "::"] });
        rest = after;
    }
    short + rest
}
