//! The first round's bytes as the upstream sent them. The client gets these while the host hands each
//! event back unchanged. The adapter writes its own version alongside, which takes over at the first
//! change.

use std::collections::VecDeque;

use crate::errors;
use crate::types::{ErrorClass, Event, Failure};

#[derive(Default)]
pub struct Original {
    /// The upstream's bytes from `sent` on. All positions count from the start of the response.
    bytes: Vec<u8>,
    sent: usize,
    /// The end of each frame that has not been sent, and whether it is only a keep-alive.
    frames: VecDeque<(usize, bool)>,
    /// For each event not yet handed back: where its frame ends, if all bytes up to there may be sent
    /// with it.
    cuts: VecDeque<Option<usize>>,
    /// The events that the host has been given, and has not handed back.
    lent: VecDeque<Event>,
    /// Text that the host still holds back from events that it has returned.
    owed_text: String,
    owed_keepalives: usize,
    /// What the adapter wrote for the events whose frames have not been sent.
    written: Vec<u8>,
    /// `written` holds a call. Servers number calls in odd ways, which the adapter could not continue.
    holds_call: bool,
    /// Where the round ended, and the error if it ended in one.
    ending: Option<(usize, Option<Failure>)>,
    /// The frames are a codec's, so no byte tells where one ends.
    pub is_binary: bool,
}

/// An event that has come back unchanged.
#[derive(Clone, Copy)]
pub enum Returned {
    /// Text or reasoning, which must not wait, with the place up to which frames can go out with it.
    Words(Option<usize>),
    Call,
    Other,
}

pub fn is_shown(event: &Event) -> bool {
    matches!(
        event,
        Event::Text(_) | Event::Reasoning(_) | Event::ToolCall(_) | Event::Opaque(_)
    )
}

