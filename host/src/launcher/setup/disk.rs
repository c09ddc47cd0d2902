//! Reads and writes a file that is the user's. A link stays a link, as into a repository of dotfiles,
//! and the file keeps its owner and its permissions.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};

use crate::whole_file::{Readers, write_whole};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// None if there is no file.
pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        text => (text.map(Some)).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// With `None`, removes the file.
pub fn write(path: &Path, text: Option<&str>) -> anyhow::Result<()> {
    check_writable(path)?;
    let path = target(path);
    match text {
        Some(text) => {
            let readers = fs::metadata(&path).map_or(Readers::Owner, Readers::Like);
            write_whole(&path, text.as_bytes(), readers)
        }
        None => fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The system would let a read-only file be replaced, but its owner meant it to stay.
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    ensure!(
        !fs::metadata(path).is_ok_and(|file| file.permissions().readonly()),
        "{} is read-only; make it writable first",
        path.display()
    );
    Ok(())
}

/// Where any links lead, even if no file is there yet.
pub fn target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    fs::canonicalize(path).unwrap_or_else(|_| {
        let chain = std::iter::successors(Some(path.to_owned()), follow);
        chain.take(MOST_LINKS).last().expect("it has a first")
    })
}
