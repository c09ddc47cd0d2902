//! Processes that die at any moment, and processes that share a data folder.

use std::time::Duration;

use futures_util::future::join_all;
use pleat_sim::{At, Gate, Options, Prompt, Protocol, Reply};
use serde_json::json;

use super::*;

/// A model that folds its two oldest steps whenever it can see five.
fn tidy(prompt: &Prompt) -> Reply {
    let results = prompt.results_named("bash");
    let name = |at: usize| &results[at].text[results[at].text.find("m0").unwrap()..][..6];
    if results.len() < 5 {
        Rig::next_step()
    } else {
        Reply::new()
            .reasoning("Too much.")
            .compress(name(0), name(1), "Two checks passed.")
    }
}

/// Works until the proxy is gone. Returns how many requests the upstream had before the last try.
async fn work_until_killed(rig: &mut Rig, folds: &mut usize) -> usize {
    loop {
        let before = rig.provider.requests();
        let Ok(turn) = rig.client.send().await else {
            return before;
        };
        *folds += turn.markers().len();
        rig.client.results(["a line of output\n".repeat(40)]);
    }
}

#[tokio::test]
async fn a_kill_at_a_random_moment_changes_no_byte_of_the_next_request() {
    let mut pleat = launch().start().await;
    let mut rigs = Protocol::ALL.map(|protocol| (Rig::new(&pleat, (protocol, true)), 0));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let watched = Gate::new();
        let due = rigs[0].0.provider.requests() + rng.usize(2..7);
        let seen = std::sync::atomic::AtomicUsize::new(rigs[0].0.provider.requests());
        rigs.iter()
            .for_each(|(rig, _)| rig.provider.set_model(tidy));
        watched.release();
        let signal = watched.clone();
        rigs[0].0.provider.set_model(move |prompt: &Prompt| {
            if seen.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < due {
                tidy(prompt)
            } else {
                tidy(prompt).hold(At::Headers, &signal)
            }
        });
        let working = join_all(
            rigs.iter_mut()
                .map(|(rig, folds)| work_until_killed(rig, folds)),
        );
        let (tries, ()) = tokio::join!(working, async {
            watched.reached(1).await;
            tokio::time::sleep(Duration::from_micros(rng.u64(..8000))).await;
            pleat.kill();
        });
        pleat.restart().await;
        for ((rig, folds), last_try) in rigs.iter_mut().zip(tries) {
            rig.reconnect(&pleat);
            let sent = rig.provider.prompts().get(last_try).cloned();
            let again = peek(rig, &rig.client).await;
            assert_eq!(again.recaps().len(), *folds);
            assert!(sent.is_none_or(|sent| sent.body == again.body));
            rig.provider.assert_no_rejections();
        }
    }
    assert!(rigs[0].1 >= 5);
}

#[tokio::test]
async fn a_fold_is_safe_from_the_moment_that_its_marker_is_seen() {
    let mut pleat = launch().with_all_markers().start().await;
    for (moment, protocol) in [At::Headers, At::Ending]
        .into_iter()
        .flat_map(|at| Protocol::ALL.map(|protocol| (at, protocol)))
    {
        let mut rig = worked(&pleat, protocol, Options::new()).await;
        let gate = Gate::new();
        let fold = Reply::new().compress("m00002", "m00008", SUMMARY);
        rig.provider
            .play([fold, Reply::say("Next I").hold(moment, &gate)]);
        let mut incoming = rig.client.start().await.unwrap();
        assert!(incoming.until_text("[pleat]").await);
        pleat.restart().await;
        let failure = incoming.finish().await.unwrap_err();

        rig.reconnect(&pleat);
        rig.client
            .assistant(&failure.partial().unwrap().text, &[])
            .user("Go on.");
        assert_folded(&*peek(&rig, &rig.client).await);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn two_processes_started_at_once_share_a_data_folder() {
    let launch = launch();
    let pleats = join_all([launch.clone().start(), launch.start()]).await;
    let conversations = Protocol::ALL.map(async |protocol| {
        let mut rig = Rig::new(&pleats[0], (protocol, true));
        rig.provider.set_model(tidy);
        let mut folds = 0;
        for step in 0..20 {
            rig.reconnect(&pleats[step % 2]);
            folds += rig.step().await.markers().len();
        }
        assert!(folds >= 7);
        assert_eq!(rig.provider.breaks().len(), folds);
        for pleat in &pleats {
            rig.reconnect(pleat);
            let found = answer_to(
                &mut rig,
                "search_context",
                json!({"query": "output-3-begins"}),
            )
            .await;
            assert!(found.contains("m00005 (in b2)"), "{found}");
        }
        rig.provider.assert_no_rejections();
    });
    join_all(conversations).await;
    // A reply that the other process had not stored yet would have begun a fork.
    let listing = pleats[0].json("/_pleat/api/conversations").await;
    assert_eq!(listing["total"], Protocol::ALL.len());
    assert!(pleats.iter().all(|pleat| !pleat.log().contains("ERROR")));
}
