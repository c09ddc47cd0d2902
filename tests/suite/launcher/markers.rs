//! Who sees `[pleat]` lines. The agents here have pipes for a terminal, so each run is headless.

use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::json;

use crate::harness::Rig;

/// Whether a reply that goes on with the work holds a marker, and whether one that ends the turn does.
pub async fn marked(entrance: &str) -> [bool; 2] {
    let provider = Provider::start(|_| Reply::error(500));
    let mut client = Client::new(
        Protocol::Anthropic,
        format!("{entrance}/{}", provider.url()),
    );
    let status = || Reply::new().call("acp_status", json!({}));
    provider.play([status(), Rig::next_step(), status(), Reply::say("Done.")]);
    let working = client.ask("Fix the build.").await.unwrap();
    let answer = client.results(["Built."]).send().await.unwrap();
    [working, answer].map(|turn| !turn.markers().is_empty())
}
