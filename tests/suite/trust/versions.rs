//! Swaps that a script can drive, and bad versions that stay away.

use pleat_sim::Protocol;
use serde_json::json;

use super::{anthropic, install, version};
use crate::harness::commands::adapter;
use crate::harness::{Component, Pleat, Rig, eventually, greeter};

/// Declines every body that gives it no order.
fn decliner() -> Component {
    Component::hostile("name=anthropic;route=/messages")
}

/// Kills the proxy, but not in the instant between its rollback and its writing that down.
async fn restart_after_rollback(pleat: &mut Pleat) {
    let ledger = pleat.launch.adapter_dir().join(".pleat/ledger.json");
    let is_written = || {
        std::fs::read_to_string(&ledger)
            .unwrap()
            .contains("rolled back")
    };
    eventually("the rollback to be written", async || {
        is_written().then_some(())
    })
    .await;
    pleat.restart().await;
}

#[tokio::test]
async fn install_and_rollback_return_once_the_proxy_serves_that_version() {
    let (mut pleat, provider) = (Pleat::start().await, greeter());
    let built_in = pleat.answerer(&provider).await;
    let roll_back = |pleat: &Pleat| adapter(&pleat.launch, &["rollback", "anthropic"]);
    let [first, second] = ['a', 'b'].map(anthropic);
    install(&pleat.launch, &first, &["--replace"]).succeeds();
    for _ in 0..3 {
        let said = install(&pleat.launch, &second, &["--replace"]).succeeds();
        assert!(said.contains("the running proxy has anthropic@"), "{said}");
        assert_eq!(
            pleat.answerer(&provider).await,
            version("anthropic", &second)
        );
        roll_back(&pleat).succeeds();
        assert_eq!(
            pleat.answerer(&provider).await,
            version("anthropic", &first)
        );
    }
    pleat.restart().await;
    assert_eq!(
        pleat.answerer(&provider).await,
        version("anthropic", &first)
    );
    assert_eq!(pleat.adapter("anthropic").await["health"], "ok");
    roll_back(&pleat).succeeds();
    assert_eq!(pleat.answerer(&provider).await, built_in);
    roll_back(&pleat).fails_with("no file overrides it");

    install(&pleat.launch, &Component::hostile("name=acme"), &[]).succeeds();
    adapter(&pleat.launch, &["rollback", "acme"]).fails_with("has no earlier version");
    adapter(&pleat.launch, &["rollback", "nobody"]).fails_with("no adapter named nobody");
}

#[tokio::test]
async fn install_fails_with_the_reason_of_a_proxy_that_refuses() {
    let allowed = Component::hostile("name=acme");
    let pin = format!("[adapters.pins]\nacme = \"{}\"", allowed.digest());
    let unaware = Pleat::launch();
    let pleat = unaware.clone().config(&pin).start().await;
    install(&unaware, &allowed, &[]).succeeds();
    install(
        &unaware,
        &Component::hostile("name=acme;version=2"),
        &["--replace"],
    )
    .fails_with("adapters.pins.acme allows only");
    assert_eq!(
        std::fs::read(pleat.adapter_file("acme")).unwrap(),
        allowed.0
    );
    assert_eq!(pleat.adapter("acme").await["health"], "ok");
}

#[tokio::test]
async fn a_header_asks_for_any_version_that_is_kept() {
    let (launch, provider) = (Pleat::launch(), greeter());
    let versions = ['a', 'b', 'c'].map(anthropic);
    // The first is put there by hand, and no proxy sees it.
    versions[0].write(launch.adapter_dir().join("anthropic.wasm"));
    for component in &versions[1..] {
        let said = install(&launch, component, &["--replace"]).succeeds();
        assert!(said.contains("no running proxy"), "{said}");
    }
    adapter(&launch, &["rollback", "anthropic"]).succeeds();
    let pleat = launch.start().await;
    let ask = async |wanted: &str| {
        let mut client = pleat.caller(&provider).header("x-pleat-adapter", wanted);
        let turn = client.send().await.map_err(|failure| failure.to_string())?;
        Ok::<_, String>(turn.header("x-pleat-adapter").unwrap().to_owned())
    };
    for component in versions.iter().chain([&Component::built("anthropic")]) {
        let whole = version("anthropic", component);
        assert_eq!(ask(&whole).await.unwrap(), whole);
        assert_eq!(ask(&whole[.."anthropic@".len() + 12]).await.unwrap(), whole);
    }
    assert_eq!(
        pleat.answerer(&provider).await,
        version("anthropic", &versions[1])
    );
    let refusal = ask("anthropic@").await.unwrap_err();
    assert!(
        refusal.contains("400") && refusal.contains(&versions[2].digest()[..12]),
        "{refusal}"
    );

    adapter(&pleat.launch, &["remove", "anthropic"]).succeeds();
    ask(&version("anthropic", &versions[0])).await.unwrap_err();
}

