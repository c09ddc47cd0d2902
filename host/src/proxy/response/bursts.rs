//! Joins the chunks of a response that have already arrived, so that a burst of events costs one
//! call to the adapter and one write to the client. It never waits for the network.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::body::Body as _;

use crate::http::Body;
use crate::upstream::Pump;

const MOST_BURST_BYTES: usize = 64 << 10;

pub struct Bursts {
    body: Body,
    bytes_read: usize,
    most_bytes: usize,
    pub has_ended: bool,
    /// An error that waits until the bytes before it have been passed on.
    error: Option<io::Error>,
}

pub struct Burst {
    pub bytes: Bytes,
    pub is_last: bool,
}

impl Bursts {
    /// The response fails once it has grown past `most_bytes`.
    pub fn new(body: Body, most_bytes: usize) -> Self {
        Self {
            body,
            bytes_read: 0,
            most_bytes,
            has_ended: false,
            error: None,
        }
    }

    pub fn next(&mut self) -> impl Future<Output = io::Result<Burst>> {
        std::future::poll_fn(|context| self.poll_next(context))
    }

    fn poll_next(&mut self, context: &mut Context) -> Poll<io::Result<Burst>> {
        self.error.take().map_or(Ok(()), Err)?;
        let mut bytes = Vec::new();
        let is_last = loop {
            match Pump::feeding(|| self.poll_chunk(context, &mut bytes)) {
                Poll::Pending if bytes.is_empty() => return Poll::Pending,
                Poll::Pending => break false,
                Poll::Ready(Some(Ok(()))) => {}
                Poll::Ready(Some(Err(error))) => {
                    self.error = Some(error);
                    break false;
                }
                Poll::Ready(None) => break true,
            }
            if self.body.is_end_stream() || bytes.len() >= MOST_BURST_BYTES {
                break self.body.is_end_stream();
            }
        };
        self.has_ended = is_last;
        Poll::Ready(Ok(Burst {
            bytes: bytes.into(),
            is_last,
        }))
    }

    /// Copies the chunk and drops it, so that its connection can reuse the buffer.
    fn poll_chunk(
        &mut self,
        context: &mut Context,
        bytes: &mut Vec<u8>,
    ) -> Poll<Option<io::Result<()>>> {
        let frame = std::task::ready!(Pin::new(&mut self.body).poll_frame(context));
        Poll::Ready(frame.map(|frame| {
            let chunk = frame?.into_data().unwrap_or_default();
            self.bytes_read += chunk.len();
            if self.bytes_read > self.most_bytes {
                let cause = format!(
                    "it is larger than {} bytes (limits.response_mb)",
                    self.most_bytes
                );
                return Err(io::Error::other(cause));
            }
            bytes.extend_from_slice(&chunk);
            Ok(())
        }))
    }

    /// Reads the end of a response that has said all it has to, so that its connection can be reused.
    pub fn drain(mut self) {
        if !self.has_ended {
            let to_end = async move { while let Some(Ok(_)) = self.body.frame().await {} };
            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), to_end));
        }
    }
}
