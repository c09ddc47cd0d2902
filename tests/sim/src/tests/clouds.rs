//! The clouds' forms of the protocols, and their own rules.

use serde_json::{Value, json};

use crate::{CallIds, Client, Cloud, Failure, Options, Prompt, Protocol, Provider, Reply, Rule};

#[tokio::test]
async fn a_tool_step_works_on_each_cloud() {
    for (cloud, protocol) in Cloud::ALL {
        for (streamed, ids) in [(true, CallIds::Random), (false, CallIds::Absent)] {
            let provider =
                Provider::with(Options::new().call_ids(ids), |prompt: &Prompt| match prompt
                    .last_result("bash")
                {
                    None => Reply::new().reasoning("Look.").call("bash", json!({})),
                    Some(result) => Reply::say(format!("I see {}.", result.text)),
                });
            let client = Client::new(protocol, provider.url()).on(cloud);
            let mut client = client.streaming(streamed).thinking();
            let first = client.ask("What is here?").await.unwrap();
            assert_eq!(
                (first.call_names(), &*first.reasoning),
                (vec!["bash"], "Look.")
            );
            let second = client.results(["a.txt"]).send().await.unwrap();
            assert_eq!(second.text, "I see a.txt.");
            assert_eq!(second.usage.input(), provider.last_prompt().tokens());
            assert_eq!(provider.last_prompt().model, client.model);
            provider.assert_no_rejections();
            assert_eq!(provider.breaks(), []);
        }
    }
}

#[test]
fn each_cloud_refuses_what_is_not_in_its_form() {
    type Change = fn(&mut Value);
    let cases: [(Cloud, Change, Rule); 7] = [
        (Cloud::Vertex, |it| it["model"] = "m".into(), Rule::Shape),
        (
            Cloud::Vertex,
            |it| it["anthropic_version"] = "2023-06-01".into(),
            Rule::Shape,
        ),
        (Cloud::Vertex, |it| it["stream"] = false.into(), Rule::Shape),
        (Cloud::CodeAssist, |it| it["tools"] = json!([]), Rule::Shape),
        (
            Cloud::Ollama,
            |it| it["messages"][1]["content"] = json!([]),
            Rule::Shape,
        ),
        (
            Cloud::Ollama,
            |it| it["messages"][1]["role"] = "tool".into(),
            Rule::Pairing,
        ),
        (
            Cloud::Ollama,
            |it| {
                it["messages"][1]["tool_calls"] =
                    json!([{"function": {"name": "a", "arguments": "{}"}}])
            },
            Rule::Arguments,
        ),
    ];
    for (cloud, change, rule) in cases {
        let (_, protocol) = Cloud::ALL.into_iter().find(|it| it.0 == cloud).unwrap();
        let mut client = Client::new(protocol, "").on(cloud);
        let mut body = client.user("Hello.").body();
        let verdict =
            |body: &Value| Prompt::check(&client.path(), body.to_string(), &Options::new());
        verdict(&body).unwrap();
        change(&mut body);
        assert_eq!(verdict(&body).unwrap_err().rule, rule, "{body}");
    }
}

#[tokio::test]
async fn a_client_refuses_a_stream_that_is_not_in_its_clouds_form() {
    let bare = r#"data: {"candidates":[{"finishReason":"STOP"}]}"#.to_owned() + "\n\n";
    for (cloud, protocol, content_type, stream) in [
        (
            Cloud::CodeAssist,
            Protocol::Gemini,
            "text/event-stream",
            &*bare,
        ),
        (Cloud::Ollama, Protocol::Chat, "application/x-ndjson", "\n"),
        (
            Cloud::Ollama,
            Protocol::Chat,
            "application/x-ndjson",
            "{\"done\":true}\n",
        ),
    ] {
        let reply = Reply::http(200, stream).header("content-type", content_type);
        let provider = Provider::start(move |_| reply.clone());
        let mut client = Client::new(protocol, provider.url()).on(cloud);
        let failure = client.ask("Hello.").await.unwrap_err();
        assert!(
            matches!(&failure, Failure::Violation { reason, .. } if !reason.contains("content type")),
            "{failure}"
        );
    }
}
