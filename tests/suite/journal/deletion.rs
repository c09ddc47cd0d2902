//! Data goes away: by age, all at once, by itself, on a full disk, and when the deleting process dies.

use std::fs;
use std::io::{BufRead as _, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use pleat_sim::{Generator, Size};

use super::fixture::texts;
use super::*;

const MODE: (Protocol, bool) = (Protocol::Anthropic, true);
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// The conversation that had the latest turn.
async fn latest(pleat: &Pleat) -> String {
    let listing = pleat.json("/_pleat/api/conversations").await;
    listing["conversations"][0]["id"].as_str().unwrap().into()
}

fn age(launch: &Launch, id: &str, days: u64) {
    let age = days * DAY_MS;
    let update = format!("UPDATE conversations SET updated = updated - {age} WHERE id = '{id}'");
    sql(launch, &update);
}

fn ids(launch: &Launch) -> Vec<String> {
    let ids = sql(launch, "SELECT id FROM conversations ORDER BY started");
    ids.lines().map(Into::into).collect()
}

fn folder_bytes(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).unwrap();
    files.map(|it| it.unwrap().metadata().unwrap().len()).sum()
}

fn roomy() -> Launch {
    Pleat::launch().config("[context]\nwindow = 50000000")
}

/// A conversation that comes whole, is stored, and is indexed. Returns its id.
async fn import(pleat: &Pleat, seed: u64, bytes: usize) -> (Rig, String) {
    let mut rig = Rig::with(pleat, MODE, Options::new().window(50_000_000));
    Generator::new(seed).grow(&mut rig.client, Size::Bytes(bytes));
    rig.work(1).await;
    (rig, search_latest(pleat).await)
}

/// Returns the conversation's id.
async fn search_latest(pleat: &Pleat) -> String {
    let id = latest(pleat).await;
    let search =
        format!("/_pleat/api/conversations/{id}/search?q=%22fix+the+build%22&order=oldest");
    assert_eq!(pleat.json(&search).await["hits"][0]["target"], "m00001");
    id
}

/// A hidden round fails unless it is stored.
async fn assert_usable(pleat: &Pleat, rig: &mut Rig) {
    answer_to(rig, "acp_status", json!({})).await;
    search_latest(pleat).await;
}

#[tokio::test]
async fn pruning_takes_what_is_old_and_spares_the_past_of_a_recent_fork() {
    let pleat = launch().start().await;
    let launch = &pleat.launch;
    let mut rig = folded(&pleat, Protocol::Anthropic, Options::new()).await;
    let fork = rig.client.clone();
    rig.work(1).await;
    let old = latest(&pleat).await;
    rig.client = fork;
    rig.work(1).await;
    let recent = latest(&pleat).await;
    Rig::new(&pleat, MODE).work(1).await;
    let foreign = latest(&pleat).await;
    let give_away = format!("UPDATE conversations SET tenant = 'bob' WHERE id = '{foreign}'");
    sql(launch, &give_away);
    for (id, days) in [(&old, 31), (&recent, 29), (&foreign, 31)] {
        age(launch, id, days);
    }

    for (age, hint) in [("30", "a unit"), ("0d", "above 0"), ("3m", "months")] {
        let mut prune = launch.command();
        let output = prune.args(["conversations", "prune", "--older-than", age]);
        let output = output.output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(hint));
    }
    let mut status = launch.command();
    let status = status.args(["status", "--listen", "0"]).output().unwrap();
    assert!(String::from_utf8_lossy(&status.stdout).contains("conversations prune"));
    let prune =
        |more: &[&str]| conversations(launch, &[&["prune", "--older-than", "30d"], more].concat());
    assert!(prune(&["--dry-run"]).starts_with("Would delete 1 conversation."));
    assert_eq!(ids(launch).len(), 3);
    let said = prune(&[]);
    assert!(said.starts_with("Deleted 1 conversation.") && said.contains("--all-tenants"));
    assert_eq!(ids(launch), [recent.clone(), foreign]);
    assert!(!prune(&["--all-tenants"]).contains("--all-tenants"));
    assert_eq!(ids(launch), [recent]);
    let opened = answer_to(&mut rig, "decompress", json!({"blockId": "b1"})).await;
    assert!(opened.contains("output-1-begins"));
}

