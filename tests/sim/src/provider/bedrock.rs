//! Writes Bedrock's responses. A stream is written as text here, and framed on its way out.

use serde_json::{Value, json};

use super::answer::{Answer, Event, Mark};
use super::anthropic;
use crate::bedrock::to_converse;

fn event(mark: Mark, name: &str, payload: &Value) -> Event {
    Event {
        mark,
        bytes: format!("event: {name}\ndata: {payload}\n\n"),
    }
}

pub fn exception(message: &str) -> Event {
    let payload = json!({"message": message});
    event(Mark::Ending, "serviceUnavailableException", &payload)
}

pub fn converse_whole(answer: &Answer) -> Value {
    to_converse::response(&anthropic::response::whole(answer))
}

pub fn converse_stream(answer: &Answer) -> Vec<Event> {
    let mut events = Vec::new();
    for Event { mark, bytes } in anthropic::response::stream(answer) {
        let (_, data) = bytes.split_once("data: ").expect("an event has data");
        let data = serde_json::from_str(data).expect("its data is JSON");
        for (name, payload) in to_converse::events(&data) {
            events.push(event(mark, name, &payload));
        }
    }
    events
}
