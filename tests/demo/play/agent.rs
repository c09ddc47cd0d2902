//! Both ends of one conversation: the agent's tool results, and the model's replies.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use pleat_sim::{Client, Generator, Prompt, Protocol, Provider, Reply, Turn};
use serde_json::json;

use super::story::{ANSWER, Chapter, FACT, QUESTION, Summary};

/// The model folds a task this many files into the next, once it is no longer recent.
const FILES_BEFORE_FOLD: usize = 4;

pub struct Agent {
    provider: Provider,
    client: Client,
    outputs: Generator,
    pause: Duration,
    is_narrated: bool,
    /// The number in the latest step's ref.
    steps: usize,
    /// The first and last name of each range that the model means to fold.
    to_fold: Vec<(String, String, Summary)>,
}

impl Agent {
    pub fn new(protocol: Protocol, proxy: &str, pause: Duration) -> Self {
        let provider = Provider::start(|_: &Prompt| Reply::error(500));
        let client = Client::new(protocol, format!("{proxy}/{}", provider.url()));
        Self {
            client: client
                .streaming(true)
                .cache_markers()
                .tools(&["bash", "read", "edit"]),
            provider,
            outputs: Generator::new(7),
            pause,
            is_narrated: false,
            steps: 0,
            to_fold: Vec::new(),
        }
    }

    pub fn narrated(self) -> Self {
        Self {
            is_narrated: true,
            ..self
        }
    }

    pub fn merge_next(&mut self, first: &str, last: &str, summary: Summary) {
        self.to_fold.push((first.into(), last.into(), summary));
    }

    pub async fn work(&mut self, chapter: &Chapter) -> anyhow::Result<()> {
        self.prompt(chapter.prompt);
        // The opening prompt is never folded.
        let first = self.steps.max(2);
        let test = json!({"command": format!("cargo test {}", chapter.module)});
        let failing = format!("{}\n{}", chapter.failure, self.passing_tests(60));
        let reply = Reply::say("I'll reproduce it first.").call("bash", &test);
        self.step(vec![reply], &failing).await?;

        for (index, file) in chapter.files.iter().enumerate() {
            let mut rounds =
                Vec::from_iter((index == FILES_BEFORE_FOLD).then(|| self.fold()).flatten());
            rounds.push(Reply::new().call(
                "read",
                json!({"path": format!("src/{}/{file}.rs", chapter.module)}),
            ));
            let source = self.outputs.source(5000 + 1700 * ((self.steps * 7) % 6));
            self.step(rounds, &source).await?;
        }

        let path = format!("src/{}/{}.rs", chapter.module, chapter.files[0]);
        let (old, new) = chapter.edit;
        let reply =
            Reply::say(chapter.finding).call("edit", json!({"path": path, "old": old, "new": new}));
        self.step(vec![reply], "Replaced 1 occurrence.").await?;
        let passing = self.passing_tests(61) + "\ntest result: ok. 61 passed; 0 failed";
        self.step(vec![Reply::new().call("bash", &test)], &passing)
            .await?;
        self.step(vec![Reply::say(chapter.closing)], "").await?;
        self.to_fold.push((
            format!("m{first:05}"),
            format!("m{:05}", self.steps),
            chapter.summary,
        ));
        Ok(())
    }

    /// Asks for a detail that no summary kept.
    pub async fn recall(&mut self) -> anyhow::Result<()> {
        self.prompt(QUESTION);
        ensure!(
            !self.provider.last_prompt().contains(FACT),
            "the detail was never folded"
        );
        let rounds = vec![
            Reply::new().call("search_context", json!({"query": "invoice total mismatch"})),
            Reply::new().call("decompress", json!({"blockId": "m00002"})),
            Reply::say(ANSWER),
        ];
        let turn = self.step(rounds, "").await?;
        let prompt = self.provider.last_prompt();
        let original = prompt
            .last_result("decompress")
            .context("nothing was unfolded")?;
        ensure!(
            original.text.contains(FACT),
            "the original did not come back"
        );
        self.narrate(&format!("  {}", turn.prose().trim()));
        Ok(())
    }

    fn prompt(&mut self, text: &str) {
        self.client.user(text);
        self.steps += 1;
        self.narrate(&format!("> {text}"));
    }

    fn fold(&mut self) -> Option<Reply> {
        let range = |(start, end, summary): (String, String, Summary)| json!({"startId": start, "endId": end, "topic": summary.topic, "summary": summary.text});
        let ranges: Vec<_> = self.to_fold.drain(..).map(range).collect();
        (!ranges.is_empty()).then(|| Reply::new().call("compress", json!({"content": ranges})))
    }

    /// One request, which the model answers in `rounds`. Its tool call gets `output`.
    async fn step(&mut self, rounds: Vec<Reply>, output: &str) -> anyhow::Result<Turn> {
        tokio::time::sleep(self.pause).await;
        self.provider.play(rounds);
        let turn = self.client.send().await?;
        if !turn.calls.is_empty() {
            self.client.results([output]);
        }
        self.steps += 1;
        for marker in turn.markers() {
            self.narrate(&format!("  {marker}"));
        }
        Ok(turn)
    }

    fn passing_tests(&mut self, count: usize) -> String {
        (0..count)
            .map(|_| format!("test {} ... ok\n", self.outputs.identifier()))
            .collect()
    }

    fn narrate(&self, line: &str) {
        if self.is_narrated {
            println!("{line}");
        }
    }
}
