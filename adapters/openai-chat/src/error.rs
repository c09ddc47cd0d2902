//! The form of an error, which OpenAI's protocols share.

use pleat_adapter_sdk::errors::is_retryable;
use pleat_adapter_sdk::json::{Splice, quote};
use pleat_adapter_sdk::types::Failure;

/// An error body of OpenAI's protocols: the upstream's own, or else a new one. A stream has no
/// status to go by, so there a failure of the server gets the type and code that agents retry.
pub fn body(failure: &Failure, in_stream: bool) -> String {
    let (kind, code) = match failure.status {
        429 => ("rate_limit_error", "rate_limit_exceeded"),
        status if is_retryable(status) => ("server_error", "server_error"),
        _ => ("invalid_request_error", "invalid_request_error"),
    };
    let Some(document) = failure.upstream_error() else {
        return format!(
            r#"{{"error":{{"message":{},"type":"{kind}","param":null,"code":"{code}"}}}}"#,
            quote(&failure.message)
        );
    };
    let mut splice = Splice::new(document.root());
    if in_stream && kind == "server_error" {
        splice.set(document.root().get("error"), "type", quote(kind));
        splice.set(document.root().get("error"), "code", quote(code));
    }
    splice.text()
}
