//! Each file of tests/listings ends in a comment that holds its listing. `BLESS=1` rewrites those.

use std::fs;

use crate::compiled;

const OPENING: &str = "--[[ listing\n";

#[test]
fn listings_are_as_expected() {
    let files: Vec<_> =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/listings")).unwrap().collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let source = text.split(OPENING).next().unwrap();
        let actual = format!("{source}{OPENING}{}]]\n", compiled(source));
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, actual).unwrap();
        } else {
            assert!(actual == text, "{} should be:\n{actual}", path.display());
        }
    }
}
