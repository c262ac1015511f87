//! Makes a failing file short.

use crate::generate::{BOUND, ESSENTIAL};

/// The count of lines that must go if the first does.
fn group(lines: &[&str]) -> usize {
    let starts_trace = |line: &str| line.starts_with("bridge") || line.starts_with("trace");
    let belongs = |line: &&&str| match lines[0].starts_with("bridge") {
        true => !starts_trace(line),
        false => line.ends_with(BOUND),
    };
    1 + lines[1..].iter().take_while(belongs).count()
}

/// Drops lines for as long as the text still fails.
pub fn shrink(text: &str, mut fails: impl FnMut(&str) -> bool) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    loop {
        let before = lines.len();
        for index in (0..lines.len()).rev() {
            if lines[index].ends_with(ESSENTIAL) || lines[index].ends_with(BOUND) {
                continue;
            }
            let fewer = [&lines[..index], &lines[index + group(&lines[index..])..]].concat();
            if fails(&fewer.join("\n")) {
                lines = fewer;
            }
        }
        if lines.len() == before {
            return lines.join("\n");
        }
    }
}
