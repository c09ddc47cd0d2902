//! `pleat setup`, `status` and `--undo` after something has changed behind pleat's back.

use std::fs;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};

use serde_json::{Value, json};

use super::setup::{CLAUDE, CODEX, Managed, UNIT, managed, read};
use super::{Machine, until_closed};

const OWN: &str = r#"{"env": {"ANTHROPIC_BASE_URL": "https://a.example"}}"#;
const OWN_CODEX: &str = "openai_base_url = 'https://c.example/v1'\n";

/// All that a command says as it fails.
async fn complaint(machine: &Machine, arguments: &[&str]) -> String {
    let output = machine.command(arguments).output().await.unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn edit(machine: &Machine, name: &str, old: &str, new: &str) {
    let text = read(machine, name).unwrap();
    assert!(text.contains(old), "{text}");
    machine.write(name, &text.replace(old, new));
}

fn variables(machine: &Machine) -> Value {
    serde_json::from_str::<Value>(&read(machine, CLAUDE).unwrap()).unwrap()["env"].take()
}

#[tokio::test]
async fn the_address_stays_until_another_is_given_and_then_every_file_follows() {
    let (first, machine) = managed();
    machine.write(CLAUDE, OWN);
    machine.write(CODEX, OWN_CODEX);
    machine.says(&["setup", "claude"]).await;
    let plain = async |arguments: &[&str]| {
        let mut command = machine.command(arguments);
        let output = command.env_remove("PLEAT_LISTEN").output().await.unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let assert_all_at = async |address: &str| {
        let said = plain(&["status"]).await;
        assert_eq!(said.matches(address).count(), 3, "{said}");
        assert!(said.lines().all(|line| line.starts_with("ok")), "{said}");
    };
    plain(&["setup", "codex"]).await;
    assert_all_at(&first.address).await;
    assert!(plain(&["stop"]).await.starts_with("Stopped."));
    until_closed(&first.address).await;
    assert!(plain(&["status"]).await.contains("cannot reach a model"));
    assert!(plain(&["setup", "claude"]).await.contains("set up already"));
    assert_all_at(&first.address).await;

    let second = Managed::new(&machine.0);
    plain(&["setup", "claude", "--listen", &second.address]).await;
    assert_all_at(&second.address).await;
    until_closed(&first.address).await;
    for agent in ["claude", "codex"] {
        plain(&["setup", agent, "--undo"]).await;
    }
    let files = [CLAUDE, CODEX, UNIT].map(|name| read(&machine, name));
    assert_eq!(files, [Some(OWN.into()), Some(OWN_CODEX.into()), None]);
}

#[tokio::test]
async fn undoing_takes_pleat_out_of_a_url_that_was_edited() {
    let (_managed, machine) = managed();
    for (edited, left) in [
        ("/https://b.example/x", "https://b.example/x"),
        ("/", "https://a.example"),
    ] {
        machine.write(CLAUDE, OWN);
        machine.says(&["setup", "claude"]).await;
        edit(&machine, CLAUDE, "/https://a.example", edited);
        let said = machine.says(&["setup", "claude", "--undo"]).await;
        assert!(!said.contains("stays as it is"), "{said}");
        assert_eq!(variables(&machine), json!({"ANTHROPIC_BASE_URL": left}));
    }
}

#[tokio::test]
async fn undoing_needs_no_record_and_no_wrapped_url_is_recorded_as_the_original() {
    let (managed, machine) = managed();
    machine.write(CLAUDE, OWN);
    machine.write(CODEX, OWN_CODEX);
    for agent in ["claude", "codex"] {
        machine.says(&["setup", agent]).await;
    }
    fs::remove_dir_all(machine.0.data_dir().join("setup")).unwrap();
    let said = machine.says(&["status"]).await;
    assert_eq!(said.matches("always through pleat").count(), 2, "{said}");
    machine.says(&["setup", "claude"]).await;
    machine.says(&["setup", "claude", "--undo"]).await;
    assert_eq!(read(&machine, CLAUDE).unwrap(), OWN);
    assert!(read(&machine, UNIT).is_some());
    machine.says(&["setup", "codex", "--undo"]).await;
    let files = [CODEX, UNIT].map(|name| read(&machine, name));
    assert_eq!(files, [Some(OWN_CODEX.into()), None]);
    until_closed(&managed.address).await;

    let url = format!(
        "http://{}/run-claude/https://vertex.invalid/v1",
        managed.address
    );
    let settings = json!({"env": {"ANTHROPIC_VERTEX_BASE_URL": url, "A": "b"}});
    machine.write(CLAUDE, &settings.to_string());
    machine.says(&["setup", "claude", "--undo"]).await;
    assert_eq!(variables(&machine), json!({"A": "b"}));
}

#[tokio::test]
async fn a_restored_file_and_another_folder_are_set_up_too() {
    let (managed, machine) = managed();
    machine.write(CLAUDE, OWN);
    machine.says(&["setup", "claude"]).await;
    let set_up = read(&machine, CLAUDE);
    machine.write(CLAUDE, OWN);
    let said = complaint(&machine, &["status"]).await;
    assert!(
        said.contains("no longer leads claude through pleat"),
        "{said}"
    );
    machine.says(&["setup", "claude"]).await;
    assert_eq!(read(&machine, CLAUDE), set_up);

    let (other, other_file) = (
        machine.env("CLAUDE_CONFIG_DIR", "other"),
        "project/other/settings.json",
    );
    other.says(&["setup", "claude"]).await;
    assert!(
        read(&machine, other_file)
            .unwrap()
            .contains(&managed.address)
    );
    assert!(machine.says(&["status"]).await.contains(other_file));

    fs::remove_file(machine.0.home().join(UNIT)).unwrap();
    machine.says(&["setup", "claude", "--undo"]).await;
    let files = [CLAUDE, other_file].map(|name| read(&machine, name));
    assert_eq!(files, [Some(OWN.into()), None]);
    until_closed(&managed.address).await;
}

#[tokio::test]
async fn a_file_keeps_its_link_and_its_owner_and_a_read_only_one_is_left_alone() {
    let (_managed, machine) = managed();
    let link = machine
        .write(".claude/other", "")
        .with_file_name("settings.json");
    std::os::unix::fs::symlink("../dotfiles/claude.json", &link).unwrap();
    machine.says(&["setup", "claude"]).await;
    assert!(link.is_symlink() && read(&machine, "dotfiles/claude.json").is_some());
    machine.says(&["setup", "claude", "--undo"]).await;
    assert!(link.is_symlink() && !link.exists());

    machine.write(CLAUDE, OWN);
    let _only_as_root = std::os::unix::fs::chown(&link, Some(1234), Some(1234));
    let owner = || link.metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let first_owner = owner();
    let set_mode = |mode| fs::set_permissions(&link, fs::Permissions::from_mode(mode)).unwrap();
    for arguments in [&["setup", "claude"][..], &["setup", "claude", "--undo"]] {
        let files = || [CLAUDE, UNIT].map(|name| read(&machine, name));
        let before = files();
        set_mode(0o444);
        assert!(complaint(&machine, arguments).await.contains("read-only"));
        assert_eq!(files(), before);
        set_mode(0o644);
        machine.says(arguments).await;
        assert_eq!(owner(), first_owner);
    }
    assert_eq!(read(&machine, CLAUDE).unwrap(), OWN);
}

#[tokio::test]
async fn of_two_keys_with_one_name_the_last_counts() {
    let (managed, machine) = managed();
    let twice = r#"{"a": 1, "env": {"ANTHROPIC_BASE_URL": "https://a.example"}, "env": {}}"#;
    machine.write(CLAUDE, twice);
    machine.says(&["setup", "claude"]).await;
    let url = format!(
        "http://{}/run-claude/https://api.anthropic.com",
        managed.address
    );
    assert_eq!(variables(&machine)["ANTHROPIC_BASE_URL"], url);
    edit(&machine, CLAUDE, r#""a": 1"#, r#""a": 2"#);
    machine.says(&["setup", "claude", "--undo"]).await;
    assert_eq!(variables(&machine), json!({}));
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_quotes_no_value() {
    let (_managed, machine) = managed();
    let machine = machine.env("LOGIN", "Logged in using an API key");
    fs::remove_file(machine.0.home().join("bin/pi")).unwrap();
    let no_url = "model_provider = 'own'\n[model_providers.own]\nname = 'hunter2'";
    for (agent, file, text, cause) in [
        (
            "claude",
            CLAUDE,
            "\n{\"a\": \"hunter2\",\n}",
            "trailing comma at line 3",
        ),
        ("claude", CLAUDE, "\"hunter2\"", "no JSON object"),
        ("codex", CODEX, "\nmodel = hunter2", "config.toml: line 2:9"),
        (
            "codex",
            CODEX,
            no_url,
            "[model_providers.own] has no `base_url`",
        ),
        ("pi", CLAUDE, "", "use `pleat run pi`"),
    ] {
        machine.write(file, text);
        let said = complaint(&machine, &["setup", agent]).await;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}
