//! Makes a failing file short.

use crate::generate::{BOUND, ESSENTIAL, POLL};

/// Gives other texts, each of which is smaller at the line with this index.
type Edit = fn(&[String], usize) -> Vec<Vec<String>>;

/// Makes a text smaller for as long as it still fails. `fails` is given texts that are not valid, too.
pub fn shrink(text: &str, mut fails: impl FnMut(&str) -> bool) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    loop {
        let before = lines.clone();
        for edit in [fewer_edges as Edit, fewer_values, fewer_lines, fewer_params] {
            let mut index = lines.len();
            while index > 0 {
                index = index.min(lines.len()) - 1;
                while let Some(smaller) =
                    edit(&lines, index).into_iter().find(|it| fails(&it.join("\n")))
                {
                    let is_same_line = smaller.len() == lines.len();
                    lines = smaller;
                    if !is_same_line {
                        break;
                    }
                }
            }
        }
        if lines == before {
            return lines.join("\n");
        }
    }
}

fn starts_with_any(line: &str, words: &[&str]) -> bool {
    words.iter().any(|word| line.starts_with(word))
}

fn replaced(lines: &[String], index: usize, line: String) -> Vec<String> {
    [&lines[..index], &[line], &lines[index + 1..]].concat()
}

/// Drops a line with those that need it, or a whole block or bridge.
fn fewer_lines(lines: &[String], index: usize) -> Vec<Vec<String>> {
    let first = &lines[index];
    if first.ends_with(ESSENTIAL) || first.ends_with(BOUND) {
        return Vec::new();
    }
    let belongs = |line: &&String| match starts_with_any(first, &["bridge", "block"]) {
        true => !starts_with_any(line, &["bridge", "block", "trace", "function"]),
        false => line.ends_with(BOUND),
    };
    let count = 1 + lines[index + 1..].iter().take_while(belongs).count();
    vec![[&lines[..index], &lines[index + count..]].concat()]
}

/// What comes before the edges of a line, and each edge with its case.
fn edges(line: &str) -> Option<(&str, Vec<&str>)> {
    let has_edges =
        starts_with_any(line, &["goto", "branch", "switch"]) && !line.ends_with(ESSENTIAL);
    let (head, edges) = line.split_once(' ').filter(|_| has_edges)?;
    Some((head, edges.split_inclusive(')').map(|it| it.trim_start_matches(", ")).collect()))
}

/// Finishes instead of going on, or takes just one edge, or drops a case.
fn fewer_edges(lines: &[String], index: usize) -> Vec<Vec<String>> {
    let line = &lines[index];
    let mut others = Vec::new();
    others.extend(starts_with_any(line, &["goto", "branch", "switch"]).then(|| "finish()".into()));
    if let Some((head, edges)) = edges(line).filter(|_| !line.starts_with("goto")) {
        let bare = |edge: &&str| format!("goto {}", edge.rsplit(": ").next().unwrap());
        others.extend(edges.iter().take(4).map(bare));
        for case in (0..edges.len() - 1).filter(|_| line.starts_with("switch")) {
            others.push(format!(
                "{head} {}",
                [&edges[..case], &edges[case + 1..]].concat().join(", ")
            ));
        }
    }
    others.into_iter().map(|other| replaced(lines, index, other)).collect()
}

/// A line without one item of its last list, which has these brackets.
fn without_item(line: &str, [open, close]: [char; 2], position: usize) -> Option<String> {
    let (head, rest) = line.rsplit_once(open)?;
    let (list, tail) = rest.split_once(close)?;
    let mut items: Vec<&str> = list.split(", ").filter(|item| !item.is_empty()).collect();
    (position < items.len()).then(|| items.remove(position))?;
    Some(format!("{head}{open}{}{close}{tail}", items.join(", ")))
}

/// Empties the exit of a guard, or drops a value of a `finish`.
fn fewer_values(lines: &[String], index: usize) -> Vec<Vec<String>> {
    let line = &lines[index];
    let mut others = Vec::new();
    if line.starts_with("finish") && line != "finish()" {
        others.push("finish()".into());
        others.extend((0..).map_while(|position| without_item(line, ['(', ')'], position)));
    } else if line.starts_with("guard")
        && !line.contains("[]")
        && !line.contains(&format!("={POLL})"))
    {
        let (head, rest) = line.split_once('[').unwrap();
        others.push(format!("{head}[]{}", rest.split_once(']').unwrap().1));
    }
    others.into_iter().map(|other| replaced(lines, index, other)).collect()
}

/// Drops a parameter of a block, and what each edge of its function passes for it.
fn fewer_params(lines: &[String], index: usize) -> Vec<Vec<String>> {
    let Some(name) = lines[index].strip_prefix("block ").and_then(|it| it.split(' ').next()) else {
        return Vec::new();
    };
    let is_root = |line: &String| line.starts_with("function");
    let start = lines[..index].iter().rposition(is_root).unwrap();
    let without = |position| {
        let mut lines = replaced(lines, index, without_item(&lines[index], ['[', ']'], position)?);
        for line in lines[start + 1..].iter_mut().take_while(|line| !is_root(line)) {
            let Some((head, edges)) = edges(line) else { continue };
            let shorter = |edge: &str| match edge.contains(&format!("{name}(")) {
                true => without_item(edge, ['(', ')'], position).unwrap(),
                false => edge.into(),
            };
            *line =
                format!("{head} {}", edges.into_iter().map(shorter).collect::<Vec<_>>().join(", "));
        }
        Some(lines)
    };
    (0..).map_while(without).collect()
}
