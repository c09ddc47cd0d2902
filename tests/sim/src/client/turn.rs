//! What a request comes to: a whole turn, or one of the ways to fail.

use std::collections::BTreeSet;

use bytes::Bytes;
use hyper::HeaderMap;
use serde_json::Value;

use crate::{Call, Oddity, Stop, Usage};

/// One assistant turn, merged from all of its blocks.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    pub usage: Usage,
    /// The entries that the turn adds to the history.
    pub native: Vec<Value>,
    /// Those of the tolerated oddities that the response had.
    pub oddities: BTreeSet<Oddity>,
    pub headers: HeaderMap,
    pub raw: Bytes,
}

impl Turn {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn call_names(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.name.as_str()).collect()
    }

    /// The lines of the text that start with `[pleat]`.
    pub fn markers(&self) -> Vec<&str> {
        self.text.lines().filter(|line| is_marker(line)).collect()
    }

    /// The text without its markers, trimmed.
    pub fn prose(&self) -> String {
        self.text
            .split_inclusive('\n')
            .filter(|line| !is_marker(line))
            .collect::<String>()
            .trim()
            .into()
    }
}

pub(super) fn is_marker(line: &str) -> bool {
    line.starts_with("[pleat]")
}

/// Why a request gave no turn. A partial turn has the text, headers and raw bytes that did arrive.
#[derive(Clone, Debug)]
pub enum Failure {
    /// No response came.
    Connection(String),
    Http {
        status: u16,
        headers: Box<HeaderMap>,
        body: String,
    },
    /// The protocol's own error, inside a 200.
    ErrorEvent { error: Value, partial: Box<Turn> },
    /// The body ended early, cleanly or with the connection `dropped`.
    Cut { dropped: bool, partial: Box<Turn> },
    /// The response breaks the protocol's rules.
    Violation { reason: String, partial: Box<Turn> },
}

impl Failure {
    /// The status of an HTTP error.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Http { status, .. } => Some(*status),
            _ => None,
        }
    }

    pub fn partial(&self) -> Option<&Turn> {
        match self {
            Self::ErrorEvent { partial, .. }
            | Self::Cut { partial, .. }
            | Self::Violation { partial, .. } => Some(partial),
            Self::Connection(_) | Self::Http { .. } => None,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Connection(cause) => write!(formatter, "no response: {cause}"),
            Self::Http { status, body, .. } => write!(formatter, "HTTP {status}: {body}"),
            Self::ErrorEvent { error, .. } => write!(formatter, "error event: {error}"),
            Self::Cut { dropped: true, .. } => write!(formatter, "the connection dropped"),
            Self::Cut { dropped: false, .. } => write!(formatter, "the response ended early"),
            Self::Violation { reason, .. } => write!(formatter, "protocol violation: {reason}"),
        }
    }
}

impl std::error::Error for Failure {}
