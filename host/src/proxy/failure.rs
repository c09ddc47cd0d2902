//! Why a request ended without a reply.

use std::fmt::Display;

use hyper::{Response, StatusCode};
use pleat_engine::tools::ArchiveError;

use crate::adapters::{Fault, FaultKind, wit};
use crate::http::{Body, Overloaded, error_response};
use crate::store::StoreError;
use crate::upstream::Unreachable;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    /// pleat's own account, fit for the log: it holds no credential and no conversation text.
    pub cause: String,
    /// The error as the upstream gave it, if it was the upstream's.
    pub upstream: Option<wit::Failure>,
}

impl Failure {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self {
            status,
            cause: cause.to_string(),
            upstream: None,
        }
    }

    pub fn of_upstream(failure: wit::Failure) -> Self {
        let status = StatusCode::from_u16(failure.status)
            .ok()
            .filter(|status| status.as_u16() >= 400);
        let status = status.unwrap_or(StatusCode::BAD_GATEWAY);
        Self {
            status,
            cause: format!("the upstream reported an error ({status})"),
            upstream: Some(failure),
        }
    }

    pub fn for_adapter(&self) -> wit::Failure {
        let own = || wit::Failure {
            status: self.status.as_u16(),
            message: format!("pleat: {}", self.cause),
            upstream: Vec::new(),
        };
        self.upstream.clone().unwrap_or_else(own)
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
        Self::new(status, fault)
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
