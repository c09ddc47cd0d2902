//! Sends the client's requests and reads the responses, whole or piece by piece.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::HeaderName;
use hyper::{Request, Response};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

use super::decode::Parser;
use crate::{Client, Failure, Turn, patiently};

pub(super) type Http = legacy::Client<HttpConnector, Full<Bytes>>;

pub(super) fn http(http2: bool) -> Http {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    legacy::Client::builder(TokioExecutor::new())
        .http2_only(http2)
        .build(connector)
}

impl Client {
    /// Sends the history, and appends the turn to it. A failure leaves the history as it was.
    pub async fn send(&mut self) -> Result<Turn, Failure> {
        self.start().await?.finish().await
    }

    /// Adds a user message and sends.
    pub async fn ask(&mut self, text: &str) -> Result<Turn, Failure> {
        self.user(text).send().await
    }

    /// Sends the history, and returns once the response's headers are in.
    pub async fn start(&mut self) -> Result<Incoming<'_>, Failure> {
        let body = self.body().to_string();
        self.requests += 1;
        let (head, body) = self.post(&self.path(), body).await?.into_parts();
        let parser = Parser::new(
            (self.protocol, self.cloud),
            self.framing(),
            head.headers,
            &self.tolerated,
        );
        Ok(Incoming {
            history: &mut self.history,
            body: Some(body),
            parser,
            dropped: false,
        })
    }

    /// Asks for the size of the history.
    ///
    /// # Panics
    /// On Chat and Responses, which have no such request.
    pub async fn count_tokens(&self) -> Result<u64, Failure> {
        let (path, body, field) = self.count_request();
        let body = whole(self.post(&path, body.to_string()).await?.into_body()).await?;
        let count = serde_json::from_str::<Value>(&body)
            .ok()
            .and_then(|json| json[field].as_u64());
        count.ok_or_else(|| Failure::Violation {
            reason: format!("no {field} in {body}"),
            partial: Box::default(),
        })
    }

    /// Posts any body below the base URL with this client's headers. Any status but 200 is a failure.
    pub async fn post(
        &self,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Result<Response<hyper::body::Incoming>, Failure> {
        let body = body.into();
        if let Some(sent) = &self.sent {
            sent.add(&body);
        }
        let url = format!("{}{path}", self.base_url.trim_end_matches('/'));
        let mut request = Request::post(url)
            .body(Full::new(body.clone()))
            .expect("the base URL is not a URL");
        for (name, value) in self.request_headers() {
            let name: HeaderName = name.parse().expect("not a header name");
            request
                .headers_mut()
                .insert(name, value.parse().expect("not a header value"));
        }
        if let Some((key, base_url)) = &self.aws_key {
            let url = format!("{}{path}", base_url.as_ref().unwrap_or(&self.base_url));
            let url = url.parse().expect("the base URL is not a URL");
            request.headers_mut().remove("authorization");
            key.sign(&url, request.headers_mut(), &body);
        }
        let response = patiently("response headers", self.http.request(request)).await;
        let response = response.map_err(|error| Failure::Connection(format!("{error:?}")))?;
        if response.status() == 200 {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Err(Failure::Http {
            status: head.status.as_u16(),
            headers: Box::new(head.headers),
            body: whole(body).await?,
        })
    }
}

async fn whole(body: hyper::body::Incoming) -> Result<String, Failure> {
    let body = patiently("a response body", body.collect())
        .await
        .map_err(|error| Failure::Connection(format!("{error:?}")))?;
    Ok(String::from_utf8_lossy(&body.to_bytes()).into())
}

/// A response that is still arriving. Dropping it hangs up.
pub struct Incoming<'a> {
    history: &'a mut Vec<Value>,
    body: Option<hyper::body::Incoming>,
    parser: Parser,
    dropped: bool,
}

impl Incoming<'_> {
    /// Waits for more text; `None` when the body is over. Only event streams give text early.
    pub async fn next_text(&mut self) -> Option<String> {
        let seen = self.parser.text.len();
        while self.parser.text.len() == seen {
            self.next_bytes().await?;
        }
        Some(self.parser.text[seen..].into())
    }

    /// Reads until the text holds `needle`; false if the body ends first.
    pub async fn until_text(&mut self, needle: &str) -> bool {
        while !self.parser.text.contains(needle) {
            if self.next_bytes().await.is_none() {
                return false;
            }
        }
        true
    }

    /// Waits for the next piece of the body, such as a keep-alive; `None` when the body is over.
    pub async fn next_bytes(&mut self) -> Option<Bytes> {
        match patiently("more of the response", self.body.as_mut()?.frame()).await {
            Some(Ok(frame)) => {
                let bytes = frame.into_data().unwrap_or_default();
                self.parser.feed(&bytes);
                Some(bytes)
            }
            end => {
                (self.body, self.dropped) = (None, end.is_some());
                None
            }
        }
    }

    /// The body so far.
    pub fn raw(&self) -> &[u8] {
        &self.parser.raw
    }

    /// Reads the rest, and appends the turn to the history.
    pub async fn finish(mut self) -> Result<Turn, Failure> {
        while self.next_bytes().await.is_some() {}
        let turn = self.parser.finish(self.dropped)?;
        self.history.extend(turn.native.iter().cloned());
        Ok(turn)
    }
}
