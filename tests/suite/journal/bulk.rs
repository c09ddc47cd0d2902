//! Long histories and long texts are written, indexed and read in pieces, and come back whole.

use pleat_sim::{Generator, Size};

use super::fixture::texts;
use super::*;

fn roomy() -> Launch {
    Pleat::launch().config("[context]\nwindow = 50000000\nrecent_tokens = 1")
}

fn rig(pleat: &Pleat) -> Rig {
    let options = Options::new().window(50_000_000);
    Rig::with(pleat, (Protocol::Chat, true), options)
}

#[tokio::test]
async fn a_long_result_is_found_by_words_that_are_far_apart_and_comes_back_whole() {
    let mut pleat = roomy().start().await;
    let mut rig = rig(&pleat);
    let filler = Generator::new(1).source(400_000);
    let long = format!(
        "aardvark {filler} {} \0 {filler} zeppelin",
        "折".repeat(100_000)
    );
    for result in [&long, "aardvark alone", "zeppelin alone"] {
        rig.provider.play([Rig::next_step()]);
        rig.client.send().await.unwrap();
        rig.client.results([result]);
    }
    rig.work(3).await;
    let fold = Reply::new().compress("m00002", "m00004", SUMMARY);
    rig.play([fold, Rig::next_step()]).await;
    pleat.restart().await;
    rig.reconnect(&pleat);
    let found = answer_to(
        &mut rig,
        "search_context",
        json!({"query": "aardvark zeppelin"}),
    )
    .await;
    let first = found.lines().find(|line| line.contains("m0000")).unwrap();
    assert!(first.contains("m00002"), "{found}");
    let id = sql(&pleat.launch, "SELECT id FROM conversations");
    assert!(texts(&pleat.launch, &id).contains(&json!(long).to_string()));
    conversations(&pleat.launch, &["delete", &id]);
    assert_empty(&pleat.launch);
}

#[tokio::test]
async fn a_long_history_leaves_a_short_log() {
    let mut pleat = roomy().on_sqlite().start().await;
    let mut rig = rig(&pleat);
    Generator::new(1).grow(&mut rig.client, Size::Steps(3000));
    rig.client.user(&"a long line\n".repeat(1_500_000));
    let log = store_path(&pleat.launch).with_extension("sqlite-wal");
    rig.work(6).await;
    rig.fold("m00002", "m00900", SUMMARY).await;
    let (stored, logged) = (store_path(&pleat.launch).metadata(), log.metadata());
    assert!(stored.unwrap().len() > 20_000_000 && logged.unwrap().len() < 10_000_000);
    pleat.restart().await;
    rig.reconnect(&pleat);
    assert!(peek(&rig, &rig.client).await.recaps()[0].contains(SUMMARY));
}

#[tokio::test]
async fn a_history_whose_writing_is_killed_is_stored_whole_when_it_comes_again() {
    let mut pleat = roomy().on_sqlite().start().await;
    let mut rig = rig(&pleat);
    Generator::new(1).grow(&mut rig.client, Size::Steps(3000));
    let mut client = rig.client.clone();
    let sending = tokio::spawn(async move { client.send().await.is_ok() });
    let store = open_store(&pleat.launch);
    while count(&store, "SELECT count(*) FROM uses") == 0 {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    pleat.restart().await;
    sending.await.unwrap();
    rig.reconnect(&pleat);
    rig.work(1).await;
    pleat.json("/_pleat/api/conversations").await;
    let id = sql(&pleat.launch, "SELECT id FROM conversations LIMIT 1");
    assert!(texts(&pleat.launch, &id).len() > 6000);
    conversations(&pleat.launch, &["delete", "--all"]);
    assert_empty(&pleat.launch);
}
