//! One tenant takes all that it can, and another is still served.

use pleat_sim::{At, Failure, Gate, Protocol, Provider, Reply};
use tokio::io::AsyncWriteExt as _;
use tokio::net::TcpStream;

use super::{MEGABYTE, assert_refused, client, limited, post_head};
use crate::harness::{Pleat, eventually, raw};

const ADA: &str = "token-of-ada-0123456789";
const BOB: &str = "token-of-bob-0123456789";

async fn team(limits: &str) -> (Pleat, Provider) {
    limited(&format!(
        "{limits}\n[access.tokens]\nada = '{ADA}'\nbob = '{BOB}'"
    ))
    .await
}

async fn ask(pleat: &Pleat, token: &str, bytes: usize) -> Result<(), Failure> {
    let provider = Provider::start(|_| Reply::say("Hello."));
    let client = client(pleat, &provider, Protocol::Chat).header("x-pleat-token", token);
    let body = client.body().to_string() + &" ".repeat(bytes);
    client.post(&client.path(), body).await.map(drop)
}

/// Ada announces a body, and pleat has begun to read it.
async fn upload(pleat: &Pleat, upstream: &str, announced: usize) -> TcpStream {
    let headers = format!("expect: 100-continue\r\nx-pleat-token: {ADA}\r\nhost:");
    let mut stream = pleat
        .write(&post_head(upstream, announced).replace("host:", &headers))
        .await;
    assert!(raw::head(&mut stream).await.starts_with("HTTP/1.1 100"));
    stream
}

async fn assert_too_busy(pleat: &Pleat, bytes: usize, limit: &str) {
    let refusal = ask(pleat, ADA, bytes).await.unwrap_err();
    assert_refused(Protocol::Chat, refusal, 503, limit);
}

#[tokio::test]
async fn announced_bytes_count_for_nothing() {
    let (pleat, provider) = team("").await;
    let mut uploads = Vec::new();
    for _ in 0..40 {
        let stream = uploads.push_mut(upload(&pleat, &provider.url(), 128 * MEGABYTE).await);
        stream.write_all(b"{").await.unwrap();
    }
    for token in [ADA, BOB] {
        ask(&pleat, token, MEGABYTE).await.unwrap();
    }
}

#[tokio::test]
async fn bytes_that_have_come_count_toward_a_share_or_for_one_tenant_the_whole() {
    let alone = format!("all_bodies_mb = 8\n[access.tokens]\nada = '{ADA}'");
    for ((pleat, provider), is_shared) in [
        (team("all_bodies_mb = 8").await, true),
        (limited(&alone).await, false),
    ] {
        let (held, limit) = match is_shared {
            true => (3 * MEGABYTE, "your share of limits.all_bodies_mb"),
            false => (7 * MEGABYTE, "reached limits.all_bodies_mb"),
        };
        let gate = Gate::new();
        provider.play([Reply::say("Hello.").hold(At::Ending, &gate)]);
        let body = client(&pleat, &provider, Protocol::Chat).body().to_string() + &" ".repeat(held);
        let mut hog = upload(&pleat, &provider.url(), body.len()).await;
        hog.write_all(body.as_bytes()).await.unwrap();
        raw::head(&mut hog).await;
        assert_too_busy(&pleat, 2 * MEGABYTE, limit).await;
        if is_shared {
            ask(&pleat, BOB, 2 * MEGABYTE).await.unwrap();
        }
        drop(hog);
        let again = async || ask(&pleat, ADA, 3 * MEGABYTE).await.ok();
        eventually("the bytes to come back", again).await;
    }
}

#[tokio::test]
async fn streams_that_nobody_reads_use_up_only_their_tenants_requests() {
    let (pleat, provider) = team("concurrent_requests = 8").await;
    let gate = Gate::new();
    provider.play(vec![Reply::say("Hello.").hold(At::Ending, &gate); 4]);
    let mut clients =
        vec![client(&pleat, &provider, Protocol::Chat).header("x-pleat-token", ADA); 4];
    let mut streams = Vec::new();
    for client in &mut clients {
        streams.push(client.start().await.unwrap());
    }
    assert_too_busy(&pleat, 0, "your share of limits.concurrent_requests").await;
    ask(&pleat, BOB, 0).await.unwrap();
}

#[tokio::test]
async fn a_response_that_nobody_reads_counts_until_it_is_read() {
    // Far more than the sockets' buffers hold.
    const BYTES: usize = 24 * MEGABYTE;
    let (pleat, provider) = team("all_bodies_mb = 40").await;
    provider.play([Reply::say("word ".repeat(BYTES / 5))]);
    let body = client(&pleat, &provider, Protocol::Chat)
        .streaming(false)
        .body()
        .to_string();
    let mut reader = upload(&pleat, &provider.url(), body.len()).await;
    reader.write_all(body.as_bytes()).await.unwrap();
    assert!(raw::head(&mut reader).await.starts_with("HTTP/1.1 200"));

    assert_too_busy(&pleat, 0, "your share of limits.all_bodies_mb").await;
    ask(&pleat, BOB, MEGABYTE).await.unwrap();
    tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
    eventually("the bytes to come back", async || {
        ask(&pleat, ADA, 0).await.ok()
    })
    .await;
}
