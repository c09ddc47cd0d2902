//! The reader and the splicer, held against `serde_json`.

use fastrand::Rng;
use serde_json::Value;

use crate::json::{Document, Json, MAX_DEPTH, Merged, Problem, Splice, quote};
use crate::types::Piece;

const SEEDS: u64 = 3000;
const SCALARS: [&str; 7] = [
    "null",
    "true",
    "false",
    "0",
    "-12",
    "1.5e+3",
    "18446744073709551615",
];
const FRAGMENTS: [&str; 15] = [
    "longer than a block",
    r"\r\t",
    r"\b\f",
    "a",
    "é",
    "折",
    "😀",
    r"\n",
    r#"\""#,
    r"\\",
    r"\/",
    r"\u0061",
    r"\ud83d\ude00",
    r"\u0000",
    "],{:",
];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn string(rng: &mut Rng) -> String {
    // Short ones make duplicate keys, and long ones put each escape at each place in a block.
    let most_fragments = if rng.bool() { 3 } else { 24 };
    format!(
        "\"{}\"",
        (0..rng.usize(..most_fragments))
            .map(|_| pick(rng, &FRAGMENTS))
            .collect::<String>()
    )
}

fn spaced(rng: &mut Rng, text: &str) -> String {
    let spaces = ["", "", " ", "\r\n\t"];
    [pick(rng, &spaces), text, pick(rng, &spaces)].concat()
}

