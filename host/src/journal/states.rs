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
    /// How often all states were forgotten. One that grew from a forgotten state must not be kept.
    pub generation: u64,
}

impl Default for States {
    fn default() -> Self {
        Self {
            by_node: LruCache::unbounded(),
            by_key: HashMap::new(),
            bytes: 0,
            generation: 0,
        }
    }
}

impl States {
    pub fn forget_all(&mut self) {
        *self = Self {
            generation: self.generation + 1,
            ..Self::default()
        };
    }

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
        let bytes = state.reduced.sink().approximate_bytes();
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
        while self.bytes > MOST_BYTES
            && self.by_node.len() > 1
            && let Some((&oldest, _)) = self.by_node.peek_lru()
        {
            self.remove(oldest);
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

#[cfg(test)]
mod tests {
    use pleat_engine::journal::{Event, Reducer};
    use serde_json::json;

    use super::*;

    fn name(number: u32) -> Digest {
        Digest::of(&[&number.to_le_bytes()])
    }

    fn state(steps: u32) -> State {
        let outline =
            json!({"kind": "user", "identity": name(0), "calls": 0, "parts": [], "tokens": 1});
        let message = json!({"message": {"step": 1, "outline": outline}});
        let message: Event = serde_json::from_value(message).unwrap();
        let mut reducer = Reducer::default();
        (0..steps).for_each(|_| reducer.apply(&message, 0));
        State {
            reduced: reducer.into(),
            ..State::default()
        }
    }

    #[test]
    fn idle_conversations_make_way_for_active_ones() {
        let (mut states, state) = (States::default(), state(1000));
        for number in 0..2000 {
            states.insert(name(number), None, vec![name(number)], state.clone());
            assert!(states.find(&[name(0)]).is_some());
        }
        assert!(states.by_node.len() * state.reduced.sink().approximate_bytes() <= MOST_BYTES);
        assert_eq!(states.by_key.len(), states.by_node.len());
        assert!(states.find(&[name(1)]).is_none() && states.find(&[name(1999)]).is_some());
    }

    #[test]
    fn a_conversation_keeps_only_its_last_two_states() {
        let mut states = States::default();
        for turn in 1..100 {
            states.insert(
                name(turn),
                Some(name(turn - 1)),
                vec![name(turn)],
                state(turn),
            );
        }
        assert_eq!((states.by_node.len(), states.by_key.len()), (2, 2));
        assert!(states.find(&[name(98)]).is_some());
    }
}
