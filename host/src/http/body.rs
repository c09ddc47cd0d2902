//! HTTP bodies: the one type that responses have, and reading a whole one within a limit.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::TryStreamExt as _;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::HeaderMap;
use hyper::body::{Body as _, Frame, SizeHint};
use hyper::header::CONTENT_ENCODING;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Overloaded, Permit};

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub fn incoming(body: hyper::body::Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

/// `body` without the content encoding that `headers` name, or `body` itself as the error if that
/// is not one that pleat knows.
pub fn decoded(headers: &HeaderMap, body: Body) -> Result<Body, Body> {
    fn stream(reader: impl AsyncRead + Send + 'static) -> Body {
        StreamBody::new(ReaderStream::with_capacity(reader, 64 << 10).map_ok(Frame::data))
            .boxed_unsync()
    }
    let reader = |body: Body| StreamReader::new(body.into_data_stream());
    let Some(encoding) = headers.get(CONTENT_ENCODING) else {
        return Ok(body);
    };
    Ok(match encoding.as_bytes().to_ascii_lowercase().as_slice() {
        b"" | b"identity" => body,
        b"gzip" | b"x-gzip" => stream(GzipDecoder::new(reader(body))),
        b"deflate" => stream(ZlibDecoder::new(reader(body))),
        b"br" => stream(BrotliDecoder::new(reader(body))),
        b"zstd" => stream(ZstdDecoder::new(reader(body))),
        _ => return Err(body),
    })
}

/// A response that keeps its request's permit until it ends.
pub fn holding(body: Body, permit: Arc<Permit>) -> Body {
    let unsent = Bytes::new();
    let held = Held {
        body,
        permit,
        unsent,
        charged: 0,
    };
    held.boxed_unsync()
}

/// Hands a large chunk on in pieces, and counts it meanwhile. The connection would take it whole, and
/// keep it uncounted for a client that has stopped reading.
struct Held {
    body: Body,
    permit: Arc<Permit>,
    unsent: Bytes,
    charged: usize,
}

impl hyper::body::Body for Held {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        const PIECE_BYTES: usize = 64 << 10;
        let this = self.get_mut();
        if this.unsent.is_empty() {
            if this.charged > 0 {
                this.permit.release(std::mem::take(&mut this.charged));
            }
            let mut frame = ready!(Pin::new(&mut this.body).poll_frame(context));
            let data = frame.iter_mut().flatten().find_map(Frame::data_mut);
            let Some(data) = data.filter(|data| data.len() > PIECE_BYTES) else {
                return Poll::Ready(frame);
            };
            (this.charged, this.unsent) = (data.len(), std::mem::take(data));
            this.permit.charge(this.charged);
        }
        let piece = this.unsent.split_to(this.unsent.len().min(PIECE_BYTES));
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        let exact = exact.map(|rest| rest + self.unsent.len() as u64);
        exact.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is larger than {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Overloaded(#[from] Overloaded),
    #[error("{0}")]
    Broken(#[from] io::Error),
}

pub async fn read(body: Body, most_bytes: usize) -> Result<Bytes, ReadError> {
    read_for(None, body, most_bytes).await
}

/// As [`read`], and counts the bytes against `permit` before they take any memory.
pub async fn read_for(
    permit: Option<&Permit>,
    body: Body,
    most_bytes: usize,
) -> Result<Bytes, ReadError> {
    let mut bytes = Vec::new();
    let keep = |chunk: &[u8], announced: usize| {
        bytes.reserve(announced.saturating_sub(bytes.len()));
        bytes.extend_from_slice(chunk);
    };
    each_chunk(permit, body, most_bytes, keep).await?;
    Ok(bytes.into())
}

/// As [`read_for`], but hands each chunk to `take`, with the length to make room for or else zero.
pub async fn each_chunk(
    permit: Option<&Permit>,
    mut body: Body,
    most_bytes: usize,
    mut take: impl FnMut(&[u8], usize),
) -> Result<(), ReadError> {
    /// Announcing a length costs a client nothing, so it is believed only this far ahead.
    const MOST_AHEAD: usize = 8 << 20;
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > most_bytes {
        return Err(ReadError::TooLarge(most_bytes));
    }
    let mut total = 0;
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame?.into_data() else {
            continue;
        };
        total += data.len();
        if total > most_bytes {
            return Err(ReadError::TooLarge(most_bytes));
        }
        permit.map_or(Ok(()), |permit| permit.reserve(data.len()))?;
        take(&data, announced.min(total + MOST_AHEAD));
    }
    Ok(())
}
