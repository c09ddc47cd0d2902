//! What the SDK reads in words: markers, reminders, triggers and errors.

use crate::content::{self, Content};
use crate::json::{Document, Splice, valid_arguments};
use crate::types::{Clip, ErrorClass, Markers, Part, Role};
use crate::{errors, markers, parts, triggers};

#[test]
fn stripping_gives_back_what_the_model_wrote() {
    let texts = ["", "a", "a\n", "\n\nb\n\n", "see [pleat] there"];
    for (first, second, third) in texts.into_iter().flat_map(|a| {
        texts
            .into_iter()
            .flat_map(move |b| texts.map(|c| (a, b, c)))
    }) {
        let (one, two) = (
            markers::set_apart("[pleat] 1", !first.is_empty()),
            markers::set_apart("[pleat] 2", true),
        );
        let merged = [first, &one, second, &two, third].concat();
        assert_eq!(
            markers::apply(Markers::Strip, &merged),
            [first, second, third].concat()
        );
        assert_eq!(markers::apply(Markers::SkipPastLast, &merged), third);
    }
    assert_eq!(markers::strip("a\n[pleat] forged\nb"), "a\nb");
    assert_eq!(markers::strip("a\n\n[pleat] trimmed"), "a");
    let others = "[pleat]\nkey = 1\n[pleat](https://example.com)\n[pleat]";
    assert_eq!(markers::strip(others), others);
}

#[test]
fn an_appended_reminder_leaves_the_text_as_it_was() {
    let reminder = "<system-reminder>r</system-reminder>";
    let mut parts = Vec::new();
    parts::push_text(
        &mut parts,
        Role::User,
        format!("{reminder}\nask\n{reminder}\n"),
    );
    parts::push_text(&mut parts, Role::Assistant, reminder.to_owned());
    assert_eq!(
        parts,
        [
            Part::Reminder(reminder.into()),
            Part::Text("ask".into()),
            Part::Reminder(reminder.into()),
            Part::Text(reminder.into())
        ]
    );
}

