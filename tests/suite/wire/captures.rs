//! Requests that real agents sent reach the upstream with only pleat's insertions added.

use std::path::Path;

use hyper::Request;
use pleat_sim::{Options, Provider, Reply, Signatures, Tally};
use serde_json::Value;

use super::cases;
use super::insertions::assert_only_insertions;
use crate::harness::Pleat;

/// Headers that belong to one connection or one body.
const OF_THE_HOP: [&str; 5] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
];

/// One request of a real agent.
pub struct Capture {
    /// `AGENT/NN`
    pub name: String,
    method: String,
    pub path: String,
    headers: Vec<(String, String)>,
    /// Empty for a WebSocket upgrade.
    pub body: String,
}

impl Capture {
    /// All that `PLEAT_CAPTURES` holds: a folder of `AGENT/NN.json` and `AGENT/NN.headers.json`.
    pub fn all() -> Vec<Self> {
        let folder = std::env::var("PLEAT_CAPTURES").expect("PLEAT_CAPTURES is not set");
        let list = |folder: &Path| {
            std::fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        let files = list(folder.as_ref()).flat_map(|agent| list(&agent));
        let name = |file: &Path| {
            Some(
                file.strip_prefix(&folder)
                    .ok()?
                    .to_str()?
                    .strip_suffix(".headers.json")?
                    .to_owned(),
            )
        };
        let mut names: Vec<_> = files.filter_map(|file| name(&file)).collect();
        names.sort();
        names
            .into_iter()
            .map(|name| Self::read(&folder, name))
            .collect()
    }

    fn read(folder: &str, name: String) -> Self {
        let file = |ending| std::fs::read_to_string(format!("{folder}/{name}.{ending}")).unwrap();
        let head: Value = serde_json::from_str(&file("headers.json")).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let headers = head["headers"].as_array().unwrap().iter();
        let headers: Vec<_> = headers
            .map(|pair| (text(&pair[0]).to_ascii_lowercase(), text(&pair[1])))
            .collect();
        let is_upgrade = headers.iter().any(|(name, _)| name == "upgrade");
        let recorded_path = text(&head["path"]);
        let address = recorded_path.split_once("://").unwrap().1;
        Self {
            method: text(&head["method"]),
            path: address[address.find('/').unwrap()..].into(),
            body: if is_upgrade {
                String::new()
            } else {
                file("json")
            },
            headers,
            name,
        }
    }

    /// The headers that are meant for the provider.
    pub fn end_to_end_headers(&self) -> impl Iterator<Item = &(String, String)> {
        self.headers
            .iter()
            .filter(|(name, _)| !OF_THE_HOP.contains(&&**name))
    }
}

async fn pass_through(pleat: &Pleat, capture: &Capture) -> &'static str {
    let provider = Provider::with(Options::new().signatures(Signatures::Off), |_| {
        Reply::say("Done.")
    });
    let mut request = Request::builder().method(&*capture.method).uri(format!(
        "/{}{}",
        provider.url(),
        capture.path
    ));
    for (name, value) in capture.headers.iter().filter(|(name, _)| name != "host") {
        request = request.header(name, value);
    }
    let response = pleat
        .send(request.body(capture.body.clone()).unwrap())
        .await;
    if capture.body.is_empty() {
        assert_eq!(response.status(), 426);
        return "an upgrade, declined";
    }
    provider.assert_no_rejections();
    assert_eq!((response.status().as_u16(), provider.requests()), (200, 1));
    let received = provider.last_prompt();
    assert_eq!(received.path, capture.path);
    for (name, value) in capture.end_to_end_headers() {
        assert!(
            received
                .headers
                .get_all(name)
                .iter()
                .any(|passed| passed == value),
            "{name}"
        );
    }
    assert_only_insertions(&received.body, &capture.body);
    if received.body == capture.body {
        "relayed"
    } else {
        "managed"
    }
}

#[tokio::test]
#[ignore = "needs PLEAT_CAPTURES, a folder of AGENT/NN.json and AGENT/NN.headers.json"]
async fn recorded_requests_gain_nothing_but_the_prompt_the_tools_and_the_tags() {
    let (pleat, captures, mut tally) = (Pleat::start().await, Capture::all(), Tally::default());
    let each = captures
        .iter()
        .map(|capture| (capture.name.clone(), pass_through(&pleat, capture)));
    cases::run(&mut tally, each).await;
    tally.finish(&["managed"]);
    assert!(!pleat.log().contains("cannot parse"));
}
