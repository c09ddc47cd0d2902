//! The loop, for every protocol: send the live view, relay what comes back, run the context tools
//! that the model called, and ask again until it answers the client.

use hyper::StatusCode;
use hyper::header::{ACCEPT_ENCODING, HeaderValue};
use pleat_engine::tokens::Usage;
use pleat_engine::{Outcome, RoundOutput, Setback, Turn};

use super::admission::{Admitted, Keep};
use super::building::Builder;
use super::client::{Client, Connection};
use super::ending::{self, Ending, State};
use super::refusal::Refusal;
use super::streaming::{self, End};
use super::{Failure, Forward, Proxy, Report, relayed};
use crate::adapters::wit;
use crate::http::{Body, body};
use crate::journal::{self, Recording};
use crate::store::StoreArchive;

pub struct Rounds<'a> {
    proxy: &'a Proxy,
    forward: Forward,
    client: Client<'a>,
    builder: Builder,
    recording: Recording,
    report: &'a mut Report,
    /// Of each round that ended cleanly.
    usage: Vec<Usage>,
    retries: usize,
}

/// How one upstream request went.
enum Attempt {
    Ended(RoundOutput),
    /// The client has been given the upstream's response as it came.
    Relayed,
    Refused(Box<Refusal>),
}

impl<'a> Rounds<'a> {
    /// Returns what is left to do, if the response was pleat's own to write.
    pub async fn run(
        proxy: &'a Proxy,
        forward: Forward,
        Admitted {
            turn,
            recording,
            builder,
            guest,
            keep,
        }: Admitted,
        connection: &'a mut Connection,
        report: &'a mut Report,
    ) -> Result<Option<Box<Ending>>, Failure> {
        let rounds = Self {
            proxy,
            forward,
            client: Client::new(connection, guest, proxy.config.keepalive),
            builder,
            recording,
            report,
            usage: Vec::new(),
            retries: 0,
        };
        rounds.play(turn, keep).await
    }

    async fn play(
        mut self,
        mut turn: Box<Turn>,
        mut keep: Option<Keep>,
    ) -> Result<Option<Box<Ending>>, Failure> {
        self.recording.check().await?;
        loop {
            let plan = turn.plan();
            let (expected_tokens, forbids_tools) = (plan.tokens, plan.forbid_tools);
            log::debug!("expecting {expected_tokens} input tokens");
            let body = self.builder.build(self.client.guest(), plan).await?;
            if let Some(keep) = keep.take() {
                keep.with(&self.builder, self.proxy);
            }
            self.client.shed_memory().await?;

            let output = match self.attempt(&mut turn, body).await? {
                Attempt::Ended(output) => output,
                Attempt::Relayed => return Ok(None),
                Attempt::Refused(refusal) if self.can_get_past(&mut turn, &refusal).await? => {
                    continue;
                }
                Attempt::Refused(refusal) if forbids_tools && refusal.is_of_parameter() => {
                    self.report.problem = Some("the upstream refused a round without tools".into());
                    let outcome = turn.concede();
                    return self.complete(turn, outcome).await;
                }
                Attempt::Refused(refusal) => return self.give_up(*refusal).map(|()| None),
            };
            // Some servers report no usage.
            let input = if output.usage.context() == 0 {
                expected_tokens
            } else {
                output.usage.input
            };
            self.usage.push(Usage {
                input,
                ..output.usage
            });

            if turn.ends_plainly(&output) && self.recording.can_finish_late() {
                return self.hand_over(State::Unrecorded(turn, output)).await;
            }
            // pleat's tools look for the request's content in the store.
            self.recording.queue_request();
            let outcome;
            (turn, outcome) = self.end_round(turn, output).await?;
            if !outcome.continues {
                return self.complete(turn, outcome).await;
            }
            self.client.wait(self.recording.store(&mut turn)).await??;
            self.show(outcome).await?;
        }
    }

