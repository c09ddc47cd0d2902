//! Parses a response strictly, from bytes that may be cut anywhere.

mod anthropic;
mod bedrock;
mod chat;
mod gemini;
mod oddity;
mod ollama;
mod responses;

use hyper::HeaderMap;
use serde_json::Value;

use self::oddity::Leeway;
pub use self::oddity::Oddity;
use crate::bedrock::{frames, from_converse};
use crate::json::{Fields, parse_strict};
use crate::{Cloud, Failure, Framing, Protocol, Stop, Turn};

/// The error is the rule that was broken.
type Check = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}
use ensure;

/// One protocol's rules. A stream is assembled into the JSON response that it stands for.
trait Decoder: Send {
    /// Takes one event, and adds its text to `text`.
    fn event(&mut self, data: &Value, text: &mut String, leeway: &mut Leeway) -> Check;
    /// The whole response, once the stream has ended as it should.
    fn assembled(&self) -> Option<&Value>;
    fn read(&self, response: &Value, turn: &mut Turn, leeway: &mut Leeway) -> Check;
    /// Takes an error event, which is no part of the response.
    fn error(&mut self, _data: &Value) {}
    /// Takes the end of the body.
    fn end(&mut self, _leeway: &mut Leeway) {}
    fn sentinel(&mut self, leeway: &mut Leeway) -> Check {
        leeway.allow(Oddity::StrayDone, "[DONE] is no part of this protocol")?;
        ensure!(self.assembled().is_some(), "[DONE] comes before the end");
        Ok(())
    }
}

/// Parses a whole response body.
pub fn parse_response(protocol: Protocol, framing: Framing, body: &[u8]) -> Result<Turn, Failure> {
    parse_odd_response(protocol, framing, body, &[])
}

/// Parses a whole response body that may have the `tolerated` oddities.
pub fn parse_odd_response(
    protocol: Protocol,
    framing: Framing,
    body: &[u8],
    tolerated: &[Oddity],
) -> Result<Turn, Failure> {
    let mut parser = Parser::new((protocol, None), framing, HeaderMap::new(), tolerated);
    parser.feed(body);
    parser.finish(false)
}

pub(crate) struct Parser {
    protocol: Protocol,
    cloud: Option<Cloud>,
    framing: Framing,
    converse: from_converse::Events,
    decoder: Box<dyn Decoder>,
    leeway: Leeway,
    headers: HeaderMap,
    pub raw: Vec<u8>,
    /// How much of `raw` has been split into lines.
    consumed: usize,
    name: Option<String>,
    data: Option<String>,
    error: Option<Value>,
    violation: Option<String>,
    /// The text so far.
    pub text: String,
}

