//! Seeded histories in the shapes that real agents give them, on the servers that are strictest about those.

use fastrand::Rng;
use pleat_sim::{
    Client, Dialect, Generator, Habit, Options, Prompt, Protocol, Provider, Reply, Signatures, pdf,
};
use serde_json::json;

use super::{History, send};
use crate::harness::Pleat;

const REQUESTS: usize = 4;

pub struct Shape {
    pub name: &'static str,
    protocol: Protocol,
    dialects: &'static [Dialect],
    client: fn(Client) -> Client,
}

#[rustfmt::skip]
pub fn all() -> Vec<Shape> {
    use Dialect::*;
    use Habit::*;
    use Protocol::*;
    let shape = |name, protocol, dialects, client| Shape { name, protocol, dialects, client };
    vec![
        shape("Claude Code", Anthropic, &[], |client| client.model("claude-opus-5-6").habit(OpeningSystemEntry)),
        shape("Claude Code on Haiku", Anthropic, &[], |client| client.habit(OpeningSystemEntry).habit(SystemEntryAfterResults)),
        shape("manual thinking", Anthropic, &[Bedrock], Client::manual_thinking),
        shape("Kimi on Messages", Anthropic, &[Kimi], |client| client.model("kimi-k3")),
        shape("Chat", Chat, &[ParsesArguments], |client| client),
        shape("DeepSeek", Chat, &[DeepSeek], |client| client.model("deepseek-v4-flash")),
        shape("Kimi K2", Chat, &[Kimi, KimiIds], |client| client.model("kimi-k2-thinking")),
        shape("Mistral", Chat, &[Mistral], |client| client.model("devstral-latest")),
        shape("a strict template", Chat, &[Qwen, StrictAlternation], |client| client.model("qwen3-coder")),
        shape("no tools", Chat, &[], |client| client.tools(&[])),
        shape("no tools, a strict template", Chat, &[StrictAlternation], |client| client.tools(&[])),
        shape("Responses", Responses, &[], |client| client),
        shape("Codex", Responses, &[], Client::codex),
        shape("stored items", Responses, &[], |client| client.habit(ItemReferences)),
        shape("Gemini", Gemini, &[], |client| client),
        shape("Vertex", Gemini, &[RefusesCallIds], Client::vertex),
    ]
}

impl Shape {
    /// Holds the conversation through the proxy, so that its signatures are bound to what the proxy sent.
    pub async fn grow(self, pleat: &Pleat, seed: u64) -> History {
        let (mut random, mut content) = (Rng::with_seed(seed), Generator::new(seed));
        let options = self
            .dialects
            .iter()
            .copied()
            .fold(Options::new(), Options::dialect);
        let provider = Provider::with(options.clone(), |_| Reply::new());
        let client = Client::new(self.protocol, pleat.to(&provider.url()));
        let mut client = (self.client)(client.streaming(random.bool()).thinking().cache_markers());
        let rules = options.signatures(Signatures::Off);
        for _ in 0..REQUESTS {
            add_input(&mut client, &rules, &mut random, &content.prose(400));
            let calls = if client.tools.is_empty() {
                0
            } else {
                [0, 1, 1, 2, 3][random.usize(..5)]
            };
            let mut reply = Reply::new().reasoning(content.prose(80));
            if calls == 0 || random.bool() {
                reply = reply.text(content.prose(300));
            }
            provider.play([(0..calls).fold(reply, |reply, _| {
                reply.call("read", json!({"path": content.path()}))
            })]);
            send(&mut client, &provider).await;
        }
        add_input(&mut client, &rules, &mut random, &content.prose(400));
        History::new(self.name.into(), client, provider).await
    }
}

/// Adds results or a user message, with any extras that the server would take from this client directly.
fn add_input(client: &mut Client, rules: &Options, random: &mut Rng, text: &str) {
    let before = client.history.clone();
    for _ in 0..1000 {
        client.history.clone_from(&before);
        let effort = ["low", "medium", "high"][random.usize(..3)];
        match (client.pending_calls().len(), random.u8(..6)) {
            (0, 0) => client.user_with_image(text),
            (0, 1) => client.instruct("Keep it short.").user(text),
            (0, 2 | 3) => client.set_effort(effort).user(text),
            (0, _) => client.user(text),
            (_, 0) => client.results_with_image(text),
            (_, 1) => client.results_with_document(text, &pdf(1, 0)),
            (_, 2) => client
                .results_by(|_| text.into())
                .user("Also mind the tests."),
            _ => client.results_by(|call| format!("{}\n{text}", call.arguments)),
        };
        match random.u8(..5) {
            0 => client.instruct("The user has opened another file."),
            1 => client.set_effort(effort),
            2 if client.protocol == Protocol::Anthropic => {
                let entry = client
                    .instruct("Mind the time.")
                    .history
                    .last_mut()
                    .unwrap();
                entry["clear_at"] = "next_user_message".into();
                &mut *client
            }
            _ => &mut *client,
        };
        if Prompt::check(&client.path(), client.body().to_string(), rules).is_ok() {
            return;
        }
    }
    panic!("the server takes nothing that the client could add");
}
