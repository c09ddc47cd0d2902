//! The state that requests are built from: the client's history, its blocks and pleat's hidden rounds.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::{
    Block, Change, Ending, Era, Event, Exchange, Kind, Link, Note, NoteKind, Outline, PINNED,
    Round, SET_ASIDE_BYTES, Setup, Sink,
};
use crate::bill::Baseline;
use crate::tokens::Gauge;
use crate::tools::Tool;
use crate::{BlockId, Digest, Ref, ToolCall, ToolResult, prompt};

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: Ref,
    pub time: u64,
    pub era: Era,
    /// None for a reply that the client has not sent back yet.
    pub outline: Option<Arc<Outline>>,
    /// Empty unless pleat relayed this reply.
    pub rounds: Vec<Arc<Round>>,
    pub notes: Vec<PlacedNote>,
    pub clip_bytes: Option<u32>,
    pub is_pinned: bool,
    /// The user wants it in view until the history has this many steps.
    pub kept_until: u32,
    /// It is old, and stays in view only for its other content.
    pub lacks_reasoning: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacedNote {
    pub note: Note,
    pub era: Era,
    /// The round that the note follows. None if it follows the client's last message in the step.
    pub after_round: Option<usize>,
}

impl Step {
    pub(super) fn new(name: Ref, outline: Option<Arc<Outline>>, era: Era, time: u64) -> Self {
        Self {
            name,
            time,
            era,
            outline,
            rounds: Vec::new(),
            notes: Vec::new(),
            clip_bytes: None,
            is_pinned: false,
            kept_until: 0,
            lacks_reasoning: false,
        }
    }

    pub(super) fn add_note(&mut self, note: &Note, era: Era) {
        let after_round = self
            .rounds
            .len()
            .checked_sub(1)
            .filter(|_| self.outline.is_none());
        self.notes.push(PlacedNote {
            note: note.clone(),
            era,
            after_round,
        });
    }

    /// Cuts the pages that `decompress` has returned so far; later ones stay whole. The client's tool
    /// results are clipped only if it has already sent this step.
    pub(super) fn clip(&mut self, keep_bytes: u32) {
        self.clip_bytes = self.outline.is_some().then_some(keep_bytes);
        self.lacks_reasoning |= self.is_set_aside();
        let exchanges = self
            .rounds
            .iter_mut()
            .flat_map(|round| &mut Arc::make_mut(round).exchanges);
        let answers = exchanges.filter_map(|exchange| exchange.answer.as_mut());
        for answer in answers.filter(|answer| answer.page.is_some()) {
            prompt::cut_page(&mut answer.result, keep_bytes as usize);
        }
    }

    pub(super) fn keep(&mut self, until: u32) {
        self.kept_until = until;
        self.clip_bytes.take_if(|_| until > 0);
    }

    pub fn is_pinned_by_user(&self) -> bool {
        self.kept_until == PINNED
    }

    pub(crate) fn is_set_aside(&self) -> bool {
        self.clip_bytes == Some(SET_ASIDE_BYTES)
    }

    /// Whether the markers in the client's copy are pleat's own.
    pub(crate) fn owns_markers(&self) -> bool {
        !self.ending().is_some_and(|ending| ending.only_quotes)
    }

    fn ending(&self) -> Option<&Ending> {
        self.rounds.last()?.ending.as_ref()
    }

    /// Whether `said` is all the text that the client was sent as this reply.
    pub(crate) fn has_said(&self, said: Option<Digest>) -> bool {
        self.ending()
            .zip(said)
            .is_some_and(|(ending, said)| said == ending.said || Some(said) == ending.said_unmarked)
    }

    pub fn kind(&self) -> Kind {
        self.outline
            .as_ref()
            .map_or(Kind::Assistant, |outline| outline.kind)
    }

    /// The step's content as the client holds it, or as pleat sent it if the client has not sent it
    /// back.
    pub fn parts(&self) -> Vec<Digest> {
        let held = self
            .outline
            .as_ref()
            .map_or(&[][..], |outline| &outline.parts);
        let lacks_reply = self
            .outline
            .as_ref()
            .is_none_or(|outline| outline.is_by_reference);
        let rounds = self.rounds.iter().filter(|_| lacks_reply);
        let sent = rounds
            .flat_map(|round| &round.parts)
            .filter(|part| !held.contains(part));
        sent.chain(held).copied().collect()
    }

    /// What `decompress` returned in this step's hidden rounds.
    pub(crate) fn pages(&self) -> impl Iterator<Item = &ToolResult> {
        let exchanges = self.rounds.iter().flat_map(|round| &round.exchanges);
        let answers = exchanges.filter_map(|exchange| exchange.answer.as_ref());
        answers
            .filter(|answer| answer.page.is_some())
            .map(|answer| &answer.result)
    }

