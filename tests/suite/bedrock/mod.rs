//! Amazon Bedrock: what its two protocols need beyond the loop's own tests, and its signatures.

mod converse;
mod kit;
mod signatures;
mod streams;

use pleat_sim::{At, Cloud, Gate, Options, Protocol, Reply};
use serde_json::json;

use crate::harness::{Component, Pleat, Rig};

const MODEL: &str = "us.anthropic.claude-sonnet-5-5-v1:0";

fn name(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::BedrockInvoke => "bedrock-invoke",
        _ => "bedrock-converse",
    }
}

/// Each protocol, streamed and not.
fn forms() -> impl Iterator<Item = (Cloud, bool)> {
    (Cloud::BEDROCK.into_iter()).flat_map(|cloud| [(cloud, true), (cloud, false)])
}

fn rig(pleat: &Pleat, (cloud, streamed): (Cloud, bool), options: Options) -> Rig {
    print!("{cloud:?}: ");
    let rig = Rig::with(pleat, (Protocol::Anthropic, streamed), options);
    rig.client(|client| client.on(cloud).model(MODEL))
}

/// For the loop's own tests.
pub fn rigs(pleat: &Pleat) -> impl Iterator<Item = Rig> {
    forms().map(|form| rig(pleat, form, Options::new()))
}

async fn fold_search_and_open(rig: &mut Rig) {
    rig.work(20).await;
    rig.fold("m00002", "m00008", "Seven checks passed.").await;
    let folded = rig.provider.last_prompt();
    assert!(folded.recaps()[0].contains("Seven checks passed."));
    assert!(!folded.contains("output-3-begins"));
    rig.play([
        Reply::new().call("search_context", json!({"query": "output-3-begins"})),
        Reply::new().call("decompress", json!({"blockId": "b1"})),
        Rig::next_step(),
    ])
    .await;
    let last = rig.provider.last_prompt();
    assert_eq!(last.divergence(&folded), None);
    assert!(
        last.results_named("search_context")[0]
            .text
            .contains("(in b1)")
    );
    assert!(
        last.results_named("decompress")[0]
            .text
            .contains(&rig.outputs[3])
    );
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn each_protocol_folds_once_its_file_is_dropped_into_a_running_proxy() {
    for cloud in Cloud::BEDROCK {
        let (name, file) = (name(cloud), Component::built(name(cloud)).edition('f'));
        // The pin keeps the built-in out.
        let settings = format!("[adapters.pins]\n{name} = \"{}\"", file.digest());
        let pleat = Pleat::launch().config(&settings).start().await;
        let mut unserved = rig(&pleat, (cloud, true), Options::new());
        assert_eq!(unserved.step().await.header("x-pleat-adapter"), None);

        pleat.install(name, &file).await;
        for streamed in [true, false] {
            fold_search_and_open(&mut rig(&pleat, (cloud, streamed), Options::new())).await;
        }

        // Its referee holds no text back, though the events may be in base64.
        let (mut rig, gate) = (rig(&pleat, (cloud, true), Options::new()), Gate::new());
        let answer = Reply::say("Here it is, at length.").hold(At::FirstText, &gate);
        (rig.provider).play([Reply::new().call("acp_status", "{}"), answer.deltas_of(10)]);
        let mut stream = rig.client.start().await.unwrap();
        assert!(stream.until_text("Here it is").await);
        gate.release();
        stream.finish().await.unwrap();
    }
}

#[tokio::test]
async fn the_model_is_read_from_the_path_even_if_it_is_an_arn() {
    let pleat = Pleat::start().await;
    let arn =
        "arn:aws:bedrock:us-east-1:000000000000:inference-profile/us.anthropic.claude-opus-5-6";
    for form in forms() {
        let mut rig = rig(&pleat, form, Options::new()).client(|client| client.model(arn));
        rig.step().await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.declares("compress"));
        assert_eq!(prompt.path, rig.client.path());
    }
    let listed = pleat.json("/_pleat/api/conversations").await.to_string();
    assert_eq!(listed.matches(arn).count(), 4, "{listed}");
}

#[tokio::test]
async fn another_makers_body_for_invoke_model_goes_on_as_it_came() {
    let pleat = Pleat::start().await;
    let rig = rig(&pleat, (Cloud::BedrockInvoke, false), Options::new());
    let body = r#"{"messages": [{"role": "user", "content": [{"text": "Hi."}]}], "tools": [{}]}"#;
    let _ = rig.client.post("/model/amazon.nova/invoke", body).await;
    assert_eq!(rig.provider.requests(), 1);
    assert_eq!(rig.provider.last_prompt().body, body);
}
