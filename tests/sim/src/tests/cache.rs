//! The arithmetic of tokens and the prompt cache.

use super::*;

/// No tools, and a system prompt of 100 tokens.
fn client(protocol: Protocol, provider: &Provider) -> Client {
    Client::new(protocol, provider.url())
        .tools(&[])
        .system("s".repeat(400))
}

/// Asks with 10 tokens; gives the tokens uncached, read and written.
async fn ask(client: &mut Client) -> (u64, u64, u64) {
    let usage = client.ask(&"u".repeat(40)).await.unwrap().usage;
    (usage.uncached, usage.cache_read, usage.cache_write)
}

fn provider() -> Provider {
    Provider::start(|_| Reply::say("okay"))
}

#[tokio::test]
async fn automatic_caches_read_the_longest_prefix() {
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Gemini] {
        let provider = provider();
        let mut client = client(protocol, &provider);
        assert_eq!(ask(&mut client).await, (110, 0, 0));
        assert_eq!(ask(&mut client).await, (11, 110, 0));
        assert_eq!(ask(client.rewrite_user(1, "edit")).await, (12, 111, 0));
        assert_eq!(provider.breaks().len(), 1);
        provider.expire_cache();
        assert_eq!(ask(&mut client).await, (134, 0, 0));
    }
}

#[tokio::test]
async fn anthropic_caches_only_at_breakpoints() {
    let provider = provider();
    let mut unmarked = client(Protocol::Anthropic, &provider);
    assert_eq!(
        [ask(&mut unmarked).await, ask(&mut unmarked).await],
        [(110, 0, 0), (121, 0, 0)]
    );

    let mut client = client(Protocol::Anthropic, &provider).cache_markers();
    assert_eq!(
        [ask(&mut client).await, ask(&mut client).await],
        [(0, 0, 110), (0, 110, 11)]
    );
    assert!(client.body()["messages"][0]["content"].is_string());
    assert_eq!(
        ask(client.clone().rewrite_user(1, "edit")).await,
        (0, 110, 13)
    );
    assert_eq!(
        ask(&mut client.field("tool_choice", json!({"type": "none"}))).await,
        (0, 100, 32)
    );
}

#[tokio::test]
async fn a_breakpoint_looks_back_twenty_positions_and_a_run_counts_once() {
    for (extra, read) in [(15, 110), (16, 100)] {
        let provider = provider();
        let mut client = client(Protocol::Anthropic, &provider).cache_markers();
        ask(&mut client).await;
        let calls: Vec<_> = (0..30)
            .map(|index| Call::new("bash", "{}").with_id(format!("c{index}")))
            .collect();
        client.assistant("", &calls).results_by(|_| "ok".into());
        for _ in 0..extra {
            client.user("more");
        }
        assert_eq!(ask(&mut client).await.1, read);
    }
}
