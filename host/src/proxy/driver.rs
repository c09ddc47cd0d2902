//! Carries out a turn's actions through an adapter. The proxy, the kit and shadows all run this loop,
//! and differ only in what lies at its two [`Ends`].

use std::time::Duration;

use bytes::Bytes;
use hyper::StatusCode;
use pleat_engine::bill::Bill;
use pleat_engine::tools::{ToolJob, ToolsRan};
use pleat_engine::{Action, Batch, Cause, End, Input, Lesson, Piece, Plan, Refused, Setback, Turn};

use super::response::Burst;
use super::{Failure, convert};
use crate::adapters::{Fault, Guest, wit};

/// The upstream, the client and the journal. An outer error ends the request; an inner one is the
/// upstream's, and the turn decides what follows it.
pub trait Ends {
    fn guest(&mut self) -> &mut Guest;

    /// Builds and sends a request. If it is accepted and will be read, begins a round in the guest.
    async fn send(
        &mut self,
        plan: Plan,
        own_tools: Vec<String>,
    ) -> Result<Result<(), Failure>, Failure>;

    async fn read(&mut self) -> Result<Result<Burst, Failure>, Failure>;

    async fn parse(
        &mut self,
        bytes: &Bytes,
        is_last: bool,
        may_pass: bool,
    ) -> Result<wit::Parsed, Fault> {
        self.guest().parse_stream(bytes, is_last, may_pass).await
    }

    /// Sends the client `bytes`, which show this text and reasoning.
    fn write(&mut self, bytes: Vec<u8>, text: &str, reasoning: &str) -> Result<(), Fault>;

    async fn run_tools(&mut self, job: Box<ToolJob>) -> Result<ToolsRan, Failure>;

    async fn store(&mut self, batch: Batch) -> Result<(), Failure>;

    async fn wait(&mut self, duration: Duration) -> Result<(), Failure>;

    fn learn(&mut self, _: Lesson, _: Refused) {}

    /// Told the bill so far after each round, since the turn may fail or be abandoned at any time.
    fn note_spent(&mut self, _: Bill) {}
}

/// Returns what the adapter needs to end the response, or none if the last one is to be relayed.
pub async fn drive(
    turn: &mut Turn,
    ends: &mut impl Ends,
) -> Result<Option<wit::Completion>, Failure> {
    let (mut last_failure, mut rounds) = (None, 0);
    loop {
        if turn.rounds_ended() > rounds {
            rounds = turn.rounds_ended();
            ends.note_spent(turn.bill());
        }
        let upstream = match turn.poll() {
            Action::Send(plan) => {
                let sent = ends.send(plan, turn.own_tools()).await?;
                sent.map(|()| turn.handle(Input::Accepted))
            }
            Action::Read { may_pass } => read(turn, ends, may_pass).await?,
            Action::Emit(piece) => Ok(emit(ends, piece).await?),
            Action::ReadCommands(text) => {
                let triggers = ends.guest().extract_text_triggers(&text).await?;
                let commands = triggers.into_iter().map(|it| (it.name, it.arguments));
                turn.handle(Input::Commands(commands.collect()));
                continue;
            }
            Action::RunTools(job) => {
                turn.handle(Input::ToolsRan(ends.run_tools(job).await?));
                continue;
            }
            Action::Store(batch) => Ok(ends.store(batch).await?),
            Action::Learn(lesson, refused) => {
                ends.learn(lesson, refused);
                continue;
            }
            Action::Wait(duration) => Ok(ends.wait(duration).await?),
            Action::End(End::Complete {
                earlier_output_tokens,
            }) => {
                return Ok(Some(wit::Completion {
                    earlier_output_tokens,
                }));
            }
            Action::End(End::Relay) => return Ok(None),
            Action::End(End::Fail) => {
                return Err(last_failure.expect("a turn fails only after a failure"));
            }
        };
        if let Err(failure) = upstream {
            turn.handle(Input::Failed(setback(ends.guest(), &failure).await));
            last_failure = Some(failure);
        }
    }
}

async fn read(
    turn: &mut Turn,
    ends: &mut impl Ends,
    may_pass: bool,
) -> Result<Result<(), Failure>, Failure> {
    let Burst { bytes, is_last } = match ends.read().await? {
        Ok(burst) => burst,
        Err(failure) => return Ok(Err(failure)),
    };
    let wit::Parsed { passed, events } = ends.parse(&bytes, is_last, may_pass).await?;
    if let Some(wit::Passed {
        bytes,
        text,
        reasoning,
        has_content,
    }) = passed
    {
        ends.write(bytes, &text, &reasoning)?;
        turn.handle(Input::Passed { text, has_content });
    }
    for event in events {
        let is_done = matches!(event, wit::Event::Done(_));
        match convert::input(event) {
            Ok(input) => turn.handle(input),
            Err(error) => return Ok(Err(Failure::of_upstream(error))),
        }
        if is_done {
            return Ok(Ok(()));
        }
    }
    let cut = "the upstream's response ended before it was complete";
    Ok(if is_last {
        Err(Failure::new(StatusCode::BAD_GATEWAY, cut))
    } else {
        Ok(())
    })
}

async fn emit(ends: &mut impl Ends, piece: Piece) -> Result<(), Fault> {
    let guest = ends.guest();
    let bytes = match piece {
        Piece::Text { text, frame } => {
            let delta = wit::Delta { text, frame };
            let bytes = guest.emit_text(&delta).await?;
            return ends.write(bytes, &delta.text, "");
        }
        Piece::Reasoning { text, frame } => {
            let delta = wit::Delta { text, frame };
            let bytes = guest.emit_reasoning(&delta).await?;
            return ends.write(bytes, "", &delta.text);
        }
        Piece::Call { name, frame } => guest.emit_tool_call(&wit::CallDelta { name, frame }).await,
        Piece::Opaque(frame) => guest.emit_opaque(&frame).await,
        Piece::Keepalive => guest.emit_keepalive().await,
        Piece::Marker(line) => guest.emit_marker(&line).await,
    };
    ends.write(bytes?, "", "")
}

async fn setback(guest: &mut Guest, failure: &Failure) -> Setback {
    let class = match &failure.upstream {
        Some(error) => guest.classify_error(error.status, &error.upstream).await,
        // The upstream did not word it itself, as with a lost connection.
        None => Ok(wit::ErrorClass::Retryable),
    };
    Setback {
        status: (failure.upstream.as_ref()).map_or(failure.status.as_u16(), |error| error.status),
        words: failure.words(),
        cause: match class {
            Ok(wit::ErrorClass::Overflow(window)) => Cause::Overflow(window),
            Ok(wit::ErrorClass::StaleReasoning) => Cause::StaleReasoning,
            Ok(wit::ErrorClass::Retryable) => Cause::Transient,
            Ok(wit::ErrorClass::Fatal) | Err(_) => Cause::Other,
        },
        retry_after: failure.retry_after(),
    }
}