impl Original {
    pub fn receive(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Notes the `events` of the frame that ends `unread` bytes before the end of what was received.
    /// Without that number it is the rest of the response, which may have been cut anywhere.
    pub fn note_frame(&mut self, unread: Option<usize>, events: &[Event], withholds: bool) {
        let end = self.sent + self.bytes.len() - unread.unwrap_or(0);
        let start = self.frames.back().map_or(self.sent, |&(end, _)| end);
        // Neither a cut frame nor a page of HTML may come before the error that it causes.
        let is_sound = unread.is_some()
            && (self.is_binary
                || !self.bytes[start - self.sent..]
                    .trim_ascii_start()
                    .starts_with(b"<"));
        let is_keepalive = matches!(events, [Event::Keepalive]);
        self.frames.push_back((end, is_keepalive && is_sound));
        self.owed_keepalives += events
            .iter()
            .filter(|event| matches!(event, Event::Keepalive))
            .count();
        match events.last() {
            Some(Event::Done(_)) => self.ending = Some((end, None)),
            Some(Event::Error(failure)) => self.ending = Some((end, Some(failure.clone()))),
            _ => {}
        }
        let may_go = is_sound && !withholds && self.ending.is_none();
        let shown = events.iter().filter(|event| is_shown(event)).count();
        self.cuts
            .extend((1..=shown).map(|nth| (may_go && nth == shown).then_some(end)));
    }

    pub fn lend(&mut self, events: &[Event]) {
        self.lent
            .extend(events.iter().filter(|event| is_shown(event)).cloned());
    }

    /// Takes the next event without showing it to the host. None if the host still has an earlier one.
    pub fn pass(&mut self, event: &Event) -> Option<Returned> {
        (self.lent.is_empty() && self.owed_text.is_empty()).then(|| self.advance(event))
    }

    /// Takes an event back from the host, which may cut text anew. None if it has changed anything else.
    pub fn take_back(&mut self, event: &Event) -> Option<Returned> {
        let Event::Text(returned) = event else {
            let is_next = match (self.lent.pop_front()?, event) {
                (Event::ToolCall(lent), Event::ToolCall(returned)) => lent.frame == returned.frame,
                (lent, _) => lent == *event,
            };
            return (is_next && self.owed_text.is_empty()).then(|| self.advance(event));
        };
        let has_frame = !returned.frame.is_empty();
        if has_frame {
            match self.lent.pop_front()? {
                Event::Text(lent) if lent.frame == returned.frame => self.owed_text += &lent.text,
                _ => return None,
            }
        }
        self.owed_text = self.owed_text.strip_prefix(&returned.text)?.to_owned();
        Some(if has_frame {
            self.advance(event)
        } else {
            Returned::Other
        })
    }

    fn advance(&mut self, event: &Event) -> Returned {
        let cut = self.cuts.pop_front().flatten();
        match event {
            Event::ToolCall(_) => Returned::Call,
            Event::Opaque(_) => Returned::Other,
            _ => Returned::Words(cut.filter(|_| self.owed_text.is_empty())),
        }
    }

    /// Whether a keep-alive that the host asks for is one of the upstream's, which goes out in its place.
    pub fn take_keepalive(&mut self) -> bool {
        let is_owed = self.owed_keepalives > 0;
        self.owed_keepalives -= usize::from(is_owed);
        is_owed
    }

    /// The client has not had all that the adapter wrote.
    pub fn is_behind(&self) -> bool {
        !self.written.is_empty()
    }

    /// Sends the upstream's frames in place of `written`, the adapter's output for an event. Returns
    /// the last frame if the two differ.
    pub fn send(&mut self, written: &[u8], event: Returned, out: &mut Vec<u8>) -> Option<Vec<u8>> {
        self.written.extend_from_slice(written);
        let mut cut = self.sent;
        let mut matched = 0;
        for &(end, is_keepalive) in &self.frames {
            let frame = &self.bytes[cut - self.sent..end - self.sent];
            let blank_lines = frame.iter().take_while(|byte| b"\r\n".contains(byte));
            let frame = &frame[blank_lines.count()..];
            if !is_keepalive && !starts_with(&self.written[matched..], frame) {
                break;
            }
            (cut, matched) = (end, matched + if is_keepalive { 0 } else { frame.len() });
        }
        self.written.drain(..matched);
        self.holds_call = self.is_behind() && (self.holds_call || matches!(event, Returned::Call));
        let mut differs = false;
        if let Returned::Words(Some(end)) = event
            && !written.is_empty()
            && !self.holds_call
        {
            differs = self.is_behind() || cut < end;
            cut = cut.max(end);
            self.written.clear();
        }
        let mut last = 0..0;
        while let Some((end, _)) = self.frames.pop_front_if(|(end, _)| *end <= cut) {
            last = last.end..end - self.sent;
        }
        let last = differs.then(|| self.bytes[last].to_vec());
        out.extend(self.bytes.drain(..cut - self.sent));
        self.sent = cut;
        last
    }

    /// The unsent bytes, if every event has come back and the round ended as `failure` says.
    pub fn rest(&self, failure: Option<&Failure>) -> Option<&[u8]> {
        let (end, own_failure) = self.ending.as_ref()?;
        let ends_alike = match (own_failure, failure) {
            (None, None) => true,
            (Some(own), Some(failure)) => own.upstream == failure.upstream && is_final(own),
            _ => false,
        };
        // What follows the ending may have been cut anywhere.
        let is_whole = self.bytes.ends_with(b"\n") || self.bytes.ends_with(b"]");
        let len = if is_whole && !self.is_binary {
            self.bytes.len()
        } else {
            end - self.sent
        };
        (ends_alike && self.cuts.is_empty() && self.owed_text.is_empty())
            .then(|| &self.bytes[..len])
    }

    /// What the adapter wrote that the client has not had in either form.
    pub fn into_written(self) -> Vec<u8> {
        self.written
    }
}

/// Whether an error can go out unchanged. Any other is rewritten, so that agents recognise it and
/// retry.
fn is_final(failure: &Failure) -> bool {
    let class = errors::classify(failure.status, &String::from_utf8_lossy(&failure.upstream));
    failure.upstream_error().is_some() && class != ErrorClass::Retryable
}

/// In a guest, the standard library compares byte by byte.
fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    let Some(bytes) = bytes.get(..start.len()) else {
        return false;
    };
    let ((words, rest), (start_words, start_rest)) = (bytes.as_chunks(), start.as_chunks());
    let word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
    words.iter().map(word).eq(start_words.iter().map(word)) && rest == start_rest
}