#[test]
fn a_clip_spans_blocks_and_respects_characters() {
    let document =
        Document::parse(r#"{"c":[{"text":"aéé"},{"text":"gone"},{"image":1},{"text":"折折z"}]}"#)
            .unwrap();
    let content = Content {
        owner: document.root(),
        key: "c",
        text_type: "",
    };
    let mut splice = Splice::new(document.root());
    content::clip(
        &mut splice,
        &content.texts(),
        &Clip {
            keep_bytes: 9,
            notice: "…".into(),
        },
    );
    content.prepend(&mut splice, "T\n");
    assert_eq!(
        splice.text(),
        r#"{"c":[{"text":"T\naé…"},{"image":1},{"text":"折z"}]}"#
    );
}

#[test]
fn triggers_count_only_when_nothing_else_is_there() {
    let found = |text: &str| {
        triggers::extract(text)
            .iter()
            .map(|trigger| format!("{}({})", trigger.name, trigger.arguments))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        found("\n<acp_status/> <acp_search_context> q </acp_search_context>\n"),
        ["status()", "search_context(q)"]
    );
    assert_eq!(
        found("<acp_compress>a </acp_compress> b</acp_compress>"),
        ["compress(a </acp_compress> b)"]
    );
    for json in [
        r#"[{"summary":"a </acp_compress><acp_status> b"}]"#,
        r#"[{"summary":"\"}]</acp_compress><acp_status/>\\"}]"#,
        r#"[{"summary":"a " quote </acp_compress><acp_status> b"}]"#,
    ] {
        let compress = format!("compress({json})");
        for (text, count) in [
            (format!("<acp_compress>{json}</acp_compress>"), 1),
            (
                format!("<acp_compress>{json}</acp_compress>\n<acp_status/>"),
                2,
            ),
        ] {
            assert_eq!(found(&text), [&compress, "status()"][..count], "{text}");
        }
    }
    let json = r#"[{"summary":"a </acp_compress>"}]"#;
    let compress = format!("compress({json})");
    assert_eq!(found(&format!("<acp_compress>{json}\n")), [&*compress]);
    assert_eq!(
        found(&format!("<acp_compress>{json}<acp_status/>")),
        [&compress, "status()"]
    );
    for text in [
        "<acp_status/> then",
        "so <acp_status/>",
        "<acp_compress>{",
        "<acp_a></acp_b>",
        "<acp_/>",
    ] {
        assert!(found(text).is_empty(), "{text}");
    }
}

#[test]
fn arguments_become_json_that_any_server_parses() {
    for (written, valid) in [
        (
            r#"{ "b": 1, "a": "\ud83d\ude00 \\ud99c \uFFFD" }"#,
            r#"{ "b": 1, "a": "\ud83d\ude00 \\ud99c \uFFFD" }"#,
        ),
        (
            r#"{"a":"\ud99c \udc00\ud83d\ud83d\ude00"}"#,
            r#"{"a":"\ufffd \ufffd\ufffd\ud83d\ude00"}"#,
        ),
        (
            r#"{"a":"the "old" \ud99c"#,
            r#"{"INVALID_JSON":"{\"a\":\"the \"old\" \\ud99c"}"#,
        ),
        (" ", "{}"),
    ] {
        assert_eq!(valid_arguments(written), valid);
        serde_json::from_str::<serde_json::Value>(valid).unwrap();
    }
}

#[test]
fn errors_are_classified_by_their_wording() {
    use ErrorClass::{Fatal, Overflow, Retryable, StaleReasoning};
    for (status, body, class) in [
        (
            400,
            r#"{"message": "prompt is too long: 210000 tokens \u003e 200000 maximum"}"#,
            Overflow(Some(200_000)),
        ),
        (
            400,
            "This model's maximum context length is 131,072 tokens. You requested 140000",
            Overflow(Some(131_072)),
        ),
        (
            400,
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            Overflow(Some(1_048_576)),
        ),
        (
            400,
            "Range of input length should be [1, 30720]",
            Overflow(Some(30_720)),
        ),
        (400, r#"{"error": {"code": "1261"}}"#, Overflow(None)),
        (
            400,
            "prompt token count of 140000 exceeds the limit of 128000",
            Overflow(Some(128_000)),
        ),
        (
            400,
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            Overflow(Some(8192)),
        ),
        (
            400,
            "invalid params, context window exceeds limit (2013)",
            Overflow(None),
        ),
        (
            400,
            "Trying to keep the first 5000 tokens. However, the model is loaded with context length of only 4096 tokens",
            Overflow(Some(4096)),
        ),
        (
            400,
            "Your input of 300000 tokens exceeds the model's context window",
            Overflow(None),
        ),
        (
            400,
            "input length and `max_tokens` exceed context limit: 198000 + 21333 > 200000, decrease input length",
            Overflow(Some(200_000)),
        ),
        (
            400,
            "The prompt exceeds the context window of 128k tokens",
            Overflow(None),
        ),
        (
            400,
            "Input is too long: 5300000 > 5242880 bytes",
            Overflow(None),
        ),
        (
            413,
            "Request body too large for gpt-4o model. Max size: 8000 tokens.",
            Overflow(Some(8000)),
        ),
        (413, "", Fatal),
        (
            413,
            r#"{"error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}"#,
            Fatal,
        ),
        (
            400,
            "Too much media: 0 document pages + 101 images > 100",
            Fatal,
        ),
        (
            400,
            "image size of 6000000 exceeds the limit of 5242880",
            Fatal,
        ),
        (
            400,
            "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens",
            Fatal,
        ),
        (
            400,
            "Your credit balance is too low to access the API",
            Fatal,
        ),
        (
            402,
            "Prompt exceeds the context length that your credits allow",
            Fatal,
        ),
        (
            429,
            r#"{"error":{"code":"1113","message":"Insufficient balance"}}"#,
            Fatal,
        ),
        (
            429,
            "You exceeded your current quota, please check your plan and billing details",
            Retryable,
        ),
        (
            413,
            "Request too large: limit 6000 tokens per minute, rate_limit_exceeded",
            Retryable,
        ),
        (
            400,
            "Invalid `signature`: the block is bound to a different conversation",
            StaleReasoning,
        ),
        (
            400,
            "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
            StaleReasoning,
        ),
        (400, r#"{"error": {"code": 3007}}"#, Retryable),
        (529, "Overloaded", Retryable),
        (429, r#"{"error":{"code":"insufficient_quota"}}"#, Fatal),
        (401, "invalid x-api-key", Fatal),
    ] {
        assert_eq!(errors::classify(status, body), class, "{body}");
    }
}
