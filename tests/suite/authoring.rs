//! `pleat adapter`, the conformance kit and recording. `.ci/authoring` covers what needs a compiler.

use std::fs;
use std::path::{Path, PathBuf};

use pleat_sim::{Client, Protocol, Reply};
use serde_json::{Value, json};

use crate::harness::commands::{Ran, adapter};
use crate::harness::{Component, Launch, Pleat, Rig, eventually, greeter, in_repository};

fn kit(launch: &Launch, component: &str, fixtures: &Path) -> Ran {
    adapter(
        launch,
        &["test", component, "--fixtures", fixtures.to_str().unwrap()],
    )
}

fn built_in_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Anthropic => "anthropic",
        Protocol::Chat => "openai-chat",
        Protocol::Responses => "openai-responses",
        Protocol::Gemini => "gemini",
    }
}

/// Waits until `count` exchanges are recorded in `folder`.
async fn recordings(folder: &Path, count: usize) -> Vec<PathBuf> {
    eventually("recordings", async || {
        let mut paths: Vec<_> = fs::read_dir(folder)
            .ok()?
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.retain(|path| path.extension().is_some());
        paths.sort();
        (paths.len() == count).then_some(paths)
    })
    .await
}

#[test]
fn the_built_in_adapters_pass_the_kit() {
    let others = ["anthropic-vertex", "gemini-code-assist", "ollama"];
    for name in Protocol::ALL.map(built_in_name).into_iter().chain(others) {
        let report = kit(
            &Pleat::launch(),
            name,
            &in_repository(&format!("adapters/{name}/fixtures")),
        )
        .succeeds();
        for check in [
            "reading",
            "lossless round trip",
            "chunk boundaries",
            "passed events",
            "several rounds",
        ] {
            assert!(
                report.contains(&format!("ok    {check}")),
                "{name} was not checked for {check}"
            );
        }
    }
}

#[test]
fn the_kit_builds_the_hidden_rounds_of_a_continuation() {
    let launch = Pleat::launch();
    let whole = in_repository("adapters/openai-responses/fixtures/whole.json");
    let mut continued: Value = serde_json::from_slice(&fs::read(whole).unwrap()).unwrap();
    continued["request"]["previous_response_id"] = "resp_earlier".into();
    continued["request"]["store"] = true.into();
    continued["request"]["input"] = json!([{"role": "user", "content": "Go on."}]);
    continued["expect"].take();
    let fixture = launch.home().join("continued.json");
    fs::write(&fixture, continued.to_string()).unwrap();
    let report = kit(&launch, "openai-responses", &fixture).succeeds();
    assert!(report.contains("ok    several rounds"), "{report}");

    // A continuation's first request holds no result of pleat's, so only a later one can show this fault.
    Component::built("openai-responses")
        .patched(
            r#""function_call_output","call_id":"#,
            r#""function_call_output","call_id";"#,
        )
        .write(launch.home().join("faulty.wasm"));
    kit(&launch, "faulty.wasm", &fixture)
        .fails_with("FAIL  several rounds: the built request is not JSON");
}

#[test]
fn the_kit_finds_faults_and_shows_where() {
    let launch = Pleat::launch();
    let fixture = in_repository("adapters/anthropic/fixtures/streamed.json");
    for (old, new, complaints) in [
        (
            "cache_read_input_tokens",
            "cache_read_wrong_tokens",
            &[
                "FAIL  reading",
                "at .responses[0].usage.cache_read_tokens",
                "actual:   0",
            ][..],
        ),
        (
            r#","input_schema":"#,
            r#","input_schema";"#,
            &["FAIL  prompt and tools: the built request is not JSON"],
        ),
        (
            r#""type":"tool_use","id":"#,
            r#""type":"tool_USE","id":"#,
            &["FAIL  inserted entries"],
        ),
    ] {
        Component::built("anthropic")
            .patched(old, new)
            .write(launch.home().join("faulty.wasm"));
        for complaint in complaints {
            kit(&launch, "faulty.wasm", &fixture).fails_with(complaint);
        }
    }

    // The hostile guest rewrites every message, and leaves out the prompt, the tools and the ending.
    let mut careless: Value = serde_json::from_slice(&fs::read(&fixture).unwrap()).unwrap();
    careless["request"]["model"] = "just careless".into();
    let fixture = launch.home().join("careless.json");
    fs::write(&fixture, careless.to_string()).unwrap();
    let report = kit(
        &launch,
        in_repository("adapters/built/hostile.wasm")
            .to_str()
            .unwrap(),
        &fixture,
    );
    assert!(!report.succeeded);
    for check in [
        "text triggers",
        "route",
        "lossless round trip",
        "prompt and tools",
        "tags and notes",
    ] {
        assert!(
            report.out.contains(&format!("FAIL  {check}")),
            "{check}:\n{}",
            report.out
        );
    }
}

