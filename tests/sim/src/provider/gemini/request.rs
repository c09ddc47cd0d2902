//! Reads a Gemini request, and refuses what Google would.

use serde_json::Value;

use crate::document::pages;
use crate::json::{Fields, leaves};
use crate::provider::rejection::{Verdict, require, unique_tools};
use crate::provider::signature::verify;
use crate::{
    Call, Dialect, Options, Part, Prompt, Protocol, SKIP_SIGNATURE, Signatures, ToolChoice,
    ToolResult,
};

const OTHER_SKIP_SIGNATURE: &str = "context_engineering_is_the_way_to_go";
/// The first models that demand signatures, and that take tools together with JSON output.
const GEMINI_3: (u8, u8) = (3, 0);
const BUILT_IN_TOOLS: [&str; 5] = [
    "googleSearch",
    "googleMaps",
    "urlContext",
    "fileSearch",
    "codeExecution",
];
const SCHEMA_KEYS: &str = "type format title description nullable enum items minItems maxItems properties required \
    minProperties maxProperties minLength maxLength pattern example anyOf propertyOrdering default minimum maximum";

/// `countTokens` may wrap a whole request.
fn unwrapped(request: &Value) -> &Value {
    request.get("generateContentRequest").unwrap_or(request)
}

fn system(request: &Value) -> &Value {
    request
        .get("system_instruction")
        .unwrap_or(&request["systemInstruction"])
}

fn declarations(request: &Value) -> impl Iterator<Item = &Value> {
    request.list("tools").iter().flat_map(|tool| {
        tool.list("functionDeclarations")
            .iter()
            .chain(tool.list("function_declarations"))
    })
}

fn role(content: &Value) -> &str {
    content["role"].as_str().unwrap_or("user")
}

/// The calls or the responses in one turn.
fn functions<'a>(content: &'a Value, field: &str) -> Vec<&'a Value> {
    content
        .list("parts")
        .iter()
        .filter_map(|part| part.get(field))
        .collect()
}

pub fn fill(prompt: &mut Prompt, request: &Value) {
    let request = unwrapped(request);
    let action = prompt
        .path
        .split('?')
        .next()
        .and_then(|path| path.rsplit('/').next()?.rsplit_once(':'));
    let (model, action) = action.unwrap_or_default();
    (prompt.model, prompt.stream) = (model.into(), action == "streamGenerateContent");
    prompt.max_output = request["generationConfig"]["maxOutputTokens"].as_u64();
    let config = &request["toolConfig"]["functionCallingConfig"];
    prompt.tool_choice = match (config.text("mode"), config.list("allowedFunctionNames")) {
        ("NONE", _) => ToolChoice::None,
        ("ANY", [Value::String(name)]) => ToolChoice::Named(name.clone()),
        ("ANY", _) => ToolChoice::Required,
        _ => ToolChoice::Auto,
    };
    for declaration in declarations(request) {
        prompt.add_tool(declaration.text("name"), declaration);
    }
    for (index, wire) in system(request).list("parts").iter().enumerate() {
        prompt.add(
            ("systemInstruction", index),
            "system",
            wire,
            vec![part(wire)],
        );
    }
    for (index, content) in request.list("contents").iter().enumerate() {
        for wire in content.list("parts") {
            prompt.add(("contents", index), role(content), wire, vec![part(wire)]);
        }
    }
}

fn part(wire: &Value) -> Part {
    if let Some(response) = wire.get("functionResponse") {
        let media = || response.list("parts").iter().map(part);
        return Part::Result(ToolResult {
            id: response.text("id").into(),
            name: response.text("name").into(),
            text: leaves(&response["response"]).join("\n"),
            images: media().map(|part| part.images()).sum(),
            pages: media().map(|part| part.pages()).sum(),
        });
    }
    match wire["text"].as_str() {
        Some(text) if wire["thought"] == true => Part::Reasoning(text.into()),
        Some(text) => Part::Text(text.into()),
        None if wire.has("functionCall") => Part::Call(Call::from_native(Protocol::Gemini, wire)),
        None if wire["inlineData"]["mimeType"] == "application/pdf" => {
            Part::Document(pages(wire["inlineData"].text("data")))
        }
        None if wire.has("inlineData") || wire.has("fileData") => Part::Image,
        None => Part::Other(wire.clone()),
    }
}

