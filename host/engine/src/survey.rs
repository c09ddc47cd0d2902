//! The live view by size: what each item costs, and which can be folded.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::history::{HeldStep, ResultSize};
use crate::journal::{Block, Context, Item, Kind, Step};
use crate::marker::Stamp;
use crate::policy::Budget;
use crate::{History, Policy, Ref, Target, tokens};

const PER_TAG: u32 = 7;
pub(crate) const PER_RECAP: u32 = 60;

/// Why a step is never folded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protection {
    Opening,
    LatestUserMessage,
    Pinned,
    Rewritten,
    Tool,
    Recent,
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Opening => "the opening request",
            Self::LatestUserMessage => "the latest user message",
            Self::Pinned => "system content",
            Self::Rewritten => "a message that the client rewrites",
            Self::Tool => "a protected tool",
            Self::Recent => "too recent",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sized {
    pub item: Item,
    /// In the upstream's tokens.
    pub tokens: u32,
    pub protection: Option<Protection>,
}

/// Items that one block could replace. It begins and ends with one that can be folded.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub items: Range<usize>,
    pub tokens: u32,
}

pub(crate) struct Survey<'a> {
    pub context: &'a Context,
    pub history: &'a History,
    pub budget: Budget,
    pub items: Vec<Sized>,
    /// The whole request before the gauge corrects it.
    pub estimated: u32,
    /// The whole request in the upstream's tokens.
    pub total: u32,
}

impl<'a> Survey<'a> {
    /// `context` is aligned with `history`; `envelope` estimates all else in the request.
    pub fn new(
        context: &'a Context,
        history: &'a History,
        policy: &Policy,
        budget: Budget,
        envelope: u32,
    ) -> Self {
        let steps = &history.steps;
        let first_reply = steps
            .iter()
            .position(|step| step.outline.kind == Kind::Assistant)
            .unwrap_or(steps.len());
        // What a user types while tools run arrives with their results, and does not replace the task.
        let latest_prompt = steps
            .iter()
            .rposition(|step| step.outline.kind == Kind::User && step.outline.user_words.is_some());
        let latest_words = steps.iter().rposition(|step| {
            step.outline.kind != Kind::System && step.outline.user_words.is_some()
        });
        let is_protected_tool = |name: &String| {
            policy
                .protected_tools
                .iter()
                .any(|tool| tool.eq_ignore_ascii_case(name))
        };
        let protection = |at: usize| match steps.get(at) {
            None => Some(Protection::Recent),
            Some(_) if at < first_reply => Some(Protection::Opening),
            Some(_) if [latest_prompt, latest_words].contains(&Some(at)) => {
                Some(Protection::LatestUserMessage)
            }
            Some(step) if step.pinned => Some(Protection::Pinned),
            Some(_) if context.slots[at].step.is_pinned => Some(Protection::Rewritten),
            Some(step) => step
                .tool_names
                .iter()
                .any(is_protected_tool)
                .then_some(Protection::Tool),
        };

        let mut estimated = envelope;
        let size = |item| {
            let (size, protection) = match item {
                Item::Recap(id) => (
                    PER_RECAP + tokens::in_text(&context.blocks[&id].block.summary),
                    None,
                ),
                Item::Step(at) => (
                    step_tokens(
                        context,
                        &context.slots[at].step,
                        steps.get(at).map(|held| &**held),
                    ),
                    protection(at),
                ),
            };
            estimated = estimated.saturating_add(size);
            Sized {
                item,
                tokens: context.gauge.scale(size),
                protection,
            }
        };
        let items = context.items().into_iter().map(size).collect();
        let mut survey = Self {
            context,
            history,
            budget,
            items,
            estimated,
            total: context.gauge.total(estimated),
        };
        survey.protect_recent();
        survey
    }

    /// Counts only the client's steps, so that a range in a nudge is still good when the model answers.
    fn protect_recent(&mut self) {
        let mut kept = 0;
        for sized in self.items.iter_mut().rev() {
            let Item::Step(at) = sized.item else { break };
            let Some(held) = self.history.steps.get(at) else {
                continue;
            };
            sized.protection.get_or_insert(Protection::Recent);
            kept += sized.tokens;
            if kept >= self.budget.recent && held.outline.kind != Kind::System {
                break;
            }
        }
    }

