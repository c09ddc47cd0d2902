//! Each agent does the task through a team's proxy, over TLS and with a token.

use pleat_sim::Options;
use serde_json::json;

use super::agents::*;
use super::bench::Bench;
use super::task::{prepare, take_both_turns};
use crate::harness::Pleat;

const TOKEN: &str = "token-of-ada-0123456789";

cases! {
    with_claude => through_team(claude(Options::new(), "default")),
    with_codex => through_team(codex_custom(Options::new())),
    with_opencode => through_team(opencode(Options::new(), "anthropic", SONNET_4_6, json!({}))),
    with_pi => through_team(pi(Options::new(), "openai-responses", "gpt-5.4", 128_000)),
    with_gemini => through_team(gemini_with_env_file(Options::new())),
    with_aider => through_team(aider(Options::new(), "openai/gpt-4o")),
}

async fn through_team(bench: Bench) {
    let mut bench = prepare(bench);
    let folding = std::fs::read_to_string(bench.launch.home().join("config.toml")).unwrap();
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let team = Pleat::launch().config(&format!(
        "{folding}\n[access.tokens]\nada = '{TOKEN}'\n[tls]\ncertificate = 'chain.pem'\nkey = 'key.pem'"
    ));
    let chain = team.write("chain.pem", &made.cert.pem());
    team.write("key.pem", &made.signing_key.serialize_pem());
    let team = team.env("PLEAT_LOG", "debug").start().await;
    bench.env("PLEAT_TEAM", &team.url.replace("127.0.0.1", "localhost"));
    bench.env("PLEAT_TOKEN", TOKEN);
    bench.env("PLEAT_EXTRA_CA_CERTS", chain.to_str().unwrap());

    take_both_turns(&bench).await;

    assert!(team.log().contains("tenant=ada") && !team.log().contains(TOKEN));
    for prompt in bench.provider.prompts() {
        let sent = format!("{:?} {} {:?}", prompt.headers, prompt.path, prompt.body);
        assert!(!sent.contains(TOKEN));
    }
    // The agents' own logs and transcripts are in the member's home. grep's 1 means no match.
    let mut search = bench.command("grep");
    search.args(["-rlF", TOKEN]).arg(bench.launch.home());
    assert_eq!(search.status().await.unwrap().code(), Some(1));
}
