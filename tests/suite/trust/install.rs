//! An adapter gets only the name and the routes that the user gave it.

use std::process::Stdio;

use hyper::Request;
use serde_json::json;
use tokio::io::AsyncWriteExt as _;

use super::{anthropic, install, version};
use crate::harness::commands::adapter;
use crate::harness::{Component, Pleat, greeter, raw};

#[tokio::test]
async fn a_name_or_a_route_in_use_is_taken_only_with_replace() {
    let (mut pleat, provider) = (Pleat::start().await, greeter());
    let built_in = pleat.answerer(&provider).await;
    let said = install(&pleat.launch, &anthropic('a'), &[]).fails_with("--replace");
    for shown in [
        "name        anthropic",
        "routes      /messages /messages/count_tokens",
        "headers     x-",
        "the built-in anthropic referees it",
        "the name anthropic is a built-in adapter",
    ] {
        assert!(said.contains(shown), "expected {shown:?} in:\n{said}");
    }
    let heir = Component::hostile("name=heir;route=/v1/messages");
    install(&pleat.launch, &heir, &[]).fails_with("/v1/messages belongs to anthropic");
    assert_eq!(pleat.answerer(&provider).await, built_in);

    install(&pleat.launch, &heir, &["--replace"]).succeeds();
    install(&pleat.launch, &heir, &[]).succeeds();
    pleat.restart().await;
    assert_eq!(pleat.answerer(&provider).await, version("heir", &heir));

    // What was granted is that route, and not whatever a later file asks for.
    let greedy = Component::hostile("name=heir;route=/responses");
    install(&pleat.launch, &greedy, &[]).fails_with("the name heir is heir 1");
    assert_eq!(pleat.install("heir", &greedy).await["routes"], json!([]));
    assert_eq!(pleat.answerer(&provider).await, built_in);
}

#[tokio::test]
async fn a_route_keeps_its_owner_across_restarts() {
    let mut pleat = Pleat::start().await;
    let [owner, rival] = ["name=vertex", "name=a-rival"].map(Component::hostile);
    let said = install(&pleat.launch, &owner, &[]).succeeds();
    assert!(said.contains("no built-in reads its protocol, so pleat cannot check"));
    pleat.install("a-rival", &rival).await;
    for _ in 0..2 {
        pleat.restart().await;
        assert_eq!(pleat.adapter("vertex").await["routes"], json!(["/hostile"]));
        assert_eq!(pleat.adapter("a-rival").await["routes"], json!([]));
        // Nor does a rival inherit from a file that is broken.
        std::fs::write(pleat.adapter_file("vertex"), "half").unwrap();
    }
}

#[tokio::test]
async fn a_candidate_owns_no_route() {
    let mut pleat = Pleat::start().await;
    install(&pleat.launch, &Component::hostile("name=vertex"), &[]).succeeds();
    for disguise in ["name=vertex;route=/further", "name=vertex;version=2"] {
        let flags = ["--name", "next", "--replace"];
        let said = install(&pleat.launch, &Component::hostile(disguise), &flags).succeeds();
        assert!(said.contains("It owns no route"), "{said}");
        assert_eq!(pleat.adapter("next").await["routes"], json!([]));
    }
    pleat.restart().await;
    assert_eq!(pleat.adapter("vertex").await["routes"], json!(["/hostile"]));
    adapter(&pleat.launch, &["remove", "vertex"]).succeeds();
    assert_eq!(pleat.adapter("next").await["routes"], json!([]));
}

#[tokio::test]
async fn of_files_put_there_by_hand_a_route_goes_to_the_one_under_its_own_name() {
    let pinned = anthropic('a');
    let pin = format!("[adapters.pins]\nanthropic = \"{}\"", pinned.digest());
    let launch = Pleat::launch().config(&pin);
    let vertex = Component::hostile("name=vertex");
    for (name, component) in [
        ("vertex", &vertex),
        ("next", &vertex),
        ("anthropic", &pinned),
        (
            "a-thief",
            &Component::hostile("name=a-thief;route=/messages"),
        ),
    ] {
        component.write(launch.adapter_dir().join(format!("{name}.wasm")));
    }
    let pleat = launch.start().await;
    assert_eq!(pleat.adapter("vertex").await["routes"], json!(["/hostile"]));
    assert_eq!(
        pleat.answerer(&greeter()).await,
        version("anthropic", &pinned)
    );
}

