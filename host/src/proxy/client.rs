//! The client's side of a managed request: the adapter's instance, and the response that it writes.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{HeaderMap, Response};
use tokio::time::{Instant, Sleep};

use super::Failure;
use super::outlet::{Outlet, Output};
use super::tap::Tap;
use crate::adapters::{Adapter, Fault, Guest};
use crate::http::{Body, body, json_response};
use crate::upstream::remove_hop_headers;

/// What is needed to tell the client of a failure, even one of the adapter's instance.
pub struct Connection {
    pub adapter: Arc<Adapter>,
    pub outlet: Outlet,
    pub dialect: String,
    pub is_streaming: bool,
    has_begun: bool,
    /// Emitted, and not yet sent.
    pending: Vec<u8>,
    guest: Option<Guest>,
    pub tap: Tap,
}

impl Connection {
    pub fn new(adapter: Arc<Adapter>, outlet: Outlet) -> Self {
        Self {
            adapter,
            outlet,
            dialect: String::new(),
            is_streaming: false,
            has_begun: false,
            pending: Vec::new(),
            guest: None,
            tap: Tap::default(),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn respond(&self, response: Response<Body>) {
        self.outlet.put(Output::Whole(response));
    }

    pub async fn fail(&mut self, failure: &Failure) {
        let emitted = self
            .emit_error(failure)
            .await
            .ok()
            .filter(|error| !error.is_empty());
        self.outlet.put(match emitted {
            Some(event) if self.has_begun => {
                Output::Chunk([&self.pending[..], &event].concat().into())
            }
            None if self.has_begun => Output::Abort,
            Some(json) => Output::Whole(json_response(failure.status, json)),
            None => Output::Whole(failure.plain_response()),
        });
    }

    async fn emit_error(&mut self, failure: &Failure) -> Result<Vec<u8>, Fault> {
        let failure = failure.for_adapter();
        if let Some(mut guest) = self.guest.take()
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

/// A connection whose reply is being written.
pub struct Client<'a> {
    connection: &'a mut Connection,
    guest: Option<Guest>,
    /// The upstream's headers, which the client gets too.
    headers: HeaderMap,
    has_reply: bool,
    has_sent_lately: bool,
    /// The longest that a stream stays silent.
    interval: Duration,
    keepalive: Pin<Box<Sleep>>,
}

impl<'a> Client<'a> {
    pub fn new(connection: &'a mut Connection, guest: Guest, interval: Duration) -> Self {
        let keepalive = Box::pin(tokio::time::sleep(interval / 2));
        Self {
            connection,
            guest: Some(guest),
            headers: HeaderMap::new(),
            has_reply: false,
            has_sent_lately: false,
            interval,
            keepalive,
        }
    }

    pub fn connection(&self) -> &Connection {
        self.connection
    }

    pub fn tap(&mut self) -> &mut Tap {
        &mut self.connection.tap
    }

    pub fn guest(&mut self) -> &mut Guest {
        self.guest
            .as_mut()
            .expect("the guest is taken only at the end")
    }

    /// Swaps an instance that a large body has grown for a fresh one, before the long wait.
    pub async fn shed_memory(&mut self) -> Result<(), Fault> {
        const GROWN_BYTES: usize = 2 << 20;
        if !self.has_reply && self.guest().memory_bytes() > GROWN_BYTES {
            self.guest = Some(self.connection.adapter.instantiate().await?);
        }
        Ok(())
    }

    /// Begins a round, and with the first the response, if the client is streaming.
    pub async fn begin_round(
        &mut self,
        mut headers: HeaderMap,
        own_tools: &[String],
    ) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.has_reply, true) {
            let (dialect, is_streaming) = (
                self.connection.dialect.clone(),
                self.connection.is_streaming,
            );
            self.guest()
                .open_reply(&dialect, is_streaming, own_tools)
                .await?;
        }
        let upstream_type = headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let sent_type = self.guest().begin_round(upstream_type).await?;
        if !upstream_type.starts_with(&sent_type)
            && let Ok(sent_type) = sent_type.try_into()
        {
            headers.insert(CONTENT_TYPE, sent_type);
        }
        remove_hop_headers(&mut headers);
        headers.remove(CONTENT_LENGTH);
        headers.remove(CONTENT_ENCODING);
        self.headers = headers;
        if self.connection.is_streaming && !std::mem::replace(&mut self.connection.has_begun, true)
        {
            let head = self.response(());
            self.connection.outlet.put(Output::Head(head));
            self.connection.outlet.taken().await;
        }
        Ok(())
    }

    fn response<B>(&mut self, body: B) -> Response<B> {
        let mut response = Response::new(body);
        *response.headers_mut() = std::mem::take(&mut self.headers);
        response
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
        match self.connection.pending.is_empty() {
            true => self.connection.pending = bytes,
            false => self.connection.pending.extend(bytes),
        }
    }

    /// Sends what is pending, then waits for `future` and keeps the client's stream alive meanwhile.
    pub async fn wait<T>(&mut self, future: impl Future<Output = T>) -> Result<T, Fault> {
        if !self.connection.has_begun {
            return Ok(future.await);
        }
        let mut future = std::pin::pin!(future);
        loop {
            if !self.connection.pending.is_empty() {
                self.has_sent_lately = true;
                let chunk = std::mem::take(&mut self.connection.pending);
                self.connection.outlet.put(Output::Chunk(chunk.into()));
            }
            let value = tokio::select! {
                biased;
                value = &mut future => Some(value),
                () = &mut self.keepalive => None,
            };
            self.connection.outlet.taken().await;
            if let Some(value) = value {
                return Ok(value);
            }
            // The timer is not moved for every chunk, so it looks back over half an interval.
            self.keepalive
                .as_mut()
                .reset(Instant::now() + self.interval / 2);
            if !std::mem::take(&mut self.has_sent_lately) {
                let keepalive = self.guest().emit_keepalive().await?;
                self.push(keepalive);
            }
        }
    }

    /// Ends the response with what is pending, and gives up the instance.
    pub fn finish(mut self) -> Option<Guest> {
        let bytes = std::mem::take(&mut self.connection.pending);
        let output = if self.connection.has_begun {
            Output::Chunk(bytes.into())
        } else {
            Output::Whole(self.response(body::full(bytes)))
        };
        self.connection.outlet.put(output);
        self.guest.take()
    }
}

impl Drop for Client<'_> {
    /// An error in mid-stream is best written by the reply that wrote the stream.
    fn drop(&mut self) {
        self.connection.guest = self.guest.take().filter(|_| self.has_reply);
    }
}