#[tokio::test]
async fn what_forks_keep_of_a_deleted_conversation_is_said_and_can_be_found() {
    let pleat = launch().start().await;
    let (launch, mut rig) = (&pleat.launch, Rig::new(&pleat, MODE));
    let mut generations = Vec::new();
    for _ in 0..3 {
        rig.work(3).await;
        let fork = rig.client.clone();
        rig.work(1).await;
        generations.push(latest(&pleat).await);
        rig.client = fork;
    }
    let [first, middle, last] = &generations[..] else {
        unreachable!()
    };
    let said = conversations(launch, &["delete", middle]);
    assert!(
        said.contains("a fork continues") && said.contains(first),
        "{said}"
    );
    let found = conversations(launch, &["search", "output-5-begins"]);
    assert!(found.contains(last) && !found.contains(first), "{found}");
    let said = conversations(launch, &["delete", first, last]);
    assert!(!said.contains("fork"), "{said}");
}

#[tokio::test]
async fn the_proxy_clears_the_log_if_a_reader_kept_the_deletion_from_it() {
    let mut pleat = launch().start().await;
    if pleat.launch.database().is_some() {
        return;
    }
    Rig::new(&pleat, MODE).work(3).await;
    let (id, path) = (latest(&pleat).await, store_path(&pleat.launch));
    let reader = open_store(&pleat.launch);
    (reader.execute_batch("BEGIN; SELECT count(*) FROM parts")).unwrap();
    let mut delete = pleat.launch.command();
    let output = delete.args(["conversations", "delete", &id]).output();
    assert!(String::from_utf8_lossy(&output.unwrap().stderr).contains("not finished"));
    // It stays open, or else the last to close would empty the log.
    reader.execute_batch("COMMIT").unwrap();
    pleat.restart().await;
    eventually("the text to go", async || {
        let files = [path.clone(), path.with_extension("sqlite-wal")];
        let bytes = files.map(|file| fs::read(file).unwrap()).concat();
        (memchr::memmem::find(&bytes, b"output-1-begins").is_none()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn retention_applies_by_itself_once_it_is_set() {
    let pleat = launch().start().await;
    let mut rigs = Vec::new();
    for days in [400, 8, 6] {
        rigs.push(folded(&pleat, Protocol::Chat, Options::new()).await);
        age(&pleat.launch, &latest(&pleat).await, days);
    }
    let before = ids(&pleat.launch);
    assert_eq!(before.len(), 3);
    pleat.launch.write("config.toml", "retention = \"1w\"");
    pleat.wait_for_log("deleted by `retention`: 2").await;
    assert_eq!(ids(&pleat.launch), before[2..]);
    assert_unfolded(&*peek(&rigs[1], &rigs[1].client).await);
    assert_folded(&*peek(&rigs[2], &rigs[2].client).await);
    let refusal = Pleat::launch().config("retention = 30").refusal().await;
    assert!(refusal.contains("such as \"30d\""), "{refusal}");
}

#[tokio::test]
async fn the_space_of_what_is_deleted_comes_back() {
    let pleat = roomy().on_sqlite().start().await;
    let folder = pleat.launch.data_dir();
    let (_, large) = import(&pleat, 1, 3_000_000).await;
    let (mut rig, _) = import(&pleat, 2, 300_000).await;
    rig.client.user(&Generator::new(3).source(700_000));
    rig.work(1).await;
    latest(&pleat).await;
    let before = folder_bytes(&folder);
    conversations(&pleat.launch, &["delete", &large]);
    assert!(folder_bytes(&folder) < before / 3, "{before}");
    assert_usable(&pleat, &mut rig).await;

    latest(&pleat).await;
    conversations(&pleat.launch, &["delete", "--all"]);
    assert_empty(&pleat.launch);
    assert!(folder_bytes(&folder) < 1_000_000);
}

#[tokio::test]
async fn a_deletion_that_is_killed_is_finished_by_the_proxy_and_harms_nobody() {
    let mut pleat = roomy().start().await;
    let (_, doomed) = import(&pleat, 1, 2_000_000).await;
    // It has the same first half.
    let (_, twin) = import(&pleat, 1, 1_000_000).await;
    let before = texts(&pleat.launch, &twin);
    pleat.kill();
    let mut command = pleat.launch.command();
    let mut child = command
        .args(["conversations", "delete", &doomed])
        .spawn()
        .unwrap();
    while ids(&pleat.launch).len() > 1 {
        assert!(child.try_wait().unwrap().is_none_or(|it| it.success()));
    }
    child.kill().unwrap();
    child.wait().unwrap();

    pleat.restart().await;
    let left = format!(
        "SELECT count(*) FROM litter UNION SELECT count(*) FROM nodes WHERE conversation = '{doomed}'"
    );
    eventually("the sweep", async || {
        (sql(&pleat.launch, &left) == "0").then_some(())
    })
    .await;
    assert_eq!(texts(&pleat.launch, &twin), before);
    conversations(&pleat.launch, &["delete", &twin]);
    assert_empty(&pleat.launch);
}

#[tokio::test]
async fn a_conversation_begins_anew_though_its_deleted_namesake_is_not_swept_up_yet() {
    let mut pleat = launch().start().await;
    let mut rig = folded(&pleat, Protocol::Chat, Options::new()).await;
    let id = latest(&pleat).await;
    // As after a deletion's first step.
    pleat.kill();
    sql(&pleat.launch, "DELETE FROM conversations");
    sql(
        &pleat.launch,
        &format!("INSERT INTO litter VALUES ('{id}', 0)"),
    );
    pleat.restart().await;
    rig.reconnect(&pleat);
    assert_unfolded(&*peek(&rig, &rig.client).await);
    rig.client.truncate(1);
    rig.work(2).await;
    assert_eq!(latest(&pleat).await, id);
    assert_eq!(sql(&pleat.launch, "SELECT count(*) FROM nodes"), "4");
    assert!(!pleat.log().contains("ERROR"), "{}", pleat.log());
}

#[tokio::test]
async fn turns_that_cross_deletions_leave_every_conversation_whole() {
    let pleat = launch().start().await;
    let is_done = std::cell::Cell::new(false);
    // All bring the same texts, and fork.
    let users = (0..4).map(async |_| {
        let mut rig = Rig::new(&pleat, MODE);
        rig.provider.set_model(|_: &Prompt| Reply::say("Done."));
        for turn in (0..).take_while(|_| !is_done.get()) {
            rig.client
                .truncate(turn % 5)
                .user(&format!("Task {}.", turn % 7));
            if let Err(failure) = rig.client.send().await {
                assert!(failure.to_string().contains("was deleted"), "{failure}");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    let operator = async {
        for _ in 0..6 {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let all = pleat.json("/_pleat/api/conversations").await;
            let ids = all["conversations"].as_array().unwrap().iter().step_by(2);
            let mut delete = tokio::process::Command::from(pleat.launch.command());
            delete.args(["conversations", "delete"]);
            delete.args(ids.map(|it| it["id"].as_str().unwrap()));
            let output = delete.output().await.unwrap();
            assert!(output.status.success() || all["total"] == 0, "{output:?}");
        }
        is_done.set(true);
    };
    tokio::join!(join_all(users), operator);
    latest(&pleat).await;
    for id in ids(&pleat.launch) {
        pleat
            .json(&format!("/_pleat/api/conversations/{id}/messages"))
            .await;
    }
    conversations(&pleat.launch, &["delete", "--all"]);
    assert_empty(&pleat.launch);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs unshare and nsenter"]
async fn deleting_works_on_a_full_disk() {
    let launch = roomy().on_sqlite();
    fs::create_dir(launch.data_dir()).unwrap();
    // The small disk exists only for this process and those that join it. It ends with its input.
    let mount = r#"mount -t tmpfs -o size=48m none "$0" && echo mounted && read -r _"#;
    let mut holder = Command::new("unshare");
    holder
        .args(["-Urm", "sh", "-c", mount])
        .arg(launch.data_dir());
    let mut holder = holder
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "mounted");
    let join = r#"exec nsenter --target "$HOLDER" --user --mount --preserve-credentials "$0" "$@""#;
    let launch = launch
        .env("HOLDER", holder.id().to_string())
        .under(["/bin/sh", "-c", join]);
    let disk = PathBuf::from(format!(
        "/proc/{}/root{}",
        holder.id(),
        launch.data_dir().display()
    ));
    let fill_up = || {
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(disk.join("other"))
            .unwrap();
        let error = std::io::copy(&mut std::io::repeat(1), &mut file).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    };

    let mut pleat = launch.clone().start().await;
    let (_, first) = import(&pleat, 1, 2_000_000).await;
    let (mut kept, _) = import(&pleat, 2, 1_000_000).await;
    fill_up();
    // The proxy uses up what room its own files have, and breaks off in the middle of a write.
    let mut late = Rig::with(&pleat, MODE, Options::new().window(50_000_000));
    Generator::new(3).grow(&mut late.client, Size::Bytes(9_000_000));
    let _ = late.client.send().await;
    pleat.wait_for_log("disk").await;
    conversations(&launch, &["delete", &first]);
    assert_usable(&pleat, &mut kept).await;

    pleat.kill();
    fs::remove_file(disk.join("journal.sqlite-shm")).unwrap();
    fill_up();
    conversations(&launch, &["delete", "--all"]);
    fs::remove_file(disk.join("other")).unwrap();
    assert!(folder_bytes(&disk) < 1_000_000);
    holder.wait().unwrap();
}
