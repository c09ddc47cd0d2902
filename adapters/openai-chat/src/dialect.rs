//! What a model's server demands of messages that the model did not write. A dialect holds the
//! request's switches and the model's traits, and nothing from the history, which changes each turn.

use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::request::{dialect, speaks};
use pleat_adapter_sdk::types::InsertedCalls;

/// Assistant messages must carry `reasoning_content`.
pub const NEEDS_REASONING: &str = "needs-reasoning";
/// Calls must carry a thought signature.
pub const NEEDS_SIGNATURE: &str = "needs-signature";

/// The same through OpenRouter, which takes the signature in `reasoning_details`.
pub const NEEDS_SIGNED_DETAILS: &str = "needs-signed-details";

/// Not empty, since some servers take an empty string for a missing one.
pub const PLACEHOLDER_REASONING: &str = r#"" ""#;

/// The model checks its reasoning, so it takes no placeholder.
const SIGNS_REASONING: &str = "signs-reasoning";
const REFUSES_CALLS: &str = "no-inserted-chat-calls";

/// Two switches that turn reasoning on.
const THINKING: &str = "thinking";
const ENABLE_THINKING: &str = "enable_thinking";

pub fn of(body: Json) -> String {
    let thinking = body.get(THINKING).get("type").is("enabled");
    dialect([
        (THINKING, thinking),
        (ENABLE_THINKING, body.get(ENABLE_THINKING).is_true()),
    ])
}

/// Which of the three placeholders is needed, if any.
pub fn needs(dialect: &str) -> &'static str {
    let has = |word: &&str| speaks(dialect, word);
    // The switches come from the vendors that need reasoning, and reveal them behind an alias.
    let is_revealed = [THINKING, ENABLE_THINKING].iter().any(has) && !has(&SIGNS_REASONING);
    let named = [NEEDS_SIGNED_DETAILS, NEEDS_SIGNATURE, NEEDS_REASONING]
        .into_iter()
        .find(has);
    named.unwrap_or(if is_revealed { NEEDS_REASONING } else { "" })
}

pub fn inserted_calls(dialect: &str) -> InsertedCalls {
    if speaks(dialect, REFUSES_CALLS) {
        InsertedCalls::Never
    } else if matches!(needs(dialect), NEEDS_SIGNATURE | NEEDS_SIGNED_DETAILS) {
        InsertedCalls::AfterUser
    } else if speaks(dialect, SIGNS_REASONING) && speaks(dialect, THINKING) {
        InsertedCalls::BeforeFinalTurn
    } else {
        InsertedCalls::Anywhere
    }
}
