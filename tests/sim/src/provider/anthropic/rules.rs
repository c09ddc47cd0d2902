//! What Anthropic refuses in a request's parameters, structure and cache markers.

use std::collections::HashSet;

use serde_json::Value;

use super::thinking::{self, is_thinking};
use crate::json::{Fields, blocks};
use crate::provider::rejection::{Verdict, is_identifier, require, unique_tools};
use crate::{Options, Prompt};

/// The API version from which sampling parameters are refused.
const NO_SAMPLING: &str = "2026-10-21";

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

/// A system entry that only changes a setting. It may stand anywhere.
fn is_directive(message: &Value) -> bool {
    message.role() == "system"
        && message["content"].as_array().is_some_and(Vec::is_empty)
        && message.has("output_config")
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
        content(index, message)?;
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
        runs[0].role == "user",
        Order,
        "messages: first message must use the \"user\" role"
    );
    let last = runs
        .iter()
        .rfind(|run| run.role != "system")
        .unwrap_or(&runs[0]);
    let paused = !last.ids("server_tool_use", "id").is_empty();
    require!(
        last.role == "user" || paused || prompt.counting,
        Order,
        "This model does not support assistant message prefill. The conversation must end with a user message."
    );
    system_entries(&runs)?;
    pairing(&runs, continues)?;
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
    for (index, tool) in request.list("tools").iter().enumerate() {
        if matches!(tool.kind(), "" | "custom") {
            require!(
                is_identifier(tool.text("name"), 128),
                Tools,
                "tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
            );
            require!(
                tool["input_schema"].kind() == "object",
                Tools,
                "tools.{index}.custom.input_schema.type: Input should be 'object'"
            );
        }
    }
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

fn content(index: usize, message: &Value) -> Verdict {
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
        require!(
            role != "system" || !matches!(kind, "image" | "document"),
            Shape,
            "messages.{index}: `{kind}` blocks are not permitted in `system` messages"
        );
        text("messages", block)?;
        if kind == "tool_result" {
            block
                .list("content")
                .iter()
                .try_for_each(|inner| text("messages", inner))?;
        }
    }
    Ok(())
}

fn system_entries(runs: &[Run]) -> Verdict {
    for (position, run) in runs
        .iter()
        .enumerate()
        .filter(|(_, run)| run.role == "system")
    {
        let index = run.index;
        let may_precede = |before: &Run| {
            before.role == "user"
                || before
                    .blocks
                    .last()
                    .is_some_and(|block| block.kind().ends_with("_tool_result"))
        };
        require!(
            runs[..position].last().is_some_and(may_precede),
            Order,
            "messages.{index}: role 'system' must follow a 'user' message or an 'assistant' message ending in a server tool result"
        );
        require!(
            runs.get(position + 1)
                .is_none_or(|next| next.role == "assistant"),
            Order,
            "messages.{index}: role 'system' must precede an 'assistant' message or end the array; the directive-only form (content: [] with output_config) is accepted at any position"
        );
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
