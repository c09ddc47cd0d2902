//! The SDK's JSON reader and its framing.

use pleat_adapter_sdk::framing::{Framer, Framing};
use pleat_adapter_sdk::json::{Document, Json, MAX_DEPTH, Merged, quote};
use pleat_adapter_sdk::sse;
use serde::de::IgnoredAny;
use serde_json::Value;

pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// The reader accepts what serde_json accepts, and reads the same values.
pub fn json(input: &[u8]) {
    let Ok(document) = Document::from_bytes(input) else {
        let brackets = input.iter().filter(|byte| b"[{".contains(byte)).count();
        return assert!(!is_json(input) || brackets > MAX_DEPTH);
    };
    assert!(is_json(input));
    agree(document.root());
    assert!(is_json(document.root().canonical(&[]).as_bytes()));
    assert!(is_json(Merged::of(document.root()).json().as_bytes()));
}

fn agree(json: Json) {
    match serde_json::from_str(json.raw()) {
        Ok(Value::String(text)) => {
            assert_eq!(json.str(), text);
            assert_eq!(serde_json::from_str::<String>(&quote(&text)).unwrap(), text);
        }
        Ok(Value::Array(items)) => assert_eq!(json.items().count(), items.len()),
        Ok(Value::Object(members)) => {
            for (key, value) in members {
                assert_eq!(
                    serde_json::from_str::<Value>(json.get(&key).raw()).unwrap(),
                    value
                );
            }
        }
        // serde_json has no value for a lone surrogate or a huge number.
        _ => drop((json.str(), json.u32(), json.count())),
    }
    json.items().for_each(agree);
    json.members().for_each(|(_, value)| agree(value));
}

/// The frames do not depend on where the chunks end.
pub fn framing(input: &[u8]) {
    for framing in [Framing::Sse, Framing::Lines] {
        let frames = |size: usize| {
            let (mut framer, mut frames) = (Framer::new(framing), Vec::new());
            for chunk in input.chunks(size) {
                framer.push(chunk);
                while let Some(frame) = framer.next_frame().unwrap() {
                    frames.push(frame.into_owned());
                }
            }
            frames.extend(framer.finish());
            frames
        };
        let whole = frames(usize::MAX);
        assert_eq!(whole, frames(crate::piece_size(input)));
        for frame in whole.iter().filter(|frame| sse::data(frame).is_some()) {
            assert_eq!(sse::data(&sse::with_data(frame, "{}")).unwrap(), "{}");
        }
    }
}
