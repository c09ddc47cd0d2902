//! The real agents and SDKs finish a task through pleat, against the simulator. `.ci/agents` installs
//! them and runs these tests without a network: the agents run tools unasked.

mod bench;
mod task;
mod terminal;

use std::io::{BufRead as _, BufReader, Write as _};

use serde_json::json;

use bench::{Bench, KEY, dead_proxy};
use task::{FOLLOW_UP, PARTS, REQUEST, Shell};

macro_rules! cases {
    ($($name:ident => $run:expr,)*) => {$(
        #[tokio::test]
        #[ignore = "run by .ci/agents"]
        async fn $name() {
            $run.await
        }
    )*};
}

cases! {
    claude_with_its_default_model => claude(&[], false),
    claude_with_sonnet_and_a_settings_file => claude(&["--model", "claude-sonnet-4-6"], true),
    codex_with_a_custom_provider => codex_custom(),
    codex_with_the_built_in_provider => codex_built_in(),
    codex_with_a_chatgpt_login => codex_chatgpt(),
    opencode_on_messages => opencode("anthropic", "claude-sonnet-4-6", "/v1"),
    opencode_on_responses => opencode("openai", "gpt-5.4", "/v1"),
    opencode_on_chat => opencode("deepseek", "own-model", "/v1"),
    opencode_on_gemini => opencode("google", "gemini-2.5-pro", "/v1beta"),
    pi_on_messages => pi("anthropic-messages", "claude-opus-5-6", ""),
    pi_on_responses => pi("openai-responses", "gpt-5.4", "/v1"),
    pi_on_chat => pi("openai-completions", "own-model", "/v1"),
    pi_on_gemini => pi("google-generative-ai", "gemini-2.5-pro", "/v1beta"),
    gemini_with_an_env_file => gemini(),
    aider_on_chat => aider("openai/gpt-4o", "OPENAI_API_BASE", "/v1"),
    aider_on_messages => aider("anthropic/claude-sonnet-4-6", "ANTHROPIC_API_BASE", ""),
    sdk_anthropic => sdk("messages"),
    sdk_openai_on_chat => sdk("chat"),
    sdk_openai_on_responses => sdk("responses"),
    sdk_google_genai => sdk("gemini"),
}

async fn claude(model: &[&str], uses_settings: bool) {
    let mut bench = Bench::for_model(Shell::Tool("Bash", "command"), &model.concat());
    bench.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    if uses_settings {
        let env = json!({"ANTHROPIC_BASE_URL": bench.upstream(), "ANTHROPIC_AUTH_TOKEN": KEY});
        bench.write(".claude/settings.json", json!({"env": env}));
    } else {
        bench.env("ANTHROPIC_BASE_URL", &bench.upstream());
        bench.env("ANTHROPIC_API_KEY", KEY);
    }
    let common = [model, &["--allowedTools", "Bash"]].concat();
    bench
        .both_turns("claude", &common, &["-p"], &["--continue", "-p"])
        .await;
}

async fn codex_custom() {
    let mut bench = Bench::new(Shell::CodexScript);
    bench.env("OWN_KEY", KEY);
    let settings = format!(
        "model_provider = 'own'\n[model_providers.own]\nname = 'own'\nenv_key = 'OWN_KEY'\nbase_url = '{}/v1'",
        bench.upstream()
    );
    codex(bench, &settings).await;
}

async fn codex_built_in() {
    let bench = Bench::new(Shell::Tool("exec_command", "cmd"));
    bench.write(".codex/auth.json", json!({"OPENAI_API_KEY": KEY}));
    bench.check_login_is_known("codex").await;
    let settings = format!(
        "model = 'gpt-5.4'\nopenai_base_url = '{}/v1'",
        bench.upstream()
    );
    codex(bench, &settings).await;
}

async fn codex_chatgpt() {
    let bench = Bench::new(Shell::CodexScript);
    // The claims are `{"email":"a@example.com"}`.
    let identity = "e30.eyJlbWFpbCI6ImFAZXhhbXBsZS5jb20ifQ.c2ln";
    let tokens = json!({"id_token": identity, "access_token": KEY, "refresh_token": "none", "account_id": "a"});
    let login =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2100-01-01T00:00:00Z"});
    bench.write(".codex/auth.json", login);
    bench.check_login_is_known("codex").await;
    let settings = format!(
        "chatgpt_base_url = '{}/backend-api'\nopenai_base_url = '{}/backend-api/codex'",
        account_server(),
        bench.upstream()
    );
    codex(bench, &settings).await;
}

