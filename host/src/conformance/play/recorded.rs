//! Connects a turn to recorded responses, with no network and no journal.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use hyper::StatusCode;
use pleat_engine::search::Query;
use pleat_engine::tools::{Archive, ArchiveError, ToolJob, ToolsRan};
use pleat_engine::{Batch, Digest, Plan};
use serde_json::{Value, json};

use super::meaning;
use crate::adapters::wit::{self, Event, Part};
use crate::adapters::{Fault, Guest};
use crate::proxy::driver::Ends;
use crate::proxy::request::Builder;
use crate::proxy::{Burst, Failure, UpstreamResponse};

/// The events of one round, summed up.
#[derive(Default)]
pub struct Heard {
    /// The content type of the client's response.
    pub content_type: String,
    pub text: String,
    pub reasoning: String,
    pub has_content: bool,
    pub usage: Option<wit::Usage>,
    pub round: Option<wit::Round>,
    pub failure: Option<wit::Failure>,
    /// Events that came after `done` or `error`.
    pub late_events: usize,
}

impl Heard {
    pub fn reading(&self) -> Value {
        let ending = match (&self.round, &self.failure) {
            (Some(round), _) => json!(round.stop),
            (None, Some(failure)) => json!({"status": failure.status, "message": failure.message}),
            (None, None) => json!("Cut"),
        };
        json!({
            "text": self.text,
            "reasoning": self.reasoning,
            "parts": self.round.as_ref().map(|round| meaning(&round.parts)),
            "usage": self.usage,
            "ending": ending,
        })
    }

    pub fn note(&mut self, parsed: &wit::Parsed) {
        if let Some(passed) = &parsed.passed {
            self.text += &passed.text;
            self.reasoning += &passed.reasoning;
            self.has_content |= passed.has_content;
        }
        for event in &parsed.events {
            self.late_events += usize::from(self.round.is_some() || self.failure.is_some());
            self.has_content |= match event {
                Event::Text(delta) => !delta.text.is_empty(),
                event => matches!(event, Event::Reasoning(_) | Event::ToolCall(_)),
            };
            match event {
                Event::Text(delta) => self.text += &delta.text,
                Event::Reasoning(delta) => self.reasoning += &delta.text,
                Event::Usage(usage) => self.usage = Some(*usage),
                Event::Done(round) => self.round = Some(round.clone()),
                Event::Error(failure) => self.failure = Some(failure.clone()),
                Event::ToolCall(_) | Event::Opaque(_) | Event::Keepalive => {}
            }
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &wit::ToolCall> {
        self.round
            .iter()
            .flat_map(|round| &round.parts)
            .filter_map(|part| match part {
                Part::Call(call) => Some(call),
                _ => None,
            })
    }

    pub fn output_tokens(&self) -> u32 {
        self.usage.map_or(0, |usage| usage.output_tokens)
    }
}

/// What was sent in each direction.
#[derive(Default)]
pub struct Played {
    pub heard: Vec<Heard>,
    /// To the upstream, in each round.
    pub requests: Vec<Bytes>,
    /// To the client.
    pub sent: Vec<u8>,
}

pub struct Recorded<'a> {
    pub guest: Guest,
    pub builder: Builder,
    pub responses: VecDeque<&'a UpstreamResponse>,
    /// One of pleat's tools. The calls of every round but the last are renamed to it, which hides the round.
    pub hiding_tool: String,
    pub own_tools: Vec<String>,
    pub allows_passing: bool,
    /// The protocol takes no tool of pleat's, so a command at the end of its text hides a round.
    pub hides_in_text: bool,
    pub chunks: VecDeque<Bytes>,
    pub played: Played,
}

impl Ends for Recorded<'_> {
    fn guest(&mut self) -> &mut Guest {
        &mut self.guest
    }

    async fn send(&mut self, plan: Plan, _: Vec<String>) -> Result<Result<(), Failure>, Failure> {
        let response = self.responses.pop_front();
        let response =
            response.ok_or(Failure::new(StatusCode::BAD_GATEWAY, "no response is left"))?;
        let built = self.builder.build(&mut self.guest, plan).await?;
        let original = || self.builder.original().clone();
        self.played
            .requests
            .push(built.map_or_else(original, |built| built.into_bytes()));
        self.played.heard.push(Heard {
            content_type: self.guest.begin_round(&response.content_type).await?,
            ..Heard::default()
        });
        self.chunks = response.chunks.clone().into();
        Ok(Ok(()))
    }

