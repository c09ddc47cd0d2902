//! Sends a response body piece by piece, with the pauses, holds and faults that a reply asks for.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::Frame;
use tokio::sync::mpsc;

use super::answer::{Answer, Event, Mark};
use super::log::Watch;
use super::options::Quirk;
use crate::bedrock::frames;
use crate::reply::{Chunks, Fault};
use crate::{At, Gate, Reply};

/// Time for the bytes before a dropped connection to leave: HTTP/2 discards what is still queued.
const DRAIN: Duration = Duration::from_millis(20);

enum Step {
    Write(Bytes),
    Pause(Duration),
    Hold(Gate),
    Drop,
}

/// An event as it stands on the wire.
struct Written {
    mark: Mark,
    bytes: Vec<u8>,
}

/// The body of the provider's responses.
pub struct ResponseBody {
    pieces: mpsc::Receiver<io::Result<Bytes>>,
    flush: bool,
}

impl ResponseBody {
    pub(crate) fn whole(bytes: Bytes) -> Self {
        let (sender, pieces) = mpsc::channel(1);
        sender.try_send(Ok(bytes)).expect("a new channel has room");
        Self {
            pieces,
            flush: false,
        }
    }

    pub(crate) fn scripted(
        answer: &Answer,
        events: Vec<Event>,
        reply: &Reply,
        watch: Watch,
    ) -> Self {
        let steps = plan(answer, events, reply);
        let (sender, pieces) = mpsc::channel(1);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                finished = perform(steps, &sender) => if finished { watch.finish() },
                () = sender.closed() => {}
            }
        });
        Self {
            pieces,
            flush: false,
        }
    }
}

impl hyper::body::Body for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        // Yielding after each piece makes hyper write it by itself.
        if std::mem::take(&mut self.flush) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let piece = ready!(self.pieces.poll_recv(context));
        self.flush = true;
        Poll::Ready(piece.map(|piece| piece.map(Frame::data)))
    }
}

/// False if the peer went away first.
async fn perform(steps: Vec<Step>, sender: &mpsc::Sender<io::Result<Bytes>>) -> bool {
    for step in steps {
        match step {
            Step::Write(bytes) => {
                if sender.send(Ok(bytes)).await.is_err() {
                    return false;
                }
            }
            Step::Pause(pause) => tokio::time::sleep(pause).await,
            Step::Hold(gate) => gate.pass().await,
            Step::Drop => {
                tokio::time::sleep(DRAIN).await;
                return sender
                    .send(Err(io::ErrorKind::ConnectionAborted.into()))
                    .await
                    .is_ok();
            }
        }
    }
    true
}

fn offset(at: At, events: &[Written]) -> usize {
    let after = |count: usize| {
        events
            .iter()
            .take(count)
            .map(|event| event.bytes.len())
            .sum::<usize>()
    };
    let first = |mark| events.iter().position(|event| event.mark == mark);
    let total = after(events.len());
    match at {
        At::Headers => 0,
        At::Byte(count) => count.min(total),
        At::Event(count) => after(count),
        At::FirstText => first(Mark::Text).map_or(total / 2, |index| after(index + 1)),
        At::Ending => first(Mark::Ending).map_or(total / 2, after),
    }
}

fn event_ends(events: &[Written]) -> Vec<usize> {
    events
        .iter()
        .scan(0, |end, event| {
            *end += event.bytes.len();
            Some(*end)
        })
        .collect()
}

fn plan(answer: &Answer, events: Vec<Event>, reply: &Reply) -> Vec<Step> {
    let framed = answer.bedrock_stream().filter(|_| reply.pieces.is_empty());
    let write = |Event { mark, bytes }| Written {
        mark,
        bytes: match framed {
            Some(cloud) => frames::write(cloud, &bytes),
            None => bytes.into(),
        },
    };
    let mut events: Vec<_> = events.into_iter().map(write).collect();
    let holds = reply.holds.iter().filter(|(at, _)| *at != At::Headers);
    let holds: Vec<_> = holds
        .map(|(at, gate)| (offset(*at, &events), gate))
        .collect();
    if let Some(Fault::ErrorEvent(at, message)) = &reply.fault {
        let limit = offset(*at, &events);
        events.truncate(event_ends(&events).partition_point(|end| *end <= limit));
        events.push(write(answer.error_event(events.len(), message)));
    }
    let mut body = Bytes::from(Vec::from_iter(events.iter().map(|it| &it.bytes[..])).concat());
    if let Some(Fault::Cut(at) | Fault::Drop(at)) = reply.fault {
        body.truncate(offset(at, &events));
    }

    let event_ends = event_ends(&events);
    let mut ends = chunk_ends(reply.chunks, body.len());
    if ends.is_empty() || !reply.spacing.is_zero() {
        ends.extend(&event_ends);
    }
    if answer.options.has(Quirk::SplitUtf8) {
        ends.extend((0..body.len()).filter(|index| body[*index] & 0xC0 == 0x80));
    }
    ends.extend(holds.iter().map(|(at, _)| *at).chain([body.len()]));
    ends.retain(|end| *end <= body.len());
    ends.sort_unstable();
    ends.dedup();

    let (mut steps, mut start) = (Vec::new(), 0);
    for end in ends {
        if end > start {
            steps.push(Step::Write(body.slice(start..end)));
        }
        steps.extend(
            holds
                .iter()
                .filter(|(at, _)| *at == end)
                .map(|(_, gate)| Step::Hold((*gate).clone())),
        );
        if !reply.spacing.is_zero() && end < body.len() && event_ends.binary_search(&end).is_ok() {
            steps.push(Step::Pause(reply.spacing));
        }
        start = end;
    }
    if matches!(reply.fault, Some(Fault::Drop(_))) {
        steps.push(Step::Drop);
    }
    steps
}

fn chunk_ends(chunks: Chunks, length: usize) -> Vec<usize> {
    match chunks {
        Chunks::Events => Vec::new(),
        Chunks::Fixed(size) => (0..length).step_by(size).collect(),
        Chunks::Seeded { seed, max } => {
            let mut random = fastrand::Rng::with_seed(seed);
            std::iter::successors(Some(0), |end| Some(end + random.usize(1..=max)))
                .take_while(|end| *end < length)
                .collect()
        }
    }
}
