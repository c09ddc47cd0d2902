//! The journal on disk. All SQL is written once, against [`Connection`]; a database adds only its
//! full-text search and the care of its files.
//!
//! The journal is a tree of nodes, each a batch of events. The state at a node comes from applying the
//! events on the path to it, so a rewind or a fork is just another child.

mod append;
mod archive;
mod batches;
mod content;
mod controls;
mod conversations;
mod deletion;
mod index;
mod labels;
mod listing;
mod litter;
mod migration;
mod nodes;
mod pool;
mod postgres;
mod progress;
mod sql;
mod sqlite;
mod tenants;
mod time;
mod transfer;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;

pub use append::{ConversationId, NewNode, Origin};
pub use archive::StoreArchive;
pub use conversations::{Conversation, Selection, Totals};
pub use listing::{Arrangement, SortKey};
pub use migration::UPGRADING;
use migration::{FORMAT_VERSION, readable_format};
pub use nodes::PathEnd;
use pool::Pool;
use sql::Connection;
pub use time::{Age, time_ago};

/// How often a write is tried that keeps crossing others.
const MOST_ATTEMPTS: usize = 5;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Full, locked or out of reach: trying again may work.
    #[error("the journal cannot be used right now: {0}")]
    Unavailable(String),
    /// Nothing was written, and the next try will most likely succeed.
    #[error("the journal cannot be used right now: other writes keep changing the same rows")]
    Crossed,
    #[error(
        "the journal is damaged: {0}. Nothing was changed; restore it, or move it away to start afresh"
    )]
    Damaged(String),
    /// A read can cross a deletion.
    #[error(
        "{0} is not in the journal. Either its conversation has just been deleted, or the journal is damaged"
    )]
    Missing(String),
    #[error(
        "the journal has format version {0}, and this pleat reads version {FORMAT_VERSION}; upgrade pleat"
    )]
    TooNew(i64),
    #[error("this conversation holds an event that only a newer pleat knows; upgrade pleat")]
    UnknownEvent,
    #[error(
        "the conversation was deleted from the journal, or its last turn was never stored; try again"
    )]
    MissingParent,
}

type Result<T> = std::result::Result<T, StoreError>;

/// Where the journal is.
pub enum Location {
    /// A SQLite file in this folder.
    Folder(PathBuf),
    Server(Arc<postgres::Server>),
}

impl Location {
    pub fn new(
        url: Option<&str>,
        data_dir: &Path,
        extra_roots: &[PathBuf],
    ) -> anyhow::Result<Self> {
        Ok(match url.filter(|url| !url.is_empty()) {
            Some(url) => Self::Server(postgres::Server::parse(url, extra_roots)?.into()),
            None => Self::Folder(data_dir.into()),
        })
    }
}

/// Without any password.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(formatter),
            Self::Server(server) => server.fmt(formatter),
        }
    }
}

/// Every method blocks.
pub struct Store {
    pool: Pool,
    /// None for a shared store.
    files: Option<Arc<sqlite::Files>>,
}

impl Store {
    /// Opens the journal. Makes it if it is not there, and upgrades it if it is of an earlier format.
    pub fn open(location: &Location) -> anyhow::Result<Self> {
        let (pool, files) = match location {
            Location::Folder(data_dir) => {
                let files = Arc::new(sqlite::Files::open(data_dir)?);
                let shared = files.clone();
                let connect = move || sqlite::connect(&shared.journal);
                (Pool::new(sqlite::IDLE_CONNECTIONS, connect), Some(files))
            }
            Location::Server(server) => {
                postgres::prepare(server).with_context(|| format!("cannot open {location}"))?;
                let server = server.clone();
                let connect = move || postgres::connect(&server);
                (Pool::new(usize::MAX, connect), None)
            }
        };
        Ok(Self { pool, files })
    }

    /// As [`Store::open`], for a proxy.
    pub fn open_to_serve(location: &Location) -> anyhow::Result<Self> {
        let store = Self::open(location)?;
        if let Some(files) = &store.files {
            (files.company.join()).with_context(|| format!("cannot lock a file in {location}"))?;
        }
        Ok(store)
    }

    /// Whether this proxy is sure to get a conversation's next request.
    pub fn has_one_proxy(&self) -> bool {
        (self.files.as_ref()).is_some_and(|files| files.company.is_alone())
    }

    /// Whether it is on a server, for replicas.
    pub fn is_shared(&self) -> bool {
        self.files.is_none()
    }

    /// Fails unless the store answers, and is still of a format that this pleat can use.
    pub fn check_reach(&self) -> Result<()> {
        self.with(readable_format).map(drop)
    }

    /// What the journal takes on disk, with its indexes and its log.
    pub fn size_bytes(&self) -> Result<u64> {
        match &self.files {
            Some(files) => Ok(files.size_bytes()),
            None => self.with(postgres::size_bytes),
        }
    }

    /// The size, and how to shrink it if that would do anything, as a sentence for people.
    pub fn size_in_words(&self) -> Result<String> {
        let size = megabytes(self.size_bytes()?);
        let month = std::time::Duration::from_hours(30 * 24);
        if self.idle_since(None, time_ago(month))?.is_empty() {
            return Ok(size);
        }
        Ok(format!(
            "{size}; `pleat conversations prune --older-than 30d` or the setting `retention` shrinks it"
        ))
    }

    /// Call it after writing, once nobody waits for that.
    pub fn tidy(&self) -> Result<()> {
        // A server looks after itself.
        let Some(files) = &self.files else {
            return Ok(());
        };
        files.fill_reserve();
        self.with(|connection| connection.tidy())
    }

    /// Long work calls this between its transactions, so that turns get SQLite's one write lock.
    fn give_way(&self) -> Result<()> {
        if !self.is_shared() {
            self.tidy()?;
            std::thread::sleep(3 * sqlite::LOCK_POLL);
        }
        Ok(())
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.pool.with(work)
    }

    /// As [`Store::with`], for work that may cross another write and can be done again.
    fn attempt<T>(&self, mut work: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let mut attempts = (0..MOST_ATTEMPTS).map(|_| self.with(&mut work));
        let decided = attempts.find(|result| !matches!(result, Err(StoreError::Crossed)));
        decided.unwrap_or(Err(StoreError::Crossed))
    }

    /// For upkeep that reads between its writes. Only one such transaction runs at a time.
    fn transaction<T>(&self, mut work: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.attempt(|connection| {
            connection.begin()?;
            readable_format(connection)?;
            let value = work(connection)?;
            connection.query("COMMIT", &[])?;
            Ok(value)
        })
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
