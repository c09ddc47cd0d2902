//! A request that an adapter claims, from its body's arrival to the end of its response.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, USER_AGENT};
use pleat_engine::bill::Bill;
use pleat_engine::{Digest, Lesson, PartsNeeded, Turn};

use super::convert::{self, KEPT_UPSTREAM};
use super::driver::drive;
use super::request::{Builder, Continued, Parsed, Parser, Received, Sender};
use super::response::{Downstream, Relay};
use super::tap::Tap;
use super::{Failure, Forward, Proxy, RequestLog};
use crate::conversations::sender;
use crate::http::body::ReadError;
use crate::http::{Body, body};
use crate::journal::{self, Place, Recording};
use crate::lessons::Subject;
use crate::store::{ConversationId, Origin};
use crate::sync::off_thread;

pub struct Managed {
    pub proxy: Arc<Proxy>,
    pub forward: Forward,
    pub downstream: Downstream,
    pub log: RequestLog,
}

/// A turn that is ready for its first round.
struct Begun {
    turn: Box<Turn>,
    recording: Recording,
    builder: Builder,
    subject: Subject,
    has_lesson: bool,
}

enum NotBegun {
    /// The request is relayed for this reason, with this body if not with the one that came.
    PassedBy(&'static str, Option<Bytes>),
    /// The journal lacks steps that were not parsed.
    PartsNeeded,
}

impl Managed {
    pub async fn serve(mut self, body: Body) {
        self.log.adapter = Some(self.downstream.adapter.name().into());
        let mut handed_over = None;
        let mut answered = self.answer(body, &mut handed_over).await;
        if let Some(body) = handed_over {
            answered = Box::pin(self.answer(body::full(body), &mut None)).await;
        }
        let adapter = self.downstream.adapter.clone();
        let Self {
            proxy,
            downstream,
            mut log,
            ..
        } = self;
        match answered {
            Ok(None) => adapter.note_success(),
            Ok(Some(unstored)) => {
                adapter.note_success();
                log.stop_clock();
                let chore = move || {
                    log.bill = log.bill.or(unstored());
                    drop(log);
                    downstream
                };
                proxy
                    .afterwork
                    .defer(chore, async move { adapter.prepare_spare().await });
            }
            Err(failure) => {
                if failure.response.is_some() && log.status.is_none() {
                    adapter.note_success();
                }
                log.failed(&failure);
                downstream.fail(failure).await;
            }
        }
    }

    /// If pleat wrote the reply itself, returns the work to do once the client has it. If a new
    /// version of the adapter gives way to the last good one, leaves the body in `handed_over`.
    async fn answer(
        &mut self,
        body: Body,
        handed_over: &mut Option<Bytes>,
    ) -> Result<Option<impl FnOnce() -> Option<Bill> + use<>>, Failure> {
        let (proxy, adapter) = (self.proxy.clone(), self.downstream.adapter.clone());
        let (encoded, received) = self.receive(body).await?;
        let Some(mut received) = received else {
            let why = "its encoding is not known";
            return self
                .pass_by(encoded.unwrap_or_default(), why, Tap::default())
                .await
                .map(|()| None);
        };

        let uri = &self.forward.target.uri;
        let head = adapter.head(uri.path(), uri.query(), &self.forward.headers);
        let body = received.body.clone();
        let tap = Tap::open(&proxy, &adapter, &self.forward, &head, &body);
        let mut parser = Parser {
            journal: &proxy.journal,
            adapter: &adapter,
            head: &head,
            body: &body,
            guest: None,
        };
        let mut begun = Err(NotBegun::PartsNeeded);
        if let Some(reusable) = &mut received.reusable
            && let Some(parsed) = parser.end(reusable).await?
        {
            begun = self.begin(&mut parser, parsed, &received).await?;
        }
        let is_fast = !matches!(begun, Err(NotBegun::PartsNeeded));
        self.log.is_fast = Some(is_fast);
        if !is_fast {
            begun = match parser.whole().await? {
                Ok(parsed) => self.begin(&mut parser, parsed, &received).await?,
                Err(reason) => {
                    if let Some(last_good) = adapter.relief(&body, &reason).await {
                        self.downstream.adapter = last_good;
                        *handed_over = Some(encoded.unwrap_or_else(|| body.clone()));
                        return Ok(None);
                    }
                    self.log.problem = Some(reason);
                    Err(NotBegun::PassedBy("the adapter cannot parse it", None))
                }
            };
        }
        let Begun {
            mut turn,
            mut recording,
            builder,
            subject,
            has_lesson,
        } = match begun {
            Ok(begun) => begun,
            Err(NotBegun::PartsNeeded) => unreachable!("every step has been parsed"),
            Err(NotBegun::PassedBy(why, edited)) => {
                if edited.is_some() {
                    self.forward.headers.remove(CONTENT_ENCODING);
                    self.forward.headers.remove(CONTENT_LENGTH);
                }
                let sent = edited.or(encoded).unwrap_or(body);
                return self.pass_by(sent, why, tap).await.map(|()| None);
            }
        };
        self.downstream.guest = Some(parser.take_guest().await?);

        // The cache may hold only what the journal does. A side request adds nothing, so it puts back
        // what it took.
        let cached_len = if recording.adds_request() {
            body.len()
        } else {
            received.inherited
        };
        recording.check().await?;
        let mut relay = Relay {
            proxy: &proxy,
            forward: &self.forward,
            downstream: &mut self.downstream,
            log: &mut self.log,
            tap,
            builder,
            sender: Sender::new(encoded, !has_lesson),
            subject: &subject,
            recording,
            to_cache: (cached_len > 0).then_some((received, cached_len)),
            reading: None,
        };
        let driven = drive(&mut turn, &mut relay).await;
        let status = driven
            .as_ref()
            .err()
            .and_then(|failure| Some(failure.upstream.as_ref()?.status));
        proxy
            .lessons
            .note_ending(&subject, matches!(status, Some(500 | 502)));
        let Some(completion) = driven? else {
            return Ok(None);
        };
        relay.read_rest().await?;

        let Relay {
            mut recording,
            builder,
            ..
        } = relay;
        let mut unstored = Some(turn);
        if let Some(turn) = unstored.take_if(|_| !recording.can_finish_late()) {
            self.log.bill = Some(
                self.downstream
                    .flush_during(recording.finish_now(turn))
                    .await??,
            );
        }
        let last_bytes = self.downstream.guest().emit_completion(completion).await?;
        self.downstream.push(last_bytes);
        self.downstream.finish();
        self.log.status = Some(StatusCode::OK);
        Ok(Some(move || {
            drop(builder);
            unstored.map(|turn| recording.finish(turn).0)
        }))
    }

