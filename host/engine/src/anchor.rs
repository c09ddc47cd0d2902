//! Finding a request's place in the journal by its content alone.
//!
//! Each reply is journalled under a few keys. A request is anchored at the latest reply in it that
//! one of its keys finds, and inherits all that the journal holds up to there. A wrong anchor cannot
//! leak: alignment ends every block whose reply the request does not hold.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::align::holds_most_of;
use crate::journal::{Context, Kind, Reducer};
use crate::marker::Stamp;
use crate::{Anchor, Digest, HeldStep, History};

/// The keys of one reply in a request, the most telling first.
#[derive(Debug)]
pub struct Keys {
    pub step: usize,
    /// Found only if nothing before the reply has changed.
    pub exact: Vec<Digest>,
    /// Found though the client has edited its past, or holds only the reply's beginning.
    pub tolerant: Vec<Digest>,
    /// Found though the client has moved the reply and its prompt. Another chat may have it too.
    pub moved: Option<Digest>,
}

impl Keys {
    fn certain(&self) -> impl Iterator<Item = Digest> {
        self.exact.iter().chain(&self.tolerant).copied()
    }
}

/// Digests of all the steps before some point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chain {
    scope: Digest,
    /// How many steps it covers.
    pub len: usize,
    exact: blake3::Hasher,
    /// Blind to tool input and output, which clients rewrite.
    loose: blake3::Hasher,
    last_stamp: Option<Stamp>,
    /// The first line of the last step, if that is a prompt.
    prompt: Option<Digest>,
}

impl Chain {
    /// The chain of the steps before `step`.
    pub fn before(step: usize, history: &History, scope: Digest) -> Self {
        let settled = Some(&*history.settled).filter(|chain| chain.len <= step);
        let mut chain = settled.cloned().unwrap_or_default();
        chain.scope = scope;
        chain.extend(&history.steps[chain.len..step]);
        chain
    }

    pub fn extend(&mut self, steps: &[Arc<HeldStep>]) {
        self.len += steps.len();
        // One long update is several times faster than many short ones.
        let (mut exact, mut loose) = (Vec::new(), Vec::new());
        for step in steps {
            let outline = &step.outline;
            self.last_stamp = step.stamps.last().copied().or(self.last_stamp);
            if outline.kind != Kind::System {
                self.prompt = step.first_line.filter(|_| outline.kind == Kind::User);
            }
            exact.extend_from_slice(&outline.identity.0);
            loose.extend_from_slice(&outline.said.or(outline.user_words).unwrap_or_default().0);
        }
        self.exact.update(&exact);
        self.loose.update(&loose);
    }

    fn key(&self, chain: &blake3::Hasher, reply: &Reply, evidence: Option<Digest>) -> Digest {
        let evidence = evidence.unwrap_or_default();
        self.scoped(&[
            &Digest::from(chain).0,
            &reply.said.0,
            &reply.calls.to_le_bytes(),
            &evidence.0,
        ])
    }

    pub fn evidence_key(&self, evidence: Digest) -> Digest {
        self.scoped(&[&evidence.0])
    }

    /// The scope is mixed in last, so that stored keys can be moved to another without their content.
    fn scoped(&self, fields: &[&[u8]]) -> Digest {
        let content = Digest::of(fields);
        Digest(std::array::from_fn(|at| content.0[at] ^ self.scope.0[at]))
    }

    /// Blind to all of the past but its last marker, so it leads to no block that the request lacks.
    pub fn moved_key(&self, reply: &Reply) -> Option<Digest> {
        let prompt = self.prompt.filter(|_| reply.evidence.is_none())?;
        let stamp = self.last_stamp.map(Stamp::evidence).unwrap_or_default();
        Some(self.scoped(&[&stamp.0, &prompt.0, &reply.said.0]))
    }

    fn tolerant_keys(&self, reply: &Reply) -> Vec<Digest> {
        let by_evidence = reply.evidence.map(|evidence| self.evidence_key(evidence));
        by_evidence
            .into_iter()
            .chain([self.key(&self.loose, reply, None)])
            .collect()
    }

    /// The keys to journal a finished reply under.
    pub fn keys_of_new(&self, reply: &Reply) -> Vec<Digest> {
        let mut keys = self.tolerant_keys(reply);
        keys.push(self.key(&self.exact, reply, reply.evidence));
        keys
    }

    fn keys_of_held(&self, history: &History, step: usize) -> Option<Keys> {
        let held = &history.steps[step];
        let reply = Reply {
            said: held.outline.said?,
            calls: held.outline.calls,
            evidence: held.evidence,
        };
        let mut exact = vec![self.key(&self.exact, &reply, reply.evidence)];
        if reply.evidence.is_some() {
            // Some clients invent call ids where the reply had none.
            exact.push(self.key(&self.exact, &reply, None));
        }
        Some(Keys {
            step,
            exact,
            tolerant: self.tolerant_keys(&reply),
            moved: self.moved_key(&reply),
        })
    }
}

