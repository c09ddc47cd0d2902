//! Bedrock's exceptions. Inside a stream, the adapters see one as an `error` event of Messages.

use pleat_adapter_sdk::json::{Document, Merged, quote};
use pleat_adapter_sdk::types::Failure;
use pleat_adapter_sdk::{errors, sse};

use crate::event_stream;

pub const EVENT: &str = "error";

/// The text frame for the exception `name`.
pub fn frame(name: &str, payload: &str) -> String {
    let mut error = match Document::parse(payload) {
        Ok(payload) if payload.root().is_object() => {
            let mut error = Merged::of(payload.root());
            if !error.has("message") {
                error.set("message", payload.root().get("Message"));
            }
            error
        }
        _ => Merged::default(),
    };
    if !error.has_text("message") {
        error.set_json("message", quote(name));
    }
    let status = match &*name.to_ascii_lowercase() {
        "validationexception" => 400,
        "accessdeniedexception" => 403,
        "modeltimeoutexception" => 408,
        "throttlingexception" => 429,
        "serviceunavailableexception" => 503,
        _ => 500,
    };
    error.set_json("type", quote(name));
    error.set_json("status", status.to_string());
    let data = format!(r#"{{"type":"error","error":{}}}"#, error.json());
    sse::frame(EVENT, &data)
}

/// The name and the payload of the exception that a text frame stands for.
pub fn exception(frame: &str) -> Option<(String, String)> {
    if event_stream::name(frame) != EVENT {
        return None;
    }
    sse::read(frame, |event| {
        let mut payload = Merged::of(event.get("error"));
        let name = payload.text("type");
        payload.remove("type");
        payload.remove("status");
        (name, payload.json())
    })
}

/// What the client gets for `failure`: an exception in its stream, or the body of an HTTP error.
pub fn write(failure: &Failure, in_stream: bool) -> String {
    let upstream = failure.upstream_error();
    let upstream = upstream.as_ref().map(|body| body.root().get("error"));
    if let Some(error) =
        upstream.filter(|it| in_stream && it.get("type").str().ends_with("Exception"))
    {
        return frame(&error.get("type").str(), error.raw());
    }
    // An HTTP error of a later round holds its words in `message`.
    let said = Document::from_bytes(&failure.upstream).ok();
    let said = said.map(|body| body.root().get("message").string());
    let message = quote(
        said.as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or(&failure.message),
    );
    // A stream has only these four in both of the protocols.
    let name = match failure.status {
        429 => "ThrottlingException",
        503 | 529 => "ServiceUnavailableException",
        status if errors::is_retryable(status) => "InternalServerException",
        401 | 403 if !in_stream => "AccessDeniedException",
        _ => "ValidationException",
    };
    if in_stream {
        let member = name[..1].to_ascii_lowercase() + &name[1..];
        frame(&member, &format!(r#"{{"message":{message}}}"#))
    } else {
        format!(r#"{{"__type":"{name}","message":{message}}}"#)
    }
}