pub fn check(prompt: &Prompt, request: &Value, options: &Options) -> Verdict {
    let generation = prompt.generation("gemini-");
    let is_vertex = options.speaks(Dialect::Vertex) || prompt.cloud().is_some();
    require!(
        !prompt.counting
            || is_vertex
            || !(request.has("tools") || request.has("systemInstruction")),
        Shape,
        "Invalid JSON payload received. Unknown name \"tools\" or \"systemInstruction\": Cannot find field."
    );
    let request = unwrapped(request);
    let contents = request.list("contents");
    require!(
        !contents.is_empty(),
        Empty,
        "* GenerateContentRequest.contents: contents is not specified"
    );
    require!(
        !(request.has("system_instruction") && request.has("systemInstruction")),
        Json,
        "Invalid JSON payload received. Field 'system_instruction' is already set."
    );
    require!(
        !request.has("cachedContent")
            || !(request.has("tools") || request.has("toolConfig") || !system(request).is_null()),
        Shape,
        "CachedContent can not be used with GenerateContent request setting system_instruction, tools or tool_config."
    );
    require!(
        prompt.tools.is_empty()
            || generation >= Some(GEMINI_3)
            || request["generationConfig"]["responseMimeType"] != "application/json",
        Tools,
        "Function calling with a response mime type: 'application/json' is unsupported"
    );
    let is_built_in = |tool: &Value| BUILT_IN_TOOLS.iter().any(|name| tool.has(name));
    require!(
        prompt.tools.is_empty()
            || !request.list("tools").iter().any(is_built_in)
            || (is_vertex && generation >= Some(GEMINI_3))
            || request["toolConfig"]["includeServerSideToolInvocations"] == true,
        Tools,
        "Please enable tool_config.include_server_side_tool_invocations to use Built-in tools with Function calling."
    );
    unique_tools(&prompt.tools)?;
    declarations(request).try_for_each(|declaration| schema(&declaration["parameters"]))?;
    for (index, content) in contents.iter().enumerate() {
        require!(
            matches!(role(content), "user" | "model"),
            Shape,
            "Please use a valid role: user, model."
        );
        require!(
            !content.list("parts").is_empty(),
            Empty,
            "* GenerateContentRequest.contents[{index}].parts: contents.parts must not be empty."
        );
        if is_vertex {
            vertex_turn(content)?;
        }
        for field in ["functionCall", "functionResponse"] {
            require!(
                !options.speaks(Dialect::RefusesCallIds)
                    || functions(content, field)
                        .iter()
                        .all(|function| !function.has("id")),
                Id,
                "Invalid JSON payload received. Unknown name \"id\" at 'contents[{index}].parts.{field}': Cannot find field."
            );
        }
        for response in functions(content, "functionResponse") {
            require!(
                response["response"].is_object(),
                Shape,
                "Invalid value at 'contents[{index}].parts.function_response.response': expected an object"
            );
        }
    }
    if prompt.counting {
        return Ok(());
    }
    order(contents, options)?;
    if generation.is_some_and(|generation| generation < GEMINI_3) {
        return Ok(());
    }
    signatures(contents, is_vertex, options)
}

fn vertex_turn(content: &Value) -> Verdict {
    require!(
        content.has("role"),
        Shape,
        "Please use a valid role: user, model."
    );
    let mut from_first_response = content
        .list("parts")
        .iter()
        .skip_while(|part| !part.has("functionResponse"));
    // These are Vertex's words, though the turn is the user's.
    require!(
        from_first_response.all(|part| !part.has("text")),
        Order,
        "Requests ending with a model turn are not supported."
    );
    Ok(())
}

fn schema(node: &Value) -> Verdict {
    for key in node
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys())
    {
        require!(
            SCHEMA_KEYS.split_whitespace().any(|known| known == key),
            Tools,
            "Invalid JSON payload received. Unknown name \"{key}\" at 'tools.function_declarations.parameters': Cannot find field."
        );
    }
    require!(
        !node["type"].is_array(),
        Tools,
        "Invalid JSON payload received. Unknown name \"type\": Proto field is not repeating, cannot start list."
    );
    require!(
        !node.kind().eq_ignore_ascii_case("array") || node.has("items"),
        Tools,
        "* GenerateContentRequest.tools.function_declarations.parameters.items: missing field."
    );
    let properties = node["properties"]
        .as_object()
        .into_iter()
        .flat_map(|object| object.values());
    properties
        .chain(node.get("items"))
        .chain(node.list("anyOf"))
        .try_for_each(schema)
}

fn order(contents: &[Value], options: &Options) -> Verdict {
    for (index, content) in contents.iter().enumerate() {
        let before = contents[..index].last();
        let (calls, responses) = (
            functions(content, "functionCall"),
            functions(content, "functionResponse"),
        );
        require!(
            !options.speaks(Dialect::StrictAlternation)
                || before.map_or("model", role) != role(content)
                || before.is_some_and(|before| !functions(before, "functionResponse").is_empty()),
            Order,
            "Please ensure that multiturn requests alternate between user and model."
        );
        require!(
            responses.is_empty()
                || (role(content) == "user"
                    && before.is_some_and(|before| !functions(before, "functionCall").is_empty())),
            Pairing,
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        if calls.is_empty() {
            continue;
        }
        require!(
            role(content) == "model" && before.is_some_and(|before| role(before) == "user"),
            Order,
            "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
        );
        let answers = contents
            .get(index + 1)
            .map(|next| functions(next, "functionResponse"))
            .unwrap_or_default();
        require!(
            answers.len() == calls.len(),
            Pairing,
            "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
        );
        for call in calls {
            let matches = |answer: &&Value| {
                answer["name"] == call["name"]
                    && (!answer.has("id") || !call.has("id") || answer["id"] == call["id"])
            };
            require!(
                answers.iter().any(matches),
                Pairing,
                "Function call `{}` has no function response with its name and id.",
                call.text("name")
            );
        }
    }
    require!(
        contents.last().map(role) == Some("user"),
        Order,
        "Please ensure that requests end with a user role or a function response."
    );
    Ok(())
}

fn signatures(contents: &[Value], is_vertex: bool, options: &Options) -> Verdict {
    let turn = contents.iter().rposition(|content| {
        role(content) == "user" && functions(content, "functionResponse").is_empty()
    });
    for (index, content) in contents.iter().enumerate().skip(turn.unwrap_or(0)) {
        let Some(first) = content
            .list("parts")
            .iter()
            .find(|part| part.has("functionCall"))
        else {
            continue;
        };
        let (name, signature) = (
            first["functionCall"].text("name"),
            first.text("thoughtSignature"),
        );
        require!(
            !signature.is_empty(),
            Reasoning,
            "Function call `{name}` in the `{index}.` content block is missing a thought_signature."
        );
        let dummy =
            signature == SKIP_SIGNATURE || (signature == OTHER_SKIP_SIGNATURE && !is_vertex);
        require!(
            dummy
                || options.signatures == Signatures::Off
                || verify(options, signature, name).is_some(),
            Signature,
            "Corrupted thought signature."
        );
    }
    Ok(())
}
