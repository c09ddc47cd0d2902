//! The edits and streams that are easy to get wrong.

use pleat_adapter_sdk::request::GEMINI_PLACEHOLDER_SIGNATURE;
use pleat_adapter_sdk::testing::{
    self, Response, answer, answer_with_pdf, client, clipped, pdf, round,
};
use pleat_adapter_sdk::types::{
    Content, Entry, Event, Markers, Part, Reasoning, RequestClass, ToolCall,
};
use serde_json::{Value, json};

use crate::Gemini;
use crate::request::ARRAY_STREAM;

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn parts(entry: &Entry) -> Value {
    value(&testing::build_entry::<Gemini>("", entry))["parts"].take()
}

/// The parts of each turn that is built.
fn turns(entry: &Entry) -> Value {
    let turns = value(&format!("[{}]", testing::build_entry::<Gemini>("", entry)));
    turns
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| turn["parts"].clone())
        .collect()
}

fn chunk(parts: Value, finished: bool) -> String {
    let mut candidate = json!({"content": {"role": "model", "parts": parts}});
    if finished {
        candidate["finishReason"] = "STOP".into();
    }
    format!(
        "data: {}\r\n\r\n",
        json!({"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": 2}})
    )
}

fn hidden() -> Value {
    json!({"functionCall": {"name": "compress", "args": {}}, "thoughtSignature": "c2ln"})
}

