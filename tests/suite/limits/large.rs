//! Bodies near the limit, and a folded conversation that grows past it.

use pleat_sim::{Protocol, Provider, Reply};
use serde_json::json;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};

use super::{MEGABYTE, assert_refused, limited, post_head};
use crate::harness::{Pleat, Rig, raw};

/// The simulator would take far longer over such a body than pleat does.
async fn upstream_that_takes_anything() -> String {
    let answer = json!({"id": "1", "object": "chat.completion", "choices": [
        {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hello."}}]});
    let answer = answer.to_string();
    let response = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{answer}",
        answer.len()
    );
    let address = raw::serve(move |mut stream| {
        let response = response.clone();
        async move {
            let head = raw::head(&mut stream).await;
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut body = (&mut stream).take(length.unwrap().parse().unwrap());
            tokio::io::copy(&mut body, &mut tokio::io::sink())
                .await
                .unwrap();
            stream.write_all(response.as_bytes()).await.unwrap();
        }
    });
    format!("http://{}", address.await)
}

async fn assert_managed(messages: String) {
    let (pleat, upstream) = (Pleat::start().await, upstream_that_takes_anything().await);
    let tools = json!([{"type": "function", "function": {"name": "bash", "parameters": {}}}]);
    let body = format!(r#"{{"model":"m","tools":{tools},"messages":[{messages}]}}"#);
    assert!((100 * MEGABYTE..128 * MEGABYTE).contains(&body.len()));
    let head = post_head(&upstream, body.len()).replace("host:", "connection: close\r\nhost:");
    let mut response = String::new();
    let mut stream = pleat.write(&(head + &body)).await;
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.contains("Hello."), "{response}");
    pleat.wait_for_log("rounds: 1").await;
}

#[tokio::test]
async fn one_result_of_103_mib_is_taken() {
    let call =
        json!({"id": "c", "type": "function", "function": {"name": "bash", "arguments": "{}"}});
    let output = r"a line of output\n".repeat(103 * MEGABYTE / 18);
    assert_managed(format!(
        r#"{{"role":"user","content":"Hi."}},{{"role":"assistant","tool_calls":[{call}]}},{{"role":"tool","tool_call_id":"c","content":"{output}"}}"#
    ))
    .await;
}

#[tokio::test]
async fn two_hundred_thousand_messages_in_126_mib_are_taken() {
    let words = "word ".repeat(124);
    let message = |number: usize| {
        let role = ["user", "assistant"][number % 2];
        format!(r#"{{"role":"{role}","content":"{number} {words}"}}"#)
    };
    assert_managed((0..200_001).map(message).collect::<Vec<_>>().join(",")).await;
}

#[tokio::test]
async fn a_folded_conversation_grows_past_the_limit_and_a_new_one_may_not_begin_there() {
    let (mut pleat, _) = limited("body_mb = 1").await;
    let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
    rig.work(16).await;
    rig.fold("m00002", "m00006", "Five checks passed.").await;
    let (path, padding) = (rig.client.path(), " ".repeat(2 * MEGABYTE));
    let body = rig.client.body().to_string() + &padding;
    for _ in 0..2 {
        rig.provider.play([Rig::next_step()]);
        rig.client.post(&path, body.clone()).await.unwrap();
        assert!(rig.provider.last_prompt().contains("Five checks passed."));
        pleat.restart().await;
        rig.reconnect(&pleat);
    }
    let refusal = rig
        .client
        .post(&path, body.clone() + &padding)
        .await
        .unwrap_err();
    assert_refused(
        Protocol::Anthropic,
        refusal,
        413,
        "compact the conversation",
    );

    let stranger = Provider::start(|_| Reply::say("Hello."));
    rig.client.base_url = pleat.to(&stranger.url());
    let refusal = rig.client.post(&path, body).await.unwrap_err();
    assert_refused(Protocol::Anthropic, refusal, 413, "limits.body_mb");
}
