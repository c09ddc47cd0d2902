//! Adds the prompt and pleat's tools to the client's envelope.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::{Envelope, Layout, Tool};

pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    // A thread that restates neither goes on with the system text and tools that it has.
    let inherits = body.get("thread").get("previous_message_id").is_string()
        && !body.get("system").or(body.get("tools")).is_set();
    if let Some(prompt) = envelope.prompt.as_ref().filter(|_| !inherits) {
        // A block of its own: the upstream discards text that is merged into Claude Code's first.
        let block = text_block("text", prompt);
        let system = body.get("system");
        if system.str().trim().is_empty() {
            splice.extend(body, "system", &[block]);
        } else {
            splice.wrap(
                system,
                r#"[{"type":"text","text":"#,
                &format!("}},{block}]"),
            );
        }
    }
    let tools: Vec<_> = envelope.tools.iter().map(declaration).collect();
    splice.extend(body, "tools", &tools);
    if envelope.forbid_tools && !(tools.is_empty() && body.get("tools").is_empty()) {
        splice.set(body, "tool_choice", r#"{"type":"none"}"#);
    }
    splice.layout(envelope.history)
}

fn declaration(tool: &Tool) -> String {
    format!(
        r#"{{"name":{},"description":{},"input_schema":{}}}"#,
        quote(&tool.name),
        quote(&tool.description),
        tool.schema
    )
}
