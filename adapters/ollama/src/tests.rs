use pleat_adapter_sdk::testing::{self, Response};
use pleat_adapter_sdk::types::{Entry, Event, Failure, Part, RequestClass};
use serde_json::{Value, json};

use crate::Ollama;

fn built(entry: &Entry) -> Value {
    serde_json::from_str(&format!("[{}]", testing::build_entry::<Ollama>("", entry))).unwrap()
}

fn lines(stream: &str) -> Vec<Value> {
    let chunks = stream.lines().map(serde_json::from_str);
    chunks.collect::<Result<_, _>>().unwrap()
}

fn call(name: &str) -> Value {
    json!({"function": {"name": name, "arguments": {}}})
}

#[test]
fn a_request_streams_unless_it_says_otherwise() {
    for (stream, streams) in [(json!(null), true), (json!(false), false)] {
        let body = json!({"model": "m", "messages": [{"role": "user"}], "stream": stream});
        let request = testing::parse::<Ollama>("/api/chat", &[], &body.to_string());
        assert_eq!(request.streaming, streams);
    }
}

#[test]
fn loading_a_model_and_output_in_a_format_are_left_alone() {
    for body in [
        json!({"model": "m", "keep_alive": 0}),
        json!({"model": "m", "messages": [{"role": "user"}], "format": "json"}),
    ] {
        let request = testing::parse::<Ollama>("/api/chat", &[], &body.to_string());
        assert_eq!(request.class, RequestClass::Untouched);
    }
}

#[test]
#[should_panic(expected = "names no model")]
fn a_web_applications_own_chat_is_declined() {
    let body = r#"{"id":"1","messages":[{"role":"user","parts":[]}]}"#;
    testing::parse::<Ollama>("/api/chat", &[], body);
}

#[test]
fn an_image_gets_its_type_and_a_clip_takes_it_out() {
    let message = json!({"role": "user", "content": "Look.", "images": ["/9j/4A=="]});
    let body = json!({"model": "m", "messages": [message]}).to_string();
    let request = testing::parse::<Ollama>("/api/chat", &[], &body);
    let parts = &request.messages[0].parts;
    assert!(matches!(&parts[1], Part::Image(image) if image.media_type == "image/jpeg"));
    assert_eq!(
        built(&testing::clipped(&message, 2)),
        json!([{"role": "user", "content": "Look.\n\n[cut]"}])
    );
}

#[test]
fn a_document_in_an_answer_is_named_and_left_out() {
    let message = &built(&testing::answer_with_pdf())[0];
    assert!(message["images"].is_null());
    assert!(message["content"].as_str().unwrap().contains("left out"));
}

#[test]
fn answers_stand_in_the_order_of_their_calls() {
    let own = r#"{"role":"tool","content":"own","tool_call_id":"b"}"#;
    let entry = testing::client(own, |client| {
        client.answers = vec![testing::answer(2, "c"), testing::answer(0, "a")];
    });
    let messages = built(&entry);
    let ids = messages.as_array().unwrap().iter();
    assert!(ids.map(|it| &it["tool_call_id"]).eq(&["a", "b", "c"]));
}

#[test]
fn a_last_chunk_that_holds_the_reply_is_taken_apart() {
    let calls = [call("compress"), call("bash")];
    let message =
        json!({"role": "assistant", "content": "Hi.", "thinking": "Hm.", "tool_calls": calls});
    let last = json!({"model": "m", "message": message, "done": true, "eval_count": 2});
    let mut response = Response::<Ollama>::new("", true);
    response.play(&format!("{last}\n")).unwrap();
    let piece = |message| json!({"model": "m", "message": message, "done": false});
    assert_eq!(
        lines(&response.complete(3)),
        [
            piece(json!({"role": "assistant", "content": "", "thinking": "Hm."})),
            piece(json!({"role": "assistant", "content": "Hi."})),
            piece(json!({"role": "assistant", "content": "", "tool_calls": [call("bash")]})),
            json!({"model": "m", "message": {"role": "assistant", "content": ""}, "done": true, "eval_count": 5}),
        ]
    );
}

#[test]
fn a_keep_alive_is_a_chunk_and_an_error_is_a_string() {
    let mut response = Response::<Ollama>::new("", true);
    response.emit(Event::Keepalive);
    let failure = Failure {
        status: 502,
        message: "Cut.".into(),
        upstream: Vec::new(),
    };
    let sent = lines(&response.fail(failure, true));
    assert_eq!(sent[0]["message"]["content"], "");
    assert_eq!(sent[0]["done"], false);
    assert_eq!(sent[1], json!({"error": "Cut."}));
}
