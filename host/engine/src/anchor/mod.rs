//! Finding a request's place in the journal by its content.
//!
//! Each reply is journalled under a few [`keys`]. A request is anchored at the latest reply in it that
//! one of its keys finds, and inherits all that the journal holds up to there. Where another chat
//! could have the same key, [`kinship`] decides. A history that the client has compacted may hold no
//! reply at all, and is found by its [`summary`].

mod keys;
mod kinship;
pub(crate) mod summary;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub(crate) use keys::{Chain, Reply, looks_random};
pub use keys::{Keys, response_key};
pub(crate) use kinship::shares_id;

use crate::journal::{Context, Reducer};
use crate::{Anchor, Digest, History, Part, Parts, PartsNeeded, Request};

/// What [`find`] asks of a journal.
pub trait Index {
    type Error: From<PartsNeeded>;

    /// The node that each of `keys` leads to, for those that lead anywhere.
    fn nodes(&self, keys: &[Digest]) -> Result<HashMap<Digest, Digest>, Self::Error>;

    fn state(&self, node: Digest) -> Result<Arc<Reducer<Context>>, Self::Error>;

    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, Self::Error>;
}

/// The keys of the last reply in `history`, which is where nearly every request is anchored.
pub fn latest(scope: Digest, history: &History) -> Option<Keys> {
    let step = (history.steps.iter()).rposition(|step| step.outline.said.is_some())?;
    let (chain, held) = (Chain::before(step, history, scope), &history.steps[step]);
    let mut keys = chain.keys_of_held(held, false)?;
    keys.doubtful.extend(
        held.outline
            .said
            .map(|said| chain.bare_key(said, held.outline.calls)),
    );
    Some(keys)
}

/// The keys of every reply in `history`, the latest first. Keys take time to make and to look up, so
/// a reply that is far back gets only its best one.
fn all(scope: Digest, history: &History) -> Vec<Keys> {
    const LATEST_STEPS: usize = 32;
    let mut chain = Chain::before(0, history, scope);
    let (mut keys, mut stamps) = (Vec::new(), HashSet::new());
    for (at, step) in history.steps.iter().enumerate() {
        let is_far_back = at + LATEST_STEPS < history.steps.len();
        // A stamp that has come before is quoted.
        let stamp = step.last_stamp.filter(|&stamp| stamps.insert(stamp));
        let of_step = match step.evidence.filter(|_| is_far_back) {
            Some(id) => Some(chain.keys_by_id(at, id)),
            None if step.outline.said.is_none() => None,
            None => {
                chain.extend(&history.steps[chain.len..at]);
                chain.keys_of_held(step, is_far_back)
            }
        };
        keys.extend(of_step.map(|mut keys| {
            keys.doubtful
                .extend(stamp.map(|stamp| chain.key_of_marker(stamp)));
            keys
        }));
    }
    keys.reverse();
    if let Some((first, latest)) = keys.first_mut().zip(latest(scope, history)) {
        first.doubtful.extend(latest.doubtful.last());
    }
    keys
}

/// The place of `history` in the journal, and its node. `parts` is as for [`crate::Turn::begin`].
pub fn find<I: Index>(
    request: &Request,
    history: &History,
    parts: &Parts,
    index: &I,
) -> Result<Option<(Digest, Anchor)>, I::Error> {
    let mut search = Search {
        adapter: &request.adapter,
        history,
        parts,
        index,
        doubted: HashSet::new(),
    };
    if let Some(latest) = latest(request.scope, history) {
        // Looking up every reply takes time, and is of no use if the last one's request is known.
        let is_marked = history.steps[latest.step].last_stamp.is_some();
        let this_request =
            Chain::before(history.steps.len(), history, request.scope).key_of_request();
        let nodes = index.nodes(&latest.all().chain([this_request]).collect::<Vec<_>>())?;
        let is_certain = latest.certain().any(|key| nodes.contains_key(&key));
        if let Some(&node) = nodes.get(&this_request).filter(|_| !is_certain) {
            return search.anchor(node, Some(history.steps.len()));
        }
        if is_certain || (latest.request.is_some_and(|key| nodes.contains_key(&key)) && !is_marked)
        {
            return search.among(&[latest], &nodes);
        }
    }
    // All in one lookup, since each may be a round trip to a server.
    let replies = all(request.scope, history);
    if !replies.is_empty() {
        let nodes = index.nodes(&replies.iter().flat_map(Keys::all).collect::<Vec<_>>())?;
        if let Some(found) = search.among(&replies, &nodes)? {
            return Ok(Some(found));
        }
    }
    match summary::find(request, history, parts, index)? {
        Some(node) => search.anchor(node, None),
        None => Ok(None),
    }
}

struct Search<'a, I> {
    adapter: &'a str,
    history: &'a History,
    parts: &'a Parts,
    index: &'a I,
    doubted: HashSet<Digest>,
}

impl<I: Index> Search<'_, I> {
    fn anchor(
        &self,
        node: Digest,
        step: Option<usize>,
    ) -> Result<Option<(Digest, Anchor)>, I::Error> {
        let state = self.index.state(node)?;
        Ok(Some((node, Anchor { state, step })))
    }

    /// The first of `replies` that one of `nodes` is the place of.
    fn among(
        &mut self,
        replies: &[Keys],
        nodes: &HashMap<Digest, Digest>,
    ) -> Result<Option<(Digest, Anchor)>, I::Error> {
        // Each costs a replay, and a history can match the keys of any number of other chats.
        const MOST_DOUBTED: usize = 4;
        let certain = |keys: &Keys| keys.certain().find_map(|key| nodes.get(&key).copied());
        let surest = replies.iter().find_map(certain);
        for keys in replies {
            if let Some(node) = certain(keys) {
                return self.anchor(node, Some(keys.step));
            }
            let request = keys.request.and_then(|key| nodes.get(&key));
            for &node in keys.doubtful.iter().filter_map(|key| nodes.get(key)) {
                // This reply only repeats an earlier one, whose own node that is.
                if Some(node) == surest
                    || self.doubted.len() == MOST_DOUBTED
                    || !self.doubted.insert(node)
                {
                    continue;
                }
                let state = self.index.state(node)?;
                let is_in_place = request.is_none() || state.sink().slots.len() == keys.step + 1;
                if is_in_place
                    && kinship::is_same_chat(
                        state.sink(),
                        self.history,
                        keys.step,
                        self.adapter,
                        self.parts,
                        self.index,
                    )?
                {
                    return self.anchor(node, Some(keys.step));
                }
            }
            if let Some(&node) = request {
                return self.anchor(node, Some(keys.step));
            }
        }
        Ok(None)
    }
}
