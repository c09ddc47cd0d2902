//! The edits and streams that are easy to get wrong.

use pleat_adapter_sdk::framing::{Framer, Framing};
use pleat_adapter_sdk::sse;
use pleat_adapter_sdk::testing::{
    self, Response, answer, answer_with_pdf, client, clipped, pdf, round,
};
use pleat_adapter_sdk::types::{
    Content, Entry, Event, Failure, Markers, Part, Reasoning, RequestClass, Role, ToolCall,
};
use serde_json::{Value, json};

use crate::request::{STRING_INPUT, TURN_HEADER, UNSTORED};
use crate::{Responses, frames};

const REASONING: &str = r#"{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"e"}"#;
const MESSAGE: &str = r#"{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"Hé <"}]}"#;
const HIDDEN: &str =
    r#"{"type":"function_call","id":"fc_1","call_id":"a","name":"compress","arguments":"{}"}"#;
const CALL: &str =
    r#"{"type":"custom_tool_call","id":"ctc_1","call_id":"b","name":"exec","input":"ls"}"#;

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn built(entry: &Entry) -> Value {
    value(&format!(
        "[{}]",
        testing::build_entry::<Responses>("", entry)
    ))
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

fn response(id: &str, items: &[&str]) -> String {
    let usage = r#"{"input_tokens":9,"output_tokens":1,"total_tokens":10}"#;
    format!(
        r#"{{"id":"{id}","status":"completed","store":true,"output":[{}],"usage":{usage}}}"#,
        items.join(",")
    )
}

fn streamed(id: &str, items: &[&str]) -> String {
    let mut reply = Response::<Responses>::new("", true);
    reply.play(&response(id, items)).unwrap();
    reply.complete(0)
}

fn events(stream: &str) -> Vec<Value> {
    Framer::split(Framing::Sse, stream)
        .unwrap()
        .iter()
        .map(|frame| value(&sse::data(frame).unwrap()))
        .collect()
}

#[test]
fn requests_are_classified() {
    for (path, kind, members, class) in [
        ("/responses", "turn", r#""input":"hi""#, RequestClass::Turn),
        (
            "/responses/input_tokens",
            "",
            r#""previous_response_id":"r""#,
            RequestClass::Count,
        ),
        ("/responses", "prewarm", r#""input":[]"#, RequestClass::Side),
        (
            "/responses",
            "turn",
            r#""input":[{"type":"compaction_trigger"}]"#,
            RequestClass::Side,
        ),
        (
            "/responses/compact",
            "compaction",
            r#""input":"hi""#,
            RequestClass::Rewrite,
        ),
        (
            "/responses/input_tokens",
            "",
            r#""input":"hi""#,
            RequestClass::Count,
        ),
        (
            "/responses",
            "",
            r#""conversation":"c""#,
            RequestClass::Continuation,
        ),
        (
            "/responses",
            "",
            r#""input":"hi","background":true"#,
            RequestClass::Untouched,
        ),
    ] {
        let metadata = format!(r#"{{"request_kind":"{kind}"}}"#);
        assert_eq!(
            testing::parse::<Responses>(
                path,
                &[(TURN_HEADER, &metadata)],
                &format!("{{{members}}}")
            )
            .class,
            class,
            "{members}"
        );
    }
    let body = r#"{"previous_response_id":"resp_1"}"#;
    let span = testing::parse::<Responses>("", &[], body)
        .continues
        .unwrap();
    assert_eq!(&body[span.start as usize..span.end as usize], "resp_1");
}

#[test]
fn unknown_items_stay_with_their_steps() {
    let body = r#"{"input":[{"type":"novel"},{"type":"novel_call"},{"type":"novel_call_output"},{"type":"additional_tools"},
        {"type":"function_call","namespace":"team","name":"compress"}]}"#;
    let messages = testing::parse::<Responses>("", &[], body).messages;
    let roles: Vec<_> = messages
        .iter()
        .map(|message| (message.role, message.pinned))
        .collect();
    assert_eq!(
        roles[..4],
        [
            (Role::User, false),
            (Role::Assistant, false),
            (Role::Tool, false),
            (Role::System, true)
        ]
    );
    assert!(matches!(&messages[4].parts[0], Part::Call(call) if call.name == "team.compress"));
}

#[test]
fn codex_keeps_its_tools_first() {
    let body = r#"{"input":[{"type":"additional_tools","tools":[{"type":"namespace","name":"functions","tools":[]}]},{"role":"user"}]}"#;
    let body = value(&testing::build_request::<Responses>(body, &["0"], false));
    let tool = &body["input"][0]["tools"][0]["tools"][0];
    assert_eq!(
        json!([
            tool["name"],
            tool["strict"],
            body["input"][1]["role"],
            body["input"][2]
        ]),
        json!(["compress", false, "developer", 0])
    );
    assert_eq!(body.as_object().unwrap().len(), 1);
}

#[test]
fn a_string_input_becomes_a_list_whether_edited_or_not() {
    let build = |entry| testing::build_entry::<Responses>(STRING_INPUT, &entry);
    let tagged = build(Entry {
        notes: vec!["note".into()],
        ..client(r#""hi""#, |client| client.tag = Some("T\n".into()))
    });
    let hidden = [
        build(round(
            &format!("[{HIDDEN}]"),
            "",
            Reasoning::Keep,
            &[Some("a")],
        )),
        build(testing::entry(Content::Answers(vec![answer(0, "a")]))),
    ];
    for (first, content, length) in [(r#""hi""#, "hi", 4), (&tagged, "T\nhi", 5)] {
        let body = value(&testing::build_request::<Responses>(
            r#"{"input":"hi"}"#,
            &[first, &hidden[0], &hidden[1]],
            false,
        ));
        assert_eq!(body["input"][1], json!({"role":"user","content":content}));
        assert_eq!(body["input"].as_array().unwrap().len(), length);
    }
}

#[test]
fn no_reasoning_or_id_is_orphaned() {
    let message = format!("[{REASONING},{HIDDEN},{CALL}]");
    let replay = |lead, reasoning, calls: &[_]| built(&round(&message, lead, reasoning, calls));
    assert_eq!(
        replay("", Reasoning::Keep, &[Some("a"), Some("b")]),
        value(&message)
    );
    assert_eq!(replay("", Reasoning::Keep, &[None, None]), json!([]));
    assert_eq!(
        column(&replay("", Reasoning::Stale, &[Some("a"), Some("b")]), "id"),
        json!([null, null])
    );
    let led = replay("lead", Reasoning::Keep, &[None, Some("b")]);
    assert_eq!(
        json!([column(&led, "type"), column(&led, "id")]),
        json!([
            ["reasoning", "message", "custom_tool_call"],
            [null, null, null]
        ])
    );
    assert_eq!(
        built(&client(REASONING, |client| client.reasoning = Reasoning::Stale)),
        json!([])
    );
}

#[test]
fn one_round_reaches_the_client_as_it_came() {
    let upstream = streamed("r", &[REASONING, MESSAGE, CALL]).replace("\n\n", " \r\n\r\n");
    let mut reply = Response::<Responses>::new("", true);
    assert_eq!(
        reply.play(&upstream).unwrap().message,
        format!("[{REASONING},{MESSAGE},{CALL}]")
    );
    assert_eq!(reply.complete(0), upstream);
}

#[test]
fn rounds_merge_into_one_numbered_response() {
    let mut reply = Response::<Responses>::new(UNSTORED, true);
    let abandoned = streamed("lost", &[MESSAGE]);
    assert!(
        reply
            .play(&abandoned[..abandoned.find("event: response.output_text.delta").unwrap()])
            .is_none()
    );
    reply
        .play(&response("first", &[REASONING, HIDDEN]))
        .unwrap();
    reply.marker("[pleat] folded");
    let items = format!(r#""output":[{MESSAGE},{CALL}]"#);
    reply
        .play(&streamed("second", &[MESSAGE, CALL]).replace(&items, r#""output":[]"#))
        .unwrap();
    let events = events(&reply.complete(1));
    assert!(
        events
            .iter()
            .enumerate()
            .all(|(number, event)| event["sequence_number"] == number)
    );
    let last = &events[events.len() - 1]["response"];
    assert_eq!(
        json!([
            events[0]["response"]["id"],
            last["id"],
            last["usage"]["total_tokens"]
        ]),
        json!(["first", "first", 11])
    );
    assert_eq!(
        column(&last["output"], "type"),
        json!(["reasoning", "message", "message", "custom_tool_call"])
    );
    let done: Value = events
        .iter()
        .filter(|event| event["type"] == "response.output_item.done")
        .cloned()
        .collect();
    assert_eq!(
        json!([column(&done, "output_index"), column(&done, "item")]),
        json!([[0, 1, 2, 3], last["output"]])
    );
    assert_eq!(
        built(&client(&last["output"][1].to_string(), |client| client
            .markers =
            Markers::Strip)),
        json!([])
    );
}

#[test]
fn final_texts_equal_what_was_emitted() {
    for (now, later, expected) in [
        ("Hé ", "<", json!(["Hé <"])),
        ("Hé ", "", json!(["Hé "])),
        ("", "Hé", json!(["Hé"])),
        ("", "", json!([])),
    ] {
        let mut reply = Response::<Responses>::new("", false);
        for event in reply.read(&response("r", &[MESSAGE])) {
            reply.emit(if let Event::Text(delta) = event {
                Event::text(now, delta.frame)
            } else {
                event
            });
        }
        reply.emit(Event::text(later, ""));
        let body = value(&reply.complete(0));
        let texts: Value = body["output"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["content"][0]["text"].clone())
            .collect();
        assert_eq!(texts, expected);
    }
}

#[test]
fn an_overload_is_reported_with_a_code_that_agents_retry() {
    let mut reply = Response::<Responses>::new("", true);
    let failed = r#"{"status":"failed","instructions":"prompt is too long","error":{"code":"server_is_overloaded","message":"busy"}}"#;
    let Some(Event::Error(failure)) = reply.read(failed).pop() else {
        panic!("no error")
    };
    assert_eq!(
        failure,
        Failure {
            status: 503,
            message: "busy".into(),
            upstream: r#"{"error":{"code":"server_is_overloaded","message":"busy"}}"#.into()
        }
    );
    let events = events(&reply.fail(failure, true));
    assert_eq!(
        json!([
            events[1]["error"]["code"],
            events[2]["response"]["error"]["code"]
        ]),
        json!(["server_error", "server_error"])
    );
}

fn read(input: Value) -> Vec<pleat_adapter_sdk::types::Message> {
    testing::parse::<Responses>("", &[], &json!({"input": input}).to_string()).messages
}

#[test]
fn documents_are_read_returned_and_clipped() {
    let document = json!({"type": "input_file", "filename": "document.pdf", "file_data": "data:application/pdf;base64,JVBERi0="});
    let output = json!({"type": "function_call_output", "output": [document]});
    assert!(
        matches!(&read(json!([output]))[0].parts[0], Part::Result(result) if result.images == [pdf()])
    );
    assert_eq!(built(&answer_with_pdf())[0]["output"][1], document);
    assert_eq!(
        built(&clipped(&output, u32::MAX))[0]["output"],
        json!([{"type": "input_text", "text": "[cut]"}])
    );
    let shell =
        |stdout| json!({"type": "shell_call_output", "output": [{"stdout": stdout, "stderr": ""}]});
    assert_eq!(
        built(&clipped(&shell("0123456789"), 2))[0],
        shell("0[cut]9")
    );
}

#[test]
fn a_reference_reads_as_the_item_that_it_names() {
    let id = |id| Part::Other(format!("\"{id}\""));
    let references = ["rs_1", "msg_pleat1", "msg_1", "fc_1"]
        .map(|id| json!({"type": "item_reference", "id": id}));
    let messages = read(json!(references));
    assert!(
        messages
            .iter()
            .all(|message| message.role == Role::Assistant && message.joins_previous)
    );
    let call = ToolCall {
        id: String::new(),
        name: String::new(),
        arguments: String::new(),
    };
    let parts: Vec<_> = messages
        .into_iter()
        .flat_map(|message| message.parts)
        .collect();
    assert_eq!(
        parts,
        [
            Part::Reasoning(String::new()),
            id("rs_1"),
            id("msg_1"),
            Part::Call(call),
            id("fc_1")
        ]
    );

    let round = Response::<Responses>::new("", false).play(&response("r", &[MESSAGE]));
    assert_eq!(
        round.unwrap().parts,
        [Part::Text("Hé <".into()), id("msg_1")]
    );
}

#[test]
fn a_stored_response_holds_no_item_of_pleats() {
    for (last, texts) in [
        (MESSAGE, json!(["[pleat] folded\n\nHé <"])),
        (CALL, json!([null])),
    ] {
        let mut reply = Response::<Responses>::new("", false);
        reply.play(&response("first", &[HIDDEN])).unwrap();
        reply.marker("[pleat] folded");
        reply.play(&response("second", &[last])).unwrap();
        let output = value(&reply.complete(1))["output"].take();
        assert_eq!(column(&output, "id"), json!([value(last)["id"]]));
        assert_eq!(json!([output[0]["content"][0]["text"]]), texts);
    }
}

#[test]
fn only_system_items_that_change_settings_are_pinned() {
    let messages = read(json!([
        {"role": "user", "content": "Go."},
        {"type": "message", "id": "msg_1", "role": "developer", "content": [{"type": "input_text", "text": "Mind."}]},
        {"type": "configuration_update", "reasoning": {"effort": "high"}},
    ]));
    let roles: Vec<_> = messages
        .iter()
        .map(|message| (message.role, message.pinned))
        .collect();
    assert_eq!(roles[1..], [(Role::System, false), (Role::System, true)]);
}

#[test]
fn a_replay_wraps_broken_arguments_and_leaves_free_form_input() {
    let message = format!("[{},{CALL}]", HIDDEN.replace("{}", "{"));
    let items = built(&round(
        &message,
        "",
        Reasoning::Keep,
        &[Some("a"), Some("")],
    ));
    assert_eq!(items[0]["arguments"], r#"{"INVALID_JSON":"{"}"#);
    assert_eq!(items[1], value(CALL));
}

#[test]
fn reasoning_that_is_only_an_id_is_replayed_only_where_it_was_stored() {
    let message = format!(r#"[{{"type":"reasoning","id":"rs_1","summary":[]}},{HIDDEN}]"#);
    let entry = round(&message, "", Reasoning::Keep, &[Some("a")]);
    assert_eq!(built(&entry), value(&message));
    assert_eq!(
        testing::build_entry::<Responses>(UNSTORED, &entry),
        HIDDEN.replace(r#""id":"fc_1","#, "")
    );
}

#[test]
fn a_compaction_trigger_stays_last() {
    let body = r#"{"input":[{"role":"user"},{"type":"compaction_trigger"}]}"#;
    let built = value(&testing::build_request::<Responses>(
        body,
        &["0", "1"],
        false,
    ));
    assert_eq!(
        built["input"].as_array().unwrap()[1..],
        [json!(0), json!(1), json!({"type": "compaction_trigger"})]
    );
}

#[test]
fn an_unknown_item_with_an_id_is_part_of_a_reply() {
    let messages = read(
        json!([{"type": "novel", "id": "nv_1"}, {"type": "program_output", "id": "cmo_1", "call_id": "a"}]),
    );
    let roles: Vec<_> = messages
        .iter()
        .map(|message| (message.role, message.pinned))
        .collect();
    assert_eq!(roles, [(Role::Assistant, false), (Role::Assistant, true)]);
}

#[test]
fn stored_reasoning_that_leads_only_to_hidden_calls_is_not_shown() {
    let mut reply = Response::<Responses>::new("", true);
    // Its events come back before the round's end has been read, as they do in a stream.
    let item = frames::ItemFrames {
        index: 0,
        id: "rs_1",
    };
    let first = [
        frames::response("created", r#"{"id":"first"}"#),
        frames::response("in_progress", "{}"),
        item.item("added", REASONING),
        item.item("done", REASONING),
    ];
    reply.play(&first.concat());
    reply
        .play(&response(
            "second",
            &[&REASONING.replace("rs_1", "rs_2"), MESSAGE],
        ))
        .unwrap();
    let stream = reply.complete(1);
    let output = &events(&stream).pop().unwrap()["response"]["output"];
    assert_eq!(column(output, "id"), json!(["rs_2", "msg_1"]));
    assert!(!stream.contains("rs_1"));
}

#[test]
fn a_system_entry_is_offered_where_the_model_takes_one() {
    use pleat_adapter_sdk::types::TextEntry;
    let takes = |name| {
        testing::adapt::<Responses>(testing::parse::<Responses>("", &[], r#"{}"#), &[name])
            .takes_system_entries
    };
    assert!(takes("takes-developer-messages") && !takes("another"));
    let entry = testing::entry(Content::Text(TextEntry {
        role: Role::System,
        text: "Fold.".into(),
    }));
    assert_eq!(
        value(&testing::build_entry::<Responses>("", &entry))["role"],
        "developer"
    );
}
