//! `/_pleat/api/conversations`: the list, the views of one conversation, and search.

use pleat_sim::{At, Client, Gate, Protocol, Reply};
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
        (format!("{API}?sort=title"), 400, "`folds`"),
        (format!("{url}/messages?at=m1&near=m1"), 400, "not both"),
        (format!("{url}/messages?open=b1,first"), 400, "m00012"),
        (format!("{url}/search?q=a&order=last"), 400, "`newest`"),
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

#[tokio::test]
async fn the_folded_view_opens_blocks_in_place() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, MODE);
    rig.work(20).await;
    rig.fold("m00002", "m00004", "The first.").await;
    rig.fold("m00005", "m00006", "The second.").await;
    rig.fold("b1", "b2", "Both.").await;
    let url = latest(&pleat).await;
    let page = async |query: &str| {
        let url = format!("{url}/messages?limit=5&{query}");
        pleat.json(&url).await
    };
    for (query, expected) in [
        ("view=folded&open=b3", "m00001 b3 b1 b2 m00007"),
        ("view=folded&open=b1", "m00001 b3 m00007 m00008 m00009"),
        ("view=folded&open_after=b1", "m00001 b3 b1 b2 m00005"),
        ("view=folded&near=m6&before=3", "b1 b2 m00005 m00006 m00007"),
        ("view=folded&near=end&before=2", "m00023 m00024"),
        ("view=folded&near=m99", "m00024"),
        ("view=live&near=m6", "b3 m00007 m00008 m00009 m00010"),
    ] {
        assert_eq!(names(&page(query).await).join(" "), expected, "{query}");
    }
    let near = page("view=folded&near=m3&open=m4&most_bytes=9").await;
    assert_eq!(near["open"], json!(["b1", "b3"]));
    assert_eq!(near["found"], "m00003");
    let is_whole = |step: usize| parts(&near).any(|part| part["text"] == *rig.outputs[step - 2]);
    assert!(is_whole(4) && !is_whole(3));
    let blocks = &pleat.json(&url).await["blocks"];
    assert_eq!(blocks[2]["ranges"], json!([["m00002", "m00006"]]));
}

#[tokio::test]
async fn hits_are_counted_ordered_and_paged() {
    let pleat = Pleat::start().await;
    Rig::new(&pleat, MODE).work(41).await;
    let url = latest(&pleat).await;
    let search = async |query: &str| pleat.json(&format!("{url}/search?{query}")).await;
    let targets = |found: &Value| -> Vec<String> {
        let hits = list(&found["hits"]).iter();
        (hits.map(|hit| hit["target"].as_str().unwrap().into())).collect()
    };
    let every: Vec<String> = (2..42).map(|step| format!("m{step:05}")).collect();

    let (first, rest) = (search("q=begins").await, search("q=begins&offset=30").await);
    assert!(first["total"] == 40 && first["loose"] == false);
    let mut both = [targets(&first), targets(&rest)].concat();
    both.sort();
    assert_eq!(both, every);
    assert_eq!(targets(&search("q=begins&order=oldest").await), every[..30]);
    let newest = search("q=begins&order=newest&limit=1").await;
    assert_eq!(targets(&newest), ["m00041"]);
    let hit = &newest["hits"][0];
    assert_eq!(hit["speaker"], "tool");
    assert!(hit["excerpt"].as_str().unwrap().contains("39-begins"));
    assert_eq!(search("q=begins+zorblax").await["loose"], true);
    assert_eq!(search("q=zorblax").await["total"], 0);
}

#[tokio::test]
async fn the_list_is_searched_and_sorted_with_forks_under_their_conversation() {
    let pleat = Pleat::start().await;
    let mut first = Rig::new(&pleat, MODE);
    first.work(2).await;
    let mut fork = first.client.clone();
    first.work(4).await;
    let mut other = Rig::new(&pleat, MODE);
    other.client = Client::new(MODE.0, pleat.to(&other.provider.url()));
    other.client.user("ÜBERSETZE 100% davon.");
    other.work(2).await;
    fork.user("Try another way.");
    fork.send().await.unwrap();

    for (query, expected) in [
        ("", "1 2 6"),
        ("forks=nested", "6 (1) 2"),
        ("forks=nested&offset=1&limit=1", "(1)"),
        ("sort=started&order=ascending", "6 2 1"),
        ("sort=tokens&limit=1", "6"),
        ("q=%C3%BCbersetze+100%25", "2"),
        ("q=build&forks=nested", "6 (1)"),
        ("q=_", ""),
    ] {
        let listing = pleat.json(&format!("{API}?{query}")).await;
        let requests = list(&listing["conversations"]).iter().map(|it| {
            let requests = &it["totals"]["requests"];
            match it["nested"] == true {
                true => format!("({requests})"),
                false => requests.to_string(),
            }
        });
        assert_eq!(Vec::from_iter(requests).join(" "), expected, "{query}");
    }
    for key in ["cache", "folds", "saving"] {
        assert_eq!(pleat.json(&format!("{API}?sort={key}")).await["total"], 3);
    }
    let fork = pleat.json(&latest(&pleat).await).await;
    assert!(fork["forked_at"] == "m00004" && fork["inherited_requests"] == 2);
}

#[tokio::test]
async fn a_page_of_many_megabytes_is_sent_as_it_is_loaded() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, MODE);
    let outputs = ["a", "b", "c"].map(|letter| letter.repeat(600_000));
    rig.client.send().await.unwrap();
    for output in &outputs {
        rig.client.results_by(|_| output.clone());
        rig.client.send().await.unwrap();
    }
    let url = format!("{}/messages?limit=1000", latest(&pleat).await);
    let response = pleat.get(&url).await;
    assert_eq!(response.headers()["transfer-encoding"], "chunked");
    let page: Value = serde_json::from_slice(response.body()).unwrap();
    assert_eq!(page["total"], names(&page).len());
    let results = parts(&page).filter(|part| part["type"] == "result" && part["hidden"] == false);
    assert!(results.map(|part| &part["text"]).eq(&outputs));
}
