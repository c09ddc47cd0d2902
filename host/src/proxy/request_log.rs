//! The one line that is logged for each request, however it ends, and its share of the metrics. The
//! line names no path, since a path can hold a key.

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Instant;

use hyper::{Method, StatusCode};
use pleat_engine::bill::Bill;
use pleat_engine::tokens::rounded;

use super::Failure;
use crate::metrics::{Ended, Metrics, Outcome};
use crate::runs::Ticket;

pub struct RequestLog {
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
    pub problem: Option<String>,
    /// Set for the requests of `pleat run`.
    pub run: Option<Arc<Ticket>>,
}

impl RequestLog {
    pub fn new(method: &Method, metrics: Arc<Metrics>) -> Self {
        metrics.begin();
        Self {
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
            problem: None,
            run: None,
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
        if let Some(run) = &self.run {
            run.count(self.bill.as_ref());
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
            (true, ..) => Outcome::Failed,
            (false, false, _) => Outcome::Abandoned,
            (false, true, Some(_)) => Outcome::NotFolded,
            (false, true, None) => Outcome::Completed,
        };
        self.metrics.end(Ended {
            adapter: self.adapter.as_deref(),
            outcome,
            duration,
            not_folded: self.passed_by,
            folds: self.folds,
            bill: self.bill.as_ref(),
        });
        match &self.problem {
            Some(problem) => log::warn!("{line}: {problem}"),
            None if is_finished => log::info!("{line}"),
            None => log::info!("{line}, the client left"),
        }
    }
}
