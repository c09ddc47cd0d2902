//! Reads a Responses request, in its plain and its Codex form, and refuses what OpenAI would.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::response::reasoning_of;
use crate::json::Fields;
use crate::provider::reading::{content_parts, result_part, tool_choice};
use crate::provider::rejection::{Verdict, is_identifier, require, unique_tools};
use crate::provider::signature::verify;
use crate::{Call, Dialect, Options, Part, Prompt, Protocol, Signatures};

pub fn fill(prompt: &mut Prompt, request: &Value) {
    prompt.max_output = request["max_output_tokens"].as_u64();
    prompt.tool_choice = tool_choice(&request["tool_choice"]);
    prompt.set_effort(&request["reasoning"]["effort"]);
    for (_, tool) in declared(request) {
        prompt.add_tool(name(tool), tool);
    }
    if let Some(text) = request["instructions"].as_str() {
        prompt.add(
            ("instructions", 0),
            "system",
            &request["instructions"],
            vec![Part::Text(text.into())],
        );
    }
    if let Some(text) = request["input"].as_str() {
        prompt.add(
            ("input", 0),
            "user",
            &json!({"role": "user", "content": text}),
            vec![Part::Text(text.into())],
        );
    }
    for (index, item) in request.list("input").iter().enumerate() {
        let (role, parts) = match kind(item) {
            "additional_tools" => {
                declared(item)
                    .into_iter()
                    .for_each(|(_, tool)| prompt.add_tool(name(tool), tool));
                continue;
            }
            "configuration_update" => {
                prompt.set_effort(&item["reasoning"]["effort"]);
                ("user", Vec::new())
            }
            "message" => (item.role(), content_parts(&item["content"])),
            "reasoning" => (
                "assistant",
                vec![Part::Reasoning(
                    item.list("summary")
                        .iter()
                        .map(|part| part.text("text"))
                        .collect(),
                )],
            ),
            "function_call" | "custom_tool_call" => (
                "assistant",
                vec![Part::Call(Call::from_native(Protocol::Responses, item))],
            ),
            "function_call_output" | "custom_tool_call_output" => (
                "user",
                vec![result_part(item.text("call_id"), &item["output"])],
            ),
            _ => (
                if is_output(item) { "assistant" } else { "user" },
                vec![Part::Other(item.clone())],
            ),
        };
        prompt.add(("input", index), role, item, parts);
    }
}

fn kind(item: &Value) -> &str {
    let implied = if item.has("id") && !item.has("role") {
        "item_reference"
    } else {
        "message"
    };
    item["type"].as_str().unwrap_or(implied)
}

fn name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or(tool.kind())
}

/// Whether the model, and not the client, makes such items.
fn is_output(item: &Value) -> bool {
    item.role() == "assistant"
        || matches!(
            item.kind(),
            "reasoning" | "program" | "mcp_list_tools" | "mcp_approval_request"
        )
        || item.kind().ends_with("_call")
}

/// The tools that `holder` declares, each with its namespace.
fn declared(holder: &Value) -> Vec<(&str, &Value)> {
    let tools = holder
        .list("tools")
        .iter()
        .flat_map(|tool| match tool.kind() {
            "namespace" => tool
                .list("tools")
                .iter()
                .map(|inner| (tool.text("name"), inner))
                .collect(),
            _ => vec![("functions", tool)],
        });
    tools.collect()
}

pub fn check(_: &Prompt, request: &Value, options: &Options) -> Verdict {
    let items = request.list("input");
    let continues = request.has("previous_response_id");
    require!(
        continues || request["input"].is_string() || !items.is_empty(),
        Empty,
        "Missing required parameter: 'input'."
    );
    for holder in items
        .iter()
        .filter(|item| item.kind() == "additional_tools")
        .chain([request])
    {
        let tools = declared(holder);
        for (_, tool) in tools
            .iter()
            .filter(|(_, tool)| matches!(tool.kind(), "function" | "custom"))
        {
            require!(
                is_identifier(tool.text("name"), 64),
                Tools,
                "Invalid 'tools.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
            );
            require!(
                tool["strict"] != true || is_strict(&tool["parameters"]),
                Tools,
                "Invalid schema for function '{}': 'additionalProperties' must be false and 'required' must list every property.",
                name(tool)
            );
        }
        unique_tools(
            &tools
                .iter()
                .map(|(namespace, tool)| format!("{namespace}.{}", name(tool)))
                .collect::<Vec<_>>(),
        )?;
    }
    let mut ids = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        shape(index, item)?;
        require!(
            item.kind() != "compaction_trigger" || index + 1 == items.len(),
            Order,
            "The 'compaction_trigger' item must be the final input item."
        );
        let is_update = |item: &Value| item.kind() == "configuration_update";
        require!(
            !is_update(item) || !items[..index].last().is_some_and(is_update),
            Order,
            "Invalid 'input[{index}]': consecutive 'configuration_update' items are not allowed."
        );
        if let Some(id) = item["id"].as_str() {
            if !options.speaks(Dialect::Copilot) {
                item_id(index, item, id)?;
            }
            require!(
                ids.insert(id),
                Id,
                "Duplicate item found with id {id}. Remove duplicate items from your input and try again."
            );
        }
    }
    pairing(items, continues)?;
    reasoning(items, request["store"] == false, options)
}