    pub fn tokens(&self) -> u32 {
        self.outline.as_ref().map_or_else(
            || self.rounds.iter().map(|round| round.tokens).sum(),
            |outline| outline.tokens,
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub step: Arc<Step>,
    /// The lowest block that covers the step.
    pub block: Option<BlockId>,
    /// The client no longer sends it. Only [`Context::with_past`] has such steps.
    pub is_cleared: bool,
    pub spared: Option<Spared>,
}

impl Slot {
    /// The lowest block whose summary was made from the step, and so ends if the step changes.
    pub(crate) fn summarised_in(&self) -> Option<BlockId> {
        let spared = self.spared.filter(|_| self.step.kind() != Kind::System);
        self.block.or(spared.map(|spared| spared.by))
    }
}

/// A step that a block's summary covers, and that was left in view all the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spared {
    pub by: BlockId,
    /// The model asked for that.
    pub is_named: bool,
}

/// Steps that the client has dropped, as when it compacts. They can still be searched and opened.
#[derive(Clone, Debug, Default, PartialEq)]
struct Past {
    slots: Vec<Slot>,
    blocks: BTreeMap<BlockId, LiveBlock>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveBlock {
    pub block: Arc<Block>,
    pub parent: Option<BlockId>,
    pub time: u64,
}

/// One thing that the model sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Step(usize),
    /// A block, shown in place of its first step.
    Recap(BlockId),
}

/// When the model was last asked to fold, and how it took that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Nudging {
    /// Nudges since the model's last fold.
    pub ignored: u32,
    pub last_tokens: u32,
    pub was_urgent: bool,
    /// Replies begun since the last nudge or fold. None before either.
    pub replies_since: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub slots: Vec<Slot>,
    pub blocks: BTreeMap<BlockId, LiveBlock>,
    pub gauge: Gauge,
    /// The user wants no new folds.
    pub is_paused: bool,
    /// That of the last reply, and its time.
    pub(crate) baseline: Option<(Baseline, u64)>,
    past: Arc<Past>,
    pub(crate) era: Era,
    pub(crate) setup: Option<Setup>,
    pub(crate) link: Option<Link>,
    pub(crate) nudging: Nudging,
    pub(crate) learned_window: Option<(String, u32)>,
    /// The upstream has refused old reasoning in this conversation, so every later fold drops it.
    pub(crate) binds_reasoning: bool,
    /// No round has ended since the last fold or break.
    pub(crate) just_broken: bool,
    /// The round whose `compress` call made the last fold.
    fold_maker: Option<Arc<Round>>,
    last_ref: u32,
    last_block: u32,
    /// The text that is held here rather than in the archive: hidden rounds and summaries.
    text_bytes: usize,
}

impl Context {
    pub(crate) fn next_ref(&self) -> Ref {
        Ref(self.last_ref + 1)
    }

    pub(crate) fn next_block(&self) -> BlockId {
        BlockId(self.last_block + 1)
    }

    /// About how much memory this holds.
    pub fn approximate_bytes(&self) -> usize {
        const PER_STEP: usize = 700;
        (self.slots.len() + self.past.slots.len()) * PER_STEP + self.text_bytes
    }

