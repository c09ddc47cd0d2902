//! The one line that is logged for each request, however it ends, and its share of the metrics. The
//! line names no path, since a path can hold a key.

use std::fmt::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use hyper::{Method, StatusCode};
use pleat_engine::bill::Bill;
use pleat_engine::tokens::rounded;

use tracing::Span;

use super::Failure;
use crate::metrics::{Ended, Metrics};
use crate::runs::Ticket;
use crate::store::ConversationId;

pub struct RequestLog {
    /// Gives every line of this request its id, its tenant and its conversation.
    pub span: Span,
    /// Until the span has it. A new conversation's id is known only once it is stored.
    pub conversation: Option<ConversationId>,
    /// Whether only the end of the body had to be parsed. None if no adapter parsed it.
    pub is_fast: Option<bool>,
    started: Instant,
    ended: Option<Instant>,
    method: Method,
    metrics: Arc<Metrics>,
    has_failed: bool,
    pub folds: u32,
    pub origin: String,
    pub adapter: Option<String>,
    /// None until the response begins.
    pub status: Option<StatusCode>,
    /// Why pleat did not manage the request.
    pub passed_by: Option<&'static str>,
    /// Set once a reply is complete.
    pub bill: Option<Bill>,
    /// That of the rounds which have ended, in case the reply is never complete.
    pub spent: Option<Bill>,
    pub problem: Option<String>,
    /// Set for the requests of `pleat run`.
    pub run: Option<Arc<Ticket>>,
}

impl RequestLog {
    pub fn new(method: &Method, tenant: &str, metrics: Arc<Metrics>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        metrics.begin();
        let id = COUNT.fetch_add(1, Relaxed);
        Self {
            span: tracing::error_span!("request", id, %tenant, conversation = tracing::field::Empty),
            conversation: None,
            is_fast: None,
            started: Instant::now(),
            ended: None,
            method: method.clone(),
            metrics,
            has_failed: false,
            folds: 0,
            origin: "-".into(),
            adapter: None,
            status: None,
            passed_by: None,
            bill: None,
            spent: None,
            problem: None,
            run: None,
        }
    }

    pub fn name_conversation(&mut self) {
        if let Some(id) = self.conversation.as_ref().and_then(ConversationId::get) {
            self.span
                .record("conversation", tracing::field::display(id));
            self.conversation = None;
        }
    }

    /// The response is complete, though its turn may still be stored.
    pub fn stop_clock(&mut self) {
        self.ended = Some(Instant::now());
    }

    pub fn failed<'a>(&mut self, failure: &'a Failure) -> &'a Failure {
        self.has_failed = true;
        self.status.get_or_insert(failure.status);
        self.problem = Some(failure.cause.clone());
        failure
    }
}

impl Drop for RequestLog {
    fn drop(&mut self) {
        self.name_conversation();
        let _in_span = self.span.enter();
        if let Some(run) = &self.run {
            run.count(
                self.bill.or(self.spent).as_ref(),
                self.bill.is_some(),
                self.status,
            );
        }
        let duration = self.ended.unwrap_or_else(Instant::now) - self.started;
        let status = self.status.as_ref().map_or("-", StatusCode::as_str);
        let adapter = self.adapter.as_deref().unwrap_or("-");
        let mut line = format!(
            "{} {} {status} {adapter} {} ms",
            self.method,
            self.origin,
            duration.as_millis()
        );
        if let Some(bill) = &self.bill {
            let (sent, unfolded) = (rounded(bill.context_tokens), rounded(bill.baseline_tokens));
            let _ = write!(
                line,
                ", {sent} tokens for {unfolded} unfolded, rounds: {}",
                bill.rounds
            );
        }
        if let Some(why) = self.passed_by {
            let _ = write!(line, ", not folded: {why}");
        }
        let is_finished =
            self.bill.is_some() || (self.passed_by.is_some() && self.status.is_some());
        let outcome = match (self.has_failed, is_finished, self.passed_by) {
            (true, ..) => "failed",
            (false, false, _) => "abandoned",
            (false, true, Some(_)) => "not_folded",
            (false, true, None) => "completed",
        };
        self.metrics.end(Ended {
            adapter: self.adapter.as_deref(),
            outcome,
            duration,
            not_folded: self.passed_by,
            is_fast: self.is_fast,
            folds: self.folds,
            bill: self.bill.or(self.spent).as_ref(),
        });
        match &self.problem {
            Some(problem) => tracing::warn!("{line}: {problem}"),
            None if is_finished => tracing::info!("{line}"),
            None => tracing::info!("{line}, the client left"),
        }
    }
}
