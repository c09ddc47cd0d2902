//! Deleting writes to the log before it frees anything. So that it works on a full disk, a file beside
//! the journal holds some space, which a deletion takes and gives back.

use std::fs::File;
use std::io::{self, Read as _, Seek as _};
use std::path::PathBuf;

use super::files::open_private;

/// Enough to move a full log into the journal, and then for any one transaction.
pub const MOST_BYTES: u64 = 16 << 20;
const STEP_BYTES: u64 = 256 << 10;

pub struct Reserve(pub(super) PathBuf);

impl Reserve {
    /// Nobody fills the reserve while the returned file is open.
    pub fn release(&self) -> io::Result<File> {
        let file = open_private(&self.0)?;
        file.lock_shared()?;
        file.set_len(0)?;
        Ok(file)
    }

    /// A small journal needs little more than its own size.
    pub fn fill(&self, journal_bytes: impl FnOnce() -> u64) -> io::Result<()> {
        let held = self.0.metadata().map_or(0, |file| file.len());
        if held >= MOST_BYTES {
            return Ok(());
        }
        let wanted = (journal_bytes().next_multiple_of(STEP_BYTES) + STEP_BYTES).min(MOST_BYTES);
        if held < wanted {
            let mut file = open_private(&self.0)?;
            file.try_lock()?;
            let held = file.seek(io::SeekFrom::End(0))?;
            // Zeros would take no space where the file system compresses.
            let mut noise = blake3::Hasher::new().finalize_xof();
            noise.set_position(held);
            let mut file = io::BufWriter::with_capacity(STEP_BYTES as usize, file);
            io::copy(&mut noise.take(wanted.saturating_sub(held)), &mut file)?;
            io::Write::flush(&mut file)?;
        }
        Ok(())
    }
}
