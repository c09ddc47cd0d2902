//! The client's side of a managed request: the adapter's instance, and the response that it writes.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{HeaderMap, Response};
use tokio::time::{Instant, Sleep};

use super::outlet::{Outlet, Output};
use crate::adapters::{Adapter, Fault, Guest};
use crate::http::{Body, body, json_response};
use crate::proxy::Failure;
use crate::upstream::remove_hop_headers;

pub struct Downstream {
    pub adapter: Arc<Adapter>,
    outlet: Outlet,
    pub dialect: String,
    pub is_streaming: bool,
    /// None until the request has been parsed.
    pub guest: Option<Guest>,
    /// The upstream has accepted a round.
    pub has_reply: bool,
    /// The client has the response's head.
    has_begun: bool,
    /// The upstream's headers, which the client gets too.
    headers: HeaderMap,
    /// Emitted, and not yet sent.
    pending: Vec<u8>,
    has_sent_lately: bool,
    /// The longest that a stream stays silent.
    interval: Duration,
    keepalive: Pin<Box<Sleep>>,
}

impl Downstream {
    pub fn new(adapter: Arc<Adapter>, outlet: Outlet, interval: Duration) -> Self {
        Self {
            adapter,
            outlet,
            dialect: String::new(),
            is_streaming: false,
            guest: None,
            has_reply: false,
            has_begun: false,
            headers: HeaderMap::new(),
            pending: Vec::new(),
            has_sent_lately: false,
            interval,
            keepalive: Box::pin(tokio::time::sleep(interval / 2)),
        }
    }

    pub fn guest(&mut self) -> &mut Guest {
        self.guest.as_mut().expect("the request has been parsed")
    }

    /// Readies the instance for the first round. One that a large body has grown is swapped for a fresh
    /// one, before the long wait.
    pub async fn prepare_reply(&mut self, own_tools: &[String]) -> Result<(), Fault> {
        const GROWN_BYTES: usize = 2 << 20;
        if self.guest().memory_bytes() > GROWN_BYTES {
            self.guest = Some(self.adapter.instantiate().await?);
        }
        let (dialect, is_streaming) = (self.dialect.clone(), self.is_streaming);
        (self.guest().open_reply(&dialect, is_streaming, own_tools)).await
    }

    /// Begins a round, and with the first the response, if the client is streaming.
    pub async fn begin_round(&mut self, mut headers: HeaderMap) -> Result<(), Fault> {
        self.has_reply = true;
        let upstream_type = headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let sent_type = self.guest().begin_round(upstream_type).await?;
        if !upstream_type.is_empty()
            && !upstream_type.starts_with(&sent_type)
            && let Ok(sent_type) = sent_type.try_into()
        {
            headers.insert(CONTENT_TYPE, sent_type);
        }
        remove_hop_headers(&mut headers);
        headers.remove(CONTENT_LENGTH);
        headers.remove(CONTENT_ENCODING);
        self.headers = headers;
        if self.is_streaming && !std::mem::replace(&mut self.has_begun, true) {
            let head = self.response(());
            self.outlet.put(Output::Head(head));
            self.outlet.taken().await;
        }
        Ok(())
    }

    fn response<B>(&mut self, body: B) -> Response<B> {
        let mut response = Response::new(body);
        *response.headers_mut() = std::mem::take(&mut self.headers);
        response
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
        match self.pending.is_empty() {
            true => self.pending = bytes,
            false => self.pending.extend(bytes),
        }
    }

    /// Sends what is pending, and keeps the client's stream alive for a while until `future` is ready.
    /// After that, an upstream that has stalled looks stalled, and the client's own time-out can end it.
    pub async fn flush_during<T>(&mut self, future: impl Future<Output = T>) -> Result<T, Fault> {
        if !self.has_begun {
            return Ok(future.await);
        }
        const MOST_KEEPALIVES: u32 = 6;
        let (mut future, mut keepalives) = (std::pin::pin!(future), 0);
        loop {
            if !self.pending.is_empty() {
                self.has_sent_lately = true;
                let chunk = std::mem::take(&mut self.pending);
                self.outlet.put(Output::Chunk(chunk.into()));
            }
            let value = tokio::select! {
                biased;
                value = &mut future => Some(value),
                () = &mut self.keepalive => None,
            };
            self.outlet.taken().await;
            if let Some(value) = value {
                return Ok(value);
            }
            // Resetting the timer for each chunk would be slow, so it checks twice in each interval.
            self.keepalive
                .as_mut()
                .reset(Instant::now() + self.interval / 2);
            if !std::mem::take(&mut self.has_sent_lately) && keepalives < MOST_KEEPALIVES {
                keepalives += 1;
                let keepalive = self.guest().emit_keepalive().await?;
                self.push(keepalive);
            }
        }
    }

    /// Ends the response with what is pending.
    pub fn finish(&mut self) {
        let bytes = std::mem::take(&mut self.pending);
        let output = if self.has_begun {
            Output::Chunk(bytes.into())
        } else {
            Output::Whole(self.response(body::full(bytes)))
        };
        self.outlet.put(output);
    }

    /// Gives the client a response that the adapter has no part in.
    pub fn respond(&self, response: Response<Body>) {
        self.outlet.put(Output::Whole(response));
    }

    /// Gives the client the upstream's own error, or else one in the client's protocol.
    pub async fn fail(mut self, mut failure: Failure) {
        if let Some(response) = failure.response.take().filter(|_| !self.has_begun) {
            return self.respond(response.map(body::full));
        }
        let emitted = self.emit_error(&failure).await.ok();
        self.outlet
            .put(match emitted.filter(|error| !error.is_empty()) {
                Some(event) if self.has_begun => {
                    Output::Chunk([self.pending, event].concat().into())
                }
                None if self.has_begun => Output::Abort,
                Some(json) => Output::Whole(json_response(failure.status, json)),
                None => Output::Whole(failure.plain_response()),
            });
    }

    /// An error in mid-stream is best written by the instance that wrote the stream.
    async fn emit_error(&mut self, failure: &Failure) -> Result<Vec<u8>, Fault> {
        let failure = failure.for_adapter();
        if let Some(mut guest) = self.guest.take().filter(|_| self.has_reply)
            && let Ok(error) = guest.emit_error(&failure, self.has_begun).await
        {
            return Ok(error);
        }
        let mut guest = self.adapter.instantiate().await?;
        guest
            .open_reply(&self.dialect, self.is_streaming, &[])
            .await?;
        guest.emit_error(&failure, self.has_begun).await
    }
}