fn generate(rng: &mut Rng, depth: u32) -> String {
    let length = rng.usize(..4);
    let text = match rng.u32(..if depth == 0 { 2 } else { 6 }) {
        0 => pick(rng, &SCALARS).to_owned(),
        1 => string(rng),
        2 | 3 => {
            let items: Vec<_> = (0..length).map(|_| generate(rng, depth - 1)).collect();
            format!("[{}]", spaced(rng, &items.join(",")))
        }
        _ => {
            let members: Vec<_> = (0..length)
                .map(|_| format!("{} :{}", string(rng), generate(rng, depth - 1)))
                .collect();
            format!("{{{}}}", spaced(rng, &members.join(",")))
        }
    };
    spaced(rng, &text)
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

fn read(json: Json) -> Value {
    if json.is_object() {
        json.members()
            .map(|(key, _)| (key.string(), read(json.get(&key.str()))))
            .collect()
    } else if json.is_array() {
        json.items().map(read).collect()
    } else if json.is_string() {
        json.string().into()
    } else {
        parsed(json.raw())
    }
}

#[test]
fn the_reader_agrees_with_serde_json() {
    for seed in 0..SEEDS {
        let text = generate(&mut Rng::with_seed(seed), 4);
        let document = Document::parse(&text).unwrap();
        assert_eq!(read(document.root()), parsed(&text), "{text}");
        assert_eq!(parsed(&document.root().canonical(&[])), parsed(&text));
        assert_eq!(parsed(&quote(&text)), text);
    }
}

#[test]
fn damaged_json_is_judged_as_serde_json_judges_it() {
    for seed in 0..SEEDS * 5 {
        let rng = &mut Rng::with_seed(seed);
        let mut text = generate(rng, 3);
        let at = text.floor_char_boundary(rng.usize(..text.len()));
        match rng.u32(..3) {
            0 => text.truncate(at),
            1 => drop(text.remove(at)),
            _ => text.insert_str(
                at,
                pick(
                    rng,
                    &[
                        ",", ":", "\"", "\\", "]", "}", "{", "0", "-", ".", "e", "\n",
                    ],
                ),
            ),
        }
        let expected = serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok();
        let document = Document::parse(&text);
        assert_eq!(document.is_ok(), expected, "{text}");
        if let Ok(document) = document {
            assert!(
                Document::parse(&document.root().canonical(&[])).is_ok(),
                "{text}"
            );
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::parse(&nested(MAX_DEPTH)).is_ok());
    for (bytes, problem) in [
        (nested(MAX_DEPTH + 1).as_bytes(), Problem::TooDeep),
        (br#"{"a":"b\u12"#, Problem::Incomplete),
        (b"[1,]", Problem::Malformed),
        (b"\"\xff\"", Problem::NotUtf8),
    ] {
        assert_eq!(
            Document::from_bytes(bytes).err().map(|error| error.problem),
            Some(problem)
        );
    }
}

#[test]
fn a_lone_surrogate_is_replaced_and_a_pair_may_span_deltas() {
    let document = Document::parse(r#"["a\ud83d", "\ude00\u0062"]"#).unwrap();
    let mut merged = Merged::default();
    document
        .root()
        .items()
        .for_each(|delta| merged.append("text", delta));
    assert_eq!(
        document
            .root()
            .items()
            .map(Json::string)
            .collect::<Vec<_>>(),
        ["a\u{fffd}", "\u{fffd}b"]
    );
    assert_eq!(merged.text("text"), "a😀b");
}

/// Makes random edits, and returns the value that they should give.
fn edit<'a>(rng: &mut Rng, splice: &mut Splice<'a>, json: Json<'a>) -> Value {
    let mut expected = if rng.u32(..8) == 0 {
        splice.replace(json, "\"new\"");
        "new".into()
    } else if json.is_array() {
        let mut items: Vec<Value> = Vec::new();
        items.extend(
            rng.bool()
                .then(|| splice.push_front(json, "1"))
                .map(|()| 1.into()),
        );
        for item in json.items() {
            items.extend(
                rng.bool()
                    .then(|| splice.insert_before(item, "2"))
                    .map(|()| 2.into()),
            );
            let edited = edit(rng, splice, item);
            if rng.bool() {
                splice.remove(item)
            } else {
                items.push(edited)
            }
            items.extend(
                rng.bool()
                    .then(|| splice.insert_after(item, "3"))
                    .map(|()| 3.into()),
            );
        }
        items.extend(
            rng.bool()
                .then(|| splice.push(json, "4"))
                .map(|()| 4.into()),
        );
        items.into()
    } else if json.is_object() {
        let mut members = serde_json::Map::new();
        for (key, value) in json
            .members()
            .filter(|&(key, value)| json.get(&key.str()) == value)
        {
            let edited = edit(rng, splice, value);
            if rng.bool() {
                splice.unset(json, &key.str())
            } else {
                drop(members.insert(key.string(), edited))
            }
        }
        members.extend(
            rng.bool()
                .then(|| splice.set(json, "added", "5"))
                .map(|()| ("added".to_owned(), 5.into())),
        );
        members.into()
    } else {
        read(json)
    };
    if let Some(text) = expected.as_str().filter(|_| json.is_string() && rng.bool()) {
        splice.prepend_text(json, "\"<");
        splice.append_text(json, ">\n");
        expected = format!("\"<{text}>\n").into();
    }
    if rng.u32(..8) == 0 {
        splice.wrap(json, "[", "]");
        expected = vec![expected].into();
    }
    expected
}

#[test]
fn any_edits_give_the_json_that_they_describe() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let text = generate(rng, 4);
        let document = Document::parse(&text).unwrap();
        let mut splice = Splice::new(document.root());
        assert_eq!(splice.pieces(), [Piece::Copy(document.root().span())]);
        let expected = edit(rng, &mut splice, document.root());
        assert_eq!(parsed(&splice.text()), expected, "{text}");
    }
}

#[test]
fn an_edit_leaves_the_other_bytes_alone() {
    let document = Document::parse(r#"{ "a" : 1.0E2 , "b":2,  "\u0063": [ "\/" ] }"#).unwrap();
    let mut splice = Splice::new(document.root());
    splice.unset(document.root(), "b");
    splice.push(document.root().get("c"), "0");
    assert_eq!(splice.text(), r#"{ "a" : 1.0E2,  "\u0063": [ "\/",0 ] }"#);
}
