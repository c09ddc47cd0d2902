//! The response half of a play: upstream bytes to events, and those to the client's bytes.

use serde_json::{Value, json};

use super::{MARKER, meaning};
use crate::adapters::wit::{self, Event, Part};
use crate::adapters::{Fault, Guest};
use crate::proxy::UpstreamResponse;

/// The events of one round, summed up.
#[derive(Default)]
pub struct Heard {
    /// Of what the client is sent.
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

/// One response to the client, in the making.
pub struct Replay {
    pub guest: Guest,
    pub sent: Vec<u8>,
    /// Lets the adapter emit events by itself.
    pub may_pass: bool,
    output_tokens: Vec<u32>,
}

impl Replay {
    pub fn new(guest: Guest) -> Self {
        Self {
            guest,
            sent: Vec::new(),
            may_pass: false,
            output_tokens: Vec::new(),
        }
    }

    pub async fn round(
        &mut self,
        response: &UpstreamResponse,
        shows_calls: bool,
    ) -> Result<Heard, Fault> {
        let content_type = self.guest.begin_round(&response.content_type).await?;
        let mut heard = Heard {
            content_type,
            ..Heard::default()
        };
        let chunks = response.chunks.iter().map(|chunk| (&chunk[..], false));
        for (bytes, end) in chunks.chain([(&[][..], true)]).collect::<Vec<_>>() {
            let parsed = self.guest.parse_stream(bytes, end, self.may_pass).await?;
            if let Some(passed) = parsed.passed {
                heard.text += &passed.text;
                heard.reasoning += &passed.reasoning;
                heard.has_content |= passed.has_content;
                self.sent.extend(passed.bytes);
                self.check_size(&heard)?;
            }
            for event in parsed.events {
                heard.late_events += usize::from(heard.round.is_some() || heard.failure.is_some());
                self.pass_on(event, shows_calls, &mut heard).await?;
            }
        }
        self.output_tokens.push(heard.output_tokens());
        Ok(heard)
    }

    async fn pass_on(
        &mut self,
        event: Event,
        shows_calls: bool,
        heard: &mut Heard,
    ) -> Result<(), Fault> {
        let guest = &mut self.guest;
        heard.has_content |= match &event {
            Event::Text(delta) => !delta.text.is_empty(),
            event => matches!(event, Event::Reasoning(_) | Event::ToolCall(_)),
        };
        match event {
            Event::Text(delta) => {
                heard.text += &delta.text;
                self.sent.extend(guest.emit_text(&delta).await?);
            }
            Event::Reasoning(delta) => {
                heard.reasoning += &delta.text;
                self.sent.extend(guest.emit_reasoning(&delta).await?);
            }
            Event::ToolCall(delta) if shows_calls => {
                self.sent.extend(guest.emit_tool_call(&delta).await?)
            }
            Event::ToolCall(_) => {}
            Event::Opaque(frame) => self.sent.extend(guest.emit_opaque(&frame).await?),
            Event::Keepalive => self.sent.extend(guest.emit_keepalive().await?),
            Event::Usage(usage) => heard.usage = Some(usage),
            Event::Done(round) => heard.round = Some(round),
            Event::Error(failure) => heard.failure = Some(failure),
        }
        self.check_size(heard)
    }

    fn check_size(&self, heard: &Heard) -> Result<(), Fault> {
        let bytes = self.sent.len() + heard.text.len() + heard.reasoning.len();
        self.guest.check_output("reply", bytes)
    }

    /// What a client gets between two rounds.
    pub async fn pause(&mut self) -> Result<(), Fault> {
        self.sent.extend(self.guest.emit_marker(MARKER).await?);
        self.sent.extend(self.guest.emit_keepalive().await?);
        Ok(())
    }

    pub async fn complete(&mut self) -> Result<(), Fault> {
        let earlier = self.output_tokens.iter().rev().skip(1);
        let earlier_output_tokens = earlier.fold(0, |sum: u32, tokens| sum.saturating_add(*tokens));
        self.sent.extend(
            self.guest
                .emit_completion(wit::Completion {
                    earlier_output_tokens,
                })
                .await?,
        );
        Ok(())
    }
}
