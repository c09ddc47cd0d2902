//! A conversation dozens of windows long.

use serde_json::json;

use crate::driver::{Chat, Output, Seen};

const WINDOW: u32 = 8000;
const STEPS: usize = 500;

fn obedient(seen: &Seen) -> Output {
    let Some(ranges) = seen.fresh_nudge() else {
        return Output::work();
    };
    let range = |(start, end)| json!({"startId": start, "endId": end, "summary": "It went well. ".repeat(30)});
    Output::default().call(
        "compress",
        json!({"content": Vec::from_iter(ranges.into_iter().map(range))}),
    )
}

/// Plays the conversation, and checks that it always fits and that every original comes back.
fn play(model: fn(&Seen) -> Output) -> Chat {
    let mut chat = Chat::new();
    chat.policy.window = Some(WINDOW);
    chat.policy.recent_tokens = None;
    for _ in 0..STEPS {
        let served = chat.ask(model);
        let fits = |seen: &Seen| seen.tokens() + chat.request.envelope_tokens < WINDOW;
        assert!(!served.failed && served.rounds.iter().all(fits));
    }

    let mut reader = chat.clone();
    reader.policy.window = Some(10_000_000);
    let opening = (0..STEPS).fold(Output::default(), |output, step| {
        output.call(
            "decompress",
            serde_json::json!({"blockId": format!("m{}", step + 2)}),
        )
    });
    let served = reader.play([opening, Output::say("Read.")]);
    let text = served.last().text();
    let filler = "the build goes on and on\n".repeat(chat.output_bytes / 25);
    for step in 0..STEPS {
        assert!(
            text.contains(&format!("]\noutput-{step}-begins\n{filler}")),
            "step {step}"
        );
    }
    chat
}

#[test]
fn a_model_that_obeys_nudges_builds_tiers_and_never_needs_the_safety_net() {
    let chat = play(obedient);
    let blocks = || chat.context.blocks.values().map(|live| &live.block);
    assert!(blocks().all(|block| !block.mechanical));
    assert!(blocks().any(|block| block.tier >= 3));
}

#[test]
fn a_model_that_ignores_nudges_is_folded_for_in_large_steps() {
    let chat = play(|_| Output::work());
    assert!((20..STEPS / 4).contains(&chat.context.blocks.len()));
}
