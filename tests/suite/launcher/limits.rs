//! pleat stays under the size at which the client would compact, and knows its model.

use pleat_sim::{Client, Protocol, Provider, Reply, Usage};
use serde_json::json;

use super::Machine;
use crate::harness::{Pleat, Rig};

const CLAUDE: (&str, &str) = ("user-agent", "claude-cli/2.1.358 (external, cli)");
const CODEX: (&str, &str) = ("user-agent", "codex_cli_rs/0.177.4 (Debian; x86_64)");
const GEMINI: (&str, &str) = ("user-agent", "GeminiCLI-tui/0.72.0/gemini (linux; x64)");
/// So that the client's limit is the tightest.
const WIDE_WINDOW: &str = "5000000";

/// A nudge is urgent from 75% of the limit.
async fn assert_limit(entrance: &str, headers: &[(&str, &str)], model: &str, limit: u64) {
    for (percent, is_urgent) in [(70, false), (78, true)] {
        let provider = Provider::start(|_| Rig::next_step());
        let mut client = Client::new(Protocol::Chat, format!("{entrance}/{}", provider.url()));
        for (name, value) in headers {
            client = client.header(name, value);
        }
        let mut rig = Rig {
            client: client.model(model),
            provider,
            outputs: Vec::new(),
        };
        rig.client.user("Fix the build.");
        for step in 0..3 {
            let call = pleat_sim::Generator::new(step).call();
            let output = pleat_sim::Generator::new(step).prose(32_000);
            rig.client.assistant("", &[call]).results([output]);
        }
        let usage = Usage {
            uncached: limit * percent / 100,
            ..Usage::default()
        };
        rig.play([Rig::next_step().usage(usage)]).await;
        rig.work(3).await;
        let text = rig.provider.last_prompt().text();
        assert_eq!(
            text.contains("Urgent"),
            is_urgent,
            "{headers:?} on {model}, at {percent}% of {limit}"
        );
    }
}

#[tokio::test]
async fn a_client_is_known_by_its_headers_and_model() {
    let launch = Pleat::launch().config("[models.mine]\nclient_limit = 500_000");
    let pleat = launch
        .env("PLEAT_CONTEXT_WINDOW", WIDE_WINDOW)
        .start()
        .await;
    let wide = ("anthropic-beta", "effort-2025-11-24,context-1m-2025-08-07");
    let stated = ("x-pleat-client-limit", "120000");
    let cases: [(&[_], _, _); 13] = [
        (&[CLAUDE], "claude-opus-5-6", 367_000),
        (&[CLAUDE], "claude-opus-4-8", 367_000),
        (&[CLAUDE], "claude-sonnet-4-6", 167_000),
        (&[CLAUDE], "claude-sonnet-4-5-20250929", 167_000),
        (&[CLAUDE, wide], "claude-sonnet-4-6", 967_000),
        (&[CODEX], "gpt-6.3-astra", 244_800),
        (&[("x-codex-window-id", "a:0")], "gpt-6.2-sol", 450_000),
        (&[GEMINI], "gemini-3.8-flash", 524_288),
        (&[("user-agent", "opencode/1.19.5")], "glm-5.1", 168_000),
        (&[CLAUDE, stated], "claude-opus-5-6", 120_000),
        (&[stated], "own-model", 120_000),
        (&[CLAUDE, stated], "mine", 500_000),
        (&[], "claude-sonnet-4-6", 5_000_000),
    ];
    for (headers, model, limit) in cases {
        assert_limit(&pleat.url, headers, model, limit).await;
    }
}

