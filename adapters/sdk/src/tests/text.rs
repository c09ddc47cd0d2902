//! What the SDK reads in words: markers, reminders, triggers, errors and model names.

use crate::content::{self, Content};
use crate::json::{Document, Splice};
use crate::types::{Clip, ErrorClass, Markers, Part, Role};
use crate::{errors, markers, parts, request, triggers};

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
    let found = |text| {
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
        (413, "", Overflow(None)),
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

#[test]
fn newer_claudes_bind_their_reasoning() {
    for model in [
        "claude-opus-5-6",
        "anthropic/claude-sonnet-5.5",
        "us.anthropic.claude-fable-5-1-v1:0",
        "claude-haiku-6",
        "claude-5.10-opus",
    ] {
        assert!(request::binds_reasoning(model), "{model}");
    }
    for model in [
        "claude-sonnet-4-6",
        "claude-opus-5-20260601",
        "claude-3-5-sonnet-20241022",
        "claude-fable-5",
        "gpt-6.3",
    ] {
        assert!(!request::binds_reasoning(model), "{model}");
    }
}
