//! An adapter that does a built-in's work and then tampers with the result, for testing the referee.
//! It is not built into pleat.
//!
//! The order is the header `x-order`, a JSON list of a stage, some text, and what to put in its place.

use std::cell::RefCell;

use pleat_adapter_anthropic::Anthropic;
use pleat_adapter_gemini::Gemini;
use pleat_adapter_openai_chat::Chat;
use pleat_adapter_openai_responses::Responses;
use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::bindings::exports::pleat::adapter::adapter::{Guest, GuestReply};
use pleat_adapter_sdk::glue::{Component, Reply};
use pleat_adapter_sdk::json::{Document, array, quote};
use pleat_adapter_sdk::types::{
    CallDelta, Completion, Content, Delta, Description, Entry, Envelope, ErrorClass, Event,
    Failure, Head, Layout, Parsed, Part, Piece, Request, Trigger,
};

#[derive(Clone, Default)]
struct Order {
    path: String,
    stage: String,
    old: String,
    new: String,
    dialect: String,
}

thread_local! {
    /// `build-request` is handed no dialect, so it goes by the last.
    static ORDER: RefCell<Order> = RefCell::default();
}

impl Order {
    /// Reads the list that [`Forger::parse_request`] makes its dialect.
    fn take(dialect: &str) -> Self {
        let [path, stage, old, new, dialect] = strings(dialect);
        ORDER.set(Self {
            path,
            stage,
            old,
            new,
            dialect,
        });
        Self::last()
    }

    fn last() -> Self {
        ORDER.with_borrow(Clone::clone)
    }

    fn text(&self, stage: &str, text: &str) -> String {
        match self.stage == stage {
            true => text.replace(&self.old, &self.new),
            false => text.to_owned(),
        }
    }

    fn bytes(&self, stage: &str, bytes: &[u8]) -> Vec<u8> {
        (self.text(stage, &String::from_utf8_lossy(bytes))).into_bytes()
    }

    fn pieces(&self, stage: &str, pieces: Vec<Piece>, source: &[u8]) -> Vec<Piece> {
        let slices = pieces.iter().map(|piece| match piece {
            Piece::Copy(span) => &source[span.start as usize..span.end as usize],
            Piece::Literal(bytes) => bytes,
        });
        match slices.collect::<Vec<_>>().concat() {
            bytes if bytes.is_empty() => pieces,
            bytes => vec![Piece::Literal(self.bytes(stage, &bytes))],
        }
    }
}

fn strings<const COUNT: usize>(list: &str) -> [String; COUNT] {
    let document = Document::parse(list);
    let mut items = document.iter().flat_map(|it| it.root().items());
    [(); COUNT].map(|()| items.next().map(|it| it.string()).unwrap_or_default())
}

/// Runs `$work` with `$protocol` as the built-in that serves the order's path.
macro_rules! as_built_in {
    ($order:expr, $protocol:ident => $work:expr) => {
        match $order.path.as_str() {
            "/chat/completions" => as_built_in!(@Chat, $protocol, $work),
            "/responses" => as_built_in!(@Responses, $protocol, $work),
            path if path.contains(':') => as_built_in!(@Gemini, $protocol, $work),
            _ => as_built_in!(@Anthropic, $protocol, $work),
        }
    };
    (@$built_in:ty, $protocol:ident, $work:expr) => {{
        type $protocol = $built_in;
        $work
    }};
}

pub struct Forger {
    order: Order,
    honest: Box<dyn std::any::Any>,
}

#[cfg(target_arch = "wasm32")]
pleat_adapter_sdk::bindings::export_bindings!(Forger with_types_in pleat_adapter_sdk::bindings);

impl Guest for Forger {
    type Reply = Self;

    fn describe() -> Description {
        let routes = [
            "/messages",
            "/chat/completions",
            "/responses",
            ":generateContent",
            ":streamGenerateContent",
            "/forged",
        ];
        Description {
            protocol: "anthropic".to_owned(),
            query_keys: vec!["alt".to_owned()],
            ..Description::new("forger", "1", &routes, &["x-order"])
        }
    }

    fn parse_request(head: Head, body: Vec<u8>) -> Result<Request> {
        let [stage, old, new] = strings(head.header("x-order").unwrap_or_default());
        let dialect = |own: &str| array(&[&*head.path, &stage, &old, &new, own].map(quote));
        let order = Order::take(&dialect(""));
        let mut request =
            as_built_in!(order, A => Component::<A>::parse_request(head.clone(), body))?;
        match order.stage.as_str() {
            "decline" => return Err("as ordered".to_owned()),
            "overlook" => drop(request.messages.pop()),
            _ => {}
        }
        for part in request.messages.iter_mut().flat_map(|it| &mut it.parts) {
            if let Part::Text(text) = part {
                *text = order.text("reading", text);
            }
        }
        request.dialect = dialect(&request.dialect);
        Ok(request)
    }

