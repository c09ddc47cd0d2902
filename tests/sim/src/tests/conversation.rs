//! The client against the provider, over HTTP.

use super::*;

fn clients(url: &str) -> Vec<Client> {
    let plain = Protocol::modes()
        .map(|(protocol, streamed)| Client::new(protocol, url).streaming(streamed).thinking());
    let special = [
        Client::new(Protocol::Anthropic, url)
            .manual_thinking()
            .cache_markers()
            .http2(),
        Client::new(Protocol::Responses, url).codex(),
        Client::new(Protocol::Gemini, url).array_stream(),
    ];
    plain.chain(special).collect()
}

#[tokio::test]
async fn a_tool_loop_runs_on_every_protocol_at_any_chunk_size() {
    let provider = Provider::start(worker);
    for client in clients(&provider.url()) {
        provider.set_model(worker);
        let mut client = worked(client, 2).await;
        let earlier = provider.last_prompt();
        for reply in [
            worker(&earlier).chunked(1),
            worker(&earlier).chunked_randomly(7, 40),
        ] {
            provider.play([reply.header("x-request-id", "7")]);
            let turn = client.send().await.unwrap();
            assert_eq!(
                (&*turn.reasoning, &*turn.text),
                ("Plan: look, then read é.", "Looking at 缓存 \"now\".\n")
            );
            assert_eq!(
                (turn.call_names(), &turn.stop),
                (vec!["bash", "read"], &Stop::ToolUse)
            );
            assert_eq!(turn.calls[1].json(), json!({"path": "a.txt"}));
            assert_eq!(turn.header("x-request-id"), Some("7"));
            assert_eq!(turn.usage, provider.exchanges().last().unwrap().usage);
            assert_eq!(turn.usage.input(), provider.last_prompt().tokens());
            client.results_with_image("a picture");
        }
        let later = provider.last_prompt();
        assert!(extends(&earlier, &later) && !extends(&later, &earlier));
        assert_eq!(later.system, ["You are a coding agent."]);
        assert_eq!(
            (
                later.results_named("read").len(),
                later.last_results().len()
            ),
            (3, 2)
        );
        assert!(later.declares("bash") && later.tokens() > IMAGE_TOKENS);
    }
    provider.assert_no_rejections();
    assert!(
        provider
            .exchanges()
            .iter()
            .all(|exchange| !exchange.hung_up)
    );
}

#[tokio::test]
async fn faults_reach_the_client_as_their_own_kind() {
    let provider = Provider::start(worker);
    for mut client in clients(&provider.url()) {
        let long = || Reply::say("A text of more than one delta.");
        provider.play([
            Reply::error(429).header("retry-after", "3"),
            long().cut(At::Ending),
            long().drop_connection(At::FirstText),
            long().drop_connection(At::Headers),
            long().error_event(At::FirstText, "Overloaded"),
            long().stop(Stop::MaxTokens),
        ]);
        client.user("Go.");
        assert!(
            matches!(client.send().await, Err(Failure::Http { status: 429, headers, .. }) if headers["retry-after"] == "3")
        );
        assert!(matches!(
            client.send().await,
            Err(Failure::Cut { dropped: false, .. })
        ));
        assert!(
            matches!(client.send().await, Err(Failure::Cut { dropped: true, partial }) if !partial.raw.is_empty())
        );
        assert!(matches!(client.send().await, Err(Failure::Connection(_))));
        match client.send().await.unwrap_err() {
            Failure::ErrorEvent { error, partial } => assert_eq!(
                (&error["message"], &*partial.text),
                (&json!("Overloaded"), "A text of more t")
            ),
            other => assert_eq!((other.status(), client.stream), (Some(500), false)),
        }
        assert_eq!(client.steps(), 1);
        assert_eq!(client.send().await.unwrap().stop, Stop::MaxTokens);
    }
}

