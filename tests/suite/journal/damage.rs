//! A store that is full, locked, damaged or too new: a clear error, and nothing lost or overwritten.

use std::fs;
use std::process::Stdio;

use futures_util::future::join_all;
use pleat_sim::{At, Gate, Options, Protocol, Reply};

use super::*;

/// The error that the client gets for a turn with a second fold, of which it must not be told.
async fn failed_fold(rig: &mut Rig) -> String {
    let fold = Reply::new().compress("m00009", "m00011", "A second fold.");
    rig.provider.play([fold, Rig::next_step()]);
    let failure = rig.client.send().await.unwrap_err();
    assert!(
        failure
            .partial()
            .is_none_or(|partial| partial.markers().is_empty())
    );
    failure.to_string()
}

async fn assert_all_is_well(rigs: &mut [Rig], pleat: &Pleat) {
    for rig in rigs {
        rig.reconnect(pleat);
        rig.fold("m00009", "m00011", "A second fold.").await;
        assert_folded(&rig.provider.last_prompt());
        rig.provider.assert_no_rejections();
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_full_disk_fails_the_turn_and_loses_nothing() {
    let mut pleat = launch().on_sqlite().start().await;
    let mut rigs = folded_in_each_protocol(&pleat).await;
    pleat.kill();
    // The log is past this size already, so nothing more fits.
    let limit = ["/bin/sh", "-c", r#"ulimit -f 400 && exec "$0" "$@""#];
    let cramped = pleat.launch.clone().under(limit).start().await;
    for rig in &mut rigs {
        rig.reconnect(&cramped);
        let error = failed_fold(rig).await;
        assert!(
            error.contains("journal") && error.contains("disk"),
            "{error}"
        );
    }
    let asked = rigs[0].provider.requests();
    let failure = rigs[0].client.clone().ask("Go on.").await.unwrap_err();
    assert_eq!(failure.status(), Some(503));
    assert_eq!(rigs[0].provider.requests(), asked, "a reply was paid for");
    drop(cramped);
    pleat.restart().await;
    assert_all_is_well(&mut rigs, &pleat).await;
}

#[tokio::test]
async fn a_locked_store_fails_the_turn_until_it_is_free() {
    let pleat = launch().on_sqlite().start().await;
    let mut rigs = folded_in_each_protocol(&pleat).await;
    let store = open_store(&pleat.launch);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    for error in join_all(rigs.iter_mut().map(failed_fold)).await {
        assert!(
            error.contains("journal") && error.contains("locked"),
            "{error}"
        );
    }
    drop(store);
    assert_all_is_well(&mut rigs, &pleat).await;
}

/// Moves all that is in the log into the main file, and returns that.
fn settled_file(launch: &Launch) -> Vec<u8> {
    count(&open_store(launch), "PRAGMA wal_checkpoint(TRUNCATE)");
    fs::read(store_path(launch)).unwrap()
}

/// What `pleat serve` says as it gives up. It must leave the store's files as they were.
async fn refusal(launch: &Launch) -> String {
    let files = || {
        ["", "-wal"].map(|end| {
            fs::read(format!("{}{end}", store_path(launch).display())).unwrap_or_default()
        })
    };
    let (before, log) = (files(), launch.home().join("refusal.log"));
    let mut command = launch.command();
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::null());
    let mut child = command
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let said = || fs::read_to_string(&log).unwrap();
    let status = eventually("pleat to give up", async || {
        if said().contains("listening") {
            child.kill().unwrap();
        }
        child.try_wait().unwrap()
    })
    .await;
    assert_eq!(status.code(), Some(1), "{}", said());
    assert!(files() == before, "the store was changed");
    assert!(said().contains("journal.sqlite"), "{}", said());
    said()
}

#[tokio::test]
async fn a_store_that_cannot_be_opened_is_named_and_left_alone() {
    let mut pleat = launch().on_sqlite().start().await;
    let mut rigs = [folded(&pleat, Protocol::Anthropic, Options::new()).await];
    pleat.kill();
    let (launch, path) = (&pleat.launch, store_path(&pleat.launch));

    let before_its_log = fs::read(&path).unwrap();
    fs::write(&path, "").unwrap();
    assert!(refusal(launch).await.contains("damaged"));
    fs::write(&path, before_its_log).unwrap();

    let sound = settled_file(launch);
    let with_version = |version: i32| [&sound[..60], &version.to_be_bytes(), &sound[64..]].concat();
    for (content, complaint) in [
        (b"no database at all\n".repeat(500), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (sound[..50].to_vec(), "damaged"),
        (with_version(0), "damaged"),
        (with_version(-1), "damaged"),
        (with_version(99), "format version 99, and this pleat reads"),
    ] {
        fs::write(&path, content).unwrap();
        let said = refusal(launch).await;
        assert!(said.contains(complaint), "{said}");
    }
    fs::write(&path, sound).unwrap();
    pleat.restart().await;
    assert_all_is_well(&mut rigs, &pleat).await;
}

#[tokio::test]
async fn flipped_bytes_give_an_error_and_never_a_wrong_history() {
    let mut pleat = launch().on_sqlite().start().await;
    let mut rigs = folded_in_each_protocol(&pleat).await;
    pleat.kill();
    let sound = settled_file(&pleat.launch);
    for flipped in ["five checks", "output-2-begins", "\"compaction\""] {
        let mut damaged = sound.clone();
        memchr::memmem::find_iter(&sound, flipped).for_each(|at| damaged[at + 1] ^= 1);
        assert!(damaged != sound);
        fs::write(store_path(&pleat.launch), damaged).unwrap();
        pleat.restart().await;
        for rig in &mut rigs {
            rig.reconnect(&pleat);
            let open = Reply::new().call("decompress", json!({"blockId": "b1"}));
            rig.provider.play([open, Rig::next_step()]);
            let error = rig.client.send().await.unwrap_err().to_string();
            assert!(error.contains("the journal is damaged"), "{error}");
        }
        Rig::new(&pleat, (Protocol::Chat, true)).work(2).await;
        pleat.kill();
        let kept = settled_file(&pleat.launch);
        assert_eq!(
            memchr::memmem::find(&kept, flipped.as_bytes()),
            None,
            "it was written over"
        );
    }
    fs::write(store_path(&pleat.launch), sound).unwrap();
    pleat.restart().await;
    assert_all_is_well(&mut rigs, &pleat).await;
}

#[tokio::test]
async fn a_long_reply_outlives_a_brief_failure_of_the_store() {
    let pleat = launch().on_sqlite().start().await;
    let mode = (Protocol::Anthropic, true);
    let (mut slow, mut quick) = (Rig::new(&pleat, mode), Rig::new(&pleat, mode));
    slow.work(6).await;
    pleat.json("/_pleat/api/conversations").await;
    let store = open_store(&pleat.launch);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();

    let gate = Gate::new();
    let fold = Reply::say("Folding.")
        .compress("m2", "m5", SUMMARY)
        .hold(At::Ending, &gate);
    slow.provider.play([fold, Rig::next_step()]);
    let mut reply = slow.client.start().await.unwrap();
    assert!(reply.until_text("Folding.").await);
    // The end of another turn has the slow one's request written, which fails.
    quick.work(1).await;
    pleat.wait_for_log("locked").await;
    drop(store);
    gate.release();
    assert!(
        reply
            .finish()
            .await
            .unwrap()
            .text
            .contains("[pleat] folded")
    );
}
