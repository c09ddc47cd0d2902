//! A client that shuts its writing side, and one that leaves.

use pleat_sim::{At, Gate, Protocol, Reply};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpListener;

use super::{client, limited, post_head};
use crate::harness::raw;

#[tokio::test]
async fn a_client_that_has_finished_writing_gets_its_response() {
    let (pleat, provider) = limited("").await;
    for (is_streamed, header) in [(true, ""), (false, ""), (true, "x-pleat-bypass: 1\r\n")] {
        let gate = Gate::new();
        provider.play([Reply::say("Hello.").deltas_of(100).hold(At::Headers, &gate)]);
        let client = client(&pleat, &provider, Protocol::Chat).streaming(is_streamed);
        let body = client.body().to_string();
        let head =
            post_head(&provider.url(), body.len()).replace("host:", &format!("{header}host:"));
        let mut stream = pleat.write(&(head + &body)).await;
        stream.shutdown().await.unwrap();
        stream.readable().await.unwrap();
        gate.release();
        let response = raw::rest(stream).await;
        assert!(response.starts_with("HTTP/1.1 200 OK\r\n"), "{response}");
        assert!(response.contains("Hello."), "{response}");
        assert_eq!(response.contains("data: [DONE]"), is_streamed);
    }
    for version in ["HTTP/1.0", "HTTP/1.1"] {
        let request = format!("GET /_pleat/api/conversations {version}\r\nhost: localhost\r\n\r\n");
        let mut stream = pleat.write(&request).await;
        stream.shutdown().await.unwrap();
        assert!(
            raw::rest(stream)
                .await
                .starts_with(&format!("{version} 200 OK\r\n"))
        );
    }
}

#[tokio::test]
async fn a_client_that_leaves_before_any_response_ends_its_upstream_request() {
    let (pleat, provider) = limited("").await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let body = client(&pleat, &provider, Protocol::Chat)
        .streaming(false)
        .body()
        .to_string();
    for first_shuts_one_side in [false, true] {
        let mut stream = pleat.write(&(post_head(&url, body.len()) + &body)).await;
        let (mut upstream, _) = silent.accept().await.unwrap();
        raw::head(&mut upstream).await;
        if first_shuts_one_side {
            stream.shutdown().await.unwrap();
            stream.read_u8().await.unwrap();
        }
        drop(stream);
        raw::rest(upstream).await;
    }
}
