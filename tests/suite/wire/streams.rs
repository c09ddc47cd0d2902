//! When bytes reach the client, and what they add up to.

use pleat_sim::{At, Framing, Gate, Options, Protocol, Quirk, Reply};
use serde_json::json;

use super::status;
use crate::harness::{Pleat, Rig};

fn streamed(pleat: &Pleat) -> impl Iterator<Item = Rig> {
    Rig::each_form(pleat).filter(|rig| rig.client.stream)
}

#[tokio::test]
async fn the_text_of_every_round_arrives_before_the_round_ends() {
    let pleat = Pleat::launch().with_all_markers().start().await;
    for mut rig in streamed(&pleat) {
        let gates = [Gate::new(), Gate::new()];
        rig.provider.play([
            Reply::say("First words, and more of them.")
                .call("acp_status", "{}")
                .hold(At::FirstText, &gates[0]),
            Reply::say("Last words, and more of them.").hold(At::FirstText, &gates[1]),
        ]);
        let mut incoming = rig.client.start().await.unwrap();
        for (gate, words) in gates.iter().zip(["First words", "Last words"]) {
            let mut raw = Vec::new();
            while !String::from_utf8_lossy(&raw).contains(words) {
                raw.extend(incoming.next_bytes().await.expect(words));
            }
            gate.release();
        }
        assert_eq!(incoming.finish().await.unwrap().markers().len(), 1);
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_upstream_request() {
    let pleat = Pleat::start().await;
    for at in [At::Headers, At::FirstText] {
        for hidden_rounds in [0, 1] {
            for mut rig in Rig::each_form(&pleat) {
                let gate = Gate::new();
                let held =
                    Reply::say("This is never finished, however long one waits.").hold(at, &gate);
                rig.provider
                    .play(std::iter::repeat_n(status(), hidden_rounds).chain([held]));
                tokio::select! {
                    turn = rig.client.send() => panic!("{turn:?}"),
                    () = gate.reached(1) => {}
                }
                rig.provider.wait_for_hang_ups(1).await;
            }
        }
    }
}

#[tokio::test]
async fn a_silent_round_is_bridged_by_keep_alives_that_the_protocols_agents_accept() {
    let pleat = Pleat::launch().config("keepalive_ms = 20").start().await;
    for mut rig in streamed(&pleat) {
        let keepalive = match (rig.client.protocol, rig.client.framing()) {
            (Protocol::Anthropic | Protocol::Responses, _) => "event: ping\n",
            (_, Framing::Lines) => r#"{"model":"#,
            (Protocol::Chat, _) => ": keep-alive\n\n",
            (Protocol::Gemini, Framing::Sse) => "\n\n",
            (Protocol::Gemini, _) => "\n",
        };
        let gates = [Gate::new(), Gate::new()];
        rig.provider.play([
            status(),
            Reply::say("Done at last, after a long silence.")
                .hold(At::Headers, &gates[0])
                .hold(At::FirstText, &gates[1]),
        ]);
        let mut incoming = rig.client.start().await.unwrap();
        for gate in &gates {
            gate.reached(1).await;
            let mut seen = 0;
            while seen < 3 {
                let bytes = incoming.next_bytes().await.unwrap();
                seen += usize::from(bytes.starts_with(keepalive.as_bytes()));
            }
            gate.release();
        }
        let turn = incoming.finish().await.unwrap();
        assert_eq!(turn.prose(), "Done at last, after a long silence.");
    }
}

#[tokio::test]
async fn keep_alives_end_when_the_upstream_has_stalled() {
    let pleat = Pleat::launch().config("keepalive_ms = 2").start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    let gate = Gate::new();
    rig.provider
        .play([Reply::say("Late.").hold(At::Ending, &gate)]);
    let incoming = rig.client.start().await.unwrap();
    gate.reached(1).await;
    // Time for a hundred of them. On a busy machine there are fewer, which passes too.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    gate.release();
    let raw = incoming.finish().await.unwrap().raw;
    let longest_run = String::from_utf8_lossy(&raw)
        .split("data:")
        .map(|gap| gap.matches("keep-alive").count())
        .max();
    assert!(longest_run <= Some(12), "{longest_run:?}");
}

#[tokio::test]
async fn a_stream_cut_into_any_pieces_says_the_same() {
    const TEXT: &str = "折りたたみ 🪗 \"done\" \\ ]} é";
    let pleat = Pleat::start().await;
    let cuts: [fn(Reply) -> Reply; 2] = [
        |reply| reply.chunked(1),
        |reply| reply.chunked_randomly(7, 40),
    ];
    for rig in Rig::each_form(&pleat) {
        for cut in cuts {
            let arguments = json!({"command": TEXT});
            rig.provider.play([
                cut(status()),
                cut(Reply::new()
                    .reasoning(TEXT)
                    .text(TEXT)
                    .call("bash", &arguments)
                    .deltas_of(40)),
            ]);
            let turn = rig.client.clone().send().await.unwrap();
            assert_eq!(turn.prose(), TEXT);
            assert!(turn.reasoning.ends_with(TEXT));
            assert_eq!(turn.calls[0].json(), arguments);
        }
    }
}

#[tokio::test]
async fn the_client_sees_the_last_rounds_input_and_all_rounds_output() {
    let pleat = Pleat::start().await;
    for mut rig in Rig::each_form(&pleat) {
        rig.work(14).await;
        let turn = rig.fold("m00002", "m00005", "Early work.").await;
        let exchanges = rig.provider.exchanges();
        let [first, last] = [14, 15].map(|round| exchanges[round].usage);
        assert!(last.input() < first.input());
        assert_eq!(turn.usage.input(), last.input());
        assert_eq!(turn.usage.cache_read, last.cache_read);
        assert_eq!(turn.usage.output, first.output + last.output);
    }
}

#[tokio::test]
async fn a_json_answer_to_a_request_for_a_stream_is_streamed_under_the_right_type() {
    let pleat = Pleat::start().await;
    let options = Options::new().quirk(Quirk::JsonForStream);
    let turn = Rig::with(&pleat, (Protocol::Chat, true), options)
        .step()
        .await;
    assert_eq!(turn.header("content-type"), Some("text/event-stream"));
    let turn = Rig::new(&pleat, (Protocol::Chat, true)).step().await;
    assert_eq!(
        turn.header("content-type"),
        Some("text/event-stream; charset=utf-8")
    );
}
