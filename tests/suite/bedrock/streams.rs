//! The binary stream: exact where pleat has no work, and a failure looks like one.

use pleat_sim::{At, Cloud, Failure, Gate, Options, Reply, Wording};
use tokio::io::AsyncWriteExt as _;

use super::{forms, rig};
use crate::harness::{Pleat, Rig, raw};

fn status() -> Reply {
    Reply::say("Looking.").call("acp_status", "{}")
}

#[tokio::test]
async fn a_reply_without_work_for_pleat_arrives_byte_for_byte() {
    let pleat = Pleat::start().await;
    for form in forms() {
        let mut rig = rig(&pleat, form, Options::new());
        rig.provider.play([Rig::next_step().text("a <b> é 折")]);
        let mut direct = rig.client.clone();
        direct.base_url = rig.provider.url();
        let original = direct.send().await.unwrap();
        let kind = original.header("content-type").unwrap();
        let head = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n",
            original.raw.len()
        );
        let response = [head.as_bytes(), &original.raw].concat();
        let replayer = raw::serve(move |mut stream| {
            let response = response.clone();
            async move {
                stream.set_nodelay(true).unwrap();
                raw::head(&mut stream).await;
                for piece in response.chunks(37) {
                    stream.write_all(piece).await.unwrap();
                }
                raw::rest(stream).await
            }
        });
        rig.client.base_url = pleat.to(&format!("http://{}", replayer.await));
        let relayed = rig.client.send().await.unwrap();
        assert!(relayed.header("x-pleat-adapter").is_some());
        assert_eq!(relayed.raw, original.raw);
    }
}

#[tokio::test]
async fn text_and_calls_stream_before_the_reply_ends() {
    let pleat = Pleat::start().await;
    for cloud in Cloud::BEDROCK {
        let (mut rig, gate) = (rig(&pleat, (cloud, true), Options::new()), Gate::new());
        rig.provider
            .play([Rig::next_step().hold(At::Ending, &gate)]);
        let mut incoming = rig.client.start().await.unwrap();
        assert!(incoming.until_text("Checking.").await);
        // A word of the call: Converse's, or that of Messages in base64 at each alignment.
        let has_call = |seen: &[u8]| {
            let seen = String::from_utf8_lossy(seen);
            ([
                "toolUse",
                "cGFydGlhbF9qc29u",
                "YXJ0aWFsX2pz",
                "cnRpYWxfanNv",
            ]
            .iter())
            .any(|name| seen.contains(name))
        };
        while !has_call(incoming.raw()) {
            incoming.next_bytes().await.unwrap();
        }
        gate.release();
        assert_eq!(incoming.finish().await.unwrap().call_names(), ["bash"]);
    }
}

#[tokio::test]
async fn a_stream_that_fails_ends_in_an_exception() {
    let pleat = Pleat::start().await;
    for cloud in Cloud::BEDROCK {
        let words = || Reply::say("So far so good, and more to come.");
        for (replies, kind, message) in [
            (
                vec![words().error_event(At::FirstText, "Try later.")],
                "serviceUnavailableException",
                "Try later.",
            ),
            (
                vec![words().cut(At::Ending)],
                "internalServerException",
                "ended before it was complete",
            ),
            (
                vec![words().drop_connection(At::FirstText)],
                "internalServerException",
                "broke off",
            ),
            (
                vec![status(), Reply::http(403, r#"{"message":"No access."}"#)],
                "validationException",
                "No access.",
            ),
        ] {
            let mut rig = rig(&pleat, (cloud, true), Options::new());
            rig.provider.play(replies);
            let failure = rig.client.send().await.unwrap_err();
            let Failure::ErrorEvent { error, .. } = &failure else {
                panic!("{failure}")
            };
            assert_eq!(error["type"], kind);
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}

#[tokio::test]
async fn an_http_error_keeps_its_type_and_an_overflow_is_got_past() {
    let pleat = Pleat::start().await;
    for form in forms() {
        let options = Options::new().window(12_000).wording(Wording::Bedrock);
        let mut rig = rig(&pleat, form, options);
        rig.provider.set_model(|_| Reply::error(404));
        let Err(Failure::Http { headers, .. }) = rig.client.send().await else {
            panic!("no HTTP error")
        };
        assert_eq!(headers["x-amzn-errortype"], "ResourceNotFoundException");
        rig.work(30).await;
        assert!(rig.provider.refused() > 0);
    }
}

#[tokio::test]
async fn a_silent_hidden_round_is_kept_alive_with_events_that_clients_skip() {
    let launch = Pleat::launch().config("keepalive_ms = 50");
    let pleat = launch.start().await;
    for cloud in Cloud::BEDROCK {
        let (mut rig, gate) = (rig(&pleat, (cloud, true), Options::new()), Gate::new());
        rig.provider
            .play([status().hold(At::Ending, &gate), Rig::next_step()]);
        let mut incoming = rig.client.start().await.unwrap();
        while memchr::memmem::find(incoming.raw(), b"keepAlive").is_none() {
            incoming.next_bytes().await.unwrap();
        }
        gate.release();
        assert_eq!(incoming.finish().await.unwrap().call_names(), ["bash"]);
    }
}
