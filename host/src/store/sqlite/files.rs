//! The journal's files in the data folder: making them, and upgrading them.

use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use anyhow::Context as _;

use super::company::Company;
use super::deletion_counter::DeletionCounter;
use super::reserve::{self, Reserve};
use super::{connect, log};
use crate::store::migration::{self, FORMAT_VERSION, readable_format};
use crate::store::progress::Progress;
use crate::store::sql::Connection;
use crate::store::{Result, StoreError};
use crate::whole_file::make_private_folder;

pub struct Files {
    pub journal: PathBuf,
    pub deletions: DeletionCounter,
    /// That count when this process last emptied the log.
    pub deletions_in_no_log: AtomicU64,
    pub company: Company,
    reserve: Reserve,
}

impl Files {
    /// Makes the folder, the files and the schema where they are missing, private to the user.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let journal = data_dir.join("journal.sqlite");
        let open = || -> anyhow::Result<_> {
            make_private_folder(data_dir)?;
            refuse_orphaned_log(&journal)?;
            // SQLite gives its side files the same mode.
            open_private(&journal)?;
            let files = Self {
                journal: journal.clone(),
                deletions: DeletionCounter::open(data_dir.join("deletions"))?,
                deletions_in_no_log: AtomicU64::new(0),
                company: Company::open(data_dir)?,
                reserve: Reserve(data_dir.join("reserve")),
            };
            files.prepare()?;
            Ok(files)
        };
        open().with_context(|| format!("cannot open {}", journal.display()))
    }

    pub fn size_bytes(&self) -> u64 {
        self.journal_bytes() + bytes_of(&self.reserve.0)
    }

    /// The reserve stays empty until the result is dropped.
    pub fn release_reserve(&self) -> Option<File> {
        self.reserve.release().ok()
    }

    /// As far as the disk allows.
    pub fn fill_reserve(&self) {
        let _ = self.reserve.fill(|| self.journal_bytes());
    }

    /// Whether the reserve is enough for one transaction only, and not for a full log.
    pub fn has_small_reserve(&self) -> bool {
        self.journal_bytes() < reserve::MOST_BYTES
    }

    fn journal_bytes(&self) -> u64 {
        bytes_of(&self.journal) + bytes_of(&log_of(&self.journal))
    }

    fn prepare(&self) -> anyhow::Result<()> {
        let look = || {
            let mut connection = connect(&self.journal)?;
            Ok((readable_format(&mut connection)?, connection))
        };
        let (format, mut connection) = match look() {
            // Even reading takes a little space, for the log's index.
            Err(StoreError::Unavailable(_)) if self.release_reserve().is_some() => look(),
            found => found,
        }?;
        // Another try at rewriting the file would hold up a running proxy's turns.
        if format == FORMAT_VERSION && (shrinks(&mut connection)? || self.company.has_proxy()) {
            return Ok(());
        }
        migration::reporting(format.min(FORMAT_VERSION - 1), |progress| {
            // Another process waits here for as long as the upgrade takes.
            let failed = |error: std::io::Error| StoreError::Unavailable(error.to_string());
            let _lock = self.deletions.lock().map_err(failed)?;
            upgrade(&mut connection, progress)
        })
    }
}

fn upgrade(connection: &mut rusqlite::Connection, progress: &Progress) -> Result<()> {
    // Sorting and rewriting a large journal must not happen in memory.
    Connection::execute(connection, "PRAGMA temp_store = FILE")?;
    let is_new = readable_format(connection)? == 0;
    if is_new {
        log::start(connection)?;
    }
    migration::migrate(connection, progress)?;
    if !shrinks(connection)? {
        progress.set("rewriting the file, so that it can shrink".into());
        let _ = connection.empty_log();
        let rewritten = Connection::execute(connection, "PRAGMA auto_vacuum = FULL; VACUUM");
        if let Err(error) = rewritten {
            tracing::warn!(
                "deleting will not shrink the journal until a start finds room for two copies of it ({error})"
            );
        }
    }
    if !is_new {
        // If a reader is in the way, a later write cuts the log.
        let _ = connection.empty_log();
    }
    Ok(())
}

/// Whether the file gives freed pages back.
fn shrinks(connection: &mut dyn Connection) -> Result<bool> {
    let sql = "SELECT auto_vacuum FROM pragma_auto_vacuum";
    Ok(connection.query(sql, &[])?[0].integer(0)? == 1)
}

/// SQLite deletes the log of an empty file, and the log may be all that is left of the journal.
fn refuse_orphaned_log(journal: &Path) -> Result<()> {
    if bytes_of(&log_of(journal)) > 0 && bytes_of(journal) == 0 {
        let finding = "the file is empty or gone, but its -wal file is still there";
        return Err(StoreError::Damaged(finding.into()));
    }
    Ok(())
}

fn log_of(journal: &Path) -> PathBuf {
    journal.with_extension("sqlite-wal")
}

fn bytes_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

pub(super) fn open_private(path: &Path) -> std::io::Result<File> {
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    file.read(true).write(true).create(true).open(path)
}
