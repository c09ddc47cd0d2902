//! Conversations as people read them, for the API, the command line and exports.
//!
//! A [`Reader`] replays one conversation's path through both of the engine's sinks. That needs no
//! message text: a page's entries are [`Drafts`], which load theirs a few at a time.

mod drafts;
mod entry;
pub mod export;
mod hits;
mod names;
mod overview;
mod page;
pub mod plain;
mod reader;
mod rows;
pub mod sender;
mod spans;

pub use drafts::Drafts;
pub use entry::{Entry, Piece, PieceKind};
pub use hits::{Hits, Order, Search};
pub use names::{find, find_all};
pub use page::{Place, Window};
pub use reader::Reader;
pub use rows::{Opened, View};

use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no conversations yet")]
    None,
    #[error("no conversation's id begins with {0:?}, and no agent has given one that id")]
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
