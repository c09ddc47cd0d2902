//! A conversation many windows long, which ends with a tool result that is larger than the window.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, ensure};
use http_body_util::BodyExt as _;
use pleat_sim::{Generator, Options, Reply, Turn, parse_response};
use serde_json::json;

use super::{Line, Tokenizer, WINDOW, model, start_pleat};

const OUTPUT_BYTES: usize = 600;
const GIANT_TOKENS: usize = 300_000;

pub async fn run(binary: &Path, steps: usize, stride: usize) -> anyhow::Result<()> {
    println!(
        "| Model | Steps | Requests | Folds | Largest request | Overflows | Originals fetched exactly | Giant result |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for (name, obeys) in [("Obeys nudges", true), ("Ignores nudges", false)] {
        let pleat = start_pleat(binary).await?;
        let mut talk = Talk {
            line: Line::new(
                Some(&pleat),
                Options::new().window(WINDOW),
                Tokenizer::PLAIN,
            ),
            written: String::new(),
        };
        let largest = Arc::new(AtomicU64::new(0));
        let seen = largest.clone();
        talk.line.provider.set_model(move |prompt| {
            seen.fetch_max(prompt.tokens(), Ordering::Relaxed);
            let fold = obeys
                .then(|| model::fold(prompt, Tokenizer::PLAIN))
                .flatten();
            fold.unwrap_or_else(|| Reply::new().call("bash", json!({"command": "make"})))
        });

        talk.line.client.user("Keep going.");
        let (mut requests, mut folds) = (0, 0);
        for step in 0..steps {
            if step % stride == 0 {
                folds += talk.send().await?.markers().len();
                requests += 1;
            } else {
                talk.line
                    .client
                    .assistant("", &[Generator::new(step as u64).call()]);
            }
            talk.line.client.results([output(step)]);
        }
        talk.send().await?;
        let giant = Generator::new(0).log(4 * GIANT_TOKENS);
        talk.line.client.results([&giant]);
        talk.send().await?;
        talk.line.client.results(["ok"]);
        talk.line.provider.play([Reply::say("Done.")]);
        talk.send().await?;

        let fetched = talk.fetch_all(steps).await?;
        let pages = talk.read_pages(&name_of(steps)).await?;
        let giant = if pages.concat().contains(&giant) {
            "read back exactly"
        } else {
            "DAMAGED"
        };
        println!(
            "| {name} | {steps} | {requests} | {folds} | {} | {} | {fetched} | {giant}, in {} pages |",
            largest.load(Ordering::Relaxed),
            talk.line.provider.rejections().len(),
            pages.len()
        );
    }
    Ok(())
}

fn output(step: usize) -> String {
    format!(
        "step {step}\n{}",
        Generator::new(step as u64).source(OUTPUT_BYTES)
    )
}

/// The opening message is m00001.
fn name_of(step: usize) -> String {
    format!("m{:05}", step + 2)
}

/// A client that keeps its old history as text, since it sends many megabytes many thousand times.
struct Talk {
    line: Line,
    /// The messages before those that the client still holds, each followed by a comma.
    written: String,
}

impl Talk {
    async fn send(&mut self) -> anyhow::Result<Turn> {
        let client = &mut self.line.client;
        for message in client.history.drain(..) {
            self.written.extend([&message.to_string(), ","]);
        }
        let envelope = client.body().to_string();
        let (before, after) = envelope
            .split_once("[]")
            .context("no place for the messages")?;
        let body = [before, "[", self.written.trim_end_matches(','), "]", after].concat();
        let response = client
            .post(&client.path(), body)
            .await?
            .collect()
            .await?
            .to_bytes();
        let turn = parse_response(client.protocol, client.framing(), &response)?;
        client.history.extend(turn.native.iter().cloned());
        Ok(turn)
    }

    /// How many steps' outputs `decompress` returns whole. Each batch is asked on a fork.
    async fn fetch_all(&mut self, steps: usize) -> anyhow::Result<usize> {
        let steps = Vec::from_iter(0..steps);
        let mut fetched = 0;
        for batch in steps.chunks(50) {
            let (written, history) = (self.written.len(), self.line.client.history.clone());
            let pages = self
                .open(
                    batch
                        .iter()
                        .map(|&step| json!({"blockId": name_of(step)}))
                        .collect(),
                )
                .await?;
            fetched += batch
                .iter()
                .zip(pages)
                .filter(|(step, page)| page.contains(&output(**step)))
                .count();
            self.written.truncate(written);
            self.line.client.history = history;
        }
        Ok(fetched)
    }

    async fn read_pages(&mut self, name: &str) -> anyhow::Result<Vec<String>> {
        let mut pages = Vec::new();
        loop {
            let page = self
                .open(vec![json!({"blockId": name, "page": pages.len() + 1})])
                .await?
                .remove(0);
            match page.rsplit_once("\n[Page ") {
                Some((text, _)) => pages.push(text.to_owned()),
                None => return Ok([pages, vec![page]].concat()),
            }
        }
    }

    async fn open(&mut self, arguments: Vec<serde_json::Value>) -> anyhow::Result<Vec<String>> {
        let count = arguments.len();
        let results = model::call_all(&self.line.provider, "decompress", arguments);
        self.line.client.user("Read it again.");
        self.send().await?;
        let results = results.take();
        ensure!(
            results.len() == count,
            "a call of decompress was not answered"
        );
        Ok(results)
    }
}
