//! Requests that real agents sent reach the upstream with only pleat's insertions added.

use std::path::Path;

use hyper::Request;
use pleat_sim::{Options, Provider, Reply, Signatures};
use serde_json::Value;

use crate::harness::Pleat;

const TOOLS: [&str; 5] = [
    "compress",
    "decompress",
    "search_context",
    "acp_status",
    "acp_context_recap",
];
const PROMPT_OPENING: &str = "This conversation can be folded";

/// How the prompt, `@`, may stand in a body. A form that contains another comes before it.
const PROMPT_FORMS: [&str; 8] = [
    r#","system":[{"type":"text","text":"@"}]"#,
    r#",{"type":"text","text":"@"}"#,
    r#"{"role":"system","content":"@"},"#,
    r#",{"type":"message","role":"developer","content":[{"type":"input_text","text":"@"}]}"#,
    r#"{"type":"message","role":"developer","content":[{"type":"input_text","text":"@"}]},"#,
    r#","systemInstruction":{"parts":[{"text":"@"}]}"#,
    r#",{"text":"@"}"#,
    r"\n\n@",
];

/// How a step's tag, `@`, may stand: as a block in a message without text, or at the start of a text.
const TAG_FORMS: [&str; 4] = [
    r#"{"type":"text","text":"@"},"#,
    r#"{"type":"input_text","text":"@"},"#,
    r#"{"text":"@"},"#,
    "@",
];

fn remove_one_of(forms: &[&str], inner: &str, body: &mut String) {
    let mut forms = forms.iter().map(|form| form.replace('@', inner));
    let form = forms
        .find(|form| body.contains(form))
        .expect("it stands in no known form");
    *body = body.replacen(&form, "", 1);
}

/// `body` without the three things that pleat may insert where nothing is folded: the prompt once,
/// each of its five tools once, and a tag for each step.
pub fn without_insertions(body: &[u8]) -> String {
    let mut body = String::from_utf8(body.to_vec()).unwrap();
    if let Some(start) = body.find(PROMPT_OPENING) {
        let prompt = body[start..].split('"').next().unwrap().to_owned();
        remove_one_of(&PROMPT_FORMS, &prompt, &mut body);
        for tool in TOOLS {
            let openings = [
                r#",{"type":"function","function":{"#,
                r#",{"type":"function","#,
                ",{",
            ];
            let mut starts = openings
                .iter()
                .map(|opening| format!(r#"{opening}"name":"{tool}","description""#));
            let start = starts.find_map(|opening| body.find(&opening)).expect(tool);
            let mut values =
                serde_json::Deserializer::from_str(&body[start + 1..]).into_iter::<Value>();
            values.next().unwrap().unwrap();
            let end = start + 1 + values.byte_offset();
            body.replace_range(start..end, "");
        }
    }
    while let Some(start) = body.find("<acp m") {
        let number: u32 = body[start + "<acp m".len()..][..5].parse().unwrap();
        remove_one_of(&TAG_FORMS, &format!(r"<acp m{number:05}>\n"), &mut body);
    }
    body
}

/// Sends one capture, and returns whether pleat added to it.
async fn check(pleat: &Pleat, head_file: &Path) -> bool {
    let head: Value = serde_json::from_slice(&std::fs::read(head_file).unwrap()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let headers = head["headers"].as_array().unwrap().iter();
    let headers: Vec<_> = headers
        .map(|pair| (text(&pair[0]).to_ascii_lowercase(), text(&pair[1])))
        .collect();
    let is_upgrade = headers.iter().any(|(name, _)| name == "upgrade");
    let body_file = head_file.with_extension("").with_extension("json");
    let body = if is_upgrade {
        String::new()
    } else {
        std::fs::read_to_string(body_file).unwrap()
    };
    let recorded_path = text(&head["path"]);
    let address = recorded_path.split_once("://").unwrap().1;
    let path = &address[address.find('/').unwrap()..];

    let provider = Provider::with(Options::new().signatures(Signatures::Off), |_| {
        Reply::say("Done.")
    });
    let mut request = Request::builder()
        .method(&*text(&head["method"]))
        .uri(format!("/{}{path}", provider.url()));
    for (name, value) in headers.iter().filter(|(name, _)| name != "host") {
        request = request.header(name, value);
    }
    let response = pleat.send(request.body(body.clone()).unwrap()).await;
    if is_upgrade {
        assert_eq!(response.status(), 426);
        return false;
    }
    assert_eq!(
        (response.status().as_u16(), provider.requests()),
        (200, 1),
        "{:?}",
        provider.rejections()
    );
    let received = provider.last_prompt();
    assert_eq!(received.path, path);
    let of_the_hop = [
        "host",
        "connection",
        "content-length",
        "transfer-encoding",
        "accept-encoding",
    ];
    for (name, value) in headers
        .iter()
        .filter(|(name, _)| !of_the_hop.contains(&&**name))
    {
        assert!(
            received
                .headers
                .get_all(name)
                .iter()
                .any(|passed| passed == value),
            "{name}"
        );
    }
    let left = without_insertions(&received.body);
    let same = left
        .bytes()
        .zip(body.bytes())
        .take_while(|(left, sent)| left == sent)
        .count();
    let near: String = String::from_utf8_lossy(&left.as_bytes()[same.saturating_sub(60)..])
        .chars()
        .take(200)
        .collect();
    assert!(left == body, "byte {same} differs, in {near}");
    received.body != body
}

#[tokio::test]
#[ignore = "needs PLEAT_CAPTURES, a folder of AGENT/NN.json and AGENT/NN.headers.json"]
async fn recorded_requests_gain_nothing_but_the_prompt_the_tools_and_the_tags() {
    let folder = std::env::var_os("PLEAT_CAPTURES").expect("PLEAT_CAPTURES is not set");
    let list = |folder: &Path| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let mut heads: Vec<_> = list(folder.as_ref())
        .flat_map(|agent| list(&agent))
        .collect();
    heads.retain(|path| path.to_string_lossy().ends_with(".headers.json"));
    heads.sort();
    let pleat = Pleat::start().await;
    let mut managed = 0;
    for head in &heads {
        let is_managed = check(&pleat, head).await;
        println!("{}: managed: {is_managed}", head.display());
        managed += usize::from(is_managed);
    }
    println!("{managed} of {} captures were managed", heads.len());
    assert!(managed > heads.len() / 2);
    assert!(!pleat.log().contains("cannot parse"));
}
