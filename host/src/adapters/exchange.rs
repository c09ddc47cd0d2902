//! A client's request with the upstream's responses to it, and the fixture file that holds one.

use std::path::Path;

use anyhow::Context;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::wit;

#[derive(Clone)]
pub struct Exchange {
    pub head: wit::Head,
    pub body: Bytes,
    /// One for each round.
    pub responses: Vec<UpstreamResponse>,
}

#[derive(Clone)]
pub struct UpstreamResponse {
    pub status: u16,
    pub content_type: String,
    pub chunks: Vec<Bytes>,
}

impl UpstreamResponse {
    pub(super) fn body(&self) -> Bytes {
        self.chunks.concat().into()
    }

    pub(super) fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn with_chunks(&self, chunks: Vec<Bytes>) -> Self {
        Self {
            status: self.status,
            content_type: self.content_type.clone(),
            chunks,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixture {
    path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    query: Vec<(String, String)>,
    /// Byte for byte as the client sent it.
    request: Box<RawValue>,
    #[serde(default)]
    responses: Vec<FixtureResponse>,
    /// What an adapter should read in all this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FixtureResponse {
    status: u16,
    content_type: String,
    /// The body is these, joined.
    body: Vec<String>,
}

impl Fixture {
    pub fn of(exchange: &Exchange) -> anyhow::Result<Self> {
        let responses = exchange.responses.iter().map(|response| {
            // A refusal can quote the credential that it refuses.
            let body = if matches!(response.status, 401 | 403 | 407) {
                Bytes::new()
            } else {
                response.body()
            };
            let body = String::from_utf8_lossy(&body);
            FixtureResponse {
                status: response.status,
                content_type: response.content_type.clone(),
                body: body.split_inclusive("\n\n").map(str::to_owned).collect(),
            }
        });
        let wit::Head {
            path,
            headers,
            query,
        } = exchange.head.clone();
        let request = serde_json::from_slice(&exchange.body).context("the request is not JSON")?;
        Ok(Self {
            path,
            headers,
            query,
            request,
            responses: responses.collect(),
            expect: None,
        })
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot read the fixture {}", path.display()))
    }

    pub fn to_json(&self) -> anyhow::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn exchange(&self) -> Exchange {
        let responses = self.responses.iter().map(|response| UpstreamResponse {
            status: response.status,
            content_type: response.content_type.clone(),
            chunks: vec![response.body.concat().into()],
        });
        Exchange {
            head: wit::Head {
                path: self.path.clone(),
                headers: self.headers.clone(),
                query: self.query.clone(),
            },
            body: self.request.get().to_owned().into(),
            responses: responses.collect(),
        }
    }
}
