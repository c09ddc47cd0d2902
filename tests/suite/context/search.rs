//! What one call of `search_context` tells the model.

use pleat_sim::{Call, Generator};
use serde_json::{Value, json};

use super::{ANY, add_step, add_steps, answer, assert_says, begun, compress};
use crate::harness::{Pleat, Rig};

/// A conversation in which all that `write` adds is folded, from m00002 on.
async fn folded(pleat: &Pleat, summary: &str, write: impl FnOnce(&mut Rig) -> usize) -> Rig {
    let mut rig = begun(pleat, ANY, 0);
    let steps = write(&mut rig);
    add_steps(&mut rig, 16, 2000);
    compress(&mut rig, "m00002", &format!("m{}", steps + 3), summary).await;
    rig
}

fn add_call(rig: &mut Rig, name: &str, arguments: Value, output: &str) {
    let id = format!("call_{}", rig.client.history.len());
    let call = Call::new(name, arguments).with_id(&id);
    rig.client.assistant("", &[call]).results([output]);
}

/// The heading, and then a line for each hit.
async fn search(rig: &mut Rig, arguments: Value) -> Vec<String> {
    let found = answer(rig, "search_context", arguments).await;
    println!("{found}");
    found.lines().map(Into::into).collect()
}

async fn best(rig: &mut Rig, query: &str) -> String {
    search(rig, json!({"query": query})).await.remove(1)
}

fn refs(lines: &[String]) -> Vec<&str> {
    let names = lines[1..].iter().map(|line| line.split(' ').next());
    names.flatten().collect()
}

#[tokio::test]
async fn the_two_sides_of_an_edit_are_told_apart() {
    let pleat = Pleat::start().await;
    let (before, after) = (Generator::new(1).source(900), Generator::new(2).source(900));
    let side = |line: &str| format!("aardvark\n{before}\n{line}\n{after}");
    let mut rig = folded(&pleat, "Edits.", |rig| {
        let (old, new) = (side("let walrus = 30;"), side("let narwhal = 60;"));
        let edit = json!({"path": "zoo.rs", "old_string": old, "new_string": new});
        add_call(rig, "edit", edit, "Edited.");
        let edits =
            (0..9).map(|at| json!({"old": format!("ibis{at}"), "new": format!("heron{at}")}));
        let edits = json!({"path": "birds.rs", "edits": Vec::from_iter(edits)});
        add_call(rig, "multi_edit", edits, "Edited.");
        let patch = "*** Update File: a.rs\n@@\n-    okapi(1)\n+    okapi(2)\n";
        add_call(rig, "apply_patch", json!({"input": patch}), "Patched.");
        3
    })
    .await;
    // The match is on one side, on the other, in what they share, and in the path.
    for query in ["walrus", "narwhal", "aardvark", "zoo.rs"] {
        let hit = best(&mut rig, query).await;
        let value = |key: &str| {
            let (_, rest) = hit.split_once(&format!("{key}: «")).expect(&hit);
            rest.split('»').next().unwrap()
        };
        assert_says(&hit, query);
        assert_eq!(value("path"), "zoo.rs");
        assert_says(value("old_string"), "let walrus = 30;");
        assert_says(value("new_string"), "let narwhal = 60;");
    }
    let hit = best(&mut rig, "ibis7").await;
    assert_says(&hit, "path: «birds.rs»");
    assert_says(&hit, "old: «ibis7»");
    assert_says(&hit, "new: «heron7»");
    assert_says(&best(&mut rig, "okapi").await, "⏎ - okapi(1) ⏎ + okapi(2)");
}

#[tokio::test]
async fn an_excerpt_holds_what_matched() {
    let pleat = Pleat::start().await;
    let gap = "so it goes on and on\n".repeat(60);
    let indented = format!("begin{}lemur = 4", " ".repeat(2000));
    // What misleads, what matches, the query, and what must be shown.
    let cases = [
        ("import export\n", "port 81", "port", "port 81"),
        ("", "ÜBERGRÖSSE 3", "übergrösse", "ÜBERGRÖSSE 3"),
        ("", "two ponies", "pony", "two ponies"),
        ("", "it was swimming", "swims", "it was swimming"),
        ("gecko one\n", "gecko tail", "gecko tail", "gecko tail"),
        ("yak\n", "YAK_WOOL = 2", "yak-wool", "YAK_WOOL = 2"),
        ("", &indented, "begin lemur", "begin lemur = 4"),
    ];
    let mut rig = folded(&pleat, "Reads.", |rig| {
        for (noise, fact, ..) in cases {
            add_step(rig, format!("{}{gap}{fact}\n{gap}", noise.repeat(300)));
        }
        add_step(rig, format!("{gap}tapir is 1\n{gap}quokka is 2\n{gap}"));
        cases.len() + 1
    })
    .await;
    for (step, (.., query, shown)) in (2..).zip(cases) {
        let lines = search(&mut rig, json!({"query": query, "limit": 20})).await;
        let name = format!("m{step:05}");
        let hit = lines.iter().find(|line| line.starts_with(&name));
        assert_says(hit.expect(query), shown);
    }
    let far_apart = best(&mut rig, "tapir quokka").await;
    assert_says(&far_apart, "tapir is 1");
    assert_says(&far_apart, "quokka is 2");
}

