//! Settings, commands and addresses as people first try them.

use hyper::Request;
use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::json;

use super::run;
use crate::harness::{Pleat, Rig};

#[tokio::test]
async fn a_star_stands_anywhere_in_a_models_pattern() {
    let settings = "models.'*opus*'.prompt = 'First.'\nmodels.'gpt-*-mini'.prompt = 'Second.'";
    let pleat = Pleat::launch().config(settings).start().await;
    let provider = Provider::start(|_| Reply::say("Hello."));
    for (model, expected) in [
        ("claude-opus-5-6", [true, false]),
        ("gpt-5.4-mini", [false, true]),
        ("gpt-5.4-mini-tts", [false, false]),
        ("gpt-mini", [false, false]),
    ] {
        let mut client = Client::new(Protocol::Chat, pleat.to(&provider.url())).model(model);
        client.ask("Hi.").await.unwrap();
        let system = provider.last_prompt().system_text();
        assert_eq!(
            ["First.", "Second."].map(|it| system.contains(it)),
            expected,
            "{model}"
        );
    }
}

#[tokio::test]
async fn sizes_may_have_a_unit_and_a_tools_name_any_spelling() {
    let settings = "context = { min_fold_tokens = '100k', recent_tokens = '0.5K', protected_tools = ['B_ash'] }";
    let launch = Pleat::launch()
        .config(settings)
        .args(["--context-window", "0.123m"]);
    let pleat = launch.start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    rig.work(8).await;
    let fold = Reply::new().compress("m00002", "m00004", "Three checks.");
    rig.play([fold, Rig::next_step()]).await;
    assert!(rig.provider.last_prompt().contains("output-1-begins"));
    rig.play([Reply::new().call("acp_status", json!({})), Rig::next_step()])
        .await;
    let prompt = rig.provider.last_prompt();
    assert!(
        prompt.contains("123k"),
        "{:?}",
        prompt.last_result("acp_status")
    );
}

#[test]
fn a_word_that_belongs_after_a_command_leads_to_it() {
    for (word, tips) in [
        ("claude", &["pleat run claude"][..]),
        ("unfold", &["pleat conversations unfold"]),
        ("list", &["pleat adapter list", "pleat conversations list"]),
    ] {
        let (_, said) = run(&Pleat::launch(), &[word]);
        assert!(tips.iter().all(|tip| said.contains(tip)), "{said}");
        assert_eq!(said.matches("tip:").count(), tips.len(), "{said}");
    }
}

#[test]
fn a_misspelt_log_level_is_refused() {
    let launch = Pleat::launch().env("PLEAT_LOG", "degub");
    let (output, said) = run(&launch, &["completions", "bash"]);
    assert!(!output.status.success() && said.contains("PLEAT_LOG must be"));
}

#[tokio::test]
async fn a_browser_at_the_root_is_led_to_the_dashboard() {
    let pleat = Pleat::start().await;
    let request = Request::get("/")
        .header("accept", "text/html,*/*")
        .header("sec-fetch-site", "none")
        .header("sec-fetch-mode", "navigate");
    let response = pleat.send(request.body("").unwrap()).await;
    assert_eq!(response.headers()["location"], "_pleat/");
    assert_eq!(pleat.get("/").await.status(), 400);
}
