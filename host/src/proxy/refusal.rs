//! A round that failed before the client saw any of its content, and whether waiting may help.

use std::time::Duration;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::RETRY_AFTER;
use hyper::{Response, StatusCode};

use super::client::Client;
use super::secrets::Secrets;
use super::{Failure, Forward, relayed};
use crate::adapters::wit;
use crate::http::body;

/// The waits before each retry of a hidden round. The first round's retries are the client's.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(20);
const MOST_ERROR_BYTES: usize = 4 << 20;

pub struct Refusal {
    pub failure: Failure,
    pub class: wit::ErrorClass,
    /// The upstream's own response, if it was an HTTP error.
    pub response: Option<Response<Bytes>>,
}

impl Refusal {
    /// A failure that the upstream did not word itself, such as a lost connection, may pass.
    pub async fn new(client: &mut Client<'_>, failure: Failure) -> Box<Self> {
        let class = match &failure.upstream {
            Some(error) => client
                .guest()
                .classify_error(error.status, &error.upstream)
                .await
                .unwrap_or(wit::ErrorClass::Fatal),
            None => wit::ErrorClass::Retryable,
        };
        Box::new(Self {
            failure,
            class,
            response: None,
        })
    }

    pub async fn read(
        client: &mut Client<'_>,
        forward: &Forward,
        response: Response<Incoming>,
    ) -> Result<Box<Self>, Failure> {
        let (head, body) = relayed(response).into_parts();
        let sent = match client.wait(body::read(body, MOST_ERROR_BYTES)).await? {
            Ok(sent) => sent,
            Err(error) => {
                let cause = format!(
                    "cannot read the upstream's {} response: {error}",
                    head.status
                );
                return Ok(Self::new(client, Failure::new(StatusCode::BAD_GATEWAY, cause)).await);
            }
        };
        let decoded = body::decoded(&head.headers, body::full(sent.clone()))
            .unwrap_or_else(|unknown| unknown);
        let decoded = body::read(decoded, MOST_ERROR_BYTES)
            .await
            .unwrap_or_default();
        let decoded = Secrets::of(forward, &client.connection().adapter).redact(decoded);
        client.tap().response(head.status, &head.headers);
        client.tap().chunk(&decoded);
        let opening = String::from_utf8_lossy(&decoded[..decoded.len().min(2000)]);
        let message = format!("the upstream answered {}: {opening}", head.status);
        let failure = Failure::of_upstream(wit::Failure {
            status: head.status.as_u16(),
            message,
            upstream: decoded.into(),
        });
        let mut refusal = Self::new(client, failure).await;
        refusal.response = Some(Response::from_parts(head, sent));
        Ok(refusal)
    }

    pub fn is_of_parameter(&self) -> bool {
        self.class == wit::ErrorClass::Fatal && matches!(self.failure.status.as_u16(), 400 | 422)
    }

    /// How long to wait after `retries` earlier retries. None if it is time to give up.
    pub fn backoff(&self, retries: usize) -> Option<Duration> {
        let asked = || {
            self.response
                .as_ref()?
                .headers()
                .get(RETRY_AFTER)?
                .to_str()
                .ok()?
                .parse()
                .ok()
        };
        let wait = BACKOFF
            .get(retries)
            .map(|&backoff| asked().map_or(backoff, Duration::from_secs));
        wait.filter(|&wait| wait <= LONGEST_RETRY_AFTER)
    }
}
