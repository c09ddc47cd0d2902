//! The events that bring a journalled history into line with the one that a request holds.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::anchor::shares_id;
use crate::journal::{Context, Event, Kind, Outline, Step};
use crate::marker::Stamp;
use crate::moves::{self, Moves};
use crate::{BlockId, Digest, HeldStep, History, Part, Parts, Ref, Target};

pub(crate) struct Alignment {
    pub events: Vec<Event>,
    /// Something that the upstream has already seen is now different.
    pub is_break: bool,
}

/// Aligns `context` with `history`, in which step `anchor` is the reply that led to `context`.
/// `new_reader` says that another adapter read the journalled steps.
pub(crate) fn align(
    context: &Context,
    history: &History,
    parts: &Parts,
    anchor: Option<usize>,
    new_reader: bool,
) -> Alignment {
    let pairs = pair(context, history, anchor);
    let mut moves = moves::find(context, history, &pairs);
    let carried = moves::carried_exchanges(context, history, &pairs, &moves);
    if new_reader {
        moves.extend(moves::regrouped(context, history, &pairs));
    }
    let ended = ended_blocks(context, history, &pairs, &moves, new_reader);
    let lifted = (moves.keys()).filter(|&&from| context.slots[from].block.is_some());
    let mut events: Vec<Event> = lifted
        .map(|&from| Event::Lift { at: from as u32 })
        .collect();
    // Steps that are cleared take their blocks into the past, so those must still stand.
    events.extend(removals(context, &pairs));
    events.extend(ended.iter().map(|&block| Event::Unfold { block }));
    let mut is_break = !events.is_empty();

    let mut next_ref = context.next_ref().0..;
    let is_cleared = events
        .iter()
        .any(|event| matches!(event, Event::Clear { .. }));
    if anchor.is_none() || is_cleared {
        let (step, block) = last_mentioned(history, &pairs, parts);
        if step >= context.next_ref() || block >= context.next_block() {
            next_ref.start = next_ref.start.max(step.0 + 1);
            events.push(Event::Reserve { step, block });
        }
    }

    let last_paired = pairs.iter().rev().find_map(|&pair| pair);
    let mut survivors = context
        .slots
        .iter()
        .zip(&pairs)
        .filter_map(|(slot, &pair)| Some((slot, pair?)))
        .peekable();
    for (index, held) in history.steps.iter().enumerate() {
        let at = index as u32;
        match survivors.next_if(|&(_, pair)| pair == index) {
            // A folded step keeps the form that was folded, whatever the client does to its copy.
            Some((slot, _))
                if slot.block.is_some_and(|block| !ended.contains(&block)) && !new_reader => {}
            Some((slot, _)) if is_unchanged(&slot.step, &held.outline) => {}
            Some((slot, _)) => {
                is_break |= slot.step.outline.is_some() && !new_reader;
                events.push(Event::Revision {
                    at,
                    outline: held.outline.clone(),
                });
                // Some clients rewrite a message again and again. It would end each fold over it.
                if slot.summarised_in().is_some()
                    && !new_reader
                    && !same_words(&slot.step, &held.outline)
                {
                    events.push(Event::Pin { at });
                }
            }
            None => {
                let is_inserted = last_paired.is_some_and(|last| index < last);
                is_break |= is_inserted;
                let step = Ref(next_ref.next().unwrap_or_default());
                events.push(Event::Message {
                    step,
                    at: is_inserted.then_some(at),
                    outline: held.outline.clone(),
                });
                // The client rewrites it each time that it moves, which would end any fold over it.
                if carried.contains(&index) {
                    events.push(Event::Pin { at });
                }
            }
        }
    }
    Alignment { events, is_break }
}

