//! Vertex, Foundry, Code Assist and Ollama. The loop's own tests run on them too, by `Rig::each_form`.

use pleat_sim::{CallIds, Client, Cloud, Options, Protocol, Reply};
use serde_json::json;

use crate::harness::{Component, Pleat, Rig};

fn adapter_of(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::Vertex => "anthropic-vertex",
        Cloud::CodeAssist => "gemini-code-assist",
        Cloud::Ollama => "ollama",
        _ => "anthropic",
    }
}

fn rig(pleat: &Pleat, (cloud, protocol): (Cloud, Protocol), streamed: bool) -> Rig {
    print!("{cloud:?}: ");
    Rig::new(pleat, (protocol, streamed)).client(|client| client.on(cloud))
}

/// Returns the `NAME@DIGEST` that did it.
async fn fold_search_and_open(rig: &mut Rig) -> String {
    rig.work(14).await;
    rig.fold("m00002", "m00005", "Four checks passed.").await;
    let folded = rig.provider.last_prompt();
    assert!(!folded.contains("output-1-begins") && folded.recaps().len() == 1);
    let turn = rig
        .play([
            Reply::new().call("search_context", json!({"query": "output-1-begins"})),
            Reply::new().call("decompress", json!({"blockId": "b1"})),
            Rig::next_step(),
        ])
        .await;
    let last = rig.provider.last_prompt();
    assert!(last.extends(&folded), "{:?}", last.divergence(&folded));
    assert!(
        last.results_named("search_context")[0]
            .text
            .contains("(in b1)")
    );
    assert!(
        last.last_result("decompress")
            .unwrap()
            .text
            .contains(&rig.outputs[1])
    );
    rig.provider.assert_no_rejections();
    turn.header("x-pleat-adapter").unwrap().to_owned()
}

#[tokio::test]
async fn each_folds_as_it_is_built_in() {
    let pleat = Pleat::start().await;
    for service in Cloud::ALL {
        for streamed in [true, false] {
            let name = adapter_of(service.0);
            assert_eq!(
                fold_search_and_open(&mut rig(&pleat, service, streamed)).await,
                format!("{name}@{}", Component::built(name).digest())
            );
        }
    }
}

#[tokio::test]
async fn each_folds_once_its_file_is_dropped_into_a_running_proxy() {
    for service in Cloud::ALL {
        let name = adapter_of(service.0);
        let file = Component::built(name).edition('f');
        // The pin keeps the built-in out, so this proxy does not know the protocol yet.
        let pin = format!("[adapters.pins]\n{name} = '{}'", file.digest());
        let pleat = Pleat::launch().config(&pin).start().await;
        let mut before = rig(&pleat, service, true);
        before.work(1).await;
        assert!(!before.provider.last_prompt().declares("compress"));

        pleat.install(name, &file).await;
        let served = fold_search_and_open(&mut rig(&pleat, service, true)).await;
        assert_eq!(served, format!("{name}@{}", file.digest()));
    }
}

#[tokio::test]
async fn a_token_count_is_of_the_folded_history() {
    let pleat = Pleat::start().await;
    for service in Cloud::ALL.into_iter().filter(|it| it.0 != Cloud::Ollama) {
        let mut rig = rig(&pleat, service, true);
        rig.work(14).await;
        let before = rig.client.count_tokens().await.unwrap();
        rig.fold("m00002", "m00007", "Six checks passed.").await;
        assert!(rig.client.count_tokens().await.unwrap() < before - 1000);
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn ollama_folds_where_calls_have_no_ids() {
    let pleat = Pleat::start().await;
    let options = Options::new().call_ids(CallIds::Absent);
    let rig = Rig::with(&pleat, (Protocol::Chat, true), options);
    let mut rig = rig.client(|client| client.on(Cloud::Ollama));
    fold_search_and_open(&mut rig).await;

    let mixed = Reply::new()
        .call("read", json!({"path": "a"}))
        .call("acp_status", "{}")
        .call("bash", json!({"command": "make"}));
    rig.play([mixed]).await;
    rig.work(1).await;
    let prompt = rig.provider.last_prompt();
    let names = prompt.last_results().into_iter().map(|it| &*it.name);
    assert_eq!(Vec::from_iter(names), ["read", "acp_status", "bash"]);
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn an_ollama_stream_that_is_labelled_json_is_read() {
    let pleat = Pleat::start().await;
    let mut rig = rig(&pleat, (Cloud::Ollama, Protocol::Chat), true);
    let replies = [
        Reply::say("How full?").call("acp_status", "{}"),
        Rig::next_step(),
    ];
    let mislabelled = replies.map(|reply| reply.header("content-type", "application/json"));
    assert_eq!(rig.play(mislabelled).await.call_names(), ["bash"]);
    assert_eq!(rig.provider.requests(), 2);
}

#[tokio::test]
async fn another_publishers_model_on_vertex_is_left_alone() {
    let pleat = Pleat::start().await;
    let rig = Rig::new(&pleat, (Protocol::Chat, false));
    let path = "/v1/projects/p/locations/l/publishers/mistralai/models/mistral:rawPredict";
    let body = rig.client.body().to_string();
    rig.client.post(path, body.clone()).await.unwrap();
    assert_eq!(rig.provider.echoes()[0].body, body);
}

#[tokio::test]
async fn the_window_is_found_from_the_model_in_vertexs_path() {
    let pleat = Pleat::start().await;
    let on_vertex = |client: Client| client.vertex().model("claude-haiku-4-5@20251001");
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true)).client(on_vertex);
    rig.play([Reply::new().call("acp_status", "{}"), Rig::next_step()])
        .await;
    let prompt = rig.provider.last_prompt();
    let status = &prompt.last_result("acp_status").unwrap().text;
    assert!(status.contains(" of 200k tokens"), "{status}");
}
