//! Who gets in, where a request may go, and what one tenant can see of another.

mod operator;
mod tls;

use std::sync::{Arc, OnceLock};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hyper::Request;
use pleat_sim::{Client, Protocol, Provider, Reply};
use serde_json::json;

use crate::harness::{Pleat, Rig, raw};

const ADA: &str = "token-of-ada-0123456789";
const BOB: &str = "token-of-bob-0123456789";
const PAGE: &str = "/_pleat/api/adapters";

fn provider() -> Provider {
    Provider::start(|_| Reply::say("Hello."))
}

async fn team() -> Pleat {
    let tokens = format!("ada={ADA},bob={BOB}");
    Pleat::launch().env("PLEAT_TOKENS", tokens).start().await
}

/// `headers` are `name: value` pairs with `|` between them.
async fn status(pleat: &Pleat, path: &str, headers: &str) -> u16 {
    let pairs = headers.split('|').filter_map(|pair| pair.split_once(": "));
    let request = pairs.fold(Request::get(path), |request, (name, value)| {
        request.header(name, value)
    });
    pleat
        .send(request.body("").unwrap())
        .await
        .status()
        .as_u16()
}

#[tokio::test]
async fn programs_and_users_get_in_and_web_pages_do_not() {
    let settings = "[access]\nhosts = ['pleat.internal']\norigins = ['app://editor']";
    let (pleat, provider) = (Pleat::launch().config(settings).start().await, provider());
    let through = format!("/{}/v1/models", provider.url());
    let link = "sec-fetch-mode: navigate|sec-fetch-dest: document";
    let cases = [
        // The headers, and whether the proxy and the pages let them in.
        ("", true, true),
        ("host: LOCALHOST:8787", true, true),
        ("host: [::1]:8787", true, true),
        ("host: [::1]", true, true),
        ("host: pleat.internal:8787", true, true),
        ("sec-fetch-mode: cors", true, true),
        ("sec-fetch-site: none|sec-fetch-mode: no-cors", true, true),
        (
            "origin: app://editor|sec-fetch-site: cross-site",
            true,
            true,
        ),
        (&format!("sec-fetch-site: none|{link}"), false, true),
        (&format!("sec-fetch-site: cross-site|{link}"), false, true),
        (
            "sec-fetch-site: same-origin|sec-fetch-mode: cors",
            false,
            true,
        ),
        (&format!("origin: {}", pleat.url), false, true),
        ("host: site.example:8787", false, false),
        ("host: 127.0.0.1.site.example", false, false),
        ("host: localhost.site.example:8787", false, false),
        ("host: 0.0.0.0:8787", false, false),
        ("origin: https://site.example", false, false),
        ("origin: http://127.0.0.1:1", false, false),
        ("origin: null", false, false),
        (
            "sec-fetch-site: cross-site|sec-fetch-mode: no-cors",
            false,
            false,
        ),
        (
            "sec-fetch-site: same-site|sec-fetch-mode: no-cors",
            false,
            false,
        ),
        (
            "sec-fetch-site: cross-site|sec-fetch-mode: navigate|sec-fetch-dest: iframe",
            false,
            false,
        ),
    ];
    for (headers, proxy, pages) in cases {
        let before = provider.echoes().len();
        let refused = status(&pleat, &through, headers).await == 403;
        assert_eq!(
            (!refused, provider.echoes().len() > before),
            (proxy, proxy),
            "{headers}"
        );
        assert_eq!(
            status(&pleat, PAGE, headers).await,
            if pages { 200 } else { 403 },
            "{headers}"
        );
    }
    let mut http2 = Client::new(Protocol::Chat, pleat.to(&provider.url())).http2();
    assert_eq!(http2.ask("Hi.").await.unwrap().text, "Hello.");
}

#[tokio::test]
async fn a_request_that_would_come_back_is_refused() {
    let own = Arc::new(OnceLock::new());
    let back = own.clone();
    let gateway = raw::serve(move |stream| raw::pipe(stream, *back.get().unwrap(), b"")).await;
    let upstream = format!("http://{gateway}");
    let pleat = Pleat::launch()
        .args(["--upstream", &upstream])
        .start()
        .await;
    let port = own.get_or_init(|| pleat.socket_address()).port();

    let by_name = ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"];
    let by_name = by_name.map(|host| pleat.to(&format!("http://{host}:{port}")));
    for base_url in by_name.iter().chain([&pleat.url]) {
        let mut client = Client::new(Protocol::Anthropic, base_url);
        let failure = client.ask("Hi.").await.unwrap_err();
        assert_eq!(failure.status(), Some(403));
        assert!(
            failure.to_string().contains("leads back to this proxy"),
            "{failure}"
        );
    }
    assert_eq!(
        status(&pleat, &format!("/{}{PAGE}", pleat.url), "").await,
        403
    );

    let (second, provider) = (
        Pleat::launch().args(["--passthrough"]).start().await,
        provider(),
    );
    let mut chained = Client::new(Protocol::Anthropic, pleat.to(&second.to(&provider.url())));
    assert_eq!(chained.ask("Hi.").await.unwrap().text, "Hello.");
}