impl Parser {
    pub fn new(
        (protocol, cloud): (Protocol, Option<Cloud>),
        framing: Framing,
        headers: HeaderMap,
        tolerated: &[Oddity],
    ) -> Self {
        let decoder: Box<dyn Decoder> = match protocol {
            _ if cloud == Some(Cloud::Ollama) => Box::<ollama::Stream>::default(),
            Protocol::Anthropic => Box::<anthropic::Stream>::default(),
            Protocol::Chat => Box::<chat::Stream>::default(),
            Protocol::Responses => Box::<responses::Stream>::default(),
            Protocol::Gemini => Box::<gemini::Stream>::default(),
        };
        let expected = match framing {
            Framing::Sse if cloud.is_some_and(|it| it.is_bedrock()) => frames::CONTENT_TYPE,
            _ => framing.content_type(),
        };
        let given = headers
            .get("content-type")
            .filter(|given| !given.as_bytes().starts_with(expected.as_bytes()));
        let violation = given.map(|given| format!("the content type is {given:?}, not {expected}"));
        Self {
            protocol,
            cloud,
            framing,
            converse: Default::default(),
            decoder,
            leeway: Leeway {
                tolerated: tolerated.into(),
                ..Leeway::default()
            },
            headers,
            raw: Vec::new(),
            consumed: 0,
            name: None,
            data: None,
            error: None,
            violation,
            text: String::new(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let searched = self.raw.len();
        self.raw.extend_from_slice(bytes);
        if !self.reads_lines() {
            return;
        }
        if self.cloud.is_some_and(|it| it.is_bedrock()) {
            self.violation = self.violation.take().or_else(|| self.read_frames().err());
            return;
        }
        for end in (0..bytes.len())
            .filter(|index| bytes[*index] == b'\n')
            .map(|index| searched + index)
        {
            let line = String::from_utf8(self.raw[self.consumed..end].to_vec());
            self.consumed = end + 1;
            if self.violation.is_none() {
                self.violation = match line {
                    Ok(line) => self.line(line.trim_end_matches('\r')).err(),
                    Err(error) => Some(error.to_string()),
                };
            }
        }
    }

    fn reads_lines(&self) -> bool {
        matches!(self.framing, Framing::Sse | Framing::Lines)
    }

    fn line(&mut self, line: &str) -> Check {
        if self.framing == Framing::Lines {
            return self.dispatch(None, line);
        }
        if line.is_empty() {
            let name = self.name.take();
            return self
                .data
                .take()
                .map_or(Ok(()), |data| self.dispatch(name.as_deref(), &data));
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        ensure!(
            self.protocol != Protocol::Gemini || field == "data",
            "Gemini clients accept only data lines: {line}"
        );
        match field {
            "event" => self.name = Some(value.into()),
            "data" => {
                self.data = Some(
                    self.data
                        .take()
                        .map_or(value.into(), |data| format!("{data}\n{value}")),
                )
            }
            "" | "id" | "retry" => {}
            _ => self.leeway.allow(
                Oddity::StrayLine,
                format!("not a line of an event stream: {line}"),
            )?,
        }
        Ok(())
    }

    fn dispatch(&mut self, name: Option<&str>, data: &str) -> Check {
        if data == "[DONE]" {
            return self.decoder.sentinel(&mut self.leeway);
        }
        let data = parse_strict(data.as_bytes())
            .map_err(|error| format!("an event is not JSON ({error}): {data}"))?;
        if matches!(self.protocol, Protocol::Anthropic | Protocol::Responses) {
            ensure!(
                name == Some(data.kind())
                    || (name.is_none() && self.leeway.takes(Oddity::UnnamedEvents)),
                "event {name:?} has type {}",
                data["type"]
            );
        }
        self.event(&data)
    }

    fn event(&mut self, data: &Value) -> Check {
        ensure!(data.is_object(), "an event is not an object: {data}");
        let failed = data.kind() == "response.failed";
        ensure!(
            self.error.is_none() || failed,
            "an event follows the error: {data}"
        );
        let Some(error) = error_in(data) else {
            let data = self.unwrapped(data)?;
            return self.decoder.event(data, &mut self.text, &mut self.leeway);
        };
        ensure!(
            self.decoder.assembled().is_none() || self.protocol == Protocol::Chat,
            "an error follows the end: {data}"
        );
        ensure!(
            match self.cloud {
                Some(Cloud::Ollama) => error.is_string(),
                _ => error["message"].is_string(),
            },
            "an error has no message: {data}"
        );
        if failed {
            self.decoder.event(data, &mut self.text, &mut self.leeway)?;
        } else {
            self.decoder.error(data);
        }
        self.error.get_or_insert_with(|| error.clone());
        Ok(())
    }

    fn unwrapped<'a>(&self, data: &'a Value) -> Result<&'a Value, String> {
        if self.cloud != Some(Cloud::CodeAssist) {
            return Ok(data);
        }
        ensure!(
            data["response"].is_object() && !data.has("candidates"),
            "a chunk is not wrapped: {data}"
        );
        Ok(&data["response"])
    }

    /// The whole response, or `None` if it is incomplete.
    fn response(&mut self) -> Result<Option<Value>, String> {
        if self.reads_lines() {
            if self.data.is_some()
                && self.consumed == self.raw.len()
                && self.leeway.takes(Oddity::UnterminatedEvent)
            {
                self.line("")?;
            }
            self.decoder.end(&mut self.leeway);
            let unfinished =
                self.data.is_some() || !self.raw[self.consumed..].trim_ascii().is_empty();
            return Ok(self.decoder.assembled().filter(|_| !unfinished).cloned());
        }
        let body = match parse_strict(&self.raw) {
            Ok(body) => body,
            Err(error) if error.is_eof() => return Ok(None),
            Err(error) => return Err(format!("the body is not JSON: {error}")),
        };
        if self.framing == Framing::Json {
            self.error = error_in(&body).cloned();
            return match self.error {
                Some(_) => Ok(None),
                None if self.cloud == Some(Cloud::BedrockConverse) => {
                    from_converse::response(&body).map(Some)
                }
                None => self.unwrapped(&body).cloned().map(Some),
            };
        }
        body.as_array()
            .ok_or("the body is not an array")?
            .iter()
            .try_for_each(|chunk| self.event(chunk))?;
        Ok(self.decoder.assembled().cloned())
    }

    pub fn finish(mut self, dropped: bool) -> Result<Turn, Failure> {
        let response = self.violation.take().map_or_else(|| self.response(), Err);
        let needs_ids = self.protocol != Protocol::Gemini && self.cloud != Some(Cloud::Ollama);
        let mut turn = Box::new(Turn {
            headers: self.headers,
            raw: self.raw.into(),
            text: self.text,
            ..Turn::default()
        });
        match (response, self.error) {
            (Err(reason), _) => Err(Failure::Violation {
                reason,
                partial: turn,
            }),
            (_, Some(error)) => Err(Failure::ErrorEvent {
                error,
                partial: turn,
            }),
            (Ok(Some(response)), None) if !dropped => {
                turn.text.clear();
                match self
                    .decoder
                    .read(&response, &mut turn, &mut self.leeway)
                    .and_then(|()| check_calls(needs_ids, &turn, &mut self.leeway))
                {
                    Ok(()) => Ok(Turn {
                        oddities: self.leeway.seen,
                        ..*turn
                    }),
                    Err(reason) => Err(Failure::Violation {
                        reason,
                        partial: turn,
                    }),
                }
            }
            (Ok(_), None) => Err(Failure::Cut {
                dropped,
                partial: turn,
            }),
        }
    }
}

fn error_in(data: &Value) -> Option<&Value> {
    match data.kind() {
        "response.failed" => Some(&data["response"]["error"]),
        _ if data.has("error") => Some(&data["error"]),
        "error" => Some(data),
        _ => None,
    }
}

fn check_calls(needs_ids: bool, turn: &Turn, leeway: &mut Leeway) -> Check {
    for (index, call) in turn.calls.iter().enumerate() {
        ensure!(!call.name.is_empty(), "a call has no name");
        ensure!(
            !call.id.is_empty() || !needs_ids,
            "the call of {} has no id",
            call.name
        );
        ensure!(
            call.id.is_empty() || turn.calls[..index].iter().all(|other| other.id != call.id),
            "two calls have the id {}",
            call.id
        );
    }
    ensure!(
        turn.stop != Stop::ToolUse || !turn.calls.is_empty(),
        "the stop reason promises a call, and there is none"
    );
    ensure!(
        turn.stop != Stop::End || turn.calls.is_empty() || leeway.takes(Oddity::StopDespiteCalls),
        "the stop reason ends the turn despite a call"
    );
    Ok(())
}

/// For protocols that have no stop reason of their own for calls.
fn natural_stop(turn: &Turn) -> Stop {
    if turn.calls.is_empty() {
        Stop::End
    } else {
        Stop::ToolUse
    }
}

/// For protocols whose input count includes the cached tokens.
fn inclusive_usage(input: u64, cached: u64, output: u64) -> Result<crate::Usage, String> {
    let uncached = input
        .checked_sub(cached)
        .ok_or("more tokens are cached than were sent")?;
    Ok(crate::Usage {
        uncached,
        cache_read: cached,
        cache_write: 0,
        output,
    })
}
