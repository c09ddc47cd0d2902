//! A copy of an exchange for the recorder and for shadows, made only while one of them wants it.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use hyper::{HeaderMap, Response, StatusCode};

use super::secrets::Secrets;
use super::{Forward, Proxy};
use crate::adapters::{Adapter, holds_credential, wit};
use crate::http::Body;

/// Something that wants copies of live exchanges.
pub trait Observer: Send + Sync {
    fn wants(&self, adapter: &Adapter) -> bool;

    /// Must return at once.
    fn take(&self, adapter: &Arc<Adapter>, exchange: &HttpExchange);
}

/// A client's request with the upstream's responses to it.
#[derive(Clone)]
pub struct HttpExchange {
    pub head: wit::Head,
    pub body: Bytes,
    /// One for each round.
    pub responses: Vec<UpstreamResponse>,
}

#[derive(Clone)]
pub struct UpstreamResponse {
    pub status: u16,
    pub content_type: String,
    /// The others, but for those that describe the body's transfer or can hold a credential.
    pub headers: Vec<(String, String)>,
    pub chunks: Vec<Bytes>,
}

impl UpstreamResponse {
    pub fn body(&self) -> Bytes {
        self.chunks.concat().into()
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn with_chunks(&self, chunks: Vec<Bytes>) -> Self {
        Self {
            status: self.status,
            content_type: self.content_type.clone(),
            headers: self.headers.clone(),
            chunks,
        }
    }
}

/// Hands its copy over when it is dropped.
#[derive(Default)]
pub struct Tap(Option<(Arc<Proxy>, Arc<Adapter>, Secrets, HttpExchange)>);

impl Tap {
    pub fn open(
        proxy: &Arc<Proxy>,
        adapter: &Arc<Adapter>,
        forward: &Forward,
        head: &wit::Head,
        body: &Bytes,
    ) -> Self {
        let is_wanted = proxy
            .observers
            .iter()
            .any(|observer| observer.wants(adapter));
        Self(is_wanted.then(|| {
            let exchange = HttpExchange {
                head: head.clone(),
                body: body.clone(),
                responses: Vec::new(),
            };
            (
                proxy.clone(),
                adapter.clone(),
                Secrets::of(forward, adapter),
                exchange,
            )
        }))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn response(&mut self, status: StatusCode, headers: &HeaderMap) {
        if let Some((.., secrets, exchange)) = &mut self.0 {
            let left_out = [
                CONTENT_ENCODING,
                CONTENT_LENGTH,
                CONTENT_TYPE,
                TRANSFER_ENCODING,
            ];
            let others = (headers.iter())
                .filter(|(name, _)| !left_out.contains(name) && !holds_credential(name.as_str()))
                .map(|(name, value)| {
                    let value = secrets.redact(Bytes::copy_from_slice(value.as_bytes()));
                    (name.to_string(), String::from_utf8_lossy(&value).into())
                });
            let content_type = headers
                .get(CONTENT_TYPE)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
                .into();
            exchange.responses.push(UpstreamResponse {
                status: status.as_u16(),
                content_type,
                headers: others.collect(),
                chunks: Vec::new(),
            });
        }
    }

    pub fn chunk(&mut self, bytes: &Bytes) {
        if let Some(response) = self
            .0
            .as_mut()
            .and_then(|(.., exchange)| exchange.responses.last_mut())
        {
            response.chunks.push(bytes.clone());
        }
    }

    /// Copies a response that is relayed unread, as it passes.
    pub fn follow(mut self, response: Response<Body>) -> Response<Body> {
        if !self.is_open() {
            return response;
        }
        self.response(response.status(), response.headers());
        response.map(|body| {
            let copying = body.map_frame(move |frame| {
                frame.data_ref().inspect(|bytes| self.chunk(bytes));
                frame
            });
            copying.boxed_unsync()
        })
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let Some((proxy, adapter, secrets, mut exchange)) = self.0.take() else {
            return;
        };
        for response in &mut exchange.responses {
            // A key can straddle two chunks.
            let whole = Bytes::from(response.chunks.concat());
            let redacted = secrets.redact(whole.clone());
            if redacted != whole {
                response.chunks = vec![redacted];
            }
        }
        for observer in &proxy.observers {
            observer.take(&adapter, &exchange);
        }
    }
}
