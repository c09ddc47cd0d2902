//! Code Assist, which Gemini CLI uses with a Google login. It is Gemini with each request under
//! `request` and each chunk under `response`.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use pleat_adapter_gemini::Gemini;
use pleat_adapter_sdk::json::{Json, Splice};
use pleat_adapter_sdk::types::{Head, Request};
use pleat_adapter_sdk::{Adapter, Derived, Result, Service, sse};

pub type GeminiCodeAssist = Derived<CodeAssist>;

pub struct CodeAssist;

impl Service for CodeAssist {
    type Base = Gemini;

    const NAME: &str = "gemini-code-assist";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROUTES: &[&str] = &[
        "/v1internal:generateContent",
        "/v1internal:streamGenerateContent",
        "/v1internal:countTokens",
    ];

    fn unwrap_request(body: Json) -> Json {
        body.get("request")
    }

    fn complete_request(_head: &Head, body: Json, request: &mut Request) -> Result<()> {
        // A token count names its model inside.
        let model = body.get("model").or(body.get("request").get("model"));
        request.model = model.str().trim_start_matches("models/").to_owned();
        Ok(())
    }

    fn unwrap_frame(frame: &str) -> Result<Cow<'_, str>> {
        let inner = sse::read(frame, |chunk| match chunk.get("response") {
            _ if is_error(chunk) => None,
            response if response.is_object() => Some(sse::with_data(frame, response.raw())),
            // It only tells of the account's credits.
            _ => Some(sse::with_data(frame, "{}")),
        });
        Ok(inner.flatten().map_or(frame.into(), Cow::from))
    }

    fn wrap_frame<'f>(frame: &'f str, latest: &str) -> Cow<'f, str> {
        sse::edit(frame, |chunk, splice| {
            if !is_error(chunk) {
                let ends = chunk.get("candidates").first().get("finishReason").is_set();
                splice.replace(chunk, wrap(chunk.raw(), latest, ends));
            }
        })
    }

    /// A whole response is one chunk, wrapped already.
    fn split_response(body: Json) -> Result<Vec<String>> {
        Gemini::split_response(body)
    }

    fn wrap_response(body: String, latest: &str) -> String {
        wrap(&body, latest, true)
    }
}

fn is_error(chunk: Json) -> bool {
    chunk.get("error").is_set()
}

/// `response` in the wrapping of the frame `latest`. The client adds up the credits that chunks say
/// were used, so only the chunk that `ends` the reply repeats more than the trace's id.
fn wrap(response: &str, latest: &str, ends: bool) -> String {
    let wrapped = sse::read(latest, |wrapping| {
        let mut splice = Splice::new(wrapping);
        if !(ends && wrapping.get("response").is_object()) {
            let members = wrapping.members();
            let once = members.filter(|(key, _)| !key.is("response") && !key.is("traceId"));
            once.for_each(|(_, value)| splice.remove(value));
        }
        splice.set(wrapping, "response", response);
        splice.text()
    });
    wrapped.unwrap_or_else(|| format!(r#"{{"response":{response}}}"#))
}