#[tokio::test]
async fn a_call_comes_with_its_result_and_a_result_with_its_call() {
    let pleat = Pleat::start().await;
    let mut rig = folded(&pleat, "Commands.", |rig| {
        let call = |id, command| Call::new("bash", json!({"command": command})).with_id(id);
        let calls = [call("call_a", "wc -l emu"), call("call_b", "wc -l kiwi")];
        rig.client.assistant("", &calls).results(["417", "93"]);
        let log = format!("Started\n{}\n12 passed", Generator::new(1).log(5000));
        add_call(rig, "bash", json!({"command": "pytest dingo"}), &log);
        2
    })
    .await;
    let short = "m00002 (in b1) tool: bash(command: «wc -l kiwi») → 93";
    assert_eq!(best(&mut rig, "kiwi").await, short);
    assert_says(&best(&mut rig, "417").await, "«wc -l emu») → 417");
    let long = best(&mut rig, "dingo").await;
    assert_says(&long, "→ Started");
    assert!(long.ends_with("12 passed") && long.len() < 400, "{long}");
}

#[tokio::test]
async fn a_quoted_phrase_outweighs_the_words_beside_it() {
    let pleat = Pleat::start().await;
    let mut rig = folded(&pleat, "Logs.", |rig| {
        let log = Generator::new(1).log(4000);
        add_step(rig, format!("{log}\nthe gate is not open\n{log}"));
        for number in 0..70 {
            add_step(rig, format!("walnut orchard {number}: open gate, not shut"));
        }
        71
    })
    .await;
    for query in ["walnut \"is not open\" orchard", "walnut `gate is not`"] {
        let hit = best(&mut rig, query).await;
        assert!(hit.starts_with("m00002"), "{hit}");
        assert_says(&hit, "the gate is not open");
    }
}

#[tokio::test]
async fn copies_share_a_line_and_a_summary_in_view_takes_no_steps_place() {
    let pleat = Pleat::start().await;
    let source = Generator::new(1).source(1200);
    let file = |first: usize, value: u32| {
        let text = format!("{source}\nmarmot = {value}\n{source}");
        let lines = (first..).zip(text.lines());
        String::from_iter(lines.map(|(number, line)| format!("{number}\t{line}\n")))
    };
    let mut rig = folded(&pleat, "marmot", |rig| {
        for at in 0..70 {
            let output = file(100 + at, if at == 69 { 8 } else { 7 });
            add_call(rig, "read", json!({"path": "alps.rs"}), &output);
        }
        let long = Generator::new(2).log(20_000);
        add_step(rig, format!("{long}\nthe marmot sleeps"));
        71
    })
    .await;
    let lines = search(&mut rig, json!({"query": "marmot", "limit": 2})).await;
    assert_says(&lines[0], "71 folded steps");
    let found = lines.concat();
    for needle in ["marmot sleeps", "more, m000"] {
        assert_says(&found, needle);
    }
    // The copies tie, so either value may lead. The other must show as the difference.
    let values = if found.contains("m00071 (in b1)") {
        ["marmot = 8", "m00002 with «7»"]
    } else {
        ["marmot = 7", "m00071 with «8»"]
    };
    for needle in values {
        assert_says(&found, needle);
    }
    let lines = search(&mut rig, json!({"query": "marmot"})).await;
    assert_eq!(refs(&lines)[2..], ["b1"]);
}

#[tokio::test]
async fn hits_have_a_speaker_a_count_and_an_order_in_time() {
    let pleat = Pleat::start().await;
    let mut rig = folded(&pleat, "Talk.", |rig| {
        (rig.client.assistant("I would paint the shed green.", &[]))
            .user("No, the shed must be red.");
        add_step(rig, "shed: blue".into());
        rig.client.user("Make the shed white after all.");
        rig.client.assistant("The fence stays.", &[]).user("Good.");
        5
    })
    .await;
    let lines = search(&mut rig, json!({"query": "shed", "order": "oldest"})).await;
    let count = "4 folded steps have all the words, the oldest m00002 and the newest m00005.";
    assert_says(&lines[0], count);
    assert_eq!(refs(&lines), ["m00002", "m00003", "m00004", "m00005"]);
    assert_says(&lines[1], "assistant: I would paint");
    assert_says(&lines[2], "user: No, the shed");
    let newest = json!({"query": "shed", "order": "newest", "limit": 2});
    assert_eq!(refs(&search(&mut rig, newest).await), ["m00005", "m00004"]);
    assert_says(&best(&mut rig, "white shed").await, "user: Make the shed");
    let loose = search(&mut rig, json!({"query": "purple shed"})).await;
    assert_says(&loose[0], "No folded step has all the words");
    let unknown = search(&mut rig, json!({"query": "shed", "order": "up"})).await;
    assert_says(&unknown[0], "The order must be");
}
