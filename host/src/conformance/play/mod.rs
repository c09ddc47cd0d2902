//! Plays an exchange through an adapter as the proxy would, with no network and no journal. Shadows and
//! the conformance kit both use it.

mod recorded;

use std::sync::Arc;

use anyhow::{Context, anyhow};
use pleat_engine::tools::Declaration;
use pleat_engine::{Anchor, History, Parts, Plan, Policy, ShowMarkers, Turn};
use serde_json::{Value, json};

use crate::adapters::wit::{self, Content, Part, RequestClass, splice};
use crate::adapters::{Adapter, Fault, Guest};
use crate::proxy::driver::drive;
use crate::proxy::request::Builder;
use crate::proxy::{Failure, HttpExchange, UpstreamResponse, convert};
use recorded::Recorded;
pub use recorded::{Heard, Played};

pub const PROMPT: &str = "A prompt from the kit.";
pub const MARKER: &str = "[pleat] a \"marker\" → here";
pub const TOOL: &str = "kit_probe";
pub const TAG: &str = "[kit-tag]";

/// A request that an adapter has read.
pub struct Sample<'a> {
    pub adapter: &'a Adapter,
    pub exchange: &'a HttpExchange,
    pub request: wit::Request,
}

/// What the host adds to the envelope.
#[derive(Clone, Copy, PartialEq)]
pub enum Additions {
    Nothing,
    PromptAndTool,
    PromptAndForbiddenTool,
}

pub async fn parse(
    adapter: &Adapter,
    head: &wit::Head,
    body: &[u8],
) -> anyhow::Result<wit::Request> {
    let parsed = adapter
        .instantiate_off_record()
        .await?
        .parse_request(head, body)
        .await?;
    parsed.map_err(|reason| anyhow!("parse-request declined the body: {reason}"))
}

pub fn entry(content: Content) -> wit::Entry {
    wit::Entry {
        content,
        notes: Vec::new(),
        cache_marker: None,
    }
}

pub fn unedited_entry(message: &[u8]) -> wit::Entry {
    entry(Content::Client(unedited(message)))
}

pub fn unedited(message: &[u8]) -> wit::ClientEntry {
    wit::ClientEntry {
        message: message.to_vec(),
        tag: None,
        reasoning: wit::Reasoning::Keep,
        markers: wit::Markers::Keep,
        clip: None,
        answers: Vec::new(),
    }
}

impl<'a> Sample<'a> {
    pub async fn new(adapter: &'a Adapter, exchange: &'a HttpExchange) -> anyhow::Result<Self> {
        Ok(Self {
            adapter,
            exchange,
            request: parse(adapter, &exchange.head, &exchange.body).await?,
        })
    }

    /// Whether the host would build a request from this one.
    pub fn is_rebuilt(&self) -> bool {
        let as_it_came = matches!(
            self.request.class,
            RequestClass::Untouched | RequestClass::Continuation
        );
        !as_it_came && !self.request.messages.is_empty()
    }

    /// The responses, or none if the host would not hand them to the adapter.
    pub fn answers(&self) -> &'a [UpstreamResponse] {
        match self.request.class {
            RequestClass::Untouched | RequestClass::Count | RequestClass::Rewrite => &[],
            _ if self.request.messages.is_empty() => &[],
            _ => &self.exchange.responses,
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = &'a [u8]> {
        let body = &self.exchange.body;
        self.request
            .messages
            .iter()
            .map(|message| &body[message.span.range()])
    }

    /// The history as entries, with a tag wherever the host puts one.
    pub fn tagged(&self) -> Vec<wit::Entry> {
        let entries = self
            .messages()
            .zip(&self.request.messages)
            .map(|(bytes, message)| {
                let tag = matches!(message.role, wit::Role::User | wit::Role::Tool)
                    .then(|| TAG.to_owned());
                entry(Content::Client(wit::ClientEntry {
                    tag,
                    ..unedited(bytes)
                }))
            });
        entries.collect()
    }

