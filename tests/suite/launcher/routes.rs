//! Each agent keeps the upstream that it had. No request is sent here.

use serde_json::{Value, json};

use super::{Machine, Run};

/// A machine whose runs all find a proxy, and the run that keeps it.
pub(super) async fn machine() -> (Machine, Run) {
    let machine = Machine::new();
    let run = machine.run(&["claude"]).await;
    (machine, run)
}

/// What follows `http://ADDRESS/run-ID/`.
pub(super) fn upstream(url: &str) -> &str {
    let (_, rest) = url.split_once("/run-").expect(url);
    rest.split_once('/').expect(url).1
}

pub(super) async fn assert_runs_unchanged(machine: &Machine, arguments: &[&str], reason: &str) {
    let run = machine
        .run(&[&arguments[..1], &["--"], &arguments[1..]].concat())
        .await;
    assert_eq!(run.arguments, arguments[1..]);
    assert!(run.variables.values().all(|value| !value.contains("/run-")));
    let (code, message) = run.end().await;
    assert!(
        message.contains("runs without pleat") && message.contains(reason),
        "{message}"
    );
    assert!(!message.contains("secret"), "{message}");
    assert_eq!(code, Some(0));
}

#[tokio::test]
async fn claude_keeps_the_base_url_of_its_environment() {
    let (machine, plain) = machine().await;
    assert_eq!(upstream(plain.base_url()), "https://api.anthropic.com");
    assert_eq!(plain.variable("DISABLE_AUTO_COMPACT"), None);
    assert_eq!(plain.variable("ENABLE_TOOL_SEARCH"), Some("true"));
    assert_eq!(plain.variable("NO_PROXY"), None);

    for (given, kept) in [
        ("https://gateway.example/a/", "https://gateway.example/a/"),
        ("", "https://api.anthropic.com"),
        (plain.base_url(), "https://api.anthropic.com"),
        (
            "http://localhost:9/bili/https://a.example",
            "https://a.example",
        ),
        (
            "https://b.example/https://a.example",
            "https://b.example/https://a.example",
        ),
        (&format!("http://{}/v", plain.proxy_address()), "v"),
    ] {
        let run = machine
            .env("ANTHROPIC_BASE_URL", given)
            .run(&["claude", "--", "-p", "a b", ""])
            .await;
        assert_eq!(upstream(run.base_url()), kept);
        assert_eq!(run.arguments, ["-p", "a b", ""]);
    }

    let own = machine
        .env("ENABLE_TOOL_SEARCH", "false")
        .env("HTTPS_PROXY", "http://127.0.0.1:9")
        .env("no_proxy", "corp");
    let run = own.run(&["claude"]).await;
    assert_eq!(run.variable("ENABLE_TOOL_SEARCH"), Some("false"));
    for name in ["NO_PROXY", "no_proxy"] {
        assert_eq!(run.variable(name), Some("corp,127.0.0.1"));
    }
    assert_runs_unchanged(
        &machine.env("CLAUDE_CODE_USE_GATEWAY", "1"),
        &["claude"],
        "GATEWAY",
    )
    .await;
    assert_runs_unchanged(
        &machine.env("ANTHROPIC_BASE_URL", "https://me:secret@a.example"),
        &["claude"],
        "password",
    )
    .await;
}

