//! A copy of an exchange for the recorder and for shadows, made only while one of them wants it.

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, StatusCode};

use super::Proxy;
use crate::adapters::{Adapter, Exchange, UpstreamResponse, wit};

#[derive(Default)]
pub struct Tap(Option<Exchange>);

impl Tap {
    pub fn open(proxy: &Proxy, adapter: &Arc<Adapter>, head: &wit::Head, body: &Bytes) -> Self {
        let is_wanted = proxy.recorder.is_some() || proxy.adapters.shadowed(adapter);
        Self(is_wanted.then(|| Exchange {
            head: head.clone(),
            body: body.clone(),
            responses: Vec::new(),
        }))
    }

    pub fn response(&mut self, status: StatusCode, headers: &HeaderMap) {
        if let Some(exchange) = &mut self.0 {
            let content_type = headers
                .get(CONTENT_TYPE)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
                .into();
            exchange.responses.push(UpstreamResponse {
                status: status.as_u16(),
                content_type,
                chunks: Vec::new(),
            });
        }
    }

    pub fn chunk(&mut self, bytes: &Bytes) {
        if let Some(response) = self
            .0
            .as_mut()
            .and_then(|exchange| exchange.responses.last_mut())
        {
            response.chunks.push(bytes.clone());
        }
    }

    pub fn close(self, proxy: &Proxy, adapter: Arc<Adapter>) {
        let Some(exchange) = self.0 else { return };
        if let Some(recorder) = &proxy.recorder {
            recorder.save(&adapter, &exchange);
        }
        proxy.adapters.shadow(adapter, exchange);
    }
}