    /// The client's body with `history` in place of its own.
    pub fn body_with(&self, history: &[u8]) -> anyhow::Result<Vec<u8>> {
        let (messages, body) = (&self.request.messages, &self.exchange.body);
        let ends = messages.first().zip(messages.last());
        let (first, last) = ends.context("there is no history")?;
        let (start, end) = (first.span.start as usize, last.span.end as usize);
        Ok([&body[..start], history, &body[end..]].concat())
    }

    /// The upstream body for a history of `entries`, and the separator that stands between them.
    /// The proxy's builder makes the envelope. It is not given the entries, since it would copy the
    /// unedited ones, and the adapter must be checked on those too.
    pub async fn build(
        &self,
        entries: &[wit::Entry],
        additions: Additions,
    ) -> anyhow::Result<(Vec<u8>, Vec<u8>)> {
        let mut guest = self.adapter.instantiate_off_record().await?;
        let built = guest.build_entries(&self.request.dialect, entries).await?;
        let mut history = Vec::new();
        for (pieces, entry) in built.iter().zip(entries) {
            history.push(match &entry.content {
                Content::Client(client) => splice(pieces, &client.message),
                _ => splice(pieces, &[]),
            });
        }
        history.retain(|bytes| !bytes.is_empty());

        let tool = Declaration {
            name: TOOL.to_owned(),
            description: "A \"tool\" from the kit.",
            schema: r#"{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}"#,
        };
        let adds = additions != Additions::Nothing;
        let plan = Plan {
            prompt: adds.then(|| PROMPT.to_owned()),
            tools: Vec::from_iter((adds && !self.adapter.cannot.inject_tools).then_some(tool)),
            forbid_tools: additions == Additions::PromptAndForbiddenTool,
            ..Plan::default()
        };
        let wrapping = self.builder().0.wrap(&mut guest, &plan).await?;
        let history = history.join(&wrapping.separator[..]);
        let body = [&wrapping.before[..], &history, &wrapping.after].concat();
        Ok((body, wrapping.separator.clone()))
    }

    pub async fn open_reply(&self, own_tools: &[String]) -> Result<Guest, Fault> {
        let mut guest = self.adapter.instantiate_off_record().await?;
        let wit::Request {
            dialect, streaming, ..
        } = &self.request;
        guest.open_reply(dialect, *streaming, own_tools).await?;
        Ok(guest)
    }

    /// What the adapter reads in a response.
    pub async fn hear(&self, response: &UpstreamResponse) -> Result<Heard, Fault> {
        let mut guest = self.open_reply(&[]).await?;
        let mut heard = Heard {
            content_type: guest.begin_round(&response.content_type).await?,
            ..Heard::default()
        };
        for chunk in &response.chunks {
            heard.note(&guest.parse_stream(chunk, false, false).await?);
            guest.check_output("reply", heard.text.len() + heard.reasoning.len())?;
        }
        heard.note(&guest.parse_stream(&[], true, false).await?);
        Ok(heard)
    }

    /// Plays `rounds` through the proxy's own loop, as one turn in which all but the last are hidden.
    /// With `passing`, which names the tools that those call, the adapter may emit events by itself.
    pub async fn play(
        &self,
        rounds: &[&UpstreamResponse],
        passing: Option<&[String]>,
    ) -> anyhow::Result<Played> {
        let (mut turn, builder) = self.begin()?;
        let mut own_tools = turn.own_tools();
        let mut ends = Recorded {
            hiding_tool: own_tools
                .iter()
                .find(|name| name.ends_with("status"))
                .cloned()
                .unwrap_or_default(),
            guest: {
                own_tools.extend_from_slice(passing.unwrap_or_default());
                self.open_reply(&own_tools).await?
            },
            builder,
            responses: rounds.iter().copied().collect(),
            own_tools: turn.own_tools(),
            allows_passing: passing.is_some(),
            hides_in_text: self.adapter.cannot.inject_tools,
            chunks: Default::default(),
            played: Played::default(),
        };
        let last_bytes = match drive(&mut turn, &mut ends).await {
            Ok(completion) => {
                ends.guest
                    .emit_completion(completion.context("the response was not read")?)
                    .await?
            }
            Err(Failure {
                fault: Some(fault), ..
            }) => return Err((*fault).into()),
            Err(failure) => {
                ends.guest
                    .emit_error(&failure.for_adapter(), self.request.streaming)
                    .await?
            }
        };
        ends.played.sent.extend(last_bytes);
        Ok(ends.played)
    }

