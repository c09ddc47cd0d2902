//! Reads a Messages request into a prompt.

use serde_json::Value;

use crate::json::{Fields, blocks};
use crate::provider::reading::{content_part, result_part, tool_choice};
use crate::{Call, Part, Prompt, Protocol};

pub fn fill(prompt: &mut Prompt, request: &Value) {
    prompt.max_output = request["max_tokens"].as_u64();
    prompt.tool_choice = tool_choice(&request["tool_choice"]);
    prompt.set_effort(&request["output_config"]["effort"]);
    for tool in request.list("tools") {
        prompt.add_tool(tool.text("name"), tool);
    }
    for (index, block) in blocks(&request["system"]).iter().enumerate() {
        prompt.add(("system", index), "system", block, vec![part(block)]);
    }
    for (index, message) in request.list("messages").iter().enumerate() {
        if let Some(config) = message.get("output_config") {
            prompt.set_effort(&config["effort"]);
            prompt.add(("messages", index), message.role(), config, Vec::new());
        }
        for block in blocks(&message["content"]).iter() {
            prompt.add(
                ("messages", index),
                message.role(),
                block,
                vec![part(block)],
            );
        }
    }
    if request.has("cache_control")
        && let Some(last) = prompt.prefix.units.last_mut()
    {
        last.breakpoint = true;
    }
}

fn part(block: &Value) -> Part {
    match block.kind() {
        "thinking" | "redacted_thinking" => Part::Reasoning(block.text("thinking").into()),
        "tool_use" => Part::Call(Call::from_native(Protocol::Anthropic, block)),
        "tool_result" => result_part(block.text("tool_use_id"), &block["content"]),
        _ => content_part(block),
    }
}
