//! `pleat setup`, with a script in the service manager's place.

use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;

use pleat_sim::{At, Client, Gate, Protocol, Provider, Reply};

use super::{Machine, until_closed};
use crate::harness::{Launch, eventually, unused_address};

/// Runs the unit with only the variables that it names, and a home.
const SYSTEMCTL: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin unit=$HOME/.config/systemd/user/pleat.service
[ "$1" = --user ] && [ ! -e "$HOME/broken" ] || { echo "no bus" >&2; exit 1; }
case $2 in
enable)
    [ -e "$HOME/pid" ] && exit
    cd /
    eval "env -i HOME='$HOME' $(sed -n 's/^Environment=//p; s/^ExecStart=\(.*\)//' "$unit" | tr '\n' ' ') \
        $(sed -n 's/^ExecStart=//p' "$unit") </dev/null >/dev/null 2>&1 &"
    echo $! >"$HOME/pid" ;;
stop | disable)
    [ "$2" = stop ] || [ -e "$unit" ] || { echo "no such unit" >&2; exit 1; }
    [ -e "$HOME/pid" ] || exit 0
    pid=$(cat "$HOME/pid")
    kill "$pid"
    for _ in $(seq 500); do [ -e "/proc/$pid/exe" ] && sleep 0.02; done
    rm -f "$HOME/pid" ;;
esac
"#;

/// A home whose `bin` has the stand-in. The service ends when this is dropped.
pub struct Managed {
    home: PathBuf,
    /// Keeps the home, which holds the stand-in, until the service has been stopped.
    _launch: Launch,
    pub address: String,
}

impl Managed {
    pub fn new(launch: &Launch) -> Self {
        executable(launch, "bin/systemctl", SYSTEMCTL);
        Self {
            home: launch.home().into(),
            _launch: launch.clone(),
            address: unused_address().to_string(),
        }
    }

    /// As a package manager installs or upgrades pleat.
    pub fn install_binary(&self) -> PathBuf {
        let [new, path] = ["bin/new", "bin/pleat"].map(|name| self.home.join(name));
        // In a process of its own: no child of another test may inherit the open file.
        let mut copy = std::process::Command::new("cp");
        assert!(
            copy.arg(crate::harness::program())
                .arg(&new)
                .status()
                .unwrap()
                .success()
        );
        std::fs::rename(new, &path).unwrap();
        path
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let mut stop = std::process::Command::new(self.home.join("bin/systemctl"));
        let _ = stop
            .args(["--user", "stop"])
            .env("HOME", &self.home)
            .status();
    }
}

