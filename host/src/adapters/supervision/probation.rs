//! Declining a request, or never ending a response, need not be an adapter's fault. It is a new
//! version's fault if the last good version copes with the same bytes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Specimen;
use crate::adapters::{Adapter, Fault, FaultKind, wit};
use crate::sync::lock;

pub struct Probation {
    last_good: Arc<Adapter>,
    /// As much of the request's head as the last good version sees.
    head: wit::Head,
    request: Mutex<Specimen>,
    has_declined: AtomicBool,
    is_relieved: AtomicBool,
}

/// What the upstream has sent in this round.
#[derive(Default)]
pub struct RoundCopy {
    pub is_streaming: bool,
    content_type: String,
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Probation {
    pub fn new(head: wit::Head, last_good: Arc<Adapter>) -> Self {
        Self {
            last_good,
            head,
            request: Mutex::default(),
            has_declined: AtomicBool::new(false),
            is_relieved: AtomicBool::new(false),
        }
    }

    pub(super) fn note_request(&self, body: &[u8], request: &wit::Request) {
        *lock(&self.request) = Specimen::of(body, request);
    }

    /// If the last good version reads the body that `new` has declined, that counts against `new`, and
    /// the request is the last good version's from here on.
    pub async fn relieve(&self, new: &Adapter, body: &[u8], reason: &str) -> Option<Arc<Adapter>> {
        self.has_declined.store(true, Relaxed);
        let mut guest = self.last_good.instantiate().await.ok()?;
        guest.parse_request(&self.head, body).await.ok()?.ok()?;
        let what = format!("it declined a body that {} reads: {reason}", self.last_good);
        let fault = new.code.fault("parse-request", FaultKind::Regression(what));
        tracing::warn!("{fault}");
        self.is_relieved.store(true, Relaxed);
        Some(self.last_good.clone())
    }

    /// Passing a body on unread proves nothing about a new version.
    pub fn has_declined(&self) -> bool {
        self.has_declined.load(Relaxed)
    }

    pub fn relieved_by(&self) -> Option<&Adapter> {
        self.is_relieved.load(Relaxed).then_some(&self.last_good)
    }

    /// What to hold against the new version, if the last good one reads `round` to its end.
    pub(super) async fn try_response(
        &self,
        round: &RoundCopy,
        answer: &Result<wit::Parsed, Fault>,
    ) -> Option<String> {
        let body = lock(&self.request).body.clone();
        let mut guest = self.last_good.instantiate_off_record().await.ok()?;
        let request = guest.parse_request(&self.head, &body).await.ok()?.ok()?;
        let opened = guest.open_reply(&request.dialect, round.is_streaming, &[]);
        opened.await.ok()?;
        guest.begin_round(&round.content_type).await.ok()?;
        let parsed = guest.parse_stream(&round.bytes, true, false).await.ok()?;
        let is_done = |event: &wit::Event| matches!(event, wit::Event::Done(_));
        let reason = (answer.as_ref().err()).map_or(String::new(), |it| format!(": {}", it.kind));
        let last_good = &self.last_good;
        (parsed.events.iter().any(is_done))
            .then(|| format!("it did not finish a response that {last_good} finishes{reason}"))
    }
}

impl RoundCopy {
    pub fn begin(&mut self, content_type: &str) {
        content_type.clone_into(&mut self.content_type);
        self.bytes.clear();
        self.has_ended = false;
    }

    /// Adds `bytes`. Returns whether the adapter, which made `answer` of them, cannot end the round.
    pub fn has_stalled(
        &mut self,
        bytes: &[u8],
        end: bool,
        answer: &Result<wit::Parsed, Fault>,
    ) -> bool {
        self.bytes.extend_from_slice(bytes);
        self.has_ended |=
            (answer.as_ref()).is_ok_and(|it| it.events.iter().any(wit::Event::is_ending));
        !self.has_ended && (end || answer.is_err())
    }
}
