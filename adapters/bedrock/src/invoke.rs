//! InvokeModel with a Claude model: Messages, with the model in the path and each event in base64.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use pleat_adapter_anthropic::Anthropic;
use pleat_adapter_sdk::codec::Codec;
use pleat_adapter_sdk::json::{Document, Json};
use pleat_adapter_sdk::types::{Failure, Head, Request};
use pleat_adapter_sdk::{Derived, Result, Service, sse};

use crate::{error, event_stream};

pub type Invoke = Derived<InvokeModel>;

const CHUNK: &str = "chunk";
/// Opens the comment that keeps the padding of a chunk, so that the chunk can be made again.
const PADDING: &str = ":p ";

pub struct InvokeModel;

impl Service for InvokeModel {
    type Base = Anthropic;

    const NAME: &str = "bedrock-invoke";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROUTES: &[&str] = &[
        "/model/{model}/invoke",
        "/model/{model}/invoke-with-response-stream",
    ];
    const STREAM_TYPE: &str = event_stream::CONTENT_TYPE;
    const CODEC: Option<Codec> = Some(Codec {
        decode,
        encode,
        ..event_stream::CODEC
    });

    fn complete_request(head: &Head, body: Json, request: &mut Request) -> Result<()> {
        // Each maker's models take a body of their own here, and several call their history `messages`.
        if !body.get("anthropic_version").is_string() {
            return Err("it is not for one of Anthropic's models".to_owned());
        }
        request.streaming = head.path.ends_with("-stream");
        Ok(())
    }

    fn error(failure: &Failure, in_stream: bool) -> Option<String> {
        Some(error::write(failure, in_stream))
    }
}

fn decode(frame: &[u8]) -> Result<String> {
    let frame = (event_stream::CODEC.decode)(frame)?;
    match event_stream::name(&frame) {
        CHUNK => {}
        error::EVENT => return Ok(frame),
        _ => return Ok(sse::COMMENT.to_owned()),
    }
    let inner = sse::read(&frame, |chunk| {
        let bytes = STANDARD.decode(&*chunk.get("bytes").str()).ok()?;
        let event = Document::from_bytes(&bytes).ok()?;
        let event = sse::frame(&event.root().get("type").str(), event.root().raw());
        Some(match chunk.get("p") {
            padding if padding.is_string() => format!("{PADDING}{}\n{event}", padding.raw()),
            _ => event,
        })
    });
    (inner.flatten()).ok_or_else(|| "a chunk of the stream holds no JSON in base64".to_owned())
}

fn encode(frame: &str, out: &mut Vec<u8>) {
    match event_stream::name(frame) {
        error::EVENT => (event_stream::CODEC.encode)(frame, out),
        // Bedrock's clients would hand a ping on as an event of the message.
        "ping" => event_stream::event(event_stream::KEEPALIVE, "{}", out),
        _ => {
            let bytes = STANDARD.encode(&*sse::data(frame).unwrap_or_default());
            let padding = frame.strip_prefix(PADDING).and_then(|it| it.lines().next());
            let padding = padding.map_or_else(String::new, |it| format!(r#","p":{it}"#));
            event_stream::event(CHUNK, &format!(r#"{{"bytes":"{bytes}"{padding}}}"#), out);
        }
    }
}
