//! From a request that an adapter claims to a turn that is ready for its first round.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use pleat_engine::{Class, Digest, Request, Turn, tokens};

use super::building::Builder;
use super::client::{Client, Connection};
use super::outlet::Outlet;
use super::reading::{self, Reading};
use super::recent::{Match, Recent};
use super::rounds::Rounds;
use super::stored::{KEPT_UPSTREAM, Stored};
use super::tap::Tap;
use super::{Failure, Forward, Proxy, Report, convert};
use crate::adapters::Adapter;
use crate::journal::{self, Recording};
use crate::server::body::{self, Body, ReadError};
use crate::store::Origin;

pub async fn run(
    proxy: Arc<Proxy>,
    adapter: Arc<Adapter>,
    forward: Forward,
    body: Body,
    outlet: Outlet,
    mut report: Report,
) {
    report.adapter = Some(adapter.name().into());
    let mut connection = Connection::new(adapter.clone(), outlet);
    match manage(&proxy, forward, body, &mut connection, &mut report).await {
        Ok(()) => adapter.note_success(),
        Err(failure) => connection.fail(report.failed(&failure)).await,
    }
}

async fn manage(
    proxy: &Arc<Proxy>,
    mut forward: Forward,
    body: Body,
    connection: &mut Connection,
    report: &mut Report,
) -> Result<(), Failure> {
    let most_bytes = proxy.config.limits.body_bytes();
    let sent = body::read_for(Some(&forward.slot), body, most_bytes)
        .await
        .map_err(unreadable)?;
    let admitted = match decode(&forward, &sent, most_bytes).await? {
        Some(body) => admit(proxy, &forward, body, connection, report).await?,
        None => Err("its encoding is not known".into()),
    };
    match admitted {
        Ok(Admitted {
            turn,
            recording,
            builder,
            guest,
            keep,
        }) => {
            drop(sent);
            forward.headers.remove(CONTENT_ENCODING);
            forward.headers.remove(CONTENT_LENGTH);
            Rounds::new(
                proxy,
                forward,
                Client::new(connection, guest, proxy.config.keepalive),
                builder,
                recording,
                report,
            )
            .run(turn, keep)
            .await
        }
        Err(PassedBy { why, edited }) => {
            let tap = std::mem::take(&mut connection.tap);
            if tap.is_open() {
                // A copy of a compressed response would be of no use.
                forward.headers.remove(ACCEPT_ENCODING);
            }
            if edited.is_some() {
                forward.headers.remove(CONTENT_ENCODING);
                forward.headers.remove(CONTENT_LENGTH);
            }
            let sent = edited.unwrap_or(sent);
            let response = proxy.relay(forward, body::full(sent), report, why).await?;
            connection.respond(tap.follow(response));
            Ok(())
        }
    }
}

async fn decode(
    forward: &Forward,
    sent: &Bytes,
    most_bytes: usize,
) -> Result<Option<Bytes>, Failure> {
    if !forward.headers.contains_key(CONTENT_ENCODING) {
        return Ok(Some(sent.clone()));
    }
    let Ok(decoded) = body::decoded(&forward.headers, body::full(sent.clone())) else {
        return Ok(None);
    };
    body::read_for(Some(&forward.slot), decoded, most_bytes)
        .await
        .map(Some)
        .map_err(unreadable)
}

fn unreadable(error: ReadError) -> Failure {
    let (status, hint) = match &error {
        ReadError::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, " (limits.body_mb)"),
        ReadError::Overloaded(_) => (StatusCode::SERVICE_UNAVAILABLE, ""),
        ReadError::Broken(cause) if cause.kind() == std::io::ErrorKind::TimedOut => {
            (StatusCode::REQUEST_TIMEOUT, "")
        }
        ReadError::Broken(_) => (StatusCode::BAD_REQUEST, ""),
    };
    Failure::new(
        status,
        format_args!("cannot read the request's body: {error}{hint}"),
    )
}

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

struct Admitted {
    turn: Turn,
    recording: Recording,
    builder: Builder,
    guest: crate::adapters::Guest,
    keep: Keep,
}

