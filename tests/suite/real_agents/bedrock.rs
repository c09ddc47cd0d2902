//! Each agent that has Bedrock, and boto3, against a simulator that checks every signature.

use std::os::unix::fs::PermissionsExt as _;

use pleat_sim::{AwsKey, Cloud, Options};
use serde_json::json;

use super::agents;
use super::bench::{Agent, Bench, KEY, Way};
use super::shell::Shell;
use super::task::{both_turns, prepare, take_both_turns, with_sdk};
use crate::harness::in_repository;

const MODEL: &str = "us.anthropic.claude-opus-5-6";

cases! {
    claude_through_pleat_serve => claude_served(),
    claude_with_a_profile => claude_profile(),
    claude_with_single_sign_on => claude_sso(),
    claude_with_no_key_that_pleat_can_read => claude_keyless(),
    opencode_with_exported_keys => opencode(),
    pi_with_exported_keys => pi(),
    aider_with_exported_keys => aider(),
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

/// The proxy inherits the launcher's environment. Here it runs already, so it has none of these keys.
async fn with_a_keyless_proxy(bench: Bench, cloud: Cloud, set_up: impl FnOnce(Bench) -> Bench) {
    let mut bench = prepare(bench);
    let pleat = bench.launch.clone().start().await;
    bench.env("PLEAT_LISTEN", &pleat.socket_address().to_string());
    let bench = set_up(bench);
    take_both_turns(&bench).await;
    assert!(bench.turns().iter().all(|it| it.cloud() == Some(cloud)));
    assert!(pleat.log().contains(" bedrock-"), "another proxy served");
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

async fn claude_profile() {
    let bench = claude();
    let AwsKey { id, secret, .. } = key();
    let profile = format!(
        "[work]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\naws_session_token = {KEY}"
    );
    bench.write(".aws/credentials", profile);
    bench.write(
        ".claude/settings.json",
        json!({"env": {"AWS_PROFILE": "work"}}),
    );
    both_turns(bench).await;
}

async fn claude_sso() {
    let bench = claude();
    bench.write(
        ".aws/config",
        "[profile work]\nsso_session = made-up\nregion = us-east-1",
    );
    let AwsKey { id, secret, .. } = key();
    let exported =
        json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret, "SessionToken": KEY});
    let script = format!("#!/bin/sh\n[ \"$4\" = --profile=work ] && echo '{exported}'");
    let cli = bench.write("bin/aws", script);
    std::fs::set_permissions(&cli, std::fs::Permissions::from_mode(0o755)).unwrap();
    with_a_keyless_proxy(bench, Cloud::BedrockInvoke, |mut bench| {
        let agent = bench.installed.join("claude/node_modules/.bin");
        let path = [cli.parent().unwrap(), &agent].map(|it| it.to_str().unwrap());
        let system = std::env::var("PATH").unwrap();
        bench.env("PATH", &format!("{}:{system}", path.join(":")));
        bench.env("AWS_PROFILE", "work");
        bench
    })
    .await;
}

/// Only the agent can run this profile's program, since there is no AWS CLI that works.
async fn claude_keyless() {
    let mut bench = claude();
    bench
        .provider
        .set_model(|_| pleat_sim::Reply::say("Hello there."));
    let AwsKey { id, secret, .. } = key();
    let exported =
        json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret, "SessionToken": KEY});
    let file = bench.write("exported.json", exported);
    let profile = format!("[default]\ncredential_process = cat {}", file.display());
    bench.write(".aws/config", profile);
    let cli = bench.write("bin/.keep", "").with_file_name("aws");
    std::os::unix::fs::symlink("/bin/false", &cli).unwrap();
    let agent = bench.installed.join("claude/node_modules/.bin");
    let path = [cli.parent().unwrap(), &agent].map(|it| it.to_str().unwrap());
    bench.env(
        "PATH",
        &format!("{}:{}", path.join(":"), std::env::var("PATH").unwrap()),
    );

    let mut command = bench.agent_command(Way::ThroughPleat);
    command.args(&bench.agent.model).args(["-p", "Hello."]);
    let (output, errors) = bench.finish(command, "").await;
    assert!(output.contains("Hello there.") && errors.contains("runs without pleat"));
    bench.provider.assert_no_rejections();
}

async fn opencode() {
    let bench = agents::opencode(signed(), "amazon-bedrock", MODEL, json!({}));
    let provider = json!({"options": {"endpoint": bench.upstream()}, "models": {MODEL: {}}});
    let settings = json!({"model": format!("amazon-bedrock/{MODEL}"), "provider": {"amazon-bedrock": provider}});
    bench.write(".config/opencode/opencode.json", settings);
    with_a_keyless_proxy(bench, Cloud::BedrockConverse, with_keys).await;
}

async fn pi() {
    let bench = agents::pi(signed(), "bedrock-converse-stream", MODEL, 128_000);
    with_a_keyless_proxy(bench, Cloud::BedrockConverse, with_keys).await;
}

async fn aider() {
    let mut bench = agents::aider(signed(), "bedrock/converse/us.anthropic.claude-sonnet-4-6");
    bench.env("AWS_BEDROCK_RUNTIME_ENDPOINT", &bench.upstream());
    with_a_keyless_proxy(bench, Cloud::BedrockConverse, with_keys).await;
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
