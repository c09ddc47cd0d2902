//! Where in the transcript the steps under each block are.

use std::collections::BTreeMap;

use pleat_engine::journal::{Context, Line, Transcript};
use pleat_engine::{BlockId, Ref};

#[derive(Clone, Copy)]
pub(super) struct End {
    pub line: usize,
    pub name: Ref,
    /// How many folded steps come before it.
    rank: usize,
}

/// The steps under a block, at any depth.
#[derive(Clone, Default)]
pub(super) struct Span {
    /// Never empty. Only another block's steps part two runs, so those of two blocks never overlap.
    pub runs: Vec<[End; 2]>,
    pub steps: usize,
    pub tokens: u32,
}

impl Span {
    pub fn first(&self) -> End {
        self.runs[0][0]
    }

    pub fn last(&self) -> End {
        self.runs[self.runs.len() - 1][1]
    }

    fn add(&mut self, runs: &[[End; 2]], steps: usize, tokens: u32) {
        self.runs.extend(runs);
        self.runs.sort_by_key(|[first, _]| first.rank);
        self.runs.dedup_by(|[next, end], [_, last]| {
            let continues = next.rank == last.rank + 1;
            if continues {
                *last = *end;
            }
            continues
        });
        self.steps += steps;
        self.tokens = self.tokens.saturating_add(tokens);
    }
}

pub(super) fn spans(transcript: &Transcript, context: &Context) -> BTreeMap<BlockId, Span> {
    let mut spans = BTreeMap::<BlockId, Span>::new();
    let lines = transcript.lines().iter().enumerate();
    let folded = lines.filter_map(|(index, line)| match line {
        Line::Step(held) => Some((index, held.block?, &held.step)),
        Line::Fold { .. } => None,
    });
    for (rank, (line, block, step)) in folded.enumerate() {
        let name = step.name;
        let run = [End { line, name, rank }; 2];
        (spans.entry(block).or_default()).add(&[run], 1, step.tokens());
    }
    // A parent has a higher number than its children, so each span is whole when its turn comes.
    for (id, live) in &context.blocks {
        if let (Some(parent), Some(span)) = (live.parent, spans.get(id).cloned()) {
            (spans.entry(parent).or_default()).add(&span.runs, span.steps, span.tokens);
        }
    }
    spans
}
