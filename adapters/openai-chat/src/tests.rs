//! The edits and streams that are easy to get wrong.

use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::testing::{
    self, Response, answer, answer_with_pdf, client, clipped, pdf, round,
};
use pleat_adapter_sdk::types::{
    Content, Entry, Event, InsertedCalls, Markers, Part, Reasoning, RequestClass, ToolCall,
};
use serde_json::{Value, json};

use crate::Chat;
use crate::dialect::NEEDS_SIGNED_DETAILS;
use crate::message::DONE;

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn built(dialect: &str, entry: &Entry) -> Value {
    value(&format!(
        "[{}]",
        testing::build_entry::<Chat>(dialect, entry)
    ))
}

fn chunk(id: &str, delta: Value, finish_reason: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
    )
}

fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

#[test]
fn the_envelope_decides_class_and_dialect() {
    let parse = |members| {
        testing::parse::<Chat>(
            "",
            &[],
            &format!(r#"{{"messages":[{{"role":"user"}}],{members}}}"#),
        )
    };
    for (members, class) in [
        (r#""n":2"#, RequestClass::Untouched),
        (r#""functions":[{}]"#, RequestClass::Untouched),
        (
            r#""response_format":{"type":"json_object"}"#,
            RequestClass::Untouched,
        ),
        (
            r#""tools":[{}],"response_format":{"type":"json_object"}"#,
            RequestClass::Constrained,
        ),
        (r#""tools":[{}],"tool_choice":"auto""#, RequestClass::Turn),
    ] {
        assert_eq!(parse(members).class, class, "{members}");
    }
    let entry = testing::entry(Content::Call(ToolCall {
        id: "a".into(),
        name: "n".into(),
        arguments: "{}".into(),
    }));
    let (plain, thinking) = (r#""model":"kimi-k3""#, r#""thinking":{"type":"enabled"}"#);
    for (members, name, has_reasoning, calls) in [
        (plain, "unknown", false, InsertedCalls::Anywhere),
        (plain, "needs-reasoning", true, InsertedCalls::Anywhere),
        (plain, "no-inserted-chat-calls", false, InsertedCalls::Never),
        (thinking, "unknown", true, InsertedCalls::Anywhere),
        (thinking, "needs-signature", false, InsertedCalls::AfterUser),
        (
            thinking,
            "signs-reasoning",
            false,
            InsertedCalls::BeforeFinalTurn,
        ),
    ] {
        let adapted = testing::adapt::<Chat>(parse(members), &[name]);
        let (dialect, rule) = (adapted.dialect, adapted.inserted_calls);
        let reasoning = &built(&dialect, &entry)[0]["reasoning_content"];
        assert_eq!(
            (reasoning.is_string(), rule),
            (has_reasoning, calls),
            "{name}"
        );
    }
}

#[test]
fn there_is_one_system_message() {
    let messages = |list| {
        value(&testing::build_request::<Chat>(
            &format!(r#"{{"messages":[{list}{{}}]}}"#),
            &["0"],
            false,
        ))["messages"]
            .take()
    };
    assert_eq!(
        messages(""),
        json!([{"role":"system","content":"PROMPT"}, 0])
    );
    assert_eq!(
        messages(r#"{"role":"developer","content":"s"},"#),
        json!([{"role":"developer","content":"s\n\nPROMPT"}, 0])
    );
}

#[test]
fn tags_and_notes_go_inside_the_message() {
    let entry = client(r#"{"role":"tool","content":"out"}"#, |client| {
        (client.tag, client.answers) = (Some("T\n".into()), vec![answer(0, "a")])
    });
    let expected = json!([{"role":"tool","tool_call_id":"a","content":"ok"}, {"role":"tool","content":"T\nout\n\nnote"}]);
    assert_eq!(
        built(
            "",
            &Entry {
                notes: vec!["note".into()],
                ..entry
            }
        ),
        expected
    );
}

#[test]
fn removing_calls_leaves_no_empty_list_or_message() {
    let message = json!([{"role":"assistant","content":null,"reasoning_content":"hm","tool_calls":[call("a", "compress", "{}")]}]).to_string();
    assert_eq!(
        built("", &round(&message, "", Reasoning::Keep, &[None])),
        json!([])
    );
    assert_eq!(
        built("", &round(&message, "lead", Reasoning::Omit, &[None])),
        json!([{"role":"assistant","content":"lead"}])
    );
}

#[test]
fn one_round_reaches_the_client_as_it_came() {
    let upstream = [
        chunk("c", json!({"role":"assistant","content":""}), None),
        chunk("c", json!({"content":"é","novel":1}), None),
        chunk("c", json!({"tool_calls":[call("a", "bash", "")]}), None),
        chunk(
            "c",
            json!({"tool_calls":[{"index":0,"function":{"arguments":"{}"}}]}),
            None,
        ),
        chunk("c", json!({}), Some("tool_calls")),
        "data:{\"choices\":[],\"usage\":{\"prompt_tokens\":1}}\r\n\r\n".to_owned(),
        DONE.to_owned(),
    ];
    let mut reply = Response::<Chat>::new("", true);
    assert_eq!(
        value(&reply.play(&upstream.concat()).unwrap().message)[0]["novel"],
        1
    );
    assert_eq!(reply.complete(0), upstream.concat());
}

#[test]
fn split_names_and_repeated_indexes_give_separate_calls() {
    let upstream = [
        chunk("c", json!({"tool_calls":[call("a", "comp", "")]}), None),
        chunk(
            "c",
            json!({"tool_calls":[{"function":{"name":"ress","arguments":"{}"}}]}),
            None,
        ),
        chunk(
            "c",
            json!({"tool_calls":[call("b", "bash", "{}"), call("", "read", "{}")]}),
            Some("stop"),
        ),
    ];
    let mut reply = Response::<Chat>::new("", false);
    let parts = reply.play(&upstream.concat()).unwrap().parts;
    let names: Vec<_> = parts
        .iter()
        .filter_map(|part| {
            if let Part::Call(call) = part {
                Some(&call.name)
            } else {
                None
            }
        })
        .collect();
    assert_eq!(names, ["compress", "bash", "read"]);
    let choice = &value(&reply.complete(0))["choices"][0];
    assert_eq!(choice["finish_reason"], "tool_calls");
    let calls = &choice["message"]["tool_calls"];
    assert_eq!(
        json!([
            calls[0]["id"],
            calls[1]["id"],
            calls[1]["function"]["name"],
            calls[2]
        ]),
        json!(["b", "call_c2", "read", null])
    );
}

#[test]
fn a_merged_reply_strips_back_to_the_models_text() {
    let mut reply = Response::<Chat>::new("", false);
    let delta = json!({"role":"assistant","reasoning_content":"hm","content":"One.","tool_calls":[call("a", "compress", "{}")]});
    reply
        .play(&chunk("first", delta, Some("tool_calls")))
        .unwrap();
    reply.marker("[pleat] folded");
    reply
        .play(&chunk(
            "second",
            json!({"content":"Two.","tool_calls":[call("b", "compress", "{}")]}),
            Some("tool_calls"),
        ))
        .unwrap();
    let body = value(&reply.complete(0));
    assert_eq!(
        json!([body["id"], body["choices"][0]["finish_reason"]]),
        json!(["first", "stop"])
    );
    let message = body["choices"][0]["message"].to_string();
    assert!(message.contains(r"One.\n\n[pleat] folded\n\nTwo."));
    let stripped = built(
        "",
        &client(&message, |client| client.markers = Markers::Strip),
    );
    assert_eq!(
        stripped,
        json!([{"role":"assistant","reasoning_content":"hm","content":"One.Two."}])
    );
}

#[test]
fn a_stream_without_an_ending_was_cut() {
    let text = chunk("c", json!({"content":"a"}), None);
    let mut reply = Response::<Chat>::new("", true);
    assert!(reply.play(&text).is_none());
    assert!(reply.play(&(text + DONE)).is_some());
    let events =
        reply.read("data: {\"error\":{\"code\":429,\"message\":\"slow\"}}\n\ndata: [DONE]\n\n");
    assert!(matches!(&events[..], [Event::Error(failure)] if failure.status == 429));
}

#[test]
fn reasoning_details_are_put_together() {
    let detail = |members: Value| chunk("c", json!({"reasoning_details":[members]}), None);
    let upstream = [
        detail(json!({"type":"reasoning.text","text":"a"})),
        detail(json!({"type":"reasoning.text","text":"b","signature":"s"})),
        detail(json!({"type":"reasoning.encrypted","data":"d"})),
    ];
    let round = Response::<Chat>::new("", true)
        .play(&(upstream.concat() + DONE))
        .unwrap();
    let expected = json!([{"type":"reasoning.text","text":"ab","signature":"s"}, {"type":"reasoning.encrypted","data":"d"}]);
    assert_eq!(value(&round.message)[0]["reasoning_details"], expected);
}

#[test]
fn a_call_to_gemini_through_a_gateway_keeps_a_signature() {
    let calls = [call("a", "compress", "{}"), call("b", "bash", "{}")];
    let message =
        json!([{"reasoning_details": [{"id": "a", "data": "real"}], "tool_calls": calls}])
            .to_string();
    for (reasoning, first, id, data) in [
        (Reasoning::Omit, Some("a"), "a", "real"),
        (
            Reasoning::Stale,
            Some("a"),
            "a",
            GEMINI_PLACEHOLDER_SIGNATURE,
        ),
        (Reasoning::Keep, None, "b", GEMINI_PLACEHOLDER_SIGNATURE),
    ] {
        let entry = round(&message, "", reasoning, &[first, Some("b")]);
        let detail = &built(NEEDS_SIGNED_DETAILS, &entry)[0]["reasoning_details"][0];
        assert_eq!(json!([detail["id"], detail["data"]]), json!([id, data]));
    }
}

#[test]
fn documents_are_read_returned_and_clipped() {
    let file =
        |data| json!({"type": "file", "file": {"filename": "document.pdf", "file_data": data}});
    let (document, plain) = (
        file("data:application/pdf;base64,JVBERi0="),
        file("data:text/plain;base64,aGk="),
    );
    let user = json!({"role": "user", "content": [document, plain]});
    let request = testing::parse::<Chat>("", &[], &json!({"messages": [user]}).to_string());
    assert_eq!(
        request.messages[0].parts,
        [Part::Image(pdf()), Part::Text("hi".into())]
    );
    assert_eq!(built("", &answer_with_pdf())[1]["content"][0], document);
    assert_eq!(
        built("", &clipped(&user, 1))[0]["content"],
        json!([{"type": "text", "text": "[cut]"}, plain])
    );
}

#[test]
fn a_replay_holds_only_valid_json() {
    let calls = [
        call("a", "compress", "{\"q\":"),
        call("b", "bash", r#"{"q": "\ud99c"}"#),
    ];
    let message =
        json!([{"role": "assistant", "content": "LONE", "tool_calls": calls}]).to_string();
    let entry = round(
        &message.replace("LONE", r"\udc00"),
        "",
        Reasoning::Keep,
        &[Some("a"), Some("")],
    );
    let calls = [
        call("a", "compress", r#"{"INVALID_JSON":"{\"q\":"}"#),
        call("b", "bash", r#"{"q": "\ufffd"}"#),
    ];
    assert_eq!(
        built("", &entry),
        json!([{"role": "assistant", "content": "\u{fffd}", "tool_calls": calls}])
    );
}

#[test]
fn odd_frames_pass_as_they_came_but_never_with_a_hidden_call_in_them() {
    let stream = |name| {
        [
            ": waiting\n\n".to_owned(),
            chunk("r", json!({"reasoning": "Hm.", "content": "So"}), None),
            chunk(
                "r",
                json!({"content": ":", "tool_calls": [{"function": {"name": name}}]}),
                None,
            ),
            chunk(
                "r",
                json!({"tool_calls": [{"function": {"arguments": "{}"}}]}),
                Some("stop"),
            ),
        ]
    };
    let sent = |name| {
        let mut reply = Response::<Chat>::new("", true);
        reply.play(&stream(name).concat()).unwrap();
        reply.complete(0)
    };
    assert_eq!(sent("bash"), stream("bash").concat());
    let hidden = sent("compress");
    assert!(
        hidden.starts_with(&stream("compress")[..2].concat()),
        "{hidden}"
    );
    assert!(
        hidden.contains(r#""content":":""#) && !hidden.contains("compress"),
        "{hidden}"
    );
}

#[test]
fn a_call_that_was_cut_before_its_arguments_does_not_look_whole() {
    let mut reply = Response::<Chat>::new("", false);
    reply
        .play(&chunk(
            "r",
            json!({"tool_calls": [call("a", "bash", "")]}),
            Some("length"),
        ))
        .unwrap();
    let body = value(&reply.complete(1));
    assert_eq!(
        body["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"],
        ""
    );
}

#[test]
fn the_first_call_that_the_client_gets_has_a_signature_if_a_hidden_one_had() {
    let mut hidden = call("a", "compress", "{}");
    hidden["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    let mut reply = Response::<Chat>::new("", false);
    reply
        .play(&chunk(
            "r",
            json!({"tool_calls": [hidden, call("b", "bash", "{}")]}),
            Some("stop"),
        ))
        .unwrap();
    let body = value(&reply.complete(0));
    let extra = &body["choices"][0]["message"]["tool_calls"][0]["extra_content"];
    assert_eq!(
        extra["google"]["thought_signature"],
        GEMINI_PLACEHOLDER_SIGNATURE
    );
}

#[test]
fn the_model_is_told_of_media_that_cannot_stand_beside_the_clients_results() {
    let mut with_pdf = answer(0, "a");
    with_pdf.result.images.push(pdf());
    let entry = client(r#"{"role":"tool","content":"out"}"#, |client| {
        client.answers = vec![with_pdf]
    });
    let told = built("", &entry)[0]["content"].take();
    assert!(told.as_str().unwrap().ends_with("again by itself.]"));
}

#[test]
fn a_system_entry_is_offered_where_the_model_takes_one() {
    use pleat_adapter_sdk::types::{Role, TextEntry};
    let takes = |name| {
        testing::adapt::<Chat>(
            testing::parse::<Chat>("", &[], r#"{"messages":[]}"#),
            &[name],
        )
        .takes_system_entries
    };
    assert!(takes("takes-developer-messages") && !takes("another"));
    let entry = testing::entry(Content::Text(TextEntry {
        role: Role::System,
        text: "Fold.".into(),
    }));
    assert_eq!(
        value(&testing::build_entry::<Chat>("", &entry))["role"],
        "developer"
    );
}
