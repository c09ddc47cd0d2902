use pleat_adapter_sdk::testing::{self, Response};
use pleat_adapter_sdk::types::{Event, Failure, RequestClass};
use serde_json::{Value, json};

use crate::GeminiCodeAssist;

const BODY: &str = r#"{"model":"gemini-x", "project":"p","request":{"contents":[{"role":"user","parts":[{"text":"Hi."}]}],"session_id":"s"},"user_prompt_id":"u"}"#;

fn chunk(part: Value, ends: bool) -> Value {
    let mut chunk = json!({
        "response": {"candidates": [{"content": {"role": "model", "parts": [part]}}]},
        "traceId": "t",
    });
    if ends {
        chunk["response"]["candidates"][0]["finishReason"] = json!("STOP");
        chunk["consumedCredits"] = json!([{"creditAmount": "2"}]);
    }
    chunk
}

fn stream(chunks: &[Value]) -> String {
    let frames = chunks.iter().map(|chunk| format!("data: {chunk}\r\n\r\n"));
    frames.collect()
}

fn chunks(stream: &str) -> Vec<Value> {
    let data = stream
        .lines()
        .filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap())
        .collect()
}

fn hidden_call() -> Value {
    chunk(
        json!({"functionCall": {"name": "compress", "args": {}}}),
        true,
    )
}

#[test]
fn a_request_is_read_and_built_inside_its_wrapping() {
    let request =
        testing::parse::<GeminiCodeAssist>("/v1internal:streamGenerateContent", &[], BODY);
    assert_eq!(
        (&*request.model, request.streaming, request.messages.len()),
        ("gemini-x", true, 1)
    );
    let built = testing::build_request::<GeminiCodeAssist>(BODY, &["1", "2"], false);
    assert_eq!(
        built,
        r#"{"model":"gemini-x", "project":"p","request":{"contents":[1,2],"session_id":"s","systemInstruction":{"parts":[{"text":"PROMPT"}]},"tools":[{"functionDeclarations":[{"name":"compress","description":"Folds."}]}]},"user_prompt_id":"u"}"#
    );
}

#[test]
fn a_token_count_names_its_model_inside() {
    let body = r#"{"request":{"model":"models/gemini-x","contents":[]}}"#;
    let request = testing::parse::<GeminiCodeAssist>("/v1internal:countTokens", &[], body);
    assert_eq!(
        (&*request.model, request.class),
        ("gemini-x", RequestClass::Count)
    );
}

#[test]
fn each_chunk_of_several_rounds_is_wrapped_and_credits_are_told_once() {
    let mut opening = chunk(json!({"text": "One"}), false);
    opening["metadata"] = json!({"its": "own"});
    let credits = json!({"remainingCredits": []});
    let last = [
        opening.clone(),
        credits.clone(),
        chunk(json!({"text": " two."}), true),
    ];
    let mut response = Response::<GeminiCodeAssist>::new("", true);
    response.play(&stream(&[hidden_call()])).unwrap();
    response.marker("[pleat] Folded.");
    response.play(&stream(&last)).unwrap();

    let sent = chunks(&response.complete(1));
    let text =
        |chunk: &Value| chunk["response"]["candidates"][0]["content"]["parts"][0]["text"].clone();
    assert!(text(&sent[0]).as_str().unwrap().contains("Folded."));
    assert_eq!(sent[0]["traceId"], "t");
    assert_eq!(sent[1..3], [opening, credits]);
    assert_eq!(text(&sent[3]), " two.");
    let tells_credits = sent.iter().map(|chunk| chunk["consumedCredits"].is_array());
    assert!(tells_credits.eq([false, false, false, false, true]));
}

#[test]
fn a_whole_response_of_several_rounds_is_wrapped() {
    let last = chunk(json!({"text": "Done."}), true);
    let mut response = Response::<GeminiCodeAssist>::new("", false);
    response.play(&hidden_call().to_string()).unwrap();
    response.play(&last.to_string()).unwrap();
    let body: Value = serde_json::from_str(&response.complete(0)).unwrap();
    assert_eq!(body, last);
}

#[test]
fn errors_are_not_wrapped() {
    let error = json!({"error": {"code": 503, "message": "Busy.", "status": "UNAVAILABLE"}});
    let mut response = Response::<GeminiCodeAssist>::new("", true);
    let events = response.read(&stream(std::slice::from_ref(&error)));
    let [Event::Error(Failure { status: 503, .. })] = events[..] else {
        panic!("{events:?}");
    };
    let failure = Failure {
        status: 503,
        message: "Busy.".into(),
        upstream: Vec::new(),
    };
    assert_eq!(chunks(&response.fail(failure, true)), [error]);
}
