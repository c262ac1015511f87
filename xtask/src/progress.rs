//! Saying how far a long run has come. It goes to standard error, so the results can be saved alone.

use std::io::{IsTerminal, stderr};

/// The items, each of which is announced as it is taken.
pub fn announced<T>(items: Vec<T>, name: impl Fn(&T) -> &str) -> impl Iterator<Item = T> {
    let count = items.len();
    // On a terminal the item's row of results, which is longer, is written over this one.
    let end = if stderr().is_terminal() { '\r' } else { '\n' };
    items.into_iter().zip(1..).map(move |(item, number)| {
        eprint!("[{number}/{count}] {}{end}", name(&item));
        item
    })
}