    pub fn block(&self, sized: &Sized) -> Option<&'a Block> {
        match sized.item {
            Item::Recap(id) => Some(&self.context.blocks[&id].block),
            Item::Step(_) => None,
        }
    }

    pub fn target(&self, index: usize) -> Target {
        match self.items[index].item {
            Item::Step(at) => Target::Step(self.context.slots[at].step.name),
            Item::Recap(id) => Target::Block(id),
        }
    }

    /// The part of `items` that can be folded, if any can.
    pub fn run(&self, items: Range<usize>) -> Option<Run> {
        let mut foldable = items.filter(|&index| self.items[index].protection.is_none());
        let first = foldable.next()?;
        let last = foldable.next_back().unwrap_or(first);
        let tokens = self
            .foldable(first..last + 1)
            .map(|sized| sized.tokens)
            .sum();
        Some(Run {
            items: first..last + 1,
            tokens,
        })
    }

    pub fn foldable(&self, items: Range<usize>) -> impl Iterator<Item = &Sized> {
        self.items[items]
            .iter()
            .filter(|sized| sized.protection.is_none())
    }

    /// The longest runs whose foldable items all get the same `Some` from `group`.
    pub fn runs_by(&self, group: impl Fn(&Sized) -> Option<u32>) -> Vec<Run> {
        let foldable: Vec<usize> = (0..self.items.len())
            .filter(|&index| self.items[index].protection.is_none())
            .collect();
        let group = |index: usize| group(&self.items[index]);
        let groups = foldable
            .chunk_by(|&a, &b| group(a) == group(b))
            .filter(|run| group(run[0]).is_some());
        groups
            .filter_map(|run| self.run(run[0]..run[run.len() - 1] + 1))
            .collect()
    }

    /// The runs of unfolded steps that are large enough for any fair summary to be smaller.
    pub fn step_runs(&self) -> Vec<Run> {
        let mut runs = self.runs_by(|sized| self.block(sized).is_none().then_some(0));
        runs.retain(|run| run.tokens >= (self.budget.min_fold / 10).max(PER_RECAP * 3));
        runs
    }

    pub fn summary_tokens(&self) -> u32 {
        self.items
            .iter()
            .filter(|sized| self.block(sized).is_some())
            .map(|sized| sized.tokens)
            .sum()
    }

    /// `m00002..m00040`
    pub fn ends(&self, run: &Run) -> String {
        format!(
            "{}..{}",
            self.target(run.items.start),
            self.target(run.items.end - 1)
        )
    }

    /// `m00002..m00040 (31k tokens)`
    pub fn describe(&self, run: &Run) -> String {
        format!(
            "{} ({} tokens)",
            self.ends(run),
            tokens::rounded(run.tokens)
        )
    }

    /// A sentence that names ranges that `compress` would take.
    pub fn what_would_work(&self) -> String {
        let mut runs = self.step_runs();
        runs.extend(
            self.runs_by(|sized| self.block(sized).map(|_| 0))
                .into_iter()
                .filter(|run| run.items.len() > 1),
        );
        if runs.is_empty() {
            return "Nothing can be folded yet.".into();
        }
        format!(
            "Valid ranges: {}.",
            runs.iter()
                .map(|run| self.describe(run))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// The block that folds `run`. It is made of whole steps, so the view stays valid.
    pub fn make_block(&self, run: &Run, summary: Summary, author: Author) -> Arc<Block> {
        let (mut steps, mut children, mut tier) = (Vec::<Range<u32>>::new(), Vec::new(), 1);
        for sized in self.foldable(run.items.clone()) {
            match (sized.item, steps.last_mut()) {
                (Item::Step(at), Some(last)) if last.end == at as u32 => last.end += 1,
                (Item::Step(at), _) => steps.push(at as u32..at as u32 + 1),
                (Item::Recap(id), _) => {
                    children.push(id);
                    tier = tier.max(self.context.blocks[&id].block.tier + 1);
                }
            }
        }
        let is_user_step = |sized: &Sized| matches!(sized.item, Item::Step(at) if self.context.slots[at].step.kind() == Kind::User);
        let follows = |(index, sized): (usize, &Sized)| {
            is_user_step(sized) && (index >= run.items.end || sized.protection.is_some())
        };
        Arc::new(Block {
            id: self.context.next_block(),
            tier,
            topic: summary.topic,
            summary: summary.text.into(),
            steps,
            children,
            source_tokens: run.tokens,
            owner: author.reply,
            stamp: author.stamp,
            mechanical: summary.mechanical,
            in_final_turn: !self
                .items
                .iter()
                .enumerate()
                .skip(run.items.start)
                .any(follows),
        })
    }
}

pub(crate) struct Summary {
    pub topic: String,
    pub text: String,
    pub mechanical: bool,
}

/// The reply that is being made, and the stamp of its next marker.
#[derive(Clone, Copy)]
pub(crate) struct Author {
    pub reply: Ref,
    pub stamp: Stamp,
}

impl ResultSize {
    pub fn tokens_cut_by(self, keep_bytes: u32) -> u32 {
        (u64::from(self.tokens) * u64::from(self.bytes.saturating_sub(keep_bytes))
            / u64::from(self.bytes.max(1))) as u32
    }
}

fn step_tokens(context: &Context, step: &Step, held: Option<&HeldStep>) -> u32 {
    let mut size = held.map_or_else(
        || step.tokens() + tokens::PER_MESSAGE,
        |held| held.outline.tokens + PER_TAG,
    );
    if step.era.breaks < context.era.breaks {
        size -= held.map_or(0, |held| held.reasoning_tokens);
    }
    if let (Some(keep_bytes), Some(held)) = (step.clip_bytes, held) {
        size -= held
            .results
            .iter()
            .map(|result| result.tokens_cut_by(keep_bytes))
            .sum::<u32>();
    }
    for round in step.replayed(None).0 {
        for exchange in round
            .exchanges
            .iter()
            .filter(|exchange| context.shows(round, exchange))
        {
            let answer = exchange
                .answer
                .as_ref()
                .map_or(0, |answer| answer.result.tokens());
            size += tokens::PER_CALL + tokens::in_text(&exchange.call.arguments) + answer;
        }
    }
    size + context
        .notes(step)
        .map(|placed| tokens::in_text(&placed.note.text))
        .sum::<u32>()
}
