//! The state machine. It alone decides what becomes of a round that was left open, and of messages
//! that arrive while one is; a sink only ever sees whole rounds.

use std::ops::Range;
use std::sync::Arc;

use super::{Answer, Block, Ending, Event, Note, Outline, Replay};
use crate::tools::Tool;
use crate::{BlockId, Digest, Ref, ToolCall};

/// How many folds and breaks came before something. Comparing eras shows which notes, calls and
/// reasoning are out of date, so a fold or a break never has to rewrite them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Era {
    pub folds: u32,
    pub breaks: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// None for the client's tools, whose results are the client's to give.
    pub tool: Option<Tool>,
    pub call: ToolCall,
    /// None for pleat's tools only if the round ended without running the call.
    pub answer: Option<Answer>,
}

/// One upstream response.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub era: Era,
    pub parts: Vec<Digest>,
    pub tokens: u32,
    pub exchanges: Vec<Exchange>,
    /// None if the round was interrupted.
    pub ending: Option<Ending>,
}

impl Round {
    pub fn replay(&self) -> Option<&Replay> {
        self.ending.as_ref()?.replay.as_ref()
    }

    pub(super) fn text_bytes(&self) -> usize {
        let results = self
            .exchanges
            .iter()
            .filter_map(|exchange| exchange.answer.as_ref())
            .map(|answer| &answer.result);
        let results = results.map(|result| {
            result.text.len()
                + result
                    .images
                    .iter()
                    .map(|image| image.data.len())
                    .sum::<usize>()
        });
        results.sum::<usize>() + self.replay().map_or(0, |replay| 2 * replay.message.len())
    }

    pub(crate) fn client_calls(&self) -> u32 {
        self.exchanges
            .iter()
            .filter(|exchange| exchange.tool.is_none())
            .count() as u32
    }
}

