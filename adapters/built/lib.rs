//! What pleat's binary embeds from this folder. `cargo xtask components` writes the files.

/// The WIT, the SDK, and the built-ins' sources and fixtures: a JSON object from path to text.
pub static SOURCES: &str = include_str!("sdk.json");

/// A component, with as much of its description as routing needs. A test holds the two together.
pub struct Embedded {
    pub name: &'static str,
    pub protocol: &'static str,
    pub routes: &'static [&'static str],
    pub bytes: &'static [u8],
}

macro_rules! embed {
    ($($name:literal speaks $protocol:literal at $routes:expr;)*) => {
        &[$(Embedded {
            name: $name,
            protocol: $protocol,
            routes: &$routes,
            bytes: include_bytes!(concat!($name, ".wasm")),
        }),*]
    };
}

/// Of those that share a protocol, the first is its plain form.
pub static EMBEDDED: &[Embedded] = embed! {
    "anthropic" speaks "anthropic" at ["/messages", "/messages/count_tokens"];
    "openai-chat" speaks "openai-chat" at ["/chat/completions"];
    "openai-responses" speaks "openai-responses" at ["/responses", "/responses/input_tokens", "/responses/compact"];
    "gemini" speaks "gemini" at [":generateContent", ":streamGenerateContent", ":countTokens"];
    "bedrock-invoke" speaks "anthropic" at ["/model/{model}/invoke", "/model/{model}/invoke-with-response-stream"];
    "bedrock-converse" speaks "bedrock-converse" at [
        "/model/{model}/converse", "/model/{model}/converse-stream", "/model/{model}/count-tokens"
    ];
    "ollama" speaks "ollama" at ["/api/chat"];
    "anthropic-vertex" speaks "anthropic" at [
        "/publishers/anthropic/models/{model}:rawPredict", "/publishers/anthropic/models/{model}:streamRawPredict"
    ];
    "gemini-code-assist" speaks "gemini" at [
        "/v1internal:generateContent", "/v1internal:streamGenerateContent", "/v1internal:countTokens"
    ];
};
