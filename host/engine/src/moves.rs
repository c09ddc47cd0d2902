//! Steps that a client has taken from one place in its history and put in another.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::History;
use crate::journal::{Context, Kind};

/// Maps a moved step's position in the journal to its position in the request.
pub(crate) type Moves = BTreeMap<usize, usize>;

/// Matches the unpaired steps of `context` one to one with new steps that are just the same.
pub(crate) fn find(context: &Context, history: &History, pairs: &[Option<usize>]) -> Moves {
    if pairs.iter().all(Option::is_some) {
        return Moves::new();
    }
    let paired: HashSet<usize> = pairs.iter().flatten().copied().collect();
    let mut places: HashMap<_, Vec<usize>> = HashMap::new();
    // The last step is new even if it repeats an old one, as "continue" does.
    let earlier = &history.steps[..history.steps.len().saturating_sub(1)];
    for (to, held) in earlier.iter().enumerate() {
        if !paired.contains(&to) {
            let content = (held.outline.kind, held.outline.identity);
            places.entry(content).or_default().push(to);
        }
    }
    let unpaired = (0..pairs.len()).rev().filter(|&from| pairs[from].is_none());
    unpaired
        .filter_map(|from| {
            let outline = context.slots[from].step.outline.as_ref()?;
            let to = places.get_mut(&(outline.kind, outline.identity))?.pop()?;
            Some((from, to))
        })
        .collect()
}

/// Finds prompt and reply pairs that the client writes itself and keeps moving, such as its files and
/// an "Ok". They are known by the reply, which moves unchanged even when the prompt is rewritten.
pub(crate) fn carried_exchanges(
    context: &Context,
    history: &History,
    pairs: &[Option<usize>],
    moves: &Moves,
) -> HashSet<usize> {
    let is_carried = |&(&from, &to): &(&usize, &usize)| {
        let reply = &context.slots[from].step;
        (from > 0 && to > 0)
            && (reply.kind() == Kind::Assistant && reply.rounds.is_empty())
            && history.steps[to].outline.calls == 0
            && (context.slots[from - 1].step.kind() == Kind::User && pairs[from - 1].is_none())
            && history.steps[to - 1].outline.kind == Kind::User
    };
    let replies = moves.iter().filter(is_carried);
    replies.flat_map(|(_, &to)| [to - 1, to]).collect()
}

/// Steps that another adapter does not read as steps of the user's: an item with no words, or an
/// attachment that now belongs to the tool result before it. They leave their block, which goes on.
pub(crate) fn regrouped(context: &Context, history: &History, pairs: &[Option<usize>]) -> Moves {
    let place = |from: usize| {
        let outline = context.slots[from].step.outline.as_ref()?;
        let before = pairs[..from].iter().rev().find_map(|&pair| pair)?;
        let is_regrouped = outline.user_words.is_none() || history.steps[before].media.count > 0;
        (outline.kind == Kind::User && is_regrouped).then_some((from, before))
    };
    (0..pairs.len())
        .filter(|&from| pairs[from].is_none())
        .filter_map(place)
        .collect()
}