pub fn executable(launch: &Launch, name: &str, script: &str) {
    let path = launch.write(name, script);
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

pub(super) fn managed() -> (Managed, Machine) {
    let machine = Machine::new();
    let managed = Managed::new(&machine.0);
    let machine = machine.env("PLEAT_LISTEN", &managed.address);
    (managed, machine)
}

pub(super) fn read(machine: &Machine, name: &str) -> Option<String> {
    std::fs::read_to_string(machine.0.home().join(name)).ok()
}

pub(super) const UNIT: &str = ".config/systemd/user/pleat.service";
pub(super) const CLAUDE: &str = ".claude/settings.json";
pub(super) const CODEX: &str = ".codex/config.toml";

#[tokio::test]
async fn two_agents_are_set_up_and_undone_with_their_files_as_they_began() {
    let provider = Provider::start(|_| Reply::say("Hello."));
    let (upstream, (managed, machine)) = (provider.url(), managed());
    let claude = format!(
        "{{\n\t\"z\" : [1,2],\n\t\"env\": {{ \"ANTHROPIC_BASE_URL\": \"{upstream}\" }}\n}}"
    );
    let codex = format!(
        "\u{feff}# Mine.\r\nmodel_provider='own'\r\n\r\n[model_providers.own]\r\nbase_url = '{upstream}/v1'  # Here.\r\n"
    );
    let linked = machine.write("dotfiles/claude.json", &claude);
    let link = machine
        .write(".claude/other", "")
        .with_file_name("settings.json");
    std::os::unix::fs::symlink(&linked, &link).unwrap();
    let mode = || linked.metadata().unwrap().permissions().mode();
    let mode_before = mode();
    machine.write(CODEX, &codex);

    let claude_url = format!("http://{}/run-claude/{upstream}", managed.address);
    let shown = machine.says(&["setup", "claude", "--dry-run"]).await;
    assert!(
        shown.contains(&format!("+ env.ANTHROPIC_BASE_URL = \"{claude_url}\"")),
        "{shown}"
    );
    assert_eq!(
        (read(&machine, CLAUDE), read(&machine, UNIT)),
        (Some(claude.clone()), None)
    );

    for agent in ["claude", "codex", "claude"] {
        machine.says(&["setup", agent]).await;
    }
    let codex_url = format!("http://{}/{upstream}/v1", managed.address);
    assert_eq!(
        read(&machine, CLAUDE).unwrap(),
        claude.replace(&upstream, &claude_url)
    );
    assert_eq!(
        read(&machine, CODEX).unwrap(),
        codex.replace(&format!("{upstream}/v1"), &codex_url)
    );
    assert!(link.is_symlink() && mode() == mode_before);
    let mut client = Client::new(Protocol::Anthropic, claude_url).header("x-app", "cli");
    client.ask("Hi.").await.unwrap();
    assert!(provider.last_prompt().system_text().contains("compress"));
    let said = machine.says(&["status"]).await;
    assert!(said.contains("pleat: claude") && said.contains("pleat: codex"));

    assert!(
        machine
            .says(&["stop"])
            .await
            .contains("claude needs the proxy")
    );
    until_closed(&managed.address).await;
    machine.says(&["setup", "codex"]).await;
    machine.says(&["setup", "codex", "--undo"]).await;
    client.ask("More.").await.unwrap();
    machine.says(&["setup", "claude", "--undo"]).await;
    until_closed(&managed.address).await;
    let files = [CLAUDE, CODEX, UNIT].map(|name| read(&machine, name));
    assert_eq!(files, [Some(claude), Some(codex), None]);
    assert!(
        machine
            .says(&["setup", "claude", "--undo"])
            .await
            .contains("nothing to undo")
    );
}

#[tokio::test]
async fn undoing_keeps_what_was_changed_meanwhile_and_leaves_no_file_that_was_not_there() {
    let (_managed, machine) = managed();
    let machine = machine.env("LOGIN", "Logged in using an API key");
    machine.write(CLAUDE, "{\n  \"model\": \"opus\"\n}\n");
    for agent in ["claude", "codex"] {
        machine.says(&["setup", agent]).await;
    }
    assert!(
        read(&machine, CODEX)
            .unwrap()
            .ends_with("/https://api.openai.com/v1\"\n")
    );
    let edited = read(&machine, CLAUDE).unwrap();
    machine.write(
        CLAUDE,
        &edited
            .replace("opus", "haiku")
            .replace("\"true\"", "\"auto\""),
    );
    let said = machine.says(&["setup", "claude", "--undo"]).await;
    assert!(
        said.contains("env.ENABLE_TOOL_SEARCH has been changed since"),
        "{said}"
    );
    let left =
        "{\n  \"model\": \"haiku\",\n  \"env\": {\n    \"ENABLE_TOOL_SEARCH\": \"auto\"\n  }\n}\n";
    assert_eq!(read(&machine, CLAUDE).unwrap(), left);
    machine.says(&["setup", "codex", "--undo"]).await;
    assert_eq!(read(&machine, CODEX), None);
}

#[tokio::test]
async fn a_set_up_that_cannot_work_changes_nothing() {
    let (_managed, machine) = managed();
    let stranger = Provider::start(|_| Reply::error(500));
    let refusal = async |machine: &Machine, agent, why: &str| {
        let before = read(machine, CLAUDE);
        let output = machine.command(&["setup", agent]).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(why), "{said}");
        assert_eq!((read(machine, CLAUDE), read(machine, UNIT)), (before, None));
    };
    refusal(&machine, "aider", "use `pleat run aider`").await;
    refusal(&machine, "codex", "log in").await;
    refusal(
        &machine.env("PLEAT_LISTEN", &stranger.url()),
        "claude",
        "another program",
    )
    .await;
    refusal(
        &machine.env("PLEAT_LISTEN", "0"),
        "claude",
        "stays the same",
    )
    .await;
    machine.write("broken", "");
    refusal(&machine, "claude", "no bus").await;
    machine.write(CLAUDE, "{ not JSON");
    refusal(&machine, "claude", "cannot parse").await;
}

