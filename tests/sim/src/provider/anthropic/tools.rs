//! What Anthropic refuses in tool declarations. Strict tools are compiled to a grammar, and so have limits.

use serde_json::Value;

use crate::json::Fields;
use crate::provider::rejection::{Verdict, is_identifier, require};

const MAX_STRICT_TOOLS: usize = 20;
const MAX_OPTIONAL_PARAMETERS: usize = 24;
const MAX_UNION_PARAMETERS: usize = 16;

pub fn check(tools: &[Value]) -> Verdict {
    let (mut strict, mut tally) = (0, Tally::default());
    let custom = tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| matches!(tool.kind(), "" | "custom"));
    for (index, tool) in custom {
        let schema = &tool["input_schema"];
        require!(
            is_identifier(tool.text("name"), 128),
            Tools,
            "tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        );
        require!(
            schema.kind() == "object",
            Tools,
            "tools.{index}.custom.input_schema.type: Input should be 'object'"
        );
        require!(
            !["oneOf", "allOf", "anyOf"]
                .iter()
                .any(|key| schema.has(key)),
            Tools,
            "tools.{index}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
        );
        if tool["strict"] == true {
            strict += 1;
            tally.walk(schema, schema, &mut Vec::new())?;
        }
    }
    require!(
        tools.is_empty() || tools.iter().any(|tool| tool["defer_loading"] != true),
        Tools,
        "At least one tool must have defer_loading=false. All tools cannot be deferred."
    );
    require!(
        !tools
            .iter()
            .any(|tool| tool["defer_loading"] == true && tool.has("cache_control")),
        CacheControl,
        "Tools with defer_loading cannot use prompt caching."
    );
    require!(
        strict <= MAX_STRICT_TOOLS,
        Tools,
        "Too many strict tools ({strict}). The maximum number of strict tools supported is {MAX_STRICT_TOOLS}."
    );
    require!(
        tally.optional <= MAX_OPTIONAL_PARAMETERS,
        Tools,
        "Schemas contains too many optional parameters ({}).",
        tally.optional
    );
    require!(
        tally.unions <= MAX_UNION_PARAMETERS,
        Tools,
        "Schemas contains too many parameters with union types ({}).",
        tally.unions
    );
    Ok(())
}

/// The parameters of all strict tools together.
#[derive(Default)]
struct Tally {
    optional: usize,
    unions: usize,
}

impl Tally {
    /// `open` holds the references on the way from `root` to `node`.
    fn walk<'a>(&mut self, root: &'a Value, node: &'a Value, open: &mut Vec<&'a str>) -> Verdict {
        if let Some(pointer) = node.text("$ref").strip_prefix('#') {
            require!(
                !open.contains(&pointer),
                Tools,
                "Invalid schema: Circular reference detected in schema definitions."
            );
            open.push(pointer);
            self.walk(root, root.pointer(pointer).unwrap_or(&Value::Null), open)?;
            open.pop();
        }
        for (name, inner) in node["properties"].as_object().into_iter().flatten() {
            require!(
                inner.is_object(),
                Tools,
                "For 'object' type, property 'properties' is not supported"
            );
            self.optional += usize::from(
                !node
                    .list("required")
                    .iter()
                    .any(|required| required == name),
            );
            self.unions += usize::from(inner["type"].is_array() || inner.has("anyOf"));
            self.walk(root, inner, open)?;
        }
        let mut others = node
            .get("items")
            .into_iter()
            .chain(node.list("anyOf"))
            .chain(node.list("allOf"));
        others.try_for_each(|inner| self.walk(root, inner, open))
    }
}
