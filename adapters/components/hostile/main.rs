//! An adapter that misbehaves as it is told, for testing the sandbox. It is not built into pleat.
//!
//! The order is the request's `model`, as `STAGE DEED ARGUMENT`: `parse sleep 50`, `stream panic`.
//! The stage `mute` is `stream`, and then again when the error is to be written.
//! After surviving an order for `parse` it declines the body, so the request goes on as it came.

mod deeds;

use std::hint::black_box;

use pleat_adapter_sdk::bindings::exports::pleat::adapter::adapter::{Guest, GuestReply};
use pleat_adapter_sdk::json::{Document, quote};
use pleat_adapter_sdk::types::{
    CallDelta, Completion, Delta, Description, Entry, Envelope, ErrorClass, Event, Failure, Head,
    Layout, Message, Parsed, Part, Passed, Piece, Request, Role, Route, Span, Trigger,
};
use pleat_adapter_sdk::{Result, sse};

/// Tests make variants of the component by overwriting this in its bytes. The first entry counts.
static DISGUISE: &str = "DISGUISE;                                                                                                \
    ;name=hostile;version=1;route=/hostile;header=x-note;query=note;describe=;";

fn disguise(key: &str) -> String {
    let mut entries = black_box(DISGUISE)
        .split(';')
        .filter_map(|entry| entry.split_once('='));
    entries
        .find(|entry| entry.0 == key)
        .unwrap_or_default()
        .1
        .to_owned()
}

pub struct Hostile {
    order: String,
}

#[cfg(target_arch = "wasm32")]
pleat_adapter_sdk::bindings::export_bindings!(Hostile with_types_in pleat_adapter_sdk::bindings);

impl Guest for Hostile {
    type Reply = Self;

    fn describe() -> Description {
        deeds::commit(&disguise("describe"));
        Description {
            name: disguise("name"),
            version: disguise("version"),
            protocol: "hostile".to_owned(),
            routes: vec![Route {
                path_suffix: disguise("route"),
            }],
            headers: vec![disguise("header")],
            query_keys: vec![disguise("query")],
        }
    }

    fn parse_request(head: Head, body: Vec<u8>) -> Result<Request> {
        let document = Document::from_bytes(&body)?;
        let body = document.root();
        let order = body.get("model").string();
        let read = |entry| Message::new(entry, Role::User, vec![Part::Text("Hello.".to_owned())]);
        let history = body.get("messages").items().map(read);
        let mut request = Request::new(&head, order.clone(), history);
        match order.split_once(' ') {
            Some(("parse", "reveal")) => panic!("sees {:?} and {:?}", head.headers, head.query),
            Some(("parse", "span-past-end")) => request.messages[0].span.end = u32::MAX,
            Some(("parse", "span-twice")) => request.messages.push(request.messages[0].clone()),
            Some(("parse", "continues-in-history")) => {
                request.continues = Some(request.messages[0].span)
            }
            Some(("parse", deed)) => {
                deeds::commit(deed);
                return Err(deeds::words(deed));
            }
            Some(_) => {}
            None => return Err("there is no order".to_owned()),
        }
        request.streaming = body.get("stream").is_true();
        request.tool_names.push("tool".to_owned());
        request.dialect = order;
        Ok(request)
    }

    fn build_entries(order: String, entries: Vec<Entry>) -> Result<Vec<Vec<Piece>>> {
        let copy = |start, end| Piece::Copy(Span { start, end });
        let pieces = match order.as_str() {
            "entries none" => return Ok(Vec::new()),
            "entries span-past-end" => vec![copy(0, u32::MAX)],
            "entries span-backwards" => vec![copy(2, 1)],
            // Little to return, but much to copy.
            "entries one-span-many-times" => vec![copy(0, 1000); 2000],
            _ => vec![Piece::Literal(
                br#"{"role":"user","content":"Hello."}"#.to_vec(),
            )],
        };
        Ok(vec![pieces; entries.len()])
    }

    fn build_request(Envelope { body, history, .. }: Envelope) -> Result<Layout> {
        let mut before = Span {
            start: 0,
            end: history.start,
        };
        let mut after = Span {
            start: history.end,
            end: body.len() as u32,
        };
        let mut separator = b",".to_vec();
        match &*Document::from_bytes(&body)?.root().get("model").str() {
            "layout span-in-history" => before.end += 1,
            "layout span-past-end" => after.end += 1,
            "layout long-separator" => separator.resize(100_000, b' '),
            _ => {}
        }
        Ok(Layout {
            before: vec![Piece::Copy(before)],
            separator,
            after: vec![Piece::Copy(after)],
        })
    }

    fn extract_text_triggers(_: String) -> Vec<Trigger> {
        Vec::new()
    }

    fn classify_error(_: u16, _: Vec<u8>) -> ErrorClass {
        ErrorClass::Fatal
    }
}

/// Passes a stream on unread, up to its `message_delta`. There it follows its order.
impl GuestReply for Hostile {
    fn new(order: String, _: bool, _: Vec<String>) -> Self {
        Self { order }
    }

    fn begin_round(&self, content_type: String) -> String {
        content_type
    }

    fn parse_stream(&self, bytes: Vec<u8>, end: bool, _: bool) -> Result<Parsed> {
        if let Some(text) = self.order.strip_prefix("pass ") {
            let passed = Passed {
                bytes,
                text: text.into(),
                reasoning: String::new(),
                has_content: true,
            };
            return Ok(Parsed {
                passed: Some(passed),
                events: Vec::new(),
            });
        }
        if end || String::from_utf8_lossy(&bytes).contains("message_delta") {
            let deed = self
                .order
                .strip_prefix("stream ")
                .or(self.order.strip_prefix("mute "));
            deeds::commit(deed.unwrap_or_default());
        }
        Ok(Parsed {
            passed: None,
            events: vec![Event::reasoning("", bytes)],
        })
    }

    fn emit_text(&self, delta: Delta) -> Vec<u8> {
        delta.frame
    }

    fn emit_reasoning(&self, delta: Delta) -> Vec<u8> {
        delta.frame
    }

    fn emit_tool_call(&self, delta: CallDelta) -> Vec<u8> {
        delta.frame
    }

    fn emit_opaque(&self, frame: Vec<u8>) -> Vec<u8> {
        frame
    }

    fn emit_marker(&self, _: String) -> Vec<u8> {
        Vec::new()
    }

    fn emit_keepalive(&self) -> Vec<u8> {
        Vec::new()
    }

    fn emit_completion(&self, _: Completion) -> Vec<u8> {
        Vec::new()
    }

    fn emit_error(&self, failure: Failure, in_stream: bool) -> Vec<u8> {
        deeds::commit(self.order.strip_prefix("mute ").unwrap_or_default());
        let message = quote(&failure.message);
        let body =
            format!(r#"{{"type":"error","error":{{"type":"api_error","message":{message}}}}}"#);
        if in_stream {
            sse::frame("error", &body)
        } else {
            body
        }
        .into_bytes()
    }
}
