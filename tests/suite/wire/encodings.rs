//! Compressed bodies, in both directions.

use std::convert::Infallible;

use async_compression::tokio::bufread::{BrotliEncoder, GzipEncoder, ZlibEncoder, ZstdEncoder};
use bytes::Bytes;
use http_body_util::{BodyExt as _, Full};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::TokioIo;
use pleat_sim::{Failure, Protocol, Provider, Reply, parse_response};
use tokio::io::AsyncReadExt as _;
use tokio::net::TcpListener;

use super::status;
use crate::harness::{Pleat, Rig};

const ENCODINGS: [&str; 4] = ["gzip", "deflate", "br", "zstd"];

async fn encode(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match encoding {
        "gzip" => GzipEncoder::new(bytes).read_to_end(&mut out).await,
        "deflate" => ZlibEncoder::new(bytes).read_to_end(&mut out).await,
        "br" => {
            BrotliEncoder::with_quality(bytes, async_compression::Level::Fastest)
                .read_to_end(&mut out)
                .await
        }
        _ => ZstdEncoder::new(bytes).read_to_end(&mut out).await,
    }
    .unwrap();
    out
}

/// Serves `provider` with every response compressed, asked or not, and returns its URL.
async fn compressing(provider: &Provider, encoding: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let provider = provider.service();
    let service = service_fn(move |request| {
        let response = provider.call(request);
        async move {
            let (mut head, body) = response.await.unwrap().into_parts();
            let body = encode(encoding, &body.collect().await.unwrap().to_bytes()).await;
            head.headers.remove(CONTENT_LENGTH);
            head.headers
                .insert(CONTENT_ENCODING, HeaderValue::from_static(encoding));
            Ok::<_, Infallible>(hyper::Response::from_parts(
                head,
                Full::new(Bytes::from(body)),
            ))
        }
    });
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            let server = hyper::server::conn::http1::Builder::new();
            tokio::spawn(server.serve_connection(TokioIo::new(connection), service.clone()));
        }
    });
    url
}

#[tokio::test]
async fn a_compressed_request_is_managed_like_any_other() {
    let pleat = Pleat::launch().with_all_markers().start().await;
    for (encoding, mode) in ENCODINGS
        .into_iter()
        .flat_map(|name| Protocol::modes().map(move |mode| (name, mode)))
    {
        let rig =
            Rig::new(&pleat, mode).client(|client| client.header("content-encoding", encoding));
        rig.provider.play([status(), Reply::say("Read it.")]);
        let body = encode(encoding, rig.client.body().to_string().as_bytes()).await;
        let response = rig.client.post(&rig.client.path(), body).await.unwrap();
        let body = response.into_body().collect().await.unwrap().to_bytes();
        let turn = parse_response(mode.0, rig.client.framing(), &body).unwrap();
        assert_eq!((&*turn.prose(), turn.markers().len()), ("Read it.", 1));
        assert_eq!(rig.provider.last_prompt().header("content-encoding"), None);
    }
}

#[tokio::test]
async fn a_request_in_a_broken_encoding_is_refused_and_one_in_an_unknown_is_relayed() {
    let pleat = Pleat::start().await;
    let rig = Rig::new(&pleat, (Protocol::Chat, true));
    for (encoding, relayed) in [("gzip", 0), ("lzma", 1)] {
        let client = rig.client.clone().header("content-encoding", encoding);
        let failure = client.post(&client.path(), "neither").await.unwrap_err();
        assert_eq!(
            (failure.status(), rig.provider.requests()),
            (Some(400), relayed)
        );
    }
    assert_eq!(
        rig.provider.last_prompt().header("content-encoding"),
        Some("lzma")
    );
}

#[tokio::test]
async fn a_compressed_response_is_read_and_a_compressed_error_is_passed_on() {
    let pleat = Pleat::start().await;
    for (encoding, mode) in ENCODINGS
        .into_iter()
        .flat_map(|name| Protocol::modes().map(move |mode| (name, mode)))
    {
        let mut rig = Rig::new(&pleat, mode);
        rig.client.base_url = pleat.to(&compressing(&rig.provider, encoding).await);
        let turn = rig.play([status(), Rig::next_step()]).await;
        assert_eq!(
            (turn.markers().len(), turn.header("content-encoding")),
            (1, None)
        );

        rig.provider.play([Reply::error(429)]);
        let Err(Failure::Http {
            status, headers, ..
        }) = rig.client.send().await
        else {
            panic!("no error");
        };
        assert!(status == 429 && headers[CONTENT_ENCODING] == encoding);
    }
}
