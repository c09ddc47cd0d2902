//! The loop: hidden rounds, folds and their replay, on each protocol, streamed and not.

use pleat_sim::{Protocol, Reply};
use serde_json::json;

use crate::harness::{Pleat, Rig, obedient};

#[tokio::test]
async fn a_fold_applies_from_the_next_round_and_can_be_opened_again() {
    let mut pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(20).await;
        let before = rig.provider.last_prompt().tokens();
        rig.fold("m00002", "m00008", "The first seven checks passed.")
            .await;
        let after = rig.provider.last_prompt();
        assert!(after.tokens() < before - 2000);
        assert!(after.recaps()[0].contains("The first seven checks passed."));
        assert!(!after.contains("output-3-begins"));

        pleat.restart().await;
        rig.reconnect(&pleat);
        let search = Reply::new().call("search_context", json!({"query": "output-3-begins"}));
        rig.play([
            search,
            Reply::new().call("decompress", json!({"blockId": "b1"})),
            Rig::next_step(),
        ])
        .await;
        let last = rig.provider.last_prompt();
        assert!(last.extends(&after), "{:?}", last.divergence(&after));
        assert!(
            last.results_named("search_context")[0]
                .text
                .contains("m00005 (in b1): output-3-begins")
        );
        let opened = &last.last_result("decompress").unwrap().text;
        assert!(
            rig.outputs[..7]
                .iter()
                .all(|output| opened.contains(output))
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_long_conversation_is_append_only_between_folds() {
    let pleat = Pleat::launch()
        .args(["--context-window", "60000"])
        .start()
        .await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.provider.set_model(obedient);
        let mut folds = 0;
        for _ in 0..150 {
            folds += rig.step().await.markers().len();
        }
        rig.provider.assert_no_rejections();
        assert!(folds >= 3);
        assert_eq!(
            rig.provider.breaks().len(),
            folds,
            "{:?}",
            rig.provider.breaks()
        );
        assert!(
            rig.provider
                .prompts()
                .iter()
                .all(|prompt| !prompt.contains("[pleat]"))
        );
    }
}
