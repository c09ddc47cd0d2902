//! Tells a client that has only finished writing from one that has left. The first must get its
//! response, and the second must not keep a model working.
//!
//! Both look the same until something is written to them. Every response begins with `HTTP/1.`, so
//! those bytes go out early, one at a time, and are left out of the response when it comes. A client
//! that has left answers with a reset, which fails the next write. One that closes its side after the
//! response has begun counts as gone.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::header::{CONNECTION, HeaderValue};
use hyper::{Request, Response, Version};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

const OPENING: &[u8; 7] = b"HTTP/1.";
/// The pause after each byte. A reset takes a round trip, however long that is.
const PAUSES_MS: [u64; 7] = [1, 10, 50, 250, 1_000, 10_000, 0];

/// What the service and the stream of one connection tell each other.
#[derive(Default)]
pub struct Exchange {
    is_unanswered: AtomicBool,
    is_half_closed: AtomicBool,
}

impl Exchange {
    pub fn begin<B>(self: &Arc<Self>, request: &Request<B>) -> Arc<Self> {
        // HTTP/2 has frames of its own for both cases.
        (self.is_unanswered).store(request.version() < Version::HTTP_2, Relaxed);
        self.clone()
    }

    pub fn answer<B>(&self, mut response: Response<B>) -> Response<B> {
        self.is_unanswered.store(false, Relaxed);
        if self.is_half_closed.load(Relaxed) {
            (response.headers_mut()).insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

pub struct Tolerant<S> {
    stream: S,
    exchange: Arc<Exchange>,
    /// An earlier response is still on its way out.
    is_unflushed: bool,
    /// How many of the next bytes to write have gone out already.
    ahead: usize,
    pause: Option<Pin<Box<Sleep>>>,
}

pub fn tolerate<S>(stream: S) -> (Tolerant<S>, Arc<Exchange>) {
    let exchange = Arc::<Exchange>::default();
    let stream = Tolerant {
        stream,
        exchange: exchange.clone(),
        is_unflushed: false,
        ahead: 0,
        pause: None,
    };
    (stream, exchange)
}

impl<S: AsyncWrite + Unpin> Tolerant<S> {
    /// Ends only if the client is gone.
    fn poll_probe(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while self.exchange.is_unanswered.load(Relaxed) && !self.is_unflushed {
            let Some(byte) = OPENING.get(self.ahead..=self.ahead) else {
                break;
            };
            if let Some(pause) = &mut self.pause {
                ready!(pause.as_mut().poll(context));
            }
            let written = ready!(Pin::new(&mut self.stream).poll_write(context, byte))?;
            let pause = Duration::from_millis(PAUSES_MS[self.ahead]);
            self.pause = Some(Box::pin(tokio::time::sleep(pause)));
            self.ahead += written;
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        }
        Poll::Pending
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Tolerant<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.exchange.is_half_closed.load(Relaxed) {
            let room = buffer.remaining();
            let read = ready!(Pin::new(&mut this.stream).poll_read(context, buffer));
            let has_ended = match &read {
                Ok(()) => room > 0 && buffer.remaining() == room,
                // TLS, whose socket was shut without a word.
                Err(error) => error.kind() == io::ErrorKind::UnexpectedEof,
            };
            if !(has_ended && this.exchange.is_unanswered.load(Relaxed)) {
                return Poll::Ready(read);
            }
            this.exchange.is_half_closed.store(true, Relaxed);
        }
        this.poll_probe(context)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Tolerant<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.is_unflushed = true;
        if self.ahead > 0 {
            let skipped = self.ahead.min(bytes.len());
            self.ahead -= skipped;
            return Poll::Ready(Ok(skipped));
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        self.is_unflushed = false;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
