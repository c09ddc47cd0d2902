//! Each limit from both sides, a slow reader, and stopping.

mod half_close;
mod large;
mod shares;

use std::time::Duration;

use pleat_sim::{At, Client, Failure, Gate, Protocol, Provider, Reply};
use serde_json::Value;
use tokio::io::AsyncWriteExt as _;

use crate::harness::{Pleat, eventually, raw};

const MEGABYTE: usize = 1 << 20;

async fn limited(limits: &str) -> (Pleat, Provider) {
    let launch = Pleat::launch().config(&format!("[limits]\n{limits}"));
    (
        launch.start().await,
        Provider::start(|_| Reply::say("Hello.")),
    )
}

fn client(pleat: &Pleat, provider: &Provider, protocol: Protocol) -> Client {
    let mut client = Client::new(protocol, pleat.to(&provider.url()));
    client.user("Hi.");
    client
}

#[track_caller]
fn assert_refused(protocol: Protocol, failure: Failure, expected: u16, limit: &str) {
    let Failure::Http { status, body, .. } = failure else {
        panic!("{failure}");
    };
    let error: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(status, expected, "{body}");
    assert!(
        error["error"]["message"].as_str().unwrap().contains(limit),
        "{body}"
    );
    assert_eq!(
        error["type"] == "error",
        protocol == Protocol::Anthropic,
        "{body}"
    );
    assert_eq!(
        error["error"]["status"].is_string(),
        protocol == Protocol::Gemini,
        "{body}"
    );
}

fn post_head(upstream: &str, bytes: usize) -> String {
    format!(
        "POST /{upstream}/v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: {bytes}\r\n\r\n"
    )
}

/// A zstd frame of that many spaces.
fn spaces_in_zstd(bytes: usize) -> Vec<u8> {
    const BLOCK: u32 = 128 << 10;
    let blocks = bytes / BLOCK as usize;
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38];
    for block in 1..=blocks {
        let header = BLOCK << 3 | 0b10 | u32::from(block == blocks);
        frame.extend(&header.to_le_bytes()[..3]);
        frame.push(b' ');
    }
    frame
}

