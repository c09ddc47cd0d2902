//! Joins the chunks of a response that have already arrived, so that a burst of events costs one
//! call to the adapter and one write to the client. It never waits for the network.

use std::io;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::body::Body as _;

use crate::server::Body;

const MOST_BYTES: usize = 64 << 10;

pub struct Bursts {
    body: Body,
    /// It came after bytes that must be passed on first.
    error: Option<io::Error>,
}

pub struct Burst {
    pub bytes: Bytes,
    pub is_last: bool,
}

impl Bursts {
    pub fn new(body: Body) -> Self {
        Self { body, error: None }
    }

    pub async fn next(&mut self) -> io::Result<Burst> {
        self.error.take().map_or(Ok(()), Err)?;
        let mut bytes = Vec::new();
        let mut frame = self.body.frame().await;
        let is_last = loop {
            match frame {
                Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(error)) => {
                    self.error = Some(error);
                    break false;
                }
                None => break true,
            }
            if self.body.is_end_stream() || bytes.len() >= MOST_BYTES {
                break self.body.is_end_stream();
            }
            // The connection's task hands over one chunk each time it runs, so let it run once: an empty
            // task ends after it. `yield_now` would not do, as hyper polls a pending body twice.
            let its_turn_is_over = async { tokio::spawn(async {}).await };
            tokio::select! {
                biased;
                next = self.body.frame() => frame = next,
                _ = its_turn_is_over => break false,
            }
        };
        Ok(Burst {
            bytes: bytes.into(),
            is_last,
        })
    }

    /// Reads the end of a response that has said all it has to, so that its connection can be reused.
    pub fn drain(mut self) {
        let to_end = async move { while let Some(Ok(_)) = self.body.frame().await {} };
        tokio::spawn(tokio::time::timeout(
            std::time::Duration::from_secs(1),
            to_end,
        ));
    }
}
