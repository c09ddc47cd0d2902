//! Finding a request's place in the journal by its content alone.
//!
//! Each reply is journalled under a few keys. A request is anchored at the latest reply in it that
//! one of its keys finds, and inherits all that the journal holds up to there. A wrong anchor cannot
//! leak: alignment ends every block whose reply the request does not hold.

use std::collections::HashMap;
use std::sync::Arc;

use crate::journal::{Context, Fold, Outline};
use crate::{Anchor, Digest, History};

/// The keys of one reply in a request, the most telling first.
#[derive(Debug)]
pub struct Keys {
    pub step: usize,
    /// Found only if nothing before the reply has changed.
    pub exact: Vec<Digest>,
    /// Found though the client has edited its past, or holds only the reply's beginning.
    pub tolerant: Vec<Digest>,
}

/// Digests of all the steps before some point.
#[derive(Clone)]
pub(crate) struct Chain {
    scope: Digest,
    exact: blake3::Hasher,
    /// Blind to tool input and output, which clients rewrite.
    loose: blake3::Hasher,
}

impl Chain {
    pub fn new(scope: Digest) -> Self {
        Self {
            scope,
            exact: blake3::Hasher::new(),
            loose: blake3::Hasher::new(),
        }
    }

    pub fn extend<'a>(&mut self, outlines: impl Iterator<Item = &'a Outline>) {
        // One long update is several times faster than many short ones.
        let (mut exact, mut loose) = (Vec::new(), Vec::new());
        for outline in outlines {
            exact.extend_from_slice(&outline.identity.0);
            loose.extend_from_slice(&outline.said.or(outline.user_words).unwrap_or_default().0);
        }
        self.exact.update(&exact);
        self.loose.update(&loose);
    }

    fn key(&self, chain: &blake3::Hasher, reply: &Reply, evidence: Option<Digest>) -> Digest {
        let evidence = evidence.unwrap_or_default();
        Digest::of(&[
            &self.scope.0,
            &Digest::from(chain).0,
            &reply.said.0,
            &reply.calls.to_le_bytes(),
            &evidence.0,
        ])
    }

    pub fn evidence_key(&self, evidence: Digest) -> Digest {
        Digest::of(&[&self.scope.0, &evidence.0])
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
    let mut chain = Chain::new(scope);
    chain.extend(history.steps[..step].iter().map(|step| &*step.outline));
    chain.keys_of_held(history, step)
}

/// The keys of every reply in `history`, the latest first.
fn all(scope: Digest, history: &History) -> Vec<Keys> {
    let mut chain = Chain::new(scope);
    let mut keys = Vec::new();
    for (index, step) in history.steps.iter().enumerate() {
        keys.extend(chain.keys_of_held(history, index));
        chain.extend(std::iter::once(&*step.outline));
    }
    keys.reverse();
    keys
}

/// What [`find`] asks of a journal.
pub trait Index {
    type Error;

    /// The node that each of `keys` leads to, for those that lead anywhere.
    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, Self::Error>;

    fn state(&self, node: Digest) -> Result<Arc<Fold<Context>>, Self::Error>;
}

/// The latest reply in `history` that the journal knows, and its node.
pub fn find<I: Index>(
    scope: Digest,
    history: &History,
    index: &I,
) -> Result<Option<(Digest, Anchor)>, I::Error> {
    const REPLIES_PER_LOOKUP: usize = 512;
    let first_known = |replies: &[Keys]| {
        let keys = || {
            replies.iter().flat_map(|keys| {
                let both = keys.exact.iter().chain(&keys.tolerant);
                both.map(|key| (*key, keys.step))
            })
        };
        let nodes = index.nodes(&keys().map(|(key, _)| key).collect::<Vec<_>>())?;
        Ok(keys().find_map(|(key, step)| Some((*nodes.get(&key)?, step))))
    };
    let mut found = first_known(latest(scope, history).as_slice())?;
    if found.is_none() {
        found = all(scope, history)
            .chunks(REPLIES_PER_LOOKUP)
            .find_map(|replies| first_known(replies).transpose())
            .transpose()?;
    }
    found
        .map(|(node, step)| {
            let state = index.state(node)?;
            Ok((node, Anchor { state, step }))
        })
        .transpose()
}

/// Whether a call id is too varied to be a counter such as `call_000000000012`.
pub(crate) fn looks_random(id: &str) -> bool {
    const ENOUGH_BITS: f64 = 26.0;
    let bits = |run: &str| -> f64 {
        let share =
            |byte| run.bytes().filter(|&other| other == byte).count() as f64 / run.len() as f64;
        run.bytes().map(|byte| -share(byte).log2()).sum()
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