#[tokio::test]
async fn claude_keeps_the_base_url_of_its_settings() {
    let (machine, _proxy) = machine().await;
    let machine = machine.env("ANTHROPIC_BASE_URL", "https://environment.example");
    let naming = |host: &str| {
        json!({"model": host, "env": {"ANTHROPIC_BASE_URL": format!("https://{host}")}}).to_string()
    };
    let settings_of = async |arguments: &[&str]| {
        let run = machine.run(&[&["claude", "--"], arguments].concat()).await;
        let files: Vec<_> = run
            .arguments
            .iter()
            .filter(|it| it.ends_with("settings.json"))
            .collect();
        let settings: Value = serde_json::from_slice(&std::fs::read(files[0]).unwrap()).unwrap();
        assert_eq!(
            settings["env"]["ANTHROPIC_BASE_URL"],
            run.variables["ANTHROPIC_BASE_URL"]
        );
        (upstream(run.base_url()).to_owned(), settings)
    };
    let user = machine.write(".claude/settings.json", &naming("user.example"));
    assert_eq!(settings_of(&[]).await.0, "https://user.example");

    machine.write("project/.claude/settings.json", &naming("project.example"));
    assert_runs_unchanged(&machine, &["claude"], "not trusted").await;
    assert_eq!(
        settings_of(&["--setting-sources", "user"]).await.0,
        "https://user.example"
    );
    let project = machine.0.home().join("project").canonicalize().unwrap();
    let trust = json!({"projects": {project.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    machine.write(".claude.json", &trust.to_string());
    assert_eq!(settings_of(&[]).await.0, "https://project.example");

    let (upstream, settings) = settings_of(&["--settings", &naming("flag.example")]).await;
    assert_eq!(
        (&*upstream, &settings["model"]),
        ("https://flag.example", &json!("flag.example"))
    );
    assert_eq!(
        std::fs::read_to_string(user).unwrap(),
        naming("user.example")
    );

    machine.write(
        ".claude/settings.json",
        r#"{"env": {"HTTPS_PROXY": "http://secret@127.0.0.1:9"}}"#,
    );
    assert_runs_unchanged(&machine, &["claude"], "export it").await;
    machine.write(".claude/settings.json", r#""secret""#);
    assert_runs_unchanged(&machine, &["claude"], "cannot parse").await;
}

#[tokio::test]
async fn claude_keeps_the_host_of_its_region_or_resource() {
    let (machine, _proxy) = machine().await;
    let vertex = machine.env("CLAUDE_CODE_USE_VERTEX", "1");
    for (region, host) in [
        ("", "us-east5-aiplatform"),
        ("europe-west1", "europe-west1-aiplatform"),
        ("global", "aiplatform"),
        ("eu", "aiplatform.eu.rep"),
    ] {
        let vertex = vertex.env("VERTEX_REGION_CLAUDE_HAIKU_4_5", region);
        let run = vertex.env("CLOUD_ML_REGION", region).run(&["claude"]).await;
        assert_eq!(
            upstream(&run.variables["ANTHROPIC_VERTEX_BASE_URL"]),
            format!("https://{host}.googleapis.com/v1")
        );
        assert_eq!(run.variable("ANTHROPIC_BASE_URL"), None);
    }
    let mixed = vertex.env("VERTEX_REGION_CLAUDE_HAIKU_4_5", "eu");
    assert_eq!(
        upstream(&mixed.run(&["claude"]).await.variables["ANTHROPIC_VERTEX_BASE_URL"]),
        "https://vertex.invalid/v1"
    );

    let foundry = machine.env("CLAUDE_CODE_USE_FOUNDRY", "1");
    let named = foundry.env("ANTHROPIC_FOUNDRY_RESOURCE", "acme");
    let run = named.run(&["claude"]).await;
    assert_eq!(
        upstream(&run.variables["ANTHROPIC_FOUNDRY_BASE_URL"]),
        "https://acme.services.ai.azure.com/anthropic"
    );
    // Claude Code refuses a resource beside a base URL.
    assert_eq!(run.variable("ANTHROPIC_FOUNDRY_RESOURCE"), Some(""));

    for (machine, reason) in [
        (
            vertex.env("CLOUD_ML_REGION", "a.example/secret"),
            "no region",
        ),
        (
            foundry.env("ANTHROPIC_FOUNDRY_RESOURCE", "a.example/secret"),
            "hyphens",
        ),
        (vertex.env("CLAUDE_CODE_USE_FOUNDRY", "1"), "both"),
        (foundry, "ANTHROPIC_FOUNDRY_RESOURCE is not set"),
    ] {
        assert_runs_unchanged(&machine, &["claude"], reason).await;
    }
    let theirs = json!({"env": {"ANTHROPIC_FOUNDRY_RESOURCE": "theirs"}});
    machine.write("project/.claude/settings.json", &theirs.to_string());
    assert_runs_unchanged(&named, &["claude"], "not trusted").await;
}

#[tokio::test]
async fn codex_keeps_its_provider_and_login() {
    let (machine, _proxy) = machine().await;
    let route = async |machine: &Machine, arguments: &[&str]| {
        let run = machine.run(&[&["codex", "--"], arguments].concat()).await;
        let last = run
            .arguments
            .windows(2)
            .rfind(|pair| pair[0] == "-c")
            .unwrap();
        let (key, url) = last[1].split_once('=').unwrap();
        format!("{key} {}", upstream(url.trim_matches('"')))
    };
    let chatgpt = machine
        .env("LOGIN", "Logged in using ChatGPT")
        .env("CODEX_API_KEY", "k");
    let keyed = machine.env("LOGIN", "API key configured - sk-***");
    assert_eq!(
        route(&chatgpt, &[]).await,
        "openai_base_url https://chatgpt.com/backend-api/codex"
    );
    assert_eq!(
        route(&chatgpt, &["exec"]).await,
        "openai_base_url https://api.openai.com/v1"
    );
    assert_eq!(
        route(&keyed, &[]).await,
        "openai_base_url https://api.openai.com/v1"
    );
    assert_runs_unchanged(&machine.env("LOGIN", "Not logged in"), &["codex"], "log in").await;
    assert_runs_unchanged(&keyed, &["codex", "--oss"], "--oss").await;

    machine.write(
        ".codex/config.toml",
        "model_provider = 'a'\n\
         model_providers.a.base_url = 'https://a.example/v1'\nmodel_providers.b.base_url = 'https://b.example'",
    );
    machine.write(".codex/work.config.toml", "model_provider = 'b'");
    assert_eq!(
        route(&machine, &[]).await,
        "model_providers.a.base_url https://a.example/v1"
    );
    assert_eq!(
        route(&machine, &["-pwork"]).await,
        "model_providers.b.base_url https://b.example"
    );
    let inline = "--config=model_providers.a={base_url='https://c.example'}";
    assert_eq!(
        route(&machine, &["exec", inline, "hi"]).await,
        "model_providers.a.base_url https://c.example"
    );
    assert_eq!(
        machine.run(&["codex"]).await.arguments.len(),
        2,
        "its window and compaction are left alone"
    );
    assert_runs_unchanged(
        &machine,
        &["codex", "-c", "model_provider=amazon-bedrock"],
        "amazon-bedrock",
    )
    .await;
}

#[tokio::test]
async fn the_hook_is_added_to_what_the_user_loads() {
    let (machine, _proxy) = machine().await;
    let content = machine.env(
        "OPENCODE_CONFIG_CONTENT",
        r#"{"model": "m", "plugin": ["mine"]}"#,
    );
    let opencode = content.run(&["opencode"]).await;
    let settings: Value =
        serde_json::from_str(&opencode.variables["OPENCODE_CONFIG_CONTENT"]).unwrap();
    assert_eq!(
        (&settings["model"], &settings["plugin"][0]),
        (&json!("m"), &json!("mine"))
    );
    assert!(
        settings["plugin"][1]
            .as_str()
            .unwrap()
            .starts_with("file:///")
    );
    assert!(opencode.variables["PLEAT_RUN_ROUTES"].contains("/chat/completions"));
    assert_eq!(opencode.variable("OPENCODE_DISABLE_AUTOCOMPACT"), None);
    assert_runs_unchanged(&machine, &["opencode", "--pure"], "plugins").await;

    let pi = machine.run(&["pi", "-p", "hi"]).await;
    assert_eq!([&pi.arguments[0], &pi.arguments[2]], ["--extension", "-p"]);
    assert!(std::path::Path::new(&pi.arguments[1]).is_file());
    assert_eq!(
        machine.run(&["pi", "install", "x"]).await.arguments,
        ["install", "x"]
    );

    let gemini = machine
        .env("NODE_OPTIONS", "--no-warnings")
        .run(&["gemini"])
        .await;
    assert!(gemini.variables["NODE_OPTIONS"].starts_with("--no-warnings --import=file:///"));
    let routes = &gemini.variables["PLEAT_RUN_ROUTES"];
    assert!(routes.contains("|/publishers/anthropic/models/[^/]+:rawPredict|"));

    let aider = machine.env("PYTHONPATH", "/mine").run(&["aider"]).await;
    let folder = aider.variables["PYTHONPATH"]
        .strip_suffix(":/mine")
        .unwrap();
    assert!(
        std::path::Path::new(folder)
            .join("sitecustomize.py")
            .is_file()
    );
}

#[tokio::test]
async fn pi_takes_its_folder_from_the_command_line() {
    let machine = Machine::new();
    let command = ["pi", "--", "--agent-dir", "~/alt", "mcp", "list"];
    assert_eq!(machine.run(&command).await.arguments, command[2..]);
    machine.write(
        "alt/settings.json",
        r#"{"compaction": {"reserveTokens": 5000}}"#,
    );
    let run = machine.run(&command[..4]).await;
    assert_eq!(run.variable("PLEAT_RUN_RESERVE"), Some("5000"));
}

#[tokio::test]
async fn opencode_is_spared_the_wait_for_a_lock_whose_owner_has_ended_here() {
    let machine = Machine::new();
    let mut ended = std::process::Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    let here = whoami::hostname().unwrap();
    let locks = [
        ("ended", ended.id(), &*here),
        ("alive", std::process::id(), &*here),
        ("remote", ended.id(), "elsewhere"),
    ];
    let locks = locks.map(|(name, pid, hostname)| {
        let file = format!(".local/state/opencode/locks/{name}.lock/meta.json");
        machine.write(
            &file,
            &json!({"pid": pid, "hostname": hostname}).to_string(),
        )
    });
    machine.run(&["opencode"]).await;
    assert_eq!(locks.each_ref().map(|it| it.exists()), [false, true, true]);
    let folder = locks[0].ancestors().nth(2).unwrap();
    assert_eq!(folder.read_dir().unwrap().count(), 2);
}
