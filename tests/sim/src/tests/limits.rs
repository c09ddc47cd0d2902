//! Objections, keys, media and usage: what a provider refuses or counts beyond a request's shape.

use super::*;

#[tokio::test]
async fn a_server_objects_in_the_given_words_and_to_nothing_else() {
    type Spoil = fn(&mut Client);
    let lengthen: Spoil = |client| _ = client.user(&"word ".repeat(2000));
    for protocol in Protocol::ALL {
        let cases: [(Objection, Spoil); _] = [
            (Objection::ForeignCalls, |client| {
                _ = client
                    .assistant("", &[Call::new("bash", "{}").with_id("made_up")])
                    .results(["ok"])
            }),
            (Objection::tools_beyond(&["bash", "read"]), |client| {
                client.tools.push("more".into())
            }),
            (Objection::BytesOver(8000), lengthen),
            (Objection::TokensOver(2000), lengthen),
        ];
        for (objection, spoil) in cases {
            let options = Options::new()
                .signatures(Signatures::Unbound)
                .refuse(objection, 422, "Nope.");
            let provider = Provider::with(options, worker);
            let mut client = worked(Client::new(protocol, provider.url()), 2).await;
            spoil(&mut client);
            let failure = client.send().await.unwrap_err();
            assert_eq!((failure.status(), provider.refused()), (Some(422), 1));
            assert!(failure.to_string().contains(r#""message":"Nope.""#));
        }
    }
}

#[tokio::test]
async fn a_server_may_take_only_what_the_client_sent() {
    let sent = Sent::new();
    let provider = Provider::with(
        Options::new().refuse(Objection::Changes(sent.clone()), 400, "<html>"),
        worker,
    );
    let stranger = Client::new(Protocol::Chat, provider.url());
    let client = worked(stranger.clone().reporting_to(&sent), 2).await;
    let changed = format!("{} ", client.body());
    let failure = stranger.post(&client.path(), changed).await.unwrap_err();
    assert_eq!(failure.to_string(), "HTTP 400: <html>");
}

#[tokio::test]
async fn an_idempotency_key_serves_one_body() {
    let provider = Provider::start(|_| Reply::say("Done."));
    let mut client = Client::new(Protocol::Chat, provider.url()).header("Idempotency-Key", "one");
    client.user("Go.").clone().send().await.unwrap();
    client.send().await.unwrap();
    client.ask("Again.").await.unwrap_err();
    assert_eq!(provider.rejections()[0].rule, Rule::Idempotency);
}

#[test]
fn documents_count_by_the_page_and_media_has_a_limit() {
    for protocol in Protocol::ALL {
        let mut client = offline(protocol);
        client
            .user_with_image("Read.")
            .assistant("", &[Call::new("read", "{}").with_id("call_a")]);
        let prompt = prompt(client.results_with_document("A report.", &pdf(3, 180_000)));
        assert_eq!((prompt.pages(), prompt.images()), (3, 1));
        assert!((1..200).contains(&(prompt.tokens() - 3 * PAGE_TOKENS - IMAGE_TOKENS)));
        assert!(check(&client, &Options::new().max_media(4)).is_ok());
        let refusal = check(&client, &Options::new().max_media(3)).unwrap_err();
        assert_eq!(
            refusal.message,
            "Too much media: 3 document pages + 1 images > 3"
        );
    }
}

#[tokio::test]
async fn usage_is_summed_over_a_server_tools_iterations() {
    for streamed in [true, false] {
        let provider =
            Provider::start(|_| Reply::new().web_search("a").web_search("b").text("Found."));
        let mut client = Client::new(Protocol::Anthropic, provider.url()).streaming(streamed);
        let turn = client.ask("Search.").await.unwrap();
        assert_eq!(turn.usage.input(), 3 * provider.last_prompt().tokens());
        assert!(String::from_utf8_lossy(&turn.raw).contains(r#""iterations":[{"#));
        client.ask("Again.").await.unwrap();
    }
}

#[tokio::test]
async fn an_oddity_passes_only_where_it_is_tolerated() {
    for (protocol, quirk, oddity) in [
        (Protocol::Chat, Quirk::NoCallIndex, Oddity::NoCallIndex),
        (Protocol::Chat, Quirk::NoDone, Oddity::NoDone),
        (
            Protocol::Chat,
            Quirk::NoFinishReason,
            Oddity::NoFinishReason,
        ),
        (
            Protocol::Chat,
            Quirk::StopDespiteCalls,
            Oddity::StopDespiteCalls,
        ),
        (
            Protocol::Responses,
            Quirk::EmptyCompletedOutput,
            Oddity::EmptyFinalOutput,
        ),
    ] {
        let provider = Provider::with(Options::new().quirk(quirk), worker);
        let mut client = Client::new(protocol, provider.url());
        client.ask("Go.").await.unwrap_err();
        let turn = client.tolerating(&[oddity]).send().await.unwrap();
        assert_eq!(
            (turn.call_names(), &turn.oddities),
            (vec!["bash", "read"], &[oddity].into())
        );
    }
}

#[tokio::test]
async fn half_a_surrogate_pair_reaches_the_wire() {
    for (protocol, streamed) in Protocol::modes() {
        for half in [r"\ud99c", LONE_SURROGATE] {
            let provider = Provider::start(move |_| {
                Reply::new()
                    .call("bash", format!(r#"{{"a":"{half}"}}"#))
                    .deltas_of(99)
            });
            let mut client = Client::new(protocol, provider.url()).streaming(streamed);
            let raw = client.ask("Go.").await.map_or_else(
                |failure| failure.partial().unwrap().raw.clone(),
                |turn| turn.raw,
            );
            let raw = String::from_utf8_lossy(&raw);
            assert!(
                raw.contains(r#""a":"\ud99c""#) || raw.contains(r#"\ud99c\"}"#),
                "{raw}"
            );
        }
    }
}
