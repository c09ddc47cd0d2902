//! Streams whose frames are bytes, not lines.

use crate::Result;
use crate::framing::{Framer, Framing, MAX_FRAME_BYTES};

/// Translates between the frames on the wire and the text frames that an adapter reads and writes.
/// What `encode` makes of a decoded frame should be that frame again, or it reaches the client late.
#[derive(Clone, Copy)]
pub struct Codec {
    /// The length of the frame that these bytes begin, once enough of them have come to tell.
    pub frame_len: fn(&[u8]) -> Result<Option<usize>>,
    /// One whole frame as a text frame, terminator included.
    pub decode: fn(&[u8]) -> Result<String>,
    /// Writes a text frame as a frame of the wire, or nothing if the wire has no such frame.
    pub encode: fn(&str, &mut Vec<u8>),
}

impl Codec {
    pub(crate) fn encode_all(self, framing: Framing, frames: &str, out: &mut Vec<u8>) {
        let frames = Framer::split(framing, frames).expect("the adapter wrote too long a frame");
        frames.iter().for_each(|frame| (self.encode)(frame, out));
    }
}

/// Cuts a stream into a codec's frames, wherever the chunks end.
pub(crate) struct Decoder {
    codec: Codec,
    buffer: Vec<u8>,
    frame_start: usize,
}

impl Decoder {
    pub fn new(codec: Codec) -> Self {
        Self {
            codec,
            buffer: Vec::new(),
            frame_start: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.frame_start));
        self.buffer.extend_from_slice(bytes);
    }

    pub fn next_frame(&mut self) -> Result<Option<String>> {
        let rest = &self.buffer[self.frame_start..];
        let len = (self.codec.frame_len)(rest)?;
        if len == Some(0) || len.unwrap_or(rest.len()) > MAX_FRAME_BYTES {
            return Err(format!(
                "a frame of the stream is empty or longer than {MAX_FRAME_BYTES} bytes"
            ));
        }
        let Some(frame) = len.and_then(|len| rest.get(..len)) else {
            return Ok(None);
        };
        self.frame_start += frame.len();
        (self.codec.decode)(frame).map(Some)
    }

    /// How many of the bytes pushed follow the last frame.
    pub fn unread(&self) -> usize {
        self.buffer.len() - self.frame_start
    }
}
