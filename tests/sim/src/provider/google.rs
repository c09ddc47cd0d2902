//! What Claude on Vertex and Code Assist put around a protocol, and what they refuse there.

use serde_json::{Value, json};

use super::rejection::{Verdict, require};
use crate::cloud::VERTEX_VERSION;
use crate::json::Fields;
use crate::{Cloud, Prompt, Protocol};

const CLAUDE_MODELS: &str = "/publishers/anthropic/models/";
const COUNT_TOKENS: &str = "count-tokens";

/// The model and the verb in the path of a request to Claude on Vertex.
fn claude_call(path: &str) -> Option<(&str, &str)> {
    let (_, call) = path.split('?').next()?.split_once(CLAUDE_MODELS)?;
    let (model, verb) = call.split_once(':')?;
    matches!(verb, "rawPredict" | "streamRawPredict").then_some((model, verb))
}

/// The protocol of such a path, and whether it counts tokens.
pub fn route(path: &str) -> Option<(Protocol, bool)> {
    claude_call(path).map(|(model, _)| (Protocol::Anthropic, model == COUNT_TOKENS))
}

/// The part of a body that is in the protocol.
pub fn unwrapped<'a>(prompt: &Prompt, body: &'a Value) -> &'a Value {
    match prompt.cloud() {
        Some(Cloud::CodeAssist) => &body["request"],
        _ => body,
    }
}

/// Takes the model from where the service names it, and judges what stands around the protocol.
pub fn check(prompt: &mut Prompt, body: &Value) -> Verdict {
    if prompt.cloud() == Some(Cloud::CodeAssist) {
        return code_assist(prompt, body);
    }
    let Some((model, verb)) = claude_call(&prompt.path) else {
        return Ok(());
    };
    if prompt.counting {
        return Ok(());
    }
    let streams = verb == "streamRawPredict";
    prompt.model = model.into();
    require!(
        body.has("anthropic_version"),
        Shape,
        "anthropic_version: Field required"
    );
    require!(
        body["anthropic_version"] == VERTEX_VERSION,
        Shape,
        "anthropic_version: {} is not a valid version",
        body["anthropic_version"]
    );
    for field in ["model", "mcp_servers"] {
        require!(
            !body.has(field),
            Shape,
            "{field}: Extra inputs are not permitted"
        );
    }
    require!(
        prompt.stream == streams,
        Shape,
        "stream: does not agree with :{verb}"
    );
    Ok(())
}

fn code_assist(prompt: &mut Prompt, body: &Value) -> Verdict {
    let fields: &[&str] = if prompt.counting {
        prompt.model = body["request"].text("model").replace("models/", "");
        &["request"]
    } else {
        prompt.model = body.text("model").into();
        &[
            "model",
            "project",
            "user_prompt_id",
            "request",
            "enabled_credit_types",
        ]
    };
    for name in body.as_object().into_iter().flat_map(|body| body.keys()) {
        require!(
            fields.contains(&name.as_str()),
            Shape,
            "Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."
        );
    }
    Ok(())
}

/// A Gemini chunk as the service sends it.
pub fn wrapped(prompt: &Prompt, trace: &str, chunk: Value) -> Value {
    match prompt.cloud() {
        Some(Cloud::CodeAssist) => json!({"response": chunk, "traceId": trace, "metadata": {}}),
        _ => chunk,
    }
}

/// What Code Assist says of a user who has used it before. Gemini CLI asks this first.
pub fn account(path: &str) -> Option<Value> {
    path.ends_with("/v1internal:loadCodeAssist").then(
        || json!({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "made-up"}),
    )
}
