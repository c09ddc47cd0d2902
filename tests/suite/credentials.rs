//! Keys are planted wherever a request or a setting can hold one, and searched for wherever pleat writes.

use std::fs;
use std::path::{Path, PathBuf};

use hyper::Request;
use pleat_sim::{Client, Prompt, Protocol, Reply};
use serde_json::json;

use crate::harness::{Pleat, Rig, database, eventually, raw};

/// Every planted key holds this.
const PLANTED: &str = "planted";
const TOKEN: &str = "planted-access-token-0123";

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    let line = text.lines().find(|line| line.contains(PLANTED));
    assert_eq!(line, None, "in {place}");
}

/// An error that quotes all that the request came with.
fn quoting(prompt: &Prompt) -> Reply {
    let message = format!("refused {} with {:?}", prompt.path, prompt.headers);
    Reply::http(400, json!({"error": {"message": message}}))
}

#[tokio::test]
async fn no_credential_is_written_anywhere() {
    let launch = Pleat::launch()
        .env("PLEAT_LOG", "trace")
        .env("PLEAT_TOKENS", format!("ada={TOKEN}"));
    // A recording holds exactly what the adapter was shown.
    let pleat = launch.args(["--record", "recordings"]).start().await;
    let closing = raw::serve(async |_stream| ()).await;
    let mut said = Vec::new();
    let mut rig = None;
    for protocol in Protocol::ALL {
        let rig = rig.insert(Rig::new(&pleat, (protocol, true)));
        rig.client = (rig.client.clone().key("sk-planted-api-key"))
            .header("x-pleat-token", TOKEN)
            .header("cookie", "session=planted-cookie")
            .header("proxy-authorization", "Basic planted-proxy-login");
        rig.client.base_url += "/planted-key-in-the-path";
        rig.work(2).await;
        rig.play([
            Reply::new().call("search_context", json!({"query": "output"})),
            Rig::next_step(),
        ])
        .await;
        let forwarded = rig.provider.last_prompt();
        assert!(forwarded.path.starts_with("/planted-key-in-the-path/"));
        let headers = format!("{:?}", forwarded.headers);
        assert!(headers.contains("sk-planted-api-key") && !headers.contains(TOKEN));

        let path = rig.client.path();
        let path = format!(
            "{path}{}key=planted-key-in-the-query",
            if path.contains('?') { '&' } else { '?' }
        );
        let post = async |client: &Client, body: &str| {
            client
                .post(&path, body.to_owned())
                .await
                .unwrap_err()
                .to_string()
        };
        let body = rig.client.body().to_string();
        rig.provider.set_model(quoting);
        // The upstream's own words reach the client untouched.
        assert!(
            post(&rig.client, &body)
                .await
                .contains("planted-key-in-the-query")
        );
        post(&rig.client, "{not json").await;
        // A request that pleat passes by is recorded too.
        let passed_by = rig
            .client
            .clone()
            .field("n", 2)
            .field("background", true)
            .field("cachedContent", "c");
        post(&passed_by, &passed_by.body().to_string()).await;
        // The upstream is to use these with other services.
        let servers = json!([
            {"authorization_token": "planted-token-of-an-mcp-server"},
            {"headers": {"X-Api-Key": "planted-key-of-an-mcp-server"}},
        ]);
        let with_servers = rig.client.clone().field("mcp_servers", servers);
        post(&with_servers, &with_servers.body().to_string()).await;

        for upstream in [
            format!("http://{closing}/planted-key-in-the-path"),
            format!("https://{closing}/planted-key-in-the-path"),
            format!("http://user:planted-password@{closing}"),
            format!("{}/planted-key-in-the-path", pleat.url),
            "planted-key-and-no-upstream".into(),
        ] {
            let mut client = rig.client.clone();
            client.base_url = pleat.to(&upstream);
            said.push(post(&client, &body).await);
        }
        said.push(
            post(
                &rig.client
                    .clone()
                    .header("x-pleat-token", "planted-wrong-token"),
                &body,
            )
            .await,
        );
    }

    let recordings = pleat.launch.home().join("recordings");
    let is_redacted =
        |path: &PathBuf| fs::read_to_string(path).is_ok_and(|text| text.contains("[redacted]"));
    eventually("each protocol's error to be recorded", async || {
        (files(&recordings).into_iter().filter(is_redacted).count() >= Protocol::ALL.len())
            .then_some(())
    })
    .await;
    for page in ["metrics", "api/adapters", "api/conversations"] {
        let request = Request::get(format!("/_pleat/{page}")).header("x-pleat-token", TOKEN);
        let response = pleat.send(request.body("").unwrap()).await;
        assert_clean(page, &String::from_utf8_lossy(response.body()));
    }
    assert_clean("an error message", &said.join("\n"));
    // The log, the recordings and SQLite's files are all in the home.
    let read =
        |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let stored = match pleat.launch.database() {
        Some(url) => database::dump(url),
        None => files(&pleat.launch.data_dir())
            .into_iter()
            .map(read)
            .collect(),
    };
    assert!(stored.contains("output-1-begins"));
    assert_clean("the store", &stored);
    for path in files(pleat.launch.home()) {
        assert_clean(&path.display().to_string(), &read(path));
    }
}

#[tokio::test]
async fn no_credential_in_a_bad_setting_is_repeated() {
    let closing = raw::serve(async |_stream| ()).await;
    let store = |url: String| Pleat::launch().args(["--store".into(), url]);
    for (launch, expected) in [
        (
            store(format!("postgres://u:planted@{closing}/db")),
            &*format!("cannot open postgres://{closing}/db"),
        ),
        (
            store(format!("postgres://u@{closing}/db?password=planted")),
            "cannot open",
        ),
        (
            store(format!("postgres://u:a@planted@{closing}/db")),
            "percent-encoded",
        ),
        (
            store(format!("mysql://u:planted@{closing}/db")),
            "must be a URL such as postgres://",
        ),
        (
            Pleat::launch().env("PLEAT_TOKENS", "planted-token-with-no-name"),
            "TENANT=TOKEN",
        ),
        (
            Pleat::launch().config("access.tokens = 'planted-token-with-no-name'"),
            "config.toml:1:",
        ),
        (
            Pleat::launch().config("\nstore = 'postgres://u:planted@unclosed"),
            "config.toml:2:",
        ),
        (
            Pleat::launch().env("ALL_PROXY", format!("ftp://u:planted@{closing}")),
            "ALL_PROXY",
        ),
    ] {
        let refusal = launch.refusal().await;
        assert!(refusal.contains(expected), "{refusal}");
        assert_clean("a refusal", &refusal);
    }
    let launch = Pleat::launch().env("PLEAT_STORE", format!("postgres://u:planted@{closing}/db"));
    let help = launch.command().args(["serve", "--help"]).output().unwrap();
    assert_clean("the help", &String::from_utf8(help.stdout).unwrap());
}
