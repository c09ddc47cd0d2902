//! A built-in referees an adapter for a protocol that it reads itself, by doing the same work beside it.
//!
//! | The adapter | The built-in |
//! |---|---|
//! | reads a request or a response | reads it too, and the host goes by that reading |
//! | builds part of a request | builds it too, and the two must say the same ([`likeness`]) |
//! | writes for the client | reads that as a client would, and passes on what the upstream said ([`outgoing`]) |

mod incoming;
mod likeness;
mod outgoing;
mod provenance;
mod reply;
mod request;
mod said;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;

use super::Specimen;
use crate::adapters::runtime::quote;
use crate::adapters::{Adapter, Fault, FaultKind, Guest, wit};
use crate::sync::lock;
use reply::Reply;

/// One request before its referee.
pub struct Case {
    built_in: Arc<Adapter>,
    /// As much of the request's head as the built-in sees.
    head: wit::Head,
    /// The path is one of the built-in's. Otherwise the adapter only names its protocol, and the service
    /// may wrap that in a way that the built-in cannot read.
    is_own_route: bool,
    /// The built-in has turned out not to read this exchange.
    is_dropped: AtomicBool,
    /// The built-in's reading without the messages, and a body to read further messages in.
    request: Mutex<Option<(wit::Request, Specimen)>>,
}

pub enum Objection {
    /// What the adapter did, in words that quote no conversation.
    Breach(String),
    /// The built-in has failed, which says nothing about the adapter.
    Fault(Fault),
}

impl From<Fault> for Objection {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

type Reading = Result<Result<wit::Request, String>, Fault>;
type Ruling<T> = Result<T, Objection>;

fn breach<T>(what: impl Into<String>) -> Ruling<T> {
    Err(Objection::Breach(what.into()))
}

impl Case {
    pub fn new(built_in: Arc<Adapter>, head: wit::Head, is_own_route: bool) -> Self {
        Self {
            built_in,
            head,
            is_own_route,
            is_dropped: AtomicBool::new(false),
            request: Mutex::default(),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_dropped.load(Relaxed)
    }

    pub(super) fn breach(&self, what: &str) -> FaultKind {
        FaultKind::Breach {
            referee: self.built_in.name().to_owned(),
            what: quote(what),
        }
    }

    /// Only what the client or the upstream sent may lead here, never what the adapter did.
    fn drop_as_unreadable(&self) {
        tracing::debug!("{} cannot read this exchange to referee it", self.built_in);
        self.is_dropped.store(true, Relaxed);
    }

    fn dialect(&self) -> String {
        let request = lock(&self.request);
        (request.as_ref()).map_or_else(String::new, |(request, _)| request.dialect.clone())
    }

    /// What another adapter wrote may make it fail, which must not count against it.
    async fn instance(&self) -> Result<Guest, Fault> {
        self.built_in.instantiate_off_record().await
    }

    /// An instance with a reply open.
    async fn replying(&self, is_streaming: bool) -> Result<Guest, Fault> {
        let mut guest = self.instance().await?;
        (guest.open_reply(&self.dialect(), is_streaming, &[])).await?;
        Ok(guest)
    }
}

/// The built-in's instances beside one of the adapter's.
#[derive(Default)]
pub struct Referee {
    guest: Option<Guest>,
    /// Its reading of the body that the adapter is reading now.
    ahead: Option<BoxFuture<'static, Reading>>,
    reply: Option<Reply>,
}

impl Referee {
    async fn guest(&mut self, case: &Case) -> Result<&mut Guest, Fault> {
        Ok(match &mut self.guest {
            Some(guest) => guest,
            none => none.insert(case.instance().await?),
        })
    }
}
