//! Who sees `[pleat]` lines. The agents here have pipes for a terminal, so each run is headless.

use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::json;

use super::Machine;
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

#[tokio::test]
async fn each_run_on_a_shared_proxy_has_its_own_markers() {
    let machine = Machine::new();
    let starter = machine
        .env("PLEAT_MARKERS", "always")
        .run(&["claude"])
        .await;
    let headless = machine.run(&["claude"]).await;
    let explicit = machine.run(&["--markers", "always", "claude"]).await;
    assert_eq!(headless.proxy_address(), starter.proxy_address());
    assert_eq!(marked(starter.entrance()).await, [true, true]);
    assert_eq!(marked(headless.entrance()).await, [false, false]);
    assert_eq!(marked(explicit.entrance()).await, [true, true]);
    let no_run = format!("http://{}", starter.proxy_address());
    assert_eq!(marked(&no_run).await, [true, false]);
}

#[tokio::test]
async fn a_run_that_chooses_nothing_follows_the_proxy() {
    let machine = Machine::new();
    let served = Machine::new().0.config("markers = 'always'");
    let pleat = served
        .env("PLEAT_DATA_DIR", machine.0.data_dir())
        .start()
        .await;
    let machine = machine.env("PLEAT_LISTEN", &pleat.url);
    let silent = machine.env("PLEAT_MARKERS", "never").run(&["claude"]).await;
    assert_eq!(marked(silent.entrance()).await, [false, false]);
    let plain = machine.run(&["claude"]).await;
    assert_eq!(marked(plain.entrance()).await, [true, true]);
}
