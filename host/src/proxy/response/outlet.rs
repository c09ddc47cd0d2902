//! Turns a future that writes a response into the response. The future runs inside the body's own
//! poll, so no task or channel stands between them: a slow reader pauses it, and a reader that
//! leaves drops it, and with it the upstream request.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use futures_util::{Stream, StreamExt as _};
use http_body_util::{BodyExt as _, StreamBody};
use hyper::body::Frame;
use hyper::{Response, StatusCode};

use crate::http::{Body, error_response};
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
pub struct Outlet(Arc<Shared>);

#[derive(Default)]
struct Shared {
    output: Mutex<Option<Output>>,
    /// The writer cannot go on until it is woken. hyper asks a body three times for each chunk.
    is_asleep: AtomicBool,
    reader: AtomicWaker,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_asleep.store(false, Ordering::SeqCst);
        self.reader.wake();
    }
}

impl Outlet {
    /// It is taken when the writer next waits or ends. No other may be put before that.
    pub fn put(&self, output: Output) {
        *lock(&self.0.output) = Some(output);
    }

    /// Returns once the output has been taken and more is wanted.
    pub async fn taken(&self) {
        std::future::poll_fn(|_| {
            if lock(&self.0.output).is_none() {
                return Poll::Ready(());
            }
            // No waker is needed: whoever takes the output polls again for the next.
            self.0.is_asleep.store(false, Ordering::SeqCst);
            Poll::Pending
        })
        .await;
    }
}

struct Outputs {
    writer: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    shared: Arc<Shared>,
    waker: Waker,
}

impl Stream for Outputs {
    type Item = Output;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Output>> {
        let Self {
            writer,
            shared,
            waker,
        } = &mut *self;
        shared.reader.register(context.waker());
        if !shared.is_asleep.swap(true, Ordering::SeqCst) {
            writer.take_if(|writer| {
                writer
                    .as_mut()
                    .poll(&mut Context::from_waker(waker))
                    .is_ready()
            });
        }
        match lock(&shared.output).take() {
            None if writer.is_some() => Poll::Pending,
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
        waker: outlet.0.clone().into(),
        shared: outlet.0,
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
