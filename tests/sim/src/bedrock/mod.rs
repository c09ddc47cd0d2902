//! Amazon Bedrock, at both ends. Like the real service, it judges a request in its own form, and then
//! hands it to the model as Messages, whose rules apply as well.
//!
//! The shapes are those of botocore's service model. The other rules are from the errors that users report.

pub mod frames;
pub mod from_converse;
pub mod sigv4;
pub mod to_converse;

use serde_json::{Value, json};

use crate::json::Fields;
use crate::provider::rejection::{Verdict, require};
use crate::{Cloud, Prompt};

pub const VERSION: &str = "bedrock-2023-05-31";

/// The model, still encoded, and the operation that a path names.
fn call(path: &str) -> Option<(&str, &str)> {
    let (_, call) = path.split('?').next()?.rsplit_once("/model/")?;
    call.split_once('/')
}

pub fn cloud(path: &str) -> Option<Cloud> {
    match call(path)?.1 {
        "invoke" | "invoke-with-response-stream" => Some(Cloud::BedrockInvoke),
        "converse" | "converse-stream" | "count-tokens" => Some(Cloud::BedrockConverse),
        _ => None,
    }
}

pub fn counts_tokens(path: &str) -> bool {
    call(path).is_some_and(|(_, operation)| operation == "count-tokens")
}

pub fn path(cloud: Cloud, model: &str, streams: bool, counts: bool) -> String {
    let operation = match (cloud, streams) {
        _ if counts => "count-tokens",
        (Cloud::BedrockInvoke, false) => "invoke",
        (Cloud::BedrockInvoke, true) => "invoke-with-response-stream",
        (_, false) => "converse",
        (_, true) => "converse-stream",
    };
    format!("/model/{}/{operation}", sigv4::escape(model.as_bytes()))
}

/// Turns `body` into the request that the model gets.
pub fn admit(prompt: &Prompt, body: &mut Value) -> Verdict {
    let Some((cloud, (model, operation))) = cloud(&prompt.path).zip(call(&prompt.path)) else {
        return Ok(());
    };
    let model = String::from_utf8_lossy(&sigv4::unescape(model)).into_owned();
    let wire = std::mem::replace(body, json!({}));
    let verdict = match cloud {
        Cloud::BedrockInvoke => invoke(wire, body),
        _ if wire["input"].has("invokeModel") => {
            let inner = frames::from_base64(wire["input"]["invokeModel"].text("body"));
            invoke(serde_json::from_slice(&inner).unwrap_or_default(), body)
        }
        _ if prompt.counting => from_converse::request(&wire["input"]["converse"], &model, body),
        _ => from_converse::request(&wire, &model, body),
    };
    body["model"] = model.rsplit("anthropic.").next().into();
    body["stream"] = operation.ends_with("-stream").into();
    verdict
}

fn invoke(wire: Value, body: &mut Value) -> Verdict {
    require!(wire.is_object(), Shape, "Malformed input request");
    *body = wire;
    require!(
        body["anthropic_version"] == VERSION,
        Shape,
        "anthropic_version: Field required"
    );
    for field in ["model", "stream", "mcp_servers"] {
        require!(
            !body.has(field),
            Shape,
            "{field}: Extra inputs are not permitted"
        );
    }
    Ok(())
}

/// The type of an HTTP error, which Bedrock gives in a header.
pub fn error_type(status: u16) -> &'static str {
    match status {
        403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        408 => "ModelTimeoutException",
        429 => "ThrottlingException",
        503 | 529 => "ServiceUnavailableException",
        500.. => "InternalServerException",
        _ => "ValidationException",
    }
}
