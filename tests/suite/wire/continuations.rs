//! Requests that hold only new messages, while the upstream keeps the history.

use pleat_sim::{Client, Options, Protocol, Reply, Stop, Turn};
use serde_json::{Value, json};

use super::status;
use crate::harness::{Pleat, Rig};

/// A client that sends only what is new since the last reply.
struct Chain {
    rig: Rig,
    id: String,
    /// How much of the history the upstream has.
    stored: usize,
}

impl Chain {
    fn each(pleat: &Pleat) -> Vec<Self> {
        let protocols = [Protocol::Anthropic, Protocol::Responses];
        let modes = Protocol::modes().filter(|(protocol, _)| protocols.contains(protocol));
        modes.map(|mode| Self::new(pleat, mode)).collect()
    }

    fn new(pleat: &Pleat, mode: (Protocol, bool)) -> Self {
        let store = (mode.0 == Protocol::Responses).then_some(true);
        let rig = Rig::with(pleat, mode, Options::new().keeps_histories());
        Self {
            rig: rig.client(|client| client.field("store", store)),
            id: String::new(),
            stored: 0,
        }
    }

    async fn play(&mut self, replies: impl IntoIterator<Item = Reply>) -> Turn {
        self.play_as(|client| client, replies).await
    }

    async fn play_as(
        &mut self,
        change: impl FnOnce(Client) -> Client,
        replies: impl IntoIterator<Item = Reply>,
    ) -> Turn {
        let mut client = self.rig.client.clone();
        client.history.drain(..self.stored);
        let (prefix, field, value) = match client.protocol {
            Protocol::Anthropic => ("msg_", "thread", json!({"previous_message_id": self.id})),
            _ => ("resp_", "previous_response_id", json!(self.id)),
        };
        let value = if self.id.is_empty() {
            Value::Null
        } else {
            value
        };
        self.rig.provider.play(replies);
        let turn = change(client.field(field, value)).send().await.unwrap();

        let raw = String::from_utf8_lossy(&turn.raw);
        self.id = raw
            .split('"')
            .find(|word| word.starts_with(prefix))
            .unwrap()
            .into();
        let client = &mut self.rig.client;
        client.history.extend(turn.native.iter().cloned());
        self.stored = client.history.len();
        if turn.calls.is_empty() {
            client.user("Go on.");
        } else {
            client.results_by(|_| "It ran.".into());
        }
        turn
    }

    /// Each round saw all that the one before it saw, with the prompt once.
    #[track_caller]
    fn assert_whole(&self, folds: usize) {
        self.rig.provider.assert_no_rejections();
        assert_eq!(
            self.rig.provider.breaks().len(),
            folds,
            "{:?}",
            self.rig.provider.breaks()
        );
        let last = self.rig.provider.last_prompt();
        assert_eq!(last.occurrences("This conversation can be folded"), 1);
    }
}

#[tokio::test]
async fn the_id_of_a_reply_with_hidden_rounds_continues_its_last_round_even_after_a_restart() {
    let mut pleat = Pleat::start().await;
    let mut chains = Chain::each(&pleat);
    for chain in &mut chains {
        chain
            .play([status(), Reply::say("Said in round two.")])
            .await;
        chain
            .play([status(), Reply::say("Said in round four.")])
            .await;
    }
    pleat.restart().await;
    for mut chain in chains {
        chain.rig.reconnect(&pleat);
        chain.play([Rig::next_step()]).await;
        chain.play([Rig::next_step()]).await;
        let prompt = chain.rig.provider.last_prompt();
        assert!(prompt.contains("Said in round two.") && prompt.contains("Said in round four."));
        chain.assert_whole(0);
    }
    assert_eq!(
        pleat
            .settled_log()
            .await
            .matches("not folded: the upstream keeps the history")
            .count(),
        8
    );
}

