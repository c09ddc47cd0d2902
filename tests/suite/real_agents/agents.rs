//! Each agent, set up as its users do it, with the simulator for its provider.

use std::io::{BufRead as _, BufReader, Write as _};

use pleat_sim::{Dialect, Options, Signatures};
use serde_json::json;

use super::bench::{Agent, Bench, KEY, Way, dead_proxy};
use super::shell::Shell;

pub const SONNET_4_6: &str = "claude-sonnet-4-6";

/// Sonnet 4.6 signs its thinking, but does not bind it to what came before.
fn for_model(options: Options, model: &str) -> Options {
    match model.contains(SONNET_4_6) {
        true => options.signatures(Signatures::Unbound),
        false => options,
    }
}

pub fn claude_unconfigured(options: Options, model: &'static str) -> Bench {
    let agent = Agent {
        program: "claude",
        shell: Shell::Tool("Bash", "command"),
        permissions: &["--allowedTools=Bash"],
        model: vec!["--model", model],
        first: &["-p"],
        resume: &["--continue", "-p"],
        ..Agent::default()
    };
    let mut bench = Bench::new(for_model(options, model), agent);
    bench.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    bench
}

pub fn claude(options: Options, model: &'static str) -> Bench {
    let mut bench = claude_unconfigured(options, model);
    bench.env("ANTHROPIC_BASE_URL", &bench.upstream());
    bench.env("ANTHROPIC_API_KEY", KEY);
    bench
}

pub fn claude_with_settings(options: Options, model: &'static str) -> Bench {
    let bench = claude_unconfigured(options, model);
    let env = json!({"ANTHROPIC_BASE_URL": bench.upstream(), "ANTHROPIC_AUTH_TOKEN": KEY});
    bench.write(".claude/settings.json", json!({"env": env}));
    bench
}

fn codex(options: Options, shell: Shell) -> Bench {
    let agent = Agent {
        program: "codex",
        shell,
        first: &["exec", "--skip-git-repo-check"],
        resume: &["exec", "--skip-git-repo-check", "resume", "--last"],
        ..Agent::default()
    };
    Bench::new(options, agent)
}

fn configure_codex(bench: Bench, settings: &str) -> Bench {
    let common = "check_for_update_on_startup = false\nanalytics.enabled = false\n\
                  sandbox_mode = 'danger-full-access'\napproval_policy = 'never'";
    bench.write(".codex/config.toml", format!("{common}\n{settings}"));
    bench
}

pub fn codex_custom(options: Options) -> Bench {
    let mut bench = codex(options, Shell::CodexScript);
    bench.env("OWN_KEY", KEY);
    let settings = format!(
        "model_provider = 'own'\n[model_providers.own]\nname = 'own'\nenv_key = 'OWN_KEY'\nbase_url = '{}/v1'",
        bench.upstream()
    );
    configure_codex(bench, &settings)
}

/// On its default model, or else on one that has ordinary tools.
pub async fn codex_built_in(options: Options, model: Option<&'static str>) -> Bench {
    let shell = model.map_or(Shell::CodexScript, |_| Shell::Tool("exec_command", "cmd"));
    let mut bench = codex(options, shell);
    bench
        .agent
        .model
        .extend(model.into_iter().flat_map(|model| ["--model", model]));
    bench.write(".codex/auth.json", json!({"OPENAI_API_KEY": KEY}));
    check_login_is_known(&bench).await;
    let settings = format!("openai_base_url = '{}/v1'", bench.upstream());
    configure_codex(bench, &settings)
}

pub async fn codex_chatgpt(options: Options) -> Bench {
    let bench = codex(options, Shell::CodexScript);
    // The claims are `{"email":"a@example.com"}`.
    let identity = "e30.eyJlbWFpbCI6ImFAZXhhbXBsZS5jb20ifQ.c2ln";
    let tokens = json!({"id_token": identity, "access_token": KEY, "refresh_token": "none", "account_id": "a"});
    let login =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2100-01-01T00:00:00Z"});
    bench.write(".codex/auth.json", login);
    check_login_is_known(&bench).await;
    let settings = format!(
        "chatgpt_base_url = '{}/backend-api'\nopenai_base_url = '{}/backend-api/codex'",
        account_server(),
        bench.upstream()
    );
    configure_codex(bench, &settings)
}

/// The launcher finds an upstream from the login alone. Nothing is sent to it.
async fn check_login_is_known(bench: &Bench) {
    let mut command = bench.agent_command(Way::ThroughPleat);
    command.arg("--version");
    let (_, errors) = bench.finish(command, "").await;
    assert!(errors.ends_with("pleat: no request went through pleat\n"));
}

