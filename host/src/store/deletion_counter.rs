//! Tells a running proxy that another process has deleted a conversation, more cheaply than a query
//! on every turn would: a file beside the journal grows by a byte with each deletion.

use std::fs::File;
use std::io::Write as _;

pub struct DeletionCounter(pub(super) File);

impl DeletionCounter {
    pub fn count(&self) -> Option<u64> {
        self.0.metadata().ok().map(|file| file.len())
    }

    pub(super) fn add(&self) -> std::io::Result<()> {
        (&self.0).write_all(b".")
    }
}
