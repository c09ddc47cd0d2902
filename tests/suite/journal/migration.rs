//! Upgrades: a journal of an earlier format opens whole, and no pleat writes to one of a later format.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use pleat_engine::Digest;

use super::fixture::{Fixture, texts};
use super::*;

fn format(launch: &Launch) -> String {
    match launch.database() {
        Some(_) => sql(launch, "SELECT version FROM journal_format"),
        None => sql(launch, "PRAGMA user_version"),
    }
}

#[tokio::test]
async fn a_journal_of_format_1_opens_whole_for_all_who_start_at_once() {
    let launch = launch();
    let fixture = Fixture::install(&launch);
    assert_eq!(format(&launch), "1");
    let pleats = join_all([(); 3].map(|()| launch.clone().start())).await;
    assert_eq!(format(&launch), "2");
    fixture.assert_whole(&pleats[0]).await;
    assert!(!launch.start().await.log().contains("upgrad"));
}

#[tokio::test]
async fn each_conversation_of_format_1_can_be_deleted_without_harm_to_the_others() {
    for seed in 0..2 {
        let launch = launch();
        Fixture::install(&launch);
        let ids = listed(&launch).into_iter().map(|it| it["id"].clone());
        let ids = ids.map(|id| id.as_str().unwrap().to_owned());
        let mut left = Vec::from_iter(ids.map(|id| (texts(&launch, &id), id)));
        // The oldest first, and then the newest.
        if seed == 1 {
            left.reverse();
        }
        while let Some((_, id)) = left.pop() {
            conversations(&launch, &["delete", &id]);
            for (before, id) in &left {
                assert_eq!(&texts(&launch, id), before);
            }
        }
        assert_empty(&launch);
        if launch.database().is_none() {
            let size = fs::metadata(store_path(&launch)).unwrap().len();
            assert!(size < 120_000, "{size}");
        }
    }
}

#[tokio::test]
async fn so_can_one_that_was_damaged_before_the_upgrade() {
    let launch = launch();
    Fixture::install(&launch);
    sql(
        &launch,
        "UPDATE nodes SET events = '[' WHERE parent IS NULL",
    );
    conversations(&launch, &["delete", "--all", "--all-tenants"]);
    assert_empty(&launch);
}

#[tokio::test]
async fn an_upgrade_that_is_killed_leaves_one_format_or_the_other() {
    let launch = launch();
    let fixture = Fixture::install(&launch);
    // Abandoned branches, so that the upgrade takes a while.
    let inflate = "WITH RECURSIVE copies (n) AS (SELECT 100000 UNION ALL SELECT n + 1 FROM copies WHERE n < 100060)
        INSERT INTO nodes SELECT substr(id, 1, 26) || n, id, conversation, time, events, checksum, bill FROM nodes, copies";
    sql(&launch, inflate);
    let (log, mut kills) = (launch.home().join("upgrade.log"), 0);
    let said = |words| fs::read_to_string(&log).unwrap().contains(words);
    loop {
        let mut command = launch.command();
        command
            .args(["conversations", "list"])
            .stdout(Stdio::null());
        let mut child = command
            .stderr(fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let has_begun =
            async || (said("upgrading") || child.try_wait().unwrap().is_some()).then_some(());
        eventually("the upgrade to begin", has_begun).await;
        tokio::time::sleep(Duration::from_millis(10).mul_f64(1.6f64.powi(kills))).await;
        child.kill().unwrap();
        if child.wait().unwrap().success() {
            break;
        }
        assert!(!said("pleat:"), "{}", fs::read_to_string(&log).unwrap());
        kills += 1;
    }
    assert!(kills > 1 && format(&launch) == "2");
    fixture.assert_whole(&launch.clone().start().await).await;
    conversations(&launch, &["delete", "--all"]);
    assert_empty(&launch);
}

#[tokio::test]
async fn an_upgrade_says_what_it_is_doing() {
    let launch = launch().on_sqlite();
    Fixture::install(&launch);
    let other_upgrade = fs::File::create(launch.data_dir().join("deletions")).unwrap();
    other_upgrade.lock().unwrap();
    let log = launch.home().join("upgrade.log");
    let mut command = launch.command();
    command
        .args(["conversations", "list"])
        .stdout(Stdio::null());
    let mut child = command
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let said = |words| fs::read_to_string(&log).unwrap().contains(words);
    eventually("progress", async || said("2 s: waiting").then_some(())).await;
    drop(other_upgrade);
    assert!(child.wait().unwrap().success());
    assert!(said("from format 1 to 2") && said("is upgraded"));
}

#[tokio::test]
async fn a_pleat_of_format_1_that_still_runs_can_add_nothing() {
    let launch = launch();
    Fixture::install(&launch);
    listed(&launch);
    let as_it_writes = "INSERT INTO nodes (id, parent, conversation, time, events, checksum, bill)
                        VALUES ('a', NULL, 'a', 1, '[]', 'a', NULL) ON CONFLICT DO NOTHING";
    let refusal = match launch.database() {
        Some(url) => database::refusal(url, as_it_writes),
        None => (open_store(&launch).execute(as_it_writes, []).unwrap_err()).to_string(),
    };
    assert!(
        refusal.contains("version 2; upgrade this pleat"),
        "{refusal}"
    );
}

#[tokio::test]
async fn what_a_newer_pleat_wrote_asks_for_an_upgrade() {
    let mut pleat = launch().start().await;
    let mut rigs = [(); 2].map(|()| Rig::new(&pleat, (Protocol::Chat, true)));
    let mut roots = Vec::new();
    for rig in &mut rigs {
        rig.work(2).await;
        pleat.json("/_pleat/api/conversations").await;
        let newest = "SELECT id FROM nodes WHERE parent IS NULL ORDER BY time DESC LIMIT 1";
        roots.push(sql(&pleat.launch, newest).parse::<Digest>().unwrap());
    }
    pleat.kill();
    let events = r#"[{"teleport":{"at":1}}]"#;
    let checksum = Digest::of(&[&roots[0].0, &Digest::default().0, events.as_bytes()]);
    let changes = [
        format!("events = '{events}', checksum = '{checksum}'"),
        "format = 99".into(),
    ];
    for (change, root) in changes.iter().zip(roots) {
        let update = format!("UPDATE nodes SET {change} WHERE id = '{root}'");
        sql(&pleat.launch, &update);
    }
    pleat.restart().await;
    for rig in &mut rigs {
        rig.reconnect(&pleat);
        let error = rig.client.send().await.unwrap_err().to_string();
        assert!(
            error.contains("upgrade pleat") && !error.contains("damaged"),
            "{error}"
        );
    }
    Rig::new(&pleat, (Protocol::Chat, true)).work(2).await;
}
