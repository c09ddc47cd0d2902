//! A request that begins like the last one is read and built only at its end. That must not show.

use pleat_sim::{Generator, Reply};
use serde_json::json;

use super::{SUMMARY, launch};
use crate::harness::Rig;

#[tokio::test]
async fn reusing_the_last_request_sends_the_same_bytes_as_reading_it_all() {
    let pleat = launch().start().await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut compared = 0;
    for mut rig in Rig::each_form(&pleat) {
        rig.work(3).await;
        let mut folds = 0;
        for indent in 1..=25 {
            // No earlier body begins with this much white space, so no step of one can be reused.
            let shifted = " ".repeat(indent) + &rig.client.body().to_string();
            rig.provider.play([Reply::error(500)]);
            let refused = rig.client.post(&rig.client.path(), shifted).await;
            assert_eq!(refused.unwrap_err().status(), Some(500));
            let (read_whole, next) = (rig.provider.last_prompt(), rig.provider.requests());

            let status = Reply::new().call("acp_status", json!({}));
            let turn = match random.u8(..6) {
                0 => {
                    rig.play([
                        Reply::new().compress("m2", &format!("m{}", rig.client.steps()), SUMMARY),
                        Rig::next_step(),
                    ])
                    .await
                }
                1 => rig.play([status, Rig::next_step()]).await,
                2 => {
                    rig.play([status.call("bash", json!({"command": "ls"}))])
                        .await
                }
                3 => rig.play([Reply::say("Done.")]).await,
                _ => rig.play([Rig::next_step()]).await,
            };
            let reused = &rig.provider.prompts()[next];
            assert_eq!(
                str::from_utf8(&reused.body),
                str::from_utf8(read_whole.body.trim_ascii_start())
            );
            folds += usize::from(turn.text.contains("[pleat] folded"));

            if turn.calls.is_empty() {
                rig.client.user("continue");
            }
            if random.u8(..8) == 0 {
                rig.client.shorten_old_output(3, 300);
            }
            if random.u8(..3) == 0 {
                // A fork takes over the last request's memory, and may or may not write.
                let mut fork = rig.client.clone();
                let opener = random
                    .choice(["[SUGGESTION MODE: ", "Meanwhile: "])
                    .unwrap();
                let bytes = random.choice([10, 1000, 300_000]).unwrap();
                fork.user(&(opener.to_owned() + &Generator::new(0).source(bytes)));
                rig.provider.play([Reply::error(500)]);
                assert_eq!(fork.send().await.unwrap_err().status(), Some(500));
            }
        }
        assert!(folds > 0);
        compared += 25;
    }
    let metrics = pleat.get("/_pleat/metrics").await.into_body();
    let taken = |path: &str| -> usize {
        let lines = str::from_utf8(&metrics).unwrap().lines();
        let lines =
            lines.filter(|line| line.starts_with("pleat_parsed_total") && line.contains(path));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
            .sum()
    };
    assert!(
        taken("slow") >= compared && taken("fast") > compared * 2 / 3,
        "{} of {compared}",
        taken("fast")
    );
}

#[tokio::test]
async fn a_history_whose_replies_pleat_never_gave_is_parsed_whole_only_once() {
    let pleat = launch().start().await;
    let mut rig = Rig::new(&pleat, (pleat_sim::Protocol::Chat, true));
    rig.client.assistant("Hello.", &[]).user("Go on.");
    for number in 0..12 {
        let text = Generator::new(number).prose(500);
        rig.client.assistant(&text, &[]).user("Go on.");
        rig.client.clone().send().await.unwrap();
        rig.client.clone().send().await.unwrap();
    }
    assert_eq!(rig.provider.breaks(), []);
    rig.client.clone().tools(&[]).send().await.unwrap();
    let metrics = pleat.get("/_pleat/metrics").await.into_body();
    let metrics = str::from_utf8(&metrics).unwrap();
    assert!(metrics.contains("path=\"slow\"} 1\n"), "{metrics}");
}
