//! The live view by size: what each item costs, and which can be folded.

use std::fmt;
use std::ops::Range;

use crate::history::{HeldStep, ResultSize};
use crate::journal::{Block, Context, Item, Kind, Spared, Step};
use crate::policy::Budget;
use crate::tools::Tool;
use crate::{History, Policy, Target, tokens};

const PER_TAG: u32 = 7;
pub(crate) const PER_RECAP: u32 = 60;

/// Why a step is not folded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protection {
    Opening,
    LatestUserMessage,
    Pinned,
    Instructions,
    Rewritten,
    Tool,
    Recent,
    UserWords,
    /// Or a to-do list that is written whole.
    Plan,
    Tasks,
    Named,
    /// The user has pinned or unfolded it.
    Kept,
    WorkingSet,
    /// A summary covers it already, and it goes under that with the next fold.
    Leaving,
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Opening => "the opening request",
            Self::LatestUserMessage => "the latest user message",
            Self::Pinned => "system content",
            Self::Instructions => "instructions",
            Self::UserWords => "the user's words",
            Self::Plan | Self::Tasks => "the plan or the to-do list",
            Self::Named => "steps that you named",
            Self::Kept => "steps that the user keeps in view",
            Self::WorkingSet => "views of the files in hand",
            Self::Leaving => "summarised already",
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

/// Items that one block could replace. Its ends are steps that a summary must cover.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub items: Range<usize>,
    pub tokens: u32,
}

