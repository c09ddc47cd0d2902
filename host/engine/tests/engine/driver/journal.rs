//! A journal in memory. Events are kept as JSON, and every state is replayed from them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use pleat_engine::anchor::Index;
use pleat_engine::journal::{Context, Event, Reducer, Sink};
use pleat_engine::search::{Phrase, Query, index_text};
use pleat_engine::tools::{Archive, ArchiveError};
use pleat_engine::{Batch, Digest, Part, Parts, PartsNeeded};

struct Node {
    parent: Option<Digest>,
    time: u64,
    /// As read back from JSON.
    events: Vec<Event>,
}

#[derive(Default)]
pub struct Journal {
    nodes: RefCell<HashMap<Digest, Node>>,
    anchors: RefCell<HashMap<Digest, Digest>>,
    parts: RefCell<Parts>,
    digests: Cell<u64>,
    outputs: Cell<u64>,
    /// Whether each append checks that a replay gives the live state.
    pub checks_replay: Cell<bool>,
}

impl Journal {
    pub fn fresh_digest(&self) -> Digest {
        Digest::of(&[&self.digests.replace(self.digests.get() + 1).to_le_bytes()])
    }

    pub fn next_output(&self) -> u64 {
        self.outputs.replace(self.outputs.get() + 1)
    }

    pub fn append(&self, parent: Option<Digest>, batch: Batch, live: Option<&Context>) -> Digest {
        let id = self.fresh_digest();
        let json = serde_json::to_string(&batch.events).unwrap();
        let node = Node {
            parent,
            time: batch.time,
            events: serde_json::from_str(&json).unwrap(),
        };
        self.nodes.borrow_mut().insert(id, node);
        self.parts.borrow_mut().extend(batch.parts);
        let keys = batch.keys.iter().map(|&key| (key, id));
        self.anchors.borrow_mut().extend(keys);
        if let Some(live) = live.filter(|_| self.checks_replay.get()) {
            assert!(self.replay::<Context>(Some(id)).sink() == live);
        }
        id
    }

    /// The events on the path to `last`, with their times.
    pub fn path(&self, last: Option<Digest>) -> Vec<(Event, u64)> {
        let nodes = self.nodes.borrow();
        let upwards = std::iter::successors(last.map(|id| &nodes[&id]), |node| {
            node.parent.map(|id| &nodes[&id])
        });
        let upwards: Vec<&Node> = upwards.collect();
        let downwards = upwards.into_iter().rev();
        downwards
            .flat_map(|node| node.events.iter().map(|event| (event.clone(), node.time)))
            .collect()
    }

    pub fn replay<S: Sink + Default>(&self, last: Option<Digest>) -> Reducer<S> {
        let mut reducer = Reducer::default();
        for (event, time) in self.path(last) {
            reducer.apply(&event, time);
        }
        reducer
    }

    /// How many events are stored, on all paths.
    pub fn events(&self) -> usize {
        let nodes = self.nodes.borrow();
        nodes.values().map(|node| node.events.len()).sum()
    }
}

impl Index for Journal {
    type Error = PartsNeeded;

    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, PartsNeeded> {
        let anchors = self.anchors.borrow();
        let found = keys
            .iter()
            .filter_map(|key| Some((*key, *anchors.get(key)?)));
        Ok(found.collect())
    }

    fn state(&self, node: Digest) -> Result<Arc<Reducer<Context>>, PartsNeeded> {
        Ok(Arc::new(self.replay(Some(node))))
    }

    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, PartsNeeded> {
        Ok(Archive::parts(self, digests).unwrap())
    }
}

impl Archive for Journal {
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError> {
        let parts = self.parts.borrow();
        let read = |digest| {
            let missing = || ArchiveError(format!("part {digest} is missing"));
            parts.get(digest).cloned().ok_or_else(missing)
        };
        digests.iter().map(read).collect()
    }

    /// Matches whole terms, in the order of `among`, with no stemming.
    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Digest>, ArchiveError> {
        let matches = |part: &Part| {
            let terms = format!(" {}", index_text(&part.searchable_text()));
            let holds = |phrase: &Phrase| {
                let end = if phrase.is_prefix { "" } else { " " };
                terms.contains(&format!(" {}{end}", phrase.terms.join(" ")))
            };
            if query.needs_all {
                query.phrases.iter().all(holds)
            } else {
                query.phrases.iter().any(holds)
            }
        };
        let parts = Archive::parts(self, among)?;
        let found = parts.iter().filter(|part| matches(part));
        Ok(found.take(limit).map(Part::digest).collect())
    }
}