#[tokio::test]
async fn a_stated_limit_is_checked_and_not_passed_on() {
    let pleat = Pleat::start().await;
    let provider = Provider::start(|_| Reply::say("Hello."));
    let stating = |limit| {
        Client::new(Protocol::Chat, pleat.to(&provider.url())).header("x-pleat-client-limit", limit)
    };
    stating("90000").ask("Hi.").await.unwrap();
    assert_eq!(provider.last_prompt().header("x-pleat-client-limit"), None);
    let failure = stating("lots").ask("Hi.").await.unwrap_err();
    assert_eq!((failure.status(), provider.requests()), (Some(400), 1));

    let tiny = [CLAUDE, ("x-pleat-client-limit", "250")];
    assert_limit(&pleat.url, &tiny, "claude-opus-5-6", 367_000).await;
    assert!(pleat.log().contains("x-pleat-client-limit is ignored"));
}

#[tokio::test]
async fn a_limit_set_in_the_agent_holds_for_its_run_alone() {
    let machine = Machine::new().env("PLEAT_CONTEXT_WINDOW", WIDE_WINDOW);
    let plain = machine.run(&["claude"]).await;
    let (opus, sonnet) = ("claude-opus-5-6", "claude-sonnet-4-6");
    for (name, value, model, limit) in [
        ("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "250000", opus, 217_000),
        ("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "800k", opus, 767_000),
        ("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "800k", sonnet, 167_000),
        ("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "50", opus, 483_500),
        ("CLAUDE_CODE_DISABLE_1M_CONTEXT", "1", opus, 167_000),
        ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "250000", "kimi", 217_000),
        ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "250000", opus, 367_000),
        ("DISABLE_AUTO_COMPACT", "1", opus, 967_000),
    ] {
        let run = machine.env(name, value).run(&["claude"]).await;
        assert_limit(run.entrance(), &[CLAUDE], model, limit).await;
    }
    let settings = json!({"autoCompactWindow": 180_000});
    machine.write(".claude/settings.json", &settings.to_string());
    let run = machine.run(&["claude"]).await;
    assert_limit(run.entrance(), &[CLAUDE], opus, 147_000).await;
    assert_limit(plain.entrance(), &[CLAUDE], opus, 367_000).await;

    let settings = "openai_base_url = 'https://a.example'\nmodel_context_window = 600000";
    machine.write(".codex/config.toml", settings);
    let run = machine.run(&["codex"]).await;
    assert_limit(run.entrance(), &[CODEX], "gpt-6.3-astra", 540_000).await;
    let lower = ["codex", "-c", "model_auto_compact_token_limit=150000"];
    let run = machine.run(&lower).await;
    assert_limit(run.entrance(), &[CODEX], "gpt-6.3-astra", 150_000).await;

    let settings = r#"{"a": "http://b", // sooner
        "model": {/* than usual */ "compressionThreshold": 0.2}}"#;
    machine.write(".gemini/settings.json", settings);
    let run = machine.run(&["gemini"]).await;
    assert_limit(run.entrance(), &[GEMINI], "gemini-3.8-flash", 209_715).await;
}

#[tokio::test]
async fn agents_defaults_and_new_versions_of_a_family_are_known() {
    let pleat = Pleat::start().await;
    for (model, window) in [
        ("claude-opus-5-6", Some("1000k")),
        ("claude-sonnet-5-6", Some("1000k")),
        ("gemini-3.1-pro-preview-customtools", Some("1049k")),
        ("anthropic/claude-haiku-6-20270301", Some("1000k")),
        ("claude-haiku-4-6", Some("200k")),
        ("gpt-7-astra", Some("922k")),
        ("gpt-5.5-mini", Some("272k")),
        ("gpt-4-0613", None),
        ("claude-3-5-sonnet", None),
        ("qwen4-8b", None),
    ] {
        let mut rig = Rig::new(&pleat, (Protocol::Chat, true)).client(|it| it.model(model));
        let status = Reply::new().call("acp_status", json!({}));
        rig.play([status, Rig::next_step()]).await;
        let prompt = rig.provider.last_prompt();
        let (used, _) = (prompt.last_result("acp_status").unwrap().text)
            .split_once(" tokens")
            .unwrap();
        assert_eq!(used.split_once(" of ").map(|it| it.1), window, "{model}");
    }
}