#[test]
fn requests_are_classified_in_either_spelling() {
    for (method, members, class) in [
        (
            "generateContent",
            r#""cached_content":"c""#,
            RequestClass::Untouched,
        ),
        (
            "generateContent",
            r#""generationConfig":{"candidate_count":2}"#,
            RequestClass::Untouched,
        ),
        (
            "generateContent",
            r#""generationConfig":{"responseMimeType":"application/json"}"#,
            RequestClass::Untouched,
        ),
        (
            "generateContent",
            r#""tool_config":{"function_calling_config":{"mode":"any"}}"#,
            RequestClass::Constrained,
        ),
        (
            "countTokens",
            r#""generateContentRequest":{"contents":[{}]}"#,
            RequestClass::Count,
        ),
    ] {
        let request = testing::parse::<Gemini>(
            &format!("/v1/models/m-3.5:{method}"),
            &[],
            &format!(r#"{{"contents":[{{}}],{members}}}"#),
        );
        assert_eq!(
            (request.class, request.model.as_str()),
            (class, "m-3.5"),
            "{members}"
        );
    }
}

#[test]
fn the_envelope_keeps_the_clients_spelling() {
    let body = r#"{"contents":[{}],"system_instruction":{"parts":{"text":"s"}},"tools":[{"function_declarations":[1]}]}"#;
    let expected = json!({
        "contents": [0],
        "system_instruction": {"parts": [{"text": "s"}, {"text": "PROMPT"}]},
        "tools": [{"function_declarations": [1, {"name": "compress", "description": "Folds."}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "NONE"}},
    });
    assert_eq!(
        value(&testing::build_request::<Gemini>(body, &["0"], true)),
        expected
    );
}

#[test]
fn answers_stand_in_call_order_and_notes_in_the_next_turn() {
    let result = |id, output| json!({"functionResponse": {"id": id, "name": "compress", "response": {"output": output}}});
    let entry = client(
        &json!({"parts": [result("b", "x"), result("d", "y")]}).to_string(),
        |client| {
            client.tag = Some("T\n".into());
            client.answers = vec![answer(4, "e"), answer(0, "a"), answer(2, "c")];
        },
    );
    let expected = json!([[result("a", "ok"), result("b", "T\nx"), result("c", "ok"), result("d", "y"), result("e", "ok")], [{"text": "note"}]]);
    assert_eq!(
        turns(&Entry {
            notes: vec!["note".into()],
            ..entry
        }),
        expected
    );
}

#[test]
fn a_response_that_repeats_the_tools_name_is_still_text() {
    let result = |content| json!({"functionResponse": {"name": "bash", "response": {"name": "bash", "content": content}}});
    let turn = json!({"parts": [result("a\nb")]}).to_string();
    let entry = client(&turn, |client| client.tag = Some("T\n".into()));
    assert_eq!(parts(&entry), json!([result("T\na\nb")]));
    let document = pleat_adapter_sdk::json::Document::parse(&turn).unwrap();
    let part = document.root().get("parts").first();
    assert_eq!(
        crate::request::tool_result(part.get("functionResponse")).text,
        "a\nb"
    );
}

#[test]
fn the_first_call_that_is_kept_has_a_signature() {
    let thought = json!({"text": "hm", "thought": true});
    let message = json!([{"role": "model", "parts": [thought, hidden(), {"functionCall": {"name": "bash"}}]}]).to_string();
    let call = json!({"functionCall": {"name": "bash", "id": "b"}, "thoughtSignature": GEMINI_PLACEHOLDER_SIGNATURE});
    assert_eq!(
        parts(&round(
            &message,
            "lead",
            Reasoning::Keep,
            &[None, Some("b")]
        )),
        json!([thought, {"text": "lead"}, call])
    );
    assert_eq!(
        parts(&round(&message, "", Reasoning::Omit, &[Some(""), None])),
        json!([hidden()])
    );
    assert_eq!(
        testing::build_entry::<Gemini>("", &round(&message, "", Reasoning::Keep, &[None, None])),
        ""
    );
}

#[test]
fn one_round_reaches_the_client_as_it_came() {
    let signed = json!({"text": "", "thoughtSignature": "c2ln"});
    let upstream =
        chunk(json!([{"text": "é"}]), false) + &chunk(json!([{"text": "!"}, signed]), true);
    let mut reply = Response::<Gemini>::new("", true);
    assert_eq!(
        value(&reply.play(&upstream).unwrap().message)[0]["parts"],
        json!([{"text": "é!"}, signed])
    );
    assert_eq!(reply.complete(0), upstream);
}

#[test]
fn a_merged_reply_strips_back_to_the_models_text() {
    let mut reply = Response::<Gemini>::new("", false);
    reply
        .play(&chunk(json!([{"text": "One."}, hidden()]), true))
        .unwrap();
    reply.marker("[pleat] folded");
    reply
        .play(&chunk(json!([{"text": "Two."}, hidden()]), true))
        .unwrap();
    let body = value(&reply.complete(2));
    let candidate = &body["candidates"][0];
    assert_eq!(
        candidate["content"]["parts"],
        json!([{"text": "One.\n\n[pleat] folded\n\nTwo."}])
    );
    assert_eq!(
        json!([
            candidate["finishReason"],
            body["usageMetadata"]["candidatesTokenCount"]
        ]),
        json!(["STOP", 4])
    );
    let entry = client(&candidate["content"].to_string(), |client| {
        client.markers = Markers::Strip
    });
    assert_eq!(parts(&entry), json!([{"text": "One.Two."}]));
}

#[test]
fn a_stream_without_a_finish_reason_failed() {
    let text = chunk(json!([{"text": "a"}]), false);
    let mut reply = Response::<Gemini>::new("", true);
    assert!(reply.play(&text).is_none());
    let events = reply.read(&(text + "{\n  \"error\": {\"code\": 503}\n}\n"));
    assert!(matches!(events.last(), Some(Event::Error(failure)) if failure.status == 503));
}

#[test]
fn an_array_stream_stays_an_array() {
    let data = |text, finished| chunk(json!([{"text": text}]), finished).replace("data:", "");
    let upstream = format!("[{},{}]", data("]\"", false), data("é", true));
    let mut reply = Response::<Gemini>::new(ARRAY_STREAM, true);
    reply.play(&upstream).unwrap();
    assert_eq!(value(&reply.complete(0)), value(&upstream));
}

#[test]
fn a_recap_and_its_response_have_no_id() {
    let name = "pleat_acp_context_recap";
    let call = ToolCall {
        id: "a".into(),
        name: name.into(),
        arguments: "{}".into(),
    };
    assert_eq!(
        parts(&testing::entry(Content::Call(call)))[0]["functionCall"],
        json!({"name": name, "args": {}})
    );
    let mut answer = answer(0, "a");
    answer.result.name = name.into();
    assert_eq!(
        parts(&testing::entry(Content::Answers(vec![answer])))[0]["functionResponse"],
        json!({"name": name, "response": {"output": "ok"}})
    );
}

#[test]
fn documents_are_read_returned_and_clipped() {
    let document = json!({"inlineData": {"mimeType": "application/pdf", "data": "JVBERi0="}});
    let user =
        json!({"parts": [document, {"inline_data": {"mime_type": "text/plain", "data": "aGk="}}]});
    let request = testing::parse::<Gemini>("", &[], &json!({"contents": [user]}).to_string());
    assert_eq!(
        request.messages[0].parts,
        [Part::Image(pdf()), Part::Text("hi".into())]
    );
    assert_eq!(turns(&answer_with_pdf())[1], json!([document]));
    assert_eq!(
        parts(&clipped(&user, 1)),
        json!([{"text": "[cut]"}, user["parts"][1]])
    );

    let result =
        json!({"functionResponse": {"response": {"output": "Read."}, "parts": [document]}});
    assert_eq!(
        turns(&clipped(&json!({"parts": [result, document]}), u32::MAX)),
        json!([[{"functionResponse": {"response": {"output": "Read.[cut]"}}}], [{"text": "[cut]"}]])
    );
}

#[test]
fn a_response_of_any_shape_is_cut() {
    let turn = json!({"parts": [{"functionResponse": {"response": {"rows": vec![[1, 2]; 100]}}}]});
    let response = |keep| parts(&clipped(&turn, keep))[0]["functionResponse"]["response"].take();
    assert_eq!(
        response(20),
        json!({"output": r#"{"rows":[[[cut]2],[1,2]]}"#})
    );
    assert_eq!(
        response(1000),
        turn["parts"][0]["functionResponse"]["response"]
    );
}

#[test]
fn a_call_that_comes_in_pieces_is_hidden_and_replayed_whole() {
    let piece = |path, key: &str, value| json!({"partialArgs": [{"jsonPath": path, key: value}], "willContinue": true});
    let calls = [
        json!({"name": "compress", "willContinue": true}),
        piece("$.content[0].summary", "stringValue", json!("Ea")),
        piece("$.content[0].summary", "stringValue", json!("rly")),
        piece("$.content[1].n", "numberValue", json!(2)),
        json!({}),
    ];
    let upstream = calls.map(|call| chunk(json!([{"functionCall": call}]), call == json!({})));
    let mut reply = Response::<Gemini>::new("", true);
    let round = reply.play(&upstream.concat()).unwrap();
    assert_eq!(
        value(&round.message)[0]["parts"],
        json!([{"functionCall": {"name": "compress", "args": {"content": [{"summary": "Early"}, {"n": 2}]}}}])
    );
    assert!(!reply.complete(0).contains("functionCall"));
}

#[test]
fn the_first_call_that_the_client_gets_has_a_signature() {
    let call = json!({"functionCall": {"name": "bash"}});
    let mut reply = Response::<Gemini>::new("", false);
    reply
        .play(&chunk(json!([hidden(), call, call]), true))
        .unwrap();
    let signed =
        json!({"functionCall": {"name": "bash"}, "thoughtSignature": GEMINI_PLACEHOLDER_SIGNATURE});
    assert_eq!(
        value(&reply.complete(0))["candidates"][0]["content"]["parts"],
        json!([signed, call])
    );
}
