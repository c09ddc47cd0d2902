//! The transcript sink: everything that was said, in order, with each fold where it happened.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::context::note_owner;
use super::{Block, Change, Era, Sink, Step};
use crate::BlockId;

#[derive(Clone, Debug, PartialEq)]
pub struct TranscriptStep {
    pub step: Step,
    /// The lowest block that covers it.
    pub block: Option<BlockId>,
    /// The client no longer sends it.
    pub cleared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Step(TranscriptStep),
    Fold { block: Arc<Block>, time: u64 },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    lines: Vec<Line>,
    /// The line of each step in the client's history.
    held: Vec<usize>,
    /// Each block that has not ended, and the block above it.
    parents: BTreeMap<BlockId, Option<BlockId>>,
}

impl Transcript {
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// Whether the block still stands for its steps, by itself or under a higher one.
    pub fn holds(&self, block: BlockId) -> bool {
        self.parents.contains_key(&block)
    }

    /// How many steps and blocks are shown when each block replaces its steps.
    pub fn folded_len(&self) -> usize {
        let steps = || (0..self.held.len()).map(|at| self.step(at));
        let top = |block| std::iter::successors(Some(block), |block| self.parents[block]).last();
        let lowest: HashSet<BlockId> = steps().filter_map(|step| step.block).collect();
        let recaps: HashSet<BlockId> = lowest.into_iter().filter_map(top).collect();
        steps().filter(|step| step.block.is_none()).count() + recaps.len()
    }

    fn step(&self, at: usize) -> &TranscriptStep {
        match &self.lines[self.held[at]] {
            Line::Step(step) => step,
            Line::Fold { .. } => unreachable!("`held` lists only steps"),
        }
    }

    fn step_mut(&mut self, at: usize) -> &mut TranscriptStep {
        match &mut self.lines[self.held[at]] {
            Line::Step(step) => step,
            Line::Fold { .. } => unreachable!("`held` lists only steps"),
        }
    }

    fn insert(&mut self, at: usize, step: Step) {
        let line = self.held.get(at).copied().unwrap_or(self.lines.len());
        self.lines.insert(
            line,
            Line::Step(TranscriptStep {
                step,
                block: None,
                cleared: false,
            }),
        );
        self.held[at..].iter_mut().for_each(|line| *line += 1);
        self.held.insert(at, line);
    }

    fn clear(&mut self, steps: Range<usize>) -> Vec<usize> {
        for at in steps.clone() {
            if let Some(block) = self.step(at).block {
                self.unfold(block);
            }
            self.step_mut(at).cleared = true;
        }
        self.held.drain(steps).collect()
    }

    fn undo(&mut self, steps: Range<usize>) {
        let undone = self.clear(steps.clone());
        // Only the end is moved, since some clients take a step back in every turn.
        let first = undone.first().copied().unwrap_or(self.lines.len());
        let rest = (first..).zip(self.lines.split_off(first));
        let kept = rest.filter(|(index, _)| undone.binary_search(index).is_err());
        self.lines.extend(kept.map(|(_, line)| line));
        self.held[steps.start..]
            .iter_mut()
            .for_each(|line| *line -= undone.len());
    }

    fn unfold(&mut self, block: BlockId) {
        let Some(parent) = self.parents.remove(&block) else {
            return;
        };
        for at in 0..self.held.len() {
            self.step_mut(at)
                .block
                .take_if(|covering| *covering == block);
        }
        for above in self.parents.values_mut() {
            above.take_if(|above| *above == block);
        }
        if let Some(parent) = parent {
            self.unfold(parent);
        }
    }

    fn fold(&mut self, block: &Arc<Block>, time: u64) {
        let len = self.held.len();
        for (at, under) in block.hidden() {
            if at < len && (under == block.id || self.holds(under)) {
                self.step_mut(at).block.get_or_insert(under);
            }
        }
        for child in &block.children {
            if let Some(parent) = self.parents.get_mut(child) {
                parent.get_or_insert(block.id);
            }
        }
        self.parents.insert(block.id, None);
        self.lines.push(Line::Fold {
            block: block.clone(),
            time,
        });
    }
}

impl Sink for Transcript {
    fn steps(&self) -> usize {
        self.held.len()
    }

    fn apply(&mut self, change: Change, era: Era, time: u64) {
        match change {
            Change::Insert { at, step, outline } => {
                self.insert(at, Step::new(step, Some(outline.clone()), era, time))
            }
            Change::Reply { step } => {
                self.insert(self.held.len(), Step::new(step, None, era, time))
            }
            Change::Round(round) => self.step_mut(self.held.len() - 1).step.rounds.push(round),
            Change::Revise { at, outline } => {
                self.step_mut(at).step.outline = Some(outline.clone())
            }
            Change::Undo(steps) => self.undo(steps),
            Change::Clear(steps) => drop(self.clear(steps)),
            Change::Inject(note) => {
                if let Some(owner) = note_owner((0..self.held.len()).map(|at| &self.step(at).step))
                {
                    self.step_mut(owner).step.add_note(note, era);
                }
            }
            Change::Fold(block) => self.fold(block, time),
            Change::Unfold(block) => self.unfold(block),
            Change::Lift(at) => self.step_mut(at).block = None,
            Change::Pin(at) => self.step_mut(at).step.is_pinned = true,
            Change::Keep { at, until } => self.step_mut(at).step.keep(until),
            Change::Rewrite(id, summary) => {
                for line in &mut self.lines {
                    if let Line::Fold { block, .. } = line
                        && block.id == id
                    {
                        *block = block.rewritten(summary);
                    }
                }
            }
            Change::Clip { at, keep_bytes } => self.step_mut(at).step.clip(keep_bytes),
            Change::Other(_) => {}
        }
    }
}