    fn builder(&self) -> (Builder, Arc<History>, Parts) {
        let (mut history, mut parts) = (History::default(), Parts::new());
        let messages = self.request.messages.iter().cloned();
        history.extend(messages.map(|it| convert::message(it, 0)), &mut parts);
        let history = Arc::new(history);
        let (body, dialect) = (self.exchange.body.clone(), self.request.dialect.clone());
        let builder = Builder::new(body, history.clone(), dialect, None);
        (builder, history, parts)
    }

    /// Begins an ordinary turn with tools, whatever the request's class, so that it can have hidden rounds.
    fn begin(&self) -> anyhow::Result<(Box<Turn>, Builder)> {
        let (mut builder, history, parts) = self.builder();
        let request = wit::Request {
            class: RequestClass::Turn,
            ..self.request.clone()
        };
        let mut request =
            convert::request(request, self.adapter, &builder).map_err(|why| anyhow!(why))?;
        request.tool_names.push(TOOL.into());
        let policy = Arc::new(Policy {
            markers: ShowMarkers::Always,
            ..Policy::default()
        });
        let turn = match self.request.continues {
            Some(span) => {
                builder.continued_id = Some(span.start..span.end);
                let id = String::from_utf8_lossy(&self.exchange.body[span.range()]);
                let anchor = Anchor::default();
                Turn::continue_stored(anchor, id.into(), history, request, policy, 0)
            }
            None => {
                Turn::begin(None, history, parts, request, policy, 0)
                    .expect("every step was parsed")
                    .0
            }
        };
        Ok((turn, builder))
    }

    /// All that the adapter reads in the exchange. A fixture's `expect` is one of these.
    pub async fn reading(&self) -> anyhow::Result<Value> {
        let request = &self.request;
        let mut responses = Vec::new();
        for response in self.answers() {
            responses.push(self.read_response(response).await?);
        }
        Ok(json!({
            "class": request.class,
            "model": request.model,
            "streaming": request.streaming,
            "tools": request.tool_names,
            "messages": request.messages.iter().map(identity).collect::<Value>(),
            "responses": responses,
        }))
    }

    async fn read_response(&self, response: &UpstreamResponse) -> anyhow::Result<Value> {
        let body = response.body();
        if !response.succeeded() {
            let mut guest = self.adapter.instantiate_off_record().await?;
            return Ok(json!({"error_class": guest.classify_error(response.status, &body).await?}));
        }
        let Played { heard, sent, .. } = self.play(&[response], None).await?;
        let mut reading = heard[0].reading();
        reading["relayed_unchanged"] = (sent == body).into();
        Ok(reading)
    }
}

/// What the host derives a message's identity from.
pub fn identity(message: &wit::Message) -> Value {
    json!({"role": message.role, "parts": meaning(&message.parts)})
}

/// Parts, with the JSON inside them written one way only.
pub fn meaning(parts: &[Part]) -> Value {
    let settled = |text: &str| match serde_json::from_str::<Value>(text) {
        Ok(mut value) => {
            value.sort_all_objects();
            value.to_string()
        }
        Err(_) => text.to_owned(),
    };
    let parts = parts.iter().map(|part| match part {
        Part::Call(call) => json!(Part::Call(wit::ToolCall {
            arguments: settled(&call.arguments),
            ..call.clone()
        })),
        Part::Other(other) => json!(Part::Other(settled(other))),
        part => json!(part),
    });
    parts.collect()
}
