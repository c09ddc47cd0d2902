//! What pleat does not mean to edit reaches the other side as it was sent.

use http_body_util::BodyExt as _;
use pleat_sim::{Client, Protocol, Reply, Role};
use serde_json::{Value, json};

use super::insertions::without_insertions;
use super::odd_replies::asking_for_json;
use super::status;
use crate::harness::{Pleat, Rig};

const ODD: &str = r#""zz" : [ 123456789012345678901234567890, 1.0E+2, "\u00e9\/" ],	"aa":null"#;

#[tokio::test]
async fn unknown_fields_numbers_key_order_white_space_and_cache_markers_survive() {
    let pleat = Pleat::start().await;
    for mut rig in Rig::each_form(&pleat) {
        rig.work(3).await;
        let mut body = rig.client.body();
        let is_wrapped = body["request"].is_object();
        let inner = body
            .pointer_mut(if is_wrapped { "/request" } else { "" })
            .unwrap();
        inner["odd"] = "ODD".into();
        let history = ["messages", "input", "contents"]
            .into_iter()
            .find(|key| inner[key].is_array());
        for entry in inner[history.unwrap()].as_array_mut().unwrap() {
            entry["odd"] = "ODD".into();
        }
        let sent = format!(" {body:#}\n").replace(r#""odd": "ODD""#, ODD);
        rig.provider.play([status(), Rig::next_step()]);
        let response = rig
            .client
            .post(&rig.client.path(), sent.clone())
            .await
            .unwrap();
        response.into_body().collect().await.unwrap();

        let prompts = rig.provider.prompts();
        assert_eq!(without_insertions(&prompts[3].body), sent);
        let hidden = String::from_utf8_lossy(&prompts[4].body);
        assert_eq!(hidden.matches(ODD).count(), sent.matches(ODD).count());
        // pleat adds one of its own after the hidden round, if the client uses any.
        let markers = sent.matches("cache_control").count();
        assert_eq!(
            hidden.matches("cache_control").count(),
            markers + usize::from(markers > 0)
        );
        assert_eq!(prompts[4].max_output, prompts[3].max_output);
    }
}

#[tokio::test]
async fn a_plain_reply_reaches_the_client_byte_for_byte() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        let mut direct = rig.client.clone();
        direct.base_url = rig.provider.url();
        let raw = direct.send().await.unwrap().raw;
        let gap = if mode.1 { r#"data: {"# } else { "{" };
        let sent = String::from_utf8_lossy(&raw).replacen(gap, &format!("{gap} {ODD},"), 1);
        rig.provider
            .play([Reply::http(200, &sent).header("x-request-id", "req_7")]);
        let turn = rig.client.send().await.unwrap();
        assert_eq!(String::from_utf8_lossy(&turn.raw), sent);
        assert_eq!(turn.header("x-request-id"), Some("req_7"));
    }
}

#[tokio::test]
async fn so_does_one_in_an_unusual_form() {
    let pleat = Pleat::start().await;
    let data = |chunk: Value| format!("data: {chunk}\r\n\r\n");
    let signed = json!({"candidates": [{"content": {"role": "model", "parts": [{"text": "{}", "thoughtSignature": "c2ln"}]}, "finishReason": "STOP"}]});
    let refusal = |key: &str| json!({"id": "c", "choices": [{"index": 0, key: {"content": null, "refusal": "No."}, "finish_reason": "stop"}]});
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": "bash", "input": {}});
    let filled = super::events(&[
        json!({"type": "message_start", "message": {"id": "m", "content": [call], "stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ]);
    for (mode, sent) in [
        ((Protocol::Gemini, false), format!("\n{signed:#}\n")),
        ((Protocol::Gemini, true), data(signed)),
        ((Protocol::Chat, false), refusal("message").to_string()),
        (
            (Protocol::Chat, true),
            ": wait\n\n".to_owned() + &data(refusal("delta")),
        ),
        ((Protocol::Anthropic, true), filled),
    ] {
        let rig = Rig::new(&pleat, mode);
        for client in [rig.client.clone(), asking_for_json(rig.client.clone())] {
            rig.provider.play([Reply::http(200, &sent)]);
            let (path, body) = (client.path(), client.body().to_string());
            let response = client.post(&path, body).await.unwrap();
            assert_eq!(
                response.into_body().collect().await.unwrap().to_bytes(),
                sent
            );
            assert!(rig.provider.last_prompt().declares("compress"));
        }
    }
}

#[tokio::test]
async fn a_client_tool_of_the_same_name_stays_the_clients() {
    let pleat = Pleat::start().await;
    for rig in Rig::each_form(&pleat) {
        let mut rig = rig.client(|client| client.tools(&["bash", "compress"]));
        let own = Reply::new().call("pleat_acp_status", "{}");
        let turn = rig
            .play([own, Reply::new().call("compress", json!({"path": "a"}))])
            .await;
        assert_eq!(
            (turn.call_names(), turn.markers().len()),
            (vec!["compress"], 1)
        );
        let prompt = rig.provider.last_prompt();
        assert!(prompt.declares("pleat_compress") && !prompt.declares("acp_status"));
        assert!(prompt.system_text().contains("pleat_compress"));
        rig.work(1).await;
        rig.provider.assert_no_rejections();
    }
}

#[tokio::test]
async fn codex_keeps_its_tools_item_first_and_gets_no_instructions() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true)).client(Client::codex);
    let turn = rig
        .play([status(), Reply::new().custom_call("exec", "text(1)")])
        .await;
    assert!(turn.calls[0].custom);
    rig.work(1).await;
    for prompt in rig.provider.prompts() {
        let body = prompt.json();
        assert_eq!(body["input"][0]["type"], "additional_tools");
        assert!(body["input"][1]["role"] == "developer" && prompt.system[0].contains("compress"));
        assert!(body.get("instructions").is_none() && body.get("tools").is_none());
    }
    rig.provider.assert_no_rejections();
}

#[tokio::test]
async fn a_summary_is_never_the_users_or_the_assistants_text() {
    let pleat = Pleat::start().await;
    for mode in Protocol::modes() {
        let mut rig = Rig::new(&pleat, mode);
        rig.work(14).await;
        rig.fold("m00002", "m00004", "Early work.").await;
        let prompt = rig.provider.last_prompt();
        assert!(prompt.declares("acp_context_recap") && prompt.recaps().len() == 1);
        let texts = [prompt.texts(Role::User), prompt.texts(Role::Assistant)].concat();
        assert!(texts.iter().all(|text| !text.contains("Early work.")));
    }
}

#[tokio::test]
async fn a_clients_compaction_gets_the_live_view_and_no_item_that_pleat_named() {
    let pleat = Pleat::start().await;
    let mut rig = Rig::new(&pleat, (Protocol::Responses, true));
    rig.work(14).await;
    rig.fold("m00002", "m00004", "Early work.").await;
    let body = rig.client.body().to_string();
    assert!(body.contains("msg_pleat"));
    rig.client
        .post("/v1/responses/compact", body)
        .await
        .unwrap();
    let sent = String::from_utf8_lossy(&rig.provider.echoes()[0].body).into_owned();
    assert!(sent.contains("Early work."));
    for absent in [
        "output-1-begins",
        "msg_pleat",
        "[pleat]",
        "<acp",
        "search_context",
    ] {
        assert!(!sent.contains(absent), "{absent}");
    }
}
