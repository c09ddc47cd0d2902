//! Makes folders and files. A file appears all at once, since something may be watching for it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Context;

pub enum Readers {
    Owner,
    /// As far as the umask allows.
    Anyone,
    /// Those of this file, and its owner too.
    Like(fs::Metadata),
}

/// Makes `folder` and those above it, where they are missing, for their owner alone.
pub fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)
}

pub fn write_whole(path: &Path, bytes: &[u8], readers: Readers) -> anyhow::Result<()> {
    let write = || {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let hidden = tempfile::Builder::new();
        let mut file = match readers {
            Readers::Owner | Readers::Like(_) => hidden.tempfile_in(folder)?,
            Readers::Anyone => hidden.make_in(folder, |path| File::create_new(path))?,
        };
        file.write_all(bytes)?;
        if let Readers::Like(model) = &readers {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt as _, fchown};
                fchown(&file, Some(model.uid()), None).context("it is another user's")?;
                // An owner need not be in the file's group, and then cannot keep it.
                let _ = fchown(&file, None, Some(model.gid()));
            }
            file.as_file().set_permissions(model.permissions())?;
        }
        file.persist(path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
