//! Adds the prompt and pleat's tools to the client's envelope.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::{Envelope, Layout, Role, Tool};

use crate::entries::content_of;
use crate::request::role;

pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    if let Some(prompt) = &envelope.prompt {
        // Some chat templates allow one system message only, and only at the start.
        let messages = body.get("messages");
        if role(messages.first()) == Role::System && messages.first().span() != envelope.history {
            content_of(messages.first()).append(&mut splice, prompt);
        } else {
            splice.push_front(
                messages,
                format!(r#"{{"role":"system","content":{}}}"#, quote(prompt)),
            );
        }
    }
    let tools: Vec<_> = envelope.tools.iter().map(declaration).collect();
    splice.extend(body, "tools", &tools);
    if envelope.forbid_tools && !(tools.is_empty() && body.get("tools").is_empty()) {
        splice.set(body, "tool_choice", quote("none"));
    }
    splice.layout(envelope.history)
}

fn declaration(tool: &Tool) -> String {
    let (name, description) = (quote(&tool.name), quote(&tool.description));
    format!(
        r#"{{"type":"function","function":{{"name":{name},"description":{description},"parameters":{}}}}}"#,
        tool.schema
    )
}