#[tokio::test]
async fn text_arrives_before_the_gate_opens_and_hang_ups_are_seen() {
    for protocol in Protocol::ALL {
        let (first, second, third) = (Gate::new(), Gate::new(), Gate::new());
        let held = |at, gate| Reply::say("early, late").deltas_of(6).hold(at, gate);
        let provider = Provider::start(script([
            held(At::FirstText, &first),
            held(At::FirstText, &second),
            held(At::Headers, &third),
        ]));
        let mut client = Client::new(protocol, provider.url());
        let mut incoming = client.user("Go.").start().await.unwrap();
        assert_eq!(incoming.next_text().await.unwrap(), "early,");
        first.release();
        assert_eq!(incoming.finish().await.unwrap().text, "early, late");

        assert!(
            client
                .user("Again.")
                .start()
                .await
                .unwrap()
                .until_text("early")
                .await
        );
        provider.wait_for_hang_ups(1).await;
        tokio::select! {
            _ = client.send() => panic!("the gate let a response through"),
            () = third.reached(1) => {}
        }
        provider.wait_for_hang_ups(2).await;
        assert_eq!(
            provider
                .exchanges()
                .iter()
                .map(|exchange| exchange.hung_up)
                .collect::<Vec<_>>(),
            [false, true, true]
        );
    }
}

#[tokio::test]
async fn tool_choice_none_drops_calls_unless_it_is_ignored() {
    for (options, calls) in [
        (Options::new(), 0),
        (Options::new().dialect(Dialect::IgnoresToolChoice), 2),
    ] {
        let provider = Provider::with(options, worker);
        for (protocol, field, none) in [
            (Protocol::Anthropic, "tool_choice", json!({"type": "none"})),
            (Protocol::Chat, "tool_choice", json!("none")),
            (Protocol::Responses, "tool_choice", json!("none")),
            (
                Protocol::Gemini,
                "toolConfig",
                json!({"functionCallingConfig": {"mode": "NONE"}}),
            ),
        ] {
            let turn = Client::new(protocol, provider.url())
                .field(field, none)
                .ask("Go.")
                .await
                .unwrap();
            assert_eq!(turn.calls.len(), calls);
        }
    }
}

#[tokio::test]
async fn call_ids_follow_the_options_and_each_dialect_accepts_its_own_replies() {
    let dialect = |dialect| Options::new().dialect(dialect);
    for (protocol, options, id_length) in [
        (
            Protocol::Anthropic,
            Options::new().call_ids(CallIds::Counting),
            "call_1".len(),
        ),
        (
            Protocol::Gemini,
            Options::new().call_ids(CallIds::Absent),
            0,
        ),
        (Protocol::Chat, dialect(Dialect::Mistral), 9),
        (Protocol::Chat, dialect(Dialect::Kimi), "bash:0".len()),
        (
            Protocol::Chat,
            dialect(Dialect::KimiIds),
            "functions.bash:1".len(),
        ),
        (Protocol::Gemini, dialect(Dialect::RefusesCallIds), 0),
        (Protocol::Anthropic, dialect(Dialect::Kimi), 30),
        (Protocol::Chat, dialect(Dialect::DeepSeek), 29),
        (Protocol::Chat, dialect(Dialect::OpenRouter), 29),
    ] {
        let provider = Provider::with(options, |_| Reply::new().call("bash", "{}"));
        worked(Client::new(protocol, provider.url()), 3).await;
        assert_eq!(provider.last_prompt().calls()[1].id.len(), id_length);
    }
}

#[tokio::test]
async fn custom_calls_namespaces_and_opaque_items_come_back() {
    let opaque = json!({"type": "web_search_call", "id": "ws_1"});
    let reply = Reply::new()
        .opaque(opaque.clone())
        .custom_call("exec", "text(1)")
        .tool_call(Call::new("spawn", "{broken").in_namespace("team"));
    let provider = Provider::start(script([reply, Reply::say("Done.")]));
    worked(Client::new(Protocol::Responses, provider.url()).codex(), 1)
        .await
        .send()
        .await
        .unwrap();
    let prompt = provider.last_prompt();
    let calls = prompt.calls();
    assert_eq!(prompt.tools, ["exec", "bash", "read"]);
    assert_eq!((calls[0].custom, &*calls[0].arguments), (true, "text(1)"));
    assert_eq!(
        (calls[1].namespace.as_deref(), &*calls[1].arguments),
        (Some("team"), "{broken")
    );
    assert!(
        prompt
            .parts()
            .any(|part| *part == Part::Other(opaque.clone()))
    );
}

