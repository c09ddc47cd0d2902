//! The originals as one turn's tools see them: the store, and the turn's nodes that are still queued.

use std::sync::Arc;

use pleat_engine::search::Query;
use pleat_engine::tools::{Archive, ArchiveError};
use pleat_engine::{Digest, Part};
use tokio::runtime::Handle;

use super::Journal;
use crate::store::{NewNode, StoreArchive};

pub struct TurnArchive<'a> {
    journal: &'a Journal,
    stored: StoreArchive<'a>,
    queued: Vec<Arc<NewNode>>,
}

impl<'a> TurnArchive<'a> {
    /// For the turn whose latest node is `last`.
    pub fn new(journal: &'a Journal, last: Option<Digest>) -> Self {
        Self {
            journal,
            stored: StoreArchive::new(&journal.store),
            queued: journal.writer.queued_path(last),
        }
    }
}

impl Archive for TurnArchive<'_> {
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError> {
        let queued = self.queued.iter().flat_map(|node| &node.batch.parts);
        let queued = queued.map(|(digest, part)| (*digest, part)).collect();
        self.stored.parts_with(&queued, digests)
    }

    /// Only what is stored can be indexed.
    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Digest>, ArchiveError> {
        let is_own = |node: &NewNode| self.queued.iter().any(|own| own.id == node.id);
        Handle::current().block_on(self.journal.writer.wait_for(is_own));
        self.stored.search(among, query, limit)
    }
}
