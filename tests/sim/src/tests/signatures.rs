//! Returned reasoning: Anthropic's binding, and the pairing of Responses items.

use super::*;

/// Removes the thinking of the given rounds.
fn without(client: &Client, rounds: &[usize]) -> Client {
    let mut client = client.clone();
    for round in rounds {
        client.history[1 + 2 * round]["content"]
            .as_array_mut()
            .unwrap()
            .remove(0);
    }
    client
}

#[tokio::test]
async fn thinking_is_bound_to_its_prefix() {
    let provider = Provider::start(worker);
    let client = worked(
        Client::new(Protocol::Anthropic, provider.url()).thinking(),
        3,
    )
    .await;
    let mut edited = client.clone();
    edited.history[2]["content"][0]["content"] = "edited".into();
    for changed in [
        client.clone().system("Other."),
        client.clone().tools(&["bash"]),
        edited.clone(),
    ] {
        assert!(
            check(&changed, &Options::new())
                .unwrap_err()
                .message
                .contains("bound to a different conversation")
        );
        assert!(check(&changed, &Options::new().signatures(Signatures::Unbound)).is_ok());
    }
    assert_eq!(
        broken_rule(&without(&edited, &[1, 2])),
        None,
        "thinking before an edit stays valid"
    );

    let mut restyled = client
        .clone()
        .cache_markers()
        .field("tool_choice", json!({"type": "none"}));
    restyled
        .history
        .iter_mut()
        .for_each(|message| message.sort_all_objects());
    restyled.history[2]["content"][0]["content"] =
        json!([{"type": "text", "text": "output of bash in round 0"}]);
    assert_eq!(broken_rule(&restyled), None);

    let mut forged = client.clone();
    forged.history[1]["content"][0]["thinking"] = "Another plan.".into();
    assert_eq!(broken_rule(&forged), Some(Rule::Signature));
    assert!(check(&forged, &Options::new().signatures(Signatures::Off)).is_ok());
}

#[tokio::test]
async fn thinking_forms_an_unbroken_run_and_stays_removed() {
    let provider = Provider::start(worker);
    let client = worked(
        Client::new(Protocol::Anthropic, provider.url()).thinking(),
        3,
    )
    .await;
    assert_eq!(broken_rule(&without(&client, &[1])), Some(Rule::Binding));
    for rounds in [&[0][..], &[2], &[0, 2], &[0, 1, 2]] {
        let mut thinned = without(&client, rounds);
        thinned.send().await.unwrap();
        assert_eq!(broken_rule(thinned.results(["one", "two"])), None);
        thinned.history[..7].clone_from_slice(&client.history);
        assert_eq!(
            broken_rule(&thinned),
            Some(Rule::Binding),
            "{rounds:?} came back"
        );
    }
}

#[tokio::test]
async fn reasoning_and_its_following_item_need_each_other() {
    let provider = Provider::start(worker);
    let client = worked(Client::new(Protocol::Responses, provider.url()), 1).await;
    for removed in [1..2, 2..3, 2..7] {
        let mut client = client.clone();
        client.history.drain(removed);
        assert_eq!(broken_rule(&client), Some(Rule::Reasoning));
    }
    assert_eq!(broken_rule(&client), None);
    assert_eq!(
        check(&client, &Options::new().account("other"))
            .unwrap_err()
            .rule,
        Rule::Signature
    );
}

#[tokio::test]
async fn headers_decide_on_drop_block_and_sampling() {
    let provider = Provider::start(worker);
    let client = worked(Client::new(Protocol::Anthropic, provider.url()), 1).await;
    let lenient =
        json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let mut client = client
        .system("Other.")
        .field("thinking", lenient)
        .field("temperature", 1);
    client.send().await.unwrap_err();
    let mut client = client.header("anthropic-beta", "thinking-binding-controls-2026-08-01");
    client
        .clone()
        .header("anthropic-version", "2026-10-21")
        .send()
        .await
        .unwrap_err();
    client.send().await.unwrap();
    let rejections = provider.rejections();
    assert!(
        rejections[0].message.contains("block_binding")
            && rejections[1].message.contains("temperature")
    );
}
