//! The store as the engine's tools see it: the originals, and searches among them.

use std::cell::RefCell;
use std::collections::HashSet;

use pleat_engine::search::Query;
use pleat_engine::tools::{Archive, ArchiveError};
use pleat_engine::{Digest, Part};

use super::index::Documents;
use super::{Result, Store, StoreError};

/// Lasts for one round.
pub struct StoreArchive<'a> {
    store: &'a Store,
    /// One search runs several queries over the same parts.
    documents: RefCell<Documents>,
}

impl<'a> StoreArchive<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            documents: RefCell::default(),
        }
    }

    /// The best `limit` of the parts that have a passage which matches.
    fn matching(&self, among: &[Digest], query: &Query, limit: usize) -> Result<Vec<Digest>> {
        let documents = self.documents.borrow();
        let (mut parts, mut extra_passages) = (Vec::with_capacity(among.len()), 0);
        for (part, numbers) in among.iter().filter_map(|it| documents.get_key_value(it)) {
            parts.extend(numbers.iter().map(|&number| (number, *part)));
            extra_passages += numbers.len() - 1;
        }
        // The database reads them faster in order.
        parts.sort_unstable_by_key(|&(number, _)| number);
        parts.dedup();
        let (numbers, parts): (Vec<i64>, Vec<Digest>) = parts.into_iter().unzip();
        let most = limit.saturating_add(extra_passages);
        let found = (self.store).with(|connection| connection.search(&numbers, query, most))?;
        let mut seen = HashSet::new();
        let found = found
            .iter()
            .filter_map(|number| Some(parts[numbers.binary_search(number).ok()?]));
        Ok(found.filter(|&it| seen.insert(it)).take(limit).collect())
    }
}

impl Archive for StoreArchive<'_> {
    fn parts(&self, digests: &[Digest]) -> std::result::Result<Vec<Part>, ArchiveError> {
        Ok(self.store.parts(digests)?)
    }

    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> std::result::Result<Vec<Digest>, ArchiveError> {
        let mut unknown = among.to_vec();
        unknown.retain(|digest| !self.documents.borrow().contains_key(digest));
        let added = self.store.index(&unknown)?;
        self.documents.borrow_mut().extend(added);
        let mut found = self.matching(among, query, limit)?;
        if query.needs_all && query.phrases.len() > 1 && found.len() < limit {
            // A long part may hold each phrase in another passage.
            let documents = self.documents.borrow();
            let long = documents.iter().filter(|(_, all)| all.len() > 1);
            let long: HashSet<&Digest> = long.map(|(part, _)| part).collect();
            let is_wanted = |it: &&Digest| long.contains(it) && !found.contains(it);
            let mut long: Vec<Digest> = among.iter().filter(is_wanted).copied().collect();
            for phrase in &query.phrases {
                if !long.is_empty() {
                    let (phrases, needs_all) = (vec![phrase.clone()], true);
                    long = self.matching(&long, &Query { phrases, needs_all }, long.len())?;
                }
            }
            found.extend(long.into_iter().take(limit - found.len()));
        }
        Ok(found)
    }
}

impl From<StoreError> for ArchiveError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}
