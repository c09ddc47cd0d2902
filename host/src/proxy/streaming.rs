//! One round's response: each event goes to the client as it arrives, but for pleat's own.

use hyper::body::Incoming;
use hyper::{Response, StatusCode};
use pleat_engine::tokens::Usage;
use pleat_engine::tools::Tool;
use pleat_engine::{RoundOutput, TextFilter, Turn};

use super::bursts::{Burst, Bursts};
use super::client::Client;
use super::{Failure, convert};
use crate::adapters::wit;
use crate::http::body;
use crate::journal::Recording;

pub enum End {
    Done(RoundOutput),
    /// The round can be tried again only if the client has seen none of its content.
    Failed {
        failure: Failure,
        has_shown_content: bool,
    },
}

struct Relay<'a, 'c> {
    client: &'a mut Client<'c>,
    turn: &'a mut Turn,
    recording: &'a mut Recording,
    filter: TextFilter,
    usage: Usage,
    has_shown_content: bool,
}

pub async fn relay_round(
    client: &mut Client<'_>,
    turn: &mut Turn,
    recording: &mut Recording,
    response: Response<Incoming>,
    most_bytes: usize,
) -> Result<End, Failure> {
    let (head, body) = response.into_parts();
    let unknown_encoding = |_| {
        Failure::new(
            StatusCode::BAD_GATEWAY,
            "the upstream's response has an unknown content encoding",
        )
    };
    let body = body::decoded(&head.headers, body::incoming(body)).map_err(unknown_encoding)?;
    let mut bursts = Bursts::new(body, most_bytes);
    client.tap().response(head.status, &head.headers);
    client.begin_round(head.headers, &turn.own_tools()).await?;
    recording.accept();

    let mut relay = Relay {
        filter: turn.text_filter(),
        client,
        turn,
        recording,
        usage: Usage::default(),
        has_shown_content: false,
    };
    loop {
        let Burst { bytes, is_last } = match relay.client.wait(bursts.next()).await? {
            Ok(burst) => burst,
            Err(error) => {
                return Ok(relay.cut(format_args!("the upstream's response broke off: {error}")));
            }
        };
        relay.client.tap().chunk(&bytes);
        let may_pass = relay.filter.is_clear() && !relay.turn.has_announcement();
        let guest = relay.client.guest();
        let wit::Parsed { passed, events } = guest.parse_stream(&bytes, is_last, may_pass).await?;
        if let Some(passed) = passed {
            relay.take_passed(passed);
        }
        for event in events {
            if let Some(end) = relay.pass_on(event).await? {
                if !is_last {
                    bursts.drain();
                }
                return Ok(end);
            }
        }
        if is_last {
            return Ok(relay.cut("the upstream's response ended before it was complete"));
        }
        if !relay.recording.has_queued_request() {
            // People can follow the reply from here on. The client gets its first bytes before that.
            relay.client.wait(tokio::task::yield_now()).await?;
            relay.recording.queue_request();
        }
    }
}

impl Relay<'_, '_> {
    fn cut(&self, cause: impl std::fmt::Display) -> End {
        End::Failed {
            failure: Failure::new(StatusCode::BAD_GATEWAY, cause),
            has_shown_content: self.has_shown_content,
        }
    }

    fn take_passed(&mut self, passed: wit::Passed) {
        self.has_shown_content |= passed.has_content;
        self.recording.add_reasoning(&passed.reasoning);
        self.recording.add_text(&self.filter.push(passed.text));
        self.client.push(passed.bytes);
    }

    async fn pass_on(&mut self, event: wit::Event) -> Result<Option<End>, Failure> {
        let emitted = match event {
            wit::Event::Text(delta) => {
                let text = self.filter.push(delta.text);
                return self
                    .send_text(wit::Delta {
                        text,
                        frame: delta.frame,
                    })
                    .await
                    .map(|()| None);
            }
            wit::Event::Reasoning(delta) => {
                self.pause_text().await?;
                // A marker waits: it would split the reasoning from its signature.
                self.has_shown_content = true;
                self.recording.add_reasoning(&delta.text);
                self.client.guest().emit_reasoning(&delta).await?
            }
            wit::Event::ToolCall(delta) if self.turn.owns(&delta.name) => return Ok(None),
            wit::Event::ToolCall(delta) => {
                let text = self.filter.release();
                self.send_loose_text(text).await?;
                self.begin_content().await?;
                self.client.guest().emit_tool_call(&delta).await?
            }
            wit::Event::Opaque(frame) => {
                self.pause_text().await?;
                self.client.guest().emit_opaque(&frame).await?
            }
            wit::Event::Keepalive => self.client.guest().emit_keepalive().await?,
            wit::Event::Usage(usage) => {
                self.usage = convert::usage(usage);
                return Ok(None);
            }
            wit::Event::Done(round) => {
                return self
                    .finish(round)
                    .await
                    .map(|output| Some(End::Done(output)));
            }
            wit::Event::Error(error) => {
                return Ok(Some(End::Failed {
                    failure: Failure::of_upstream(error),
                    has_shown_content: self.has_shown_content,
                }));
            }
        };
        self.client.push(emitted);
        Ok(None)
    }

    async fn begin_content(&mut self) -> Result<(), Failure> {
        self.has_shown_content = true;
        self.announce().await
    }

    /// What pleat did by itself is told before any text or call, so that the reply ends in the
    /// model's own words.
    async fn announce(&mut self) -> Result<(), Failure> {
        if let Some(line) = self.turn.announce() {
            self.client.wait(self.recording.store(self.turn)).await??;
            let marker = self.client.guest().emit_marker(&line).await?;
            self.client.push(marker);
        }
        Ok(())
    }

    async fn send_text(&mut self, delta: wit::Delta) -> Result<(), Failure> {
        if !delta.text.is_empty() {
            self.begin_content().await?;
            self.recording.add_text(&delta.text);
        } else if delta.frame.is_empty() {
            return Ok(());
        }
        let emitted = self.client.guest().emit_text(&delta).await?;
        self.client.push(emitted);
        Ok(())
    }

    async fn pause_text(&mut self) -> Result<(), Failure> {
        let text = self.filter.pause();
        self.send_loose_text(text).await
    }

    async fn send_loose_text(&mut self, text: String) -> Result<(), Failure> {
        self.send_text(wit::Delta {
            text,
            frame: Vec::new(),
        })
        .await
    }

    async fn finish(&mut self, round: wit::Round) -> Result<RoundOutput, Failure> {
        self.pause_text().await?;
        let held = self.filter.finish();
        let triggers = if held.is_empty() {
            Vec::new()
        } else {
            self.client.guest().extract_text_triggers(&held).await?
        };
        let commands: Option<Vec<_>> = triggers
            .into_iter()
            .map(|trigger| Some((Tool::of_tag(&trigger.name)?, trigger.arguments)))
            .collect();
        let mut output = RoundOutput {
            // It may be written into a later request, where nothing escapes it.
            id: round
                .id
                .replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), ""),
            message: round.message,
            parts: round.parts.into_iter().map(convert::part).collect(),
            is_cut_short: round.stop == wit::Stop::CutShort,
            usage: self.usage,
            shown: String::new(),
            commands: commands.unwrap_or_default(),
        };
        if output.commands.is_empty() && !self.turn.discards_text(&output) {
            self.send_loose_text(held).await?;
        }
        self.announce().await?;
        output.shown = self.recording.text();
        Ok(output)
    }
}