/// The highest names in the text of the steps that are new. A client's summary can quote names from
/// the history that it replaced, and the model remembers nothing else of that history.
fn last_mentioned(history: &History, pairs: &[Option<usize>], parts: &Parts) -> (Ref, BlockId) {
    let paired: HashSet<usize> = pairs.iter().flatten().copied().collect();
    let new = (history.steps.iter().enumerate()).filter(|(at, _)| !paired.contains(at));
    // The summary comes before the model's second reply.
    let mut replies = 0;
    let new = new.take_while(|(_, step)| {
        replies += usize::from(step.outline.kind == Kind::Assistant);
        replies < 2
    });
    let texts = new
        .flat_map(|(_, step)| &step.outline.parts)
        .filter_map(|digest| match parts.get(digest)? {
            Part::Text(text) | Part::Reminder(text) => Some(text),
            _ => None,
        });
    let names = (texts.flat_map(|text| text.lines()))
        .filter(|line| Stamp::of_line(line).is_none())
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()))
        .filter(|word| {
            matches!(
                (word.bytes().next(), word.len()),
                (Some(b'm'), 6) | (Some(b'b'), 2..=4)
            )
        })
        .filter_map(Target::parse);
    names.fold((Ref(0), BlockId(0)), |(step, block), name| match name {
        Target::Step(name) => (step.max(name), block),
        Target::Block(name) => (step, block.max(name)),
    })
}

fn is_unchanged(step: &Step, held: &Outline) -> bool {
    step.outline
        .as_ref()
        .is_some_and(|outline| outline.identity == held.identity)
}

fn same_words(step: &Step, held: &Outline) -> bool {
    step.outline
        .as_ref()
        .is_some_and(|old| old.user_words == held.user_words)
}

/// What stays the same of a step under the edits that clients make by themselves.
type Likeness = (Kind, Option<Digest>, Option<Digest>);

fn likeness(outline: &Outline) -> Likeness {
    (
        outline.kind,
        outline.said.or(outline.user_words),
        outline.id,
    )
}

/// For each journalled step, its place in the request. Places only ever rise.
pub(crate) fn pair(
    context: &Context,
    history: &History,
    anchor: Option<usize>,
) -> Vec<Option<usize>> {
    let mut pairs = vec![None; context.slots.len()];
    let Some(anchor) = anchor else { return pairs };
    let awaits_reply = context
        .slots
        .last()
        .is_some_and(|slot| slot.step.outline.is_none());
    let old = &context.slots[..context.slots.len() - usize::from(awaits_reply)];
    if awaits_reply {
        pairs[old.len()] = Some(anchor);
    }
    let old: Vec<Option<Likeness>> = old
        .iter()
        .map(|slot| slot.step.outline.as_deref().map(likeness))
        .collect();
    let new: Vec<Option<Likeness>> = history.steps[..anchor]
        .iter()
        .map(|held| Some(likeness(&held.outline)))
        .collect();

    let (mut from, mut to) = (0, 0);
    for (removed, added) in differences(&old, &new)
        .into_iter()
        .chain([(old.len()..old.len(), new.len()..new.len())])
    {
        (from..removed.start)
            .zip(to..)
            .for_each(|(from, to)| pairs[from] = Some(to));
        // As many steps of the same kinds in the same place are edits. System entries come and go.
        let spoken = |steps: &[Option<Likeness>], range: &Range<usize>| -> Vec<(usize, Kind)> {
            range
                .clone()
                .filter_map(|at| Some((at, steps[at]?.0)))
                .filter(|&(_, kind)| kind != Kind::System)
                .collect()
        };
        let (before, after) = (spoken(&old, &removed), spoken(&new, &added));
        if before
            .iter()
            .map(|(_, kind)| kind)
            .eq(after.iter().map(|(_, kind)| kind))
        {
            before
                .iter()
                .zip(&after)
                .for_each(|(&(from, _), &(to, _))| pairs[from] = Some(to));
        }
        (from, to) = (removed.end, added.end);
    }
    keep_prompts_with_replies(&mut pairs, &old, &new);
    pairs
}

/// Where prompts repeat, a diff may keep any of them. The one that stays is the one whose reply does.
fn keep_prompts_with_replies(
    pairs: &mut [Option<usize>],
    old: &[Option<Likeness>],
    new: &[Option<Likeness>],
) {
    // The place of the nearest later step that has one, and whether that step is the very next.
    let (mut limit, mut is_adjacent) = (usize::MAX, false);
    for (at, pair) in pairs.iter_mut().enumerate().rev() {
        let step = old.get(at).copied().flatten();
        let is_prompt = step.is_some_and(|(kind, ..)| kind != Kind::Assistant);
        let before = limit.checked_sub(1).filter(|_| is_adjacent && is_prompt);
        *pair = before
            .filter(|&before| new[before] == step)
            .or(pair.filter(|&place| place < limit));
        (limit, is_adjacent) = (pair.unwrap_or(limit), pair.is_some());
    }
}

