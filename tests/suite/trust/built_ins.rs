//! Built-ins cost nothing until they are used.

use serde_json::Value;

use crate::harness::commands::adapter;
use crate::harness::{Pleat, eventually, greeter};

async fn all(pleat: &Pleat) -> Vec<Value> {
    let report = pleat.json("/_pleat/api/adapters").await;
    report["adapters"].as_array().unwrap().clone()
}

async fn loaded(pleat: &Pleat) -> Vec<Value> {
    let mut adapters = all(pleat).await;
    adapters.retain(|adapter| adapter["loaded_versions"] != 0);
    adapters.iter().map(|it| it["name"].clone()).collect()
}

#[tokio::test]
async fn a_built_in_is_loaded_on_its_first_use_and_at_each_start_from_then_on() {
    let (mut pleat, provider) = (Pleat::start().await, greeter());
    assert!(loaded(&pleat).await.is_empty());
    assert!(pleat.answerer(&provider).await.starts_with("anthropic@"));
    assert_eq!(loaded(&pleat).await, ["anthropic"]);

    let note = pleat.launch.adapter_dir().join(".pleat/in-use/anthropic");
    eventually("the use to be noted", async || note.exists().then_some(())).await;
    pleat.restart().await;
    assert_eq!(loaded(&pleat).await, ["anthropic"]);
}

#[tokio::test]
async fn what_is_known_of_a_built_in_before_it_is_loaded_is_what_it_says_itself() {
    let pleat = Pleat::start().await;
    let built_ins = all(&pleat).await;
    assert!(built_ins.len() >= 4);
    for known in built_ins {
        let name = known["name"].as_str().unwrap();
        let said = adapter(&pleat.launch, &["inspect", name, "--json"]).json();
        for fact in ["name", "version", "protocol", "digest", "routes"] {
            assert_eq!(
                known[fact], said[fact],
                "{fact} of {name}, in registry/built_in.rs"
            );
        }
    }
}
