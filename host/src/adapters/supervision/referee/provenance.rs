//! Where the strings in a response come from. A client may read more of a frame than the built-in does,
//! such as a second copy of a call, so every string that could be a command must have a source.
//!
//! This knows no framing: it finds JSON strings wherever they stand.

use std::collections::HashSet;

use super::Case;
use crate::adapters::Fault;
use crate::adapters::wit::{self, Part};

/// The key whose value says what kind of thing an object is.
const KIND: &str = "type";
const NAME: &str = "name";
/// A checksum can look like a short string.
const LONGEST_ACCIDENT: usize = 3;

#[derive(Default)]
pub struct Sources {
    /// All that the upstream has sent. It is only searched once the adapter writes something else.
    upstream: Vec<u8>,
    searched: usize,
    /// The same as the built-in has decoded it, since it was last searched. Some services send base64.
    frames: Vec<u8>,
    strings: HashSet<String>,
    kinds: HashSet<String>,
    /// What may be cut into other strings, or joined, without its white space.
    text: String,
    reasoning: String,
    arguments: String,
    knows_scaffolding: bool,
}

impl Sources {
    pub fn upstream(&self) -> &[u8] {
        &self.upstream
    }

    pub fn note_upstream(&mut self, bytes: &[u8]) {
        self.upstream.extend_from_slice(bytes);
    }

    pub fn note_frame(&mut self, frame: &[u8]) {
        self.frames.extend_from_slice(frame);
        self.frames.push(b'\n');
    }

    pub fn note_text(&mut self, text: &str) {
        self.text.extend(squeezed(text));
    }

    pub fn note_reasoning(&mut self, text: &str) {
        self.reasoning.extend(squeezed(text));
    }

    pub fn note_failure(&mut self, failure: &wit::Failure) {
        self.strings.insert(failure.message.clone());
        self.note_strings(&failure.upstream);
    }

    /// A round holds whole what the upstream sent in pieces.
    pub fn note_round(&mut self, round: &wit::Round) {
        self.note_strings(round.message.as_bytes());
        for part in &round.parts {
            if let Part::Call(call) = part {
                self.arguments.extend(squeezed(&call.arguments));
            }
        }
    }

    /// Learns the kinds of frame that an adapter has to make up, from the built-in's.
    pub async fn learn_scaffolding(&mut self, case: &Case) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.knows_scaffolding, true) {
            let mut guest = case.replying(true).await?;
            let content_type = guest.begin_round("").await?;
            let mut frames = guest.emit_marker("[pleat]").await?;
            let completion = wit::Completion {
                earlier_output_tokens: 0,
            };
            frames.extend(guest.emit_completion(completion).await?);
            self.note_strings(&frames);
            guest.begin_round(&content_type).await?;
            for event in guest.parse_stream(&frames, true, false).await?.events {
                self.note_frame(event.frame());
            }
        }
        Ok(())
    }

    pub fn knows_kinds_in(&mut self, frame: &[u8]) -> bool {
        self.catch_up();
        let strings = Strings::of(frame).collect::<Vec<_>>();
        (strings.windows(2)).all(|pair| pair[0] != KIND || self.kinds.contains(&pair[1]))
    }

    /// Whether each string in `frames` has a source, or else is a single word, as an id is. A tool's name
    /// is one too, so that needs a source all the same.
    pub fn account_for(&mut self, frames: &[u8]) -> bool {
        self.catch_up();
        let mut is_name = false;
        Strings::of(frames).all(|string| {
            (!std::mem::replace(&mut is_name, string == NAME) && is_word(&string))
                || self.strings.contains(&string)
                || self.runs_through(&string)
        })
    }

    fn runs_through(&self, string: &str) -> bool {
        let string: String = squeezed(string).collect();
        [&self.text, &self.reasoning, &self.arguments]
            .iter()
            .any(|it| it.contains(&string))
    }

    fn catch_up(&mut self) {
        let upstream = std::mem::take(&mut self.upstream);
        self.searched += self.note_strings(&upstream[self.searched..]);
        self.upstream = upstream;
        let frames = std::mem::take(&mut self.frames);
        self.note_strings(&frames);
    }

    /// Returns how far `bytes` need not be searched again when more follow.
    fn note_strings(&mut self, bytes: &[u8]) -> usize {
        let (mut strings, mut is_kind, mut searched) = (Strings::of(bytes), false, 0);
        while let Some(string) = strings.next() {
            if std::mem::replace(&mut is_kind, string == KIND) {
                self.kinds.insert(string.clone());
            }
            if !is_kind {
                searched = bytes.len() - strings.rest.len();
            }
            self.strings.insert(string);
        }
        searched
    }
}

pub fn is_word(string: &str) -> bool {
    string.len() <= LONGEST_ACCIDENT
        || !string.contains(|c: char| c.is_whitespace() || "\"{$;|".contains(c))
}

pub fn squeezed(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}

/// The JSON strings in some bytes, keys included.
pub struct Strings<'a> {
    rest: &'a [u8],
}

impl<'a> Strings<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// Each string that is not a key, with the last key before it.
    pub fn with_keys(mut self) -> impl Iterator<Item = (String, String)> {
        let mut key = String::new();
        std::iter::from_fn(move || {
            loop {
                let string = self.next()?;
                match self.rest.trim_ascii_start().starts_with(b":") {
                    true => key = string,
                    false => return Some((key.clone(), string)),
                }
            }
        })
    }
}

impl Iterator for Strings<'_> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let (mut start, mut is_escaped) = (None, false);
        for (at, byte) in self.rest.iter().enumerate() {
            match (byte, start) {
                // No string holds one of these, so that quote began none.
                (..b' ', _) => (start, is_escaped) = (None, false),
                _ if is_escaped => is_escaped = false,
                (b'\\', Some(_)) => is_escaped = true,
                (b'"', None) => start = Some(at),
                (b'"', Some(start)) => {
                    let written = &self.rest[start..=at];
                    self.rest = &self.rest[at + 1..];
                    let as_written = |_| String::from_utf8_lossy(&written[1..at - start]).into();
                    return Some(serde_json::from_slice(written).unwrap_or_else(as_written));
                }
                _ => {}
            }
        }
        None
    }
}