/// From now on, the process fails to allocate once it has taken another gigabyte.
fn cap_memory(pleat: &Pleat) {
    #[cfg(target_os = "linux")]
    {
        let status = std::fs::read_to_string(format!("/proc/{}/status", pleat.child.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|&word| word != "VmData:");
        let cap = (words.nth(1).unwrap().parse::<u64>().unwrap() << 10) + (1 << 30);
        rlimit::prlimit(
            pleat.child.id() as i32,
            rlimit::Resource::DATA,
            Some((cap, cap)),
            None,
        )
        .unwrap();
    }
}

#[tokio::test]
async fn oversized_bodies_are_refused_under_a_cap_on_memory() {
    let (pleat, provider) = limited("body_mb = 1").await;
    cap_memory(&pleat);
    for protocol in Protocol::ALL {
        let client = client(&pleat, &provider, protocol);
        let (path, body) = (client.path(), client.body().to_string());
        let padded = |bytes: usize| body.clone() + &" ".repeat(bytes - body.len());
        for bytes in [MEGABYTE + 1, 20 * MEGABYTE] {
            let failure = client.post(&path, padded(bytes)).await.unwrap_err();
            assert_refused(protocol, failure, 413, "limits.body_mb");
        }
        let compressed = client.clone().header("content-encoding", "zstd");
        let failure = compressed
            .post(&path, spaces_in_zstd(16_000 * MEGABYTE))
            .await;
        assert_refused(protocol, failure.unwrap_err(), 413, "limits.body_mb");
        client.post(&path, padded(MEGABYTE)).await.unwrap();
    }
    let mut announced = pleat
        .write(&post_head(&provider.url(), usize::MAX / 4))
        .await;
    assert!(raw::head(&mut announced).await.starts_with("HTTP/1.1 413"));
    assert_eq!(provider.requests(), Protocol::ALL.len());

    // No adapter reads JSON this deep, so it is for the upstream to judge.
    let deep = "[".repeat(MEGABYTE / 2) + &"]".repeat(MEGABYTE / 2);
    let client = client(&pleat, &provider, Protocol::Chat);
    client.post(&client.path(), deep.clone()).await.unwrap_err();
    assert_eq!(provider.last_prompt().body, deep);
}

#[tokio::test]
async fn a_response_past_its_limit_ends_in_an_error() {
    let (pleat, provider) = limited("response_mb = 1").await;
    for (protocol, streamed) in Protocol::modes() {
        let mut client = client(&pleat, &provider, protocol).streaming(streamed);
        let words = |bytes| Reply::say("word ".repeat(bytes / 5)).deltas_of(50_000);
        provider.play([words(MEGABYTE + 5), words(MEGABYTE / 8)]);
        let failure = client.send().await.unwrap_err().to_string();
        assert!(
            failure.contains("limits.response_mb"),
            "{protocol:?}: {failure}"
        );
        client.send().await.unwrap();
    }
}

#[tokio::test]
async fn requests_past_the_limit_are_refused_until_one_ends() {
    let (pleat, provider) = limited("concurrent_requests = 2").await;
    let gate = Gate::new();
    let held = Reply::say("Hello.").hold(At::Ending, &gate);
    provider.set_model(move |_| held.clone());
    let mut managed = client(&pleat, &provider, Protocol::Chat);
    let mut relayed = managed.clone().header("x-pleat-bypass", "1");
    let (managed, relayed) = (
        managed.start().await.unwrap(),
        relayed.start().await.unwrap(),
    );
    for protocol in Protocol::ALL {
        let failure = client(&pleat, &provider, protocol)
            .send()
            .await
            .unwrap_err();
        assert_refused(protocol, failure, 503, "limits.concurrent_requests");
    }
    assert_eq!(pleat.get("/_pleat/health").await.status(), 200);

    drop(relayed);
    let mut next = client(&pleat, &provider, Protocol::Chat);
    eventually("a free slot", async || next.start().await.ok().map(drop)).await;
    gate.release();
    managed.finish().await.unwrap();
}

#[tokio::test]
async fn a_silent_client_is_dropped_and_a_silent_upstream_is_not() {
    let (pleat, provider) = limited("header_timeout_s = 2\nbody_stall_timeout_s = 2").await;
    let gate = Gate::new();
    provider.play([Reply::say("Hello.").hold(At::Ending, &gate)]);
    let mut client = client(&pleat, &provider, Protocol::Chat);
    let thinking = client.start().await.unwrap();

    let stalled = pleat.write(&(post_head(&provider.url(), 100) + "{")).await;
    let mut silent = Vec::new();
    for beginning in ["", "PRI * HT", "GET / HTTP/1.1\r\nhost: local"] {
        silent.push(pleat.write(beginning).await);
    }
    for stream in silent {
        assert_eq!(raw::rest(stream).await, "");
    }
    let refusal = raw::rest(stalled).await;
    assert!(
        refusal.starts_with("HTTP/1.1 408") && refusal.contains("body_stall_timeout_s"),
        "{refusal}"
    );
    gate.release();
    assert_eq!(thinking.finish().await.unwrap().text, "Hello.");
}

#[tokio::test]
async fn a_slow_reader_slows_its_upstream() {
    // Far more than the sockets' buffers hold.
    const MOST: usize = 100 * MEGABYTE;
    let (pleat, provider) = limited("").await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let body = client(&pleat, &provider, Protocol::Chat).body().to_string();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut reader = pleat.write(&(post_head(&url, body.len()) + &body)).await;

    let (mut upstream, _) = listener.accept().await.unwrap();
    raw::head(&mut upstream).await;
    upstream
        .write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        .await
        .unwrap();
    assert!(raw::head(&mut reader).await.starts_with("HTTP/1.1 200"));
    let text = "word ".repeat(10_000);
    let event =
        format!("data: {{\"choices\":[{{\"index\":0,\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n");
    for sent in (0..).step_by(event.len()) {
        assert!(sent < MOST, "pleat reads on though its client does not");
        let mut write = std::pin::pin!(upstream.write_all(event.as_bytes()));
        let Ok(written) = tokio::time::timeout(Duration::from_secs(1), &mut write).await else {
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
            return write
                .await
                .expect("the stream goes on once the client reads");
        };
        written.unwrap();
    }
}

#[cfg(unix)]
#[tokio::test]
async fn on_sigterm_a_stream_may_finish_within_a_bound() {
    for (seconds, finishes) in [(600, true), (1, false)] {
        let (mut pleat, provider) = limited(&format!("shutdown_timeout_s = {seconds}")).await;
        let gate = Gate::new();
        provider.play([Reply::say("Hello.").hold(At::Ending, &gate)]);
        let _idle = pleat.write("").await;
        let mut client = client(&pleat, &provider, Protocol::Anthropic);
        let stream = client.start().await.unwrap();

        let signal = format!("kill -TERM {}", pleat.child.id());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &signal])
                .status()
                .unwrap()
                .success()
        );
        pleat.wait_for_log("stopping once").await;
        if finishes {
            gate.release();
        }
        assert_eq!(stream.finish().await.is_ok(), finishes);
        assert!(
            eventually("pleat to end", async || pleat.child.try_wait().unwrap())
                .await
                .success()
        );
    }
}
