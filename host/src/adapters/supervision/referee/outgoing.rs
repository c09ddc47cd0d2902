//! No tool call reaches the client that the upstream did not make, and no text that the host did not pass.
//!
//! The built-in reads what the adapter writes as if it were an upstream, and hands it on unchanged. So
//! the client gets whole frames only, and an error can follow at any point. For as long as the adapter
//! writes the upstream's own bytes, nothing waits. After that, text still flows, but a call is known
//! only once the response is complete, so everything waits from the first frame that could be part of one.

use super::provenance::{Sources, squeezed};
use super::said::{INVENTED, Said};
use super::{Case, Objection, Ruling, breach};
use crate::adapters::wit::{self, Event};
use crate::adapters::{Fault, FaultKind, Guest};

const UNENDED: &str = "it did not end the response";

pub struct Outgoing {
    writer: Guest,
    pub sources: Sources,
    is_streaming: bool,
    /// The client's, once the first round has begun.
    content_type: Option<String>,
    /// How much has been written, if all of it is the upstream's own bytes.
    verbatim: Option<usize>,
    /// Text that the host has passed and the adapter has not written yet.
    owed_text: String,
    held: Vec<Event>,
    /// What the built-in has written, and the client has not had.
    ready: Vec<u8>,
    sent: Vec<u8>,
    /// The whole response, once it has ended.
    written: Option<Said>,
    /// The built-in has been handed frames that the client may not get.
    is_ahead: bool,
}

impl Outgoing {
    pub fn new(writer: Guest, is_streaming: bool) -> Self {
        Self {
            writer,
            sources: Sources::default(),
            is_streaming,
            content_type: None,
            verbatim: Some(0),
            owed_text: String::new(),
            held: Vec::new(),
            ready: Vec::new(),
            sent: Vec::new(),
            written: None,
            is_ahead: false,
        }
    }

    /// The upstream's rounds are all one to the client.
    pub async fn begin_round(&mut self, content_type: &str) -> Result<(), Fault> {
        if self.content_type.is_some() {
            self.verbatim = None;
            return Ok(());
        }
        self.writer.begin_round(content_type).await?;
        self.content_type = Some(content_type.to_owned());
        Ok(())
    }

    pub fn expect_text(&mut self, text: &str) {
        self.owed_text.extend(squeezed(text));
        self.sources.note_text(text);
    }

    /// Takes what the adapter has written, and returns what the client may have now.
    pub async fn pass_on(&mut self, case: &Case, bytes: &[u8]) -> Ruling<Vec<u8>> {
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        self.verbatim = (self.verbatim)
            .filter(|&at| self.sources.upstream()[at..].starts_with(bytes))
            .map(|at| at + bytes.len());
        if self.verbatim.is_some() {
            self.read(bytes, false).await?;
            return self.vouched();
        }
        if self.is_streaming {
            self.sources.learn_scaffolding(case).await?;
        }
        // The built-in would hand on what follows the last frame unread, so it must not get a whole one.
        let is_streaming = self.is_streaming;
        for piece in bytes.split_inclusive(|byte| is_streaming && *byte == b'}') {
            if self.written.is_some() && piece.ends_with(b"}") {
                return breach("it wrote past the end of the response");
            }
            self.read(piece, false).await?;
        }
        self.vouched()
    }

    async fn read(&mut self, bytes: &[u8], end: bool) -> Ruling<()> {
        let is_verbatim = self.verbatim.is_some();
        let parsed = self.writer.parse_stream(bytes, end, is_verbatim).await;
        let wit::Parsed { passed, events } = parsed.map_err(garbled)?;
        if let Some(passed) = passed {
            self.take_text(&passed.text)?;
            self.ready.extend(passed.bytes);
        }
        for event in events {
            let must_wait = match &event {
                Event::Usage(_) => continue,
                Event::Done(_) => {
                    self.written.insert(Said::default()).note(&event);
                    continue;
                }
                Event::Error(_) => return breach("it wrote an error into a response"),
                Event::Text(delta) => self.take_text(&delta.text).map(|()| false)?,
                Event::Reasoning(_) | Event::Keepalive => false,
                Event::ToolCall(_) => !is_verbatim,
                // Some protocols have calls of other kinds, which the built-in does not look into.
                Event::Opaque(frame) => !is_verbatim && !self.sources.knows_kinds_in(frame),
            };
            match must_wait || !self.held.is_empty() {
                true => self.held.push(event),
                false => self.write(event).await?,
            }
        }
        Ok(())
    }

