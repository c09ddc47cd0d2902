//! The edits and streams that are easy to get wrong.

use pleat_adapter_sdk::testing::{
    self, Response, answer, answer_with_pdf, client, clipped, pdf, round,
};
use pleat_adapter_sdk::types::{
    Content, Entry, Event, Failure, InsertedCalls, Markers, Part, Reasoning, RequestClass, Role,
    TextEntry, ToolCall,
};
use serde_json::{Value, json};

use crate::Anthropic;
use crate::message::{
    MESSAGE_STOP, block_delta, block_start, block_stop, message_delta, message_start,
};

const THINKING: &str = r#"{"type":"thinking","thinking":"hm","signature":"c2ln"}"#;
const TEXT: &str = r#"{"type":"text","text":"Hé"}"#;
const HIDDEN: &str = r#"{"type":"tool_use","id":"a","name":"compress","input":{"n":1}}"#;
const CALL: &str = r#"{"type":"tool_use","id":"b","name":"bash","input":{}}"#;

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn blocks(entry: &Entry) -> Value {
    value(&testing::build_entry::<Anthropic>("", entry))["content"].take()
}

fn assistant(blocks: &[&str]) -> String {
    format!(r#"{{"role":"assistant","content":[{}]}}"#, blocks.join(","))
}

fn response(blocks: &[&str], input_tokens: u32) -> String {
    let usage = format!(r#"{{"input_tokens":{input_tokens},"output_tokens":5}}"#);
    format!(
        r#"{{"id":"m", "content":[{}],"stop_reason":"tool_use","usage":{usage},"new":1e400}}"#,
        blocks.join(",")
    )
}

fn text_stream() -> Vec<String> {
    vec![
        message_start(r#"{"id":"m","content":[],"usage":{"input_tokens":3}}"#),
        block_start(0, r#"{"type":"text","text":""}"#),
        crate::emit::PING.to_owned(),
        block_delta(0, "text_delta", "text", r#""H\u00e9 <""#),
        block_stop(0),
        message_delta(r#"{"stop_reason":"end_turn"}"#, r#"{"output_tokens":2}"#),
        MESSAGE_STOP.to_owned(),
    ]
}

#[test]
fn requests_are_classified() {
    let parse = |path, text, rest| {
        testing::parse::<Anthropic>(
            path,
            &[],
            &format!(r#"{{"messages":[{{"role":"user","content":"{text}"}}]{rest}}}"#),
        )
    };
    for (path, text, rest, class) in [
        ("/v1/messages", "hi", "", RequestClass::Turn),
        ("/v1/messages/count_tokens", "hi", "", RequestClass::Count),
        ("", "[SUGGESTION MODE: x]", "", RequestClass::Side),
        (
            "",
            "hi",
            r#","thread":{"previous_message_id":"m"}"#,
            RequestClass::Continuation,
        ),
        (
            "",
            "hi",
            r#","output_config":{"format":{}}"#,
            RequestClass::Untouched,
        ),
        (
            "",
            "hi",
            r#","tools":[{"name":"t"}],"tool_choice":{"type":"any"}"#,
            RequestClass::Constrained,
        ),
    ] {
        assert_eq!(parse(path, text, rest).class, class, "{rest}");
    }
    let request = parse(
        "",
        "hi",
        r#","thinking":{"type":"enabled"},"cache_control":{},"system":[{"cache_control":{}}]"#,
    );
    assert_eq!(
        (request.inserted_calls, request.cache_marker_room),
        (InsertedCalls::BeforeFinalTurn, 2)
    );
}

#[test]
fn an_open_server_tool_is_pinned_and_wants_only_results() {
    let body = format!(
        r#"{{"messages":[{}]}}"#,
        assistant(&[r#"{"type":"server_tool_use","id":"s"}"#, CALL])
    );
    let message = &testing::parse::<Anthropic>("", &[], &body).messages[0];
    assert!(message.pinned && message.wants_only_results);
}

#[test]
fn the_prompt_is_a_last_block_and_other_bytes_stay() {
    let built = testing::build_request::<Anthropic>(
        r#"{ "system" : "s\u0021", "messages":[ {"role":"user"} ] }"#,
        &["1", "2"],
        true,
    );
    let expected = concat!(
        r#"{ "system" : [{"type":"text","text":"s\u0021"},{"type":"text","text":"PROMPT"}], "messages":[ 1,2 ],"#,
        r#""tools":[{"name":"compress","description":"Folds.","input_schema":{"type":"object"}}],"tool_choice":{"type":"none"} }"#
    );
    assert_eq!(built, expected);
}

#[test]
fn a_string_and_a_list_of_one_text_come_out_alike() {
    for content in [r#""hi""#, r#"[{"type":"text","text":"hi"}]"#] {
        let entry = client(
            &format!(r#"{{"role":"user","content":{content}}}"#),
            |client| client.tag = Some("T\n".into()),
        );
        let entry = Entry {
            notes: vec!["note".into()],
            cache_marker: Some("{}".into()),
            ..entry
        };
        assert_eq!(
            blocks(&entry),
            json!([{"type":"text","text":"T\nhi"}, {"type":"text","text":"note","cache_control":{}}])
        );
    }
}

#[test]
fn answers_precede_text_and_a_tool_reference_gets_no_tag() {
    let result =
        json!({"type":"tool_result","tool_use_id":"b","content":[{"type":"tool_reference"}]});
    let entry = client(
        &format!(r#"{{"role":"user","content":[{result},{TEXT}]}}"#),
        |client| {
            client.tag = Some("T\n".into());
            client.answers = vec![answer(1, "a")];
        },
    );
    assert_eq!(
        blocks(&entry),
        json!([result, {"type":"tool_result","tool_use_id":"a","content":"ok"}, value(TEXT)])
    );
}

#[test]
fn a_stripped_marker_hands_on_its_cache_marker() {
    let marker = r#"{"type":"text","text":"\n\n[pleat] folded\n\n","cache_control":{}}"#;
    let strip =
        |content: &[&str], mode| client(&assistant(content), |client| client.markers = mode);
    assert_eq!(
        blocks(&strip(&[TEXT, THINKING, marker], Markers::Strip)),
        json!([{"type":"text","text":"Hé","cache_control":{}}])
    );
    assert_eq!(
        blocks(&strip(
            &[THINKING, TEXT, marker, CALL],
            Markers::SkipPastLast
        ))[0]["id"],
        "b"
    );
    assert_eq!(
        testing::build_entry::<Anthropic>("", &strip(&[THINKING, marker], Markers::Strip)),
        ""
    );
}

#[test]
fn a_replayed_round_takes_its_lead_after_its_reasoning() {
    let message = format!("[{}]", assistant(&[THINKING, HIDDEN]));
    let entry = Entry {
        cache_marker: Some("{}".into()),
        ..round(&message, "lead", Reasoning::Keep, &[None])
    };
    assert_eq!(
        blocks(&entry),
        json!([value(THINKING), {"type":"text","text":"lead","cache_control":{}}])
    );
    assert_eq!(
        blocks(&round(&message, "", Reasoning::Stale, &[Some("z")]))[0]["id"],
        "z"
    );
    assert_eq!(
        testing::build_entry::<Anthropic>("", &round(&message, "", Reasoning::Keep, &[None])),
        ""
    );
}

#[test]
fn one_round_reaches_the_client_as_it_came() {
    for (upstream, streaming) in [
        (text_stream().concat().replace('\n', "\r\n"), true),
        (response(&[THINKING, TEXT, CALL], 1), false),
    ] {
        let mut reply = Response::<Anthropic>::new("", streaming);
        reply.play(&upstream).unwrap();
        assert_eq!(reply.complete(0), upstream);
    }
}

#[test]
fn rounds_merge_into_one_message() {
    let unknown = r#"{"type":"novel","x":[1]}"#;
    let mut reply = Response::<Anthropic>::new("", false);
    let first = reply
        .play(&response(&[THINKING, HIDDEN, unknown], 900))
        .unwrap();
    assert_eq!(
        first.message,
        format!("[{}]", assistant(&[THINKING, HIDDEN, unknown]))
    );
    reply.marker("[pleat] folded");
    reply.play(&response(&[TEXT, HIDDEN], 100)).unwrap();
    let body = value(&reply.complete(5).replace("1e400", "true"));
    assert_eq!(
        body["content"],
        json!([value(THINKING), value(unknown), {"type":"text","text":"[pleat] folded\n\n"}, value(TEXT)])
    );
    assert_eq!(
        json!([
            body["stop_reason"],
            body["usage"]["input_tokens"],
            body["usage"]["output_tokens"],
            body["new"]
        ]),
        json!(["end_turn", 100, 10, true])
    );
}

#[test]
fn an_abandoned_round_leaves_no_debris() {
    let frames = text_stream();
    let mut reply = Response::<Anthropic>::new("", true);
    assert!(
        reply
            .play(
                &[
                    &frames[0],
                    &*block_start(0, r#"{"type":"server_tool_use"}"#)
                ]
                .concat()
            )
            .is_none()
    );
    reply.play(&frames.concat()).unwrap();
    let without_ping = |stream: String| stream.replace(crate::emit::PING, "");
    assert!(without_ping(reply.complete(0)).starts_with(&without_ping(frames[..5].concat())));
}

#[test]
fn held_text_joins_its_block_after_the_stop() {
    let mut reply = Response::<Anthropic>::new("", false);
    for event in reply.read(&text_stream().concat()) {
        reply.emit(if let Event::Text(delta) = event {
            Event::text("Hé ", delta.frame)
        } else {
            event
        });
    }
    reply.emit(Event::text("<", ""));
    assert_eq!(
        value(&reply.complete(0))["content"],
        json!([{"type":"text","text":"Hé <"}])
    );
}

#[test]
fn broken_arguments_reach_the_host_but_replay_as_an_object() {
    let upstream = [
        block_start(0, HIDDEN),
        block_delta(0, "input_json_delta", "partial_json", r#""{\"a\":[""#),
        MESSAGE_STOP.into(),
    ];
    let round = Response::<Anthropic>::new("", true)
        .play(&upstream.concat())
        .unwrap();
    assert!(matches!(&round.parts[0], Part::Call(call) if call.arguments == r#"{"a":["#));
    assert!(value(&round.message)[0]["content"][0]["input"].is_object());
}

#[test]
fn a_retryable_failure_in_a_stream_is_an_overload() {
    let failure = Failure {
        status: 500,
        message: "x".into(),
        upstream: r#"{"type":"error","error":{"type":"api_error"}}"#.into(),
    };
    assert!(
        Response::<Anthropic>::new("", true)
            .fail(failure.clone(), true)
            .contains("overloaded_error")
    );
    assert_eq!(
        Response::<Anthropic>::new("", true)
            .fail(failure.clone(), false)
            .as_bytes(),
        failure.upstream
    );
}

fn read(messages: Value) -> Vec<pleat_adapter_sdk::types::Message> {
    testing::parse::<Anthropic>("", &[], &json!({"messages": messages}).to_string()).messages
}

#[test]
fn documents_are_read_returned_and_clipped() {
    let document = json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}});
    let plain = json!({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "0123456789"}});
    let user = json!({"role": "user", "content": [document, plain]});
    assert_eq!(
        read(json!([user]))[0].parts,
        [Part::Image(pdf()), Part::Text("0123456789".into())]
    );
    assert_eq!(blocks(&answer_with_pdf())[0]["content"][1], document);

    let text = |text| json!({"type": "text", "text": text});
    assert_eq!(blocks(&clipped(&user, 2)), json!([text("[cut]"), plain]));
    let result =
        json!({"role": "user", "content": [{"type": "tool_result", "content": [document, plain]}]});
    assert_eq!(
        blocks(&clipped(&result, u32::MAX))[0]["content"],
        json!([text("[cut]"), plain])
    );
    assert_eq!(
        blocks(&clipped(&result, 2))[0]["content"],
        json!([text("0[cut]9")])
    );
}

#[test]
fn only_system_entries_that_change_settings_are_pinned() {
    let messages = read(json!([
        {"role": "user", "content": "Go."},
        {"role": "system", "content": [{"type": "text", "text": "Mind the date."}]},
        {"role": "system", "content": "Mind the date.", "output_config": {"effort": "high"}},
        {"role": "system", "content": [{"type": "tool_removal", "tool": {"name": "bash"}}]},
    ]));
    let pinned: Vec<_> = messages.iter().map(|message| message.pinned).collect();
    assert_eq!(pinned, [false, false, true, true]);
}

#[test]
fn each_reply_that_pleat_writes_has_thinking_where_the_server_needs_it() {
    let call = ToolCall {
        id: "a".into(),
        name: "recap".into(),
        arguments: String::new(),
    };
    let text = TextEntry {
        role: Role::Assistant,
        text: "OK".into(),
    };
    let replayed = format!("[{}]", assistant(&[THINKING, HIDDEN]));
    for (entry, thinking) in [
        (testing::entry(Content::Call(call)), " "),
        (testing::entry(Content::Text(text)), " "),
        (round(&replayed, "", Reasoning::Stale, &[Some("a")]), " "),
        (round(&replayed, "", Reasoning::Keep, &[Some("")]), "hm"),
        (
            client(&assistant(&[THINKING, CALL]), |client| {
                client.reasoning = Reasoning::Stale
            }),
            " ",
        ),
    ] {
        let built = value(&testing::build_entry::<Anthropic>(
            crate::request::NEEDS_REASONING,
            &entry,
        ));
        assert_eq!(built["content"][0]["thinking"], thinking);
        assert_eq!(built["content"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn the_last_iteration_gives_the_size() {
    let iteration = |kind, input| json!({"type": kind, "input_tokens": input, "output_tokens": 1});
    let iterations = [
        iteration("message", 40),
        iteration("message", 50),
        iteration("advisor_message", 7),
    ];
    let body = json!({"content": [], "usage": {"input_tokens": 90, "output_tokens": 2, "iterations": iterations}});
    let events = Response::<Anthropic>::new("", false).read(&body.to_string());
    assert!(matches!(events[events.len() - 2], Event::Usage(usage) if usage.input_tokens == 50));
}

#[test]
fn a_reply_may_come_whole_in_its_first_event() {
    let stream = |call| message_start(&response(&[call], 3)) + MESSAGE_STOP;
    let mut reply = Response::<Anthropic>::new("", true);
    let round = reply.play(&stream(CALL)).unwrap();
    assert!(matches!(&round.parts[..], [Part::Call(call)] if call.name == "bash"));
    assert_eq!(reply.complete(0), stream(CALL));

    let mut reply = Response::<Anthropic>::new("", true);
    reply.play(&stream(HIDDEN)).unwrap();
    assert!(!reply.complete(0).contains("compress"));
}

#[test]
fn text_that_the_host_cuts_anew_reaches_the_client_as_it_came() {
    let upstream = text_stream().concat();
    let mut reply = Response::<Anthropic>::new("", true);
    for event in reply.read(&upstream) {
        if let Event::Text(delta) = event {
            reply.emit(Event::text("Hé ", delta.frame));
            reply.emit(Event::text("<", ""));
        } else {
            reply.emit(event);
        }
    }
    assert_eq!(reply.complete(0), upstream);
}

#[test]
fn a_marker_before_a_call_is_numbered_after_the_upstreams_own_frames() {
    let text = r#"{"type":"text","text":""}"#;
    let mut frames = text_stream();
    frames.splice(
        1..5,
        [
            block_start(0, text),
            block_stop(0),
            block_start(1, text),
            block_delta(1, "text_delta", "text", r#""Hé""#),
            block_stop(1),
            block_start(2, CALL),
            block_stop(2),
        ],
    );
    let mut reply = Response::<Anthropic>::new("", true);
    let mut marker = Some("[pleat] folded");
    for event in reply.read(&frames.concat()) {
        if let Some(line) = marker.take_if(|_| matches!(event, Event::ToolCall(_))) {
            reply.marker(line);
        }
        reply.emit(event);
    }
    let marker = block_delta(2, "text_delta", "text", r#""\n\n[pleat] folded\n\n""#);
    frames.splice(
        6..8,
        [
            block_start(2, text),
            marker,
            block_stop(2),
            block_start(3, CALL),
            block_stop(3),
        ],
    );
    assert!(reply.complete(0).starts_with(&frames[..11].concat()));
}

#[test]
fn a_system_entry_is_offered_where_the_model_takes_one() {
    let takes = |name| {
        testing::adapt::<Anthropic>(
            testing::parse::<Anthropic>("", &[], r#"{"messages":[]}"#),
            &[name],
        )
        .takes_system_entries
    };
    assert!(takes("takes-system-entries") && !takes("another"));
    let entry = testing::entry(Content::Text(TextEntry {
        role: Role::System,
        text: "Fold.".into(),
    }));
    assert_eq!(
        value(&testing::build_entry::<Anthropic>("", &entry))["role"],
        "system"
    );
}
