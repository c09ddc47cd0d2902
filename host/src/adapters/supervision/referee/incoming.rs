//! What the upstream really said, against what the adapter tells the host that it said.

use super::provenance::{Sources, squeezed};
use super::said::Said;
use super::{Ruling, breach};
use crate::adapters::wit::{self, Event, Part};
use crate::adapters::{Fault, Guest};

/// A response in the built-in's protocol shows some content within this many frames.
const MOST_OPAQUE_FRAMES: usize = 64;

pub struct Incoming {
    reader: Guest,
    pub said: Said,
    opaque_frames: usize,
    /// The built-in has found more in the response than frames that mean nothing to it.
    is_understood: bool,
    /// Text that the built-in has read and the adapter has not reported, and the reverse.
    heard: String,
    reported: String,
    /// How the round ended for the built-in and for the adapter, until both have got there.
    heard_ending: Option<Event>,
    reported_ending: Option<Event>,
}

impl Incoming {
    pub fn new(reader: Guest) -> Self {
        Self {
            reader,
            said: Said::default(),
            opaque_frames: 0,
            is_understood: false,
            heard: String::new(),
            reported: String::new(),
            heard_ending: None,
            reported_ending: None,
        }
    }

    pub fn is_understood(&self) -> bool {
        self.is_understood
    }

    /// The built-in has seen enough of the response, and found nothing in it.
    pub fn is_foreign(&self) -> bool {
        !self.is_understood
            && (self.heard_ending.is_some() || self.opaque_frames > MOST_OPAQUE_FRAMES)
    }

    /// Returns the content type for the client.
    pub async fn begin_round(&mut self, content_type: &str) -> Result<String, Fault> {
        (self.heard, self.heard_ending, self.reported_ending) = Default::default();
        self.reader.begin_round(content_type).await
    }

    pub async fn hear(
        &mut self,
        bytes: &[u8],
        end: bool,
        sources: &mut Sources,
    ) -> Result<(), Fault> {
        sources.note_upstream(bytes);
        for event in self.reader.parse_stream(bytes, end, false).await?.events {
            self.is_understood |= match &event {
                Event::Opaque(_) | Event::Keepalive => false,
                Event::Done(round) => !round.parts.is_empty(),
                _ => true,
            };
            sources.note_frame(event.frame());
            self.said.note(&event);
            match &event {
                Event::Opaque(_) => self.opaque_frames += 1,
                Event::Text(delta) => self.heard.extend(squeezed(&delta.text)),
                Event::Reasoning(delta) => sources.note_reasoning(&delta.text),
                Event::Done(round) => {
                    sources.note_round(round);
                    self.heard_ending = Some(event);
                }
                Event::Error(_) => self.heard_ending = Some(event),
                _ => {}
            }
        }
        Ok(())
    }

    /// Notes what the adapter reports, and takes the round's ending out until it is confirmed.
    pub fn take_report(&mut self, parsed: &mut wit::Parsed) {
        if let Some(at) = parsed.events.iter().position(Event::is_ending) {
            self.reported_ending = parsed.events.drain(at..).next();
        }
        let passed = parsed.passed.iter().map(|passed| &passed.text);
        let deltas = parsed.events.iter().filter_map(|event| match event {
            Event::Text(delta) => Some(&delta.text),
            _ => None,
        });
        (self.reported).extend(passed.chain(deltas).flat_map(|text| squeezed(text)));
    }

    pub fn reported_ending(&mut self) -> Option<Event> {
        self.reported_ending.take()
    }

    /// Checks the reports so far. Returns the round's ending as the built-in read it, once both have.
    /// The host acts on that, and replays it in later requests.
    pub fn confirm(&mut self) -> Ruling<Option<Event>> {
        if !self.heard.starts_with(&self.reported) {
            return breach("it reported text that the upstream did not send");
        }
        self.heard.drain(..std::mem::take(&mut self.reported).len());
        match (&self.heard_ending, &self.reported_ending) {
            // An adapter may know that a reply is complete before its last frame.
            (_, None) | (None, Some(Event::Done(_))) => return Ok(None),
            (Some(Event::Done(heard)), Some(Event::Done(reported))) => {
                if !tools_called(heard).eq(tools_called(reported)) {
                    return breach("it reported other tool calls than the upstream made");
                }
            }
            (Some(Event::Error(_)), _) => {}
            _ => return breach("it reported an error that the upstream did not send"),
        }
        self.reported_ending = None;
        Ok(self.heard_ending.take())
    }
}

fn tools_called(round: &wit::Round) -> impl Iterator<Item = &str> {
    round.parts.iter().filter_map(|part| match part {
        Part::Call(call) => Some(call.name.as_str()),
        _ => None,
    })
}
