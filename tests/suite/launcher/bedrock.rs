//! Claude Code is routed to Bedrock only if the proxy can sign in its place. No request is sent here.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use super::routes::{assert_runs_unchanged, machine, upstream};
use super::{Machine, Run};

fn on_bedrock(machine: &Machine) -> Machine {
    (machine.env("CLAUDE_CODE_USE_BEDROCK", "1")).env("AWS_EC2_METADATA_DISABLED", "true")
}

fn bedrock_url(run: &Run) -> &str {
    upstream(run.variable("ANTHROPIC_BEDROCK_BASE_URL").unwrap())
}

#[tokio::test]
async fn the_region_is_the_one_that_the_agent_would_use() {
    let (machine, _proxy) = machine().await;
    let machine = on_bedrock(&machine).env("AWS_BEARER_TOKEN_BEDROCK", "secret");
    machine.write(
        ".aws/config",
        "[profile work]\nregion = eu-west-3\n[profile own]\nendpoint_url = x",
    );
    for (variables, region) in [
        (&[][..], "us-east-1"),
        (&[("AWS_PROFILE", "work")], "eu-west-3"),
        (
            &[("AWS_PROFILE", "work"), ("AWS_REGION", "us-west-2")],
            "us-west-2",
        ),
    ] {
        let machine =
            (variables.iter()).fold(machine.clone(), |it, (name, value)| it.env(name, value));
        let expected = format!("https://bedrock-runtime.{region}.amazonaws.com");
        assert_eq!(bedrock_url(&machine.run(&["claude"]).await), expected);
    }
    for (name, value, reason) in [
        ("AWS_REGION", "a.example/", "letters, digits and hyphens"),
        ("AWS_PROFILE", "own", "endpoint_url is set"),
        (
            "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION",
            "us-west-2",
            "only one",
        ),
    ] {
        assert_runs_unchanged(&machine.env(name, value), &["claude"], reason).await;
    }
}

#[tokio::test]
async fn a_key_is_shared_for_the_length_of_the_run() {
    let (machine, _proxy) = machine().await;
    let machine = on_bedrock(&machine);
    assert_runs_unchanged(&machine, &["claude"], "version 2 of the AWS CLI").await;

    let keyed =
        (machine.env("AWS_ACCESS_KEY_ID", "AKIAMADEUP")).env("AWS_SECRET_ACCESS_KEY", "secret");
    let run = keyed.run(&["claude"]).await;
    let url = run.variable("ANTHROPIC_BEDROCK_BASE_URL").unwrap();
    let id = &url.split_once("/run-").unwrap().1[..32];
    let file = machine
        .0
        .data_dir()
        .join("runs")
        .join(id)
        .join("aws-keys.json");
    assert!(
        std::fs::read_to_string(&file)
            .unwrap()
            .contains("AKIAMADEUP")
    );
    let folder = file.parent().unwrap().parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    run.end().await;
    assert!(!file.exists());
}

#[tokio::test]
async fn only_a_trusted_folder_names_the_program_that_prints_the_key() {
    let (machine, _proxy) = machine().await;
    let machine = on_bedrock(&machine);
    let own = json!({"awsCredentialExport": "print-key # mine"}).to_string();
    machine.write(".claude/settings.json", &own);
    let run = machine.run(&["claude"]).await;
    let settings: Value =
        serde_json::from_slice(&std::fs::read(&run.arguments[1]).unwrap()).unwrap();
    let command = settings["awsCredentialExport"].as_str().unwrap();
    assert!(
        command.starts_with("(\nprint-key # mine\n) | tee -a '"),
        "{command}"
    );

    for cloned in [
        own,
        json!({"env": {"AWS_CONFIG_FILE": "config"}}).to_string(),
    ] {
        machine.write("project/.claude/settings.json", &cloned);
        assert_runs_unchanged(&machine, &["claude"], "not trusted").await;
    }
}
