//! Each agent that has Bedrock, and boto3, against a simulator that checks every signature.

use pleat_sim::{AwsKey, Cloud, Options};

use super::agents;
use super::bench::{Agent, Bench, KEY};
use super::shell::Shell;
use super::task::with_sdk;
use crate::harness::in_repository;

const MODEL: &str = "us.anthropic.claude-opus-5-6";

cases! {
    claude_through_pleat_serve => claude_served(),
    boto3_with_sigv4 => boto3(with_keys(sdk_bench(signed())), "sigv4"),
    boto3_with_a_bearer_key_over_tls => boto3_over_tls(),
}

/// Temporary, so that each request holds the token by which the task knows the agent's key.
fn key() -> AwsKey {
    AwsKey {
        session_token: Some(KEY.into()),
        ..AwsKey::new("ASIAMADEUP", "made/up+secret")
    }
}

fn signed() -> Options {
    Options::new().aws_key(&key())
}

fn with_keys(mut bench: Bench) -> Bench {
    bench.env("AWS_REGION", "us-east-1");
    bench.env("AWS_ACCESS_KEY_ID", &key().id);
    bench.env("AWS_SECRET_ACCESS_KEY", &key().secret);
    bench.env("AWS_SESSION_TOKEN", KEY);
    bench
}

fn claude() -> Bench {
    let mut bench = agents::claude_unconfigured(signed(), MODEL);
    bench.env("CLAUDE_CODE_USE_BEDROCK", "1");
    bench.env("ANTHROPIC_BEDROCK_BASE_URL", &bench.upstream());
    bench
}

async fn claude_served() {
    let bench = with_keys(claude());
    let script = format!(
        "[ -e begun ] && again=--continue; touch begun\n\
         ANTHROPIC_BEDROCK_BASE_URL=$2 exec claude --allowedTools=Bash --model {MODEL} $again -p \"$4\""
    );
    let script = bench.write("claude.sh", script);
    let turns = with_sdk(bench, "sh".as_ref(), &script, "").await.turns();
    assert!((turns.iter()).all(|it| it.cloud() == Some(Cloud::BedrockInvoke)));
}

fn sdk_bench(options: Options) -> Bench {
    let agent = Agent {
        shell: Shell::Tool("bash", "command"),
        ..Agent::default()
    };
    Bench::new(options, agent)
}

async fn boto3(bench: Bench, auth: &str) {
    let python = bench.installed.join("venv/bin/python");
    let script = in_repository("tests/e2e/bedrock_agent.py");
    let turns = with_sdk(bench, &python, &script, auth).await.turns();
    assert!(turns.iter().any(|it| it.stream) && turns.iter().any(|it| !it.stream));
}

async fn boto3_over_tls() {
    let mut bench = sdk_bench(Options::new().aws_key(&AwsKey::new("unused", KEY)));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let chain = bench.write("chain.pem", made.cert.pem());
    let private = bench.write("key.pem", made.signing_key.serialize_pem());
    for (name, file) in [
        ("PLEAT_TLS_CERTIFICATE", &chain),
        ("PLEAT_TLS_KEY", &private),
        ("AWS_CA_BUNDLE", &chain),
    ] {
        bench.env(name, file.to_str().unwrap());
    }
    boto3(bench, "bearer").await;
}
