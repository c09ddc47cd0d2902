//! From a request's body to a turn that is ready for its first round, or to a reason to pass it by.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use pleat_engine::{Class, Digest, PartsNeeded, Request, Turn};

use super::arrival::Earlier;
use super::building::{Builder, Built};
use super::client::Connection;
use super::reading::{Reader, Reading};
use super::recent::Recent;
use super::stored::{KEPT_UPSTREAM, Stored};
use super::tap::Tap;
use super::{Failure, Forward, Proxy, Report, convert};
use crate::adapters::{Adapter, Guest, wit};
use crate::journal::{self, Recording};
use crate::store::Origin;
use crate::sync::off_thread;

/// Beginning a turn with more new content would hold up the other streams on the same thread.
const MOST_PARTS_IN_PLACE: usize = 2000;

/// A request that is relayed without being managed.
pub struct PassedBy {
    pub why: &'static str,
    /// The body to send, if not the one that came.
    pub edited: Option<Bytes>,
}

impl From<&'static str> for PassedBy {
    fn from(why: &'static str) -> Self {
        Self { why, edited: None }
    }
}

pub struct Admitted {
    pub turn: Box<Turn>,
    pub recording: Recording,
    pub builder: Builder,
    pub guest: Guest,
    pub keep: Option<Keep>,
}

/// What to remember of this request for the next, once its entries are built.
pub struct Keep {
    reader: Digest,
    recent: Recent,
}

impl Keep {
    pub fn with(mut self, builder: &Builder, proxy: &Proxy) {
        self.recent.built = builder.last();
        proxy.recent.keep(self.reader, self.recent);
    }
}

pub struct Admission<'a> {
    pub proxy: &'a Arc<Proxy>,
    pub forward: &'a Forward,
    pub scope: Digest,
    /// The scope, and the adapter's version.
    pub reader: Digest,
    pub body: &'a Bytes,
}

enum Verdict {
    Begun(Box<Turn>, Box<(Recording, Builder)>),
    PassedBy(PassedBy),
    /// The journal lacks steps that were not read.
    ReadWhole,
}