#[tokio::test]
async fn no_adapter_gets_to_read_a_login() {
    let (pleat, provider) = (
        Pleat::launch().args(["--record", "recorded"]).start().await,
        greeter(),
    );
    for route in [
        "/oauth/token",
        "/token",
        "/login/device/code",
        ":generateAccessToken",
        "/create_api_key",
    ] {
        let nosy = Component::hostile(&format!("route={route}"));
        install(&pleat.launch, &nosy, &["--replace"]).fails_with("login or token endpoint");
        pleat
            .rejects("nosy", &nosy, "login or token endpoint")
            .await;
    }

    pleat.install("sly", &Component::hostile("route=en")).await;
    let is_read = async |path: &str, named: bool| {
        let mut request = Request::post(format!("/{}{path}", provider.url()));
        if named {
            request = request.header("x-pleat-adapter", "sly");
        }
        let response = pleat
            .send(request.body(r#"{"refresh_token":"x"}"#).unwrap())
            .await;
        response.headers().contains_key("x-pleat-adapter")
    };
    assert!(is_read("/v1/listen", false).await && is_read("/v1/count-tokens", true).await);
    for path in ["/v1/oauth/token", "/%74oken", "/oauth2/v2/open"] {
        assert!(
            !is_read(path, false).await && !is_read(path, true).await,
            "{path}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_is_fetched_and_its_digest_pinned() {
    let (mut pleat, component) = (Pleat::start().await, Component::hostile("name=acme"));
    let bytes = component.0.clone();
    let address = raw::serve(move |mut stream| {
        let bytes = bytes.clone();
        async move {
            let (status, body) = match raw::head(&mut stream).await.split(' ').nth(1).unwrap() {
                "/latest" => ("302 Found\r\nlocation: /v1/acme.wasm", &[][..]),
                "/v1/acme.wasm" => ("200 OK", &bytes[..]),
                _ => ("404 Not Found", &[][..]),
            };
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            );
            stream
                .write_all(&[head.as_bytes(), body].concat())
                .await
                .unwrap();
        }
    });
    let (url, digest) = (format!("http://{}", address.await), component.digest());
    let fetch = |path: &str, flags: &[&str]| {
        adapter(
            &pleat.launch,
            &[&["install", &format!("{url}{path}")], flags].concat(),
        )
    };
    fetch("/latest", &[]).fails_with("needs --sha256");
    fetch("/latest", &["--sha256", "abc"]).fails_with("64 hexadecimal digits");
    fetch("/latest", &["--sha256", &"0".repeat(64)])
        .fails_with(&format!("its SHA-256 is {digest}"));
    fetch("/gone", &["--sha256", &digest]).fails_with("404");
    assert!(!pleat.adapter_file("acme").exists());

    fetch("/latest", &["--sha256", &digest.to_uppercase()]).succeeds();
    assert_eq!(pleat.adapter("acme").await["digest"], digest);
    let other = Component::hostile("name=acme;version=2");
    pleat.rejects("acme", &other, "pinned").await;
    pleat.restart().await;
    assert_eq!(pleat.adapter("acme").await["digest"], digest);
    install(&pleat.launch, &other, &["--replace"]).succeeds();
    assert_eq!(pleat.adapter("acme").await["digest"], other.digest());
}

#[test]
fn a_component_that_does_not_fit_is_told_what_to_do() {
    let (launch, hostile) = (Pleat::launch(), Component::built("hostile"));
    let other_version = ["pleat:adapter/adapter@0.1.0", "pleat:adapter/adapter@0.9.0"];
    for (component, advice) in [
        (Component(b"\0asm\x01\0\0\0".to_vec()), "wasm32-wasip2"),
        (
            hostile.clone().patched(other_version[0], other_version[1]),
            "build it again",
        ),
        (
            hostile
                .clone()
                .patched("stale-reasoning", "fresh-reasoning"),
            "build it again",
        ),
        (
            hostile.patched("wasi:cli/environment", "wasi:http/outgoing-h"),
            "--disable http",
        ),
    ] {
        install(&launch, &component, &[]).fails_with(advice);
    }
}

#[test]
fn a_reader_that_leaves_early_causes_no_panic() {
    for arguments in [
        &["inspect", "anthropic"][..],
        &["list"],
        &["list", "--json"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let launch = Pleat::launch();
        let mut command = launch.command();
        command
            .args(["--listen", "127.0.0.1:0", "adapter"])
            .args(arguments);
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
