//! HTTP as every other module needs it: bodies, responses, URLs, limits, addresses and TLS.

pub mod addresses;
pub mod bedrock;
pub mod body;
mod limits;
mod load;
mod target;
pub mod tls;
pub mod upload;
pub mod vertex;

use hyper::header::{CONTENT_TYPE, HeaderValue, UPGRADE};
use hyper::{HeaderMap, Response, StatusCode};

pub use body::Body;
pub use limits::Limits;
pub use load::{InFlight, Overloaded, Permit};
pub use target::{BaseUrl, UpstreamUrl};

/// With status 426, which makes agents fall back on HTTP at once.
pub const NO_WEBSOCKETS: &str = "WebSockets are not relayed; use HTTP";

pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    (headers.get(UPGRADE)).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn document(media_type: &'static str, content: impl Into<bytes::Bytes>) -> Response<Body> {
    let mut response = Response::new(body::full(content));
    let media_type = HeaderValue::from_static(media_type);
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response
}

pub fn json_response(status: StatusCode, json: impl Into<bytes::Bytes>) -> Response<Body> {
    let mut response = document("application/json", json);
    *response.status_mut() = status;
    response
}

/// An error in the shape that the usual clients can all read, for when no adapter can give its own.
pub fn error_response(status: StatusCode, message: &str) -> Response<Body> {
    let error = serde_json::json!({"type": "error", "error": {"type": "pleat_error", "code": status.as_u16(), "message": format!("pleat: {message}")}});
    json_response(status, error.to_string())
}
