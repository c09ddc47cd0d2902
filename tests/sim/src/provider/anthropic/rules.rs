//! What Anthropic refuses in a request's parameters, structure and cache markers.

use std::collections::HashSet;

use serde_json::Value;

use super::system::{self, is_directive};
use super::thinking::{self, is_thinking};
use super::tools;
use crate::json::{Fields, blocks};
use crate::provider::rejection::{Verdict, is_identifier, require, unique_tools};
use crate::{Dialect, Options, Prompt, ToolChoice};

/// The API version from which sampling parameters are refused.
const NO_SAMPLING: &str = "2026-10-21";

/// The first models to refuse a prefill.
const NO_PREFILL: (u8, u8) = (4, 6);
/// The first of each family to refuse a forced `tool_choice`.
const NO_FORCED_CHOICE: [(&str, (u8, u8)); 4] = [
    ("claude-opus-", (5, 5)),
    ("claude-sonnet-", (5, 5)),
    ("claude-fable-", (5, 1)),
    ("claude-mythos-", (5, 1)),
];

/// Neighbouring messages of one role, which the API merges.
pub struct Run<'a> {
    pub index: usize,
    pub role: &'a str,
    pub blocks: Vec<std::borrow::Cow<'a, Value>>,
}

impl Run<'_> {
    pub fn ids(&self, kind: &str, field: &str) -> Vec<&str> {
        self.blocks
            .iter()
            .filter(|block| block.kind() == kind)
            .map(|block| block.text(field))
            .collect()
    }
}

pub fn runs(request: &Value) -> Vec<Run<'_>> {
    use std::borrow::Cow::{Borrowed, Owned};
    let mut runs: Vec<Run> = Vec::new();
    for (index, message) in request.list("messages").iter().enumerate() {
        if is_directive(message) {
            continue;
        }
        let blocks = match blocks(&message["content"]) {
            Borrowed(list) => list.iter().map(Borrowed).collect::<Vec<_>>(),
            Owned(list) => list.into_iter().map(Owned).collect(),
        };
        match runs.last_mut() {
            Some(run) if run.role == message.role() => run.blocks.extend(blocks),
            _ => runs.push(Run {
                index,
                role: message.role(),
                blocks,
            }),
        }
    }
    runs
}

pub fn check(prompt: &Prompt, request: &Value, options: &Options) -> Verdict {
    // A name without a version may stand for any backend, so it gets the strictest rules.
    let generation = prompt.generation("claude-");
    let is_old_model = generation.is_some_and(|generation| generation < NO_PREFILL);
    parameters(prompt, request)?;
    for block in blocks(&request["system"]).iter() {
        require!(
            block.kind() == "text",
            Shape,
            "system: Input should be a text block"
        );
        text("system", block)?;
    }
    for (index, message) in request.list("messages").iter().enumerate() {
        if message.role() == "system" {
            system::check_entry(prompt, index, message)?;
        }
        content(index, message, is_old_model)?;
    }
    let runs = runs(request);
    // A request that continues a thread holds only its new messages.
    let continues = request["thread"].has("previous_message_id");
    require!(
        !runs.is_empty(),
        Empty,
        "messages: at least one message is required"
    );
    require!(
        runs[0].role == "user" || (generation.is_some() && !options.speaks(Dialect::Bedrock)),
        Order,
        "messages: first message must use the \"user\" role"
    );
    let last = runs
        .iter()
        .rfind(|run| run.role != "system")
        .unwrap_or(&runs[0]);
    let paused = !last.ids("server_tool_use", "id").is_empty();
    require!(
        last.role == "user" || paused || prompt.counting || is_old_model,
        Order,
        "This model does not support assistant message prefill. The conversation must end with a user message."
    );
    system::check_places(&runs)?;
    pairing(&runs, continues)?;
    references(prompt, &runs)?;
    markers(request, &runs)?;
    thinking::check(prompt, request, &runs, options)
}

fn parameters(prompt: &Prompt, request: &Value) -> Verdict {
    require!(
        prompt.counting || prompt.max_output.is_some(),
        Shape,
        "max_tokens: Field required"
    );
    if prompt
        .header("anthropic-version")
        .is_some_and(|version| version >= NO_SAMPLING)
    {
        for field in ["temperature", "top_p", "top_k"] {
            require!(
                !request.has(field),
                Shape,
                "{field}: Extra inputs are not permitted"
            );
        }
    }
    require!(
        !request["tool_choice"].is_string(),
        ToolChoice,
        "tool_choice: Input should be a valid dictionary"
    );
    let forced = !matches!(prompt.tool_choice, ToolChoice::Auto | ToolChoice::None);
    require!(
        !forced
            || NO_FORCED_CHOICE
                .iter()
                .all(|(family, first)| prompt.generation(family) < Some(*first)),
        ToolChoice,
        "tool_choice: type \"tool\" and \"any\" are not supported for this model."
    );
    tools::check(request.list("tools"))?;
    unique_tools(&prompt.tools)
}

fn text(place: &str, block: &Value) -> Verdict {
    if block.kind() == "text" {
        require!(
            !block.text("text").is_empty(),
            Empty,
            "{place}: text content blocks must be non-empty"
        );
        require!(
            !block.text("text").trim().is_empty(),
            Empty,
            "{place}: text content blocks must contain non-whitespace text"
        );
    }
    Ok(())
}

