//! A whole response and its stream say the same. This joins the chunks of a stream.

use pleat_adapter_sdk::json::{Json, Merged, array};
use pleat_adapter_sdk::sse;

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
    parts: Vec<Merged>,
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
        match self.parts.last_mut() {
            _ if plain.is_some() && part.get("text").is_empty() => return,
            Some(last) if plain.is_some() && plain == self.last_plain => {
                last.append("text", part.get("text"))
            }
            _ => self.parts.push(Merged::of(part)),
        }
        self.last_plain = plain;
    }

    pub fn json(&self) -> String {
        format!(
            r#"{{"role":"model","parts":{}}}"#,
            array(&self.parts.iter().map(Merged::json).collect::<Vec<_>>())
        )
    }
}
