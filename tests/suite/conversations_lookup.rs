//! Finding a conversation: in the list, by its words, and by the agent's own id.

use pleat_sim::{Client, Protocol};
use serde_json::{Value, json};

use crate::controls::order;
use crate::harness::{Pleat, Rig};

const SESSION: &str = "7d1f0c52-93ab-4e0d-8c55-2f6b1a9e4c10";

/// Claude Code's conversation with a fold and then a fork, and a later one of another client's.
async fn three(pleat: &Pleat) {
    let mut rig = Rig::new(pleat, (Protocol::Anthropic, true)).client(|client| {
        client
            .header("user-agent", "claude-cli/2.1.358 (external, cli)")
            .header("x-claude-code-session-id", SESSION)
            .system("# Environment\n - Primary working directory: /srv/billing\n - Platform: linux")
    });
    rig.work(16).await;
    rig.fold("m00002", "m00006", "Five checks passed.").await;
    let mut fork = rig.client.clone();
    rig.work(1).await;
    fork.user("Try the zorblax way.");
    fork.send().await.unwrap();
    let mut other = Client::new(Protocol::Chat, pleat.to(&rig.provider.url()));
    other.user("What is a zorblax?\u{1b}[2J");
    other.send().await.unwrap();
}

#[tokio::test]
async fn the_list_names_the_agent_and_the_project_and_keeps_forks_under_their_conversation() {
    let pleat = Pleat::start().await;
    three(&pleat).await;
    let list = order(&pleat, "list", "").await;
    let lines: Vec<&str> = list.lines().collect();
    assert!(lines[1].contains("What is a zorblax?"), "{list}");
    assert!(lines[2].ends_with("Fix the build."), "{list}");
    assert!(lines[3].ends_with(&format!("fork of {}", &lines[2][..8])));
    for line in &lines[2..4] {
        let words: Vec<&str> = line.split_whitespace().collect();
        assert_eq!(words[3..5], ["claude", "billing"]);
    }
    let found = pleat.json("/_pleat/api/conversations?q=billing").await;
    assert_eq!(found["total"], 2);
    assert_eq!(found["conversations"][0]["project"], "/srv/billing");
}

#[tokio::test]
async fn pi_is_known_with_its_folder_and_its_id() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true)).client(|client| {
        client
            .header("user-agent", "pi/1.11.0 (linux; node/v22.22.3; x64)")
            .header("session-id", SESSION)
            .system("<cwd>\n/srv/billing\n</cwd>")
    });
    rig.work(1).await;
    let list = order(&pleat, "list", "").await;
    let words = Vec::from_iter(list.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(words[3..5], ["pi", "billing"]);
    order(&pleat, &format!("show {SESSION}"), "").await;
}

#[tokio::test]
async fn last_and_the_agents_own_id_name_a_conversation() {
    let pleat = Pleat::start().await;
    three(&pleat).await;
    assert!(order(&pleat, "show last", "").await.contains("What is a"));
    let shown = order(&pleat, &format!("export {SESSION}"), "").await;
    assert!(shown.contains("Try the zorblax way."));
    let url = format!("/_pleat/api/conversations/{}", SESSION.replace('-', "%2D"));
    let overview = pleat.json(&url).await;
    assert!(overview["forked_from"].is_string());

    let listing = pleat.json("/_pleat/api/conversations?q=billing").await;
    let sum = |key| -> f64 {
        let both = listing["conversations"].as_array().unwrap().iter();
        both.map(|it| it["totals"][key].as_f64().unwrap()).sum()
    };
    let saving = pleat_engine::bill::Saving {
        cost: sum("cost"),
        baseline_cost: sum("baseline_cost"),
        ..Default::default()
    };
    let last = overview["requests"].as_array().unwrap().last().unwrap();
    let size = pleat_engine::tokens::rounded_sum(last["context_tokens"].as_u64().unwrap());
    let status = async |id| {
        order(
            &pleat,
            "status-line",
            &json!({"session_id": id}).to_string(),
        )
        .await
    };
    let line = status(SESSION).await;
    let expected = format!(
        "pleat: {size} tokens · 1 active fold · {} (",
        saving.share()
    );
    assert!(line.starts_with(&expected), "{line}");
    assert_eq!(status("a-new-session").await, "pleat: no requests yet\n");

    let deleted = order(&pleat, &format!("delete {SESSION}"), "").await;
    assert_eq!(deleted.lines().count(), 2, "{deleted}");
    assert_eq!(pleat.json("/_pleat/api/conversations").await["total"], 1);
}

#[tokio::test]
async fn search_looks_through_every_conversation_and_finds_each_step_once() {
    let pleat = Pleat::start().await;
    three(&pleat).await;
    let search = async |words: &str| -> Value {
        serde_json::from_str(&order(&pleat, &format!("search --json {words}"), "").await).unwrap()
    };
    let found = &search("output-2-begins").await["found"];
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["hits"][0]["target"], "m00004");
    assert_eq!(found[0]["hits"][0]["block"], "b1");
    assert_eq!(search("zorblax").await["found"][1]["total"], 1);
    assert_eq!(search("zorblax --limit 1").await["not_searched"], 2);
    assert_eq!(search("zorblax begins").await["found"], json!([]));
    assert_eq!(search("zorblax --tenant other").await["found"], json!([]));

    let printed = order(&pleat, "search zorblax", "").await;
    assert!(printed.contains("claude  /srv/billing  Fix the build."));
    assert!(printed.contains("Try the zorblax way.") && !printed.contains('\u{1b}'));
    assert!(
        order(&pleat, "search begins", "")
            .await
            .contains("and 14 more")
    );
}
