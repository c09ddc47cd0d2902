//! Adds the prompt and pleat's tools to the client's envelope.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Envelope, Layout, Tool};

pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    let prompt = envelope.prompt.iter().map(|text| text_block("", text));
    splice.extend(body, "system", &Vec::from_iter(prompt));
    let tools: Vec<_> = envelope.tools.iter().map(declaration).collect();
    match body.get("toolConfig") {
        config if config.is_object() => splice.extend(config, "tools", &tools),
        _ if tools.is_empty() => {}
        _ => splice.set(
            body,
            "toolConfig",
            format!(r#"{{"tools":{}}}"#, array(&tools)),
        ),
    }
    splice.layout(envelope.history)
}

fn declaration(tool: &Tool) -> String {
    format!(
        r#"{{"toolSpec":{{"name":{},"description":{},"inputSchema":{{"json":{}}}}}}}"#,
        quote(&tool.name),
        quote(&tool.description),
        tool.schema
    )
}
