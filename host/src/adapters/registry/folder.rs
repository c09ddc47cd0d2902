//! The adapter folder: what is in it, and how to tell that it has changed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};

use crate::adapters::Wasm;

pub const MAX_FILE_MB: u64 = 256;
/// Where in the folder pleat keeps its own files.
pub(super) const RECORDS: &str = ".pleat";

/// Changes when the file does, so that a change is seen without reading it.
#[derive(Clone, PartialEq)]
pub struct Fingerprint {
    /// With links resolved.
    target: PathBuf,
    len: u64,
    created: Option<SystemTime>,
    modified: Option<SystemTime>,
}

impl Fingerprint {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let (created, modified) = (metadata.created().ok(), metadata.modified().ok());
        Some(Self {
            target: fs::canonicalize(path).ok()?,
            len: metadata.len(),
            created,
            modified,
        })
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct FolderContents {
    folder: Option<Fingerprint>,
    records: Option<Fingerprint>,
    /// By adapter name. A dangling link has no stamp.
    pub files: BTreeMap<String, Option<Fingerprint>>,
}

impl FolderContents {
    /// The folder, its records, and the files elsewhere that its links lead to.
    pub fn paths_to_watch(&self) -> impl Iterator<Item = &PathBuf> {
        let folder = self.folder.as_ref().map(|stamp| &stamp.target);
        let targets = self.files.values().flatten().map(|stamp| &stamp.target);
        targets
            .filter(move |target| target.parent() != folder.map(PathBuf::as_path))
            .chain(folder)
            .chain(self.records.as_ref().map(|stamp| &stamp.target))
    }
}

pub fn path_of(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.wasm"))
}

/// Lists each `NAME.wasm` that is not hidden. A missing folder is an empty one.
pub fn list(folder: &Path) -> io::Result<FolderContents> {
    let mut listing = FolderContents {
        folder: Fingerprint::of(folder),
        records: Fingerprint::of(&folder.join(RECORDS)),
        files: BTreeMap::new(),
    };
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(listing),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let file_name = entry.file_name();
        let name = file_name
            .to_str()
            .and_then(|name| name.strip_suffix(".wasm"));
        if let Some(name) = name.filter(|name| !name.starts_with('.')) {
            listing
                .files
                .insert(name.to_owned(), Fingerprint::of(&entry.path()));
        }
    }
    Ok(listing)
}

pub fn read(path: &Path) -> anyhow::Result<Wasm> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a file");
        ensure!(
            metadata.len() <= MAX_FILE_MB << 20,
            "it is over {MAX_FILE_MB} MB"
        );
        Ok(Wasm::new(fs::read(path)?))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