#[derive(Clone)]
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
    /// Every turn makes one, so it knows only the protections that are cheap to find.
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
            (policy.protected_tools.iter()).any(|tool| letters(tool).eq(letters(name)))
        };
        let protection = |at: usize| match steps.get(at) {
            None => Some(Protection::Recent),
            Some(_) if at < first_reply => Some(Protection::Opening),
            Some(_) if [latest_prompt, latest_words].contains(&Some(at)) => {
                Some(Protection::LatestUserMessage)
            }
            Some(step) if step.pinned => Some(Protection::Pinned),
            Some(step) if step.outline.kind == Kind::System => Some(Protection::Instructions),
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
                Item::Recap(id) => {
                    let block = &context.blocks[&id].block;
                    let text = tokens::in_text(&block.summary) + tokens::in_text(&block.index);
                    (PER_RECAP + text, None)
                }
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
        survey.limit_instructions();
        survey.protect_recent();
        survey
    }

    /// With all that the work stands on protected too. Whatever folds goes by this.
    pub fn keeping(mut self) -> Self {
        self.keep_standing();
        self.mark_leaving();
        self
    }

    /// The same, where pleat makes room by itself.
    pub fn keeping_files(mut self) -> Self {
        self.keep_standing();
        self.keep_working_set();
        self.mark_leaving();
        self
    }

    /// The size of the last fold's result, which the next one's takes the place of.
    pub fn carried_tokens(&self, items: Range<usize>) -> u32 {
        let steps = self.items[items]
            .iter()
            .filter_map(|sized| match sized.item {
                Item::Step(at) => Some(&self.context.slots[at].step),
                Item::Recap(_) => None,
            });
        let rounds = steps.flat_map(|step| &step.rounds);
        let results = rounds.flat_map(|round| {
            let folds = (round.exchanges.iter()).filter(|it| it.tool == Some(Tool::Compress));
            let shown = folds.filter(|exchange| self.context.shows(round, exchange));
            shown.filter_map(|exchange| Some(exchange.answer.as_ref()?.result.tokens()))
        });
        self.context.gauge.scale(results.sum())
    }

    pub fn mark_leaving(&mut self) {
        for index in 0..self.items.len() {
            if self.spared(&self.items[index]).is_some() {
                (self.items[index].protection).get_or_insert(Protection::Leaving);
            }
        }
    }

    pub fn spared(&self, sized: &Sized) -> Option<Spared> {
        match sized.item {
            Item::Step(at) => self.context.slots[at].spared,
            Item::Recap(_) => None,
        }
    }

    /// The size that a step has once a fold has spared it.
    pub fn lean_tokens(&self, sized: &Sized) -> u32 {
        let Item::Step(at) = sized.item else {
            return sized.tokens;
        };
        let step = &self.context.slots[at].step;
        let held = self.history.steps.get(at);
        let shown = held.filter(|_| !self.context.drops_reasoning(step, step.era));
        let reasoning = shown.map_or(0, |held| held.reasoning_tokens);
        (sized.tokens).saturating_sub(self.context.gauge.scale(reasoning))
    }

    pub fn tokens_of(&self, why: Protection) -> u32 {
        let items = self.items.iter().filter(|it| it.protection == Some(why));
        items.map(|sized| sized.tokens).sum()
    }

    /// How much a fold must free to pay for writing to the cache again all that follows it.
    pub fn worthwhile_fold(&self) -> u32 {
        // Over this many even in a younger conversation, whose first steps read more than later ones.
        const STEPS: u32 = 50;
        let latest = self.history.steps.iter().rev().take(STEPS as usize);
        let growth = latest.map(|step| step.outline.tokens / STEPS).sum();
        let goes = |sized: &Sized| {
            matches!(sized.protection, None | Some(Protection::Leaving))
                && self.block(sized).is_none()
        };
        let after = self.items.iter().skip_while(|sized| !goes(sized));
        let staying = after.filter(|sized| !goes(sized));
        let rewritten = staying.map(|sized| self.lean_tokens(sized)).sum::<u32>()
            + self.carried_tokens(0..self.items.len());
        (self.budget).worthwhile_fold(rewritten, self.context.gauge.scale(growth))
    }

    /// Counts only what the client sent: notes and hidden rounds come and go within a reply.
    fn protect_recent(&mut self) {
        let mut kept = 0;
        for sized in self.items.iter_mut().rev() {
            let Item::Step(at) = sized.item else { break };
            let Some(held) = self.history.steps.get(at) else {
                continue;
            };
            sized.protection.get_or_insert(Protection::Recent);
            kept += held_tokens(self.context, &self.context.slots[at].step, held);
            if self.budget.opening_gauge.scale(kept) >= self.budget.recent
                && held.outline.kind != Kind::System
            {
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
        let mut covered = items.filter(|&index| self.needs_summary(&self.items[index]));
        let first = covered.next()?;
        let items = first..covered.next_back().unwrap_or(first) + 1;
        let sizes = self.foldable(items.clone()).map(|sized| sized.tokens);
        let tokens = sizes.reduce(|sum, tokens| sum + tokens)?;
        Some(Run { items, tokens })
    }

    /// Steps that are kept only for now need one too, so that they can go later without another.
    fn needs_summary(&self, sized: &Sized) -> bool {
        match sized.protection {
            None => true,
            Some(Protection::WorkingSet | Protection::Named) => self.spared(sized).is_none(),
            Some(_) => false,
        }
    }

    /// The size of all that a summary of `run` is to cover.
    pub fn covered_tokens(&self, run: &Run) -> u32 {
        let items = self.items[run.items.clone()].iter();
        let covered = items.filter(|sized| self.needs_summary(sized));
        let tokens: u32 = covered.map(|sized| sized.tokens).sum();
        tokens.saturating_sub(self.carried_tokens(run.items.clone()))
    }

    pub fn foldable(&self, items: Range<usize>) -> impl Iterator<Item = &Sized> {
        self.items[items]
            .iter()
            .filter(|sized| sized.protection.is_none())
    }

    /// The longest runs that hold no block.
    pub fn unfolded_runs(&self) -> Vec<Run> {
        let mut start = 0;
        (self.items.split(|sized| self.block(sized).is_some()))
            .filter_map(|steps| {
                let items = start..start + steps.len();
                start = items.end + 1;
                self.run(items)
            })
            .collect()
    }

    /// The runs of unfolded steps that are large enough for any fair summary to be smaller.
    pub fn step_runs(&self) -> Vec<Run> {
        let mut runs = self.unfolded_runs();
        runs.retain(|run| {
            self.covered_tokens(run) >= (self.budget.min_fold / 10).max(PER_RECAP * 3)
        });
        runs
    }

    /// The runs of two or more blocks that get the same `group`. They take in the scraps of steps
    /// that earlier folds left between them, which would otherwise keep them apart for ever.
    pub fn block_runs(&self, group: impl Fn(&Block) -> u32) -> Vec<Run> {
        let step_runs = self.step_runs();
        let blocks: Vec<(usize, u32)> = (self.items.iter().enumerate())
            .filter_map(|(index, sized)| Some((index, group(self.block(sized)?))))
            .collect();
        let are_joined = |&(a, a_group): &(usize, u32), &(b, b_group): &(usize, u32)| {
            a_group == b_group
                && !step_runs
                    .iter()
                    .any(|run| (a..b).contains(&run.items.start))
        };
        (blocks.chunk_by(are_joined).filter(|run| run.len() > 1))
            .filter_map(|run| self.run(run[0].0..run[run.len() - 1].0 + 1))
            .collect()
    }

    pub fn blocks_in(&self, run: &Run) -> impl Iterator<Item = &'a Block> {
        self.items[run.items.clone()]
            .iter()
            .filter_map(|sized| self.block(sized))
    }

    /// The size of all that no fold can remove, however old it grows.
    pub fn fixed_tokens(&self) -> u32 {
        let passing = self.items.iter().filter(|sized| {
            matches!(
                sized.protection,
                None | Some(Protection::Recent | Protection::Leaving)
            )
        });
        self.total
            .saturating_sub(passing.map(|sized| sized.tokens).sum())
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
            tokens::rounded(self.covered_tokens(run))
        )
    }

    /// A sentence that names ranges that `compress` would take.
    pub fn what_would_work(&self) -> String {
        let mut runs = self.step_runs();
        runs.extend(self.block_runs(|_| 0));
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
}

