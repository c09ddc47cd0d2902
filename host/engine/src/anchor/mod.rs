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
    Chain::before(step, history, scope).keys_of_held(&history.steps[step])
}

/// The keys of every reply in `history`, the latest first.
fn all(scope: Digest, history: &History) -> Vec<Keys> {
    let mut chain = Chain::before(0, history, scope);
    let (mut keys, mut stamps) = (Vec::new(), HashSet::new());
    for step in &history.steps {
        if let Some(mut of_step) = chain.keys_of_held(step) {
            // A stamp that has come before is quoted.
            let stamp = step.last_stamp.filter(|&stamp| stamps.insert(stamp));
            of_step
                .doubtful
                .extend(stamp.map(|stamp| chain.key_of_marker(stamp)));
            keys.push(of_step);
        }
        chain.extend(std::slice::from_ref(step));
    }
    keys.reverse();
    if let Some(latest) = keys.first_mut() {
        let outline = &history.steps[latest.step].outline;
        latest
            .doubtful
            .extend(outline.said.map(|said| chain.bare_key(said, outline.calls)));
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
    const REPLIES_PER_LOOKUP: usize = 512;
    // Each costs a replay, and a history can match the keys of any number of other chats.
    const MOST_DOUBTED: usize = 4;
    let mut doubted = HashSet::new();
    let mut look_up = |replies: &[Keys]| {
        let certain = |keys: &Keys| {
            keys.exact
                .iter()
                .copied()
                .chain(keys.by_id)
                .collect::<Vec<_>>()
        };
        let keys = replies
            .iter()
            .flat_map(|keys| [certain(keys), keys.doubtful.clone()].concat());
        let nodes = index.nodes(&keys.collect::<Vec<_>>())?;
        let first_found =
            |keys: &Keys| certain(keys).iter().find_map(|key| nodes.get(key).copied());
        let surest = replies.iter().find_map(first_found);
        for keys in replies {
            let step = Some(keys.step);
            if let Some(node) = first_found(keys) {
                return Ok(Some((
                    node,
                    Anchor {
                        state: index.state(node)?,
                        step,
                    },
                )));
            }
            for &node in keys.doubtful.iter().filter_map(|key| nodes.get(key)) {
                // An exchange that only repeats an earlier one has not moved.
                if Some(node) != surest && doubted.len() < MOST_DOUBTED && doubted.insert(node) {
                    let state = index.state(node)?;
                    if kinship::is_same_chat(state.sink(), history, keys.step, parts, index)? {
                        return Ok(Some((node, Anchor { state, step })));
                    }
                }
            }
        }
        Ok::<_, I::Error>(None)
    };
    if let Some(latest) = latest(request.scope, history) {
        let certain: Vec<_> = latest.exact.iter().copied().chain(latest.by_id).collect();
        let nodes = index.nodes(&certain)?;
        if let Some(&node) = certain.iter().find_map(|key| nodes.get(key)) {
            let (state, step) = (index.state(node)?, Some(latest.step));
            return Ok(Some((node, Anchor { state, step })));
        }
    }
    for replies in all(request.scope, history).chunks(REPLIES_PER_LOOKUP) {
        if let Some(found) = look_up(replies)? {
            return Ok(Some(found));
        }
    }
    let keys = summary::keys_of_held(request, history, parts);
    let nodes = index.nodes(&keys)?;
    let Some(&node) = keys.iter().find_map(|key| nodes.get(key)) else {
        return Ok(None);
    };
    Ok(Some((
        node,
        Anchor {
            state: index.state(node)?,
            step: None,
        },
    )))
}
