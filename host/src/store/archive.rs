//! The originals: reading them back, and searching them. A part is indexed when it is first
//! searched for or folded, so a turn never waits for the index.

use std::cell::RefCell;
use std::collections::HashMap;

use pleat_engine::search::{Query, index_text};
use pleat_engine::tools::{Archive, ArchiveError};
use pleat_engine::{Digest, Part};

use super::sql::Value;
use super::{Result, Store, StoreError};

/// How many parts one transaction indexes, so that it holds the write lock only briefly.
const INDEX_BATCH: usize = 256;

impl Store {
    /// The parts with these digests, in order, each checked against its digest.
    pub fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>> {
        let sql =
            "SELECT digest, content FROM parts WHERE digest IN (SELECT value FROM json_each(?1))";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(digests)]))?;
        let rows = rows
            .iter()
            .map(|row| Ok((row.digest(0)?, row)))
            .collect::<Result<HashMap<_, _>>>()?;
        let read = |digest: &Digest| {
            let part: Option<Part> = rows.get(digest).map(|row| row.json(1)).transpose()?;
            part.filter(|part| part.digest() == *digest)
                .ok_or_else(|| StoreError::Damaged(format!("part {digest} is missing or changed")))
        };
        digests.iter().map(read).collect()
    }

    /// Makes these parts searchable, and returns their numbers in the index.
    pub fn index(&self, digests: &[Digest]) -> Result<HashMap<Digest, i64>> {
        let mut documents = self.documents(digests)?;
        let missing: Vec<Digest> = digests
            .iter()
            .filter(|digest| !documents.contains_key(digest))
            .copied()
            .collect();
        for batch in missing.chunks(INDEX_BATCH) {
            let terms: Vec<String> = self
                .parts(batch)?
                .iter()
                .map(|part| index_text(&part.searchable_text()))
                .collect();
            self.transaction(|connection| {
                let mut added = Vec::new();
                for (digest, terms) in batch.iter().zip(&terms) {
                    // The part may have been deleted since it was read.
                    let sql = "INSERT INTO documents (digest) SELECT digest FROM parts WHERE digest = ?1 ON CONFLICT DO NOTHING RETURNING id";
                    if let Some(row) = connection.query(sql, &[(*digest).into()])?.pop() {
                        added.push((row.integer(0)?, terms));
                    }
                }
                added.into_iter().try_for_each(|(document, terms)| connection.index(document, terms))
            })?;
            documents.extend(self.documents(batch)?);
        }
        Ok(documents)
    }

    fn documents(&self, digests: &[Digest]) -> Result<HashMap<Digest, i64>> {
        let sql =
            "SELECT digest, id FROM documents WHERE digest IN (SELECT value FROM json_each(?1))";
        let rows = self.with(|connection| connection.query(sql, &[Value::json(digests)]))?;
        rows.iter()
            .map(|row| Ok((row.digest(0)?, row.integer(1)?)))
            .collect()
    }
}

/// The store as the engine's tools see it, for one round.
pub struct StoreArchive<'a> {
    store: &'a Store,
    /// One search runs several queries over the same parts.
    documents: RefCell<HashMap<Digest, i64>>,
}

impl<'a> StoreArchive<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            documents: RefCell::default(),
        }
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
        let mut documents = self.documents.borrow_mut();
        let unknown: Vec<Digest> = among
            .iter()
            .filter(|digest| !documents.contains_key(digest))
            .copied()
            .collect();
        documents.extend(self.store.index(&unknown)?);
        let parts: HashMap<i64, Digest> = among
            .iter()
            .filter_map(|digest| Some((*documents.get(digest)?, *digest)))
            .collect();
        let numbers: Vec<i64> = parts.keys().copied().collect();
        let found = self
            .store
            .with(|connection| connection.search(&numbers, query, limit))?;
        Ok(found
            .iter()
            .filter_map(|number| parts.get(number).copied())
            .collect())
    }
}

impl From<StoreError> for ArchiveError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}
