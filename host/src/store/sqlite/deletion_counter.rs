//! Tells a running proxy that another process has deleted a conversation, more cheaply than a query
//! on every turn would: a file beside the journal grows by a byte with each deletion.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::files::open_private;

pub struct DeletionCounter {
    path: PathBuf,
    file: File,
}

impl DeletionCounter {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let file = open_private(&path)?;
        Ok(Self { path, file })
    }

    pub fn count(&self) -> Option<u64> {
        self.file.metadata().ok().map(|file| file.len())
    }

    /// The byte is a hole, for which even a full disk has room.
    pub fn add(&self) -> io::Result<()> {
        let file = self.lock()?;
        file.set_len(file.metadata()?.len() + 1)
    }

    /// Keeps other threads and processes waiting until the result is dropped.
    pub fn lock(&self) -> io::Result<File> {
        let file = open_private(&self.path)?;
        file.lock().map(|()| file)
    }
}
