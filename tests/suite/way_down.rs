//! Upstreams that refuse what pleat sends, in words that it has never seen.

use pleat_sim::{Generator, Objection, Options, Prompt, Protocol, Reply, Sent};
use serde_json::{Value, json};

use crate::harness::{Pleat, Rig, obedient};

const WORDS: &str = "Zorblax forbids this (Q-7).";
const MOST_REFUSALS: usize = 6;

async fn eager() -> Pleat {
    let settings = "[context]\nmin_fold_tokens = 4000\nrecent_tokens = 1000";
    Pleat::launch().config(settings).start().await
}

fn refusing(objection: Objection) -> Options {
    Options::new().refuse(objection, 400, WORDS)
}

/// Folds what it is nudged to, with a tool or with a text command.
fn folding(prompt: &Prompt) -> Reply {
    match prompt.fresh_nudge() {
        Some(nudge) if !prompt.declares("compress") => {
            let range = |(start, end): &(String, String)| json!({"startId": start, "endId": end, "summary": "Work."});
            let ranges: Value = nudge.ranges.iter().map(range).collect();
            Reply::say(format!("<acp_compress>{ranges}</acp_compress>"))
        }
        _ => obedient(prompt),
    }
}

/// Sixty steps, each of which must bring the model's next call. Returns whether they end folded.
async fn converse(rig: &mut Rig, model: fn(&Prompt) -> Reply) -> bool {
    rig.provider.set_model(model);
    for _ in 0..60 {
        assert_eq!(rig.step().await.call_names(), ["bash"]);
    }
    let refused = rig.provider.refused();
    assert!((1..=MOST_REFUSALS).contains(&refused), "{refused} refused");
    let last = rig.provider.last_prompt();
    assert!(last.contains("output-58-begins"));
    !last.contains("output-20-begins")
}

fn working(_: &Prompt) -> Reply {
    Rig::next_step()
}

#[tokio::test]
async fn a_server_that_refuses_inserted_calls_gets_notes() {
    let pleat = eager().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::with(&pleat, mode, refusing(Objection::ForeignCalls));
        assert!(converse(&mut rig, folding).await);
        let last = rig.provider.last_prompt();
        assert!(last.contains("<acp-recap>") && last.declares("compress"));
    }
}

#[tokio::test]
async fn a_server_that_refuses_extra_tools_gets_the_text_protocol() {
    let pleat = eager().await;
    for mode in Protocol::modes() {
        let objection = Objection::tools_beyond(&["bash", "read"]);
        let mut rig = Rig::with(&pleat, mode, refusing(objection));
        assert!(converse(&mut rig, folding).await);
        assert!(!rig.provider.last_prompt().contains("automatic digest"));
    }
}

#[tokio::test]
async fn a_server_that_refuses_any_change_gets_the_clients_bytes() {
    let pleat = eager().await;
    for (mode, earlier_steps) in Protocol::modes().flat_map(|mode| [(mode, 0), (mode, 30)]) {
        let sent = Sent::new();
        let options = refusing(Objection::Changes(sent.clone()));
        let mut rig = Rig::with(&pleat, mode, options).client(|client| client.reporting_to(&sent));
        rig.client.base_url = rig.provider.url();
        rig.work(earlier_steps).await;
        rig.reconnect(&pleat);
        rig.outputs.clear();
        assert!(!converse(&mut rig, folding).await);
    }
}

#[tokio::test]
async fn a_server_that_refuses_large_requests_gets_smaller_ones() {
    let (eager, usual) = (eager().await, Pleat::start().await);
    for mode in Protocol::modes() {
        for (pleat, model, objection) in [
            (
                &usual,
                folding as fn(&Prompt) -> Reply,
                Objection::BytesOver(40_000),
            ),
            (&usual, working, Objection::TokensOver(9_000)),
            (&eager, working, Objection::BytesOver(25_000)),
        ] {
            let mut rig = Rig::with(pleat, mode, refusing(objection));
            assert!(converse(&mut rig, model).await);
            assert!(rig.provider.last_prompt().declares("compress"));
        }
    }
}

