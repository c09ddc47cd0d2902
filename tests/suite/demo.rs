//! The demo's script, played against this build.

#[path = "../demo/play/mod.rs"]
mod play;

use std::time::Duration;

#[tokio::test]
async fn the_demo_folds_in_two_tiers_across_a_swap_and_saves_money() {
    let stage = play::Stage::start(crate::harness::program().as_ref())
        .await
        .unwrap();
    stage.play(Duration::ZERO).await.unwrap();

    let listing = stage.api("conversations").await.unwrap();
    assert_eq!(listing["total"], 3);
    let long = &listing["conversations"][0];
    assert_eq!(long["totals"]["folds"], 7);
    assert!(long["totals"]["dollars_saved"].as_f64().unwrap() > 0.0);
    let id = long["id"].as_str().unwrap();
    let overview = stage.api(&format!("conversations/{id}")).await.unwrap();
    let blocks = overview["blocks"].as_array().unwrap();
    assert!(blocks.iter().any(|block| block["tier"] == 2));
}
