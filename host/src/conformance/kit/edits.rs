//! Checks on `build-entries`: each edit is made, and the result read back.

use anyhow::{Context, ensure};
use serde_json::json;

use super::requests::{as_sent, read_back};
use super::{same, text};
use crate::adapters::wit::{self, Content, Part, Role};
use crate::conformance::play::{Additions, MARKER, Sample, TAG, TOOL, entry, meaning, unedited};

/// Text that breaks a request if it is pasted in without escaping.
const AWKWARD: &str = "\"quoted\" \\ é 折\nsecond line";

struct Rebuilt {
    body: Vec<u8>,
    messages: Vec<wit::Message>,
}

impl Rebuilt {
    async fn of(parsed: &Sample<'_>, entries: &[wit::Entry]) -> anyhow::Result<Self> {
        let (body, _) = parsed.build(entries, Additions::Nothing).await?;
        Ok(Self {
            messages: read_back(parsed, &body).await?.messages,
            body,
        })
    }

    fn parts(&self) -> Vec<Part> {
        self.messages
            .iter()
            .flat_map(|message| message.parts.clone())
            .collect()
    }

    /// All the words of the speakers and their tools.
    fn words(&self) -> String {
        let words = self.parts().into_iter().filter_map(|part| match part {
            Part::Text(words) | Part::Reminder(words) => Some(words),
            Part::Result(result) => Some(result.text),
            _ => None,
        });
        words.collect::<Vec<_>>().join("\n")
    }

    /// The last message as a client would send it back, with an edit.
    fn resent(&self, edit: impl FnOnce(&mut wit::ClientEntry)) -> anyhow::Result<wit::Entry> {
        let message = self.messages.last().context("the built entry is missing")?;
        let mut client = unedited(&self.body[message.span.range()]);
        edit(&mut client);
        Ok(entry(Content::Client(client)))
    }
}

fn say(role: Role, words: &str) -> wit::Entry {
    entry(Content::Text(wit::TextEntry {
        role,
        text: words.to_owned(),
    }))
}

pub async fn tags_and_notes(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let mut entries = parsed.tagged();
    let takes_tag = |message: &wit::Message| matches!(message.role, Role::User | Role::Tool);
    let tags = parsed
        .request
        .messages
        .iter()
        .filter(|message| takes_tag(message))
        .count();
    let built = Rebuilt::of(parsed, &entries).await?;
    let found = text(&built.body).matches(TAG).count();
    ensure!(
        found == tags,
        "{tags} entries were given a tag, but {found} tags stand in the request"
    );

    let Some(last) = parsed.request.messages.iter().rposition(takes_tag) else {
        return Ok(());
    };
    entries[last].notes.push(AWKWARD.to_owned());
    let found = Rebuilt::of(parsed, &entries)
        .await?
        .words()
        .matches(AWKWARD)
        .count();
    ensure!(
        found == 1,
        "a note on message {last} reads back {found} times, not once"
    );
    Ok(())
}

pub async fn inserted_entries(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let marked = format!("{AWKWARD}\n{MARKER}\nAfterwards.");
    let built = Rebuilt::of(
        parsed,
        &[say(Role::User, AWKWARD), say(Role::Assistant, &marked)],
    )
    .await?;
    let read: Vec<_> = built
        .messages
        .iter()
        .map(|message| (message.role, &message.parts))
        .collect();
    let expected = [
        (Role::User, [Part::Text(AWKWARD.to_owned())]),
        (Role::Assistant, [Part::Text(marked)]),
    ];
    same("text entries read back differently", expected, read)?;

    for (markers, kept) in [(wit::Markers::Strip, 1), (wit::Markers::SkipPastLast, 0)] {
        let words = Rebuilt::of(parsed, &[built.resent(|client| client.markers = markers)?])
            .await?
            .words();
        ensure!(
            !words.contains("[pleat]")
                && words.contains("Afterwards.")
                && words.matches(AWKWARD).count() == kept,
            "{markers:?} left {words:?}"
        );
    }
    if parsed.request.inserted_calls != wit::InsertedCalls::Never
        && !parsed.adapter.cannot.inject_tools
    {
        inserted_call(parsed).await?;
    }
    Ok(())
}

async fn inserted_call(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let (id, name, output) = ("kitcall01".to_owned(), TOOL.to_owned(), AWKWARD.repeat(100));
    let arguments = json!({"id": AWKWARD}).to_string();
    let call = wit::ToolCall {
        id: id.clone(),
        name: name.clone(),
        arguments,
    };
    let result = wit::ToolResult {
        call_id: id,
        name,
        text: output.clone(),
        images: Vec::new(),
        is_error: false,
    };
    let answers = Content::Answers(vec![wit::Answer {
        position: 0,
        result,
    }]);
    let entries = [
        say(Role::User, "Go on."),
        entry(Content::Call(call.clone())),
        entry(answers),
    ];
    let built = Rebuilt::of(parsed, &entries).await?;
    let read = built.parts().into_iter().filter_map(|part| match part {
        Part::Call(call) => Some(json!([
            call.name,
            serde_json::from_str::<serde_json::Value>(&call.arguments).ok()
        ])),
        Part::Result(result) => Some(json!(result.text)),
        _ => None,
    });
    let expected = json!([[TOOL, {"id": AWKWARD}], output]);
    same(
        "an inserted call and its result read back differently",
        expected,
        read.collect::<Vec<_>>(),
    )?;

    let clip = wit::Clip {
        keep_bytes: 101,
        notice: "(clipped)".to_owned(),
    };
    let words = Rebuilt::of(parsed, &[built.resent(|client| client.clip = Some(clip))?])
        .await?
        .words();
    ensure!(
        words.contains("(clipped)") && words.len() < 200,
        "a result clipped to 101 bytes reads {words:?}"
    );
    Ok(())
}

pub async fn replayed_round(parsed: &Sample<'_>, round: &wit::Round) -> anyhow::Result<()> {
    let replay = async |keeps_calls: bool, lead: &str, reasoning: wit::Reasoning| {
        let calls = round.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(keeps_calls.then(|| call.id.clone())),
            _ => None,
        });
        let (message, lead, calls) = (round.message.clone(), lead.to_owned(), calls.collect());
        let mut entries = as_sent(parsed);
        entries.push(entry(Content::Round(wit::RoundEntry {
            message,
            lead,
            reasoning,
            calls,
        })));
        let mut built = Rebuilt::of(parsed, &entries).await?;
        built
            .messages
            .drain(..parsed.request.messages.len().min(built.messages.len()));
        anyhow::Ok(built)
    };
    let whole = replay(true, "", wit::Reasoning::Keep).await?.parts();
    same(
        "`round.message`, replayed, does not read as `round.parts`",
        meaning(&round.parts),
        meaning(&whole),
    )?;

    let bare = replay(false, AWKWARD, wit::Reasoning::Stale).await?;
    ensure!(
        bare.words().starts_with(AWKWARD),
        "the lead does not open the replayed text: {:?}",
        bare.words()
    );
    let left = bare
        .parts()
        .into_iter()
        .find(|part| matches!(part, Part::Call(_) | Part::Reasoning(_)));
    ensure!(
        left.is_none(),
        "with its calls and stale reasoning removed, the round still holds {}",
        json!(left)
    );
    Ok(())
}