    /// Returns the compressed body, if it came compressed, and the plain body, if its encoding is
    /// known.
    async fn receive(&mut self, body: Body) -> Result<(Option<Bytes>, Option<Received>), Failure> {
        let Forward {
            headers, permit, ..
        } = &self.forward;
        let most_bytes = self.forward.settings.limits.grown_body_bytes();
        let (encoded, decoded) = if headers.contains_key(CONTENT_ENCODING) {
            let sent = body::read_for(Some(permit), body, most_bytes).await?;
            (Some(sent.clone()), body::decoded(headers, body::full(sent)))
        } else {
            (None, Ok(body))
        };
        let Ok(decoded) = decoded else {
            return Ok((encoded, None));
        };
        let key = Digest::of(&[
            &self.forward.scope.0,
            self.downstream.adapter.digest().as_bytes(),
        ]);
        let mut upload = self.proxy.requests.receive(key);
        let push = |chunk: &[u8], announced| upload.push(chunk, announced);
        body::each_chunk(Some(permit), decoded, most_bytes, push).await?;
        Ok((encoded, Some(upload.finish())))
    }

    /// Finds the request's place in the journal, and begins its turn there.
    async fn begin(
        &mut self,
        parser: &mut Parser<'_>,
        mut parsed: Parsed,
        received: &Received,
    ) -> Result<Result<Begun, NotBegun>, Failure> {
        // Beginning a turn with more new content would hold up the other streams on this thread.
        const MOST_PARTS_IN_PLACE: usize = 2000;
        let policies = &self.forward.settings.policies;
        let takes_system_entries = (parser.add_facts(&mut parsed, policies, &self.forward)).await?;
        let Parsed {
            request,
            history,
            parts,
        } = parsed;
        let (proxy, forward, adapter) = (&self.proxy, &self.forward, &self.downstream.adapter);
        let (scope, body) = (forward.scope, &received.body);
        let continued = match request.continues {
            None => None,
            Some(span) => match Continued::find(&proxy.journal, scope, body, span).await? {
                Some(continued) if !history.steps.is_empty() => Some(continued),
                // Without messages there is no place for pleat's entries, so only the id changes.
                other => {
                    let edited = other.map(|continued| continued.with_last_id(body));
                    return Ok(Err(NotBegun::PassedBy(KEPT_UPSTREAM, edited)));
                }
            },
        };
        let mut origin = Origin {
            conversation: ConversationId::default(),
            tenant: forward.tenant.clone(),
            label: (forward.label.clone().or(request.label.clone())).unwrap_or_default(),
            upstream: forward.target.origin.clone(),
            model: request.model.clone(),
            adapter: adapter.name().into(),
            agent: String::new(),
            project: String::new(),
            opening: history.opening(),
        };
        self.downstream.dialect.clone_from(&request.dialect);
        self.downstream.is_streaming = request.streaming;
        let policy = Arc::new(forward.settings.policies.for_request(
            &forward.target,
            &request.model,
            &forward.headers,
            forward.terms,
        ));
        let dialect = request.dialect.clone();
        let mut builder = Builder::new(
            body.clone(),
            history.clone(),
            dialect,
            received.reusable.as_ref(),
        );
        let mut request = match convert::request(request, adapter, &builder) {
            Ok(_) if history.steps.is_empty() => {
                return Ok(Err(NotBegun::PassedBy("it has no history", None)));
            }
            Ok(request) => pleat_engine::Request {
                takes_system_entries,
                ..request
            },
            Err(why) => return Ok(Err(NotBegun::PassedBy(why, None))),
        };

        let now = journal::now();
        let subject = Subject {
            tenant: forward.tenant.to_string(),
            upstream: origin.upstream.clone(),
            model: origin.model.clone(),
            adapter: origin.adapter.clone(),
        };
        let seed = random_seed()?;
        (request.scope, request.seed, request.label) = (scope, seed, origin.label.clone());
        request.lesson = proxy.lessons.of(&subject, adapter.digest(), now);
        request.keeps_failing = proxy.lessons.keeps_failing(&subject);
        let has_lesson = request.lesson != Lesson::default();
        let (place, begun) = if let Some(Continued { place, id, span }) = continued {
            (builder.continued_id, self.log.passed_by) = (Some(span), Some(KEPT_UPSTREAM));
            let turn = Turn::continue_stored(place.anchor(), id, history, request, policy, now);
            (Some(place), Ok((turn, None)))
        } else {
            let asked = Arc::new((request, history, parts));
            let Ok(place) = proxy.journal.find(asked.clone()).await? else {
                return Ok(Err(NotBegun::PartsNeeded));
            };
            if place.as_ref().and_then(Place::conversation).is_none() {
                self.check_new_body(body)?;
            }
            let (mut request, history, parts) = Arc::unwrap_or_clone(asked);
            request.controls = place.as_ref().map(Place::controls).unwrap_or_default();
            let (anchor, is_slow) = (
                place.as_ref().map(Place::anchor),
                parts.len() > MOST_PARTS_IN_PLACE,
            );
            let begin = move || Turn::begin(anchor, history, parts, request, policy, now);
            (
                place,
                if is_slow {
                    off_thread(begin).await
                } else {
                    begin()
                },
            )
        };
        match place.as_ref().and_then(Place::conversation) {
            _ if begun.is_err() => {}
            Some(id) => origin.conversation.set(id),
            None => {
                let user_agent = forward.headers.get(USER_AGENT).map(HeaderValue::to_str);
                let prompts = builder.outside_the_work();
                origin.agent =
                    sender::agent(user_agent.and_then(Result::ok).unwrap_or(""), &prompts);
                origin.project = sender::project(&prompts);
            }
        }
        self.log.conversation = Some(origin.conversation.clone());
        Ok(match begun {
            Ok((turn, batch)) => Ok(Begun {
                recording: Recording::new(
                    proxy.journal.clone(),
                    place,
                    origin,
                    (scope, seed),
                    turn.reply_name(),
                    batch,
                ),
                turn,
                builder,
                subject,
                has_lesson,
            }),
            Err(PartsNeeded) => Err(NotBegun::PartsNeeded),
        })
    }

    /// For a body that continues no stored conversation.
    fn check_new_body(&self, body: &[u8]) -> Result<(), ReadError> {
        match self.forward.settings.limits.body_bytes() {
            most if body.len() > most => Err(ReadError::TooLarge(most)),
            _ => Ok(()),
        }
    }

    async fn pass_by(&mut self, body: Bytes, why: &'static str, tap: Tap) -> Result<(), Failure> {
        self.check_new_body(&body)?;
        if tap.is_open() {
            // A copy of a compressed response would be of no use.
            self.forward.headers.remove(ACCEPT_ENCODING);
        }
        let response = self
            .proxy
            .relay(&self.forward, body::full(body), &mut self.log, why)
            .await?;
        self.downstream.respond(tap.follow(response));
        Ok(())
    }
}

fn random_seed() -> Result<Digest, Failure> {
    let mut seed = Digest::default();
    getrandom::fill(&mut seed.0).map_err(|error| {
        Failure::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format_args!("no random numbers: {error}"),
        )
    })?;
    Ok(seed)
}