    async fn attempt(&mut self, turn: &mut Turn, body: Body) -> Result<Attempt, Failure> {
        let mut headers = self.forward.headers.clone();
        if turn.reads_response() {
            // A compressor on the way would hold tokens back.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let sent = self.proxy.upstreams.send(
            self.forward.method.clone(),
            &self.forward.target,
            headers,
            body,
        );
        let response = match self.client.wait(sent).await? {
            Ok(response) if response.status().is_success() => response,
            Ok(response) => {
                return Refusal::read(&mut self.client, &self.forward, response)
                    .await
                    .map(Attempt::Refused);
            }
            Err(unreachable) => {
                return Ok(Attempt::Refused(
                    Refusal::new(&mut self.client, unreachable.into()).await,
                ));
            }
        };
        if !turn.reads_response() {
            (self.report.status, self.report.passed_by) =
                (Some(response.status()), Some("not a managed turn"));
            self.client.connection().respond(relayed(response));
            return Ok(Attempt::Relayed);
        }
        if self.client.connection().is_streaming {
            self.report.status = Some(StatusCode::OK);
        }
        let most_bytes = self.proxy.config.limits.response_bytes();
        match streaming::relay_round(
            &mut self.client,
            turn,
            &mut self.recording,
            response,
            most_bytes,
        )
        .await?
        {
            End::Done(output) => Ok(Attempt::Ended(output)),
            End::Failed {
                failure,
                has_shown_content: true,
            } => Err(failure),
            End::Failed {
                failure,
                has_shown_content: false,
            } => Ok(Attempt::Refused(
                Refusal::new(&mut self.client, failure).await,
            )),
        }
    }

    /// Changes the request or waits, if either may help.
    async fn can_get_past(&mut self, turn: &mut Turn, refusal: &Refusal) -> Result<bool, Failure> {
        let wait = match refusal.class {
            wit::ErrorClass::Overflow(window) => return Ok(turn.recover(Setback::Overflow(window))),
            wit::ErrorClass::StaleReasoning => return Ok(turn.recover(Setback::StaleReasoning)),
            wit::ErrorClass::Retryable if !self.usage.is_empty() && turn.has_rounds_left() => {
                refusal.backoff(self.retries)
            }
            wit::ErrorClass::Retryable | wit::ErrorClass::Fatal => None,
        };
        if let Some(wait) = wait {
            self.retries += 1;
            self.client.wait(tokio::time::sleep(wait)).await?;
        }
        Ok(wait.is_some())
    }

    fn give_up(self, refusal: Refusal) -> Result<(), Failure> {
        let connection = self.client.connection();
        let Some(response) = refusal.response.filter(|_| !connection.has_begun()) else {
            return Err(refusal.failure);
        };
        self.report.status = Some(response.status());
        self.report.failed(&refusal.failure);
        connection.respond(response.map(body::full));
        Ok(())
    }

    async fn end_round(
        &mut self,
        mut turn: Box<Turn>,
        output: RoundOutput,
    ) -> Result<(Box<Turn>, Outcome), Failure> {
        let uses_store = turn.calls_own_tools(&output);
        let end = move |store: &crate::store::Store| {
            turn.end_round(output, &StoreArchive::new(store), journal::now())
                .map(|outcome| (turn, outcome))
        };
        Ok(if uses_store {
            self.client.wait(self.proxy.journal.read(end)).await??
        } else {
            end(self.proxy.journal.store())?
        })
    }

    async fn show(&mut self, outcome: Outcome) -> Result<(), Failure> {
        self.report.folds = self.recording.folds;
        if let Some(line) = outcome.marker {
            let marker = self.client.guest().emit_marker(&line).await?;
            self.client.push(marker);
        }
        if let Some(text) = outcome.text {
            let text = self
                .client
                .guest()
                .emit_text(&wit::Delta {
                    text: text.into(),
                    frame: Vec::new(),
                })
                .await?;
            self.client.push(text);
        }
        Ok(())
    }

    async fn complete(
        mut self,
        turn: Box<Turn>,
        outcome: Outcome,
    ) -> Result<Option<Box<Ending>>, Failure> {
        let bill = ending::bill(&turn, &self.usage);
        self.client
            .wait(self.recording.finish(turn, bill))
            .await??;
        self.show(outcome).await?;
        self.hand_over(State::Recorded(bill)).await
    }

    /// Sends the end of the response.
    async fn hand_over(mut self, state: State) -> Result<Option<Box<Ending>>, Failure> {
        let earlier = self.usage.iter().rev().skip(1);
        let completion = wit::Completion {
            earlier_output_tokens: earlier.fold(0, |sum, usage| usage.output.saturating_add(sum)),
        };
        let last_bytes = self.client.guest().emit_completion(completion).await?;
        self.client.push(last_bytes);
        Ok(Some(Box::new(Ending {
            state,
            usage: self.usage,
            recording: self.recording,
            garbage: (self.client.finish(), self.builder),
        })))
    }
}
