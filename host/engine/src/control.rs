//! What a user has asked for in a conversation.
//!
//! A control says how things are to be, and is held against the state before every request. What
//! is not so yet becomes events. So a branch that began before those events, as after a rewind,
//! gets them again, and no branch gets them twice.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::journal::{Context, Event, Item, LiveBlock, PINNED};
use crate::{BlockId, Digest, Ref};

/// Unfolded steps are kept in view for this many further steps, or the next nudge would ask for
/// them at once.
const UNFOLDED_FOR_STEPS: u32 = 30;

/// Every change here is a change of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Unfold { block: ThisBlock },
    Rewrite { block: ThisBlock, summary: Arc<str> },
    Pin { step: ThisStep, is_pinned: bool },
    Pause { is_paused: bool },
}

/// Another branch can give the same id to another block.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThisBlock {
    id: BlockId,
    /// That of the node which made it.
    pub time: u64,
}

/// Another branch can give the same ref to another step. An edit leaves some part of a step as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThisStep {
    name: Ref,
    parts: Vec<Digest>,
}

impl ThisBlock {
    pub fn of(live: &LiveBlock) -> Self {
        let (id, time) = (live.block.id, live.time);
        Self { id, time }
    }

    fn find(self, context: &Context) -> Option<&LiveBlock> {
        (context.blocks.get(&self.id)).filter(|live| live.time == self.time)
    }
}

impl ThisStep {
    pub fn at(context: &Context, at: usize) -> Self {
        let step = &context.slots[at].step;
        let (name, parts) = (step.name, step.parts());
        Self { name, parts }
    }

    fn find(&self, context: &Context) -> Option<usize> {
        let at = context.position(self.name)?;
        let parts = context.slots[at].step.parts();
        parts.iter().any(|it| self.parts.contains(it)).then_some(at)
    }
}

impl Control {
    /// Adds it to `controls`, in place of those that it overrules.
    pub fn join(self, controls: &mut Vec<Self>) {
        controls.retain(|earlier| match (earlier, &self) {
            (Self::Rewrite { block: a, .. }, Self::Rewrite { block: b, .. })
            | (
                Self::Rewrite { block: a, .. } | Self::Unfold { block: a },
                Self::Unfold { block: b },
            ) => a != b,
            (Self::Pin { step: a, .. }, Self::Pin { step: b, .. }) => a.name != b.name,
            (Self::Pause { .. }, Self::Pause { .. }) => false,
            _ => true,
        });
        controls.push(self);
    }

    /// What makes `context` obey. Nothing if it does already, or lacks the step or the block.
    pub fn events(&self, context: &Context) -> Vec<Event> {
        let events = match self {
            Self::Unfold { block } => block.find(context).map(|_| unfold(context, block.id)),
            Self::Rewrite { block, summary } => {
                let old = block
                    .find(context)
                    .filter(|it| it.block.summary != *summary);
                let (block, summary) = (block.id, summary.clone());
                old.map(|_| vec![Event::Rewrite { block, summary }])
            }
            Self::Pin { step, is_pinned } => (step.find(context))
                .filter(|&at| context.slots[at].step.is_pinned_by_user() != *is_pinned)
                .map(|at| pin(context, at, *is_pinned)),
            &Self::Pause { is_paused } => {
                (context.is_paused != is_paused).then(|| vec![Event::Pause { is_paused }])
            }
        };
        events.unwrap_or_default()
    }
}

fn unfold(context: &Context, block: BlockId) -> Vec<Event> {
    let until = context.slots.len() as u32 + UNFOLDED_FOR_STEPS;
    let slots = (0..).zip(&context.slots);
    let held = slots.filter(|(_, it)| it.block == Some(block) && !it.step.is_pinned_by_user());
    let kept = held.map(|(at, _)| Event::Keep { at, until });
    [Event::Unfold { block }].into_iter().chain(kept).collect()
}

fn pin(context: &Context, at: usize, is_pinned: bool) -> Vec<Event> {
    let keep = Event::Keep {
        at: at as u32,
        until: if is_pinned { PINNED } else { 0 },
    };
    let Some(block) = context.slots[at].block.filter(|_| is_pinned) else {
        return vec![keep];
    };
    let mut without = context.clone();
    without.slots[at].block = None;
    let holds_more = without.slots.iter().any(|slot| slot.block == Some(block))
        || (without.blocks.values()).any(|live| live.parent == Some(block));
    let recap = Item::Recap(context.tops()[&block]);
    let release = match holds_more && without.items().contains(&recap) {
        true => Event::Lift { at: at as u32 },
        false => Event::Unfold { block },
    };
    vec![release, keep]
}
