//! Reads a Chat Completions request, and refuses what OpenAI or a compatible server would.

use serde_json::Value;

use crate::json::Fields;
use crate::provider::reading::{content_parts, result_part, tool_choice};
use crate::provider::rejection::{Verdict, is_identifier, require, unique_tools};
use crate::{Call, Dialect, Options, Part, Prompt, Protocol, ToolChoice};

const MAX_TOOLS: usize = 128;
const USUAL_FIELDS: [&str; 7] = [
    "role",
    "content",
    "name",
    "tool_calls",
    "tool_call_id",
    "reasoning",
    "prefix",
];

pub fn fill(prompt: &mut Prompt, request: &Value) {
    prompt.max_output = request["max_completion_tokens"]
        .as_u64()
        .or(request["max_tokens"].as_u64());
    prompt.tool_choice = tool_choice(&request["tool_choice"]);
    prompt.set_effort(&request["reasoning_effort"]);
    for tool in request.list("tools") {
        prompt.add_tool(tool[tool.kind()].text("name"), tool);
    }
    for (index, message) in request.list("messages").iter().enumerate() {
        prompt.add(("messages", index), message.role(), message, parts(message));
    }
}

fn parts(message: &Value) -> Vec<Part> {
    if message.role() == "tool" {
        return vec![result_part(
            message.text("tool_call_id"),
            &message["content"],
        )];
    }
    let reasoning = message["reasoning_content"]
        .as_str()
        .or(message["reasoning"].as_str());
    let calls = message
        .list("tool_calls")
        .iter()
        .map(|call| Part::Call(Call::from_native(Protocol::Chat, call)));
    reasoning
        .map(|text| Part::Reasoning(text.into()))
        .into_iter()
        .chain(content_parts(&message["content"]))
        .chain(calls)
        .collect()
}

pub fn check(prompt: &Prompt, request: &Value, options: &Options) -> Verdict {
    let messages = request.list("messages");
    require!(
        !messages.is_empty(),
        Empty,
        "Invalid 'messages': empty array."
    );
    require!(
        prompt.stream || !request.has("stream_options"),
        Shape,
        "The 'stream_options' parameter is only allowed when 'stream' is enabled."
    );
    require!(
        !prompt.tools.is_empty() || !request.has("tool_choice"),
        ToolChoice,
        "'tool_choice' is only allowed when 'tools' are specified."
    );
    let thinks = request["thinking"].kind() != "disabled";
    require!(
        !(options.speaks(Dialect::DeepSeek) && thinks)
            || matches!(prompt.tool_choice, ToolChoice::Auto | ToolChoice::None),
        ToolChoice,
        "Thinking mode does not support this tool_choice"
    );
    require!(
        prompt.tools.len() <= MAX_TOOLS,
        Tools,
        "Invalid 'tools': array too long. Expected an array with maximum length {MAX_TOOLS}, but got an array with length {} instead.",
        prompt.tools.len()
    );
    for (index, name) in prompt.tools.iter().enumerate() {
        require!(
            is_identifier(name, 64),
            Tools,
            "Invalid 'tools[{index}].function.name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
        );
    }
    unique_tools(&prompt.tools)?;
    for (index, message) in messages.iter().enumerate() {
        shape(index, message, options)?;
        if thinks {
            reasoning(index, message, prompt, options)?;
        }
    }
    pairing(messages, options)?;
    if options.speaks(Dialect::StrictAlternation) {
        alternation(messages)?;
    }
    Ok(())
}

fn shape(index: usize, message: &Value, options: &Options) -> Verdict {
    let (role, content, calls) = (
        message.role(),
        &message["content"],
        message.list("tool_calls"),
    );
    require!(
        matches!(role, "system" | "developer" | "user" | "assistant" | "tool"),
        Shape,
        "Invalid value for 'messages[{index}].role': '{role}'."
    );
    require!(
        !message.has("tool_calls") || !calls.is_empty(),
        Empty,
        "Invalid 'messages[{index}].tool_calls': empty array."
    );
    require!(
        content.is_string()
            || !message.list("content").is_empty()
            || (content.is_null() && !calls.is_empty()),
        Empty,
        "Invalid value for 'messages[{index}].content': expected a string or a non-empty array."
    );
    require!(
        !options.speaks(Dialect::Qwen) || (role != "developer" && (index == 0 || role != "system")),
        Order,
        "System message must be at the beginning."
    );
    if options.speaks(Dialect::NoExtraFields) {
        for (field, _) in message.as_object().into_iter().flatten() {
            require!(
                USUAL_FIELDS.contains(&field.as_str()),
                Shape,
                "'messages.{index}': property '{field}' is unsupported"
            );
        }
    }
    for part in message.list("content") {
        require!(
            !part.kind().is_empty(),
            Shape,
            "Missing required parameter: 'messages[{index}].content.type'."
        );
        let is_llama = options.speaks(Dialect::LlamaCpp);
        require!(
            part.kind() == "text" || !options.speaks(Dialect::TextOnly),
            Shape,
            "messages[{index}]: unknown variant `{}`, expected `text`",
            part.kind()
        );
        require!(
            part.kind() != "video_url" || !is_llama,
            Shape,
            "unsupported content[].type"
        );
        require!(
            role == "user" || part.kind() != "image_url" || (role == "tool" && is_llama),
            Shape,
            "Invalid 'messages[{index}]'. Image URLs are only allowed for messages with role 'user'."
        );
    }
    for call in calls {
        require!(
            call.kind() == "custom"
                || (call.kind() == "function"
                    && call["function"]["arguments"].is_string()
                    && !call["function"].text("name").is_empty()),
            Shape,
            "Invalid 'messages[{index}].tool_calls': a call needs a type, a name, and arguments as a string."
        );
    }
    Ok(())
}

