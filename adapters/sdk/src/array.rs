//! A stream in the form of one JSON array, whose elements arrive one by one.

use std::mem::{replace, take};

use crate::framing::{Framer, Framing, MAX_FRAME_BYTES};
use crate::{Result, sse};

/// Cuts an array of objects into its elements, wherever the chunks end.
#[derive(Default)]
pub struct ArrayReader {
    element: Vec<u8>,
    depth: u32,
    in_string: bool,
    escaped: bool,
    pub is_closed: bool,
}

impl ArrayReader {
    /// Returns the elements that `bytes` complete, each with the number of bytes that follow it.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<(String, usize)>> {
        let mut elements = Vec::new();
        for (unread, &byte) in (0..bytes.len()).rev().zip(bytes) {
            let was_inside = self.depth > 1;
            match byte {
                _ if take(&mut self.escaped) || self.is_closed => {}
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.is_closed = self.depth == 0;
                }
                _ => {}
            }
            if was_inside || self.depth > 1 {
                self.element.push(byte);
            }
            if was_inside && self.depth == 1 {
                let element = String::from_utf8_lossy(&take(&mut self.element)).into_owned();
                elements.push((element, unread));
            }
        }
        if self.element.len() > MAX_FRAME_BYTES {
            return Err(format!(
                "an element of the stream is longer than {MAX_FRAME_BYTES} bytes"
            ));
        }
        Ok(elements)
    }
}

/// Writes the data of server-sent events as the elements of an array.
#[derive(Default)]
pub struct ArrayWriter {
    is_open: bool,
}

impl ArrayWriter {
    pub fn write(&mut self, events: &str, is_last: bool) -> String {
        let frames = Framer::split(Framing::Sse, events).unwrap_or_default();
        let mut out = String::new();
        for data in frames.iter().filter_map(|frame| sse::data(frame)) {
            let is_open = replace(&mut self.is_open, true);
            out.extend([if is_open { ",\r\n" } else { "[" }, &data, "\n"]);
        }
        if is_last {
            out.push_str(if self.is_open { "]" } else { "[]" });
        } else if out.is_empty() && !events.is_empty() {
            // A keep-alive.
            out.push('\n');
        }
        out
    }
}
