//! Conversations as people read them, for the API, the command line and exports.
//!
//! A [`Reader`] replays one conversation's path through both of the engine's sinks. That needs no
//! message text: a page's entries are [`Drafts`], which load theirs a few at a time.

mod drafts;
mod entry;
pub mod export;
mod hits;
mod overview;
mod page;
pub mod plain;
mod reader;
mod rows;
mod spans;

pub use drafts::Drafts;
pub use entry::{Entry, Piece, PieceKind};
pub use hits::Order;
pub use page::{Place, Window};
pub use reader::Reader;
pub use rows::{Opened, View};

use crate::store::{Conversation, Store, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no conversation's id begins with {0:?}")]
    Unknown(String),
    #[error("{prefix:?} is the beginning of several ids: {}", .ids.join(", "))]
    Ambiguous { prefix: String, ids: Vec<String> },
    #[error("this view of the conversation has no {0}")]
    Missing(pleat_engine::Target),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Search(#[from] pleat_engine::tools::ArchiveError),
}

/// The one conversation of `tenant` whose id begins with `prefix`.
pub fn find(store: &Store, tenant: &str, prefix: &str) -> Result<Conversation, Error> {
    let mut found = store.conversations_named(tenant, prefix, 5)?;
    if found.len() > 1 {
        return Err(Error::Ambiguous {
            prefix: prefix.into(),
            ids: found.into_iter().map(|found| found.id).collect(),
        });
    }
    found.pop().ok_or_else(|| Error::Unknown(prefix.into()))
}