/// Answers Codex's question about its workspace. It names a backend that is no use, so the task is
/// done only if the base URL that pleat gave stands over that.
fn account_server() -> String {
    let backend = dead_proxy().replace("http:", "https:");
    let account = json!({"id": "a", "workspace_backend_origin": backend, "account_routing_override": "NO_CONSTRAINT"});
    let body = json!({"accounts": [account]}).to_string();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
        }
    });
    url
}

async fn codex(bench: Bench, settings: &str) {
    let quiet = "check_for_update_on_startup = false\nsandbox_mode = 'danger-full-access'";
    bench.write(".codex/config.toml", format!("{quiet}\n{settings}"));
    let common = [
        "exec",
        "--skip-git-repo-check",
        "-c",
        "analytics.enabled=false",
    ];
    bench
        .both_turns("codex", &common, &[], &["resume", "--last"])
        .await;
}

async fn opencode(provider: &str, model: &str, path: &str) {
    let mut bench = Bench::for_model(Shell::Tool("bash", "command"), model);
    for name in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
        bench.env(&format!("OPENCODE_DISABLE_{name}"), "1");
    }
    bench.env("npm_config_offline", "true");
    let options = json!({"baseURL": bench.upstream() + path, "apiKey": KEY});
    let settings = json!({
        "model": format!("{provider}/{model}"),
        "provider": {provider: {"options": options, "models": {model: {}}}},
    });
    bench.write(".config/opencode/opencode.json", settings);
    bench
        .both_turns("opencode", &["run", "--auto"], &[], &["--continue"])
        .await;
}

async fn pi(api: &str, model: &str, path: &str) {
    let mut bench = Bench::new(Shell::Tool("bash", "command"));
    bench.env("PI_OFFLINE", "1");
    let models = json!([{"id": model, "reasoning": true}]);
    let own =
        json!({"api": api, "baseUrl": bench.upstream() + path, "apiKey": KEY, "models": models});
    bench.write(".pi/agent/models.json", json!({"providers": {"own": own}}));
    let common = ["--provider", "own", "--model", model];
    bench
        .both_turns("pi", &common, &["-p"], &["--continue", "-p"])
        .await;
}

async fn gemini() {
    let mut bench = Bench::new(Shell::Tool("run_shell_command", "command"));
    bench.rewrites_on_resume = true;
    bench.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let settings = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false},
    });
    bench.write(".gemini/settings.json", settings);
    let variables = format!(
        "GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={}",
        bench.upstream()
    );
    bench.write(".gemini/.env", variables);
    let common = ["--approval-mode", "yolo", "--model", "gemini-3-pro-preview"];
    bench
        .both_turns("gemini", &common, &["-p"], &["--resume", "latest", "-p"])
        .await;
}

/// aider has no tools, so the user pastes the parts and the model uses the text protocol.
async fn aider(model: &str, base_url: &str, path: &str) {
    let mut bench = Bench::for_model(Shell::None, model);
    bench.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    let keys = format!("OPENAI_API_KEY={KEY}\nANTHROPIC_API_KEY={KEY}");
    bench.write(
        "project/.env",
        format!("{keys}\n{base_url}={}{path}", bench.upstream()),
    );
    let flags = "--no-git --yes-always --no-analytics --no-check-update --no-show-release-notes \
                 --no-show-model-warnings --no-fancy-input --no-pretty --edit-format whole --model";
    let common: Vec<_> = flags.split(' ').chain([model, "answer.txt"]).collect();
    let pasted = (1..=PARTS).map(|number| task::part(number).replace('\n', " ") + "\n");
    let input = format!("{REQUEST}\n{}", pasted.collect::<String>());
    let first = bench.run_agent("aider", &common, &input).await;
    bench.check_task(&first);
    let resume = [
        &common[..],
        &["--restore-chat-history", "--message", FOLLOW_UP],
    ]
    .concat();
    bench.check_follow_up(&bench.run_agent("aider", &resume, "").await);
}

async fn sdk(api: &str) {
    let bench = Bench::new(Shell::Tool("bash", "command"));
    let pleat = bench.launch.clone().start().await;
    let base_url = pleat.to(&bench.upstream());
    bench.check_task(&bench.run_sdk(&[api, &base_url, KEY, REQUEST]).await);
    bench.check_follow_up(&bench.run_sdk(&[api, &base_url, KEY, FOLLOW_UP]).await);
}
