//! The headers and the body of each upstream request that one client request causes.

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use pleat_engine::Digest;

use super::splice::Spliced;
use crate::http::{Body, body};
use crate::proxy::Forward;

const IDEMPOTENCY_HEADERS: [&str; 2] = ["idempotency-key", "x-idempotency-key"];

pub struct Sender {
    /// The client's body as it came, if that was compressed.
    encoded: Option<Bytes>,
    /// The next body is the one that a retry by the client would send too, so it keeps the idempotency
    /// key.
    is_usual: bool,
    built: Vec<Spliced>,
}

impl Sender {
    pub fn new(encoded: Option<Bytes>, is_usual: bool) -> Self {
        Self {
            encoded,
            is_usual,
            built: Vec::new(),
        }
    }

    pub(in crate::proxy) fn prepare(
        &mut self,
        forward: &Forward,
        original: &Bytes,
        built: Option<Spliced>,
    ) -> (HeaderMap, Body) {
        let mut headers = forward.headers.clone();
        // An upstream refuses a key that it has seen with another body, or answers as it did then.
        if !std::mem::take(&mut self.is_usual) {
            for name in IDEMPOTENCY_HEADERS {
                let Some(key) = headers.get_mut(name) else {
                    continue;
                };
                let body = built
                    .clone()
                    .map_or_else(|| original.clone(), Spliced::into_bytes);
                let derived = Digest::of(&[key.as_bytes(), &body]).to_string();
                *key = derived.try_into().expect("it is hexadecimal");
            }
        }
        let Some(built) = built else {
            return (
                headers,
                body::full(self.encoded.as_ref().unwrap_or(original).clone()),
            );
        };
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
        self.built.push(built.clone());
        (headers, built.boxed_unsync())
    }

    /// Every body that was sent, since a refusal could quote any of them.
    pub fn bodies(&self, original: &Bytes) -> Vec<Bytes> {
        let built = self.built.iter().cloned().map(Spliced::into_bytes);
        built.chain([original.clone()]).collect()
    }
}
