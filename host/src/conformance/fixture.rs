//! The file that holds one exchange for the kit.

use std::path::Path;

use anyhow::Context;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::adapters::wit;
use crate::proxy::{HttpExchange, UpstreamResponse};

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
    pub fn of(exchange: &HttpExchange) -> anyhow::Result<Self> {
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

    pub fn exchange(&self) -> HttpExchange {
        let responses = self.responses.iter().map(|response| UpstreamResponse {
            status: response.status,
            content_type: response.content_type.clone(),
            chunks: vec![response.body.concat().into()],
        });
        HttpExchange {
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
