//! Reads the upstream's response: events that hold a `text`, a `call`, an `error` or a `stop`.

use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Event, Round, Stop, Usage};
use pleat_adapter_sdk::{Result, errors, sse};

use crate::request;

/// What the model has said so far in one round.
#[derive(Default)]
pub struct Reply {
    text: String,
    calls: Vec<String>,
}

impl Reply {
    /// Each event carries its frame, which comes back to `emit_*` if the client is to see it.
    pub fn read(&mut self, frame: &str, events: &mut Vec<Event>) -> Result<()> {
        let Some(data) = sse::data(frame) else {
            events.push(Event::Keepalive);
            return Ok(());
        };
        let document = Document::parse(&data)?;
        let event = document.root();
        let (text, call, error) = (event.get("text"), event.get("call"), event.get("error"));
        if text.is_set() {
            self.text += &text.str();
            events.push(Event::text(text.str(), frame));
        } else if call.is_set() {
            self.calls.push(call.raw().to_owned());
            events.push(Event::tool_call(call.get("name").str(), frame));
        } else if error.is_set() {
            events.push(Event::Error(errors::failure(error, &data)));
        } else if event.get("stop").is_set() {
            events.extend([usage(event.get("usage")), self.done(event.get("stop"))?]);
        } else {
            events.push(Event::opaque(frame));
        }
        Ok(())
    }

    fn done(&self, stop: Json) -> Result<Event> {
        let (text, calls) = (quote(&self.text), array(&self.calls));
        let message = format!(r#"[{{"role":"assistant","content":{text},"calls":{calls}}}]"#);
        let parts = request::message(Document::parse(&message)?.root().first()).parts;
        let stop = if stop.is("length") {
            Stop::CutShort
        } else {
            Stop::Finished
        };
        Ok(Event::Done(Round {
            id: String::new(),
            message,
            parts,
            stop,
        }))
    }
}

fn usage(usage: Json) -> Event {
    Event::Usage(Usage {
        input_tokens: usage.get("input").count(),
        cache_read_tokens: 0,
        cache_write_tokens: 0,
        output_tokens: usage.get("output").count(),
    })
}

pub fn text_frame(text: &str) -> String {
    sse::frame("", &format!(r#"{{"text":{}}}"#, quote(text)))
}

/// A whole response, as the frames in which it would have been streamed.
pub fn split(body: Json) -> Result<Vec<String>> {
    let mut frames = vec![text_frame(&body.get("content").str())];
    for call in body.get("calls").items() {
        frames.push(sse::frame("", &format!(r#"{{"call":{}}}"#, call.raw())));
    }
    let mut ending = Splice::new(body);
    ending.unset(body, "content");
    ending.unset(body, "calls");
    frames.push(sse::frame("", &ending.text()));
    Ok(frames)
}

/// The reverse of `split`, for a client that is not streaming.
pub fn join(frames: &[String]) -> Result<String> {
    let mut reply = Reply::default();
    for frame in frames {
        reply.read(frame, &mut Vec::new())?;
    }
    let ending = frames.last().and_then(|frame| sse::data(frame));
    let ending = ending.ok_or("the response has no ending")?;
    let document = Document::parse(&ending)?;
    let mut body = Splice::new(document.root());
    body.set(document.root(), "content", quote(&reply.text));
    body.set(document.root(), "calls", array(&reply.calls));
    Ok(body.text())
}
