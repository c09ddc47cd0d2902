//! The file that holds one exchange for the kit.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::adapters::{Adapter, route, wit};
use crate::proxy::{HttpExchange, Secrets, UpstreamResponse};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixture {
    path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    query: Vec<(String, String)>,
    /// Byte for byte as the client sent it, but for any credential.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request: Option<Box<RawValue>>,
    /// In place of `request`, if that is not JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request_base64: Option<Base64>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    /// The body is these, joined.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    body: Vec<String>,
    /// Or these, each decoded by itself, if it is not text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    body_base64: Vec<Base64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Base64(Bytes);

impl TryFrom<String> for Base64 {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = STANDARD.decode(text);
        Ok(Self(
            bytes
                .map_err(|error| format!("not base64: {error}"))?
                .into(),
        ))
    }
}

impl From<Base64> for String {
    fn from(bytes: Base64) -> Self {
        STANDARD.encode(bytes.0)
    }
}

impl FixtureResponse {
    fn of(response: &UpstreamResponse, secrets: &Secrets) -> Self {
        /// Makes lines of 96 characters.
        const LINE_BYTES: usize = 72;
        // A refusal can quote the credential that it refuses.
        let bytes = if matches!(response.status, 401 | 403 | 407) {
            Bytes::new()
        } else {
            secrets.redact(response.body())
        };
        let (mut body, mut body_base64) = (Vec::new(), Vec::new());
        match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => {
                body.extend(text.split_inclusive("\n\n").map(str::to_owned));
            }
            _ => body_base64.extend(
                bytes
                    .chunks(LINE_BYTES)
                    .map(|it| Base64(bytes.slice_ref(it))),
            ),
        }
        Self {
            status: response.status,
            content_type: response.content_type.clone(),
            headers: response.headers.clone(),
            body,
            body_base64,
        }
    }

    fn response(&self) -> UpstreamResponse {
        let binary = self.body_base64.iter().map(|piece| &piece.0[..]);
        let pieces: Vec<_> = self
            .body
            .iter()
            .map(String::as_bytes)
            .chain(binary)
            .collect();
        UpstreamResponse {
            status: self.status,
            content_type: self.content_type.clone(),
            headers: self.headers.clone(),
            chunks: vec![pieces.concat().into()],
        }
    }
}

impl Fixture {
    pub fn of(exchange: &HttpExchange) -> Self {
        let wit::Head {
            path,
            headers,
            mut query,
        } = exchange.head.clone();
        // The path holds them.
        query.retain(|(key, _)| !route::is_capture(key));
        let secrets = Secrets::in_body(&exchange.body);
        let body = secrets.redact(exchange.body.clone());
        let request = serde_json::from_slice(&body).ok();
        Self {
            path,
            headers,
            query,
            request_base64: Option::is_none(&request).then(|| Base64(body)),
            request,
            responses: exchange
                .responses
                .iter()
                .map(|it| FixtureResponse::of(it, &secrets))
                .collect(),
            expect: None,
        }
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let fixture: Self = serde_json::from_slice(&std::fs::read(path)?)?;
            match (&fixture.request, &fixture.request_base64) {
                (None, None) => bail!("missing field `request`"),
                (Some(_), Some(_)) => bail!("it has both `request` and `request_base64`"),
                _ => {}
            }
            let has_both = |it: &FixtureResponse| !it.body.is_empty() && !it.body_base64.is_empty();
            ensure!(
                !fixture.responses.iter().any(has_both),
                "a response has both `body` and `body_base64`"
            );
            Ok(fixture)
        };
        read().with_context(|| format!("cannot read the fixture {}", path.display()))
    }

    pub fn to_json(&self) -> anyhow::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// The exchange as the host would hand it to `adapter`.
    pub fn exchange(&self, adapter: &Adapter) -> HttpExchange {
        let json = self.request.as_ref().map(|it| it.get().to_owned().into());
        let binary = self.request_base64.clone().map(|it| it.0);
        HttpExchange {
            head: wit::Head {
                path: self.path.clone(),
                headers: self.headers.clone(),
                query: [self.query.clone(), adapter.captures(&self.path)].concat(),
            },
            body: json.or(binary).unwrap_or_default(),
            responses: self
                .responses
                .iter()
                .map(FixtureResponse::response)
                .collect(),
        }
    }
}
