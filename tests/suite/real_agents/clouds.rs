//! The agents on Vertex, Foundry, Code Assist and Ollama, with made-up logins.

use pleat_sim::{Options, Prompt, Reply};
use serde_json::json;

use super::agents::{aider, always_answering, claude_unconfigured, gemini, opencode};
use super::bench::{Bench, KEY, Way};
use super::task::{both_turns, pasted};

cases! {
    claude_on_vertex => both_turns(vertex(claude_unconfigured(Options::new(), "default"))),
    claude_on_foundry => both_turns(foundry(claude_unconfigured(Options::new(), "sonnet"))),
    opencode_with_claude_on_vertex => both_turns(opencode_on_vertex()),
    gemini_with_a_google_login => both_turns(google_login()),
    aider_on_ollama => both_turns(ollama("ollama_chat/qwen3")),
    aider_summarises_where_it_goes_direct => unread_protocol(),
}

fn vertex(mut bench: Bench) -> Bench {
    for (name, value) in [
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("ANTHROPIC_VERTEX_BASE_URL", &(bench.upstream() + "/v1")),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "made-up"),
        ("CLOUD_ML_REGION", "global"),
        // As behind a gateway. It would get a token of its own only from Google's servers.
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("ANTHROPIC_AUTH_TOKEN", KEY),
    ] {
        bench.env(name, value);
    }
    bench
}

/// Google's library trades a token in a file for an access token, at the server that is named here.
fn with_google_credentials(mut bench: Bench) -> Bench {
    let granted = json!({"access_token": KEY, "token_type": "Bearer", "expires_in": 3600});
    let credentials = json!({
        "type": "external_account",
        "audience": "made-up",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": always_answering(granted).replace("127.0.0.1", "localhost"),
        "credential_source": {"file": bench.write("identity", "made-up")},
    });
    let file = bench.write("credentials.json", credentials);
    bench.env("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap());
    bench.env("GOOGLE_CLOUD_PROJECT", "made-up");
    bench
}

fn foundry(mut bench: Bench) -> Bench {
    bench.env("CLAUDE_CODE_USE_FOUNDRY", "1");
    bench.env(
        "ANTHROPIC_FOUNDRY_BASE_URL",
        &(bench.upstream() + "/anthropic"),
    );
    bench.env("ANTHROPIC_FOUNDRY_API_KEY", KEY);
    bench
}

fn opencode_on_vertex() -> Bench {
    let (provider, model) = ("google-vertex-anthropic", "claude-sonnet-4-6@default");
    let bench = opencode(Options::new(), provider, model, json!({}));
    let models = "/v1/projects/made-up/locations/global/publishers/anthropic/models";
    let settings = json!({
        "model": format!("{provider}/{model}"),
        "provider": {provider: {"options": {"baseURL": bench.upstream() + models}}},
    });
    bench.write(".config/opencode/opencode.json", settings);
    with_google_credentials(bench)
}

fn google_login() -> Bench {
    let mut bench = gemini(Options::new(), "oauth-personal", 0.5);
    // The account has no preview models, and in their place the agent would choose for itself.
    bench.agent.model = vec!["--model", "gemini-3.5-flash"];
    bench.env("GOOGLE_GENAI_USE_GCA", "true");
    bench.env("GOOGLE_CLOUD_ACCESS_TOKEN", KEY);
    bench.env("CODE_ASSIST_ENDPOINT", &bench.upstream());
    bench
}

fn ollama(model: &'static str) -> Bench {
    let mut bench = aider(Options::new(), model);
    bench.env("OLLAMA_API_BASE", &bench.upstream());
    bench.env("OLLAMA_API_KEY", KEY);
    bench
}

/// `ollama/` sends the history as one text, to `/api/generate`. Only aider can shorten that.
async fn unread_protocol() {
    let mut bench = ollama("ollama/qwen3");
    // aider summarises only after an edit.
    let edit = "answer.txt\n```\nGot it.\n```\n";
    let generated = json!({"model": "qwen3", "response": edit, "done": true});
    let server = always_answering(generated).replace("127.0.0.1", "localhost");
    bench.env("OLLAMA_API_BASE", &server);
    // Only the model that writes summaries asks the simulator.
    bench.agent.model.extend(["--weak-model", "openai/gpt-4o"]);
    bench
        .provider
        .set_model(|_: &Prompt| Reply::say("A summary."));
    bench
        .run_agent(Way::ThroughPleat, &["--no-stream"], &pasted(1..=5))
        .await;
    assert!(
        bench
            .provider
            .last_prompt()
            .system_text()
            .contains("summarize")
    );
}
