//! Joins an [`Adapter`] to the generated bindings.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::exports::pleat::adapter::adapter::{Guest, GuestReply};
use crate::exchange::Exchange;
use crate::inability_bindings::exports::pleat::adapter::inabilities;
use crate::json::{Document, valid_arguments, without_lone_surrogates};
use crate::trait_bindings::exports::pleat::adapter::model_traits;
use crate::types::{
    CallDelta, Completion, Content, Delta, Description, Entry, Envelope, ErrorClass, Event,
    Failure, Head, Layout, Parsed, Piece, Request, Trigger,
};
use crate::{Adaptation, Adapter, Result};

pub struct Component<A>(PhantomData<A>);

impl<A: Adapter> Guest for Component<A> {
    type Reply = Reply<A>;

    fn describe() -> Description {
        A::describe()
    }

    fn parse_request(head: Head, body: Vec<u8>) -> Result<Request> {
        A::parse_request(&head, Document::from_bytes(&body)?.root())
    }

    fn build_entries(dialect: String, entries: Vec<Entry>) -> Result<Vec<Vec<Piece>>> {
        entries
            .into_iter()
            .map(|entry| A::build_entry(&dialect, &well_formed(entry)))
            .collect()
    }

    fn build_request(envelope: Envelope) -> Result<Layout> {
        A::build_request(&envelope, Document::from_bytes(&envelope.body)?.root())
    }

    fn extract_text_triggers(text: String) -> Vec<Trigger> {
        A::extract_text_triggers(&text)
    }

    fn classify_error(status: u16, body: Vec<u8>) -> ErrorClass {
        A::classify_error(status, &String::from_utf8_lossy(&body))
    }
}

impl<A: Adapter> model_traits::Guest for Component<A> {
    fn adapt(mut request: Adaptation, traits: Vec<String>) -> Adaptation {
        A::adapt(&mut request, &traits);
        request
    }
}

impl<A: Adapter> inabilities::Guest for Component<A> {
    fn cannot() -> Vec<String> {
        A::CANNOT.iter().map(|&name| name.to_owned()).collect()
    }
}

/// A model can write JSON that its own server refuses to read.
fn well_formed(mut entry: Entry) -> Entry {
    match &mut entry.content {
        Content::Round(round) => round.message = without_lone_surrogates(&round.message).into(),
        Content::Call(call) => call.arguments = valid_arguments(&call.arguments).into(),
        _ => {}
    }
    entry
}

pub struct Reply<A> {
    exchange: RefCell<Exchange<A>>,
    own_tools: Vec<String>,
}

impl<A: Adapter> GuestReply for Reply<A> {
    fn new(dialect: String, streaming: bool, own_tools: Vec<String>) -> Self {
        Self {
            exchange: RefCell::new(Exchange::new(&dialect, streaming)),
            own_tools,
        }
    }

    fn begin_round(&self, content_type: String) -> String {
        self.exchange
            .borrow_mut()
            .begin_round(&content_type)
            .to_owned()
    }

    fn parse_stream(&self, bytes: Vec<u8>, end: bool, may_pass: bool) -> Result<Parsed> {
        let own_tools = may_pass.then_some(&self.own_tools[..]);
        self.exchange.borrow_mut().parse(&bytes, end, own_tools)
    }

    fn emit_text(&self, delta: Delta) -> Vec<u8> {
        self.exchange.borrow_mut().emit(Event::Text(delta))
    }

    fn emit_reasoning(&self, delta: Delta) -> Vec<u8> {
        self.exchange.borrow_mut().emit(Event::Reasoning(delta))
    }

    fn emit_tool_call(&self, delta: CallDelta) -> Vec<u8> {
        self.exchange.borrow_mut().emit(Event::ToolCall(delta))
    }

    fn emit_opaque(&self, frame: Vec<u8>) -> Vec<u8> {
        self.exchange.borrow_mut().emit(Event::Opaque(frame))
    }

    fn emit_marker(&self, line: String) -> Vec<u8> {
        self.exchange.borrow_mut().emit_marker(&line)
    }

    fn emit_keepalive(&self) -> Vec<u8> {
        self.exchange.borrow_mut().emit(Event::Keepalive)
    }

    fn emit_completion(&self, completion: Completion) -> Vec<u8> {
        self.exchange.borrow_mut().emit_completion(completion)
    }

    fn emit_error(&self, failure: Failure, in_stream: bool) -> Vec<u8> {
        self.exchange.borrow_mut().emit_error(&failure, in_stream)
    }
}
