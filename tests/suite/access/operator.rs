//! An operator's token: the figures of all tenants, and none of their words.

use hyper::Request;
use pleat_sim::{Client, Protocol};

use super::{ADA, BOB, provider, status};
use crate::harness::Pleat;

const OPERATOR: &str = "token-of-the-operator";

async fn read(pleat: &Pleat, page: &str, token: &str) -> (u16, String) {
    let request = Request::get(format!("/_pleat/{page}"));
    let request = request.header("authorization", format!("Bearer {token}"));
    let (head, body) = pleat.send(request.body("").unwrap()).await.into_parts();
    (
        head.status.as_u16(),
        String::from_utf8(body.into()).unwrap(),
    )
}

#[tokio::test]
async fn an_operator_sees_every_tenants_figures_and_no_text() {
    let settings = format!(
        "[access.tokens]\nada = '{ADA}'\nbob = '{BOB}'\n[access.operators]\nops = '{OPERATOR}'"
    );
    let (pleat, provider) = (Pleat::launch().config(&settings).start().await, provider());
    for (token, turns) in [(ADA, 2), (BOB, 1)] {
        let mut client = Client::new(Protocol::Chat, pleat.to(&provider.url()))
            .header("x-pleat-token", token)
            .header("x-acp-session", "zanzibar");
        for _ in 0..turns {
            client.ask("About zanzibar.").await.unwrap();
        }
    }

    let (_, metrics) = read(&pleat, "metrics", OPERATOR).await;
    let series = r#"pleat_requests_total{adapter="openai-chat",outcome="completed""#;
    for line in [r#",tenant="ada"} 2"#, r#",tenant="bob"} 1"#] {
        assert!(metrics.contains(&format!("{series}{line}\n")), "{metrics}");
    }
    assert_eq!(metrics.matches("# TYPE pleat_requests_total").count(), 1);
    let (_, own) = read(&pleat, "metrics", BOB).await;
    assert!(own.contains(&format!("{series}}} 1\n")) && !own.contains("tenant="));

    for page in ["metrics", "api/adapters", "api/status", "api/tenants"] {
        let (status, text) = read(&pleat, page, OPERATOR).await;
        assert!(
            status == 200 && !text.contains("zanzibar"),
            "{page}: {text}"
        );
    }
    let (_, totals) = read(&pleat, "api/tenants", OPERATOR).await;
    let totals: serde_json::Value = serde_json::from_str(&totals).unwrap();
    let usages = [
        &totals["tenants"]["ada"],
        &totals["tenants"]["bob"],
        &totals["all"],
    ];
    assert_eq!(usages.map(|it| &it["totals"]["requests"]), [2, 1, 3]);
    assert_eq!(read(&pleat, "api/tenants", ADA).await.0, 404);
    let (_, list) = read(&pleat, "api/conversations", ADA).await;
    assert!(list.contains("zanzibar"));
    let list: serde_json::Value = serde_json::from_str(&list).unwrap();
    let one = format!(
        "api/conversations/{}",
        list["conversations"][0]["id"].as_str().unwrap()
    );
    for page in [
        "api/conversations",
        &one,
        &format!("{one}/messages"),
        "api/traffic",
    ] {
        assert_eq!(read(&pleat, page, OPERATOR).await.0, 403, "{page}");
    }
    let (through, header) = (
        format!("/{}/v1/models", provider.url()),
        format!("x-pleat-token: {OPERATOR}"),
    );
    assert_eq!(status(&pleat, &through, &header).await, 403);
}

#[tokio::test]
async fn an_operators_token_needs_tenants_and_is_none_of_theirs() {
    let launch = Pleat::launch().env("PLEAT_OPERATOR_TOKENS", format!("ops={ADA}"));
    assert!(launch.clone().refusal().await.contains("but no tenants'"));
    let refusal = launch
        .env("PLEAT_TOKENS", format!("ada={ADA}"))
        .refusal()
        .await;
    assert!(refusal.contains("both an operator's and a tenant's"));
}