fn content(index: usize, message: &Value, is_old_model: bool) -> Verdict {
    let (role, content) = (message.role(), blocks(&message["content"]));
    require!(
        matches!(role, "user" | "assistant" | "system"),
        Shape,
        "messages.{index}.role: Unexpected role \"{role}\""
    );
    require!(
        !content.is_empty() || is_directive(message),
        Empty,
        "messages.{index}: all messages must have non-empty content"
    );
    for block in content.iter() {
        let kind = block.kind();
        let owner = match kind {
            "tool_use" | "thinking" | "redacted_thinking" => "assistant",
            "tool_result" => "user",
            _ => role,
        };
        require!(
            !kind.is_empty(),
            Shape,
            "messages.{index}.content.type: Field required"
        );
        require!(
            role == owner,
            Shape,
            "messages.{index}: `{kind}` blocks can only be in `{owner}` messages"
        );
        require!(
            kind != "tool_use" || block["input"].is_object(),
            Shape,
            "messages.{index}.content.tool_use.input: Input should be a valid dictionary"
        );
        let is_space_before_call = !block.text("text").is_empty()
            && content.iter().any(|block| block.kind() == "tool_use");
        if !(is_old_model && is_space_before_call) {
            text("messages", block)?;
        }
        if kind == "tool_result" {
            block
                .list("content")
                .iter()
                .try_for_each(|inner| text("messages", inner))?;
        }
    }
    Ok(())
}

fn pairing(runs: &[Run], continues: bool) -> Verdict {
    let mut seen = HashSet::new();
    for (position, run) in runs.iter().enumerate() {
        let index = run.index;
        let before = position.checked_sub(1).map(|before| &runs[before]);
        let calls = before
            .map(|run| run.ids("tool_use", "id"))
            .unwrap_or_default();
        let results = run.ids("tool_result", "tool_use_id");
        for (count, id) in results.iter().enumerate() {
            require!(
                calls.contains(id) || (continues && position == 0),
                Pairing,
                "messages.{index}.content.{count}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            );
            require!(
                !results[..count].contains(id),
                Pairing,
                "messages.{index}: each tool_use must have a single result. Found multiple `tool_result` blocks with id: {id}"
            );
        }
        if let Some(before) = before
            && !results.is_empty()
        {
            let answered = |id: &&str| {
                before
                    .blocks
                    .iter()
                    .any(|block| block.text("tool_use_id") == *id)
            };
            require!(
                before.ids("server_tool_use", "id").iter().all(answered)
                    || results.len() == run.blocks.len(),
                Pairing,
                "messages.{index}: while a `server_tool_use` is open, the user message may contain only `tool_result` blocks"
            );
        }
        let next = runs.get(position + 1).map_or(&[][..], |next| &next.blocks);
        for id in run.ids("tool_use", "id") {
            require!(
                is_identifier(id, usize::MAX),
                Id,
                "messages.{index}.content.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            );
            require!(
                seen.insert(id),
                Id,
                "messages.{index}: `tool_use` ids must be unique"
            );
            require!(
                next.iter()
                    .take_while(|block| block.kind() == "tool_result")
                    .any(|block| block.text("tool_use_id") == id),
                Pairing,
                "messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: {id}. Each `tool_use` block must have a corresponding `tool_result` block in the next message."
            );
        }
    }
    Ok(())
}

/// What a block refers to must be in the request: a tool that was found, or a server tool's call.
fn references(prompt: &Prompt, runs: &[Run]) -> Verdict {
    let mut open_calls = 0;
    for block in runs.iter().flat_map(|run| &run.blocks) {
        let kind = block.kind();
        open_calls +=
            i32::from(kind.ends_with("_tool_use")) - i32::from(kind.ends_with("_tool_result"));
        require!(
            open_calls >= 0,
            Pairing,
            "Each `{kind}` block must have a corresponding `server_tool_use` block before it."
        );
        for found in block
            .list("content")
            .iter()
            .filter(|inner| inner.kind() == "tool_reference")
        {
            let name = found.text("tool_name");
            require!(
                prompt.declares(name),
                Tools,
                "Tool reference '{name}' not found in available tools"
            );
        }
    }
    Ok(())
}

fn markers(request: &Value, runs: &[Run]) -> Verdict {
    let history = runs
        .iter()
        .flat_map(|run| &run.blocks)
        .flat_map(|block| block.list("content").iter().chain([block.as_ref()]));
    let all = request
        .list("tools")
        .iter()
        .chain(request.list("system"))
        .chain(history)
        .chain([request]);
    let marked: Vec<_> = all.filter(|block| block.has("cache_control")).collect();
    require!(
        marked.len() <= 4,
        CacheControl,
        "A maximum of 4 blocks with cache_control may be provided. Found {}.",
        marked.len()
    );
    require!(
        !marked.iter().any(|block| is_thinking(block)),
        CacheControl,
        "messages.content.thinking.cache_control: Extra inputs are not permitted"
    );
    require!(
        marked.is_sorted_by_key(|block| block["cache_control"]["ttl"] != "1h"),
        CacheControl,
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
    );
    Ok(())
}
