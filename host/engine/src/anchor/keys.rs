//! The keys that a reply is journalled under, and that a request holding it is looked up by.

use std::sync::Arc;

use crate::journal::Kind;
use crate::marker::Stamp;
use crate::{Digest, HeldStep, History};

/// The keys of one reply in a request, the most telling first.
#[derive(Debug, Default)]
pub struct Keys {
    pub step: usize,
    /// Found only if nothing up to the reply has changed.
    pub exact: Vec<Digest>,
    /// Found by a random id in the reply, whatever the client has done to the rest.
    pub by_id: Option<Digest>,
    /// Found though the client has edited its past. Another chat may have them too.
    pub doubtful: Vec<Digest>,
    /// That of the request which it answers. A client may hold a reply that pleat never gave.
    pub request: Option<Digest>,
}

impl Keys {
    pub(super) fn certain(&self) -> impl Iterator<Item = Digest> {
        self.exact.iter().copied().chain(self.by_id)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Digest> {
        self.certain()
            .chain(self.doubtful.iter().copied())
            .chain(self.request)
    }
}

/// What a client keeps of a reply.
pub(crate) struct Reply {
    pub said: Digest,
    pub calls: u32,
    /// The names and arguments of the calls.
    pub asked: Digest,
    pub evidence: Option<Digest>,
}

impl Reply {
    fn content(&self) -> Digest {
        if self.calls == 0 {
            Digest::default()
        } else {
            self.asked
        }
    }
}

/// Digests of all the steps before some point.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chain {
    scope: Digest,
    /// How many steps it covers.
    pub len: usize,
    exact: blake3::Hasher,
    /// Blind to system entries, to digits in prompts and to tool input and output, which clients rewrite.
    loose: blake3::Hasher,
    /// That of the last step but system entries.
    cue: Digest,
    last_evidence: Digest,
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
            if outline.kind != Kind::System {
                self.cue = step.cue;
                let words = outline.said.or(step.letters);
                loose.extend_from_slice(&words.unwrap_or_default().0);
            }
            self.last_evidence = step.evidence.unwrap_or(self.last_evidence);
            exact.extend_from_slice(&outline.identity.0);
        }
        self.exact.update(&exact);
        self.loose.update(&loose);
    }

    /// The keys to journal a finished reply under.
    pub fn keys_of_new(&self, reply: &Reply) -> Vec<Digest> {
        let Keys {
            exact,
            by_id,
            doubtful,
            ..
        } = self.keys(reply);
        (exact.into_iter().chain(by_id).chain(doubtful))
            .chain([self.bare_key(reply.said, reply.calls)])
            .collect()
    }

    /// Blind to all that came before the reply, so it mostly leads to the latest of many chats.
    pub fn bare_key(&self, said: Digest, calls: u32) -> Digest {
        self.scoped(&[&said.0, &calls.to_le_bytes()])
    }

    /// The key of a request that ended here, whatever became of its reply.
    pub fn key_of_request(&self) -> Digest {
        self.scoped(&[&Digest::from(&self.exact).0])
    }

    /// The key of a reply that may break off after this marker.
    pub fn key_of_marker(&self, stamp: Stamp) -> Digest {
        self.scoped(&[&stamp.digest().0])
    }

    /// The keys for a client that holds the reply with other text.
    pub fn keys_if_said(&self, said: Digest, reply: &Reply) -> Vec<Digest> {
        let mut keys = self.keys(&Reply { said, ..*reply }).doubtful;
        keys.push(self.bare_key(said, reply.calls));
        keys
    }

    pub fn keys_by_id(&self, step: usize, id: Digest) -> Keys {
        Keys {
            step,
            by_id: Some(self.scoped(&[&id.0])),
            ..Keys::default()
        }
    }

    pub fn keys_of_held(&self, held: &HeldStep, only_exact: bool) -> Option<Keys> {
        let reply = Reply {
            said: held.outline.said?,
            calls: held.outline.calls,
            asked: held.asked,
            evidence: held.evidence,
        };
        if only_exact {
            let exact = vec![self.key(Digest::from(&self.exact), &reply, reply.content())];
            return Some(Keys {
                step: self.len,
                exact,
                ..Keys::default()
            });
        }
        let mut keys = self.keys(&reply);
        if reply.calls > 0 {
            // Journals of pleat 0.1.0 hold a reply under the number of its calls alone.
            keys.doubtful
                .push(self.key(Digest::from(&self.exact), &reply, Digest::default()));
        }
        Some(keys)
    }

    fn key(&self, before: Digest, reply: &Reply, calls: Digest) -> Digest {
        self.scoped(&[
            &before.0,
            &reply.said.0,
            &reply.calls.to_le_bytes(),
            &calls.0,
        ])
    }

    fn keys(&self, reply: &Reply) -> Keys {
        let key = |before, calls| self.key(before, reply, calls);
        let (exact, none) = (Digest::from(&self.exact), Digest::default());
        // Some clients rewrite a call's arguments, and some invent its id.
        let by_content = key(exact, reply.content());
        Keys {
            step: self.len,
            request: Some(self.key_of_request()),
            exact: (reply.evidence.iter().map(|&id| key(exact, id)))
                .chain([by_content])
                .collect(),
            by_id: reply.evidence.map(|id| self.scoped(&[&id.0])),
            doubtful: vec![
                key(Digest::from(&self.loose), none),
                key(self.cue, self.last_evidence),
            ],
        }
    }

    /// The scope is mixed in last, so that stored keys can be moved to another without their content.
    fn scoped(&self, fields: &[&[u8]]) -> Digest {
        let content = Digest::of(fields);
        Digest(std::array::from_fn(|at| content.0[at] ^ self.scope.0[at]))
    }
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
