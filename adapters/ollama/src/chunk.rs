//! Writes the chunks of a stream. A whole response is one chunk that holds the whole message.

use pleat_adapter_sdk::json::{Document, Json, Merged, Splice, quote};
use pleat_adapter_sdk::types::Completion;
use pleat_adapter_sdk::{Result, usage};

/// The members of a message that grow from chunk to chunk.
const GROWING: [&str; 3] = ["thinking", "content", "tool_calls"];
/// What every chunk has. The last one also has the statistics.
const COMMON: [&str; 4] = ["model", "created_at", "message", "done"];
/// For what pleat must write before the upstream has sent a chunk.
const BLANK: &str = r#"{"model":"","created_at":"1970-01-01T00:00:00Z","message":{"role":"assistant","content":""},"done":true,"done_reason":"stop"}"#;

/// In JSON a line break can only be white space.
pub fn line(json: &str) -> String {
    json.replace(['\n', '\r'], " ") + "\n"
}

fn edit(frame: &str, edit: impl for<'a> FnOnce(Json<'a>, &mut Splice<'a>)) -> String {
    let frame = if frame.is_empty() { BLANK } else { frame };
    let document = Document::parse(frame).expect("the frame was read before");
    let mut splice = Splice::new(document.root());
    edit(document.root(), &mut splice);
    line(&splice.text())
}

/// Leaves in the chunk's message only `kept`: its thinking, its content, or one of its calls.
fn empty_but<'a>(splice: &mut Splice<'a>, chunk: Json<'a>, kept: Json<'a>) {
    let [thinking, content, calls] = GROWING.map(|key| chunk.get("message").get(key));
    if thinking != kept {
        splice.remove(thinking);
    }
    if content != kept {
        splice.replace_text(content, "");
    }
    if calls.items().any(|call| call == kept) {
        let others = calls.items().filter(|&call| call != kept);
        others.for_each(|call| splice.remove(call));
    } else {
        splice.remove(calls);
    }
}

fn unfinish<'a>(splice: &mut Splice<'a>, chunk: Json<'a>) {
    let members = chunk.members();
    let besides = members.filter(|(key, _)| !COMMON.iter().any(|name| key.is(name)));
    besides.for_each(|(_, value)| splice.remove(value));
    splice.set(chunk, "done", "false");
}

/// `chunk` with only `piece` of its message, and not as the last.
pub fn only<'a>(chunk: Json<'a>, piece: Json<'a>) -> String {
    let mut splice = Splice::new(chunk);
    empty_but(&mut splice, chunk, piece);
    if chunk.get("done").is_true() {
        unfinish(&mut splice, chunk);
    }
    line(&splice.text())
}

pub fn with_text(frame: &str, text: &str) -> String {
    edit(frame, |chunk, splice| {
        splice.replace_text(chunk.get("message").get("content"), text)
    })
}

/// A chunk of `text`, with the model and the time of the chunk `like`.
pub fn saying(text: &str, like: &str) -> String {
    edit(like, |chunk, splice| {
        unfinish(splice, chunk);
        let message = format!(r#"{{"role":"assistant","content":{}}}"#, quote(text));
        splice.set(chunk, "message", message);
    })
}

/// What the last chunk said has gone out already, in chunks of its own.
pub fn ending(frame: &str, completion: Completion) -> String {
    edit(frame, |chunk, splice| {
        empty_but(splice, chunk, Json::ABSENT);
        let counts = [chunk.get("eval_count"), Json::ABSENT];
        usage::raise(splice, counts, completion.earlier_output_tokens);
    })
}

/// Adds the message of `chunk` to those before it.
pub fn add(message: &mut Merged, chunk: Json) {
    for (key, value) in chunk.get("message").members() {
        match key.str() {
            key if GROWING.contains(&&*key) => message.append(&key, value),
            key => message.set(&key, value),
        }
    }
}

pub fn join(frames: &[String]) -> Result<String> {
    let (mut body, mut message) = (Merged::default(), Merged::default());
    for frame in frames {
        let document = Document::parse(frame)?;
        body.update(document.root());
        add(&mut message, document.root());
    }
    body.set_json("message", message.json());
    Ok(body.json())
}
