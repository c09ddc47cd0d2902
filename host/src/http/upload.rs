//! A request's body as it arrives: it fails if it stalls, and is read to its end if it is not wanted.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt as _;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use tokio::time::Sleep;

use super::Body;

/// Closing a connection while the client still writes resets it, and the refusal would be lost.
const LINGER: Duration = Duration::from_secs(5);

struct Upload {
    /// None once there is nothing more to read.
    rest: Option<Incoming>,
    patience: Duration,
    stall: Option<Pin<Box<Sleep>>>,
}

pub fn watch(body: Incoming, patience: Duration) -> Body {
    let upload = Upload {
        rest: Some(body),
        patience,
        stall: None,
    };
    upload.boxed_unsync()
}

impl hyper::body::Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        let Some(rest) = &mut this.rest else {
            return Poll::Ready(None);
        };
        if let Poll::Ready(frame) = Pin::new(rest).poll_frame(context) {
            this.stall = None;
            this.rest.take_if(|_| !matches!(frame, Some(Ok(_))));
            return Poll::Ready(frame.map(|frame| frame.map_err(io::Error::other)));
        }
        let timer = || Box::pin(tokio::time::sleep(this.patience));
        ready!(this.stall.get_or_insert_with(timer).as_mut().poll(context));
        this.rest = None;
        let message = format!(
            "nothing arrived for {} s (limits.body_stall_timeout_s)",
            this.patience.as_secs()
        );
        Poll::Ready(Some(Err(io::Error::new(io::ErrorKind::TimedOut, message))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref();
        rest.map_or(SizeHint::with_exact(0), Incoming::size_hint)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take().filter(|rest| !rest.is_end_stream()) {
            tokio::spawn(async move {
                let discard = async { while let Some(Ok(_)) = rest.frame().await {} };
                tokio::time::timeout(LINGER, discard).await
            });
        }
    }
}