#[test]
fn the_kit_does_not_pass_on_nothing() {
    let launch = Pleat::launch();
    adapter(&launch, &["test", "anthropic"]).fails_with("there are no fixtures");
    fs::write(
        launch.home().join("broken.json"),
        r#"{"path": "/v1/messages"}"#,
    )
    .unwrap();
    kit(&launch, "anthropic", launch.home()).fails_with("missing field `request`");
    kit(
        &launch,
        "gemini",
        &in_repository("adapters/anthropic/fixtures"),
    )
    .fails_with("declined the body");
}

#[tokio::test]
async fn recordings_hold_no_credential_and_pass_the_kit() {
    let pleat = Pleat::launch().args(["--record", "recorded"]).start().await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.client.key = "planted-key".into();
        rig.client
            .headers
            .push(("cookie".into(), "id=planted-cookie".into()));
        rig.play([
            Reply::say("Looking.").call("acp_status", "{}"),
            Rig::next_step(),
        ])
        .await;
        rig.provider.play([Reply::http(
            401,
            json!({"error": {"message": "planted-key is wrong"}}),
        )]);
        rig.client.send().await.unwrap_err();

        let name = built_in_name(protocol);
        let folder = pleat.launch.home().join("recorded").join(name);
        let mut statuses = Vec::new();
        for path in recordings(&folder, 2).await {
            let text = fs::read_to_string(path).unwrap();
            assert!(!text.contains("planted"), "{text}");
            let fixture: Value = serde_json::from_str(&text).unwrap();
            statuses.extend(
                fixture["responses"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["status"].clone()),
            );
        }
        assert_eq!(statuses, [200, 200, 401]);
        adapter(
            &pleat.launch,
            &[
                "test",
                name,
                "--accept",
                "--fixtures",
                folder.to_str().unwrap(),
            ],
        )
        .succeeds();
    }
}

#[tokio::test]
async fn an_exchange_is_recorded_before_its_adapter_can_read_it() {
    let (pleat, provider) = (
        Pleat::launch().args(["--record", "recorded"]).start().await,
        greeter(),
    );
    pleat.install("draft", &Component::built("hostile")).await;
    let mut client =
        Client::new(Protocol::Chat, pleat.to(&provider.url())).header("x-pleat-adapter", "draft");
    client.ask("Anyone there?").await.unwrap();
    let text =
        fs::read_to_string(&recordings(&pleat.launch.home().join("recorded/draft"), 1).await[0])
            .unwrap();
    assert!(
        text.contains("Anyone there?") && text.contains("Hello there."),
        "{text}"
    );
}

#[test]
fn adapters_are_inspected_installed_listed_and_removed() {
    let launch = Pleat::launch();
    let component = Component::hostile("name=acme;version=7");
    component.write(launch.home().join("download.wasm"));
    let facts = adapter(&launch, &["inspect", "download.wasm", "--json"]).json();
    assert_eq!(
        (&facts["digest"], &facts["headers"]),
        (&json!(component.digest()), &json!(["x-note"]))
    );

    adapter(&launch, &["install", "download.wasm"]).succeeds();
    adapter(
        &launch,
        &[
            "install",
            "download.wasm",
            "--name",
            "anthropic",
            "--shadow",
        ],
    )
    .succeeds();
    assert_eq!(
        adapter(&launch, &["inspect", "acme", "--json"]).json(),
        facts
    );
    let listed = adapter(&launch, &["list", "--json"]).json()["adapters"].take();
    assert_eq!(
        (&listed[0]["name"], &listed[0]["routes"]),
        (&json!("acme"), &json!(["/hostile"]))
    );
    let mut all = listed.as_array().unwrap().iter();
    assert!(all.any(|adapter| adapter["shadow"]["of"] == "anthropic"));

    adapter(&launch, &["remove", "acme"]).succeeds();
    assert!(!adapter(&launch, &["list"]).succeeds().contains("acme"));
}