    async fn read(&mut self) -> Result<Result<Burst, Failure>, Failure> {
        let chunk = self.chunks.pop_front();
        Ok(Ok(Burst {
            is_last: chunk.is_none(),
            bytes: chunk.unwrap_or_default(),
        }))
    }

    async fn parse(
        &mut self,
        bytes: &Bytes,
        is_last: bool,
        may_pass: bool,
    ) -> Result<wit::Parsed, Fault> {
        let is_hidden = !self.responses.is_empty();
        // A call that the adapter had passed on could not be taken out of the round.
        let may_pass = may_pass && self.allows_passing && !(is_hidden && self.hides_in_text);
        let mut parsed = self.guest.parse_stream(bytes, is_last, may_pass).await?;
        if let Some(heard) = self.played.heard.last_mut() {
            heard.note(&parsed);
        }
        if is_hidden && self.hides_in_text {
            end_in_command(&mut parsed.events);
            return Ok(parsed);
        }
        let hiding_tool = is_hidden.then_some(&*self.hiding_tool);
        for event in &mut parsed.events {
            recast(event, hiding_tool, &self.own_tools);
        }
        Ok(parsed)
    }

    fn write(&mut self, bytes: Vec<u8>, _: &str, _: &str) -> Result<(), Fault> {
        self.played.sent.extend(bytes);
        self.guest.check_output("reply", self.played.sent.len())
    }

    async fn run_tools(&mut self, job: Box<ToolJob>) -> Result<ToolsRan, Failure> {
        // A streaming client gets one of these whenever a tool is slow.
        let keepalive = self.guest.emit_keepalive().await?;
        self.write(keepalive, "", "")?;
        Ok(job.run(&NoArchive)?)
    }

    async fn store(&mut self, _: Batch) -> Result<(), Failure> {
        Ok(())
    }

    async fn wait(&mut self, _: Duration) -> Result<(), Failure> {
        Ok(())
    }
}

/// Makes the round's calls ones to `hiding_tool`, or else to a client's tool. Frames stay as they are.
fn recast(event: &mut Event, hiding_tool: Option<&str>, own_tools: &[String]) {
    let rename = |name: &mut String| {
        if let Some(new) = hiding_tool.or(own_tools.contains(name).then_some(super::TOOL)) {
            *name = new.into();
        }
    };
    match event {
        Event::ToolCall(delta) => rename(&mut delta.name),
        Event::Done(round) => {
            if hiding_tool.is_some() {
                round.stop = wit::Stop::Finished;
                if !round.parts.iter().any(|part| matches!(part, Part::Call(_))) {
                    round.parts.push(Part::Call(wit::ToolCall {
                        id: "kitcall01".into(),
                        name: String::new(),
                        arguments: "{}".into(),
                    }));
                }
            }
            for part in &mut round.parts {
                if let Part::Call(call) = part {
                    rename(&mut call.name);
                }
            }
        }
        _ => {}
    }
}

/// Puts a command in place of the round's calls.
fn end_in_command(events: &mut Vec<Event>) {
    events.retain(|event| !matches!(event, Event::ToolCall(_)));
    let Some(Event::Done(round)) = events.last_mut() else {
        return;
    };
    round.stop = wit::Stop::Finished;
    round.parts.retain(|part| !matches!(part, Part::Call(_)));
    let command = wit::Delta {
        text: "\n<acp_status>{}</acp_status>".into(),
        frame: Vec::new(),
    };
    events.insert(events.len() - 1, Event::Text(command));
}

struct NoArchive;

impl Archive for NoArchive {
    fn parts(&self, _: &[Digest]) -> Result<Vec<pleat_engine::Part>, ArchiveError> {
        Ok(Vec::new())
    }

    fn search(&self, _: &[Digest], _: &Query, _: usize) -> Result<Vec<Digest>, ArchiveError> {
        Ok(Vec::new())
    }
}
