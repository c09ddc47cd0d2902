//! `/_pleat/api/conversations`: the list, the views of one conversation, and search.

use pleat_sim::{At, Gate, Protocol, Reply};
use serde_json::{Value, json};

use crate::harness::{Pleat, Rig};

const API: &str = "/_pleat/api/conversations";
const MODE: (Protocol, bool) = (Protocol::Anthropic, true);

async fn latest(pleat: &Pleat) -> String {
    let listing = pleat.json(API).await;
    format!(
        "{API}/{}",
        listing["conversations"][0]["id"].as_str().unwrap()
    )
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The ref or block id of each entry.
fn names(page: &Value) -> Vec<&str> {
    let entries = list(&page["messages"]).iter();
    entries
        .map(|entry| entry["ref"].as_str().or(entry["id"].as_str()).unwrap())
        .collect()
}

fn parts(page: &Value) -> impl Iterator<Item = &Value> {
    let entries = list(&page["messages"]).iter();
    entries.flat_map(|entry| entry["parts"].as_array().into_iter().flatten())
}

#[tokio::test]
async fn the_transcript_keeps_what_the_live_view_has_folded() {
    let pleat = Pleat::start().await;
    for protocol in Protocol::ALL {
        let mut rig = Rig::new(&pleat, (protocol, true));
        rig.work(16).await;
        rig.play([Reply::new().call("acp_status", json!({})), Rig::next_step()])
            .await;
        rig.fold("m00002", "m00008", "Seven checks passed.").await;
        rig.work(1).await;
        let url = latest(&pleat).await;
        let view = async |query: &str| pleat.json(&format!("{url}/messages?{query}")).await;

        let (transcript, live) = (view("view=transcript").await, view("view=live").await);
        assert_eq!(transcript["total"], 21);
        assert_eq!(names(&live)[..3], ["m00001", "b1", "m00009"]);
        assert_eq!(transcript["folded_length"], names(&live).len());
        assert_eq!(transcript["live_length"], names(&live).len());
        assert_eq!(live["messages"][1]["summary"], "Seven checks passed.");
        assert_eq!(transcript["messages"][1]["block"], "b1");
        for output in &rig.outputs[..18] {
            let shows = |page| parts(page).any(|part| part["text"] == **output);
            assert!(shows(&transcript));
            assert_eq!(shows(&live), rig.provider.last_prompt().contains(output));
        }
        let hidden = |page| -> Vec<&Value> {
            let hidden = parts(page).filter(|part| part["hidden"] == true);
            let results = hidden.filter(|part| part["is_error"] == false);
            results.map(|part| &part["name"]).collect()
        };
        assert_eq!(hidden(&transcript), ["acp_status", "compress"]);
        assert_eq!(hidden(&live), ["compress"]);
        let reasoning = |page| {
            parts(page)
                .filter(|part| part["text"] == "That is done.")
                .count()
        };
        if protocol == Protocol::Anthropic {
            assert_eq!((reasoning(&transcript), reasoning(&live)), (1, 0));
        }

        assert_eq!(names(&view("view=folded").await), names(&live));
        let inside = view("view=folded&block=b1").await;
        assert_eq!(names(&inside), names(&transcript)[1..8]);
        let page = view("offset=19&limit=5").await;
        assert_eq!(names(&page), names(&transcript)[19..]);
        let short = view("at=m00003&limit=1&most_bytes=15").await;
        let result = parts(&short).last().unwrap();
        assert_eq!(result["text"], "output-1-begins");
        assert_eq!(result["omitted_bytes"], rig.outputs[1].len() - 15);

        let found = pleat.json(&format!("{url}/search?q=output-3-begins")).await;
        assert_eq!(found["hits"][0]["target"], "m00005");
        assert_eq!(found["hits"][0]["block"], "b1");

        let overview = pleat.json(&url).await;
        let usage = rig.provider.total_usage();
        assert_eq!(overview["title"], "Fix the build.");
        assert_eq!(overview["totals"]["requests"], 19);
        assert_eq!(overview["totals"]["output_tokens"], usage.output);
        assert_eq!(overview["requests"][17]["folds"], json!(["b1"]));
        assert_eq!(overview["blocks"][0]["steps"], 7);
    }
    let listing = pleat.json(&format!("{API}?offset=3&limit=2")).await;
    assert_eq!(listing["total"], 4);
    assert_eq!(listing["totals"]["folds"], 4);
    assert_eq!(list(&listing["conversations"]).len(), 1);
    assert_eq!(listing["conversations"][0]["adapter"], "anthropic");
}

#[tokio::test]
async fn a_reply_is_listed_once_while_it_streams_and_once_after() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, MODE);
    rig.work(2).await;
    let gate = Gate::new();
    rig.provider.play([
        Reply::new()
            .text("Let me look.")
            .call("acp_status", json!({})),
        Reply::say("All is well.").hold(At::Ending, &gate),
    ]);
    let mut stream = rig.client.start().await.unwrap();
    assert!(stream.until_text("All is well.").await);
    let url = latest(&pleat).await;
    let check = async |is_streaming: bool| {
        for view in ["transcript", "live"] {
            let page = pleat.json(&format!("{url}/messages?view={view}")).await;
            assert_eq!(names(&page), ["m00001", "m00002", "m00003", "m00004"]);
            assert_eq!(page["messages"][3]["streaming"], is_streaming);
            assert_eq!(page["folded_length"], page["live_length"]);
            for text in ["Let me look.", "All is well."] {
                assert_eq!(page.to_string().matches(text).count(), 1, "{page:#}");
            }
            assert!(parts(&page).any(|part| part["name"] == "acp_status"));
        }
    };
    check(true).await;
    gate.release();
    stream.finish().await.unwrap();
    check(false).await;
}

#[tokio::test]
async fn a_bad_request_is_told_what_is_wrong() {
    let pleat = Pleat::start().await;
    assert_eq!(pleat.json(API).await["totals"]["sent_tokens"], 0);
    Rig::new(&pleat, MODE).work(1).await;
    let url = latest(&pleat).await;
    for (path, status, cause) in [
        (format!("{API}/%25/messages"), 404, "no conversation"),
        (format!("{API}?limit=-1"), 400, "whole number"),
        (format!("{url}/messages?view=all"), 400, "`transcript`"),
        (format!("{url}/messages?page=2"), 400, "`offset`"),
        (format!("{url}/messages?at=m9"), 404, "m00009"),
        (format!("{url}/messages?view=folded&block=b1"), 404, "b1"),
        (format!("{url}/search"), 400, "`q`"),
    ] {
        let response = pleat.get(&path).await;
        let body = String::from_utf8_lossy(response.body());
        assert_eq!(response.status(), status, "{path}");
        assert!(body.contains(cause), "{path}: {body}");
    }
    let past_the_end = format!("{url}/messages?offset={}", usize::MAX);
    assert_eq!(pleat.json(&past_the_end).await["messages"], json!([]));
}
