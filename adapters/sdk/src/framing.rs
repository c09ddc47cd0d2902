//! Cuts a byte stream into frames: the same ones wherever the chunks end, in linear time.

use std::borrow::Cow;

use crate::Result;

/// The longest frame, and the longest response that is not streamed. Generated images arrive whole.
pub const MAX_FRAME_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Framing {
    /// Server-sent events: a frame ends with a blank line.
    Sse,
    /// NDJSON: a frame is a line.
    Lines,
}

impl Framing {
    pub const fn content_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
            Self::Lines => "application/x-ndjson",
        }
    }
}

/// Lines end in LF, CRLF or CR. A frame keeps its terminator; blank lines between frames are dropped.
pub struct Framer {
    framing: Framing,
    buffer: Vec<u8>,
    frame_start: usize,
    line_start: usize,
    scanned: usize,
    /// The frame's last line ended in a lone CR, so no LF is worth waiting for.
    lone_cr: bool,
}

impl Framer {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            buffer: Vec::new(),
            frame_start: 0,
            line_start: 0,
            scanned: 0,
            lone_cr: false,
        }
    }

    /// All the frames of a finished stream.
    pub fn split(framing: Framing, stream: &str) -> Result<Vec<String>> {
        let mut framer = Self::new(framing);
        framer.push(stream.as_bytes());
        let mut frames = Vec::new();
        while let Some(frame) = framer.next_frame()? {
            frames.push(frame.into_owned());
        }
        frames.extend(framer.finish());
        Ok(frames)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let consumed = std::mem::take(&mut self.frame_start);
        self.buffer.drain(..consumed);
        self.line_start -= consumed;
        self.scanned -= consumed;
        self.buffer.extend_from_slice(bytes);
    }

    pub fn next_frame(&mut self) -> Result<Option<Cow<'_, str>>> {
        let end = self.find_end();
        if end.unwrap_or(self.buffer.len()) - self.frame_start > MAX_FRAME_BYTES {
            return Err(format!(
                "a frame of the stream is longer than {MAX_FRAME_BYTES} bytes"
            ));
        }
        Ok(end.map(|end| {
            let start = std::mem::replace(&mut self.frame_start, end);
            text_of(&self.buffer[start..end])
        }))
    }

    /// How many of the bytes pushed follow the last frame.
    pub(crate) fn unread(&self) -> usize {
        self.buffer.len() - self.frame_start
    }

    fn find_end(&mut self) -> Option<usize> {
        loop {
            let Some(distance) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.scanned..]) else {
                self.scanned = self.buffer.len();
                return None;
            };
            let at = self.scanned + distance;
            let blank = at == self.line_start;
            let may_be_crlf = self.buffer[at] == b'\r' && !(blank && self.lone_cr);
            let end = match self.buffer.get(at + 1) {
                Some(b'\n') if may_be_crlf => at + 2,
                None if may_be_crlf => {
                    self.scanned = at;
                    return None;
                }
                _ => at + 1,
            };
            self.lone_cr = self.buffer[end - 1] == b'\r';
            (self.line_start, self.scanned) = (end, end);
            if at == self.frame_start {
                self.frame_start = end;
            } else if blank || self.framing == Framing::Lines {
                return Some(end);
            }
        }
    }

    /// What follows the last whole frame, with a terminator added.
    pub fn finish(&self) -> Option<String> {
        let rest = self.buffer[self.frame_start..].trim_ascii_end();
        let terminator = if self.framing == Framing::Sse {
            "\n\n"
        } else {
            "\n"
        };
        (!rest.is_empty()).then(|| String::from_utf8_lossy(rest).into_owned() + terminator)
    }
}

/// As `String::from_utf8_lossy`, which is several times slower on text that needs no mending.
pub(crate) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}