fn differences(
    old: &[Option<Likeness>],
    new: &[Option<Likeness>],
) -> Vec<(Range<usize>, Range<usize>)> {
    if old == new {
        return Vec::new();
    }
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    Diff::compute(Algorithm::Myers, &input)
        .hunks()
        .map(|hunk| (widen(hunk.before), widen(hunk.after)))
        .collect()
}

/// The blocks that no longer describe the request's history, or whose reply it does not hold.
fn ended_blocks(
    context: &Context,
    history: &History,
    pairs: &[Option<usize>],
    moves: &Moves,
    new_reader: bool,
) -> BTreeSet<BlockId> {
    let mut ended = BTreeSet::new();
    if context.blocks.is_empty() {
        return ended;
    }
    let paired = || {
        context
            .slots
            .iter()
            .zip(pairs)
            .map(|(slot, pair)| (slot, pair.map(|at| &*history.steps[at])))
    };
    // When every user message differs under a new adapter, it is the reading that changed.
    let reread = new_reader
        && !paired().any(|(slot, held)| {
            held.is_some_and(|held| {
                held.outline.user_words.is_some() && same_words(&slot.step, &held.outline)
            })
        });

    // A block needs a step that stays, or a lower block, to be shown in place of.
    let keeps_a_place = |block: BlockId| {
        !context.blocks[&block].block.children.is_empty()
            || paired().any(|(slot, held)| slot.block == Some(block) && held.is_some())
    };
    let mut lost_replies = HashSet::new();
    for (at, (slot, held)) in paired().enumerate() {
        let (step, has_moved) = (&*slot.step, moves.contains_key(&at));
        let outline = held.map(|held| &*held.outline);
        if outline.is_some_and(|held| is_unchanged(step, held)) {
            continue;
        }
        ended.extend(slot.summarised_in().filter(|&block| match outline {
            Some(held) => !reread && !same_words(step, held),
            None => !has_moved || !keeps_a_place(block),
        }));
        let is_same_reply = |held: &HeldStep| {
            let says_the_same =
                (step.outline.as_ref()).is_none_or(|old| old.said == held.outline.said);
            says_the_same || step.has_said(held.outline.said) || new_reader || shares_id(step, held)
        };
        // Some protocols join a reply to the one before it when nothing stands between them.
        let is_joined = held.is_none()
            && step
                .outline
                .as_ref()
                .is_some_and(|outline| outline.calls == 0)
            && pairs.get(at + 1).is_some_and(Option::is_some)
            && context.slots[at + 1].step.outline.is_none();
        if !has_moved && !is_joined && !held.is_some_and(is_same_reply) {
            lost_replies.insert(step.name);
        }
    }
    for (id, live) in &context.blocks {
        ended.extend(lost_replies.contains(&live.block.owner).then_some(id));
        ended.extend(live.parent.filter(|_| ended.contains(id)));
    }
    ended
}

/// Removes the steps that the request lacks, the last run first so that positions stay true.
fn removals(context: &Context, pairs: &[Option<usize>]) -> Vec<Event> {
    let first_kept_reply = context
        .slots
        .iter()
        .zip(pairs)
        .position(|(slot, pair)| pair.is_some() && slot.step.kind() == Kind::Assistant);
    let mut events = Vec::new();
    let mut start = 0;
    for run in pairs.chunk_by(|a, b| a.is_none() == b.is_none()) {
        let steps = start as u32..(start + run.len()) as u32;
        match run[0] {
            Some(_) => {}
            None if first_kept_reply.is_none_or(|kept| start < kept) => {
                events.push(Event::Clear { steps })
            }
            None => events.push(Event::Undo { steps }),
        }
        start += run.len();
    }
    events.reverse();
    events
}
