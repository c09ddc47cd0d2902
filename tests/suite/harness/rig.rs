//! One conversation through a proxy, in one protocol.

use pleat_sim::{Client, Cloud, Generator, Options, Prompt, Protocol, Provider, Reply, Turn};
use serde_json::json;

use super::Pleat;

pub struct Rig {
    pub provider: Provider,
    pub client: Client,
    /// The output of each step that [`Rig::work`] has run.
    pub outputs: Vec<String>,
}

impl Rig {
    /// Each rig has a provider of its own, so rigs can share a proxy and stay apart.
    pub fn new(pleat: &Pleat, mode: (Protocol, bool)) -> Self {
        Self::with(pleat, mode, Options::new())
    }

    pub fn with(pleat: &Pleat, (protocol, streamed): (Protocol, bool), options: Options) -> Self {
        println!("{protocol:?}, streamed: {streamed}");
        let provider = Provider::with(options, working);
        let mut client = Client::new(protocol, pleat.to(&provider.url()))
            .streaming(streamed)
            .thinking()
            .cache_markers();
        client.user("Fix the build.");
        Self {
            provider,
            client,
            outputs: Vec::new(),
        }
    }

    /// A new rig for each protocol, streamed and not, and for each variant of a protocol.
    pub fn each_form(pleat: &Pleat) -> impl Iterator<Item = Self> {
        type Variant = fn(Client) -> Client;
        let plain: Variant = |client| client;
        let variants: [(_, Variant); 10] = [
            ((Protocol::Anthropic, true), Client::manual_thinking),
            ((Protocol::Anthropic, false), Client::manual_thinking),
            ((Protocol::Responses, true), Client::codex),
            ((Protocol::Responses, false), Client::codex),
            ((Protocol::Gemini, true), Client::array_stream),
            ((Protocol::Anthropic, true), Client::vertex),
            ((Protocol::Gemini, true), |it| it.on(Cloud::CodeAssist)),
            ((Protocol::Gemini, false), |it| it.on(Cloud::CodeAssist)),
            ((Protocol::Chat, true), |it| it.on(Cloud::Ollama)),
            ((Protocol::Chat, false), |it| it.on(Cloud::Ollama)),
        ];
        let forms = Protocol::modes().map(move |mode| (mode, plain));
        forms
            .chain(variants)
            .enumerate()
            .map(|(number, (mode, vary))| {
                print!("form {number}: ");
                Self::new(pleat, mode).client(vary)
            })
    }

    pub fn client(mut self, change: impl FnOnce(Client) -> Client) -> Self {
        self.client = change(self.client.clone());
        self
    }

    /// Points the client at a proxy that was restarted, or at another.
    pub fn reconnect(&mut self, pleat: &Pleat) {
        self.client.base_url = pleat.to(&self.provider.url());
    }

    /// Runs `steps` tool steps of about 500 tokens each, with a model that ignores nudges.
    pub async fn work(&mut self, steps: usize) {
        self.provider.set_model(working);
        for _ in 0..steps {
            self.step().await;
        }
    }

    /// One request under the present model, and the results of the calls that come back.
    pub async fn step(&mut self) -> Turn {
        let turn = self.client.send().await.unwrap();
        if !turn.calls.is_empty() {
            let outputs = &mut self.outputs;
            self.client.results_by(|_| {
                let number = outputs.len() as u64;
                outputs
                    .push_mut(format!(
                        "output-{number}-begins\n{}",
                        Generator::new(number).source(2000)
                    ))
                    .clone()
            });
        }
        turn
    }

    /// One request in which the model gives `replies`, a round each.
    pub async fn play(&mut self, replies: impl IntoIterator<Item = Reply>) -> Turn {
        self.provider.play(replies);
        self.step().await
    }

    /// One step in which the model first folds `start..end`.
    pub async fn fold(&mut self, start: &str, end: &str, summary: &str) -> Turn {
        let turn = self
            .play([
                Reply::new()
                    .reasoning("That is done.")
                    .compress(start, end, summary),
                Self::next_step(),
            ])
            .await;
        assert!(
            turn.text.contains("[pleat] folded"),
            "{:?}",
            self.provider.last_prompt().last_result("compress")
        );
        turn
    }

    pub fn next_step() -> Reply {
        Reply::new()
            .reasoning("On to the next.")
            .text("Checking.")
            .call("bash", json!({"command": "make"}))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the provider's rejections: {:?}",
                self.provider.rejections()
            );
        }
    }
}

fn working(_: &Prompt) -> Reply {
    Rig::next_step()
}

/// A model that folds each range that a nudge lists, and otherwise works on.
pub fn obedient(prompt: &Prompt) -> Reply {
    let Some(nudge) = prompt.fresh_nudge() else {
        return Rig::next_step();
    };
    let range = |(start, end): &(String, String)| json!({"startId": start, "endId": end, "summary": format!("Work from {start} to {end}.")});
    Reply::new().reasoning("Time to fold.").call(
        "compress",
        json!({"content": nudge.ranges.iter().map(range).collect::<Vec<_>>()}),
    )
}
