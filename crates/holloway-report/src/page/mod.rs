//! The report as one page that needs nothing else.
//!
//! The page is its script, a small index, and a block of JSON for each piece of code. The script draws the index
//! while the blocks still load, and parses a block only to show or search it. A log's text reaches the page only
//! as JSON without a `<`, and the document only as text nodes.
//!
//! | Module | Job |
//! |---|---|
//! | `gather` | keeps what the analysis would drop: the code, and when things happened |
//! | `names` | one numbering of locations and Rust lines for all JITs |
//! | `places` | the operation that a finding leads to |
//! | `sources` | the text of lines, from folders that the user has named |
//! | `index` | all that the script needs but the code |

mod gather;
mod index;
mod names;
mod places;
mod sources;

use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Write};

use serde::Serialize;

use crate::analysis::Report;
use crate::reader::Error;
use gather::Gathered;
pub use sources::Sources;

const STYLE: &str = concat!(include_str!("style/base.css"), include_str!("style/code.css"));
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/data.js"),
    include_str!("script/overview.js"),
    include_str!("script/timeline.js"),
    include_str!("script/tree.js"),
    include_str!("script/layout.js"),
    include_str!("script/graph.js"),
    include_str!("script/operation.js"),
    include_str!("script/code.js"),
    include_str!("script/search.js"),
    include_str!("script/main.js"),
);

/// A report with all the code of its log, which takes about as much memory as the log has bytes.
pub struct Page {
    /// What the log comes to.
    pub report: Report,
    gathered: Gathered,
}

impl Page {
    /// Reads a log to its end.
    pub fn read(log: impl BufRead) -> Result<Page, Error> {
        let mut gathered = Gathered::default();
        Ok(Page { report: Report::read_with(log, &mut gathered)?, gathered })
    }

    /// Writes the page as HTML.
    pub fn write(&self, title: &str, sources: &Sources, mut out: impl Write) -> io::Result<()> {
        // Only what has this number may run, and the log's author cannot know it.
        let random = || RandomState::new().hash_one(());
        write!(
            out,
            include_str!("page.html"),
            nonce = format!("{:016x}{:016x}", random(), random()),
            style = STYLE,
            index = embeddable(&index::of(self, title, sources)),
            script = SCRIPT,
        )?;
        self.gathered.blocks.iter().try_for_each(|block| out.write_all(block.as_bytes()))?;
        out.flush()
    }
}

/// JSON that can neither end a `script` element nor start a comment in one.
fn embeddable(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are text").replace('<', r"\u003c")
}
