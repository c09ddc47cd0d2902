//! aider counts its whole history itself, and knows nothing of what pleat leaves out.

use pleat_sim::{Options, Prompt, Reply, Role};
use serde_json::json;

use super::agents::aider;
use super::bench::{Bench, Way};
use super::shell::Shell;
use super::task::pasted;

const WINDOW: u64 = 8000;
const MESSAGES: u64 = 16;

cases! {
    asks_nothing_once_its_history_passes_the_window => past_the_window(),
    prints_the_same_with_and_without_pleat => same_output(),
    summarises_for_itself_if_pleat_does_not_fold => unfolded(),
}

/// Pastes twice the window. Each reply names the part that it answers.
async fn paste(settings: &str) -> (Bench, String) {
    let bench = aider(Options::new().window(WINDOW), "openai/small").folding(settings);
    let facts = json!({"max_input_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"});
    bench.write(".aider.model.metadata.json", json!({"openai/small": facts}));
    bench.provider.set_model(|prompt: &Prompt| {
        let texts = prompt.texts(Role::User);
        let (_, last) = texts
            .iter()
            .rev()
            .find_map(|text| text.rsplit_once("Part "))
            .unwrap_or_default();
        Reply::say(format!("Got part {}.", last.split('.').next().unwrap()))
    });
    let output = bench
        .run_agent(Way::ThroughPleat, &[], &pasted(1..=MESSAGES))
        .await;
    for number in 1..=MESSAGES {
        assert!(output.contains(&format!("Got part {number}.")), "{number}");
    }
    assert!(!output.contains("proceed anyway") && !output.contains("estimated chat context"));
    (bench, output)
}

async fn past_the_window() {
    let (bench, output) = paste(&format!("window = {WINDOW}")).await;
    bench.provider.assert_no_rejections();
    assert!(!output.contains("Summarizing"));
}

async fn same_output() {
    let bench =
        aider(Options::new(), "openai/gpt-4o").folding("min_fold_tokens = 2000\nrecent_tokens = 0");
    bench
        .provider
        .set_model(|prompt: &Prompt| match prompt.fresh_nudge() {
            Some(nudge) => {
                let (start, end) = &nudge.ranges[0];
                let ranges =
                    json!([{"startId": start, "endId": end, "summary": "Parts were pasted."}]);
                Shell::None.context_tool("compress", "content", ranges)
            }
            None => Reply::say("Got it."),
        });
    let output = bench
        .run_agent(Way::ThroughPleat, &[], &pasted(1..=8))
        .await;
    assert!(bench.provider.last_prompt().contains("Parts were pasted."));
    bench.provider.assert_no_rejections();
    let direct = bench.run_agent(Way::Direct, &[], &pasted(1..=8)).await;
    // Before its banner, it says how its look-up of prices failed.
    let [output, direct] = [&output, &direct].map(|text| text.split_once("Aider v").unwrap().1);
    assert_eq!(output, direct);
}

async fn unfolded() {
    let (_, output) = paste("text_protocol = false").await;
    assert!(output.contains("Summarizing"));
}
