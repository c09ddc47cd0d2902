//! Takes out of a request what pleat may add where nothing is folded, to show that nothing else changed.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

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

/// How a step's tag, `@`, may stand: as a field or a block where there is no text, or at the start of a text.
const TAG_FORMS: [&str; 5] = [
    r#","pleat_tag":"@""#,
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

/// Panics unless `got` is `sent` with insertions. To make room for the prompt, pleat may fill a field
/// that was null, and put an `input` that was a string into a list.
#[track_caller]
pub fn assert_only_insertions(got: &[u8], sent: &str) {
    let mut expected = sent.to_owned();
    if got != sent.as_bytes() {
        expected = expected.replacen(r#","systemInstruction":null"#, "", 1);
        let fields: HashMap<&str, &RawValue> = serde_json::from_str(sent).unwrap();
        if let Some(input) = fields
            .get("input")
            .map(|input| input.get())
            .filter(|input| input.starts_with('"'))
        {
            let start = input.as_ptr().addr() - sent.as_ptr().addr();
            expected.replace_range(
                start..start + input.len(),
                &format!(r#"[{{"role":"user","content":{input}}}]"#),
            );
        }
    }
    assert_same(
        "the request",
        without_insertions(got).as_bytes(),
        expected.as_bytes(),
    );
}

/// Panics, showing the place, unless the two are the same bytes.
#[track_caller]
pub fn assert_same(what: &str, got: &[u8], expected: &[u8]) {
    let same = got
        .iter()
        .zip(expected)
        .take_while(|(got, expected)| got == expected)
        .count();
    let near = |bytes: &[u8]| {
        String::from_utf8_lossy(&bytes[same.saturating_sub(60)..bytes.len().min(same + 140)])
            .into_owned()
    };
    assert!(
        got == expected,
        "{what} differs at byte {same}: {:?}, not {:?}",
        near(got),
        near(expected)
    );
}