#[tokio::test]
async fn a_server_with_two_objections_is_learnt_as_quickly() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        for objection in [
            Objection::ForeignCalls,
            Objection::tools_beyond(&["bash", "read"]),
        ] {
            let options = refusing(objection).refuse(Objection::BytesOver(40_000), 400, WORDS);
            assert!(converse(&mut Rig::with(&pleat, mode, options), working).await);
        }
    }
}

#[tokio::test]
async fn one_huge_step_in_a_young_conversation_does_not_teach_a_tiny_limit() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::with(
        &pleat,
        (Protocol::Anthropic, true),
        Options::new().max_body_bytes(1_000_000),
    );
    rig.client.send().await.unwrap();
    rig.client
        .results_with_document("The report.", &pleat_sim::pdf(1, 1_000_000));
    rig.work(40).await;
    assert!(rig.provider.last_prompt().contains("output-0-begins"));
    assert_eq!(rig.provider.refused(), 1);
}

#[tokio::test]
async fn a_history_that_is_far_too_large_from_the_start_is_made_to_fit() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::with(&pleat, mode, refusing(Objection::BytesOver(60_000)));
        for number in 0..60 {
            let text = Generator::new(number).source(5000);
            rig.client.assistant(&text, &[]).user("Go on.");
        }
        rig.work(5).await;
        assert!(rig.provider.refused() <= MOST_REFUSALS);
    }
}

#[tokio::test]
async fn a_refusal_in_a_hidden_round_is_got_past_too() {
    let pleat = Pleat::start().await;
    let replays = |prompt: &Prompt| !prompt.calls_named("search_context").is_empty();
    for mode in Protocol::modes() {
        let mut rig = Rig::with(&pleat, mode, refusing(Objection::When(replays)));
        rig.work(16).await;
        rig.fold("m00002", "m00005", "Four checks.").await;
        for _ in 0..2 {
            let search = Reply::new().call("search_context", json!({"query": "output-2-begins"}));
            rig.play([search, Rig::next_step()]).await;
            assert!(rig.provider.last_prompt().contains("m00004 (in b1)"));
            rig.work(2).await;
        }
        assert_eq!(rig.provider.refused(), 2);
    }
}

#[tokio::test]
async fn a_client_with_the_most_tools_that_are_allowed_still_folds_and_others_keep_the_tools() {
    let pleat = eager().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    let few = rig.client.clone();
    rig.client
        .tools
        .extend((2..128).map(|number| format!("tool_{number}")));
    assert!(converse(&mut rig, folding).await);
    few.clone().send().await.unwrap();
    assert!(rig.provider.last_prompt().declares("compress"));
}

#[tokio::test]
async fn the_clients_own_mistake_gets_its_own_error_and_teaches_nothing() {
    const ERROR: &str = "{ \"error\": {\"message\": \"temperature is too high\"} }\n";
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(16).await;
        rig.fold("m00002", "m00005", "Four checks.").await;
        rig.work(1).await;
        let before = rig.provider.last_prompt();
        rig.provider.set_model(|_| Reply::http(422, ERROR));
        let Err(pleat_sim::Failure::Http { status, body, .. }) = rig.client.send().await else {
            panic!("it must fail");
        };
        assert_eq!((status, &*body), (422, ERROR));
        let own = rig.client.body().to_string();
        assert!(
            rig.provider
                .exchanges()
                .iter()
                .any(|exchange| exchange.prompt.body == own)
        );
        rig.work(1).await;
        assert!(rig.provider.last_prompt().extends(&before));
    }
    assert_eq!(
        pleat.json("/_pleat/api/traffic").await["refusals"],
        json!([])
    );
}