fn reasoning(index: usize, message: &Value, prompt: &Prompt, options: &Options) -> Verdict {
    let calls = message.has("tool_calls");
    // Whether the vendors accept an empty string is not known, so it does not count.
    let reasoned = !message.text("reasoning_content").is_empty();
    if options.speaks(Dialect::DeepSeek)
        && message.role() == "assistant"
        && !prompt.tools.is_empty()
        && prompt.parts().any(|part| matches!(part, Part::Call(_)))
    {
        require!(
            reasoned,
            Reasoning,
            "The `reasoning_content` in the thinking mode must be passed back to the API."
        );
    }
    if options.speaks(Dialect::Kimi) && calls {
        require!(
            reasoned,
            Reasoning,
            "thinking is enabled but reasoning_content is missing in assistant tool call message at index {index}"
        );
    }
    Ok(())
}

fn pairing(messages: &[Value], options: &Options) -> Verdict {
    let unanswered = |open: &[&str]| -> Verdict {
        require!(
            open.is_empty(),
            Pairing,
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: {}",
            open.join(", ")
        );
        Ok(())
    };
    let mut open = Vec::new();
    let turn = messages
        .iter()
        .rposition(|message| message.role() == "user")
        .unwrap_or(0);
    for (index, message) in messages.iter().enumerate() {
        if message.role() == "tool" {
            let id = message.text("tool_call_id");
            require!(
                open.contains(&id),
                Pairing,
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
            );
            open.retain(|other| *other != id);
            continue;
        }
        unanswered(&open)?;
        for call in message.list("tool_calls") {
            let id = call.text("id");
            let is_named = options.speaks(Dialect::KimiIds);
            let number = id.strip_prefix(&format!("functions.{}:", call["function"].text("name")));
            require!(
                !is_named || number.is_some_and(|number| number.parse::<u64>().is_ok()),
                Id,
                "Tool call id {id} is not of the form functions.NAME:INDEX."
            );
            require!(
                is_named || (1..=40).contains(&id.len()),
                Id,
                "Invalid 'messages[{index}].tool_calls.id': expected a string of length 1 to 40, but got {}.",
                id.len()
            );
            require!(
                !options.speaks(Dialect::Mistral)
                    || (id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())),
                Id,
                "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
            );
            require!(
                !open.contains(&id),
                Id,
                "Invalid 'messages[{index}].tool_calls': duplicate id {id}."
            );
            open.push(id);
        }
        // Only calls that this provider made carry details to return.
        let own = open.iter().any(|id| id.starts_with("call_"));
        require!(
            !options.speaks(Dialect::OpenRouter)
                || index < turn
                || !own
                || message.has("reasoning_details"),
            Reasoning,
            "Function call is missing a thought_signature: reasoning details must be preserved in each request."
        );
    }
    if options.speaks(Dialect::Mistral) {
        for pair in messages.windows(2) {
            let (before, role) = (pair[0].role(), pair[1].role());
            let is_misplaced = matches!(
                (before, role),
                ("tool", "user") | ("tool" | "assistant", "system" | "developer")
            );
            require!(
                !is_misplaced,
                Order,
                "Unexpected role '{role}' after role '{before}'"
            );
        }
    }
    unanswered(&open)
}

/// As chat templates count: the opening instructions, calls and results are skipped, and the rest alternates from a user message.
fn alternation(messages: &[Value]) -> Verdict {
    let opening = messages
        .iter()
        .take_while(|message| matches!(message.role(), "system" | "developer"));
    let spoken = messages[opening.count()..]
        .iter()
        .filter(|message| message.role() != "tool" && !message.has("tool_calls"));
    for (message, expected) in spoken.zip(["user", "assistant"].into_iter().cycle()) {
        require!(
            message.role() == expected,
            Order,
            "Conversation roles must alternate user/assistant/user/assistant/..."
        );
    }
    Ok(())
}