/// Answers Codex's question about its workspace. It names a backend that is no use, so the task is
/// done only if the base URL that pleat gave overrides that.
fn account_server() -> String {
    let backend = dead_proxy().replace("http:", "https:");
    let account = json!({"id": "a", "workspace_backend_origin": backend, "account_routing_override": "NO_CONSTRAINT"});
    always_answering(json!({"accounts": [account]}))
}

/// The URL of a server that gives `body` to every request.
pub fn always_answering(body: serde_json::Value) -> String {
    let body = body.to_string();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
                 connection: close\r\n\r\n{body}",
                body.len()
            );
            // Closing with the request's body unread would reset the connection.
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });
    url
}

/// `facts` override what OpenCode knows of the model.
pub fn opencode(options: Options, provider: &str, model: &str, facts: serde_json::Value) -> Bench {
    let agent = Agent {
        program: "opencode",
        shell: Shell::Tool("bash", "command"),
        first: &["run", "--auto"],
        resume: &["run", "--auto", "--continue"],
        ..Agent::default()
    };
    let mut bench = Bench::new(for_model(options, model), agent);
    let path = if provider == "google" {
        "/v1beta"
    } else {
        "/v1"
    };
    for name in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
        bench.env(&format!("OPENCODE_DISABLE_{name}"), "1");
    }
    bench.env("npm_config_offline", "true");
    let options = json!({"baseURL": bench.upstream() + path, "apiKey": KEY});
    let settings = json!({
        "model": format!("{provider}/{model}"),
        "provider": {provider: {"options": options, "models": {model: facts}}},
    });
    bench.write(".config/opencode/opencode.json", settings);
    bench
}

pub fn pi(options: Options, api: &str, model: &'static str, window: u32) -> Bench {
    let agent = Agent {
        program: "pi",
        shell: Shell::Tool("bash", "command"),
        model: vec!["--provider", "own", "--model", model],
        first: &["-p"],
        resume: &["--continue", "-p"],
        ..Agent::default()
    };
    let mut bench = Bench::new(options, agent);
    let path = match api {
        "anthropic-messages" => "",
        "google-generative-ai" => "/v1beta",
        _ => "/v1",
    };
    bench.env("PI_OFFLINE", "1");
    let models = json!([{"id": model, "reasoning": true, "contextWindow": window}]);
    let own =
        json!({"api": api, "baseUrl": bench.upstream() + path, "apiKey": KEY, "models": models});
    bench.write(".pi/agent/models.json", json!({"providers": {"own": own}}));
    bench
}

/// `threshold` is the share of the window at which it compacts.
pub fn gemini(options: Options, login: &str, threshold: f64) -> Bench {
    let agent = Agent {
        program: "gemini",
        shell: Shell::Tool("run_shell_command", "command"),
        permissions: &["--skip-trust", "--approval-mode", "yolo"],
        model: vec!["--model", "gemini-3-pro-preview"],
        first: &["-p"],
        resume: &["--resume", "latest", "-p"],
        rewrites_on_resume: true,
    };
    let bench = Bench::new(options, agent);
    let settings = json!({
        "security": {"auth": {"selectedType": login}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false},
        "model": {"compressionThreshold": threshold},
    });
    bench.write(".gemini/settings.json", settings);
    bench
}

pub fn gemini_with_env_file(options: Options) -> Bench {
    let mut bench = gemini(options, "gemini-api-key", 0.5);
    bench.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let variables = format!(
        "GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={}",
        bench.upstream()
    );
    bench.write(".gemini/.env", variables);
    bench
}

pub fn gemini_on_vertex(options: Options, threshold: f64) -> Bench {
    let mut bench = gemini(options.dialect(Dialect::Vertex), "vertex-ai", threshold);
    bench.env("GOOGLE_API_KEY", KEY);
    bench.env("GOOGLE_VERTEX_BASE_URL", &bench.upstream());
    bench
}

pub fn aider(options: Options, model: &'static str) -> Bench {
    let agent = Agent {
        program: "aider",
        permissions: &[
            "--no-git",
            "--yes-always",
            "--no-analytics",
            "--no-check-update",
            "--no-show-release-notes",
            "--no-show-model-warnings",
            "--no-fancy-input",
            "--no-pretty",
            "--edit-format=whole",
            "answer.txt",
        ],
        model: vec!["--model", model],
        first: &["--message"],
        resume: &["--restore-chat-history", "--message"],
        ..Agent::default()
    };
    let mut bench = Bench::new(for_model(options, model), agent);
    bench.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    let upstream = bench.upstream();
    let variables = format!(
        "OPENAI_API_KEY={KEY}\nOPENAI_API_BASE={upstream}/v1\n\
         ANTHROPIC_API_KEY={KEY}\nANTHROPIC_API_BASE={upstream}"
    );
    bench.write(".env", variables);
    bench
}
