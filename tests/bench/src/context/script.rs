//! The conversations that are replayed: a recorded one, and generated ones of other shapes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, ensure};
use pleat_sim::{Call, Generator, Reply, Turn, Usage};
use serde_json::Value;

use super::{Line, model};

pub struct Script {
    pub name: String,
    pub requests: Vec<Request>,
}

/// One request of the client's, the model's reply, and the results of the reply's calls.
#[derive(Default)]
pub struct Request {
    /// What the user says first.
    pub user: Option<String>,
    pub text: String,
    pub calls: Vec<(Call, String)>,
    /// What the real provider reported.
    pub usage: Usage,
}

impl Request {
    pub fn reply(&self) -> Reply {
        let reply = if self.text.trim().is_empty() {
            Reply::new()
        } else {
            Reply::say(&self.text)
        };
        self.calls.iter().fold(reply, |reply, (call, _)| {
            reply.call(&call.name, &call.arguments)
        })
    }

    /// Plays it with a model that obeys nudges, and then gives `reply`.
    pub async fn play(&self, line: &mut Line, reply: Reply) -> anyhow::Result<Turn> {
        if let Some(user) = &self.user {
            line.client.user(user);
        }
        let tokenizer = line.tokenizer;
        line.provider.set_model(move |prompt| {
            model::fold(prompt, tokenizer).unwrap_or_else(|| reply.clone())
        });
        let turn = line.client.send().await?;
        if !self.calls.is_empty() {
            line.client
                .results(self.calls.iter().map(|(_, output)| output));
        }
        Ok(turn)
    }
}

impl Script {
    /// Reads a pi session. Reasoning, images, calls that never got a result and replies with
    /// nothing else in them are left out.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Vec<Value>> {
            let text = std::fs::read_to_string(path)?;
            Ok(serde_json::Deserializer::from_str(&text)
                .into_iter()
                .collect::<Result<_, _>>()?)
        };
        let entries = read().with_context(|| format!("cannot read {}", path.display()))?;
        let messages = || entries.iter().map(|entry| &entry["message"]);
        let results: HashMap<&str, String> = messages()
            .filter_map(|message| Some((message["toolCallId"].as_str()?, text_of(message))))
            .collect();

        let (mut requests, mut said) = (Vec::<Request>::new(), Vec::new());
        for message in messages() {
            let text = text_of(message);
            if message["role"] == "user" && !text.trim().is_empty() {
                said.push(text);
                continue;
            }
            let answered = |block: &Value| {
                let result = results.get(block["id"].as_str()?)?;
                Some((
                    Call::new(block["name"].as_str()?, &block["arguments"]),
                    result.clone(),
                ))
            };
            let calls: Vec<_> = blocks_of(message).filter_map(answered).collect();
            if message["role"] != "assistant" || (calls.is_empty() && text.trim().is_empty()) {
                continue;
            }
            if said.is_empty() && requests.last().is_none_or(|last| last.calls.is_empty()) {
                said.push("Continue.".into());
            }
            let count = |name: &str| message["usage"][name].as_u64().unwrap_or(0);
            requests.push(Request {
                user: Some(std::mem::take(&mut said).join("\n\n")).filter(|said| !said.is_empty()),
                text,
                calls,
                usage: Usage {
                    uncached: count("input"),
                    cache_read: count("cacheRead"),
                    cache_write: count("cacheWrite"),
                    output: count("output"),
                },
            });
        }
        ensure!(
            !requests.is_empty(),
            "{} holds no reply of a model",
            path.display()
        );
        Ok(Self {
            name: "The recording".into(),
            requests,
        })
    }

    /// One prompt, and then a call in each step.
    pub fn tool_steps(
        name: &str,
        steps: usize,
        mut output: impl FnMut(&mut Generator, usize) -> String,
    ) -> Self {
        Self::generate(name, steps, |generator, at| Request {
            user: (at == 0).then(|| generator.prose(400)),
            text: generator.prose(150),
            calls: vec![(generator.call(), output(generator, at))],
            ..Request::default()
        })
    }

    fn generate(
        name: &str,
        count: usize,
        mut request: impl FnMut(&mut Generator, usize) -> Request,
    ) -> Self {
        let mut generator = Generator::new(1);
        Self {
            name: name.into(),
            requests: (0..count).map(|at| request(&mut generator, at)).collect(),
        }
    }

    /// All the text of each step, in the order of their refs.
    pub fn steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        for request in &self.requests {
            steps.extend(request.user.clone());
            let mut text = request.text.clone();
            for (call, output) in &request.calls {
                let arguments = call.json();
                let values = arguments
                    .as_object()
                    .into_iter()
                    .flat_map(|members| members.values());
                for value in values.filter_map(Value::as_str).chain([output.as_str()]) {
                    text.extend(["\n", value]);
                }
            }
            steps.push(text);
        }
        steps
    }
}

fn blocks_of(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn text_of(message: &Value) -> String {
    let blocks = blocks_of(message).filter_map(|block| block["text"].as_str());
    message["content"]
        .as_str()
        .into_iter()
        .chain(blocks)
        .collect::<Vec<_>>()
        .join("\n")
}
