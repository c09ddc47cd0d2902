//! The bill that pleat reports, against the simulator's with and without pleat.

use pleat_sim::{At, Client, Gate, Generator, Prompt, Protocol, Provider, Reply, Usage};
use serde_json::{Value, json};

use super::{ANY, begun};
use crate::harness::bills::{assert_true_saving, cost};
use crate::harness::{Pleat, Rig, eventually};

const PRICES: [f64; 3] = [0.1, 1.25, 5.0];

/// A task, and a client that compacts when it must.
#[derive(Clone, Copy)]
struct Task {
    protocol: Protocol,
    client: fn(Client) -> Client,
    window: u32,
    /// Where the client compacts, and the summary and the steps that it then has.
    limit: u64,
    keeps: (usize, usize),
    steps: u64,
    step_tokens: usize,
    /// Steps between expiries of the cache.
    cache_lasts: u64,
    folds_beside_a_call: bool,
}

const TASK: Task = Task {
    protocol: Protocol::Anthropic,
    client: Client::cache_markers,
    window: 200_000,
    limit: 180_000,
    keeps: (4000, 4),
    steps: 64,
    step_tokens: 5000,
    cache_lasts: u64::MAX,
    folds_beside_a_call: false,
};

impl Task {
    fn model(self, prompt: &Prompt) -> Reply {
        let work = |reply: Reply| reply.call("bash", json!({"command": "make"}));
        let Some(nudge) = prompt.fresh_nudge() else {
            return work(Reply::say("Checking."));
        };
        let summary = Generator::new(1).prose(6000);
        let range = |(start, end): &(String, String)| super::range(start, end, &summary);
        let content = Vec::from_iter(nudge.ranges.iter().map(range));
        let fold = Reply::new().call("compress", json!({"content": content}));
        if self.folds_beside_a_call {
            work(fold)
        } else {
            fold
        }
    }

    async fn cost(self, pleat: Option<&Pleat>) -> f64 {
        let provider = Provider::start(move |prompt| self.model(prompt));
        let base = pleat.map_or(provider.url(), |pleat| pleat.to(&provider.url()));
        let client = Client::new(self.protocol, base).streaming(false);
        let mut client = (self.client)(client.system(Generator::new(0).prose(60_000)));
        client.user("Fix the build.");
        for step in 1..=self.steps {
            let usage = client.send().await.unwrap().usage;
            client.results([Generator::new(step).source(self.step_tokens * 4)]);
            if usage.input() + self.step_tokens as u64 >= self.limit {
                assert!(pleat.is_none(), "pleat let the client compact");
                let (summary, steps) = self.keeps;
                let tail = client.history[client.history.len() - 2 * steps..].to_vec();
                provider.play([Reply::say(Generator::new(step).prose(summary * 4))]);
                let summary = client.ask("Summarise.").await.unwrap().text;
                provider.set_model(move |prompt| self.model(prompt));
                client.history.clear();
                client.user(&summary).history.extend(tail);
            }
            if step % self.cache_lasts == 0 {
                provider.expire_cache();
            }
        }
        provider.assert_no_rejections();
        cost(provider.total_usage(), PRICES)
    }

    async fn check(self) {
        let settings = format!(
            "[context]\nwindow = {}\ncache_read_price = 0.1\ncache_write_price = 1.25\noutput_price = 5.0",
            self.window
        );
        let pleat = Pleat::launch().config(&settings).start().await;
        let (with, without) = (self.cost(Some(&pleat)).await, self.cost(None).await);
        assert_true_saving(&totals(&pleat, self.steps).await, with, without);
    }
}

async fn totals(pleat: &Pleat, requests: u64) -> Value {
    eventually("the requests are stored", async || {
        let totals = pleat.json("/_pleat/api/conversations").await["totals"].take();
        (totals["requests"] == requests).then_some(totals)
    })
    .await
}

#[tokio::test]
async fn the_saving_is_true_for_a_client_that_pleat_does_not_know() {
    TASK.check().await;
    let on_a_large_window = Task {
        window: 1_000_000,
        limit: 367_000,
        step_tokens: 10_000,
        keeps: (4000, 2),
        ..TASK
    };
    on_a_large_window.check().await;
}

#[tokio::test]
async fn the_saving_is_true_for_a_client_that_compacts_far_below_the_window() {
    let claude_code = Task {
        client: |client| {
            let client = client.cache_markers().model("claude-sonnet-4-6");
            client.header("user-agent", "claude-cli/2.1.358")
        },
        window: 1_000_000,
        limit: 167_000,
        keeps: (1000, 1),
        ..TASK
    };
    claude_code.check().await;
}

#[tokio::test]
async fn the_saving_is_true_whatever_becomes_of_the_cache() {
    let short = Task { steps: 28, ..TASK };
    let expiring = Task {
        cache_lasts: 9,
        ..short
    };
    let unused = Task {
        client: |client| client,
        ..short
    };
    let automatic = Task {
        protocol: Protocol::Chat,
        ..unused
    };
    for task in [expiring, unused, automatic] {
        task.check().await;
    }
}

