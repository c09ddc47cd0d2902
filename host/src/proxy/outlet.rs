//! Turns a future that writes a response into the response. The future runs inside the body's own
//! poll, so no task or channel stands between them: a slow reader pauses it, and a reader that
//! leaves drops it, and with it the upstream request.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt as _};
use http_body_util::{BodyExt as _, StreamBody};
use hyper::body::Frame;
use hyper::{Response, StatusCode};

use crate::server::{Body, error_response};
use crate::sync::lock;

pub enum Output {
    /// The whole response, and the only output.
    Whole(Response<Body>),
    /// The start of a response whose chunks follow.
    Head(Response<()>),
    Chunk(Bytes),
    /// Breaks the connection, so that the client cannot take the response for complete.
    Abort,
}

#[derive(Clone, Default)]
pub struct Outlet(Arc<Mutex<Option<Output>>>);

impl Outlet {
    /// Returns once the output has been taken and more is wanted.
    pub async fn send(&self, output: Output) {
        self.send_last(output);
        // No waker is needed: whoever takes the output polls again for the next.
        std::future::poll_fn(|_| {
            if lock(&self.0).is_some() {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await;
    }

    /// For the final output, after which the future must end without waiting.
    pub fn send_last(&self, output: Output) {
        *lock(&self.0) = Some(output);
    }
}

struct Outputs {
    writer: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    outlet: Outlet,
}

impl Stream for Outputs {
    type Item = Output;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Output>> {
        self.writer
            .take_if(|writer| writer.as_mut().poll(context).is_ready());
        match lock(&self.outlet.0).take() {
            None if self.writer.is_some() => Poll::Pending,
            output => Poll::Ready(output),
        }
    }
}

pub async fn respond<F: Future<Output = ()> + Send + 'static>(
    write: impl FnOnce(Outlet) -> F,
) -> Response<Body> {
    let outlet = Outlet::default();
    let mut outputs = Outputs {
        writer: Some(Box::pin(write(outlet.clone()))),
        outlet,
    };
    match outputs.next().await {
        Some(Output::Whole(response)) => response,
        Some(Output::Head(head)) => {
            let frames = outputs.map(|output| match output {
                Output::Chunk(bytes) => Ok(Frame::data(bytes)),
                _ => Err(io::Error::other("the reply failed")),
            });
            head.map(|()| StreamBody::new(frames).boxed_unsync())
        }
        _ => error_response(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the request ended without a response",
        ),
    }
}