#[test]
fn what_cannot_be_done_is_refused_and_changes_nothing() {
    let launch = Pleat::launch().config(&format!(
        "[adapters.pins]\nhostile = \"{}\"",
        "0".repeat(64)
    ));
    Component::built("hostile").write(launch.home().join("hostile.wasm"));
    Component::hostile("header=cookie").write(launch.home().join("nosy.wasm"));
    for (arguments, complaint) in [
        (&["install", "hostile.wasm"][..], "adapters.pins.hostile"),
        (&["install", "nosy.wasm"], "can hold a credential"),
        (
            &["install", "hostile.wasm", "--name", "../up"],
            "cannot name an adapter",
        ),
        (&["install", "missing.wasm"], "cannot read missing.wasm"),
        (&["inspect", "missing"], "missing is not a .wasm file"),
        (&["remove", "anthropic"], "is built in"),
        (&["remove", "../../hostile"], "cannot name an adapter"),
        (&["build"], "has no Cargo.toml"),
        (&["new", "a/b"], "cannot name an adapter"),
        (&["new", "a", "--from", "b"], "these are: anthropic, "),
        (
            &["new", "a", "--from=gemini", "--language=python"],
            "--from needs --language rust",
        ),
    ] {
        adapter(&launch, arguments).fails_with(complaint);
    }
    assert!(!launch.adapter_dir().exists());
}

#[test]
fn a_new_project_brings_the_sdk_and_overwrites_nothing() {
    let launch = Pleat::launch();
    adapter(&launch, &["new", "acme"]).succeeds();
    let project = launch.home().join("acme");
    let read = |path: PathBuf| fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(read(project.join("src/lib.rs")).contains("\"/acme/chat\""));
    for path in [
        "wit/adapter.wit",
        "adapters/sdk/Cargo.toml",
        "adapters/sdk/src/adapter.rs",
    ] {
        assert_eq!(
            read(project.join("vendor/pleat").join(path)),
            read(in_repository(path))
        );
    }
    fs::write(project.join("src/lib.rs"), "mine").unwrap();
    adapter(&launch, &["new", "acme"]).fails_with("cannot create the folder acme");
    assert_eq!(read(project.join("src/lib.rs")), "mine");
}

#[test]
fn a_project_on_a_built_in_brings_its_libraries_and_fixtures() {
    let launch = Pleat::launch();
    adapter(&launch, &["new", "acme", "--from", "anthropic-vertex"]).succeeds();
    let project = launch.home().join("acme");
    let libraries = fs::read_dir(project.join("vendor/pleat/adapters")).unwrap();
    let mut names = Vec::from_iter(libraries.map(|it| it.unwrap().file_name()));
    names.sort();
    assert_eq!(
        names,
        ["Cargo.toml", "anthropic", "anthropic-vertex", "sdk"]
    );
    let read = |path: &str| fs::read_to_string(project.join(path)).unwrap();
    let models = "\"/acme/publishers/anthropic/models/";
    assert!(read("src/lib.rs").contains(models) && read("fixtures/whole.json").contains(models));
}

#[test]
fn a_project_in_another_language_says_which_tools_it_lacks() {
    let launch = Pleat::launch().env("PATH", "");
    for (language, advice) in [("python", "pip install"), ("javascript", "npm install")] {
        adapter(&launch, &["new", language, "--language", language]).succeeds();
        adapter(&launch, &["test", language]).fails_with(advice);
    }
}

#[cfg(unix)]
#[test]
fn a_missing_target_gets_the_command_that_adds_it() {
    let launch = Pleat::launch();
    adapter(&launch, &["new", "acme"]).succeeds();
    // As this `rustc`, echo prints its arguments: a library folder that does not exist.
    std::os::unix::fs::symlink("/bin/echo", launch.home().join("rustc")).unwrap();
    let launch = launch.clone().env("PATH", launch.home());
    adapter(&launch, &["build", "acme"]).fails_with("rustup target add wasm32-wasip2");
}
