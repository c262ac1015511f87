//! Checks an encoder against GNU binutils.
//!
//! Each line is assembled twice: by us, and by `as` from our text. `objdump` must then read the two
//! alike. Bytes are not compared, since many instructions have several encodings.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use crate::buffer::Buffer;
use crate::listing::Line;
use crate::target::Target;

/// Each line starts at a multiple of this, so that one of a wrong length upsets no other.
const PITCH: u64 = 16;

/// The tools for one target.
pub struct Binutils {
    /// What their names start with, as in `aarch64-linux-gnu`.
    pub triple: &'static str,
    pub as_flags: &'static [&'static str],
    pub objdump_flags: &'static [&'static str],
    /// The directives that come before the code.
    pub preamble: &'static str,
}

/// The lines of a buffer, as if it were placed at the start of code memory.
pub fn placed<T: Target>(buffer: &mut Buffer) -> Vec<Line> {
    assert!(!buffer.falls_short, "every branch reaches");
    for &(site, to) in &buffer.data_sites {
        T::aim(&mut buffer.bytes[site as usize..], site, to);
    }
    let mut lines = buffer.listing.take().expect("there is a listing");
    lines.iter_mut().for_each(|line| line.place(0, &buffer.bytes));
    lines
}

impl Binutils {
    /// Each line is one instruction. `source` gives its text for `as`, in which any place must be
    /// given by its distance, since the lines are spread out.
    pub fn agree(&self, lines: &[Line], source: impl Fn(&Line) -> String) {
        let (ours, theirs) = (self.read(lines), self.disassemble(lines, source));
        for ((line, ours), theirs) in lines.iter().zip(&ours).zip(&theirs) {
            assert_eq!(ours, theirs, "{} as {:02x?}", line.text, line.bytes);
        }
        assert_eq!((ours.len(), theirs.len()), (lines.len(), lines.len()));
    }

    /// What `objdump` makes of our bytes for each line.
    pub fn read(&self, lines: &[Line]) -> Vec<String> {
        self.disassemble(lines, |line| {
            format!(".byte {}", format!("{:?}", line.bytes).trim_matches(['[', ']']))
        })
    }

    /// What `objdump` reads when each line is assembled from `text`.
    fn disassemble(&self, lines: &[Line], text: impl Fn(&Line) -> String) -> Vec<String> {
        let mut assembly = format!("{}\n", self.preamble);
        for line in lines {
            writeln!(assembly, "{}\n.balign {PITCH}", text(line)).unwrap();
        }
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        std::fs::write(directory.join("code.s"), assembly).unwrap();
        self.run(directory, "as", self.as_flags, &["-o", "code.o", "code.s"]);
        // Without symbols, nothing tells the bytes that were given as data from code.
        self.run(directory, "strip", &[], &["code.o"]);
        let args = ["-dz", "--no-show-raw-insn", "code.o"];
        let dump = self.run(directory, "objdump", self.objdump_flags, &args);
        let starts_line = |text: &&str| {
            let address = text.split_once(":\t").map(|(it, _)| u64::from_str_radix(it.trim(), 16));
            address.is_some_and(|address| address.is_ok_and(|it| it.is_multiple_of(PITCH)))
        };
        dump.lines().filter(starts_line).map(String::from).collect()
    }

    fn run(&self, directory: &Path, tool: &str, flags: &[&str], args: &[&str]) -> String {
        let name = format!("{}-{tool}", self.triple);
        let output = Command::new(&name).args(flags).args(args).current_dir(directory).output();
        let output = output.unwrap_or_else(|error| panic!("this test needs {name}: {error}"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
