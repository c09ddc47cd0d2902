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

impl WithUnstored<'_> {
    fn stored(&self, digests: &[Digest]) -> Vec<Digest> {
        digests
            .iter()
            .filter(|digest| !self.unstored.contains_key(digest))
            .copied()
            .collect()
    }
}

impl Archive for WithUnstored<'_> {
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError> {
        let mut stored = self.archive.parts(&self.stored(digests))?.into_iter();
        let part = |digest| {
            self.unstored
                .get(digest)
                .map(|&part| part.clone())
                .or_else(|| stored.next())
        };
        Ok(digests.iter().filter_map(part).collect())
    }

    /// Only what is stored is indexed.
    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Digest>, ArchiveError> {
        self.archive.search(&self.stored(among), query, limit)
    }
}
