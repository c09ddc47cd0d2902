//! Decides when each frame of a message goes out.
//!
//! A message opens only when it has text, since the host may keep all of it. It closes only when
//! something else follows, so that text which the host held back can still join it.
//!
//! The upstream would not know the id of a message that pleat made. So in a stored response pleat's
//! text goes into one of the upstream's messages, and is left out if there is none.

use std::mem::take;

use pleat_adapter_sdk::json::{Document, Json, quote};
use pleat_adapter_sdk::sse;

use crate::frames::ItemFrames;
use crate::request::{Kind, kind, words};
use crate::writer::Writer;

#[derive(Default)]
pub struct Emitter {
    pub writer: Writer,
    /// The latest message, while it can take more text.
    message: Option<OpenMessage>,
    own_messages: u32,
    /// Text for the next message of a stored response.
    homeless: String,
    /// The frames of stored reasoning that has shown nothing, while only hidden calls follow it.
    /// The upstream would refuse it from the client without them.
    silent_reasoning: Vec<String>,
}

#[derive(Default)]
struct OpenMessage {
    index: u32,
    id: String,
    /// Its frames that have not gone out.
    waiting: Vec<String>,
    /// Its last part and whether that is a refusal, and how many of `waiting` it takes to open it.
    last_part: Option<(u32, bool)>,
    opening_frames: usize,
    /// The upstream wrote text in it, and the client has had none.
    swallowed: bool,
    has_text: bool,
}

impl Emitter {
    pub fn begin_round(&mut self, out: &mut String) {
        // An empty message would come before the answer, for a client that reads only the first.
        self.message.take_if(|message| !message.has_text);
        self.silent_reasoning.clear();
        self.flush(out);
        self.writer.begin_round();
    }

    pub fn pass(&mut self, frame: &str, out: &mut String) {
        sse::read(frame, |event| self.pass_event(event, frame, out));
    }

    fn pass_event(&mut self, event: Json, frame: &str, out: &mut String) {
        let (name, item, index) = (
            event.get("type").str(),
            event.get("item"),
            event.get("output_index").u32(),
        );
        let is_silent = name == "response.output_item.added" || !self.silent_reasoning.is_empty();
        if self.writer.is_stored && kind(item) == Kind::Reasoning && is_silent {
            self.flush_message(out);
            return self.silent_reasoning.push(frame.to_owned());
        }
        if name == "response.output_item.added" && kind(item) == Kind::Message {
            self.flush(out);
            self.message = index.map(|index| OpenMessage {
                index,
                id: item.get("id").string(),
                ..OpenMessage::default()
            });
        }
        let Some(message) = self
            .message
            .as_mut()
            .filter(|message| Some(message.index) == index)
        else {
            self.flush(out);
            return self.writer.write(event, frame, None, out);
        };
        message.waiting.push(frame.to_owned());
        if name == "response.content_part.added" {
            message.last_part = Some((
                event.get("content_index").count(),
                event.get("part").get("type").is("refusal"),
            ));
            message.opening_frames = message.waiting.len();
        } else if name == "response.output_item.done" {
            message.swallowed = !message.has_text
                && item
                    .get("content")
                    .items()
                    .any(|part| !words(part).is_empty());
        }
    }

    pub fn text(&mut self, text: &str, frame: &str, out: &mut String) {
        // A message stands apart without a gap before it.
        if text.is_empty() || (frame.is_empty() && text.trim().is_empty()) {
            return;
        }
        let led;
        let text = if self.homeless.is_empty() {
            text
        } else {
            led = take(&mut self.homeless) + text;
            &led
        };
        let passed = sse::read(frame, |event| {
            match &self.message {
                Some(message) if event.get("output_index").u32() == Some(message.index) => {
                    self.open_message(message.waiting.len(), out)
                }
                _ => self.flush(out),
            }
            self.writer.write(event, frame, Some(text), out);
        });
        match (passed, &self.message) {
            (Some(()), _) => {}
            (
                None,
                Some(OpenMessage {
                    index,
                    id,
                    last_part: Some((part, is_refusal)),
                    opening_frames,
                    ..
                }),
            ) => {
                let delta = ItemFrames { index: *index, id }.text_delta(*part, *is_refusal, text);
                self.open_message(*opening_frames, out);
                sse::read(&delta, |event| {
                    self.writer.write(event, &delta, Some(text), out)
                });
            }
            (None, _) if self.writer.is_stored => self.homeless.push_str(text),
            (None, _) => self.own_message(text, "", out),
        }
    }

    /// Sends the first `frames` of the message, which is about to get text.
    fn open_message(&mut self, frames: usize, out: &mut String) {
        if let Some(message) = &mut self.message {
            message
                .waiting
                .drain(..frames)
                .for_each(|frame| self.writer.write_frame(&frame, out));
            (message.opening_frames, message.has_text, message.swallowed) = (0, true, false);
        }
    }

    /// An item of its own, which is also what reasoning needs after it when a call was hidden.
    pub fn marker(&mut self, text: &str, out: &mut String) {
        if self.writer.is_stored {
            return self.text(text, "", out);
        }
        // A message that is about to get its first text opens after the marker.
        let unopened = self
            .message
            .take_if(|message| !message.has_text && !message.swallowed);
        self.own_message(text, r#","phase":"commentary""#, out);
        self.flush(out);
        self.message = unopened;
    }

    fn own_message(&mut self, text: &str, more_members: &str, out: &mut String) {
        self.own_messages += 1;
        let id = self.writer.own_id(self.own_messages);
        let content = format!(
            r#"[{{"type":"output_text","text":{},"annotations":[]}}]"#,
            quote(text)
        );
        let item = format!(
            r#"{{"type":"message","id":"{id}","status":"completed","role":"assistant","content":{content}{more_members}}}"#
        );
        let Ok(item) = Document::parse(&item) else {
            return;
        };
        // Counted from the top, where no item of the upstream's is.
        for frame in (ItemFrames {
            index: u32::MAX - self.own_messages,
            id: &id,
        })
        .lifecycle(item.root())
        {
            if frame.starts_with("event: response.output_text.delta") {
                self.text(text, &frame, out);
            } else {
                self.pass(&frame, out);
            }
        }
    }

    pub fn finish(&mut self, out: &mut String) {
        let text = take(&mut self.homeless);
        self.text(&text, "", out);
        self.flush(out);
    }

    fn flush(&mut self, out: &mut String) {
        self.flush_message(out);
        for frame in take(&mut self.silent_reasoning) {
            self.writer.write_frame(&frame, out);
        }
    }

    fn flush_message(&mut self, out: &mut String) {
        if let Some(message) = self.message.take().filter(|message| !message.swallowed) {
            message
                .waiting
                .iter()
                .for_each(|frame| self.writer.write_frame(frame, out));
        }
    }
}
