//! The journal on disk. All SQL is written once, against [`Connection`]; a database adds only its
//! schema and its full-text search.
//!
//! The journal is a tree of nodes, each a batch of events. The state at a node comes from applying the
//! events on the path to it, so a rewind or a fork is just another child.

mod archive;
mod batches;
mod conversations;
mod deletion;
mod deletion_counter;
mod listing;
mod nodes;
mod pool;
mod postgres;
mod sql;
mod sqlite;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;

pub use archive::StoreArchive;
pub use conversations::{Conversation, Selection, Totals};
use deletion_counter::DeletionCounter;
pub use listing::{Arrangement, SortKey};
pub use nodes::{ConversationId, NewNode, Origin};
use pool::Pool;
use sql::Connection;

/// The version of the schema and of the events in it.
const FORMAT_VERSION: i64 = 1;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Full, locked or out of reach: trying again may work.
    #[error("the journal cannot be used right now: {0}")]
    Unavailable(String),
    #[error(
        "the journal is damaged: {0}. Nothing was changed; restore it, or move it away to start afresh"
    )]
    Damaged(String),
    #[error(
        "the journal has format version {0}, and this pleat reads version {FORMAT_VERSION}; upgrade pleat"
    )]
    TooNew(i64),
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
    deletions: Option<DeletionCounter>,
}

impl Store {
    /// Opens the journal, and makes it if it is not there.
    pub fn open(location: &Location) -> anyhow::Result<Self> {
        let (pool, deletions) = match location {
            Location::Folder(data_dir) => {
                let (path, deletions) = sqlite::prepare(data_dir)?;
                let pool = Pool::new(sqlite::IDLE_CONNECTIONS, move || sqlite::connect(&path));
                (pool, Some(deletions))
            }
            Location::Server(server) => {
                postgres::prepare(server).with_context(|| format!("cannot open {location}"))?;
                let server = server.clone();
                (
                    Pool::new(usize::MAX, move || postgres::connect(&server)),
                    None,
                )
            }
        };
        Ok(Self { pool, deletions })
    }

    /// Whether other replicas write here too, and any of them may get the next request.
    pub fn is_shared(&self) -> bool {
        self.deletions.is_none()
    }

    /// Changes whenever any process deletes a conversation. None if that cannot be told.
    pub fn deletions(&self) -> Option<u64> {
        self.deletions.as_ref()?.count()
    }

    /// Call it after writing, once nobody waits for that.
    pub fn tidy(&self) -> Result<()> {
        // A server looks after itself.
        if self.is_shared() {
            return Ok(());
        }
        self.with(|connection| connection.tidy())
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.pool.with(work)
    }

    fn transaction<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.with(|connection| {
            connection.begin()?;
            let value = work(connection)?;
            connection.query("COMMIT", &[])?;
            Ok(value)
        })
    }
}
