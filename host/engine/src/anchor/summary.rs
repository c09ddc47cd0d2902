//! The link from a history that the client has compacted to the one that it replaced.
//!
//! The client asks the model for a summary, and begins a new history with it. So the longest sentences
//! of such an answer lead to the state that it was given in. Text can be quoted, so it takes the same
//! label or else several of them, and no block applies through them: the past can only be looked up.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Index;
use crate::journal::Kind;
use crate::{Digest, HeldStep, History, Part, Parts, Request};

/// How many of an answer's sentences a history may need to hold. Each key names the number.
fn quorums(request: &Request) -> &'static [u8] {
    if request.label.is_empty() {
        &[1, 2, 5]
    } else {
        &[1]
    }
}

fn key(request: &Request, quorum: u8, sentence: &str) -> Digest {
    Digest::of(&[
        &request.scope.0,
        b"summary",
        &[quorum],
        request.label.as_bytes(),
        sentence.as_bytes(),
    ])
}

/// The keys to journal an answer to a side request under.
pub(crate) fn keys_of_new(request: &Request, answer: &[Part]) -> Vec<Digest> {
    const SENTENCES: usize = 8;
    let found: BTreeSet<&str> = answer
        .iter()
        .flat_map(|part| sentences(request, part, SENTENCES))
        .collect();
    let quorum = quorums(request)
        .iter()
        .rfind(|&&quorum| usize::from(quorum) <= 1 + found.len() / 2);
    found
        .into_iter()
        .map(|sentence| key(request, *quorum.unwrap_or(&1), sentence))
        .collect()
}

/// The key for a history that the upstream rewrites. pleat does not read the result, which keeps what
/// the user said.
pub(crate) fn key_of_rewritten(request: &Request, steps: &[Arc<HeldStep>]) -> Option<Digest> {
    let words = steps.iter().rev().find_map(|step| {
        step.outline
            .user_words
            .filter(|_| step.outline.kind == Kind::User)
    })?;
    let key = Digest::of(&[
        &request.scope.0,
        b"rewritten",
        request.label.as_bytes(),
        &words.0,
    ]);
    (!request.label.is_empty()).then_some(key)
}

/// The node at which the summary that `history` begins with was given.
pub(super) fn find<I: Index>(
    request: &Request,
    history: &History,
    parts: &Parts,
    index: &I,
) -> Result<Option<Digest>, I::Error> {
    // Clients put words of their own around the summary.
    const SENTENCES: usize = 32;
    const MOST_SENTENCES: usize = 128;
    let first_reply = (history.steps.iter()).position(|step| step.outline.kind == Kind::Assistant);
    let start = &history.steps[..first_reply.map_or(history.steps.len(), |at| at + 1)];
    let digests = start.iter().flat_map(|step| &step.outline.parts).rev();
    let held = (digests.filter_map(|digest| parts.get(digest)))
        .flat_map(|part| sentences(request, part, SENTENCES));
    let held: BTreeSet<&str> = held.take(MOST_SENTENCES).collect();
    let with_quorum = |&quorum: &u8| {
        held.iter()
            .map(move |sentence| (key(request, quorum, sentence), quorum))
    };
    let rewritten = (1..=start.len())
        .rev()
        .take(4)
        .filter_map(|len| Some((key_of_rewritten(request, &start[..len])?, 1)));
    let keys: Vec<(Digest, u8)> = quorums(request)
        .iter()
        .flat_map(with_quorum)
        .chain(rewritten)
        .collect();
    let nodes = index.nodes(&keys.iter().map(|&(key, _)| key).collect::<Vec<_>>())?;
    let mut votes = HashMap::<(Digest, u8), u8>::new();
    for (key, quorum) in keys {
        if let Some(&node) = nodes.get(&key) {
            let count = votes.entry((node, quorum)).or_default();
            *count = count.saturating_add(1);
        }
    }
    let enough = votes
        .into_iter()
        .filter(|&((_, quorum), count)| count >= quorum);
    Ok(enough
        .max_by_key(|&((node, _), count)| (count, node))
        .map(|((node, _), _)| node))
}

/// The longest `most` in `part`.
fn sentences<'a>(request: &Request, part: &'a Part, most: usize) -> Vec<&'a str> {
    const MOST_READ_BYTES: usize = 64 << 10;
    let mut sentences: Vec<&str> = match part {
        Part::Text(text) => {
            let text = &text[..text.floor_char_boundary(MOST_READ_BYTES)];
            text.split(['\n', '<', '>', ':', '.'])
                .map(str::trim)
                .collect()
        }
        // A summary that only the upstream can read.
        Part::Other(json) => json
            .split('"')
            .max_by_key(|value| value.len())
            .into_iter()
            .collect(),
        _ => Vec::new(),
    };
    // Without a label, only a long sentence tells conversations apart.
    let shortest = if request.label.is_empty() { 40 } else { 8 };
    sentences.retain(|sentence| sentence.len() >= shortest);
    sentences.sort_by_key(|sentence| Reverse(sentence.len()));
    sentences.truncate(most);
    sentences
}
