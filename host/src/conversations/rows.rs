//! Which steps and blocks each view lists, and in what order.

use std::collections::{BTreeSet, HashSet};

use pleat_engine::journal::{Block, Item, Line, Step};
use pleat_engine::{BlockId, Target};

use super::{Error, Reader};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// Every step, and each fold where it happened.
    Transcript,
    /// The transcript with each folded span closed; or what one block holds, closed likewise.
    Folded(Option<BlockId>),
    /// What the model sees now.
    Live,
}

/// The blocks of the folded view that are followed by what they hold.
#[derive(Clone, Debug, Default)]
pub struct Opened {
    pub named: Vec<BlockId>,
    /// So are all that were made after this one, so that a fold hides nothing that is being read.
    pub after: Option<BlockId>,
}

pub(super) enum Row<'a> {
    Step {
        step: &'a Step,
        block: Option<BlockId>,
        cleared: bool,
    },
    Block {
        block: &'a Block,
        time: u64,
    },
}

impl Row<'_> {
    pub fn target(&self) -> Target {
        match self {
            Self::Step { step, .. } => Target::Step(step.name),
            Self::Block { block, .. } => Target::Block(block.id),
        }
    }
}

impl<'a> From<&'a Line> for Row<'a> {
    fn from(line: &'a Line) -> Self {
        match line {
            Line::Step(held) => Self::Step {
                step: &held.step,
                block: held.block,
                cleared: held.cleared,
            },
            Line::Fold { block, time } => Self::Block { block, time: *time },
        }
    }
}

impl Reader<'_> {
    /// Those that `opened` names, and those over `shown`.
    pub(super) fn open_blocks(&self, opened: &Opened, shown: Option<Target>) -> BTreeSet<BlockId> {
        let is_open = |id: &BlockId| {
            opened.named.contains(id) || opened.after.is_some_and(|after| *id > after)
        };
        let open = self.context.blocks.keys().copied().filter(is_open);
        let over = shown.into_iter().flat_map(|it| self.blocks_over(it));
        open.chain(over).collect()
    }

    /// The lowest first.
    pub(super) fn blocks_over(&self, target: Target) -> impl Iterator<Item = BlockId> {
        let parent = |id: &BlockId| self.context.blocks.get(id)?.parent;
        let lowest = match target {
            Target::Block(id) => parent(&id),
            Target::Step(name) => {
                (self.context.position(name)).and_then(|at| self.context.slots[at].block)
            }
        };
        std::iter::successors(lowest, parent)
    }

    pub(super) fn rows(&self, view: View, open: &BTreeSet<BlockId>) -> Result<Vec<Row<'_>>, Error> {
        Ok(match view {
            View::Transcript => self.transcript.lines().iter().map(Row::from).collect(),
            View::Folded(Some(block)) if !self.transcript.holds(block) => {
                return Err(Error::Missing(Target::Block(block)));
            }
            View::Folded(within) => self.outline(within, open),
            View::Live => {
                let row = |item| match item {
                    Item::Step(at) => Row::Step {
                        step: &self.context.slots[at].step,
                        block: None,
                        cleared: false,
                    },
                    Item::Recap(id) => self.block_row(id),
                };
                self.context.items().into_iter().map(row).collect()
            }
        })
    }

    /// Steps keep the order in which they were said, whatever is open. A block stands before its first.
    fn outline(&self, within: Option<BlockId>, open: &BTreeSet<BlockId>) -> Vec<Row<'_>> {
        let mut shown = HashSet::from([within]);
        let mut rows = Vec::new();
        // A parent has a higher number than its children.
        for (&id, span) in self.spans.iter().rev() {
            if shown.contains(&self.context.blocks[&id].parent) {
                rows.push((span.first().line, self.block_row(id)));
                shown.extend(open.contains(&id).then_some(Some(id)));
            }
        }
        let lines = self.transcript.lines().iter().enumerate();
        let steps = lines
            .filter(|(_, line)| matches!(line, Line::Step(held) if shown.contains(&held.block)));
        rows.extend(steps.map(|(index, line)| (index, Row::from(line))));
        rows.sort_by_key(|(line, _)| *line);
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn block_row(&self, id: BlockId) -> Row<'_> {
        let live = &self.context.blocks[&id];
        Row::Block {
            block: &live.block,
            time: live.time,
        }
    }
}
