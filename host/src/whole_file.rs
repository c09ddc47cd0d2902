//! Writes a file so that it appears all at once, since something may be watching for it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Context;

pub enum Readers {
    Owner,
    /// As far as the umask allows.
    Anyone,
}

pub fn write_whole(path: &Path, bytes: &[u8], readers: Readers) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let hidden = tempfile::Builder::new();
        let mut file = match readers {
            Readers::Owner => hidden.tempfile_in(folder)?,
            Readers::Anyone => hidden.make_in(folder, |path| File::create_new(path))?,
        };
        file.write_all(bytes)?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
