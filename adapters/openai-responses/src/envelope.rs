//! Adds the prompt and pleat's tools to the client's envelope.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::json::{Json, Splice, quote};
use pleat_adapter_sdk::types::{Envelope, Layout, Piece, Tool};

use crate::entries::text_message;
use crate::request::{DEFAULT_NAMESPACE, declaring_item, opens_with_string};

pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    let input = body.get("input");
    let declaring = match declaring_item(body) {
        // A later declaration comes first here when the history was cut down to it.
        item if item.span() == envelope.history => Json::ABSENT,
        item => item,
    };

    let is_default =
        |tool: &Json| tool.get("type").is("namespace") && tool.get("name").is(DEFAULT_NAMESPACE);
    let holder = declaring
        .get("tools")
        .items()
        .find(is_default)
        .unwrap_or(declaring)
        .or(body);
    let tools: Vec<_> = envelope.tools.iter().map(declaration).collect();
    splice.extend(holder, "tools", &tools);
    if envelope.forbid_tools && !(tools.is_empty() && holder.get("tools").is_empty()) {
        splice.set(body, "tool_choice", quote("none"));
    }

    let prompt = envelope
        .prompt
        .as_ref()
        // The stored history that this request continues opens with it.
        .filter(|_| !body.get("previous_response_id").is_string())
        .map(|prompt| text_message("developer", prompt));
    if opens_with_string(body) {
        return Ok(around_string(splice.layout(envelope.history)?, prompt));
    }
    if input.is_string() {
        let mut layout = splice.layout(envelope.history)?;
        layout.before.push(Piece::Literal("[".into()));
        layout.after.insert(0, Piece::Literal("]".into()));
        return Ok(layout);
    }
    match prompt {
        Some(prompt) if declaring.exists() => splice.insert_after(declaring, prompt),
        Some(prompt) => splice.push_front(input, prompt),
        None => {}
    }
    splice.layout(envelope.history)
}

/// The host copies an unedited string as it stands, so the layout makes a message of it. The brace
/// that closes it must then come from the layout too, and all other entries leave out theirs.
fn around_string(mut layout: Layout, prompt: Option<String>) -> Layout {
    let prompt = prompt.map(|prompt| prompt + ",").unwrap_or_default();
    layout.before.push(Piece::Literal(
        format!(r#"[{prompt}{{"role":"user","content":"#).into(),
    ));
    layout.separator = b"},".to_vec();
    layout.after.insert(0, Piece::Literal(b"}]".to_vec()));
    layout
}

/// Without `strict`, the upstream would make optional parameters required.
fn declaration(tool: &Tool) -> String {
    let (name, description) = (quote(&tool.name), quote(&tool.description));
    format!(
        r#"{{"type":"function","name":{name},"description":{description},"strict":false,"parameters":{}}}"#,
        tool.schema
    )
}
