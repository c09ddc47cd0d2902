//! What a model's server demands of messages that the model did not write. It is read from the
//! envelope alone, since the history changes from turn to turn.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::InsertedCalls;

/// Assistant messages must carry `reasoning_content`.
pub const NEEDS_REASONING: &str = "needs-reasoning";
/// Calls must carry a thought signature.
pub const NEEDS_SIGNATURE: &str = "needs-signature";

/// The same through OpenRouter, which takes the signature in `reasoning_details`.
pub const NEEDS_SIGNED_DETAILS: &str = "needs-signed-details";

/// Not empty, since some servers take an empty string for a missing one.
pub const PLACEHOLDER_REASONING: &str = r#"" ""#;

const REASONING_FAMILIES: [&str; 5] = ["deepseek", "kimi", "moonshot", "mimo", "glm"];

pub fn of(body: Json) -> &'static str {
    let model = body.get("model").str().to_ascii_lowercase();
    // These switches come from the same vendors, and reveal them behind an alias.
    let switched_on =
        body.get("thinking").get("type").is("enabled") || body.get("enable_thinking").is_true();
    let in_family = REASONING_FAMILIES
        .iter()
        .any(|family| model.contains(family))
        && !model.contains("instruct");
    if model.starts_with("google/gemini") {
        NEEDS_SIGNED_DETAILS
    } else if model.contains("gemini") {
        NEEDS_SIGNATURE
    } else if in_family || (switched_on && !model.contains("claude")) {
        NEEDS_REASONING
    } else {
        ""
    }
}

pub fn inserted_calls(body: Json) -> InsertedCalls {
    let model = body.get("model").str();
    // Other hosts of DeepSeek's models put a vendor before the name, or a size after it.
    if model.starts_with("deepseek-") && !model.contains(['/', ':']) {
        InsertedCalls::Never
    } else if matches!(of(body), NEEDS_SIGNATURE | NEEDS_SIGNED_DETAILS) {
        InsertedCalls::AfterUser
    } else if model.contains("claude") && body.get("thinking").get("type").is("enabled") {
        InsertedCalls::BeforeFinalTurn
    } else {
        InsertedCalls::Anywhere
    }
}