#[tokio::test]
async fn results_that_pleat_owes_are_delivered() {
    let pleat = Pleat::start().await;
    for mut chain in Chain::each(&pleat) {
        for _ in 0..2 {
            let turn = chain
                .play([Rig::next_step().call("acp_status", "{}")])
                .await;
            assert_eq!(turn.call_names(), ["bash"]);
        }
        chain.play([status().stop(Stop::MaxTokens)]).await;
        chain.play([Reply::say("Done.")]).await;
        let prompt = chain.rig.provider.last_prompt();
        assert_eq!(prompt.results_named("acp_status").len(), 3);
        chain.assert_whole(0);
    }
}

#[tokio::test]
async fn a_continuation_can_read_what_was_folded_but_cannot_fold() {
    let pleat = Pleat::start().await;
    for mut chain in Chain::each(&pleat) {
        chain.rig.work(14).await;
        chain
            .play([
                Reply::new().compress("m00002", "m00004", "Early work."),
                Rig::next_step(),
            ])
            .await;
        let open = Reply::new().call("decompress", json!({"blockId": "b1"}));
        let fold = Reply::new().compress("m00005", "m00006", "More.");
        let turn = chain.play([open, fold, Rig::next_step()]).await;
        assert_eq!(
            (turn.call_names(), &*turn.text),
            (vec!["bash"], "Checking.")
        );
        let prompt = chain.rig.provider.last_prompt();
        assert!(
            prompt.results_named("decompress")[0]
                .text
                .contains(&chain.rig.outputs[1])
        );
        assert!(
            prompt
                .last_result("compress")
                .unwrap()
                .text
                .contains("Nothing can be folded")
        );

        let before = chain.rig.provider.requests();
        let turn = chain.play(std::iter::repeat_n(status(), 20)).await;
        assert_eq!(chain.rig.provider.requests(), before + 10);
        assert!(!turn.text.is_empty() && turn.calls.is_empty());
        chain.assert_whole(1);
    }
}

#[tokio::test]
async fn a_thread_that_inherits_its_tools_and_a_bare_string_are_continued() {
    let pleat = Pleat::start().await;
    for mut chain in Chain::each(&pleat) {
        chain.rig.client.tools = vec!["compress".into()];
        let own = || Reply::new().call("pleat_acp_status", "{}");
        chain.play([own(), Reply::say("Ready.")]).await;
        let shortest = |client: Client| match client.protocol {
            Protocol::Anthropic => client.tools(&[]).system(""),
            _ => client.field("input", "Go on."),
        };
        let turn = chain
            .play_as(shortest, [own(), Reply::new().call("compress", "{}")])
            .await;
        assert_eq!(turn.call_names(), ["compress"]);
        assert!(chain.rig.provider.last_prompt().contains("Go on."));
        chain.assert_whole(0);
    }
}

#[tokio::test]
async fn other_requests_about_a_stored_history_name_its_last_round() {
    let pleat = Pleat::start().await;
    let mut chain = Chain::new(&pleat, (Protocol::Responses, true));
    chain
        .play([status(), Reply::say("Said in round two.")])
        .await;
    let Chain { rig, id, .. } = &chain;
    let body = json!({"model": "gpt-sim", "previous_response_id": id}).to_string();
    rig.client
        .post("/v1/responses/compact", body)
        .await
        .unwrap();

    let mut direct = rig.client.clone();
    direct.base_url = rig.provider.url();
    rig.provider.play([Reply::say("Here.")]);
    direct
        .post("/v1/responses", rig.provider.echoes()[0].body.clone())
        .await
        .unwrap();
    assert!(rig.provider.last_prompt().contains("Said in round two."));
}

#[tokio::test]
async fn a_history_that_pleat_had_no_part_in_is_continued_untouched() {
    let pleat = Pleat::start().await;
    for mut chain in Chain::each(&pleat) {
        chain.rig.client.base_url = chain.rig.provider.url();
        chain.play([Rig::next_step()]).await;
        chain.rig.reconnect(&pleat);
        chain.play([Rig::next_step()]).await;
        let prompt = chain.rig.provider.last_prompt();
        assert!(!prompt.declares("compress") && !prompt.contains("<acp"));
        chain.rig.provider.assert_no_rejections();
    }
    assert_eq!(
        pleat
            .settled_log()
            .await
            .matches("not folded: the upstream keeps the history")
            .count(),
        4
    );
}
