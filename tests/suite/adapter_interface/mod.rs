//! What the interface offers a new protocol: routes that capture, routes from the settings, and exact
//! recordings. Released components keep working.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hyper::Request;
use pleat_sim::Protocol;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt as _;

use crate::harness::{Component, Pleat, Rig, eventually, greeter, raw};

#[tokio::test]
async fn a_component_of_the_first_release_loads_and_folds() {
    let pleat = Pleat::launch().with_all_markers().start().await;
    let released = Component(include_bytes!("anthropic-0.1.0.wasm").into());
    pleat.install("released", &released).await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true))
        .client(|client| client.header("x-pleat-adapter", "released"));
    rig.work(20).await;
    let turn = rig.fold("m00002", "m00008", "Seven builds failed.").await;
    assert!((turn.header("x-pleat-adapter").unwrap()).ends_with(&released.digest()));
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_route_hands_over_what_it_captures_and_no_more_of_the_path() {
    let (pleat, provider) = (Pleat::start().await, greeter());
    let route = "route=/zones/{zone}/models/{model}:ask;query={model}";
    pleat.install("zoned", &Component::hostile(route)).await;
    let post = async |path: &str| {
        let body = json!({"model": "parse reveal", "messages": []}).to_string();
        let request = Request::post(format!("/{}{path}", provider.url()));
        pleat.send(request.body(body).unwrap()).await
    };
    let seen = post("/hidden/zones/eu/models/arn%3Aa%2Fb:0:ask?%7Bmodel%7D=hidden").await;
    let seen = String::from_utf8_lossy(seen.body()).replace('\\', "");
    assert!(
        seen.contains(r#"[("{zone}", "eu"), ("{model}", "arn:a/b:0")]"#)
            && !seen.contains("hidden"),
        "{seen}"
    );
    for path in [
        "/zones/eu/models/:ask",
        "/zones/eu/models/a/b:ask",
        "/ozones/eu/models/a:ask",
        "/zones/eu/models/a:asked",
    ] {
        let response = post(path).await;
        assert!(
            !response.headers().contains_key("x-pleat-adapter"),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_capture_can_neither_fish_in_the_path_nor_take_a_route_in_use() {
    let pleat = Pleat::start().await;
    for (route, complaint) in [
        ("/{any}/ask", "needs a fixed segment before `{any}`"),
        ("/ask/{any}", "a fixed ending"),
        ("/v1/{key}/ask", "can hold a credential"),
        ("/v1/a{model}/ask", "only at the start of segments"),
    ] {
        let fisher = Component::hostile(&format!("route={route}"));
        pleat.rejects("fisher", &fisher, complaint).await;
    }
    for (route, owner) in [
        ("/v1/{any}/messages", "anthropic"),
        ("/api/v1/{any}/completions", "openai-chat"),
        ("/models/{model}:generateContent", "gemini"),
    ] {
        let taker = Component::hostile(&format!("route={route}"));
        let report = pleat.install("taker", &taker).await;
        assert_eq!(report["withheld_routes"][0]["owner"], owner, "{report}");
    }
}

#[tokio::test]
async fn the_settings_give_an_adapter_a_further_route() {
    let settings = "[adapters.routes]\nanthropic = [\"/deployments/{model}/ask\"]";
    let pleat = Pleat::launch().config(settings).start().await;
    let provider = greeter();
    let body =
        json!({"messages": [{"role": "user", "content": "Hi."}], "tools": [{"name": "bash"}]});
    let request = Request::post(format!("/{}/deployments/my%20claude/ask", provider.url()));
    pleat.send(request.body(body.to_string()).unwrap()).await;
    let sent: Value = serde_json::from_slice(&provider.echoes()[0].body).unwrap();
    assert_eq!(sent["tools"][1]["name"], "compress");
    let routes = pleat.adapter("anthropic").await["routes"].take();
    assert!(routes.to_string().contains("/deployments/{model}/ask"));

    let mistaken = Pleat::launch().config("[adapters.routes]\nanthropic = [\"/{model}\"]");
    let refusal = mistaken.refusal().await;
    assert!(refusal.contains("adapters.routes.anthropic"), "{refusal}");
}

#[tokio::test]
async fn binary_bodies_are_recorded_exactly_with_the_harmless_headers() {
    let pleat = Pleat::launch().args(["--record", "recorded"]).start().await;
    pleat.install("draft", &Component::built("hostile")).await;
    let every_byte = || Vec::from_iter(0..=255);
    let upstream = raw::serve(move |mut stream| async move {
        raw::head(&mut stream).await;
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/x-frames\r\ncontent-length: 256\r\n\
                    x-request-id: 7\r\nx-seen: planted-key\r\nset-cookie: id=planted\r\n\r\n";
        let response = [head.as_bytes(), &every_byte()].concat();
        stream.write_all(&response).await.unwrap();
        raw::rest(stream).await
    })
    .await;
    let request = Request::post(format!("/http://{upstream}/hostile"));
    let request = request.header("x-api-key", "planted-key");
    let response = pleat.send(request.body(&b"\xff\0"[..]).unwrap()).await;
    assert_eq!(response.body(), &every_byte());

    let folder = pleat.launch.home().join("recorded/draft");
    let fixture: Value = eventually("the recording", async || {
        let path = std::fs::read_dir(&folder).ok()?.next()?.ok()?.path();
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    })
    .await;
    let decode = |text: &Value| STANDARD.decode(text.as_str().unwrap()).unwrap();
    let response = &fixture["responses"][0];
    let pieces = response["body_base64"].as_array().unwrap();
    assert_eq!(Vec::from_iter(pieces.iter().flat_map(decode)), every_byte());
    assert_eq!(decode(&fixture["request_base64"]), b"\xff\0");
    assert_eq!(
        response["headers"],
        json!([["x-request-id", "7"], ["x-seen", "[redacted]"]])
    );
}
