//! The archive with the parts that have not reached it: this round's summaries, and all that a
//! request which writes nothing brought along.

use std::collections::HashMap;

use super::{Archive, ArchiveError};
use crate::search::Query;
use crate::{Digest, Part};

pub(super) struct WithUnstored<'a> {
    pub archive: &'a dyn Archive,
    pub unstored: HashMap<Digest, &'a Part>,
}

impl Archive for WithUnstored<'_> {
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError> {
        self.archive.parts_with(&self.unstored, digests)
    }

    /// Only what is stored is indexed.
    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Digest>, ArchiveError> {
        let mut stored = among.to_vec();
        stored.retain(|digest| !self.unstored.contains_key(digest));
        self.archive.search(&stored, query, limit)
    }
}
