//! Compares a candidate with the serving version on copies of live traffic, off the request path.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::play::{Additions, Played, Sample};
use super::{Fixture, difference};
use crate::adapters::{Adapter, Registry};
use crate::proxy::{HttpExchange, Observer};
use crate::whole_file::{Readers, write_whole};

/// Each waiting comparison holds a whole request, so few may wait.
const QUEUE_LEN: usize = 16;
const DIFFERENCES_KEPT: usize = 20;
const DIFFERENCES_PER_EXCHANGE: usize = 5;
/// A shadow that differs on everything must not fill the disk with conversations.
const FIXTURES_PER_VERSION: u64 = 20;

pub struct Shadows {
    adapters: Arc<Registry>,
    queue: mpsc::Sender<Comparison>,
}

struct Comparison {
    serving: Arc<Adapter>,
    candidate: Arc<Adapter>,
    exchange: HttpExchange,
}

impl Shadows {
    pub fn start(adapters: Arc<Registry>) -> Self {
        let (queue, waiting) = mpsc::channel(QUEUE_LEN);
        tokio::spawn(work(waiting, adapters.clone()));
        Self { adapters, queue }
    }
}

impl Observer for Shadows {
    fn wants(&self, adapter: &Adapter) -> bool {
        !self.adapters.shadows_of(adapter).is_empty()
    }

    fn take(&self, serving: &Arc<Adapter>, exchange: &HttpExchange) {
        for candidate in self.adapters.shadows_of(serving) {
            let comparison = Comparison {
                serving: serving.clone(),
                candidate: candidate.clone(),
                exchange: exchange.clone(),
            };
            if self.queue.try_send(comparison).is_err() {
                self.adapters.tally(&candidate, |tally| tally.skipped += 1);
            }
        }
    }
}

async fn work(mut queue: mpsc::Receiver<Comparison>, adapters: Arc<Registry>) {
    while let Some(comparison) = queue.recv().await {
        let (candidate, serving) = (comparison.candidate.clone(), comparison.serving.clone());
        let mut differed = 0;
        adapters.tally(&candidate, |tally| differed = tally.differed);
        let fixtures =
            (adapters.fixtures_of(&candidate)).filter(|_| differed < FIXTURES_PER_VERSION);
        // On a thread of its own, since comparing megabytes would hold up a worker's requests.
        let compared = tokio::task::spawn_blocking(move || {
            Handle::current().block_on(async {
                let differences = comparison.differences().await;
                if let Some(folder) = fixtures.filter(|_| !differences.is_empty())
                    && let Err(error) = comparison.save(&folder, differed).await
                {
                    tracing::warn!("an exchange was not recorded: {error:#}");
                }
                differences
            })
        });
        let Ok(differences) = compared.await else {
            continue;
        };
        if let Some(first) = differences.first() {
            tracing::warn!("shadow {candidate} differs from {serving}: {first}");
        }
        adapters.tally(&candidate, |tally| {
            tally.compared += 1;
            tally.differed += u64::from(!differences.is_empty());
            tally.differences.extend(differences);
            tally
                .differences
                .drain(..tally.differences.len().saturating_sub(DIFFERENCES_KEPT));
        });
    }
}

impl Comparison {
    /// The fixture expects what the serving version reads, so the kit shows the difference in full.
    async fn save(&self, folder: &Path, number: u64) -> anyhow::Result<()> {
        let mut fixture = Fixture::of(&self.exchange);
        fixture.expect = super::kit::reading(&self.serving, &fixture).await.ok();
        let name = format!("{}-{number:02}.json", crate::journal::now());
        write_whole(
            &folder.join(name),
            fixture.to_json()?.as_bytes(),
            Readers::Owner,
        )
    }

    async fn differences(&self) -> Vec<String> {
        match (
            observe(&self.serving, &self.exchange).await,
            observe(&self.candidate, &self.exchange).await,
        ) {
            (Ok(expected), Ok(actual)) => {
                let found = difference::between(&expected, &actual);
                found
                    .iter()
                    .take(DIFFERENCES_PER_EXCHANGE)
                    .map(|it| it.in_outline())
                    .collect()
            }
            (Ok(_), Err(error)) => vec![format!("only the candidate failed: {error:#}")],
            (Err(error), Ok(_)) => vec![format!("only the serving version failed: {error:#}")],
            (Err(_), Err(_)) => Vec::new(),
        }
    }
}

/// What an adapter reads in an exchange, and what it writes in each direction.
async fn observe(adapter: &Adapter, exchange: &HttpExchange) -> anyhow::Result<Value> {
    let parsed = Sample::new(adapter, exchange).await?;
    let mut seen = parsed.reading().await?;
    let responses = parsed.answers().iter();
    let rounds: Vec<_> = responses.filter(|response| response.succeeded()).collect();
    if !rounds.is_empty() {
        let Played { requests, sent, .. } = parsed.play(&rounds, None).await?;
        seen["upstream_requests"] = requests.iter().map(|body| document(body)).collect();
        seen["client_response"] = frames(&sent);
    } else if parsed.is_rebuilt() {
        let (body, _) = parsed
            .build(&parsed.tagged(), Additions::PromptAndTool)
            .await?;
        seen["upstream_requests"] = json!([document(&body)]);
    }
    Ok(seen)
}

/// A body as JSON, or as text if it is not.
fn document(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| json!(String::from_utf8_lossy(body)))
}

/// The JSON objects in a response, whatever its framing, and all that stands between them.
fn frames(mut response: &[u8]) -> Value {
    let (mut frames, mut between) = (Vec::new(), Vec::new());
    while let [first, rest @ ..] = response {
        let mut objects = serde_json::Deserializer::from_slice(response).into_iter::<Value>();
        match (*first == b'{').then(|| objects.next()) {
            Some(Some(Ok(object))) => {
                frames.push(object);
                response = &response[objects.byte_offset()..];
            }
            _ => {
                between.push(*first);
                response = rest;
            }
        }
    }
    json!({"frames": frames, "framing": String::from_utf8_lossy(&between)})
}
