//! Watches an adapter that is not pleat's own, for one request. The [`referee`] holds it to what a
//! built-in makes of the same bytes, and [`probation`] to what the version before it can do.
//!
//! A [`Guest`] hands each answer to its [`Supervisor`] before the host sees it, so nothing outside this
//! module knows of either. A built-in has none.

mod probation;
mod referee;

use std::sync::Arc;

use bytes::Bytes;

pub use probation::Probation;
pub use referee::Case;

use super::runtime::Code;
use super::{Fault, FaultKind, wit};
use probation::RoundCopy;
use referee::{Objection, Referee};

/// What the instances that serve one request share.
pub struct Supervision {
    pub case: Option<Case>,
    pub probation: Option<Probation>,
}

/// Watches one instance. Each method takes the adapter's answer to the function of that name, and
/// returns what the host may go by.
pub struct Supervisor {
    watched: Arc<Code>,
    supervision: Arc<Supervision>,
    referee: Referee,
    round: RoundCopy,
}

/// What the host had the adapter write for the client.
#[derive(Clone, Copy)]
pub enum Writing<'a> {
    Text(&'a str),
    Keepalive,
    Completion,
    Other,
}

/// A request's body, cut down to its first message.
#[derive(Clone, Default)]
struct Specimen {
    body: Vec<u8>,
    message_end: usize,
}

impl Specimen {
    fn of(body: &[u8], request: &wit::Request) -> Self {
        let end = |message: &wit::Message| message.span.end as usize;
        let [first, last] = [request.messages.first(), request.messages.last()]
            .map(|message| message.map_or(0, end));
        Self {
            body: [&body[..first], &body[last..]].concat(),
            message_end: first,
        }
    }
}

/// Has the referee judge an answer, which stands if there is none.
macro_rules! refereed {
    ($self:ident, $call:expr, $answer:expr, $method:ident($($argument:expr),*)) => {
        match $self.supervision.case.as_ref().filter(|case| case.is_open()) {
            None => Ok($answer),
            Some(case) => match $self.referee.$method(case $(, $argument)*).await {
                Ok(answer) => Ok(answer),
                Err(Objection::Fault(fault)) => Err(fault),
                Err(Objection::Breach(what)) => Err($self.watched.fault($call, case.breach(&what))),
            },
        }
    };
}

impl Supervisor {
    pub fn new(watched: Arc<Code>, supervision: Arc<Supervision>) -> Self {
        Self {
            watched,
            supervision,
            referee: Referee::default(),
            round: RoundCopy::default(),
        }
    }

    pub fn sibling(&self) -> Self {
        Self::new(self.watched.clone(), self.supervision.clone())
    }

    pub fn announce_request(&mut self, body: &Bytes) {
        if let Some(case) = self.supervision.case.as_ref().filter(|case| case.is_open()) {
            self.referee.read_ahead(case, body.clone());
        }
    }

    pub async fn parse_request(
        &mut self,
        body: &[u8],
        answer: Result<wit::Request, String>,
    ) -> Result<Result<wit::Request, String>, Fault> {
        let Ok(request) = answer else {
            return Ok(answer);
        };
        if let Some(probation) = &self.supervision.probation {
            probation.note_request(body, &request);
        }
        refereed!(
            self,
            "parse-request",
            Ok(request),
            parse_request(body, request)
        )
    }

    pub async fn adapt(&mut self, traits: &[String]) -> Result<(), Fault> {
        refereed!(self, "adapt", (), adapt(traits))
    }

    pub async fn build_entries(
        &mut self,
        entries: &[wit::Entry],
        built: Vec<Vec<wit::Piece>>,
    ) -> Result<Vec<Vec<wit::Piece>>, Fault> {
        refereed!(self, "build-entries", built, build_entries(entries, built))
    }

    pub async fn build_request(
        &mut self,
        envelope: &wit::Envelope,
        layout: wit::Layout,
    ) -> Result<wit::Layout, Fault> {
        refereed!(
            self,
            "build-request",
            layout,
            build_request(envelope, layout)
        )
    }

    pub async fn extract_text_triggers(
        &mut self,
        text: &str,
        found: Vec<wit::Trigger>,
    ) -> Result<Vec<wit::Trigger>, Fault> {
        refereed!(self, "extract-text-triggers", found, triggers(text, found))
    }

    pub async fn open_reply(&mut self, streaming: bool) -> Result<(), Fault> {
        self.round.is_streaming = streaming;
        refereed!(self, "reply", (), open_reply(streaming))
    }

    pub async fn begin_round(&mut self, received: &str, sent: String) -> Result<String, Fault> {
        self.round.begin(received);
        refereed!(self, "begin-round", sent, begin_round(received, sent))
    }

    pub async fn parse_stream(
        &mut self,
        bytes: &[u8],
        end: bool,
        answer: Result<wit::Parsed, Fault>,
    ) -> Result<wit::Parsed, Fault> {
        const NAME: &str = "parse-stream";
        if let Some(probation) = &self.supervision.probation
            && self.round.has_stalled(bytes, end, &answer)
            && let Some(regression) = probation.try_response(&self.round, &answer).await
        {
            return Err(self.watched.fault(NAME, FaultKind::Regression(regression)));
        }
        let parsed = answer?;
        refereed!(self, NAME, parsed, parse_stream(bytes, end, parsed))
    }

    pub async fn emit(
        &mut self,
        call: &'static str,
        writing: Writing<'_>,
        bytes: Vec<u8>,
    ) -> Result<Vec<u8>, Fault> {
        refereed!(self, call, bytes, emit(writing, bytes))
    }

    /// The referee's own wording of an error. The adapter's could hold anything.
    pub async fn emit_error(
        &mut self,
        failure: &wit::Failure,
        in_stream: bool,
    ) -> Result<Option<Vec<u8>>, Fault> {
        refereed!(self, "emit-error", None, emit_error(failure, in_stream))
    }
}
