//! A session file of the pi coding agent, as the exchanges that are replayed.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use pleat_engine::{Image, Part, ToolCall, ToolResult};
use serde_json::Value;

use super::{filler, tokens};

const LEAST_ENVELOPE: u32 = 15_000;
const MINUTE: u64 = 60_000;

pub struct Recording {
    pub name: String,
    pub exchanges: Vec<Exchange>,
    /// The text of every call and result, in order.
    pub texts: Arc<[String]>,
    /// The size of the system text and the tools.
    pub envelope: u32,
    pub window: u32,
    pub compacts_at: u32,
    pub has_hour_cache: bool,
}

/// One request of the client's, the model's reply, and the results of the reply's calls.
pub struct Exchange {
    pub time: u64,
    /// What the user says first.
    pub user: Vec<Part>,
    pub reply: Vec<Part>,
    pub results: Vec<Part>,
    /// The lines that each edit in the reply quotes.
    pub edits: Vec<Vec<String>>,
    /// How many of the recording's texts came before it.
    pub texts_before: usize,
}

impl Recording {
    /// Calls that never got a result, and replies with nothing else in them, are left out.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Vec<Value>> {
            let text = std::fs::read_to_string(path)?;
            let entries = serde_json::Deserializer::from_str(&text).into_iter();
            Ok(entries.collect::<Result<_, _>>()?)
        };
        let entries = read().with_context(|| format!("cannot read {}", path.display()))?;
        let messages = || entries.iter().map(|entry| &entry["message"]);
        let results: HashMap<&str, &Value> = messages()
            .filter_map(|message| Some((message["toolCallId"].as_str()?, message)))
            .collect();

        let (mut exchanges, mut user, mut texts) = (Vec::<Exchange>::new(), Vec::new(), Vec::new());
        for message in messages() {
            if message["role"] == "user" {
                user.extend(texts_of(message, "text").map(|text| Part::Text(text.into())));
                user.extend(images_of(message).map(Part::Image));
            } else if message["role"] == "assistant"
                && let Some(mut exchange) = exchange(message, &results)
            {
                if user.is_empty() && exchanges.last().is_none_or(|last| last.results.is_empty()) {
                    user.push(Part::Text("Continue.".into()));
                }
                (exchange.user, exchange.texts_before) = (std::mem::take(&mut user), texts.len());
                let calls = (exchange.reply.iter()).filter(|part| matches!(part, Part::Call(_)));
                let parts = calls.chain(&exchange.results);
                texts.extend(parts.map(|part| part.searchable_text().into_owned()));
                exchanges.push(exchange);
            }
        }
        ensure!(
            !exchanges.is_empty(),
            "{} holds no reply of a model",
            path.display()
        );
        let context = |message| ["input", "cacheRead", "cacheWrite"].map(|of| used(message, of));
        let sizes = || messages().map(|message| context(message).iter().sum::<u32>());
        let is_large = sizes().any(|size| size > 240_000);
        Ok(Self {
            name: (path.file_stem().unwrap_or_default().to_string_lossy()).into(),
            exchanges,
            texts: texts.into(),
            envelope: (sizes().find(|&size| size > 0).unwrap_or(0)).max(LEAST_ENVELOPE),
            window: if is_large { 1_000_000 } else { 200_000 },
            compacts_at: if is_large { 367_000 } else { 180_000 },
            has_hour_cache: messages().any(|message| used(message, "cacheWrite1h") > 0),
        })
    }

    /// In milliseconds.
    pub fn cache_lifetime(&self) -> u64 {
        MINUTE * if self.has_hour_cache { 60 } else { 5 }
    }

    pub fn cache_write_price(&self) -> f64 {
        if self.has_hour_cache { 2.0 } else { 1.25 }
    }

    /// The user's messages of 15 to 600 characters.
    pub fn short_messages(&self) -> impl Iterator<Item = &str> {
        let parts = self.exchanges.iter().flat_map(|exchange| &exchange.user);
        parts.filter_map(|part| match part {
            Part::Text(text) if (15..=600).contains(&text.chars().count()) => Some(text.as_str()),
            _ => None,
        })
    }
}

fn exchange(message: &Value, results: &HashMap<&str, &Value>) -> Option<Exchange> {
    let said = texts_of(message, "text").collect::<Vec<_>>().join("\n");
    let mut reply = Vec::from_iter((!said.is_empty()).then_some(Part::Text(said)));
    let (mut answers, mut edits) = (Vec::new(), Vec::new());
    for block in blocks_of(message) {
        let (Some(id), Some(name)) = (block["id"].as_str(), block["name"].as_str()) else {
            continue;
        };
        let Some(result) = results.get(id) else {
            continue;
        };
        reply.push(Part::Call(ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: block["arguments"].to_string(),
        }));
        answers.push(Part::Result(ToolResult {
            call_id: id.into(),
            text: texts_of(result, "text").collect::<Vec<_>>().join("\n"),
            images: images_of(result).collect(),
            is_error: result["isError"] == true,
            ..ToolResult::default()
        }));
        edits.extend(quoted_lines(&block["arguments"]));
    }
    if reply.is_empty() {
        return None;
    }
    let mut reasoning: String = texts_of(message, "thinking").collect();
    if reasoning.is_empty() {
        reasoning = filler(used(message, "output").saturating_sub(reply.iter().map(tokens).sum()));
    }
    if !reasoning.trim().is_empty() {
        reply.insert(0, Part::Reasoning(reasoning));
    }
    Some(Exchange {
        time: message["timestamp"].as_u64().unwrap_or(0),
        user: Vec::new(),
        reply,
        results: answers,
        edits,
        texts_before: 0,
    })
}

/// An edit's old text, or a patch's context and removed lines. None if the call is no edit.
fn quoted_lines(arguments: &Value) -> Option<Vec<String>> {
    const LEAST_CHARACTERS: usize = 20;
    let mut members = arguments.as_object()?.iter();
    let lines: Vec<&str> =
        members.find_map(|(key, value)| match (key.as_str(), value.as_str()?) {
            ("old_string" | "oldString" | "oldText", old) => Some(old.lines().collect()),
            (_, patch) if patch.starts_with("*** Begin Patch") => {
                let lines = patch.lines();
                Some(
                    lines
                        .filter_map(|line| line.strip_prefix([' ', '-']))
                        .collect(),
                )
            }
            _ => None,
        })?;
    let lines = lines.into_iter().map(str::trim);
    let telling = lines.filter(|line| line.chars().count() >= LEAST_CHARACTERS);
    Some(telling.map(String::from).collect())
}

fn used(message: &Value, kind: &str) -> u32 {
    message["usage"][kind].as_u64().unwrap_or(0) as u32
}

fn blocks_of(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn texts_of<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a str> {
    let blocks = blocks_of(message).filter_map(move |block| block[kind].as_str());
    let plain = message["content"].as_str().filter(|_| kind == "text");
    (plain.into_iter().chain(blocks)).filter(|text| !text.trim().is_empty())
}

fn images_of(message: &Value) -> impl Iterator<Item = Image> {
    blocks_of(message).filter_map(|block| {
        Some(Image {
            media_type: block["mimeType"].as_str()?.into(),
            data: block["data"].as_str()?.into(),
        })
    })
}
