//! `[context]`, `[upstreams]` and `[models]`, and how they merge.

use pleat_sim::{Call, Protocol, Reply};
use serde_json::json;

use super::{ANY, add_steps, answer, assert_says, begun, compress, range};
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn settings_merge_field_by_field_from_global_to_upstream_to_model() {
    let mut pleat = Pleat::start().await;
    let [mut plain, mut hosted] = [(); 2].map(|()| begun(&pleat, ANY, 12));
    let config = format!(
        "[context]\nwindow = 50000\nprompt = 'Global words.'\nnudge = 'Fold, please.'\nmin_fold_tokens = 1000\n\
         [upstreams.'{}']\nwindow = 60000\nprompt = 'Upstream words.'\n\
         [models.'claude-haiku-*']\nwindow = 70000\n\
         [models.'claude-haiku-4-5']\nrecent_tokens = 0\n",
        hosted.provider.url()
    );
    pleat.launch = pleat.launch.clone().config(&config);
    pleat.restart().await;

    let check = async |rig: &mut Rig, model: &str, window: &str, words: &str, recent: &str| {
        rig.reconnect(&pleat);
        rig.client.model = model.into();
        let status = answer(rig, "acp_status", json!({})).await;
        assert_says(&status, window);
        assert_says(&status, recent);
        let prompt = rig.provider.last_prompt();
        assert_eq!(prompt.occurrences(words), 1);
        assert_says(&prompt.nudge().unwrap().text, "Fold, please.");
    };
    check(
        &mut plain,
        "claude-opus-4-5",
        "of 50k",
        "Global words.",
        "recent steps 4.",
    )
    .await;
    check(
        &mut hosted,
        "claude-opus-4-5",
        "of 60k",
        "Upstream words.",
        "recent steps 5.",
    )
    .await;
    check(
        &mut hosted,
        "claude-haiku-4-5",
        "of 70k",
        "Upstream words.",
        "m00002..m00013",
    )
    .await;
}

#[tokio::test]
async fn protected_tools_can_be_named() {
    let pleat = Pleat::launch()
        .config("[context]\nprotected_tools = ['plan']")
        .start()
        .await;
    let mut rig = begun(&pleat, ANY, 2);
    for tool in ["plan", "skill"] {
        rig.client
            .assistant("", &[Call::new(tool, "{}").with_id(tool)])
            .results([format!("The {tool} says so.")]);
    }
    add_steps(&mut rig, 14, 2000);
    compress(&mut rig, "m00002", "m00007", "Done.").await;
    let prompt = rig.provider.last_prompt();
    assert!(prompt.contains("The plan says so.") && !prompt.contains("The skill says so."));
}

#[tokio::test]
async fn the_text_protocol_can_be_forced_or_forbidden() {
    let config = "[models.forced]\ntext_protocol = true\n[models.forbidden]\ntext_protocol = false\nwindow = 8000";
    let pleat = Pleat::launch().config(config).start().await;
    for protocol in Protocol::ALL {
        let mut rig = begun(&pleat, (protocol, true), 16);
        rig.client.model = "forced".into();
        let command = format!(
            "<acp_compress>{}</acp_compress>",
            range("m2", "m4", "Done.")
        );
        assert_says(
            &rig.play([Reply::say(command), Rig::next_step()]).await.text,
            "[pleat] folded",
        );
        rig.work(1).await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.tools == ["bash", "read"] && !prompt.contains("output-0-begins"));
        rig.provider.assert_no_rejections();
    }

    let mut rig = begun(&pleat, ANY, 0);
    rig.client = rig.client.clone().tools(&[]).model("forbidden");
    for _ in 0..20 {
        rig.client
            .assistant(&"An answer. ".repeat(200), &[])
            .user("And?");
    }
    let sent = rig.client.body().to_string();
    rig.play([Reply::say("Yes.")]).await;
    assert_eq!(rig.provider.last_prompt().body, sent);
}