    /// This context with the dropped steps in front of it, for search and `decompress`.
    pub fn with_past(&self) -> Cow<'_, Self> {
        if self.past.slots.is_empty() {
            return Cow::Borrowed(self);
        }
        let Past {
            mut slots,
            mut blocks,
        } = Past::clone(&self.past);
        slots.extend_from_slice(&self.slots);
        blocks.extend(self.blocks.clone());
        Cow::Owned(Self {
            slots,
            blocks,
            ..Self::default()
        })
    }

    pub fn position(&self, name: Ref) -> Option<usize> {
        self.slots.iter().rposition(|slot| slot.step.name == name)
    }

    /// Maps each block to the highest block that contains it, or to itself.
    pub fn tops(&self) -> HashMap<BlockId, BlockId> {
        let mut tops = HashMap::with_capacity(self.blocks.len());
        // A parent is made after its children, so it has the higher number.
        for (&id, live) in self.blocks.iter().rev() {
            let top = live.parent.and_then(|parent| tops.get(&parent).copied());
            tops.insert(id, top.unwrap_or(id));
        }
        tops
    }

    /// What the model sees, in order.
    pub fn items(&self) -> Vec<Item> {
        let tops = self.tops();
        let mut shown = std::collections::HashSet::new();
        let mut previous = None;
        let mut items = Vec::new();
        for (index, slot) in self.slots.iter().enumerate() {
            match slot.block {
                None => items.push(Item::Step(index)),
                // A recap stays in its place when a step joins it.
                Some(block) if slot.spared.is_some_and(|spared| spared.by == block) => {}
                Some(block)
                    if previous.replace(block) != Some(block) && shown.insert(tops[&block]) =>
                {
                    items.push(Item::Recap(tops[&block]));
                }
                Some(_) => {}
            }
        }
        items
    }

    /// The step's notes that the model still sees. A fold hides all notes made before it.
    pub fn notes<'a>(&self, step: &'a Step) -> impl Iterator<Item = &'a PlacedNote> + use<'a> {
        let folds = self.era.folds;
        step.notes
            .iter()
            .filter(move |placed| placed.era.folds == folds)
    }

    /// Whether this reasoning is invalid, because the history has changed since it was written.
    pub fn is_stale(&self, step: &Step, part: Digest) -> bool {
        let round = step
            .rounds
            .iter()
            .rfind(|round| round.parts.contains(&part));
        self.drops_reasoning(step, round.map_or(step.era, |round| round.era))
    }

    /// Whether the step is shown without the reasoning that it got in `era`.
    pub(crate) fn drops_reasoning(&self, step: &Step, era: Era) -> bool {
        step.lacks_reasoning || era.breaks < self.era.breaks
    }

    /// Whether the model still sees this call to one of pleat's tools. Old `compress` and status calls
    /// are hidden, since it would repeat them. Search and `decompress` results stay until they are
    /// folded.
    pub fn shows(&self, round: &Arc<Round>, exchange: &Exchange) -> bool {
        let is_current = round.era.folds == self.era.folds
            || round.replay().is_some_and(|replay| replay.has_opaque_parts);
        exchange.answer.is_some()
            && match exchange.tool {
                None => false,
                Some(Tool::Search | Tool::Decompress) => true,
                Some(Tool::Status | Tool::Recap) => is_current,
                Some(Tool::Compress) => {
                    is_current
                        || self
                            .fold_maker
                            .as_ref()
                            .is_some_and(|maker| Arc::ptr_eq(maker, round))
                }
            }
    }

    /// The calls to pleat's tools in this step that the model still sees, and their results.
    pub(crate) fn shown_exchanges<'a>(
        &'a self,
        step: &'a Step,
    ) -> impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> {
        step.replayed(None).0.iter().flat_map(move |round| {
            let shown = round
                .exchanges
                .iter()
                .filter(move |exchange| self.shows(round, exchange));
            shown.filter_map(|exchange| Some((&exchange.call, &exchange.answer.as_ref()?.result)))
        })
    }

    pub(crate) fn fold(&mut self, block: &Arc<Block>, time: u64) {
        for (at, under) in block.hidden() {
            if let Some(slot) = self.slots.get_mut(at)
                && (under == block.id || self.blocks.contains_key(&under))
            {
                slot.block.get_or_insert(under);
            }
        }
        for at in &block.spared {
            if let Some(slot) = self.slots.get_mut(*at as usize) {
                let (by, is_named) = (block.id, block.named.contains(at));
                slot.spared = Some(Spared { by, is_named });
                Arc::make_mut(&mut slot.step).lacks_reasoning = true;
            }
        }
        for child in &block.children {
            if let Some(child) = self.blocks.get_mut(child) {
                child.parent.get_or_insert(block.id);
            }
        }
        self.blocks.insert(
            block.id,
            LiveBlock {
                block: block.clone(),
                parent: None,
                time,
            },
        );
        self.text_bytes += block.summary.len() + block.index.len();
        self.last_block = self.last_block.max(block.id.0);
    }

    fn unfold(&mut self, id: BlockId) {
        let mut next = Some(id);
        while let Some(ended) = next.and_then(|id| self.blocks.remove(&id)) {
            let id = Some(ended.block.id);
            for slot in &mut self.slots {
                slot.block.take_if(|block| Some(*block) == id);
                slot.spared.take_if(|spared| Some(spared.by) == id);
            }
            self.blocks
                .values_mut()
                .filter(|live| live.parent == id)
                .for_each(|live| live.parent = None);
            next = ended.parent;
        }
    }

    fn remove(&mut self, steps: Range<usize>) {
        while let Some(block) = self.slots[steps.clone()].iter().find_map(|slot| slot.block) {
            self.unfold(block);
        }
        self.slots.drain(steps);
    }

    fn remember(&mut self, steps: Range<usize>) {
        let past = Arc::make_mut(&mut self.past);
        for slot in &self.slots[steps] {
            let lowest = slot.block.map(|id| &self.blocks[&id]);
            let above = std::iter::successors(lowest, |live| self.blocks.get(&live.parent?));
            past.blocks
                .extend(above.map(|live| (live.block.id, live.clone())));
            past.slots.push(Slot {
                is_cleared: true,
                ..slot.clone()
            });
        }
    }

    fn step_mut(&mut self, at: usize) -> &mut Step {
        Arc::make_mut(&mut self.slots[at].step)
    }

    fn insert(&mut self, at: usize, step: Step) {
        self.last_ref = self.last_ref.max(step.name.0);
        self.slots.insert(
            at,
            Slot {
                step: Arc::new(step),
                block: None,
                is_cleared: false,
                spared: None,
            },
        );
    }

    /// Clipping copies the step's rounds, so `fold_maker` must be pointed at the copy.
    fn clip(&mut self, at: usize, keep_bytes: u32) {
        let step = Arc::make_mut(&mut self.slots[at].step);
        let is_maker = |round| {
            self.fold_maker
                .as_ref()
                .is_some_and(|maker| Arc::ptr_eq(maker, round))
        };
        let maker = step.rounds.iter().position(is_maker);
        step.clip(keep_bytes);
        if let Some(index) = maker {
            self.fold_maker = Some(step.rounds[index].clone());
        }
    }

    fn learn(&mut self, event: &Event) {
        match event {
            Event::Reserve { step, block } => {
                self.last_ref = self.last_ref.max(step.0);
                self.last_block = self.last_block.max(block.0);
            }
            Event::Break { refused } => {
                self.binds_reasoning |= refused;
                self.just_broken = true;
            }
            Event::Window { model, tokens } => self.learned_window = Some((model.clone(), *tokens)),
            Event::Pause { is_paused } => self.is_paused = *is_paused,
            Event::Link(link) => self.link = Some(link.clone()),
            Event::Setup(setup) => self.setup = Some(setup.clone()),
            _ => {}
        }
    }
}