#[tokio::test]
async fn no_service_is_made_of_a_program_in_a_runners_cache() {
    let (_managed, machine) = managed();
    let cached = machine
        .write(".npm/_npx/1/node_modules/.bin/other", "")
        .with_file_name("pleat");
    std::os::unix::fs::symlink(crate::harness::program(), &cached).unwrap();
    let mut setup = machine.command_of(cached, &["setup", "claude"]);
    let output = setup.output().await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("install pleat first"), "{said}");
    assert_eq!((read(&machine, CLAUDE), read(&machine, UNIT)), (None, None));
}

#[tokio::test]
async fn the_service_starts_before_there_is_a_data_folder() {
    let (managed, machine) = managed();
    let mut service = machine.command(&["serve", "--always-on"]).spawn().unwrap();
    eventually("the service's proxy", async || {
        assert_eq!(service.try_wait().unwrap(), None);
        read(&machine, "data/proxy.log").filter(|log| log.contains(&managed.address))
    })
    .await;
    machine.write("pid", &service.id().unwrap().to_string());
}

#[tokio::test]
async fn launchd_gets_a_property_list_with_its_text_escaped() {
    let (managed, machine) = managed();
    // It starts the proxy that the list describes, and the other stand-in ends it.
    let launchctl = format!(
        "#!/bin/sh\n[ $1 = bootstrap ] || exit 1\n{} serve --always-on >/dev/null 2>&1 &\necho $! >$HOME/pid",
        crate::harness::program()
    );
    executable(&machine.0, "mac/launchctl", &launchctl);
    executable(&machine.0, "mac/claude", super::AGENT);
    let mac = machine.env("PATH", machine.0.home().join("mac").to_str().unwrap());
    mac.env("PGPASSWORD", "a<b&c")
        .says(&["setup", "claude"])
        .await;
    let list = read(&machine, "Library/LaunchAgents/pleat.proxy.plist").unwrap();
    for piece in [
        "<key>PGPASSWORD</key><string>a&lt;b&amp;c</string>",
        &managed.address,
    ] {
        assert!(list.contains(piece), "{list}");
    }
}

#[tokio::test]
async fn a_new_binary_takes_over_while_a_reply_is_in_flight_and_a_broken_one_does_not() {
    let provider = Provider::start(|_| Reply::say("Hello."));
    let (managed, machine) = managed();
    let machine = Machine(machine.0.config("limits.shutdown_timeout_s = 0"));
    let mut setup = machine.command_of(managed.install_binary(), &["setup", "claude"]);
    assert!(setup.output().await.unwrap().status.success());
    let logged = async |words: &str, count| {
        let has_it = async || (machine.proxy_log().matches(words).count() == count).then_some(());
        eventually(words, has_it).await;
    };
    let url = format!("http://{}/{}", managed.address, provider.url());
    let gate = Gate::new();
    let held = gate.clone();
    provider.set_model(move |prompt| match prompt.contains("Take your time.") {
        true => Reply::say("Hello.").hold(At::Ending, &held),
        false => Reply::say("Hello."),
    });
    let mut slow = Client::new(Protocol::Anthropic, &url);
    slow.user("Take your time.");
    let stream = slow.start().await.unwrap();
    let ask = async || Client::new(Protocol::Chat, &url).ask("Hi.").await.unwrap();

    managed.install_binary();
    let keep_asking = async {
        loop {
            ask().await;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = keep_asking => {}
        () = logged("stopping once", 1) => {}
    }
    logged("listening on", 2).await;
    ask().await;
    gate.release();
    assert_eq!(stream.finish().await.unwrap().text, "Hello.");
    // The old proxy is just closing that connection. Agents send again if their request crosses that.
    if slow.ask("More.").await.is_err() {
        slow.send().await.unwrap();
    }

    std::fs::remove_file(machine.0.home().join("bin/pleat")).unwrap();
    executable(&machine.0, "bin/pleat", "#!/bin/sh\nexit 1");
    logged("the old one serves on", 1).await;
    ask().await;
}
