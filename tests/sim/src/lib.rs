//! Both ends of a coding agent's conversation, for testing what stands between them.
//!
//! - A [`Provider`] serves Anthropic Messages, Chat Completions, Responses and Gemini on loopback.
//!   It refuses what real providers refuse, keeps a prompt cache, and records every [`Exchange`].
//!   Its model is a closure from a [`Prompt`] to a [`Reply`], which can also be a fault.
//! - A [`Client`] keeps a native history, edits it as real agents do, and checks the lifecycle of
//!   every response. It returns a [`Turn`] or a [`Failure`].
//! - Both also speak the forms that a [`Cloud`] gives these protocols.
//! - A [`Generator`] makes seeded content and whole histories.
//! - A [`Recording`] is an exchange with a real provider, against which both ends are tested.
//!
//! The crate shares no code with the proxy, so that a mistake there is not repeated here.
//!
//! ```
//! use pleat_sim::{Client, Prompt, Protocol, Provider, Reply};
//! use serde_json::json;
//!
//! # #[tokio::main] async fn main() -> Result<(), pleat_sim::Failure> {
//! for (protocol, streamed) in Protocol::modes() {
//!     let provider = Provider::start(|prompt: &Prompt| match prompt.last_result("bash") {
//!         None => Reply::new().reasoning("Look first.").call("bash", json!({"command": "ls"})),
//!         Some(result) => Reply::say(format!("I see {}.", result.text)),
//!     });
//!     let mut client = Client::new(protocol, provider.url()).streaming(streamed).thinking();
//!
//!     assert_eq!(client.ask("What is here?").await?.call_names(), ["bash"]);
//!     assert_eq!(client.results(["a.txt"]).send().await?.text, "I see a.txt.");
//!     provider.assert_no_rejections();
//!     assert_eq!(provider.breaks(), []);
//! }
//! # Ok(()) }
//! ```

mod bedrock;
mod client;
mod cloud;
mod document;
mod generate;
mod json;
mod prefix;
mod prompt;
mod protocol;
mod provider;
mod recording;
mod reply;
mod tally;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use bedrock::sigv4::AwsKey;
pub use client::{
    Client, Failure, Habit, Incoming, Oddity, PNG, Turn, parse_odd_response, parse_response,
};
pub use cloud::Cloud;
pub use document::{PAGE_TOKENS, pdf};
pub use generate::{Generator, Size};
pub use prompt::{
    IMAGE_TOKENS, Message, Nudge, Part, Prompt, Role, ToolChoice, ToolResult, extends, ranges,
    tokens,
};
pub use protocol::{Call, Framing, Protocol, SKIP_SIGNATURE, Stop, Usage};
pub use provider::{
    CallIds, Dialect, Echo, Exchange, Objection, Options, Provider, Quirk, Rejection, ResponseBody,
    Rule, Sent, Service, Signatures, Wording,
};
pub use recording::Recording;
pub use reply::{At, Gate, LONE_SURROGATE, Reply, script};
pub use tally::Tally;

/// Longer than anything takes on a loaded machine: it only turns a hang into a message.
const PATIENCE: Duration = Duration::from_secs(120);

async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
