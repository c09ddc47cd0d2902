//! The events that bring a journalled history into line with the one that a request holds.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::journal::{Context, Event, Kind, Outline, Step};
use crate::{BlockId, Digest, History, Ref};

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
    anchor: Option<usize>,
    new_reader: bool,
) -> Alignment {
    let pairs = pair(context, history, anchor);
    let ended = ended_blocks(context, history, &pairs, new_reader);
    let mut events: Vec<Event> = ended.iter().map(|&block| Event::Unfold { block }).collect();
    events.extend(removals(context, &pairs));
    let mut is_break = !events.is_empty();

    let last_paired = pairs.iter().rev().find_map(|&pair| pair);
    let mut survivors = context
        .slots
        .iter()
        .zip(&pairs)
        .filter_map(|(slot, &pair)| Some((slot, pair?)))
        .peekable();
    let mut next_ref = context.next_ref().0..;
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
            }
        }
    }
    Alignment { events, is_break }
}

fn is_unchanged(step: &Step, held: &Outline) -> bool {
    step.outline
        .as_ref()
        .is_some_and(|outline| outline.identity == held.identity)
}

/// What stays the same of a step under the edits that clients make by themselves.
type Likeness = (Kind, Option<Digest>, Option<Digest>);

fn likeness(outline: &Outline) -> Likeness {
    (
        outline.kind,
        outline.said.or(outline.user_words),
        outline.first_call,
    )
}

/// For each journalled step, its place in the request. Places only ever rise.
fn pair(context: &Context, history: &History, anchor: Option<usize>) -> Vec<Option<usize>> {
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
    pairs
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
            .map(|(slot, pair)| (slot, pair.map(|at| &history.steps[at].outline)))
    };
    let same_words = |step: &Step, held: &Outline| {
        step.outline
            .as_ref()
            .is_some_and(|old| old.user_words == held.user_words)
    };
    // When every user message differs under a new adapter, it is the reading that changed.
    let reread = new_reader
        && !paired().any(|(slot, held)| {
            held.is_some_and(|held| held.user_words.is_some() && same_words(&slot.step, held))
        });

    let mut edited = HashSet::new();
    for (slot, held) in paired() {
        match (slot.block, held) {
            (None, _) => {}
            (Some(_), Some(held)) if is_unchanged(&slot.step, held) => {}
            (Some(block), Some(held)) if reread || same_words(&slot.step, held) => {
                edited.insert(block);
            }
            (Some(block), _) => {
                ended.insert(block);
            }
        }
    }

    let stamps: HashSet<_> = history.steps.iter().flat_map(|step| &step.stamps).collect();
    let mut places: Option<HashMap<Ref, Option<usize>>> = None;
    for (id, live) in &context.blocks {
        // Without its marker a block is kept only if it reveals nothing that the request lacks.
        let is_held = stamps.contains(&live.block.stamp) || {
            let places = places.get_or_insert_with(|| {
                context
                    .slots
                    .iter()
                    .map(|slot| slot.step.name)
                    .zip(pairs.iter().copied())
                    .collect()
            });
            places.get(&live.block.owner).is_some_and(Option::is_some) && !edited.contains(id)
        };
        if !is_held {
            ended.insert(*id);
        }
        if let Some(parent) = live.parent {
            ended.extend(ended.contains(id).then_some(parent));
            edited.extend(edited.contains(id).then_some(parent));
        }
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
