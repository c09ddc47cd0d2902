//! A body made of pieces of another. It is put together a chunk at a time as it is sent, so a large
//! request is never in memory twice.

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use crate::adapters::wit;

/// Few enough allocations, and still small enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
struct Stretch {
    /// Whether the range is in [`Pieces::literals`], and not in the source.
    is_literal: bool,
    start: u32,
    end: u32,
}

/// How to make some bytes from a source that is not held here.
#[derive(Default)]
pub struct Pieces {
    list: Vec<Stretch>,
    literals: Vec<u8>,
    len: usize,
}

/// The length of some [`Pieces`] at one moment, to cut them back to later.
#[derive(Clone, Copy, Default)]
pub struct Checkpoint {
    pieces: usize,
    last_end: u32,
    literal_bytes: u32,
    len: usize,
}

impl Pieces {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn literal_bytes(&self) -> usize {
        self.literals.len()
    }

    pub fn copy(&mut self, span: Range<u32>) {
        self.push(false, span);
    }

    pub fn literal(&mut self, bytes: &[u8]) {
        let start = self.literals.len() as u32;
        self.literals.extend_from_slice(bytes);
        self.push(true, start..self.literals.len() as u32);
    }

    /// Adds an adapter's pieces, whose spans count from `offset` in the source.
    pub fn extend(&mut self, pieces: &[wit::Piece], offset: u32) {
        for piece in pieces {
            match piece {
                wit::Piece::Copy(span) => self.copy(offset + span.start..offset + span.end),
                wit::Piece::Literal(bytes) => self.literal(bytes),
            }
        }
    }

    fn push(&mut self, is_literal: bool, Range { start, end }: Range<u32>) {
        self.len += (end - start) as usize;
        match self.list.last_mut() {
            Some(last) if last.is_literal == is_literal && last.end == start => last.end = end,
            _ => self.list.push(Stretch {
                is_literal,
                start,
                end,
            }),
        }
    }

    pub fn mark(&self) -> Checkpoint {
        Checkpoint {
            pieces: self.list.len(),
            last_end: self.list.last().map_or(0, |last| last.end),
            literal_bytes: self.literals.len() as u32,
            len: self.len,
        }
    }

    /// These pieces as they were at `mark`.
    pub fn up_to(&self, mark: Checkpoint) -> Self {
        let mut list = self.list[..mark.pieces].to_vec();
        if let Some(last) = list.last_mut() {
            last.end = mark.last_end;
        }
        Self {
            list,
            literals: self.literals[..mark.literal_bytes as usize].to_vec(),
            len: mark.len,
        }
    }

    fn slice<'a>(&'a self, index: usize, source: &'a [u8]) -> &'a [u8] {
        let Stretch {
            is_literal,
            start,
            end,
        } = self.list[index];
        &(if is_literal { &self.literals } else { source })[start as usize..end as usize]
    }
}

#[derive(Clone)]
pub struct Spliced {
    before: Option<Bytes>,
    source: Bytes,
    pieces: Arc<Pieces>,
    /// The next piece, and how much of it has been sent.
    next: (usize, usize),
    after: Bytes,
    bytes_left: usize,
}

impl Spliced {
    pub fn new(before: Bytes, source: Bytes, pieces: Arc<Pieces>, after: Bytes) -> Self {
        Self {
            bytes_left: before.len() + pieces.len + after.len(),
            before: Some(before),
            source,
            pieces,
            next: (0, 0),
            after,
        }
    }

    pub fn into_bytes(mut self) -> Bytes {
        let chunks = std::iter::from_fn(|| (!self.is_end_stream()).then(|| self.next_chunk()));
        chunks.collect::<Vec<_>>().concat().into()
    }

    fn next_chunk(&mut self) -> Bytes {
        let chunk = self.cut_chunk();
        self.bytes_left -= chunk.len();
        chunk
    }

    fn cut_chunk(&mut self) -> Bytes {
        if let Some(before) = self.before.take() {
            return before;
        }
        let size = (self.bytes_left - self.after.len()).min(CHUNK_BYTES);
        if size == 0 {
            return std::mem::take(&mut self.after);
        }
        let mut chunk = Vec::with_capacity(size);
        while chunk.len() < size {
            let (index, sent) = self.next;
            let rest = &self.pieces.slice(index, &self.source)[sent..];
            let taken = rest.len().min(size - chunk.len());
            chunk.extend_from_slice(&rest[..taken]);
            self.next = if taken == rest.len() {
                (index + 1, 0)
            } else {
                (index, sent + taken)
            };
        }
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
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        Poll::Ready(Some(Ok(Frame::data(self.next_chunk()))))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes_left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}