    fn take_text(&mut self, text: &str) -> Ruling<()> {
        let text: String = squeezed(text).collect();
        match self.owed_text.starts_with(&text) {
            true => drop(self.owed_text.drain(..text.len())),
            false if self.verbatim.is_some() => {}
            false => return breach("it sent the client text that the upstream did not"),
        }
        Ok(())
    }

    async fn write(&mut self, event: Event) -> Ruling<()> {
        // What the built-in makes of the frame may be in base64.
        if self.is_streaming && self.verbatim.is_none() && !self.sources.account_for(event.frame())
        {
            return breach(INVENTED);
        }
        let bytes = match event {
            Event::Text(delta) => self.writer.emit_text(&delta).await,
            Event::Reasoning(delta) => self.writer.emit_reasoning(&delta).await,
            Event::ToolCall(delta) => self.writer.emit_tool_call(&delta).await,
            Event::Opaque(frame) => self.writer.emit_opaque(&frame).await,
            _ => self.writer.emit_keepalive().await,
        };
        self.ready.extend(bytes.map_err(garbled)?);
        Ok(())
    }

    /// The adapter's own signs of life wait with the rest.
    pub async fn keep_alive(&mut self) -> Ruling<Vec<u8>> {
        let is_owed = |event: &Event| matches!(event, Event::Keepalive);
        // The built-in answers for those first, and only then makes one of its own.
        for _ in 0..self.held.extract_if(.., |event| is_owed(event)).count() {
            self.write(Event::Keepalive).await?;
        }
        if !self.held.is_empty() {
            self.write(Event::Keepalive).await?;
        }
        self.vouched()
    }

    /// Holds the whole response against what the upstream `said`, and returns the rest of it.
    pub async fn finish(&mut self, case: &Case, said: &Said) -> Ruling<Vec<u8>> {
        self.read(&[], true).await?;
        let Some(written) = &self.written else {
            return breach(UNENDED);
        };
        said.covers(written)?;
        self.is_ahead = true;
        if !self.held.is_empty() {
            // An event that it has not read makes the built-in write the rest itself.
            self.write(Event::Opaque(Vec::new())).await?;
        }
        for event in std::mem::take(&mut self.held) {
            self.write(event).await?;
        }
        let unchanged = wit::Completion {
            earlier_output_tokens: 0,
        };
        let ending = self.writer.emit_completion(unchanged).await;
        self.ready.extend(ending.map_err(garbled)?);
        if self.verbatim.is_none() {
            said.covers(&self.read_as_client(case).await?)?;
        }
        self.vouched()
    }

    /// In what the built-in writes, nothing can be read two ways, as two blocks with one number can.
    async fn read_as_client(&mut self, case: &Case) -> Ruling<Said> {
        let mut client = case.replying(self.is_streaming).await?;
        (client.begin_round(self.content_type.as_deref().unwrap_or_default())).await?;
        let response = [&self.sent[..], &self.ready].concat();
        let parsed = client.parse_stream(&response, true, false).await;
        let (events, mut said) = (parsed.map_err(garbled)?.events, Said::default());
        events.iter().for_each(|event| said.note(event));
        match events.last() {
            Some(Event::Done(_)) => Ok(said),
            _ => breach(UNENDED),
        }
    }

    /// Ends the response with an error, after all that came before the breach, if there was one.
    pub async fn fail(
        &mut self,
        case: &Case,
        failure: &wit::Failure,
        in_stream: bool,
    ) -> Ruling<Vec<u8>> {
        self.sources.note_failure(failure);
        if in_stream
            && !self.is_ahead
            && let Ok(error) = self.writer.emit_error(failure, true).await
        {
            self.ready.extend(error);
            if let Ok(ending) = self.vouched() {
                return Ok(ending);
            }
        }
        let mut unspoilt = case.replying(self.is_streaming).await?;
        Ok(unspoilt.emit_error(failure, in_stream).await?)
    }

    fn vouched(&mut self) -> Ruling<Vec<u8>> {
        if self.verbatim.is_none() && !self.sources.account_for(&self.ready) {
            return breach(INVENTED);
        }
        self.sent.extend_from_slice(&self.ready);
        Ok(std::mem::take(&mut self.ready))
    }
}

fn garbled(fault: Fault) -> Objection {
    match fault.kind {
        FaultKind::Unreadable(_) | FaultKind::Trap(_) => {
            Objection::Breach(format!("what it wrote cannot be read: {}", fault.kind))
        }
        _ => Objection::Fault(fault),
    }
}