#[tokio::test]
async fn an_error_of_billing_ends_the_turn_at_once_in_any_round() {
    let pleat = Pleat::start().await;
    let broke = || {
        Reply::http(
            400,
            json!({"error": {"message": "Your credit balance is too low."}}),
        )
    };
    for (mode, hidden_rounds) in Protocol::modes().flat_map(|mode| [(mode, 0), (mode, 9)]) {
        let mut rig = Rig::new(&pleat, mode);
        let rounds = (0..hidden_rounds).map(|_| Reply::new().call("acp_status", "{}"));
        rig.provider.play(rounds.chain([broke()]));
        let failure = rig.client.send().await.unwrap_err();
        assert!(failure.to_string().contains("credit balance"), "{failure}");
        assert_eq!(rig.provider.requests(), hidden_rounds + 1);
    }
}

#[tokio::test]
async fn a_server_that_answers_500_to_pleats_tools_is_got_past_when_the_client_retries() {
    let pleat = Pleat::start().await;
    let options = Options::new().refuse(Objection::tools_beyond(&["bash", "read"]), 500, WORDS);
    let mut rig = Rig::with(&pleat, (Protocol::Chat, true), options);
    for _ in 0..2 {
        assert_eq!(rig.client.send().await.unwrap_err().status(), Some(500));
    }
    rig.work(5).await;
    assert_eq!(rig.provider.refused(), 3);
}

#[tokio::test]
async fn a_lost_connection_after_server_errors_is_not_taken_for_a_refusal() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    let lost = Rig::next_step().drop_connection(pleat_sim::At::Headers);
    for failure in [Reply::error(500), Reply::error(500), lost] {
        rig.provider.play([failure, Rig::next_step()]);
        rig.client.send().await.unwrap_err();
    }
    rig.work(1).await;
    assert!(rig.provider.last_prompt().declares("compress"));
}

#[tokio::test]
async fn each_body_has_an_idempotency_key_of_its_own() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig =
            Rig::new(&pleat, mode).client(|client| client.header("idempotency-key", "once"));
        let status = || Reply::new().call("acp_status", "{}");
        rig.play([status(), status(), Rig::next_step()]).await;
        assert_eq!(
            rig.provider.prompts()[0].header("idempotency-key"),
            Some("once")
        );
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn a_lesson_is_told_once_without_the_conversation_and_outlasts_a_restart_but_not_for_ever() {
    let mut pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    rig.client.history.clear();
    rig.client
        .user("The launch password is MarziPan Überfall-4471 at 10.77.88.99.");
    rig.provider
        .set_model(|prompt| match prompt.declares("compress") {
            true => {
                let message = format!(
                    "Zorblax: too many tools for {:?}",
                    prompt.texts(pleat_sim::Role::User).concat().to_lowercase()
                );
                Reply::http(400, json!({"error": {"message": message}}))
            }
            false => Rig::next_step(),
        });
    rig.step().await;
    rig.step().await;
    let log = pleat.settled_log().await;
    assert_eq!(log.matches("refused a request").count(), 1, "{log}");
    let doctor = pleat.launch.command().arg("doctor").output().unwrap();
    let traffic = pleat.json("/_pleat/api/traffic").await.to_string();
    for told in [log, String::from_utf8(doctor.stdout).unwrap(), traffic] {
        for fact in [
            "text commands",
            "Zorblax: too many tools",
            "2 tools and 5 of pleat's; user",
        ] {
            assert!(told.contains(fact), "no {fact:?} in {told}");
        }
        for word in ["launch password", "marzipan", "berfall", "4471 ", "77.88"] {
            assert!(!told.contains(word), "{word:?} in {told}");
        }
    }

    let file = pleat.launch.data_dir().join("lessons.json");
    let stored: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let long_ago = json!(stored[0]["time"].as_u64().unwrap() - 300_000);
    let upgraded = ("versions", json!("pleat 0.0.1"), 2);
    for (key, value, requests) in [("status", json!(400), 1), ("time", long_ago, 2), upgraded] {
        let mut changed = stored.clone();
        changed[0][key] = value;
        std::fs::write(&file, changed.to_string()).unwrap();
        pleat.restart().await;
        rig.reconnect(&pleat);
        let before = rig.provider.requests();
        rig.step().await;
        assert_eq!(rig.provider.requests() - before, requests, "{key}");
    }
}
