//! A whole response and its stream say the same. This joins the chunks of a stream.

use pleat_adapter_sdk::json::{Json, Merged, array};
use pleat_adapter_sdk::sse;

use crate::partial::PartialCall;

pub fn candidate(chunk: Json) -> Json {
    chunk.get("candidates").first()
}

pub fn parts(chunk: Json) -> Json {
    candidate(chunk).get("content").get("parts")
}

pub fn join(frames: &[String]) -> String {
    let (mut body, mut first_candidate, mut turn) =
        (Merged::default(), Merged::default(), Assembly::default());
    for frame in frames {
        sse::read(frame, |chunk| {
            body.update(chunk);
            first_candidate.update(candidate(chunk));
            parts(chunk).items().for_each(|part| turn.add(part));
        });
    }
    if body.has("candidates") {
        first_candidate.set_json("content", turn.json());
        body.set_json("candidates", array(&[first_candidate.json()]));
    }
    body.json()
}

/// The turn that the parts so far add up to.
#[derive(Default)]
pub struct Assembly {
    /// Each with its call, if that came in pieces.
    parts: Vec<(Merged, Option<PartialCall>)>,
    /// Whether the last part is a thought, if it is plain.
    last_plain: Option<bool>,
}

/// Text without a signature or anything else beside it. Only such parts may be merged.
pub fn is_plain(part: Json) -> bool {
    part.get("text").is_string()
        && part
            .members()
            .all(|(key, _)| key.is("text") || key.is("thought"))
}

impl Assembly {
    pub fn add(&mut self, part: Json) {
        let plain = is_plain(part).then(|| part.get("thought").is_true());
        let call = part.get("functionCall");
        match self.parts.last_mut() {
            _ if plain.is_some() && part.get("text").is_empty() => return,
            Some((last, _)) if plain.is_some() && plain == self.last_plain => {
                last.append("text", part.get("text"))
            }
            Some((_, Some(partial))) if call.is_set() && call.get("name").is_empty() => {
                partial.add(call)
            }
            _ => self
                .parts
                .push((Merged::of(part), PartialCall::begun_by(call))),
        }
        self.last_plain = plain;
    }

    /// The name of the call that `part`, which was added last, is or continues.
    pub fn call_name(&self, part: Json) -> String {
        match self.parts.last() {
            Some((_, Some(partial))) => partial.fields.text("name"),
            _ => part.get("functionCall").get("name").string(),
        }
    }

    pub fn json(&self) -> String {
        let parts = self.parts.iter().map(|(part, partial)| {
            let mut part = part.clone();
            if let Some(call) = partial {
                part.set_json("functionCall", call.json());
            }
            part.json()
        });
        format!(
            r#"{{"role":"model","parts":{}}}"#,
            array(&parts.collect::<Vec<_>>())
        )
    }
}
