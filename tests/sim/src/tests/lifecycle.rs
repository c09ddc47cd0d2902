//! The client catches broken streams.

use super::*;

async fn events(protocol: Protocol) -> Vec<String> {
    let provider = Provider::start(worker);
    let turn = Client::new(protocol, provider.url())
        .ask("Go.")
        .await
        .unwrap();
    str::from_utf8(&turn.raw)
        .unwrap()
        .replace('\r', "")
        .split_inclusive("\n\n")
        .map(Into::into)
        .collect()
}

fn parse(protocol: Protocol, stream: &str) -> Result<Turn, Failure> {
    parse_response(protocol, Framing::Sse, stream.as_bytes())
}

#[tokio::test]
async fn a_stream_that_ends_early_is_cut_and_one_that_goes_on_is_wrong() {
    for protocol in Protocol::ALL {
        let events = events(protocol).await;
        let stream = events.concat();
        assert!(parse(protocol, &stream).is_ok());
        for end in (0..stream.len()).rev().step_by(37) {
            let outcome = parse_response(protocol, Framing::Sse, &stream.as_bytes()[..end]);
            assert!(
                matches!(outcome, Err(Failure::Cut { .. })),
                "{protocol:?} at {end}"
            );
        }
        for event in &events {
            assert!(
                matches!(
                    parse(protocol, &format!("{stream}{event}")),
                    Err(Failure::Violation { .. })
                ),
                "{event}"
            );
        }
        assert_eq!(
            parse(protocol, &format!(": alive\n\n{stream}")).is_ok(),
            protocol != Protocol::Gemini
        );
    }
}

#[tokio::test]
async fn no_structural_event_may_be_missing_or_doubled() {
    for protocol in [Protocol::Anthropic, Protocol::Responses] {
        let events = events(protocol).await;
        let optional = |event: &str| {
            event.contains("ping")
                || (event.contains("content_block_delta") && !event.contains("signature_delta"))
        };
        for index in (0..events.len()).filter(|index| !optional(&events[*index])) {
            let missing = [&events[..index], &events[index + 1..]].concat().concat();
            assert!(
                parse(protocol, &missing).is_err(),
                "without {}",
                events[index]
            );
            let doubled = [&events[..=index], &events[index..]].concat().concat();
            assert!(
                parse(protocol, &doubled).is_err() || events[index].contains("signature_delta"),
                "twice {}",
                events[index]
            );
        }
    }
}

#[tokio::test]
async fn a_wrong_value_is_named() {
    for (protocol, right, wrong, reason) in [
        (
            Protocol::Anthropic,
            r#""index":2"#,
            r#""index":5"#,
            "has index 5",
        ),
        (
            Protocol::Anthropic,
            r#""stop_reason":"tool_use""#,
            r#""stop_reason":"end_turn""#,
            "despite a call",
        ),
        (
            Protocol::Anthropic,
            r#""type":"tool_use""#,
            r#""type":"server_tool_use""#,
            "promises a call",
        ),
        (
            Protocol::Anthropic,
            "event: ping",
            "event: pong",
            "has type",
        ),
        (Protocol::Chat, r#""index":1"#, r#""index":2"#, "gap"),
        (
            Protocol::Responses,
            r#""output_index":1"#,
            r#""output_index":2"#,
            "has index 2",
        ),
        (
            Protocol::Responses,
            r#""delta":"Look"#,
            r#""delta":"Cook"#,
            "differs from its deltas",
        ),
        (
            Protocol::Responses,
            r#""sequence_number":4,"#,
            r#""sequence_number":0,"#,
            "sequence number",
        ),
        (
            Protocol::Gemini,
            r#""role":"model""#,
            r#""role":"user""#,
            "role",
        ),
    ] {
        let failure = parse(
            protocol,
            &events(protocol).await.concat().replace(right, wrong),
        )
        .unwrap_err();
        assert!(
            matches!(failure, Failure::Violation { .. }) && failure.to_string().contains(reason),
            "{failure}"
        );
    }
}

#[tokio::test]
async fn quirks_are_on_the_wire_and_only_the_legal_ones_pass() {
    let cases = Quirk::CHAT.map(|quirk| (Protocol::Chat, quirk));
    for (protocol, quirk) in cases
        .into_iter()
        .chain([(Protocol::Responses, Quirk::EmptyCompletedOutput)])
    {
        let provider = Provider::with(Options::new().quirk(quirk), worker);
        let outcome = Client::new(protocol, provider.url()).ask("Go.").await;
        let trace = match quirk {
            Quirk::Comments => ": PROCESSING",
            Quirk::Crlf => "\r\n\r\n",
            Quirk::NoSpaceAfterData => "data:{",
            Quirk::SplitUtf8 => "缓存",
            Quirk::UsageOnLastChunk => r#""tool_calls"}],"usage""#,
            _ => {
                assert!(
                    matches!(
                        outcome,
                        Err(Failure::Violation { .. } | Failure::Cut { .. })
                    ),
                    "{quirk:?}"
                );
                continue;
            }
        };
        assert!(
            str::from_utf8(&outcome.unwrap().raw)
                .unwrap()
                .contains(trace),
            "{quirk:?}"
        );
    }
}
