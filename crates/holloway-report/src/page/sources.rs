//! The text of the lines that a log names. A log may be a stranger's, so it does not choose where to look.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 200;

/// The folders whose files a page may quote. By default there are none.
#[derive(Default)]
pub struct Sources {
    folders: Vec<Folder>,
}

struct Folder {
    given: PathBuf,
    /// Without links.
    real: PathBuf,
}

impl Sources {
    /// Adds a folder. A file is taken from the first that has it.
    pub fn add(&mut self, folder: &Path) -> io::Result<()> {
        let real = folder.canonicalize()?;
        if !real.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        self.folders.push(Folder { given: std::path::absolute(folder)?, real });
        Ok(())
    }

    /// The text of each place, which is a file and a line from 1.
    pub(super) fn quote<'a>(
        &self,
        places: impl Iterator<Item = Option<(&'a str, u32)>>,
    ) -> Vec<Option<String>> {
        let (mut quotes, mut files) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for place in places {
            if let Some((file, line @ 1..)) = place {
                files.entry(file).or_default().push((quotes.len(), line as usize - 1));
            }
            quotes.push(None);
        }
        for (file, wanted) in files {
            let Some(bytes) = self.folders.iter().find_map(|it| it.read(file)) else { continue };
            let text = String::from_utf8_lossy(&bytes);
            let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
            for (index, line) in wanted {
                let shorten = |text: &&str| text.trim().chars().take(MAX_LINE_CHARACTERS).collect();
                quotes[index] = lines.get(line).map(shorten);
            }
        }
        quotes
    }
}

impl Folder {
    fn read(&self, file: &str) -> Option<Vec<u8>> {
        // Merely to look up an absolute path may reach another machine.
        let path = self.given.join(file);
        if !path.starts_with(&self.given) && !path.starts_with(&self.real) {
            return None;
        }
        let path = path.canonicalize().ok().filter(|path| path.starts_with(&self.real))?;
        fs::metadata(&path).ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
        fs::read(path).ok()
    }
}

/// The parts of a guest's location, if it is of the form `file:line`.
pub fn file_and_line(location: &str) -> Option<(&str, u32)> {
    let (file, line) = location.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}