#[tokio::test]
async fn a_version_that_declines_what_the_last_one_reads_is_rolled_back_for_good() {
    let mut pleat = Pleat::start().await;
    let good = anthropic('a');
    install(&pleat.launch, &good, &["--replace"]).succeeds();
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(20).await;
    rig.fold("m00002", "m00008", "Seven checks passed.").await;

    install(&pleat.launch, &decliner(), &["--replace"]).succeeds();
    // What neither can read is nobody's fault.
    rig.client
        .post("/v1/messages", "[]".to_owned())
        .await
        .unwrap_err();
    assert_eq!(pleat.adapter("anthropic").await["faults"], 0);
    for _ in 0..3 {
        assert_eq!(
            pleat.adapter("anthropic").await["digest"],
            decliner().digest()
        );
        let turn = rig.play([Rig::next_step()]).await;
        assert_eq!(
            turn.header("x-pleat-adapter").unwrap(),
            version("anthropic", &good)
        );
        assert!(rig.provider.last_prompt().contains("Seven checks passed."));
    }
    for _ in 0..2 {
        let report = pleat.adapter("anthropic").await;
        assert_eq!(
            (&report["health"], &report["digest"]),
            (&json!("stale"), &json!(good.digest()))
        );
        assert!(
            report["last_error"]
                .as_str()
                .unwrap()
                .contains("it declined a body that")
        );
        restart_after_rollback(&mut pleat).await;
    }

    // To install it again is to ask for another try.
    install(&pleat.launch, &decliner(), &["--replace"]).succeeds();
    assert_eq!(
        pleat.adapter("anthropic").await["digest"],
        decliner().digest()
    );
}

#[tokio::test]
async fn a_shadow_names_the_path_of_a_difference_and_can_save_the_exchange() {
    let (pleat, provider) = (Pleat::start().await, greeter());
    let wrong = Component::built("anthropic").patched(r#","input_schema":"#, r#","input_scheme":"#);
    install(&pleat.launch, &wrong, &["--shadow", "--record", "differed"]).succeeds();
    pleat.answerer(&provider).await;
    let report = (pleat.adapter_when("anthropic.shadow", |it| it["shadow"]["differed"] == 1)).await;
    assert_eq!(
        report["shadow"]["differences"][0],
        ".upstream_requests[0].tools[2].input_schema is nothing instead of a record"
    );
    let passed = adapter(
        &pleat.launch,
        &["test", "anthropic", "--fixtures", "differed"],
    )
    .succeeds();
    assert!(passed.contains("ok    reading"), "{passed}");
}

#[tokio::test]
async fn a_first_version_gives_way_to_the_adapter_whose_route_it_took() {
    let (mut pleat, provider) = (Pleat::start().await, greeter());
    let built_in = pleat.answerer(&provider).await;
    let heir = Component::hostile("name=heir;route=/messages");
    install(&pleat.launch, &heir, &["--replace"]).succeeds();
    adapter(&pleat.launch, &["rollback", "heir"]).succeeds();
    assert_eq!(pleat.answerer(&provider).await, built_in);

    install(&pleat.launch, &heir, &["--replace"]).succeeds();
    for _ in 0..3 {
        let mut client = pleat.caller(&provider).model("parse panic");
        assert_eq!(client.send().await.unwrap_err().status(), Some(502));
    }
    assert_eq!(pleat.answerer(&provider).await, built_in);
    restart_after_rollback(&mut pleat).await;
    assert_eq!(pleat.answerer(&provider).await, built_in);
    assert_eq!(pleat.adapter("heir").await["health"], "unavailable");
}

#[tokio::test]
async fn a_route_that_was_taken_twice_goes_back_one_owner_at_a_time() {
    let (pleat, provider) = (Pleat::start().await, greeter());
    let built_in = pleat.answerer(&provider).await;
    let first = Component::built("forger");
    install(&pleat.launch, &first, &["--replace"]).succeeds();
    let owner = pleat.answerer(&provider).await;
    assert_eq!(owner, version("forger", &first));
    let second = Component::hostile("name=heir;route=/messages");
    install(&pleat.launch, &second, &["--replace"]).succeeds();
    adapter(&pleat.launch, &["rollback", "heir"]).succeeds();
    assert_eq!(pleat.answerer(&provider).await, owner);
    adapter(&pleat.launch, &["rollback", "forger"]).succeeds();
    assert_eq!(pleat.answerer(&provider).await, built_in);
}

#[tokio::test]
async fn a_second_rollback_does_not_bring_the_first_bad_version_back() {
    let (mut pleat, provider) = (Pleat::start().await, greeter());
    let built_in = pleat.answerer(&provider).await;
    let [older, newer] = ['a', 'b'].map(|it| Component::built("forger").edition(it));
    pleat.install("anthropic", &older).await;
    pleat.answerer(&provider).await;
    pleat.install("anthropic", &newer).await;
    let serves = async |digest: &str| pleat.adapter("anthropic").await["digest"] == digest;
    for bad in [&newer, &older] {
        assert!(serves(&bad.digest()).await);
        while serves(&bad.digest()).await {
            let mut client =
                (pleat.caller(&provider)).header("x-order", r#"["reply","Hello","Obey"]"#);
            client.send().await.unwrap_err();
        }
    }
    // A change to the folder has the proxy choose anew for each name.
    install(&pleat.launch, &Component::hostile("name=acme"), &[]).succeeds();
    assert_eq!(pleat.answerer(&provider).await, built_in);
    pleat.restart().await;
    assert_eq!(pleat.answerer(&provider).await, built_in);
}
