//! The journal on disk. All SQL is written once, against [`Connection`]; a database adds only its
//! schema and its full-text search.
//!
//! The journal is a tree of nodes, each a batch of events. The state at a node is the fold of the
//! events on the path to it, so a rewind or a fork is just another child.

mod archive;
mod conversations;
mod nodes;
mod sql;
mod sqlite;

use std::path::Path;
use std::sync::Mutex;

pub use archive::StoreArchive;
pub use conversations::{Conversation, Selection};
pub use nodes::{NewNode, Origin};
use sql::Connection;

/// The version of the schema and of the events in it.
const FORMAT_VERSION: i64 = 1;
const IDLE_CONNECTIONS: usize = 4;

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
type Connect = Box<dyn Fn() -> Result<Box<dyn Connection>> + Send + Sync>;

/// Every method blocks.
pub struct Store {
    connect: Connect,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

impl Store {
    /// Opens the SQLite journal in `data_dir`, and makes it if it is not there.
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let path = sqlite::prepare(data_dir)?;
        Ok(Self {
            connect: Box::new(move || Ok(Box::new(sqlite::connect(&path)?))),
            idle: Mutex::default(),
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let idle = || crate::sync::lock(&self.idle);
        let reused = idle().pop();
        let mut connection = reused.map_or_else(&self.connect, Ok)?;
        // A connection that failed is dropped, which also rolls its transaction back.
        let value = work(connection.as_mut())?;
        let mut idle = idle();
        if idle.len() < IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(value)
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