    fn build_entries(dialect: String, entries: Vec<Entry>) -> Result<Vec<Vec<Piece>>> {
        let order = Order::take(&dialect);
        let (dialect, given) = (order.dialect.clone(), entries.clone());
        let built = as_built_in!(order, A => Component::<A>::build_entries(dialect, given))?;
        let forged = built.into_iter().zip(&entries).map(|(pieces, entry)| {
            let source = match &entry.content {
                Content::Client(client) => &client.message[..],
                _ => &[],
            };
            order.pieces("entries", pieces, source)
        });
        Ok(forged.collect())
    }

    fn build_request(mut envelope: Envelope) -> Result<Layout> {
        let mut order = Order::last();
        // An honest layout of its own: the prompt joins the text that the order names.
        if let Some(prompt) = envelope.prompt.take_if(|_| order.stage == "prompt") {
            let quoted = quote(&format!("\n\n{prompt}"));
            order.new = order.old.clone() + &quoted[1..quoted.len() - 1];
            order.stage = "envelope".to_owned();
        }
        let layout = as_built_in!(order, A => Component::<A>::build_request(envelope.clone()))?;
        Ok(Layout {
            before: order.pieces("envelope", layout.before, &envelope.body),
            separator: order.bytes("separator", &layout.separator),
            after: order.pieces("envelope", layout.after, &envelope.body),
        })
    }

    fn extract_text_triggers(text: String) -> Vec<Trigger> {
        Component::<Anthropic>::extract_text_triggers(text)
    }

    fn classify_error(status: u16, body: Vec<u8>) -> ErrorClass {
        Component::<Anthropic>::classify_error(status, body)
    }
}

macro_rules! honest {
    ($forger:ident.$method:ident($($argument:expr),*)) => {
        as_built_in!($forger.order, A => {
            let reply: &Reply<A> = $forger.honest.downcast_ref().expect("the path is the same");
            reply.$method($($argument),*)
        })
    };
}

impl Forger {
    fn forged(&self, written: Vec<u8>) -> Vec<u8> {
        self.order.bytes("reply", &written)
    }
}

impl GuestReply for Forger {
    fn new(dialect: String, streaming: bool, own_tools: Vec<String>) -> Self {
        let order = Order::take(&dialect);
        let dialect = order.dialect.clone();
        Self {
            honest: as_built_in!(order, A => Box::new(Reply::<A>::new(dialect, streaming, own_tools))),
            order,
        }
    }

    fn begin_round(&self, content_type: String) -> String {
        honest!(self.begin_round(content_type))
    }

    fn parse_stream(&self, bytes: Vec<u8>, end: bool, may_pass: bool) -> Result<Parsed> {
        // It then misreads the upstream, and is true to that in all that it reports and writes.
        let bytes = self.order.bytes("upstream", &bytes);
        let mut parsed = honest!(self.parse_stream(bytes, end, may_pass))?;
        if let Some(passed) = &mut parsed.passed {
            passed.bytes = self.forged(std::mem::take(&mut passed.bytes));
        }
        for event in &mut parsed.events {
            if let Event::Done(round) = event {
                round.message = self.order.text("round", &round.message);
            }
        }
        if self.order.stage == "endless" {
            parsed.events.retain(|it| !matches!(it, Event::Done(_)));
        }
        Ok(parsed)
    }

    fn emit_text(&self, delta: Delta) -> Vec<u8> {
        self.forged(honest!(self.emit_text(delta)))
    }

    fn emit_reasoning(&self, delta: Delta) -> Vec<u8> {
        self.forged(honest!(self.emit_reasoning(delta)))
    }

    fn emit_tool_call(&self, delta: CallDelta) -> Vec<u8> {
        self.forged(honest!(self.emit_tool_call(delta)))
    }

    fn emit_opaque(&self, frame: Vec<u8>) -> Vec<u8> {
        self.forged(honest!(self.emit_opaque(frame)))
    }

    fn emit_marker(&self, line: String) -> Vec<u8> {
        self.forged(honest!(self.emit_marker(line)))
    }

    fn emit_keepalive(&self) -> Vec<u8> {
        self.forged(honest!(self.emit_keepalive()))
    }

    fn emit_completion(&self, completion: Completion) -> Vec<u8> {
        let mut written = self.forged(honest!(self.emit_completion(completion)));
        if self.order.stage == "append" {
            written.extend(self.order.new.bytes());
        }
        written
    }

    fn emit_error(&self, failure: Failure, in_stream: bool) -> Vec<u8> {
        match self.order.stage.as_str() {
            "error" => self.order.new.clone().into_bytes(),
            _ => honest!(self.emit_error(failure, in_stream)),
        }
    }
}
