//! A body made of pieces of another. It is put together a chunk at a time as it is sent, so a large
//! request is never in memory twice.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf as _, Bytes};
use hyper::body::{Body, Frame, SizeHint};

/// Few enough writes, and still small enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub enum Piece {
    /// Of the client's body.
    Copy(Range<u32>),
    Literal(Bytes),
}

impl Piece {
    fn bytes<'a>(&'a self, source: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Copy(span) => &source[span.start as usize..span.end as usize],
            Self::Literal(bytes) => bytes,
        }
    }
}

pub struct Spliced {
    source: Bytes,
    pieces: VecDeque<Piece>,
    bytes_left: usize,
}

impl Spliced {
    pub fn new(source: Bytes) -> Self {
        Self {
            source,
            pieces: VecDeque::new(),
            bytes_left: 0,
        }
    }

    pub fn push(&mut self, piece: Piece) {
        self.bytes_left += piece.bytes(&self.source).len();
        match (self.pieces.back_mut(), piece) {
            (Some(Piece::Copy(last)), Piece::Copy(next)) if last.end == next.start => {
                last.end = next.end
            }
            (_, piece) => self.pieces.push_back(piece),
        }
    }

    fn next_chunk(&mut self) -> Bytes {
        let size = self.bytes_left.min(CHUNK_BYTES);
        let mut chunk = Vec::with_capacity(size);
        while chunk.len() < size
            && let Some(piece) = self.pieces.front_mut()
        {
            let bytes = piece.bytes(&self.source);
            let taken = bytes.len().min(size - chunk.len());
            chunk.extend_from_slice(&bytes[..taken]);
            match (taken == bytes.len(), piece) {
                (true, _) => drop(self.pieces.pop_front()),
                (false, Piece::Copy(span)) => span.start += taken as u32,
                (false, Piece::Literal(bytes)) => bytes.advance(taken),
            }
        }
        self.bytes_left -= size;
        chunk.into()
    }
}

impl Body for Spliced {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready((!self.is_end_stream()).then(|| Ok(Frame::data(self.next_chunk()))))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes_left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}
