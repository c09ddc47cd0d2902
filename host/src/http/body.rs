//! HTTP bodies: the one type that responses have, and reading a whole one within a limit.

use std::io;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::TryStreamExt as _;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::HeaderMap;
use hyper::body::{Body as _, Frame};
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
pub fn holding(body: Body, permit: std::sync::Arc<Permit>) -> Body {
    let hold = move |error| {
        let _ = &permit;
        error
    };
    body.map_err(hold).boxed_unsync()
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

/// As [`read_for`], but hands each chunk to `take`, with the length that was announced or else zero.
pub async fn each_chunk(
    permit: Option<&Permit>,
    mut body: Body,
    most_bytes: usize,
    mut take: impl FnMut(&[u8], usize),
) -> Result<(), ReadError> {
    let mut reserved = 0;
    let mut make_room = |total: usize| {
        if total > most_bytes {
            return Err(ReadError::TooLarge(most_bytes));
        }
        if let Some(permit) = permit.filter(|_| total > reserved) {
            permit.reserve(total - std::mem::replace(&mut reserved, total))?;
        }
        Ok(())
    };
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    make_room(announced)?;
    let mut total = 0;
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame?.into_data() else {
            continue;
        };
        total += data.len();
        make_room(total)?;
        take(&data, announced);
    }
    Ok(())
}
