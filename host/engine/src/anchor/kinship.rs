//! Whether a request is a journalled chat that its client has edited, or another chat that is like it.
//! In doubt they are two: a lost fold costs less than one chat's summary in another.

use std::collections::HashSet;

use super::Index;
use crate::align::pair;
use crate::journal::{Context, Kind, Step};
use crate::{Digest, HeldStep, History, Part, Parts, PartsNeeded, ToolCall, moves};

/// Step `anchor` of `history` seems to be the reply that led to `context`.
pub(super) fn is_same_chat<I: Index>(
    context: &Context,
    history: &History,
    anchor: usize,
    adapter: &str,
    parts: &Parts,
    index: &I,
) -> Result<bool, I::Error> {
    let mut pairs = pair(context, history, Some(anchor));
    let moves = moves::find(context, history, &pairs);
    // A client may have edited the last prompt and moved it too.
    if let [.., prompt @ None, Some(_)] = &mut pairs[..] {
        *prompt = anchor
            .checked_sub(1)
            .filter(|&at| history.steps[at].outline.kind == Kind::User);
    }
    let paired = |at: usize| {
        (
            &*context.slots[at].step,
            pairs[at].map(|to| &*history.steps[to]),
        )
    };
    // Up to a random id that both hold, they are one chat for certain.
    let proven = (0..pairs.len()).rposition(|at| match paired(at) {
        (step, Some(held)) => shares_id(step, held),
        _ => false,
    });
    let first_reply = (context.slots.iter())
        .take_while(|slot| slot.step.kind() != Kind::Assistant)
        .count();
    let shares_marker = (0..pairs.len()).map(paired).any(|(step, held)| {
        let marked = held.and_then(|held| held.outline.said_to_marker);
        marked.is_some()
            && step.owns_markers()
            && (step.has_said(held.and_then(|held| held.outline.said)))
    });
    // Another adapter may read any step differently, so then only a marker can tell.
    if shares_marker
        && context
            .setup
            .as_ref()
            .is_some_and(|setup| setup.adapter != adapter)
    {
        return Ok(true);
    }
    let (mut kept, mut lost, mut answers_the_same) = (0, 0, true);
    for at in proven.map_or(0, |proven| proven + 1)..pairs.len() {
        let (step, held) = paired(at);
        let outline = step.outline.as_deref();
        let is_kept = match held {
            _ if step.kind() == Kind::System => continue,
            Some(held) if outline.is_some_and(|it| it.identity == held.outline.identity) => true,
            Some(held) => {
                let is_folded = context.slots[at].block.is_some();
                let is_form = is_edited(step, held, parts, index)?;
                if !is_form
                    && step.kind() == Kind::Assistant
                    && (is_folded || held.outline.calls > 0)
                {
                    return Ok(false);
                }
                // Chats with the same steps but another task are two, unless a marker shows otherwise.
                if !is_form && at < first_reply && !shares_marker {
                    return Ok(false);
                }
                is_form
            }
            None => false,
        };
        // The reply itself is what made the two seem alike.
        if outline.is_some() {
            answers_the_same = is_kept || moves.contains_key(&at);
            *(if answers_the_same {
                &mut kept
            } else {
                &mut lost
            }) += 1;
        }
    }
    // A client inserts its files, not a conversation.
    const USUAL_INSERTIONS: usize = 4;
    let spoken = history.steps[..anchor]
        .iter()
        .filter(|held| held.outline.kind != Kind::System);
    let is_mostly_new = proven.is_none() && spoken.count() > 2 * kept + USUAL_INSERTIONS;
    Ok(answers_the_same && (kept > lost || lost == 0) && !is_mostly_new)
}

pub(crate) fn shares_id(step: &Step, held: &HeldStep) -> bool {
    held.evidence.is_some()
        && (step.outline.as_ref()).is_some_and(|outline| outline.id == held.outline.id)
}

fn is_edited<I: Index>(
    step: &Step,
    held: &HeldStep,
    parts: &Parts,
    index: &I,
) -> Result<bool, I::Error> {
    let old = index.parts(&step.parts())?;
    let part = |digest: &Digest| parts.get(digest).ok_or(PartsNeeded);
    let new: Vec<&Part> = held
        .outline
        .parts
        .iter()
        .map(part)
        .collect::<Result<_, _>>()?;
    let (old, new) = (Content::of(&old), Content::of(new));
    let is_like = |old: &ToolCall, new: &ToolCall| {
        old.name == new.name && one_holds_the_other(&old.arguments, &new.arguments)
    };
    // A reply that has not come back yet has no results to compare, and its text has been.
    if step.outline.is_none() {
        return Ok(pair_up(old.calls, &new.calls, is_like) || is_unfinished(step));
    }
    let is_reworded = step.kind() == Kind::User && is_mostly_the_same(&old.text, &new.text);
    let is_same_text = is_reworded || one_holds_the_other(&old.text, &new.text);
    Ok(is_same_text
        && pair_up(old.calls, &new.calls, is_like)
        && pair_up(old.results, &new.results, is_same_or_shortened))
}

/// Its last round was hidden, so the client's calls came after what is journalled.
fn is_unfinished(step: &Step) -> bool {
    let last = step.rounds.last();
    last.is_some_and(|round| round.client_calls() == 0 && !round.exchanges.is_empty())
}

#[derive(Default)]
struct Content<'a> {
    text: String,
    calls: Vec<&'a ToolCall>,
    results: Vec<&'a str>,
}

impl<'a> Content<'a> {
    fn of(parts: impl IntoIterator<Item = &'a Part>) -> Self {
        let mut content = Self::default();
        for part in parts {
            match part {
                Part::Text(text) => content.text += text,
                Part::Call(call) => content.calls.push(call),
                Part::Result(result) => content.results.push(&result.text),
                _ => {}
            }
        }
        content
    }
}

/// Whether each of `new` is like one of `old`, in any order.
fn pair_up<T: Copy>(mut old: Vec<T>, new: &[T], is_like: impl Fn(T, T) -> bool) -> bool {
    old.len() == new.len()
        && new.iter().all(|&new| {
            let found = old.iter().position(|&old| is_like(old, new));
            found.map(|at| old.remove(at)).is_some()
        })
}

fn words(text: &str, is_in_word: fn(char) -> bool) -> HashSet<&str> {
    text.split(|c| !is_in_word(c))
        .filter(|word| !word.is_empty())
        .collect()
}

/// Digits do not count, since a prompt may hold the time.
fn is_mostly_the_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| words(text, char::is_alphabetic));
    5 * a.intersection(&b).count() > 3 * a.len().max(b.len())
}

/// Clients add defaults to a call and take prefixes off it. They put no word in another's place.
fn one_holds_the_other(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| words(text, char::is_alphanumeric));
    a.is_subset(&b) || b.is_subset(&a)
}

/// Clients add a reminder to a result or take it off, and put a short notice in place of some or all.
fn is_same_or_shortened(old: &str, new: &str) -> bool {
    const LONGEST_NOTICE: usize = 400;
    const TELLING_BYTES: usize = 32;
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let head = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let kept = head + ends.take_while(|(old, new)| old == new).count();
    let (removed, notice) = (old.len() - kept, &new[head..head + new.len() - kept]);
    let reads_as_notice = notice.first().is_some_and(|first| b"[<(".contains(first));
    removed == 0
        || ((kept >= TELLING_BYTES || reads_as_notice)
            && notice.len() <= LONGEST_NOTICE
            && removed > 2 * notice.len())
}