/// The step that a note added now belongs to. System entries take none.
pub(super) fn note_owner<'a>(
    mut steps: impl DoubleEndedIterator<Item = &'a Step> + ExactSizeIterator,
) -> Option<usize> {
    steps.rposition(|step| step.kind() != Kind::System)
}

impl Sink for Context {
    fn steps(&self) -> usize {
        self.slots.len()
    }

    fn apply(&mut self, change: Change, era: Era, time: u64) {
        self.era = era;
        match change {
            Change::Insert { at, step, outline } => {
                self.insert(at, Step::new(step, Some(outline.clone()), era, time))
            }
            Change::Reply { step } => {
                self.insert(self.slots.len(), Step::new(step, None, era, time));
                self.nudging.replies_since = self.nudging.replies_since.map(|replies| replies + 1);
            }
            Change::Round(round) => {
                if let Some(reading) = round.ending.as_ref().and_then(|ending| ending.reading) {
                    self.gauge.record(reading);
                }
                if let Some(baseline) = round.ending.as_ref().and_then(|ending| ending.baseline) {
                    self.baseline = Some((baseline, time));
                }
                self.just_broken = false;
                self.text_bytes += round.text_bytes();
                self.step_mut(self.slots.len() - 1).rounds.push(round);
            }
            Change::Revise { at, outline } => self.step_mut(at).outline = Some(outline.clone()),
            Change::Undo(steps) => self.remove(steps),
            Change::Clear(steps) => {
                self.remember(steps.clone());
                self.remove(steps);
            }
            Change::Inject(note) => {
                if let NoteKind::Nudge { tokens, urgent } = note.kind {
                    let ignored = self.nudging.ignored + 1;
                    self.nudging = Nudging {
                        ignored,
                        last_tokens: tokens,
                        was_urgent: urgent,
                        replies_since: Some(0),
                    };
                }
                if let Some(owner) = note_owner(self.slots.iter().map(|slot| &*slot.step)) {
                    self.step_mut(owner).add_note(note, era);
                }
            }
            Change::Fold(block) => {
                self.fold(block, time);
                let last_round = self.slots.last().and_then(|slot| slot.step.rounds.last());
                self.fold_maker = last_round.filter(|_| !block.mechanical).cloned();
                self.just_broken = true;
                self.nudging = Nudging {
                    replies_since: Some(0),
                    ..Nudging::default()
                };
            }
            Change::Unfold(block) => {
                self.unfold(block);
                self.fold_maker = None;
            }
            Change::Lift(at) => self.slots[at].block = None,
            Change::Pin(at) => self.step_mut(at).is_pinned = true,
            Change::Keep { at, until } => self.step_mut(at).keep(until),
            Change::Rewrite(block, summary) => {
                if let Some(live) = self.blocks.get_mut(&block) {
                    live.block = live.block.rewritten(summary);
                    self.text_bytes += summary.len();
                }
                self.fold_maker = None;
            }
            Change::Clip { at, keep_bytes } => self.clip(at, keep_bytes),
            Change::Other(event) => self.learn(event),
        }
    }
}
