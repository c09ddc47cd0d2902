//! Saving the settings file under a running proxy.

use hyper::Request;
use pleat_sim::{At, Client, Gate, Protocol, Provider, Reply};
use serde_json::json;

use crate::harness::{Pleat, eventually};

const ADA: &str = "token-of-ada-0123456789";
const BOB: &str = "token-of-bob-0123456789";

async fn is_let_in(pleat: &Pleat, token: &str) -> bool {
    let request = Request::get("/_pleat/api/status").header("x-pleat-token", token);
    pleat.send(request.body("").unwrap()).await.status() == 200
}

#[tokio::test]
async fn a_token_comes_and_goes_and_a_reply_in_flight_ends_well() {
    let launch = Pleat::launch().config(&format!("access.tokens.ada = '{ADA}'"));
    let pleat = launch.clone().start().await;
    let (gate, provider) = (Gate::new(), Provider::start(|_| Reply::say("Hello.")));
    provider.play([Reply::say("Hello.").hold(At::Ending, &gate)]);
    let mut ada =
        Client::new(Protocol::Chat, pleat.to(&provider.url())).header("x-pleat-token", ADA);
    ada.user("Hi.");
    let stream = ada.start().await.unwrap();
    assert!(!is_let_in(&pleat, BOB).await);

    launch.write("config.toml", &format!("access.tokens.bob = '{BOB}'"));
    eventually("the new token", async || {
        is_let_in(&pleat, BOB).await.then_some(())
    })
    .await;
    gate.release();
    assert_eq!(stream.finish().await.unwrap().text, "Hello.");
    assert_eq!(ada.ask("More.").await.unwrap_err().status(), Some(401));
}

#[tokio::test]
async fn a_bad_empty_or_missing_file_keeps_the_last_good_settings() {
    let launch = Pleat::launch().config(&format!("access.tokens.ada = '{ADA}'"));
    let pleat = launch.clone().start().await;
    let unquoted = format!("\naccess.tokens.bob = {BOB}");
    for (text, why) in [
        (Some(unquoted.as_str()), "config.toml:2:"),
        (Some(""), "no access tokens"),
        (None, "cannot read the settings"),
    ] {
        match text {
            Some(text) => drop(launch.write("config.toml", text)),
            None => std::fs::remove_file(launch.home().join("config.toml")).unwrap(),
        }
        pleat.wait_for_log(why).await;
        assert!(is_let_in(&pleat, ADA).await && !is_let_in(&pleat, "").await);
    }
    launch.write("config.toml", &format!("access.tokens.bob = '{BOB}'"));
    eventually("the mended file", async || {
        is_let_in(&pleat, BOB).await.then_some(())
    })
    .await;
    let log = pleat.log();
    assert_eq!(
        log.matches("the last good settings stay").count(),
        3,
        "{log}"
    );
    assert!(!log.contains(BOB));
}

#[tokio::test]
async fn a_new_file_applies_and_says_what_needs_a_restart() {
    let launch = Pleat::launch();
    let launch = launch.clone().env("XDG_CONFIG_HOME", launch.home());
    let folder = if cfg!(target_os = "macos") {
        "Library/Application Support/"
    } else {
        ""
    };
    let save = |text: &str| launch.write(&format!("{folder}pleat/config.toml"), text);
    let (pleat, provider) = (
        launch.clone().start().await,
        Provider::start(|_| Reply::say("Hello.")),
    );
    let live = format!(
        "upstream = '{}'\ncontext.prompt = 'Fold like a tailor.'",
        provider.url()
    );

    save(&format!("{live}\nadapters.memory_mb = 64"));
    pleat
        .wait_for_log("`adapters` applies only after the proxy restarts")
        .await;
    Client::new(Protocol::Anthropic, &pleat.url)
        .ask("Hi.")
        .await
        .unwrap();
    assert!(
        provider
            .last_prompt()
            .system_text()
            .contains("Fold like a tailor.")
    );
    let unapplied = async || pleat.json("/_pleat/api/status").await["settings"].take();
    assert_eq!(
        unapplied().await,
        json!({"refused": null, "needs_restart": ["adapters"]})
    );

    save(&live);
    let is_level = async || unapplied().await["needs_restart"] == json!([]);
    eventually("nothing to be left", async || {
        is_level().await.then_some(())
    })
    .await;
}
