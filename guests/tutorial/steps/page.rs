//! Reads the code blocks of the tutorial.

/// A fenced block.
pub struct Block<'a> {
    /// The number in the last heading that had one.
    pub step: usize,
    pub language: &'a str,
    pub lines: Vec<&'a str>,
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut step, mut lines) = (Vec::new(), 0, page.lines());
    while let Some(line) = lines.next() {
        if let Some((number, _)) =
            line.strip_prefix("## Step ").and_then(|rest| rest.split_once(':'))
        {
            step = number.parse().expect("a step's number");
        } else if let Some(language) = line.strip_prefix("```") {
            let lines = lines.by_ref().take_while(|&line| line != "```").collect();
            blocks.push(Block { step, language, lines });
        }
    }
    blocks
}
