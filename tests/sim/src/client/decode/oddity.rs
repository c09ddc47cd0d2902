//! The ways in which real servers stray from a protocol's standard form.
//!
//! Each would also be a sign of a proxy's mistake, so the client takes only those that it is told to.

use std::collections::BTreeSet;

use super::Check;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Oddity {
    /// `[DONE]` ends a stream that is not Chat's, as on OpenRouter.
    StrayDone,
    /// A line is no field of an event stream, and is ignored.
    StrayLine,
    /// Events lack their `event:` line.
    UnnamedEvents,
    /// No blank line follows the last event.
    UnterminatedEvent,
    /// An id differs from event to event, as on Azure, Perplexity and Copilot.
    ChangingIds,
    /// The stop reason ends the turn despite a call.
    StopDespiteCalls,
    /// Anthropic: `message_start` holds the whole message, as in programmatic tool calling.
    WholeMessageAtStart,
    /// Chat: an empty delta follows the finish reason, as on OpenRouter.
    RepeatedFinish,
    /// Chat: there are choices beyond the first, which is the one that is read.
    SeveralChoices,
    NoCallIndex,
    /// Chat: a call's id and name come again with its arguments.
    RepeatedCallName,
    NoFinishReason,
    NoRole,
    /// Chat: the stream ends after its finish reason, without `[DONE]`, as on Perplexity.
    NoDone,
    /// Responses: the last event's `output` is empty, as with a ChatGPT login.
    EmptyFinalOutput,
    NoSequenceNumbers,
    /// Responses: a call's arguments come only in its closing events.
    NoArgumentDeltas,
    /// Gemini: chunks follow a finish reason, as they do around code execution.
    EarlyFinish,
    /// Gemini: a call's arguments come piece by piece, in `partialArgs`.
    PartialArguments,
}

impl Oddity {
    pub const ALL: [Self; 19] = [
        Self::StrayDone,
        Self::StrayLine,
        Self::UnnamedEvents,
        Self::UnterminatedEvent,
        Self::ChangingIds,
        Self::StopDespiteCalls,
        Self::WholeMessageAtStart,
        Self::RepeatedFinish,
        Self::SeveralChoices,
        Self::NoCallIndex,
        Self::RepeatedCallName,
        Self::NoFinishReason,
        Self::NoRole,
        Self::NoDone,
        Self::EmptyFinalOutput,
        Self::NoSequenceNumbers,
        Self::NoArgumentDeltas,
        Self::EarlyFinish,
        Self::PartialArguments,
    ];
}

/// The oddities that a response may have, and those that it has shown.
#[derive(Default)]
pub(super) struct Leeway {
    pub tolerated: Vec<Oddity>,
    pub seen: BTreeSet<Oddity>,
}

impl Leeway {
    /// Notes the oddity, and says whether it is tolerated.
    pub fn takes(&mut self, oddity: Oddity) -> bool {
        self.seen.insert(oddity);
        self.tolerated.contains(&oddity)
    }

    pub fn allow(&mut self, oddity: Oddity, reason: impl Into<String>) -> Check {
        if self.takes(oddity) {
            Ok(())
        } else {
            Err(reason.into())
        }
    }
}