#[tokio::test]
async fn it_does_not_start_open_to_other_machines_or_with_a_weak_token() {
    let open = || Pleat::launch().args(["--listen", "0.0.0.0:0"]);
    for launch in [
        open(),
        open().env("PLEAT_TOKENS", format!("ada={ADA}")),
        open().env("PLEAT_ALLOWED_UPSTREAMS", "https://api.example"),
    ] {
        assert!(launch.refusal().await.contains("needs both access tokens"));
    }
    let weak = Pleat::launch().config("[access.tokens]\nada = 'hunter2'");
    let refusal = weak.refusal().await;
    assert!(
        refusal.contains("at least 16") && !refusal.contains("hunter2"),
        "{refusal}"
    );
}

#[tokio::test]
async fn only_listed_upstreams_are_reached() {
    let (listed, other) = (provider(), provider());
    let settings = format!("access.upstreams = ['{}/v1']", listed.url());
    let pleat = Pleat::launch().config(&settings).start().await;
    let ask = async |provider: &Provider| {
        Client::new(Protocol::Chat, pleat.to(&provider.url()))
            .ask("Hi.")
            .await
    };
    assert_eq!(ask(&listed).await.unwrap().text, "Hello.");
    assert_eq!(ask(&other).await.unwrap_err().status(), Some(403));
    for path in ["admin", "v1x", "v1/../admin", "v1/%2E%2e/admin"] {
        assert_eq!(
            status(&pleat, &format!("/{}/{path}", listed.url()), "").await,
            403,
            "{path}"
        );
    }
    assert_eq!((other.requests(), listed.echoes().len()), (0, 0));
}

#[tokio::test]
async fn a_token_opens_the_proxy_and_the_pages_and_health_needs_none() {
    let (pleat, provider) = (team().await, provider());
    let through = format!("/{}/v1/models", provider.url());
    let password = |token| {
        format!(
            "authorization: Basic {}",
            BASE64_STANDARD.encode(format!("anyone:{token}"))
        )
    };
    let header = |token| format!("x-pleat-token: {token}");
    for wrong in [
        String::new(),
        header(""),
        header(&ADA[1..]),
        password(&ADA[1..]),
    ] {
        assert_eq!(status(&pleat, &through, &wrong).await, 401);
        assert_eq!(status(&pleat, PAGE, &wrong).await, 401);
        for health in ["/_pleat/health", "/_pleat/health/store"] {
            assert_eq!(status(&pleat, health, &wrong).await, 200);
        }
    }
    // On the proxy, Authorization belongs to the upstream.
    assert_eq!(status(&pleat, &through, &password(ADA)).await, 401);
    assert!(provider.echoes().is_empty());
    assert_eq!(
        pleat.get(PAGE).await.headers()["www-authenticate"],
        "Basic realm=\"pleat\""
    );

    let by_name = format!("{}|host: pleat.example", header(BOB));
    assert_eq!(status(&pleat, PAGE, &password(ADA)).await, 200);
    assert_eq!(status(&pleat, PAGE, &by_name).await, 200);
    status(&pleat, &through, &by_name).await;
    assert!(!provider.echoes()[0].headers.contains_key("x-pleat-token"));
}

#[tokio::test]
async fn a_tenant_with_the_same_history_reaches_nothing_of_the_other() {
    let pleat = team().await;
    let mut rig = Rig::new(&pleat, (Protocol::Chat, true));
    rig.client.headers = vec![("x-pleat-token".into(), ADA.into())];
    rig.work(20).await;
    rig.fold("m00002", "m00008", "Only Ada knows zanzibar.")
        .await;
    let history = rig.client.history.clone();

    for (token, sees_it) in [(BOB, false), (ADA, true)] {
        rig.client.headers[0].1 = token.into();
        rig.client.history = history.clone();
        rig.play([
            Reply::new().call("search_context", json!({"query": "knows"})),
            Reply::new().call("acp_context_recap", json!({"blockId": "b1"})),
            Rig::next_step(),
        ])
        .await;
        let prompt = rig.provider.last_prompt();
        let found = &prompt.results_named("search_context")[0].text;
        assert_eq!(
            (found.contains("zanzibar"), prompt.contains("zanzibar")),
            (sees_it, sees_it)
        );
        assert_eq!(prompt.contains("output-3-begins"), !sees_it);
    }
    rig.provider.assert_no_rejections();
}
