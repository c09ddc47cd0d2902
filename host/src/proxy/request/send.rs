//! The headers, the body and the signature of each upstream request that one client request causes.

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use hyper::{HeaderMap, Response, StatusCode};
use pleat_engine::Digest;

use super::splice::Spliced;
use crate::http::{Body, body};
use crate::proxy::{Failure, Forward, Proxy};
use crate::upstream::aws;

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

impl Proxy {
    /// Sends one request upstream.
    pub(in crate::proxy) async fn send(
        &self,
        forward: &Forward,
        mut headers: HeaderMap,
        mut body: Body,
    ) -> Result<Response<Incoming>, Failure> {
        let Forward { method, target, .. } = forward;
        if let Some(signer) = &forward.signer {
            let bytes = body::read(body, usize::MAX).await?;
            let hash = aws::payload_hash(&bytes).await;
            signer
                .sign(method, &target.uri, &mut headers, hash)
                .map_err(|error| {
                    Failure::new(
                        StatusCode::BAD_REQUEST,
                        format_args!("cannot sign for AWS: {error}"),
                    )
                })?;
            body = body::full(bytes);
        }
        Ok(self
            .upstreams
            .send(method.clone(), target, headers, body)
            .await?)
    }
}
