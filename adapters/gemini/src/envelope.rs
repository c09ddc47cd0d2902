//! Adds the prompt and pleat's tools to the client's envelope.

use pleat_adapter_sdk::Result;
use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Document, Json, Splice, array, quote};
use pleat_adapter_sdk::types::{Envelope, Layout, Tool};

use crate::fields::{Fields, repeated};
use crate::request::unwrapped;

pub fn build(envelope: &Envelope, body: Json) -> Result<Layout> {
    let mut splice = Splice::new(body);
    let body = unwrapped(body);
    if let Some(prompt) = &envelope.prompt {
        let (instruction, part) = (body.field("systemInstruction"), text_block("", prompt));
        if instruction.is_object() {
            add(&mut splice, instruction, "parts", &[part]);
        } else if instruction.is_string() {
            splice.wrap(
                instruction,
                r#"{"parts":[{"text":"#,
                &format!("}},{part}]}}"),
            );
        } else {
            splice.set(
                body,
                &body.spelling("systemInstruction"),
                format!(r#"{{"parts":[{part}]}}"#),
            );
        }
    }

    // Vertex allows one list of functions only.
    let list = repeated(body.get("tools"))
        .filter(|tool| tool.field("functionDeclarations").is_set())
        .last();
    let declarations = envelope
        .tools
        .iter()
        .map(declaration)
        .collect::<Result<Vec<_>>>()?;
    match list {
        _ if declarations.is_empty() => {}
        Some(tool) => add(&mut splice, tool, "functionDeclarations", &declarations),
        None => add(
            &mut splice,
            body,
            "tools",
            &[format!(
                r#"{{"functionDeclarations":{}}}"#,
                array(&declarations)
            )],
        ),
    }
    if envelope.forbid_tools && (list.is_some() || !declarations.is_empty()) {
        let (config, none) = (body.field("toolConfig"), r#"{"mode":"NONE"}"#);
        if config.is_object() {
            splice.set(config, &config.spelling("functionCallingConfig"), none);
        } else {
            splice.set(
                body,
                &body.spelling("toolConfig"),
                format!(r#"{{"functionCallingConfig":{none}}}"#),
            );
        }
    }
    splice.layout(envelope.history)
}

/// Adds to a repeated field.
fn add<'a>(splice: &mut Splice<'a>, object: Json<'a>, key: &str, elements: &[String]) {
    if object.field(key).is_object() {
        splice.wrap(object.field(key), "[", &format!(",{}]", elements.join(",")));
    } else {
        splice.extend(object, &object.spelling(key), elements);
    }
}

/// The upstream refuses an object without properties, so such a tool has no `parameters`.
fn declaration(tool: &Tool) -> Result<String> {
    let takes_nothing = Document::parse(&tool.schema)?
        .root()
        .get("properties")
        .is_empty();
    let parameters = if takes_nothing {
        String::new()
    } else {
        format!(r#","parameters":{}"#, tool.schema)
    };
    Ok(format!(
        r#"{{"name":{},"description":{}{parameters}}}"#,
        quote(&tool.name),
        quote(&tool.description)
    ))
}
