//! Each rule refuses a request that differs in one point from one that it accepts.

use serde_json::Value;

use super::*;
use crate::json::Fields;

type Case = (Rule, fn(&mut Value));

/// A user message, then text and two calls, then their results.
fn valid(protocol: Protocol) -> Client {
    let mut client = offline(protocol);
    let calls = [
        Call::new("bash", "{}").with_id("call_a"),
        Call::new("read", "{}").with_id("call_b"),
    ];
    client
        .user("Go.")
        .assistant("Looking.", &calls)
        .results(["one", "two"]);
    client
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

fn cut(value: &mut Value, index: usize) {
    list(value).remove(index);
}

fn repeat(value: &mut Value, index: usize) {
    let copy = value[index].clone();
    list(value).push(copy);
}

fn mark(block: &mut Value, ttl: &str) {
    block["cache_control"] = json!({"type": "ephemeral", "ttl": ttl});
}

fn verdict(protocol: Protocol, options: &Options, edit: impl Fn(&mut Value)) -> Option<Rule> {
    let client = valid(protocol);
    let mut body = client.body();
    edit(&mut body);
    Prompt::check(&client.path(), body.to_string(), options)
        .err()
        .map(|rejection| rejection.rule)
}

fn refuses(protocol: Protocol, cases: &[Case]) {
    assert_eq!(broken_rule(&valid(protocol)), None);
    for (index, (rule, edit)) in cases.iter().enumerate() {
        assert_eq!(
            verdict(protocol, &Options::new(), edit),
            Some(*rule),
            "case {index}"
        );
    }
}

#[test]
fn anthropic() {
    refuses(
        Protocol::Anthropic,
        &[
            (Rule::Pairing, |body| {
                cut(&mut body["messages"][2]["content"], 1)
            }),
            (Rule::Pairing, |body| {
                cut(&mut body["messages"][1]["content"], 1)
            }),
            (Rule::Pairing, |body| {
                repeat(&mut body["messages"][2]["content"], 0)
            }),
            (Rule::Pairing, |body| {
                list(&mut body["messages"][2]["content"])
                    .insert(0, json!({"type": "text", "text": "tag"}))
            }),
            (Rule::Id, |body| {
                body["messages"][1]["content"][1]["id"] = "bash:0".into()
            }),
            (Rule::Id, |body| {
                repeat(&mut body["messages"][1]["content"], 1)
            }),
            (Rule::Empty, |body| {
                body["messages"][1]["content"][0]["text"] = " \n".into()
            }),
            (Rule::Empty, |body| {
                body["messages"][0]["content"] = json!([])
            }),
            (Rule::Order, |body| cut(&mut body["messages"], 0)),
            (Rule::Order, |body| {
                body.push("messages", json!({"role": "assistant", "content": "So"}))
            }),
            (Rule::Order, |body| {
                list(&mut body["messages"]).insert(2, note())
            }),
            (Rule::Order, |body| {
                list(&mut body["messages"]).extend([
                    note(),
                    effort(),
                    json!({"role": "user", "content": "So"}),
                ])
            }),
            (Rule::Empty, |body| {
                body.push("messages", json!({"role": "system", "content": []}))
            }),
            (Rule::Tools, |body| repeat(&mut body["tools"], 0)),
            (Rule::Tools, |body| {
                body["messages"][2]["content"][0]["content"] =
                    json!([{"type": "tool_reference", "tool_name": "absent"}])
            }),
            (Rule::Tools, |body| {
                list(&mut body["tools"])
                    .iter_mut()
                    .for_each(|tool| tool["defer_loading"] = true.into())
            }),
            (
                Rule::Pairing,
                |body| {
                    body["messages"][1]["content"][0] =
                        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1"})
                },
            ),
            (Rule::Shape, |body| {
                let marked = json!({"type": "text", "text": "Note.", "cache_control": {}});
                body.push(
                    "messages",
                    json!({"role": "system", "content": [marked], "clear_at": "next_user_message"}),
                )
            }),
            (Rule::Shape, |body| body.remove("max_tokens")),
            (Rule::Shape, |body| {
                body["thinking"] = json!({"type": "adaptive", "block_binding": {}})
            }),
            (Rule::Reasoning, |body| {
                body["thinking"] = json!({"type": "enabled", "budget_tokens": 1024})
            }),
            (Rule::ToolChoice, |body| {
                body["tool_choice"] = json!({"type": "tool", "name": "absent"})
            }),
            (Rule::CacheControl, |body| {
                mark(&mut body["tools"][0], "5m");
                mark(&mut body["system"][0], "1h");
            }),
            (Rule::CacheControl, |body| {
                four_markers(body);
                mark(body, "5m");
            }),
            (Rule::CacheControl, |body| {
                body["messages"][1]["content"][0] = json!({"type": "thinking", "cache_control": {}})
            }),
        ],
    );
    let accepts = |edit: fn(&mut Value)| {
        assert_eq!(verdict(Protocol::Anthropic, &Options::new(), edit), None)
    };
    accepts(four_markers);
    accepts(|body| body["messages"][2].push("content", json!({"type": "text", "text": "tag"})));
    accepts(|body| body.push("messages", note()));
    accepts(|body| {
        list(&mut body["messages"])
            .splice(1..1, [note(), note()])
            .for_each(drop)
    });
    accepts(|body| {
        list(&mut body["messages"]).extend([effort(), json!({"role": "user", "content": "So"})])
    });
}

fn note() -> Value {
    json!({"role": "system", "content": "Note."})
}

fn effort() -> Value {
    json!({"role": "system", "content": [], "output_config": {"effort": "low"}})
}

fn four_markers(body: &mut Value) {
    mark(&mut body["system"][0], "1h");
    list(&mut body["messages"][1]["content"])
        .iter_mut()
        .for_each(|block| mark(block, "5m"));
}

#[test]
fn chat() {
    refuses(
        Protocol::Chat,
        &[
            (Rule::Pairing, |body| cut(&mut body["messages"], 4)),
            (Rule::Pairing, |body| cut(&mut body["messages"], 2)),
            (Rule::Pairing, |body| {
                list(&mut body["messages"]).insert(4, json!({"role": "user", "content": "tag"}))
            }),
            (Rule::Id, |body| {
                body["messages"][2]["tool_calls"][0]["id"] = "x".repeat(41).into()
            }),
            (Rule::Id, |body| {
                repeat(&mut body["messages"][2]["tool_calls"], 0)
            }),
            (Rule::Empty, |body| {
                body["messages"][2]["tool_calls"] = json!([])
            }),
            (Rule::Empty, |body| {
                body["messages"][1]["content"] = Value::Null
            }),
            (Rule::Shape, |body| body["stream"] = false.into()),
            (Rule::Shape, |body| {
                body["messages"][3]["content"] = json!([{"type": "image_url"}])
            }),
            (Rule::Tools, |body| {
                let tool = |number| json!({"type": "function", "function": {"name": format!("tool_{number}")}});
                body["tools"] = (0..129).map(tool).collect();
            }),
            (Rule::Tools, |body| repeat(&mut body["tools"], 0)),
        ],
    );
}

#[test]
fn responses() {
    refuses(
        Protocol::Responses,
        &[
            (Rule::Pairing, |body| cut(&mut body["input"], 2)),
            (Rule::Pairing, |body| cut(&mut body["input"], 5)),
            (Rule::Pairing, |body| {
                body["input"][5]["type"] = "custom_tool_call_output".into()
            }),
            (Rule::Id, |body| {
                body["input"][2]["call_id"] = "x".repeat(65).into()
            }),
            (Rule::Id, |body| body["input"][2]["id"] = "msg_1".into()),
            (Rule::Id, |body| {
                body.push("input", json!({"type": "compaction", "id": "own_1"}))
            }),
            (Rule::Id, |body| repeat(&mut body["input"], 2)),
            (Rule::Shape, |body| {
                body["input"][1]["content"][0]["type"] = "input_text".into()
            }),
            (Rule::Reasoning, |body| {
                body["input"][1] = json!({"type": "reasoning", "id": "rs_1", "summary": []})
            }),
            (Rule::Tools, |body| repeat(&mut body["tools"], 0)),
            (Rule::Order, |body| {
                body.push(
                    "input",
                    json!({"type": "configuration_update", "reasoning": {"effort": "low"}}),
                );
                repeat(&mut body["input"], 6);
            }),
            (Rule::Order, |body| {
                list(&mut body["input"]).insert(1, json!({"type": "compaction_trigger"}))
            }),
            (Rule::Tools, |body| body["tools"][0]["strict"] = true.into()),
        ],
    );
}

#[test]
fn gemini() {
    refuses(
        Protocol::Gemini,
        &[
            (Rule::Order, |body| cut(&mut body["contents"], 0)),
            (Rule::Order, |body| {
                list(&mut body["contents"])
                    .insert(1, json!({"role": "model", "parts": [{"text": "So"}]}))
            }),
            (Rule::Pairing, |body| {
                cut(&mut body["contents"][2]["parts"], 1)
            }),
            (Rule::Pairing, |body| cut(&mut body["contents"], 1)),
            (Rule::Pairing, |body| {
                body["contents"][2]["parts"][0]["functionResponse"]["name"] = "other".into()
            }),
            (Rule::Empty, |body| body["contents"][0]["parts"] = json!([])),
            (Rule::Reasoning, unsign),
            (Rule::Tools, |body| {
                body.push("tools", json!({"googleSearch": {}}))
            }),
            (Rule::Signature, |body| {
                body["contents"][1]["parts"][1]["thoughtSignature"] = "AAAA".into()
            }),
            (Rule::Tools, |body| repeat(&mut body["tools"], 0)),
            (Rule::Tools, |body| {
                body["tools"][0]["functionDeclarations"][0]["parameters"] =
                    json!({"properties": {"a": {"additionalProperties": false}}})
            }),
            (Rule::Tools, |body| {
                body["generationConfig"]["responseMimeType"] = "application/json".into()
            }),
            (Rule::Shape, |body| {
                body["cachedContent"] = "cachedContents/1".into()
            }),
        ],
    );
    let in_an_earlier_turn = |body: &mut Value| {
        unsign(body);
        repeat(&mut body["contents"], 0);
    };
    assert_eq!(
        verdict(Protocol::Gemini, &Options::new(), in_an_earlier_turn),
        None
    );
}

fn unsign(body: &mut Value) {
    body["contents"][1]["parts"][1].remove("thoughtSignature");
}

#[test]
fn some_rules_depend_on_the_model() {
    let cases: [(&str, &str, Case); _] = [
        (
            "claude-haiku-4-5-20251001",
            "claude-sonnet-4-6",
            (Rule::Order, |body| {
                body.push("messages", json!({"role": "assistant", "content": "So"}))
            }),
        ),
        (
            "claude-opus-4-8",
            "claude-sonnet-4-20250514",
            (Rule::Shape, |body| body.push("messages", note())),
        ),
        (
            "claude-opus-5",
            "claude-opus-5-5",
            (Rule::ToolChoice, |body| {
                body["tool_choice"] = json!({"type": "any"})
            }),
        ),
        (
            "claude-sonnet-4-6",
            "us.anthropic.claude-sonnet-4-6",
            (Rule::Order, |body| cut(&mut body["messages"], 0)),
        ),
        ("gemini-2.5-pro", "gemini-3-pro", (Rule::Reasoning, unsign)),
        (
            "gemini-3-pro",
            "gemini-2.5-pro",
            (Rule::Tools, |body| {
                body["generationConfig"]["responseMimeType"] = "application/json".into()
            }),
        ),
    ];
    for (accepting, refusing, (rule, edit)) in cases {
        let protocol = if accepting.starts_with("claude") {
            Protocol::Anthropic
        } else {
            Protocol::Gemini
        };
        let broken = |model| {
            let client = valid(protocol).model(model);
            let mut body = client.body();
            edit(&mut body);
            broken_rule(&Client::resuming("", &client.path(), body))
        };
        assert_eq!(
            (broken(accepting), broken(refusing)),
            (None, Some(rule)),
            "{refusing}"
        );
    }
}

#[test]
fn dialects_refuse_what_the_default_accepts() {
    let cases: [(Protocol, Dialect, Case); _] = [
        (
            Protocol::Chat,
            Dialect::NoExtraFields,
            (Rule::Shape, |body| {
                body["messages"][2]["reasoning_content"] = "So.".into()
            }),
        ),
        (
            Protocol::Chat,
            Dialect::Mistral,
            (Rule::Order, |body| {
                *body = serde_json::from_str(&body.to_string().replace("\"call_", "\"callcall"))
                    .unwrap_or_default();
                repeat(&mut body["messages"], 1)
            }),
        ),
        (
            Protocol::Anthropic,
            Dialect::DeepSeek,
            (Rule::Reasoning, |_| ()),
        ),
        (
            Protocol::Anthropic,
            Dialect::Kimi,
            (Rule::Reasoning, |_| ()),
        ),
        (Protocol::Chat, Dialect::KimiIds, (Rule::Id, |_| ())),
        (
            Protocol::Chat,
            Dialect::ParsesArguments,
            (Rule::Arguments, |body| {
                body["messages"][2]["tool_calls"][0]["function"]["arguments"] =
                    r#"{"path":"\ud99c"}"#.into()
            }),
        ),
        (
            Protocol::Responses,
            Dialect::ParsesArguments,
            (Rule::Arguments, |body| {
                body["input"][2]["arguments"] = "{".into()
            }),
        ),
        (
            Protocol::Gemini,
            Dialect::RefusesCallIds,
            (Rule::Id, |_| ()),
        ),
        (
            Protocol::Gemini,
            Dialect::Vertex,
            (Rule::Order, |body| {
                body["contents"][2].push("parts", json!({"text": "Note."}))
            }),
        ),
        (Protocol::Chat, Dialect::DeepSeek, (Rule::Reasoning, |_| ())),
        (Protocol::Chat, Dialect::Kimi, (Rule::Reasoning, |_| ())),
        (
            Protocol::Chat,
            Dialect::OpenRouter,
            (Rule::Reasoning, |_| ()),
        ),
        (Protocol::Chat, Dialect::Mistral, (Rule::Id, |_| ())),
        (
            Protocol::Chat,
            Dialect::Qwen,
            (Rule::Order, |body| repeat(&mut body["messages"], 0)),
        ),
        (
            Protocol::Chat,
            Dialect::StrictAlternation,
            (Rule::Order, |body| repeat(&mut body["messages"], 1)),
        ),
        (
            Protocol::Chat,
            Dialect::OnlyAutoToolChoice,
            (Rule::ToolChoice, |body| body["tool_choice"] = "none".into()),
        ),
        (
            Protocol::Anthropic,
            Dialect::Bedrock,
            (Rule::Tools, |body| body.remove("tools")),
        ),
        (
            Protocol::Gemini,
            Dialect::Vertex,
            (Rule::Signature, |body| {
                body["contents"][1]["parts"][1]["thoughtSignature"] =
                    "context_engineering_is_the_way_to_go".into()
            }),
        ),
    ];
    for (protocol, dialect, (rule, edit)) in cases {
        let options = Options::new().dialect(dialect);
        assert_eq!(
            verdict(protocol, &Options::new(), edit),
            None,
            "{dialect:?}"
        );
        assert_eq!(verdict(protocol, &options, edit), Some(rule), "{dialect:?}");
        assert!(
            check(offline(protocol).user("Go."), &options).is_ok(),
            "{dialect:?}"
        );
    }
}

#[test]
fn the_window_is_exact_and_each_vendor_has_its_words() {
    let words = [
        "prompt is too long",
        "maximum context length is",
        "exceeds the context window",
        "input token count (",
    ];
    for (protocol, words) in Protocol::ALL.into_iter().zip(words) {
        let client = valid(protocol).field("max_output_tokens", 5);
        let fits = Options::new().window(prompt(&client).tokens());
        assert!(check(&client, &fits).is_ok());
        assert!(
            check(
                &client,
                &Options::new().window(prompt(&client).tokens() - 1)
            )
            .unwrap_err()
            .message
            .contains(words)
        );
        assert_eq!(
            check(&client, &fits.dialect(Dialect::OutputInWindow))
                .unwrap_err()
                .rule,
            Rule::Overflow
        );
        assert_eq!(
            check(&client, &Options::new().max_body_bytes(10))
                .unwrap_err()
                .rule,
            Rule::TooLarge
        );
    }
}

#[test]
fn duplicate_keys_and_bodies_that_are_no_request_are_refused() {
    for protocol in Protocol::ALL {
        let client = valid(protocol);
        let rule = |body: String| {
            Prompt::check(&client.path(), body, &Options::new())
                .unwrap_err()
                .rule
        };
        assert_eq!(
            rule(
                client
                    .body()
                    .to_string()
                    .replacen("\"role\":", "\"role\":\"user\",\"role\":", 1)
            ),
            Rule::Json
        );
        assert_eq!(rule("{".into()), Rule::Json);
        assert!(matches!(rule("[]".into()), Rule::Shape | Rule::Empty));
    }
}