fn is_strict(schema: &Value) -> bool {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    (schema.kind() != "object" || schema["additionalProperties"] == false)
        && properties.all(|(key, inner)| {
            schema.list("required").iter().any(|name| name == key) && is_strict(inner)
        })
        && schema.get("items").is_none_or(is_strict)
}

fn shape(index: usize, item: &Value) -> Verdict {
    let fields: &[&str] = match kind(item) {
        "message" => &["role", "content"],
        "reasoning" => &["summary"],
        "function_call" => &["call_id", "name", "arguments"],
        "custom_tool_call" => &["call_id", "name", "input"],
        "function_call_output" | "custom_tool_call_output" => &["call_id", "output"],
        _ => &[],
    };
    for field in fields {
        require!(
            item.has(field),
            Shape,
            "Missing required parameter: 'input[{index}].{field}'."
        );
    }
    require!(
        item.kind() != "function_call" || item["arguments"].is_string(),
        Shape,
        "Invalid type for 'input[{index}].arguments': expected a string."
    );
    let role = item.role();
    require!(
        kind(item) != "message" || matches!(role, "user" | "assistant" | "system" | "developer"),
        Shape,
        "Invalid value for 'input[{index}].role': '{role}'."
    );
    let parts = match kind(item) {
        "message" => item.list("content"),
        "function_call_output" | "custom_tool_call_output" => item.list("output"),
        _ => &[],
    };
    let foreign = if role == "assistant" {
        "input_text"
    } else {
        "output_text"
    };
    for part in parts {
        require!(
            !["", "text", foreign].contains(&part.kind()),
            Shape,
            "Invalid value for 'input[{index}]': content type '{}' is not supported here.",
            part.kind()
        );
    }
    Ok(())
}

fn item_id(index: usize, item: &Value, id: &str) -> Verdict {
    let prefix = match kind(item) {
        "message" => "msg",
        "reasoning" => "rs",
        "function_call" | "function_call_output" => "fc",
        "custom_tool_call" | "custom_tool_call_output" => "ctc",
        "compaction" => "cmp",
        _ => "",
    };
    require!(
        is_identifier(id, 64),
        Id,
        "Invalid 'input[{index}].id': expected at most 64 letters, numbers, underscores or dashes."
    );
    require!(
        id.starts_with(prefix),
        Id,
        "Invalid 'input[{index}].id': '{id}'. Expected an ID that begins with '{prefix}'."
    );
    Ok(())
}

fn pairing(items: &[Value], continues: bool) -> Verdict {
    let (mut open, mut seen) = (HashMap::new(), HashSet::new());
    for (index, item) in items.iter().enumerate() {
        let id = item.text("call_id");
        match item.kind() {
            "function_call" | "custom_tool_call" => {
                require!(
                    (1..=64).contains(&id.len()),
                    Id,
                    "Invalid 'input[{index}].call_id': expected a string of length 1 to 64, but got {}.",
                    id.len()
                );
                require!(
                    seen.insert(id),
                    Id,
                    "Duplicate function call found with call_id {id}."
                );
                open.insert(id, item.kind());
            }
            "function_call_output" | "custom_tool_call_output" => {
                let paired = open.remove(id) == item.kind().strip_suffix("_output");
                require!(
                    paired || continues,
                    Pairing,
                    "No tool call found for function call output with call_id {id}."
                );
            }
            _ => {}
        }
    }
    let unanswered = open.into_keys().min().unwrap_or_default();
    require!(
        unanswered.is_empty(),
        Pairing,
        "No tool output found for function call {unanswered}."
    );
    Ok(())
}

fn reasoning(items: &[Value], stateless: bool, options: &Options) -> Verdict {
    let signed = options.signatures != Signatures::Off;
    for (index, item) in items.iter().enumerate() {
        let id = item.text("id");
        if let Some(needed) = reasoning_of(id) {
            let before = items[..index]
                .last()
                .filter(|before| matches!(before.kind(), "reasoning" | "item_reference"));
            require!(
                before.is_some_and(|before| !before.has("id") || before["id"] == needed),
                Reasoning,
                "Item '{id}' of type '{}' was provided without its required 'reasoning' item: '{needed}'.",
                kind(item)
            );
        }
        if item.kind() != "reasoning" {
            continue;
        }
        let belongs = |next: &Value| {
            let checkable =
                signed && item.has("id") && next.has("id") && next.kind() != "reasoning";
            is_output(next)
                && (!checkable
                    || !matches!(kind(next), "message" | "function_call" | "custom_tool_call")
                    || reasoning_of(next.text("id")).is_some())
        };
        require!(
            items.get(index + 1).is_some_and(belongs),
            Reasoning,
            "Item '{id}' of type 'reasoning' was provided without its required following item."
        );
        match item["encrypted_content"].as_str() {
            Some(content) => {
                require!(
                    !signed || verify(options, content, "").is_some(),
                    Signature,
                    "The encrypted content for item {id} could not be verified."
                );
            }
            None => {
                require!(
                    !stateless,
                    Reasoning,
                    "Item with id '{id}' not found. Items are not persisted when `store` is set to false."
                );
            }
        }
    }
    Ok(())
}
