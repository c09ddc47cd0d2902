//! The context engine as a model and a client meet it.

mod accounting;
mod bills;
mod compress;
mod keeping;
mod limits;
mod nudges;
mod recall;
mod safety_net;
mod search;
mod settings;
mod text_protocol;

use pleat_sim::{Generator, Options, Protocol, Reply};

use crate::harness::{Pleat, Rig};

/// For behaviour in which the protocol plays no part.
const ANY: (Protocol, bool) = (Protocol::Anthropic, true);

async fn with_window(tokens: u32) -> Pleat {
    Pleat::launch()
        .args(["--context-window", &tokens.to_string()])
        .start()
        .await
}

/// A conversation of `steps` tool steps of about 500 tokens, named from m00002.
fn begun(pleat: &Pleat, mode: (Protocol, bool), steps: usize) -> Rig {
    begun_with(pleat, mode, Options::new(), steps)
}

fn begun_with(pleat: &Pleat, mode: (Protocol, bool), options: Options, steps: usize) -> Rig {
    let mut rig = Rig::with(pleat, mode, options);
    add_steps(&mut rig, steps, 2000);
    rig
}

/// Adds steps to the client's history without a request.
fn add_steps(rig: &mut Rig, steps: usize, bytes: usize) {
    for _ in 0..steps {
        let number = rig.outputs.len();
        let source = Generator::new(number as u64).source(bytes);
        add_step(
            rig,
            format!("output-{number}-begins\n{source}\noutput-{number}-ends"),
        );
    }
}

fn add_step(rig: &mut Rig, output: String) {
    let call = Generator::new(rig.outputs.len() as u64).call();
    rig.client.assistant("", &[call]).results([&output]);
    rig.outputs.push(output);
}

/// What the model is told when it calls `tool`.
async fn answer(rig: &mut Rig, tool: &str, arguments: impl ToString) -> String {
    let turn = rig
        .play([Reply::new().call(tool, arguments), Rig::next_step()])
        .await;
    assert_eq!(turn.call_names(), ["bash"]);
    let prompt = rig.provider.last_prompt();
    prompt.last_result(tool).expect("no result").text.clone()
}

fn range(start: &str, end: &str, summary: &str) -> serde_json::Value {
    serde_json::json!({"startId": start, "endId": end, "summary": summary})
}

async fn compress(rig: &mut Rig, start: &str, end: &str, summary: &str) -> String {
    answer(
        rig,
        "compress",
        serde_json::json!({"content": [range(start, end, summary)]}),
    )
    .await
}

#[track_caller]
fn assert_says(text: &str, needle: &str) {
    assert!(text.contains(needle), "no {needle:?} in {text:?}");
}
