//! Which steps and blocks each view lists, and in what order.

use std::collections::BTreeMap;

use pleat_engine::journal::{Block, Context, Item, Line, Step, Transcript};
use pleat_engine::{BlockId, Digest, Ref, Target};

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

    pub fn parts(&self) -> Vec<Digest> {
        match self {
            Self::Step { step, .. } => step.parts(),
            Self::Block { .. } => Vec::new(),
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

/// The steps under a block, at any depth. Each end is a line of the transcript and its ref.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first: (usize, Ref),
    pub last: (usize, Ref),
    pub steps: usize,
    pub tokens: u32,
}

pub(super) fn spans(transcript: &Transcript, context: &Context) -> BTreeMap<BlockId, Span> {
    fn widen(spans: &mut BTreeMap<BlockId, Span>, block: BlockId, more: Span) {
        let join = |span: &mut Span| {
            span.first = span.first.min(more.first);
            span.last = span.last.max(more.last);
            span.steps += more.steps;
            span.tokens = span.tokens.saturating_add(more.tokens);
        };
        spans.entry(block).and_modify(join).or_insert(more);
    }
    let mut spans = BTreeMap::new();
    for (index, line) in transcript.lines().iter().enumerate() {
        if let Line::Step(held) = line
            && let Some(block) = held.block
        {
            let place = (index, held.step.name);
            let span = Span {
                first: place,
                last: place,
                steps: 1,
                tokens: held.step.tokens(),
            };
            widen(&mut spans, block, span);
        }
    }
    // A parent has a higher number than its children, so each span is whole when its turn comes.
    for (id, live) in &context.blocks {
        if let (Some(parent), Some(&span)) = (live.parent, spans.get(id)) {
            widen(&mut spans, parent, span);
        }
    }
    spans
}

impl Reader<'_> {
    pub(super) fn rows(&self, view: View) -> Result<Vec<Row<'_>>, Error> {
        Ok(match view {
            View::Transcript => self.transcript.lines().iter().map(Row::from).collect(),
            View::Folded(Some(block)) if !self.transcript.holds(block) => {
                return Err(Error::Missing(Target::Block(block)));
            }
            View::Folded(within) => self.directly_within(within),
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

    fn directly_within(&self, within: Option<BlockId>) -> Vec<Row<'_>> {
        let lines = self.transcript.lines().iter().enumerate();
        let steps = lines
            .filter(|(_, line)| matches!(line, Line::Step(held) if held.block == within))
            .map(|(index, line)| (index, Row::from(line)));
        let blocks = self
            .spans
            .iter()
            .filter(|(id, _)| self.context.blocks[id].parent == within)
            .map(|(&id, span)| (span.first.0, self.block_row(id)));
        let mut rows: Vec<_> = steps.chain(blocks).collect();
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
