//! A request that an adapter claims, from its body's arrival to the end of its response.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use pleat_engine::Digest;

use super::admission::{Admission, PassedBy};
use super::arrival::Arrival;
use super::client::Connection;
use super::ending::Ending;
use super::outlet::Outlet;
use super::rounds::Rounds;
use super::{Failure, Forward, Proxy, Report};
use crate::adapters::Adapter;
use crate::http::body::{self, Body, ReadError};

pub async fn run(
    proxy: Arc<Proxy>,
    adapter: Arc<Adapter>,
    forward: Forward,
    body: Body,
    outlet: Outlet,
    mut report: Report,
) {
    report.adapter = Some(adapter.name().into());
    let mut connection = Connection::new(adapter.clone(), outlet);
    let ending = match manage(&proxy, forward, body, &mut connection, &mut report).await {
        Ok(ending) => ending,
        Err(failure) => return connection.fail(report.failed(&failure)).await,
    };
    adapter.note_success();
    if let Some(ending) = ending {
        report.stop_clock();
        let prepare = async move { adapter.prepare_spare().await };
        proxy.afterwork.defer(|| ending.settle(report), prepare);
    }
}

async fn manage(
    proxy: &Arc<Proxy>,
    mut forward: Forward,
    body: Body,
    connection: &mut Connection,
    report: &mut Report,
) -> Result<Option<Box<Ending>>, Failure> {
    let (permit, most_bytes) = (Some(&*forward.permit), proxy.config.limits.body_bytes());
    let (encoded, decoded) = if forward.headers.contains_key(CONTENT_ENCODING) {
        let sent = body::read_for(permit, body, most_bytes).await?;
        let decoded = body::decoded(&forward.headers, body::full(sent.clone()));
        (Some(sent), decoded.ok())
    } else {
        (None, Some(body))
    };
    let Some(decoded) = decoded else {
        let passed_by = "its encoding is not known".into();
        return pass_by(
            proxy,
            forward,
            encoded.unwrap_or_default(),
            passed_by,
            connection,
            report,
        )
        .await;
    };

    let scope = Digest::of(&[forward.tenant.as_bytes(), forward.target.origin.as_bytes()]);
    let reader = Digest::of(&[&scope.0, connection.adapter.digest().as_bytes()]);
    let mut arrival = Arrival::new(&proxy.recent, reader);
    body::each_chunk(permit, decoded, most_bytes, |chunk, announced| {
        arrival.push(chunk, announced)
    })
    .await?;
    let (body, earlier) = arrival.finish();
    let admission = Admission {
        proxy,
        forward: &forward,
        scope,
        reader,
        body: &body,
    };
    match admission.decide(earlier, connection, report).await? {
        Ok(admitted) => {
            drop(encoded);
            forward.headers.remove(CONTENT_ENCODING);
            forward.headers.remove(CONTENT_LENGTH);
            Rounds::run(proxy, forward, admitted, connection, report).await
        }
        Err(why) => {
            pass_by(
                proxy,
                forward,
                encoded.unwrap_or(body),
                why,
                connection,
                report,
            )
            .await
        }
    }
}

async fn pass_by(
    proxy: &Proxy,
    mut forward: Forward,
    sent: Bytes,
    PassedBy { why, edited }: PassedBy,
    connection: &mut Connection,
    report: &mut Report,
) -> Result<Option<Box<Ending>>, Failure> {
    let tap = std::mem::take(&mut connection.tap);
    if tap.is_open() {
        // A copy of a compressed response would be of no use.
        forward.headers.remove(ACCEPT_ENCODING);
    }
    if edited.is_some() {
        forward.headers.remove(CONTENT_ENCODING);
        forward.headers.remove(CONTENT_LENGTH);
    }
    let sent = body::full(edited.unwrap_or(sent));
    let response = proxy.relay(forward, sent, report, why).await?;
    connection.respond(tap.follow(response));
    Ok(None)
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        let (status, hint) = match &error {
            ReadError::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, " (limits.body_mb)"),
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