#[tokio::test]
async fn a_fold_beside_a_call_is_charged_to_pleat() {
    let task = Task {
        folds_beside_a_call: true,
        steps: 28,
        ..TASK
    };
    task.check().await;
}

#[tokio::test]
async fn a_conversation_with_nothing_to_fold_claims_no_saving() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, ANY, 0);
    rig.work(5).await;
    let share = totals(&pleat, 5).await["saving"]["share"].take();
    assert!(share.as_str().unwrap().ends_with("% more"), "{share}");
}

#[tokio::test]
async fn a_second_read_of_what_was_folded_is_charged_to_pleat() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, ANY, 24);
    rig.fold("m00002", "m00010", "Read.").await;
    let mut before = totals(&pleat, 1).await["baseline_cost"].as_f64().unwrap();
    let (folded, in_view) = (rig.outputs[2].clone(), rig.outputs[22].clone());
    for (requests, (output, is_pleats)) in (2..).zip([(in_view, false), (folded, true)]) {
        rig.client.history.pop();
        rig.client.results([output]);
        rig.work(1).await;
        let after = totals(&pleat, requests).await["baseline_cost"]
            .as_f64()
            .unwrap();
        let added = after - std::mem::replace(&mut before, after);
        // Reading the history of 12,000 tokens from the cache costs 1,200.
        assert_eq!(added < 600.0, is_pleats, "{added}");
    }
}

#[tokio::test]
async fn a_write_that_lasts_an_hour_costs_double() {
    for (lifetime, price) in [("5m", 1.25), ("1h", 2.0)] {
        let pleat = Pleat::start().await;
        let provider = Provider::start(|_| Reply::say("Done."));
        let mut client = Client::new(Protocol::Anthropic, pleat.to(&provider.url()));
        let marker = json!({"type": "ephemeral", "ttl": lifetime});
        let text = json!({"type": "text", "text": "Go. ".repeat(5000), "cache_control": marker});
        client
            .history
            .push(json!({"role": "user", "content": [text]}));
        let usage = client.send().await.unwrap().usage;
        assert!(usage.cache_write > 5000);
        let totals = totals(&pleat, 1).await;
        assert_eq!(totals["cost"], cost(usage, [0.1, price, 5.0]));
        assert!(totals["baseline_cost"].as_f64().unwrap() > price * 4500.0);
    }
}

#[tokio::test]
async fn the_rounds_of_a_turn_that_fails_or_is_abandoned_are_billed() {
    let pleat = Pleat::start().await;
    let mut rig = begun(&pleat, ANY, 0);
    let usage = Usage {
        uncached: 1000,
        output: 20,
        ..Usage::default()
    };
    let status = || Reply::new().call("acp_status", json!({})).usage(usage);
    let rounds = [status(), status(), status(), status(), Reply::error(401)];
    rig.provider.play(rounds);
    rig.client.send().await.unwrap_err();
    let gate = Gate::new();
    let held = Reply::say("Never finished.").hold(At::Ending, &gate);
    rig.provider.play([status(), held]);
    let mut stream = rig.client.start().await.unwrap();
    assert!(stream.until_text("Never").await);
    drop(stream);

    let spent = totals(&pleat, 0).await;
    assert_eq!(
        (&spent["cost"], &spent["baseline_cost"]),
        (&json!(5500.0), &json!(0.0))
    );
    rig.play([status(), Rig::next_step().usage(usage)]).await;
    assert_eq!(totals(&pleat, 1).await["cost"], 7700.0);
    eventually("the metrics have every round", async || {
        let metrics = pleat.get("/_pleat/metrics").await;
        let line = r#"pleat_cost_tokens_total{adapter="anthropic"} 7700"#;
        String::from_utf8_lossy(metrics.body())
            .contains(line)
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn the_agents_models_and_their_next_versions_have_prices() {
    for (model, dollars, read_price) in [
        ("claude-opus-5-6", 4.0, 0.05),
        ("claude-sonnet-5-6", 2.0, 0.05),
        ("claude-sonnet-5-9", 2.0, 0.05),
        ("gpt-6.2-sol", 2.0, 0.05),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 5.0, 0.1),
    ] {
        let pleat = Pleat::start().await;
        let mut rig = begun(&pleat, (Protocol::Chat, true), 0);
        rig.client.model = model.into();
        let usage = Usage {
            cache_read: 1000,
            ..Usage::default()
        };
        rig.play([Rig::next_step().usage(usage)]).await;
        let totals = totals(&pleat, 1).await;
        let total = |name: &str| totals[name].as_f64().expect(model);
        assert_eq!(total("cost"), 1000.0 * read_price);
        let saved = (total("baseline_cost") - total("cost")) * dollars / 1e6;
        assert!(saved < 0.0 && (total("dollars_saved") - saved).abs() < 1e-12);
    }
}