impl Admission<'_> {
    pub async fn decide(
        &self,
        earlier: Option<Earlier>,
        connection: &mut Connection,
        report: &mut Report,
    ) -> Result<Result<Admitted, PassedBy>, Failure> {
        let (adapter, uri) = (connection.adapter.clone(), &self.forward.target.uri);
        let head = adapter.head(uri.path(), uri.query(), &self.forward.headers);
        connection.tap = Tap::open(self.proxy, &adapter, self.forward, &head, self.body);
        let mut reader = Reader {
            journal: &self.proxy.journal,
            adapter: &adapter,
            head: &head,
            body: self.body,
            guest: None,
        };
        let (mut end, mut built, mut replaced) = (None, None, None);
        if let Some(earlier) = earlier {
            built = Some((earlier.built, earlier.shared));
            replaced = earlier.is_replaced.then_some(earlier.shared);
            end = reader.end(earlier.history, earlier.shared).await?;
        }
        loop {
            let is_whole = end.is_none();
            let reading = match end.take() {
                Some(reading) => Ok(reading),
                None => reader.whole().await?,
            };
            let reading = match reading {
                Ok(reading) => reading,
                Err(reason) => {
                    report.problem = Some(reason);
                    return Ok(Err("the adapter cannot parse it".into()));
                }
            };
            let history = reading.history.clone();
            let (turn, (recording, builder)) = match self
                .begin(reading, built.clone(), connection, report)
                .await?
            {
                Verdict::Begun(turn, rest) => (turn, *rest),
                Verdict::PassedBy(passed_by) => return Ok(Err(passed_by)),
                Verdict::ReadWhole => {
                    assert!(!is_whole, "a whole reading has the content of every step");
                    continue;
                }
            };
            // A request that writes nothing only hands on what it took: the journal lacks the rest.
            let kept_bytes = if turn.writes() {
                Some(self.body.len())
            } else {
                replaced
            };
            let keep = kept_bytes.map(|bytes| Keep {
                reader: self.reader,
                recent: Recent {
                    body: self.body.slice(..bytes),
                    history,
                    built: Arc::default(),
                },
            });
            let guest = reader.take_guest().await?;
            return Ok(Ok(Admitted {
                turn,
                recording,
                builder,
                guest,
                keep,
            }));
        }
    }

    async fn begin(
        &self,
        Reading {
            request,
            history,
            parts,
        }: Reading,
        built: Option<(Arc<Built>, usize)>,
        connection: &mut Connection,
        report: &mut Report,
    ) -> Result<Verdict, Failure> {
        let Self {
            proxy,
            forward,
            scope,
            body,
            ..
        } = *self;
        let stored = match request.continues {
            Some(span) => match Stored::find(proxy, scope, body, span).await? {
                Some(stored) => Some(stored),
                None => return Ok(Verdict::PassedBy(KEPT_UPSTREAM.into())),
            },
            None => None,
        };
        let class = match &stored {
            Some(stored) if history.steps.is_empty() => {
                return Ok(Verdict::PassedBy(stored.pass_by(body)));
            }
            Some(_) => Ok(convert::continuing_class(request.class)),
            None => convert::class(request.class),
        };
        let class = match class {
            Ok(_) if history.steps.is_empty() => {
                return Ok(Verdict::PassedBy("it has no history".into()));
            }
            Ok(class) => class,
            Err(why) => return Ok(Verdict::PassedBy(why.into())),
        };
        connection.dialect.clone_from(&request.dialect);
        connection.is_streaming = request.streaming;

        let adapter = &connection.adapter;
        let policy = Arc::new(
            proxy
                .config
                .policies
                .for_request(&forward.target, &request.model),
        );
        let origin = Origin {
            tenant: forward.tenant.clone(),
            label: forward
                .label
                .clone()
                .or(request.label.clone())
                .unwrap_or_default(),
            upstream: forward.target.origin.clone(),
            model: request.model.clone(),
            adapter: adapter.name().into(),
            opening: history.opening(),
        };
        let mut builder = Builder::new(
            body.clone(),
            history.clone(),
            request.dialect.clone(),
            built,
        );
        let facts = facts(request, class, adapter, scope, builder.envelope_tokens)?;
        let now = journal::now();
        let (place, begun) = if let Some(Stored { place, id, span }) = stored {
            (builder.continued_id, report.passed_by) = (Some(span), Some(KEPT_UPSTREAM));
            let turn = Turn::continue_stored(place.anchor(), id, history, facts, policy, now);
            (Some(place), Ok(Box::new(turn)))
        } else {
            let place = proxy.journal.find(scope, &history).await?;
            let anchor = place.as_ref().map(journal::Place::anchor);
            let is_slow = parts.len() > MOST_PARTS_IN_PLACE;
            let begin =
                move || Turn::begin(anchor, history, parts, facts, policy, now).map(Box::new);
            (
                place,
                if is_slow {
                    off_thread(begin).await
                } else {
                    begin()
                },
            )
        };
        Ok(match begun {
            Ok(mut turn) => {
                let recording =
                    Recording::new(proxy.journal.clone(), place.as_ref(), origin, &mut turn);
                Verdict::Begun(turn, Box::new((recording, builder)))
            }
            Err(PartsNeeded) => Verdict::ReadWhole,
        })
    }
}

fn facts(
    request: wit::Request,
    class: Class,
    adapter: &Adapter,
    scope: Digest,
    envelope_tokens: u32,
) -> Result<Request, Failure> {
    let mut seed = Digest::default();
    getrandom::fill(&mut seed.0).map_err(|error| {
        Failure::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format_args!("no random numbers: {error}"),
        )
    })?;
    Ok(Request {
        class,
        model: request.model,
        protocol: adapter.protocol().into(),
        adapter: adapter.digest().into(),
        tool_names: request.tool_names,
        max_output_tokens: request.max_output_tokens,
        envelope_tokens,
        inserted_calls: convert::inserted_calls(request.inserted_calls),
        binds_reasoning: request.binds_reasoning,
        cache_marker_room: request.cache_marker_room.into(),
        scope,
        seed,
    })
}