/// What to remember of this request for the next, once its entries are built.
pub struct Keep {
    recent: Recent,
    previous: Option<Match>,
}

impl Keep {
    pub fn with(self, builder: &Builder, proxy: &Proxy) {
        proxy.recent.keep(
            Recent {
                built: builder.last(),
                ..self.recent
            },
            self.previous.as_ref(),
        );
    }
}

async fn admit(
    proxy: &Arc<Proxy>,
    forward: &Forward,
    body: Bytes,
    connection: &mut Connection,
    report: &mut Report,
) -> Result<Result<Admitted, PassedBy>, Failure> {
    let adapter = connection.adapter.clone();
    let uri = &forward.target.uri;
    let head = adapter.head(uri.path(), uri.query(), &forward.headers);
    let scope = Digest::of(&[forward.tenant.as_bytes(), forward.target.origin.as_bytes()]);
    let reader = Digest::of(&[&scope.0, adapter.digest().as_bytes()]);
    connection.tap = Tap::open(proxy, &adapter, forward, &head, &body);
    let mut guest = adapter.instantiate().await?;
    let previous = proxy.recent.find(reader, &body);

    // The second pass is for a journal that lacks steps which the first one skipped.
    for reads_whole in [false, true] {
        let known = previous.as_ref().filter(|_| !reads_whole);
        let Reading {
            request,
            history,
            parts,
        } = match reading::read(&mut guest, &head, &body, known).await? {
            Ok(reading) => reading,
            Err(reason) => {
                report.problem = Some(reason);
                return Ok(Err("the adapter cannot parse it".into()));
            }
        };
        let stored = match request.continues {
            Some(span) => match Stored::find(proxy, scope, &body, span).await? {
                Some(stored) => Some(stored),
                None => return Ok(Err(KEPT_UPSTREAM.into())),
            },
            None => None,
        };
        let class = match &stored {
            Some(stored) if history.steps.is_empty() => return Ok(Err(stored.pass_by(&body))),
            Some(_) => Ok(convert::continuing_class(request.class)),
            None => convert::class(request.class),
        };
        let (class, span) = match (class, history.span()) {
            (Ok(class), Some(span)) => (class, span),
            (class, _) => return Ok(Err(class.err().unwrap_or("it has no history").into())),
        };
        connection.dialect.clone_from(&request.dialect);
        connection.is_streaming = request.streaming;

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
        let envelope_tokens = tokens::in_bytes(&body[..span.start as usize])
            + tokens::in_bytes(&body[span.end as usize..]);
        let earlier = previous
            .as_ref()
            .map(|previous| (previous.recent.built.clone(), previous.shared));
        let mut builder = Builder::new(
            body.clone(),
            history.clone(),
            request.dialect.clone(),
            earlier,
        );
        let facts = facts(request, class, &adapter, scope, envelope_tokens)?;
        let (steps, now) = (history.clone(), journal::now());
        let (place, begun) = if let Some(Stored { place, id, span }) = stored {
            (builder.continued_id, report.passed_by) = (Some(span), Some(KEPT_UPSTREAM));
            let turn = Turn::continue_stored(place.anchor(), id, steps, facts, policy, now);
            (Some(place), Ok(turn))
        } else {
            let place = proxy.journal.find(scope, &history).await?;
            let anchor = place.as_ref().map(journal::Place::anchor);
            (place, Turn::begin(anchor, steps, parts, facts, policy, now))
        };
        if let Ok(mut turn) = begun {
            let recording =
                Recording::new(proxy.journal.clone(), place.as_ref(), origin, &mut turn);
            let keep = Keep {
                recent: Recent {
                    reader,
                    body,
                    history,
                    built: Arc::default(),
                },
                previous,
            };
            return Ok(Ok(Admitted {
                turn,
                recording,
                builder,
                guest,
                keep,
            }));
        }
    }
    unreachable!("a whole reading has the content of every step")
}

fn facts(
    request: crate::adapters::wit::Request,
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