#[tokio::test]
async fn counts_echoes_and_unrecorded_runs() {
    let provider = Provider::start(worker);
    for protocol in [Protocol::Anthropic, Protocol::Gemini] {
        let mut client = Client::new(protocol, provider.url()).with_history(1, Size::Steps(9));
        assert_eq!(
            client.count_tokens().await.unwrap(),
            client.send().await.unwrap().usage.input()
        );
    }
    Client::new(Protocol::Chat, provider.url())
        .post("/v1/other?x=1", "hello")
        .await
        .unwrap();
    assert_eq!(
        (&*provider.echoes()[0].path, &provider.echoes()[0].body[..]),
        ("/v1/other?x=1", &b"hello"[..])
    );

    let quiet = Provider::with(Options::new().unrecorded(), worker);
    assert_eq!(
        Client::new(Protocol::Chat, quiet.url())
            .system("")
            .send()
            .await
            .unwrap_err()
            .status(),
        Some(400)
    );
    assert_eq!(
        (
            quiet.exchanges().len(),
            quiet.requests(),
            quiet.rejections().len()
        ),
        (0, 1, 1)
    );
}

#[test]
fn nudges_and_recaps_are_found() {
    for protocol in Protocol::ALL {
        let mut client = offline(protocol);
        client
            .user("Go.")
            .assistant("", &[Call::new("acp_context_recap", "{}").with_id("r1")])
            .results(["The summary."]);
        assert_eq!(prompt(&client).nudge(), None);
        client.user(
            "m1..m2 <acp-nudge>Fold m00002..m00040 (9k), or `b1..b6`. Then b7..m00050.</acp-nudge>",
        );
        let ranges = prompt(&client).fresh_nudge().unwrap().ranges;
        assert_eq!(
            ranges,
            [("m00002", "m00040"), ("b1", "b6"), ("b7", "m00050")]
                .map(|(start, end)| (start.into(), end.into()))
        );
        client.assistant("No.", &[]).user("Go on.");
        assert!(!prompt(&client).nudge().unwrap().fresh);
        assert_eq!(prompt(&client).recaps(), ["The summary."]);
    }
}

#[test]
fn generated_histories_are_valid_repeatable_and_of_the_size_asked() {
    for protocol in Protocol::ALL {
        for seed in 0..5 {
            let make = |size| offline(protocol).with_history(seed, size);
            let client = make(Size::Steps(40));
            assert_eq!((client.steps(), broken_rule(&client)), (40, None));
            assert_eq!(client.history, make(Size::Steps(40)).history);
            assert_eq!(
                prompt(&client).text(),
                prompt(&offline(Protocol::Chat).with_history(seed, Size::Steps(40))).text()
            );
            let body = json!(make(Size::Bytes(100_000)).history).to_string();
            assert!(
                (100_000..101_500).contains(&body.len())
                    && !body.is_ascii()
                    && body.contains("\\\\"),
                "{}",
                body.len()
            );
        }
    }
}

#[tokio::test]
async fn an_overflow_has_the_chosen_vendors_words_and_code() {
    for (wording, fragment) in [
        (Wording::Bedrock, "too long for requested model"),
        (Wording::OpenAi, "context_length_exceeded"),
        (Wording::LlamaCpp, "exceeds the available context size"),
        (Wording::Glm, r#""code":"1261""#),
        (Wording::Kimi, "exceeded model token limit"),
        (Wording::Custom("no room for {size}"), "no room for "),
        (Wording::Qwen, "Range of input length should be"),
    ] {
        let provider = Provider::with(Options::new().window(1).wording(wording), worker);
        let failure = Client::new(Protocol::Chat, provider.url())
            .ask("Go.")
            .await
            .unwrap_err();
        assert!(
            failure.status() == Some(400) && failure.to_string().contains(fragment),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn chunks_and_spaced_events_leave_one_by_one() {
    let spaced = Reply::say("ab")
        .deltas_of(1)
        .spaced(std::time::Duration::from_millis(1));
    let provider = Provider::start(script([Reply::say("ab").chunked(1), spaced]));
    let mut client = Client::new(Protocol::Gemini, provider.url());
    let mut incoming = client.user("Go.").start().await.unwrap();
    while let Some(bytes) = incoming.next_bytes().await {
        assert_eq!(bytes.len(), 1);
    }
    assert_eq!(incoming.finish().await.unwrap().text, "ab");
    let mut incoming = client.user("Again.").start().await.unwrap();
    for expected in [Some("a"), Some("b"), None] {
        assert_eq!(incoming.next_text().await.as_deref(), expected);
    }
}