/// What a client keeps of a reply whatever else it changes.
pub(crate) struct Reply {
    pub said: Digest,
    pub calls: u32,
    pub evidence: Option<Digest>,
}

/// The keys of the last reply in `history`, which is where nearly every request is anchored.
pub fn latest(scope: Digest, history: &History) -> Option<Keys> {
    let step = history
        .steps
        .iter()
        .rposition(|step| step.outline.said.is_some())?;
    Chain::before(step, history, scope).keys_of_held(history, step)
}

/// The keys of every reply in `history`, the latest first.
fn all(scope: Digest, history: &History) -> Vec<Keys> {
    let mut chain = Chain::before(0, history, scope);
    let mut keys = Vec::new();
    for (index, step) in history.steps.iter().enumerate() {
        keys.extend(chain.keys_of_held(history, index));
        chain.extend(std::slice::from_ref(step));
    }
    keys.reverse();
    keys
}

/// What [`find`] asks of a journal.
pub trait Index {
    type Error;

    /// The node that each of `keys` leads to, for those that lead anywhere.
    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, Self::Error>;

    fn state(&self, node: Digest) -> Result<Arc<Reducer<Context>>, Self::Error>;
}

/// The latest reply in `history` that the journal knows, and its node.
pub fn find<I: Index>(
    scope: Digest,
    history: &History,
    index: &I,
) -> Result<Option<(Digest, Anchor)>, I::Error> {
    const REPLIES_PER_LOOKUP: usize = 512;
    // Each costs a replay, and a history can match the keys of any number of other chats.
    const MOST_DOUBTFUL: usize = 4;
    let anchored = |node: Digest, step: usize| {
        let state = index.state(node)?;
        Ok((node, Anchor { state, step }))
    };
    let Some(latest) = latest(scope, history) else {
        return Ok(None);
    };
    let nodes = index.nodes(&latest.certain().collect::<Vec<_>>())?;
    if let Some(node) = latest.certain().find_map(|key| nodes.get(&key)) {
        return anchored(*node, latest.step).map(Some);
    }

    let mut doubted = HashSet::new();
    for replies in all(scope, history).chunks(REPLIES_PER_LOOKUP) {
        let keys = replies
            .iter()
            .flat_map(|keys| keys.certain().chain(keys.moved));
        let nodes = index.nodes(&keys.collect::<Vec<_>>())?;
        let certain = |keys: &Keys| keys.certain().find_map(|key| nodes.get(&key).copied());
        let surest = replies.iter().find_map(certain);
        for keys in replies {
            if let Some(node) = certain(keys) {
                return anchored(node, keys.step).map(Some);
            }
            // An exchange that only repeats an earlier one has not moved.
            if let Some(&node) = keys.moved.and_then(|key| nodes.get(&key))
                && Some(node) != surest
                && doubted.len() < MOST_DOUBTFUL
                && doubted.insert(node)
            {
                let found = anchored(node, keys.step)?;
                if holds_most_of(history, found.1.state.sink()) {
                    return Ok(Some(found));
                }
            }
        }
    }
    Ok(None)
}

/// The key of a reply that the upstream keeps under `id`.
pub fn response_key(scope: Digest, id: &str) -> Digest {
    Digest::of(&[&scope.0, b"response", id.as_bytes()])
}

/// Whether a call id is too varied to be a counter such as `call_000000000012`.
pub(crate) fn looks_random(id: &str) -> bool {
    const ENOUGH_BITS: f64 = 26.0;
    let bits = |run: &str| -> f64 {
        let mut counts = [0u16; 128];
        run.bytes().for_each(|byte| counts[usize::from(byte)] += 1);
        let weight = |count: f64| count * count.log2();
        let repeats = counts.into_iter().filter(|&count| count > 1);
        weight(run.len() as f64) - repeats.map(|count| weight(count.into())).sum::<f64>()
    };
    let is_word = |run: &str| {
        run.trim_end_matches(|c: char| c.is_ascii_digit())
            .bytes()
            .all(|byte| byte.is_ascii_lowercase())
            && run.starts_with(|c: char| c.is_ascii_lowercase())
    };
    id.len() <= 256
        && id
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|run| !is_word(run) && bits(run) >= ENOUGH_BITS)
}

#[cfg(test)]
mod tests {
    use super::looks_random;

    #[test]
    fn only_varied_ids_are_evidence() {
        for id in [
            "toolu_01A09q90qw90lq917835lq9",
            "call_Kq3xZ8bT1mVw5nRy7cHd2LpF",
            "read_file_1798871981300_0",
            "D681PevKs",
        ] {
            assert!(looks_random(id), "{id}");
        }
        for id in [
            "",
            "call_1",
            "call_000000000000000000123",
            "web_search:0",
            "toolu_mock01_2",
            "toolu_simulatedcall0042",
        ] {
            assert!(!looks_random(id), "{id}");
        }
    }
}
