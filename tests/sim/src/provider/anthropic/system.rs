//! System entries inside `messages`: which models take them, what they may hold, and where they may stand.

use serde_json::Value;

use super::rules::Run;
use crate::Prompt;
use crate::json::{Fields, blocks};
use crate::provider::rejection::{Verdict, require};

/// A system entry that only changes a setting. It may stand anywhere.
pub fn is_directive(message: &Value) -> bool {
    message.role() == "system"
        && message["content"].as_array().is_some_and(Vec::is_empty)
        && message.has("output_config")
}

pub fn check_entry(prompt: &Prompt, index: usize, entry: &Value) -> Verdict {
    let is_before = |family, first| {
        prompt
            .generation(family)
            .is_some_and(|generation| generation < first)
    };
    require!(
        !is_before("claude-", (4, 8)) && !is_before("claude-sonnet-", (5, 5)),
        Shape,
        "messages.{index}: role 'system' is not supported on this model"
    );
    let content = blocks(&entry["content"]);
    for block in content.iter() {
        let (kind, tool) = (block.kind(), &block["tool"]);
        require!(
            matches!(kind, "text" | "tool_addition" | "tool_removal"),
            Shape,
            "messages.{index}: `{kind}` blocks are not permitted in `system` messages"
        );
        require!(
            kind != "tool_addition"
                || tool.kind() != "tool_reference"
                || prompt.declares(tool.text("name")),
            Tools,
            "messages.{index}: tool_addition references an unknown tool"
        );
    }
    let is_bare_text = |block: &Value| block.kind() == "text" && !block.has("cache_control");
    require!(
        entry["clear_at"] != "next_user_message"
            || (content.iter().all(is_bare_text) && !entry.has("output_config")),
        Shape,
        "messages.{index}: a turn-scoped system message holds only text, with no cache_control or output_config"
    );
    Ok(())
}

pub fn check_places(runs: &[Run]) -> Verdict {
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
