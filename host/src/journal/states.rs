//! The states of the conversations that were active last, within a bound on memory.

use std::collections::HashMap;

use lru::LruCache;
use pleat_engine::Digest;

use super::State;

const MOST_BYTES: usize = 64 << 20;

struct Kept {
    state: State,
    keys: Vec<Digest>,
    /// The state that this one grew from.
    previous: Option<Digest>,
    bytes: usize,
}

pub struct States {
    by_node: LruCache<Digest, Kept>,
    by_key: HashMap<Digest, Digest>,
    bytes: usize,
}

impl Default for States {
    fn default() -> Self {
        Self {
            by_node: LruCache::unbounded(),
            by_key: HashMap::new(),
            bytes: 0,
        }
    }
}

impl States {
    pub fn get(&mut self, node: Digest) -> Option<State> {
        self.by_node.get(&node).map(|kept| kept.state.clone())
    }

    pub fn find(&mut self, keys: &[Digest]) -> Option<(Digest, State)> {
        let node = *keys.iter().find_map(|key| self.by_key.get(key))?;
        Some((node, self.get(node)?))
    }

    pub fn insert(
        &mut self,
        node: Digest,
        previous: Option<Digest>,
        keys: Vec<Digest>,
        state: State,
    ) {
        // A retry goes back one turn. Anything further back can be read from the store.
        let outgrown = previous.and_then(|previous| self.by_node.peek(&previous)?.previous);
        outgrown
            .into_iter()
            .chain([node])
            .for_each(|node| self.remove(node));
        self.by_key.extend(keys.iter().map(|&key| (key, node)));
        let bytes = state.sink().approximate_bytes();
        self.bytes += bytes;
        self.by_node.put(
            node,
            Kept {
                state,
                keys,
                previous,
                bytes,
            },
        );
        while self.bytes > MOST_BYTES && self.by_node.len() > 1 {
            self.by_node
                .peek_lru()
                .map(|(&oldest, _)| oldest)
                .into_iter()
                .for_each(|oldest| self.remove(oldest));
        }
    }

    fn remove(&mut self, node: Digest) {
        let Some(kept) = self.by_node.pop(&node) else {
            return;
        };
        self.bytes -= kept.bytes;
        for key in kept.keys {
            if self.by_key.get(&key) == Some(&node) {
                self.by_key.remove(&key);
            }
        }
    }
}
