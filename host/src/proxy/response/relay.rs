//! Connects a turn to the real upstream, the waiting client and the journal.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::maybe_done;
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use hyper::{Response, StatusCode};
use pleat_engine::bill::Bill;
use pleat_engine::tools::{ToolJob, ToolsRan};
use pleat_engine::{Batch, Lesson, Plan, Refused};

use super::Downstream;
use super::bursts::{Burst, Bursts};
use crate::adapters::{Fault, Guest, wit};
use crate::http::{Body, body};
use crate::journal::{self, Recording};
use crate::lessons::{Lessons, Record, Subject, without_quotations};
use crate::proxy::driver::Ends;
use crate::proxy::request::{Builder, Received, Sender};
use crate::proxy::secrets::Secrets;
use crate::proxy::tap::Tap;
use crate::proxy::{Failure, Forward, Proxy, RequestLog, relayed};

pub struct Relay<'a> {
    pub proxy: &'a Proxy,
    pub forward: &'a Forward,
    pub downstream: &'a mut Downstream,
    pub log: &'a mut RequestLog,
    pub tap: Tap,
    pub builder: Builder,
    pub sender: Sender,
    pub subject: &'a Subject,
    pub recording: Recording,
    /// The request, and how much of it to cache once its first round is built.
    pub to_cache: Option<(Received, usize)>,
    /// The response that is being read, and whether any of it has been.
    pub reading: Option<(Bursts, bool)>,
}

impl Ends for Relay<'_> {
    fn guest(&mut self) -> &mut Guest {
        self.downstream.guest()
    }

    fn note_spent(&mut self, bill: Bill) {
        self.log.spent = Some(bill);
    }

    async fn send(
        &mut self,
        plan: Plan,
        own_tools: Vec<String>,
    ) -> Result<Result<(), Failure>, Failure> {
        let (is_read, tokens) = (plan.is_read, plan.tokens);
        let built = self.builder.build(self.downstream.guest(), plan).await?;
        let (mut headers, body) = self
            .sender
            .prepare(self.forward, self.builder.original(), built);
        if is_read {
            // A compressor on the way would hold tokens back.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        self.end_round();

        let sent = self.proxy.send(self.forward, headers, body);
        let mut sent = pin!(maybe_done(sent));
        if !self.downstream.has_reply {
            // The request goes out first, and the rest is done while the upstream works.
            sent.as_mut().now_or_never();
            tokio::task::yield_now().await;
            self.log.name_conversation();
            self.cache_request();
            if is_read {
                self.downstream.prepare_reply(&own_tools).await?;
            }
        }
        tracing::debug!("expecting {tokens} input tokens");
        self.downstream.flush_during(sent.as_mut()).await?;
        match sent.take_output().expect("it was awaited") {
            Err(unreachable) => Ok(Err(unreachable)),
            Ok(response) if !response.status().is_success() => {
                self.read_error(relayed(response)).await.map(Err)
            }
            Ok(response) if is_read => self.begin_round(response).await.map(Ok),
            Ok(response) => {
                self.log.status = Some(response.status());
                self.log.passed_by = Some("not a managed turn");
                self.downstream.respond(relayed(response));
                Ok(Ok(()))
            }
        }
    }

    async fn read(&mut self) -> Result<Result<Burst, Failure>, Failure> {
        let (bursts, has_begun) = self.reading.as_mut().expect("a round has begun");
        if std::mem::replace(has_begun, true) && !self.recording.has_queued_request() {
            // From here on the dashboard shows the reply. The client gets its first bytes before that.
            self.downstream
                .flush_during(tokio::task::yield_now())
                .await?;
            self.recording.queue_request();
        }
        let burst = self.downstream.flush_during(bursts.next()).await?;
        Ok(burst
            .inspect(|burst| self.tap.chunk(&burst.bytes))
            .map_err(|error| bad_gateway(format!("the upstream's response broke off: {error}"))))
    }

    fn write(&mut self, bytes: Vec<u8>, text: &str, reasoning: &str) -> Result<(), Fault> {
        self.recording.show(text, reasoning);
        self.downstream.push(bytes);
        Ok(())
    }

    async fn run_tools(&mut self, job: Box<ToolJob>) -> Result<ToolsRan, Failure> {
        let ran = self.recording.run_tools(job);
        Ok(self.downstream.flush_during(ran).await??)
    }

    async fn store(&mut self, batch: Batch) -> Result<(), Failure> {
        let (folds, is_aside) = (batch.folds(), batch.is_aside);
        let stored = self
            .downstream
            .flush_during(self.recording.store(batch))
            .await?;
        // The writer has logged the error, and the answer to a side request is good without the journal.
        if !is_aside {
            stored?;
        }
        self.log.folds += folds;
        Ok(())
    }

    fn learn(&mut self, lesson: Lesson, Refused { shape, setback }: Refused) {
        let bodies = self.sender.bodies(self.builder.original());
        let bodies: Vec<&[u8]> = bodies.iter().map(|body| &body[..]).collect();
        let words =
            Secrets::of(self.forward, &self.downstream.adapter).redact(setback.words.into());
        let record = Record {
            subject: self.subject.clone(),
            lesson,
            time: journal::now(),
            has_come_again: false,
            versions: Lessons::versions(self.downstream.adapter.digest()),
            shape,
            status: setback.status,
            refusal: without_quotations(&String::from_utf8_lossy(&words), &bodies),
        };
        let (sentence, report) = (record.sentence(), record.report());
        if self.proxy.lessons.learn(record) {
            tracing::warn!("{sentence}. For a bug report: {report}");
            self.log.run.iter().for_each(|run| run.tell(&sentence));
        }
    }

    async fn wait(&mut self, duration: Duration) -> Result<(), Failure> {
        Ok(self
            .downstream
            .flush_during(tokio::time::sleep(duration))
            .await?)
    }
}

