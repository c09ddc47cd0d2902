//! Claude on Vertex AI: Messages, with the model in the path.

use pleat_adapter_anthropic::Anthropic;
use pleat_adapter_sdk::json::Json;
use pleat_adapter_sdk::types::{Head, Request, RequestClass};
use pleat_adapter_sdk::{Derived, Result, Service};

pub type AnthropicVertex = Derived<Vertex>;

pub struct Vertex;

impl Service for Vertex {
    type Base = Anthropic;

    const NAME: &str = "anthropic-vertex";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    /// Other publishers' models take other protocols under the same two verbs.
    const ROUTES: &[&str] = &[
        "/publishers/anthropic/models/{model}:rawPredict",
        "/publishers/anthropic/models/{model}:streamRawPredict",
    ];

    fn complete_request(head: &Head, _body: Json, request: &mut Request) -> Result<()> {
        // This stands in the model's place, and the body names the model.
        if head.captured("model") == Some("count-tokens") {
            request.class = RequestClass::Count;
        }
        Ok(())
    }
}
