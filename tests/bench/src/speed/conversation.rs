//! A growing conversation in a coding agent's shape, and the responses that continue it.

use anyhow::{Context as _, ensure};
use bytes::Bytes;
use pleat_sim::{Client, Generator, Prompt, Protocol, Provider, Reply, Size, parse_response};
use serde_json::json;

use super::upstream::{Prepared, Upstream};
use super::wire::{Answer, Post, Wire};

/// Made up. LiteLLM will not start with a short one.
pub const KEY: &str = "sk-benchmark-4f9c2a7e1b8d35609ace17d2b4f08c63";
const SYSTEM_BYTES: usize = 30_000;

pub struct Conversation {
    pub client: Client,
    pub generator: Generator,
    /// Renders responses ahead of time.
    author: Provider,
}

impl Conversation {
    pub fn new((protocol, streamed): (Protocol, bool), seed: u64, history: Size) -> Self {
        // Every conversation of one agent has the same system text.
        let system = Generator::new(0).prose(SYSTEM_BYTES);
        let mut client = Client::new(protocol, "")
            .streaming(streamed)
            .thinking()
            .cache_markers()
            .key(KEY)
            .system(system);
        let mut generator = Generator::new(seed);
        generator.grow(&mut client, history);
        Self {
            client,
            generator,
            author: Provider::start(|_: &Prompt| Reply::new()),
        }
    }

    pub fn post(&self) -> Post {
        Post {
            path: self.client.path(),
            headers: self.client.request_headers(),
            body: self.client.body().to_string().into(),
        }
    }

    pub async fn prepare(&self, reply: Reply) -> anyhow::Result<Prepared> {
        self.author.play([reply]);
        let client = Client::new(self.client.protocol, self.author.url())
            .streaming(self.client.stream)
            .thinking();
        let turn = client
            .tools(&["bash", "read", "compress", "decompress", "search_context"])
            .ask("Go on.")
            .await?;
        let content_type = turn
            .header("content-type")
            .context("no content type")?
            .to_owned();
        let text = std::str::from_utf8(&turn.raw)?;
        let boundary = if text.contains("\r\n\r\n") {
            "\r\n\r\n"
        } else {
            "\n\n"
        };
        let events = match self.client.stream {
            true => text
                .split_inclusive(boundary)
                .map(|event| Bytes::from(event.to_owned()))
                .collect(),
            false => [turn.raw.clone()].into(),
        };
        Ok(Prepared {
            content_type,
            events,
            ..Prepared::default()
        })
    }

    /// A short thought, a sentence and a tool call.
    pub async fn next_step(&mut self) -> anyhow::Result<Prepared> {
        let call = json!({"command": format!("cat {}", self.generator.path())});
        let reply = Reply::new()
            .reasoning(self.generator.prose(100))
            .text(self.generator.prose(100))
            .call("bash", call);
        self.prepare(reply.deltas_of(20)).await
    }

    /// Checks the answer, and adds it to the history with the results of its calls.
    pub fn take(&mut self, answer: &Answer) -> anyhow::Result<String> {
        let turn = parse_response(self.client.protocol, self.client.framing(), &answer.body())?;
        self.client.history.extend(turn.native);
        let generator = &mut self.generator;
        self.client.results_by(|_| generator.source(1000));
        Ok(turn.text)
    }

    /// One turn through pleat, in which the model first makes `call` to a context tool.
    pub async fn turn(
        &mut self,
        upstream: &Upstream,
        pleat: &mut Wire,
        call: Option<Reply>,
    ) -> anyhow::Result<(Answer, String)> {
        let mut responses = Vec::new();
        if let Some(call) = call {
            responses.push(self.prepare(call).await?);
        }
        responses.push(self.next_step().await?);
        upstream.play(responses);
        let answer = pleat.post(&self.post()).await?;
        let text = self.take(&answer)?;
        Ok((answer, text))
    }

    /// Folds all that can be folded.
    pub async fn fold(
        &mut self,
        upstream: &Upstream,
        pleat: &mut Wire,
        summary: &str,
    ) -> anyhow::Result<Answer> {
        let call = Reply::new().compress("m2", &format!("m{}", self.client.steps()), summary);
        let (answer, text) = self.turn(upstream, pleat, Some(call)).await?;
        ensure!(text.contains("[pleat] folded"), "the fold was refused");
        Ok(answer)
    }
}