impl Relay<'_> {
    /// Shows the adapter what follows the reply's last event, so that it can pass that on too.
    pub async fn read_rest(&mut self) -> Result<(), Fault> {
        const LONGEST_WAIT: Duration = Duration::from_millis(100);
        let deadline = tokio::time::Instant::now() + LONGEST_WAIT;
        while let Some((bursts, _)) = self
            .reading
            .as_mut()
            .filter(|(bursts, _)| !bursts.has_ended)
        {
            let next = tokio::time::timeout_at(deadline, bursts.next());
            let Ok(Ok(burst)) = self.downstream.flush_during(next).await? else {
                break;
            };
            if !burst.bytes.is_empty() {
                self.tap.chunk(&burst.bytes);
                self.guest()
                    .parse_stream(&burst.bytes, burst.is_last, false)
                    .await?;
            }
        }
        self.end_round();
        Ok(())
    }

    fn end_round(&mut self) {
        if let Some((bursts, _)) = self.reading.take() {
            bursts.drain();
        }
    }

    fn cache_request(&mut self) {
        if let Some((request, len)) = self.to_cache.take() {
            let (history, built) = self.builder.work_done();
            self.proxy.requests.keep(&request, len, history, built);
        }
    }

    async fn begin_round(&mut self, response: Response<Incoming>) -> Result<(), Failure> {
        let (head, body) = response.into_parts();
        let body = body::decoded(&head.headers, body::incoming(body)).map_err(|_| {
            bad_gateway("the upstream's response has an unknown content encoding".into())
        })?;
        let most_bytes = self.forward.settings.limits.response_bytes();
        self.reading = Some((Bursts::new(body, most_bytes), false));
        self.tap.response(head.status, &head.headers);
        self.downstream.begin_round(head.headers).await?;
        self.recording.accept();
        if self.downstream.is_streaming {
            self.log.status = Some(StatusCode::OK);
        }
        Ok(())
    }

    async fn read_error(&mut self, response: Response<Body>) -> Result<Failure, Failure> {
        const MOST_BYTES: usize = 4 << 20;
        let (head, body) = response.into_parts();
        let status = head.status;
        let sent = match self
            .downstream
            .flush_during(body::read(body, MOST_BYTES))
            .await?
        {
            Ok(sent) => sent,
            Err(error) => {
                return Ok(bad_gateway(format!(
                    "cannot read the upstream's {status} response: {error}"
                )));
            }
        };
        let decoded = body::decoded(&head.headers, body::full(sent.clone()));
        let decoded = body::read(decoded.unwrap_or_else(|unknown| unknown), MOST_BYTES).await;
        let decoded =
            Secrets::of(self.forward, &self.downstream.adapter).redact(decoded.unwrap_or_default());
        self.tap.response(status, &head.headers);
        self.tap.chunk(&decoded);
        let opening = String::from_utf8_lossy(&decoded[..decoded.len().min(2000)]);
        let message = format!("the upstream answered {status}: {opening}");
        Ok(Failure {
            response: Some(Box::new(Response::from_parts(head, sent))),
            ..Failure::of_upstream(wit::Failure {
                status: status.as_u16(),
                message,
                upstream: decoded.into(),
            })
        })
    }
}

fn bad_gateway(cause: String) -> Failure {
    Failure::new(StatusCode::BAD_GATEWAY, cause)
}