/// What the reducer tells a sink. Positions are always within the history.
pub enum Change<'a> {
    Insert {
        at: usize,
        step: Ref,
        outline: &'a Arc<Outline>,
    },
    /// A reply with no rounds yet joins the end of the history.
    Reply {
        step: Ref,
    },
    /// A round joins the reply at the end of the history.
    Round(Arc<Round>),
    Revise {
        at: usize,
        outline: &'a Arc<Outline>,
    },
    Undo(Range<usize>),
    Clear(Range<usize>),
    /// Adds a note to the last step. Never comes for an empty history.
    Inject(&'a Note),
    Fold(&'a Arc<Block>),
    Unfold(BlockId),
    Lift(usize),
    Pin(usize),
    Keep {
        at: usize,
        until: u32,
    },
    Rewrite(BlockId, &'a Arc<str>),
    Clip {
        at: usize,
        keep_bytes: u32,
    },
    /// An event that changes no step's place.
    Other(&'a Event),
}

pub trait Sink {
    /// How many steps the history has, folded or not.
    fn steps(&self) -> usize;

    /// `era` counts this change too. `time` is in milliseconds since 1970.
    fn apply(&mut self, change: Change, era: Era, time: u64);
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reducer<S> {
    sink: S,
    era: Era,
    open: Option<(Ref, Round)>,
    /// The reply at the end of the history, while more rounds can join it.
    replying: Option<Ref>,
    deferred: Vec<(Event, u64)>,
}

impl<S: Sink> Reducer<S> {
    pub fn sink(&self) -> &S {
        &self.sink
    }

    /// Closes any open round, and returns the sink.
    pub fn finish(mut self, time: u64) -> S {
        self.settle(time);
        self.sink
    }

    pub fn apply(&mut self, event: &Event, time: u64) {
        match (event, &mut self.open) {
            (Event::Content { part, tokens }, Some((_, round))) => {
                round.parts.push(*part);
                round.tokens += tokens;
            }
            (Event::ToolCall { tool, call }, Some((_, round))) => {
                round.exchanges.push(Exchange {
                    tool: *tool,
                    call: call.clone(),
                    answer: None,
                });
            }
            (Event::ToolResult { call, answer }, Some((_, round))) => {
                if let Some(exchange) = round.exchanges.get_mut(*call as usize) {
                    exchange.answer = Some(answer.clone());
                }
            }
            (Event::RoundEnd(ending), Some((_, round))) => {
                round.ending = Some(ending.clone());
                self.settle(time);
            }
            // An earlier event has already closed this round.
            (
                Event::Content { .. }
                | Event::ToolCall { .. }
                | Event::ToolResult { .. }
                | Event::RoundEnd(_),
                None,
            ) => {}
            // Nothing may come between a call and its result.
            (Event::Message { at: None, .. } | Event::Injection(_), Some((_, round)))
                if !round.exchanges.is_empty() =>
            {
                self.deferred.push((event.clone(), time));
            }
            _ => {
                self.settle(time);
                self.apply_between_rounds(event, time);
            }
        }
    }

    fn apply_between_rounds(&mut self, event: &Event, time: u64) {
        let len = self.sink.steps();
        let within = |steps: &Range<u32>| {
            (steps.start.min(steps.end) as usize).min(len)..(steps.end as usize).min(len)
        };
        let change = match event {
            Event::RoundBegin { step } => {
                let round = Round {
                    era: self.era,
                    ..Round::default()
                };
                self.open = Some((*step, round));
                return;
            }
            Event::Message { step, at, outline } => Change::Insert {
                at: at.map_or(len, |at| len.min(at as usize)),
                step: *step,
                outline,
            },
            Event::Revision { at, outline } if (*at as usize) < len => Change::Revise {
                at: *at as usize,
                outline,
            },
            Event::Undo { steps } => Change::Undo(within(steps)),
            Event::Clear { steps } => Change::Clear(within(steps)),
            Event::Injection(note) if len > 0 => Change::Inject(note),
            Event::Lift { at } if (*at as usize) < len => Change::Lift(*at as usize),
            Event::Pin { at } if (*at as usize) < len => Change::Pin(*at as usize),
            Event::Keep { at, until } if (*at as usize) < len => Change::Keep {
                at: *at as usize,
                until: *until,
            },
            Event::Clip { at, keep_bytes } if (*at as usize) < len => Change::Clip {
                at: *at as usize,
                keep_bytes: *keep_bytes,
            },
            // Counts as a fold, to hide the `compress` call, in which the model could still read the
            // summary.
            Event::Unfold { block } => {
                self.era.folds += 1;
                Change::Unfold(*block)
            }
            // Likewise.
            Event::Rewrite { block, summary } => {
                self.era.folds += 1;
                Change::Rewrite(*block, summary)
            }
            Event::Compaction(block) => {
                self.era.folds += 1;
                Change::Fold(block)
            }
            Event::Break { .. } => {
                self.era.breaks += 1;
                Change::Other(event)
            }
            _ => Change::Other(event),
        };
        if matches!(
            change,
            Change::Insert { .. } | Change::Revise { .. } | Change::Undo(_) | Change::Clear(_)
        ) {
            self.replying = None;
        }
        self.sink.apply(change, self.era, time);
    }

    /// Closes the open round. pleat's unanswered calls get an error, and a round with no output is
    /// dropped.
    fn settle(&mut self, time: u64) {
        let Some((step, mut round)) = self.open.take() else {
            return;
        };
        if round.ending.is_none() {
            for exchange in round
                .exchanges
                .iter_mut()
                .filter(|exchange| exchange.tool.is_some())
            {
                exchange
                    .answer
                    .get_or_insert_with(|| interrupted(&exchange.call));
            }
        }
        if round.ending.is_some() || !round.parts.is_empty() || !round.exchanges.is_empty() {
            if self.replying.replace(step) != Some(step) {
                self.sink.apply(Change::Reply { step }, round.era, time);
            }
            self.sink
                .apply(Change::Round(Arc::new(round)), self.era, time);
        }
        for (event, time) in std::mem::take(&mut self.deferred) {
            self.apply_between_rounds(&event, time);
        }
    }
}

fn interrupted(call: &ToolCall) -> Answer {
    let result = call.failure("Interrupted before it ran.");
    Answer { result, page: None }
}