impl ResultSize {
    pub fn tokens_cut_by(self, keep_bytes: u32) -> u32 {
        (u64::from(self.tokens) * u64::from(self.bytes.saturating_sub(keep_bytes))
            / u64::from(self.bytes.max(1))) as u32
    }
}

/// The client's copy of a step, as far as it is shown.
fn held_tokens(context: &Context, step: &Step, held: &HeldStep) -> u32 {
    let is_stale = context.drops_reasoning(step, step.era);
    let cut = |keep_bytes| {
        let results = held
            .results
            .iter()
            .map(|result| result.tokens_cut_by(keep_bytes));
        held.media.tokens + results.sum::<u32>()
    };
    held.outline.tokens
        - if is_stale { held.reasoning_tokens } else { 0 }
        - step.clip_bytes.map_or(0, cut)
}

fn step_tokens(context: &Context, step: &Step, held: Option<&HeldStep>) -> u32 {
    let mut size = held.map_or_else(
        || step.tokens() + tokens::PER_MESSAGE,
        |held| held_tokens(context, step, held) + PER_TAG,
    );
    for (call, result) in context.shown_exchanges(step) {
        size += tokens::PER_CALL + tokens::in_text(&call.arguments) + result.tokens();
    }
    size + context
        .notes(step)
        .map(|placed| tokens::in_text(&placed.note.text))
        .sum::<u32>()
}

/// Agents spell one tool `TodoWrite`, `todowrite` and `todo_write`.
fn letters(tool: &str) -> impl Iterator<Item = u8> {
    let letters = tool.bytes().filter(|byte| !b"_-".contains(byte));
    letters.map(|byte| byte.to_ascii_lowercase())
}
