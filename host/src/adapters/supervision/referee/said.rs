//! The calls and other entries of a response, as the built-in has read them.

use std::collections::{HashMap, HashSet};

use super::likeness::{is_same_json, settled};
use super::provenance::{Strings, is_word};
use super::{Ruling, breach};
use crate::adapters::wit::{CallDelta, Event, Part, ToolCall};

pub const INVENTED: &str = "it sent the client something that the upstream did not say";
const FORGED_CALL: &str = "it sent the client a tool call that the upstream did not make";

#[derive(Default)]
pub struct Said {
    /// Of all the rounds that have ended.
    parts: Vec<Part>,
    call_frames: Vec<CallDelta>,
}

impl Said {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::ToolCall(delta) => self.call_frames.push(delta.clone()),
            Event::Done(round) => self.parts.extend_from_slice(&round.parts),
            _ => {}
        }
    }

    /// `written` may hold less than this, but nothing else.
    pub fn covers(&self, written: &Self) -> Ruling<()> {
        let mut made = self.calls();
        let is_made = |call: &ToolCall| {
            made.any(|it| it.name == call.name && is_same_json(&it.arguments, &call.arguments))
        };
        if !written.calls().all(is_made) || !self.covers_pieces(written) {
            return breach(FORGED_CALL);
        }
        // A bare string only names an entry, as a marker's does.
        let is_said = |json: &str| {
            json.starts_with('"') || self.others().any(|said| is_same_json(said, json))
        };
        match written.others().all(is_said) {
            true => Ok(()),
            false => breach(INVENTED),
        }
    }

    /// Some protocols send a call's arguments in pieces and then whole, and a client may go by the pieces.
    /// So what stands under one key must join up as the upstream's does, or into whole arguments.
    fn covers_pieces(&self, written: &Self) -> bool {
        let is_written = |name: &str| written.calls().any(|call| call.name == name);
        let own = self.pieces(is_written);
        let wholes: HashSet<_> = (self.calls().map(|call| &call.arguments))
            .flat_map(|json| Strings::of(json.as_bytes()).chain([settled(json)]))
            .collect();
        let is_whole = |joined: &str| {
            wholes.contains(joined) || (joined.ends_with('}') && wholes.contains(&settled(joined)))
        };
        written.pieces(|_| true).iter().all(|(key, pieces)| {
            let own = own.get(key).map_or(&[][..], Vec::as_slice);
            // As the name of a model does, it stands whole in each frame.
            let is_label = |label: &String| own.iter().chain(pieces).all(|it| it == label);
            let left_over = || {
                pieces.iter().fold(String::new(), |joined, piece| {
                    let joined = joined + piece;
                    if is_whole(&joined) {
                        String::new()
                    } else {
                        joined
                    }
                })
            };
            own.concat() == pieces.concat()
                || own.first().is_some_and(is_label)
                || is_word(left_over().trim())
        })
    }

    /// The strings in the frames of some tools' calls, by their keys.
    fn pieces(&self, is_wanted: impl Fn(&str) -> bool) -> HashMap<String, Vec<String>> {
        let mut pieces = HashMap::<_, Vec<_>>::new();
        for delta in self.call_frames.iter().filter(|it| is_wanted(&it.name)) {
            for (key, string) in Strings::of(&delta.frame).with_keys() {
                pieces.entry(key).or_default().push(string);
            }
        }
        pieces
    }

    fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }

    fn others(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Other(json) => Some(json.as_str()),
            _ => None,
        })
    }
}
