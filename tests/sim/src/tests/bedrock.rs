//! Bedrock's forms, rules and signatures.

use std::time::Duration;

use hyper::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{worked, worker};
use crate::bedrock::sigv4::Signed;
use crate::{AwsKey, Client, Cloud, Options, Prompt, Protocol, Provider, Rule};

fn client(provider: &Provider, cloud: Cloud) -> Client {
    Client::new(Protocol::Anthropic, provider.url()).on(cloud)
}

#[tokio::test]
async fn tool_steps_work_in_each_form() {
    for cloud in Cloud::BEDROCK {
        for streamed in [true, false] {
            let provider = Provider::start(worker);
            let client = client(&provider, cloud).streaming(streamed);
            let mut client = worked(client.thinking().cache_markers(), 2).await;
            assert!(client.count_tokens().await.unwrap() > 0);
            let turn = client.send().await.unwrap();
            assert_eq!(turn.call_names(), ["bash", "read"]);
            assert_eq!(turn.reasoning, "Plan: look, then read é.");
            assert_eq!(turn.usage.input(), provider.last_prompt().tokens());
            assert_eq!(provider.breaks(), []);
        }
    }
}

#[tokio::test]
async fn what_is_not_in_bedrocks_form_is_refused() {
    type Change = fn(&mut Value);
    fn add(list: &mut Value, block: Value) {
        list.as_array_mut().unwrap().push(block);
    }
    let invoke: [(Change, Rule); 2] = [
        (|it| it["stream"] = true.into(), Rule::Shape),
        (|it| it["anthropic_version"] = Value::Null, Rule::Shape),
    ];
    let converse: [(Change, Rule); 9] = [
        (|it| it["tools"] = json!([]), Rule::Shape),
        (|it| it["toolConfig"] = Value::Null, Rule::Tools),
        (
            |it| it["toolConfig"]["toolChoice"] = json!({"none": {}}),
            Rule::ToolChoice,
        ),
        (|it| it["messages"][1]["role"] = "user".into(), Rule::Order),
        (
            |it| it["messages"][0]["content"][0]["type"] = "text".into(),
            Rule::Shape,
        ),
        (
            |it| it["messages"][0]["content"][0]["text"] = " ".into(),
            Rule::Empty,
        ),
        (
            |it| it["messages"][0]["content"][0] = json!({"cachePoint": {"type": "default"}}),
            Rule::CacheControl,
        ),
        (
            |it| add(&mut it["messages"][2]["content"], json!({"text": "Note."})),
            Rule::Shape,
        ),
        (
            |it| it["messages"][2]["content"][0]["toolResult"]["status"] = "error".into(),
            Rule::Shape,
        ),
    ];
    let provider = Provider::start(worker);
    for (cloud, cases) in Cloud::BEDROCK.into_iter().zip([&invoke[..], &converse]) {
        let client = worked(client(&provider, cloud).model("llama"), 1).await;
        for (change, rule) in cases {
            let mut body = client.body();
            change(&mut body);
            let verdict = Prompt::check(&client.path(), body.to_string(), &Options::new());
            assert_eq!(verdict.err().map(|it| it.rule), Some(*rule), "{body}");
        }
    }
}

#[test]
fn a_signature_is_the_one_that_botocore_makes() {
    let headers = [
        ("content-type", "application/json"),
        ("x-amz-date", "20270104T164356Z"),
    ];
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let request = Signed {
        method: &Method::POST,
        host: "127.0.0.1:8787",
        uri: &"/https://bedrock.example/model/arn%3Aa%2Fb/converse?b=2&a=%2F"
            .parse()
            .unwrap(),
        headers: &HeaderMap::from_iter(headers),
        body: b"{}",
    };
    let scope = "20270104/us-east-1/bedrock/aws4_request";
    assert_eq!(
        request.signature("made-up-secret", scope, "content-type;host;x-amz-date"),
        "13dca1c6e57dfb27822b8ba3864f72b24dfc618960577f4d9e3d12cc120cbf08"
    );
}

#[tokio::test]
async fn only_a_fresh_signature_of_the_right_key_and_place_passes() {
    let key = AwsKey::new("AKIAMADEUP", "made-up-secret");
    let provider = Provider::with(Options::new().aws_key(&key), worker);
    let status = async |change: fn(&mut AwsKey), base_url: Option<&str>| {
        let (mut client, mut key) = (client(&provider, Cloud::BedrockConverse), key.clone());
        change(&mut key);
        client.aws_key = Some((key, base_url.map(Into::into)));
        client.ask("Hi.").await.err().and_then(|it| it.status())
    };
    assert_eq!(status(|_| {}, None).await, None);
    assert_eq!(status(|_| {}, Some("http://elsewhere")).await, Some(403));
    let changes: [fn(&mut AwsKey); 4] = [
        |key| key.secret.push('x'),
        |key| key.service = "s3".into(),
        |key| key.session_token = Some("other".into()),
        |key| key.lag = Duration::from_secs(600),
    ];
    for change in changes {
        assert_eq!(status(change, None).await, Some(403));
    }
}
