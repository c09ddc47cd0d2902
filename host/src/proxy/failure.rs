//! Why a request ended without a reply.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::RETRY_AFTER;
use hyper::{Response, StatusCode};
use pleat_engine::tools::ArchiveError;

use crate::adapters::{Fault, FaultKind, wit};
use crate::http::body::ReadError;
use crate::http::{Body, Overloaded, error_response};
use crate::store::StoreError;
use crate::upstream::Unreachable;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub status: StatusCode,
    /// pleat's own account, fit for the log: it holds no credential and no conversation text.
    pub cause: String,
    /// The error as the upstream gave it, if it was the upstream's.
    pub upstream: Option<Box<wit::Failure>>,
    /// The adapter's fault, if it was one.
    pub fault: Option<Box<Fault>>,
    /// The upstream's own response, if it was an HTTP error.
    pub response: Option<Box<Response<Bytes>>>,
}

impl Failure {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self {
            status,
            cause: cause.to_string(),
            upstream: None,
            fault: None,
            response: None,
        }
    }

    pub fn of_upstream(failure: wit::Failure) -> Self {
        let status = StatusCode::from_u16(failure.status)
            .ok()
            .filter(|status| status.as_u16() >= 400);
        let status = status.unwrap_or(StatusCode::BAD_GATEWAY);
        let cause = format!("the upstream reported an error ({status})");
        Self {
            upstream: Some(Box::new(failure)),
            ..Self::new(status, cause)
        }
    }

    pub fn for_adapter(&self) -> wit::Failure {
        let own = || wit::Failure {
            status: self.status.as_u16(),
            message: format!("pleat: {}", self.cause),
            upstream: Vec::new(),
        };
        self.upstream.as_deref().cloned().unwrap_or_else(own)
    }

    /// The beginning of what the upstream said.
    pub fn words(&self) -> String {
        const MOST_BYTES: usize = 2000;
        let said = self
            .upstream
            .as_ref()
            .map_or(&[][..], |error| match &error.upstream[..] {
                [] => error.message.as_bytes(),
                body => body,
            });
        String::from_utf8_lossy(&said[..said.len().min(MOST_BYTES)]).into()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.response.as_ref()?.headers().get(RETRY_AFTER)?;
        seconds.to_str().ok()?.parse().ok().map(Duration::from_secs)
    }

    pub fn plain_response(&self) -> Response<Body> {
        error_response(self.status, &self.cause)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let status = if matches!(fault.kind, FaultKind::Busy(_)) {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::BAD_GATEWAY
        };
        let failure = Self::new(status, &fault);
        Self {
            fault: Some(Box::new(fault)),
            ..failure
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<ArchiveError> for Failure {
    fn from(error: ArchiveError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<Unreachable> for Failure {
    fn from(error: Unreachable) -> Self {
        Self::new(error.status, error)
    }
}

impl From<Overloaded> for Failure {
    fn from(error: Overloaded) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        let (status, hint) = match &error {
            ReadError::TooLarge(_) => (
                StatusCode::PAYLOAD_TOO_LARGE,
                " (see limits.body_mb); compact the conversation, or start another",
            ),
            ReadError::Overloaded(_) => (StatusCode::SERVICE_UNAVAILABLE, ""),
            ReadError::Broken(cause) if cause.kind() == std::io::ErrorKind::TimedOut => {
                (StatusCode::REQUEST_TIMEOUT, "")
            }
            ReadError::Broken(_) => (StatusCode::BAD_REQUEST, ""),
        };
        Self::new(
            status,
            format_args!("cannot read the request's body: {error}{hint}"),
        )
    }
}
