use pleat_adapter_sdk::testing::{self, Response};
use pleat_adapter_sdk::types::{Event, Markers, Part, Reasoning, RequestClass, Role};
use serde_json::{Value, json};

use crate::event_stream::CODEC;
use crate::{Converse, error};

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn encoded(frame: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    (CODEC.encode)(frame, &mut bytes);
    bytes
}

#[test]
fn a_frame_with_any_byte_changed_is_refused() {
    let text = "event: metadata\ndata: {\"p\":\"abc\"}\n\n";
    let frame = encoded(text);
    assert_eq!((CODEC.decode)(&frame).unwrap(), text);
    for at in 0..frame.len() {
        let mut damaged = frame.clone();
        damaged[at] ^= 1;
        assert!((CODEC.decode)(&damaged).is_err(), "byte {at}");
        assert!((CODEC.decode)(&frame[..at]).is_err(), "cut at {at}");
    }
}

#[test]
fn an_exception_keeps_its_name_and_members() {
    let payload = r#"{"message":"Gone.","originalStatusCode":529}"#;
    let text = error::frame("modelStreamErrorException", payload);
    let again = (CODEC.decode)(&encoded(&text)).unwrap();
    let expected = ("modelStreamErrorException".to_owned(), payload.to_owned());
    assert_eq!(error::exception(&again), Some(expected));
}

#[test]
fn cache_points_are_no_content_and_a_servers_call_is_no_call() {
    let point = json!({"cachePoint": {"type": "default"}});
    let call =
        json!({"toolUseId": "a", "name": "nova_code", "input": {}, "type": "server_tool_use"});
    let body = json!({
        "system": [{"text": "Be brief."}, point],
        "toolConfig": {"tools": [{"systemTool": {"name": "nova_code"}}, point], "toolChoice": {"any": {}}},
        "messages": [
            {"role": "user", "content": [{"guardContent": {"text": {"text": "Hi."}}}, point]},
            {"role": "assistant", "content": [{"toolUse": call}, {"toolResult": {"toolUseId": "a", "content": []}}]},
        ],
    });
    let request = testing::parse::<Converse>("/model/m/converse", &[], &body.to_string());
    assert_eq!(
        (request.class, request.cache_marker_room),
        (RequestClass::Constrained, 2)
    );
    assert_eq!(request.tool_names, ["nova_code"]);
    let [user, reply] = &request.messages[..] else {
        panic!()
    };
    assert_eq!(user.parts, [Part::Text("Hi.".to_owned())]);
    assert_eq!(user.cache_markers, [point.to_string()]);
    assert_eq!(reply.role, Role::Assistant);
    assert!(matches!(reply.parts[..], [Part::Other(_), Part::Other(_)]));
}

#[test]
fn a_cache_point_goes_when_nothing_is_left_before_it() {
    let build = |content: Value| {
        let message = json!({"role": "assistant", "content": content}).to_string();
        let entry = testing::client(&message, |client| {
            (client.markers, client.reasoning) = (Markers::Strip, Reasoning::Stale);
        });
        testing::build_entry::<Converse>("", &entry)
    };
    let (point, marker) = (
        json!({"cachePoint": {}}),
        json!({"text": "[pleat] folded\n\n"}),
    );
    assert_eq!(build(json!([{"reasoningContent": {}}, marker, point])), "");
    let built = build(json!([marker, point, {"text": "Hi."}, marker, point]));
    assert_eq!(value(&built)["content"], json!([{"text": "Hi."}, point]));
}

#[test]
fn a_whole_response_keeps_what_it_holds_across_a_hidden_round() {
    let content = json!([
        {"reasoningContent": {"redactedContent": "AAAA"}},
        {"citationsContent": {"content": [{"text": "So it says."}], "citations": [{"title": "A"}]}},
        {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
    ]);
    let whole = |content: &Value, output: u32| {
        json!({
            "output": {"message": {"role": "assistant", "content": content}}, "stopReason": "end_turn",
            "usage": {"inputTokens": 5, "outputTokens": output, "totalTokens": 5 + output},
            "trace": {"promptRouter": {}}, "additionalModelResponseFields": {"stop_sequence": null},
        })
    };
    let hidden = json!([{"toolUse": {"toolUseId": "a", "name": "compress", "input": {}}}]);
    let mut response = Response::<Converse>::new("", false);
    response.play(&whole(&hidden, 3).to_string()).unwrap();
    response.play(&whole(&content, 4).to_string()).unwrap();
    assert_eq!(value(&response.complete(3)), whole(&content, 7));
}

#[test]
fn a_round_is_replayed_without_what_some_models_refuse() {
    let content = json!([
        {"reasoningContent": {"reasoningText": {"text": "Unsigned."}}},
        {"text": " "},
        {"toolUse": {"toolUseId": "a", "name": "compress", "input": {}, "type": "tool_use"}},
    ]);
    let whole = json!({"output": {"message": {"content": content}}, "stopReason": "tool_use"});
    let mut events = Response::<Converse>::new("", false).read(&whole.to_string());
    let Some(Event::Done(round)) = events.pop() else {
        panic!()
    };
    let call = json!({"toolUse": {"toolUseId": "a", "name": "compress", "input": {}}});
    assert_eq!(value(&round.message)[0]["content"], json!([call]));
}
