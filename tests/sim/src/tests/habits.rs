//! Each habit of the client shows in what the model sees, and breaks no rule.

use super::*;

/// The prompts of a conversation of three requests.
async fn prompts(
    protocol: Protocol,
    model: fn(&Prompt) -> Reply,
    vary: impl Fn(Client) -> Client,
) -> Vec<std::sync::Arc<Prompt>> {
    let provider = Provider::with(Options::new().signatures(Signatures::Unbound), model);
    worked(vary(Client::new(protocol, provider.url())), 3).await;
    provider.prompts()
}

#[tokio::test]
async fn system_entries_follow_the_opening_and_the_results() {
    let vary = |client: Client| {
        client
            .cache_markers()
            .habit(Habit::OpeningSystemEntry)
            .habit(Habit::SystemEntryAfterResults)
    };
    let prompts = prompts(Protocol::Anthropic, worker, vary).await;
    assert_eq!(prompts[2].texts(Role::System).len(), 3);
    assert_eq!(prompts[2].effort.as_deref(), Some("high"));
    assert!(prompts[2].extends(&prompts[1]));
}

#[tokio::test]
async fn markers_ids_and_time_stamps_are_the_clients_own_business() {
    let model = |_: &Prompt| {
        Reply::say("[pleat] folded\nKept.")
            .call("bash", "{}")
            .call("read", "{}")
    };
    let marker_alone = |_: &Prompt| Reply::say("[pleat] folded\n\n").call("bash", "{}");
    for protocol in Protocol::ALL {
        let strips = |client: Client| client.habit(Habit::StripsMarkers);
        assert_eq!(
            prompts(protocol, model, strips).await[1].texts(Role::Assistant),
            ["Kept."]
        );
        assert!(!prompts(protocol, marker_alone, strips).await[1].contains("[pleat]"));

        let numbered = prompts(protocol, model, |client| client.habit(Habit::OwnCallIds)).await;
        let ids: Vec<_> = numbered[2]
            .results()
            .iter()
            .map(|result| &result.id)
            .collect();
        assert_eq!(ids, ["call_1", "call_2", "call_3", "call_4"]);

        let stamped = prompts(protocol, model, |client| client.habit(Habit::TimeStamp)).await;
        assert_ne!(stamped[1].messages[0], stamped[2].messages[0]);
    }
}

#[tokio::test]
async fn references_resolve_to_stored_items_and_to_nothing_else() {
    for (habit, references) in [(Habit::ItemReferences, 4), (Habit::CallReferences, 8)] {
        let last = &prompts(Protocol::Responses, worker, |client| client.habit(habit)).await[2];
        assert_eq!(
            last.json().to_string().matches("item_reference").count(),
            references
        );
        assert_eq!((last.occurrences("Looking at"), last.calls().len()), (2, 4));
    }
    let provider = Provider::start(worker);
    let unstored = worked(Client::new(Protocol::Responses, provider.url()), 1).await;
    let failure = unstored
        .habit(Habit::ItemReferences)
        .send()
        .await
        .unwrap_err();
    assert_eq!(failure.status(), Some(404));
}

#[test]
fn vertex_is_known_by_its_path() {
    let mut client = offline(Protocol::Gemini);
    client
        .user("Go.")
        .assistant("", &[Call::new("bash", "{}")])
        .results(["ok"]);
    client.history[2]["parts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"text": "Note."}));
    assert_eq!(broken_rule(&client), None);
    assert_eq!(broken_rule(&client.vertex()), Some(Rule::Order));
}

#[test]
fn the_last_effort_in_the_history_is_in_force() {
    for protocol in [Protocol::Anthropic, Protocol::Responses] {
        let mut client = offline(protocol).thinking();
        client
            .set_effort("low")
            .user("Go.")
            .instruct("Be brief.")
            .assistant("Gone.", &[]);
        assert_eq!(
            prompt(client.set_effort("high").user("Again."))
                .effort
                .as_deref(),
            Some("high")
        );
    }
}
