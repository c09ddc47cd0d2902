//! Tells a running proxy that another process has deleted a conversation, more cheaply than a query
//! on every turn would: a file beside the journal grows by a byte with each deletion.

use std::fs::File;

pub struct DeletionCounter(pub(super) File);

impl DeletionCounter {
    pub fn count(&self) -> Option<u64> {
        self.0.metadata().ok().map(|file| file.len())
    }

    /// The byte is a hole, for which even a full disk has room.
    pub fn add(&self) -> std::io::Result<()> {
        self.0.lock()?;
        let grown = (self.0.metadata()).and_then(|file| self.0.set_len(file.len() + 1));
        self.0.unlock().and(grown)
    }
}
