//! The link from a history that the client has compacted to the one that it replaced.
//!
//! The client asks the model for a summary, and begins a new history with it. So the longest sentences
//! of such an answer lead to the state that it was given in. Text can be quoted, so they do that only
//! under the same label, and no block applies through them: the past can only be looked up.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::journal::Kind;
use crate::{Digest, HeldStep, History, Part, Parts, Request};

/// The keys to journal an answer to a side request under.
pub(crate) fn keys_of_new(request: &Request, answer: &[Part]) -> Vec<Digest> {
    const SENTENCES: usize = 8;
    answer
        .iter()
        .flat_map(|part| keys(request, part, SENTENCES))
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

/// The keys that the start of `history` would have as such an answer.
pub(super) fn keys_of_held(request: &Request, history: &History, parts: &Parts) -> Vec<Digest> {
    // Clients put words of their own around the summary.
    const SENTENCES: usize = 32;
    const MOST_KEYS: usize = 256;
    let first_reply = (history.steps.iter()).position(|step| step.outline.kind == Kind::Assistant);
    let start = &history.steps[..first_reply.map_or(history.steps.len(), |at| at + 1)];
    let digests = start.iter().flat_map(|step| &step.outline.parts).rev();
    (digests.filter_map(|digest| parts.get(digest)))
        .flat_map(|part| keys(request, part, SENTENCES))
        .take(MOST_KEYS)
        .chain(
            (1..=start.len())
                .rev()
                .take(4)
                .filter_map(|len| key_of_rewritten(request, &start[..len])),
        )
        .collect()
}

fn keys(request: &Request, part: &Part, most: usize) -> Vec<Digest> {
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
    let key = |sentence: &str| {
        Digest::of(&[
            &request.scope.0,
            b"summary",
            request.label.as_bytes(),
            sentence.as_bytes(),
        ])
    };
    sentences.into_iter().take(most).map(key).collect()
}
