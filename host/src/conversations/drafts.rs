//! Entries whose stored text is loaded a batch at a time, so that any number of them takes little
//! memory.

use std::collections::{HashMap, HashSet, VecDeque};

use pleat_engine::{Digest, Part};

use super::{Entry, Error, Piece, Reader};
use crate::store::Store;

pub(super) struct Draft {
    pub entry: Entry,
    pub gap: Gap,
    pub most_bytes: Option<usize>,
}

/// The parts that a step still lacks, and where they go.
#[derive(Default)]
pub(super) struct Gap {
    pub at: usize,
    pub parts: Vec<Digest>,
    /// Those that are left out if they turn out to be reasoning.
    pub stale: HashSet<Digest>,
}

pub struct Drafts {
    batches: VecDeque<Vec<Draft>>,
    unstored: HashMap<Digest, Part>,
}

impl Drafts {
    pub(super) fn new(reader: &Reader, drafts: Vec<Draft>) -> Result<Self, Error> {
        let batches = reader.store.batches(drafts, |it| it.gap.parts.clone())?;
        Ok(Self {
            batches: batches.into(),
            unstored: reader.unstored.clone(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// The next few entries, whole.
    pub fn load(&mut self, store: &Store) -> Result<Vec<Entry>, Error> {
        let batch = self.batches.pop_front().unwrap_or_default();
        let wanted = batch.iter().flat_map(|draft| &draft.gap.parts).copied();
        let digests: Vec<_> = (wanted.filter(|it| !self.unstored.contains_key(it))).collect();
        let stored = store.parts(&digests)?;
        let stored = digests.iter().zip(&stored);
        let parts: HashMap<_, _> = stored.chain(&self.unstored).collect();
        Ok(batch.into_iter().map(|it| it.complete(&parts)).collect())
    }
}

impl Draft {
    fn complete(mut self, parts: &HashMap<&Digest, &Part>) -> Entry {
        if let Entry::Step(step) = &mut self.entry {
            let gap = &self.gap;
            let is_shown =
                |it: &&Digest| !(gap.stale.contains(it) && matches!(parts[it], Part::Reasoning(_)));
            let shown = gap.parts.iter().filter(is_shown);
            let pieces = shown.map(|digest| Piece::of_part(parts[digest]));
            step.parts.splice(gap.at..gap.at, pieces);
        }
        if let Some(most_bytes) = self.most_bytes {
            self.entry.shorten(most_bytes);
        }
        self.entry
    }
}
