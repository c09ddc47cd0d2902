//! Checks on reading a request and putting it together again.

use anyhow::ensure;
use serde_json::Value;

use super::{json_of, same, text};
use crate::adapters::wit;
use crate::conformance::play::{self, Additions, PROMPT, Sample, TOOL, identity, unedited_entry};

/// Each message is tried alone, from the end of the history, up to this many.
const MESSAGES_TRIED_ALONE: usize = 64;

pub fn as_sent(parsed: &Sample<'_>) -> Vec<wit::Entry> {
    parsed.messages().map(unedited_entry).collect()
}

/// Reads a body that the adapter built.
pub async fn read_back(parsed: &Sample<'_>, body: &[u8]) -> anyhow::Result<wit::Request> {
    if is_json(parsed) {
        json_of("the built request", body)?;
    }
    play::parse(parsed.adapter, &parsed.exchange.head, body).await
}

fn is_json(parsed: &Sample<'_>) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(&parsed.exchange.body).is_ok()
}

/// A body in the form in which it is compared: as JSON if the request is, or else byte for byte.
fn form(parsed: &Sample<'_>, what: &str, body: &[u8]) -> anyhow::Result<Value> {
    match is_json(parsed) {
        true => json_of(what, body),
        false => Ok(text(body).into()),
    }
}

fn identities(request: &wit::Request) -> Value {
    request.messages.iter().map(identity).collect()
}

pub async fn round_trip(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let mut messages: Vec<_> = parsed.messages().collect();
    let (_, separator) = parsed.build(&as_sent(parsed), Additions::Nothing).await?;
    // Only the white space between two messages may change.
    let rejoined = parsed.body_with(&messages.join(&separator[..]))?;
    let original = form(parsed, "the request", &parsed.exchange.body)?;
    same(
        "the messages' spans do not cover the history",
        original,
        form(parsed, "the history, rejoined", &rejoined)?,
    )?;

    // A message with a marker is partly pleat's own, and never goes up unedited.
    messages.retain(|message| !text(message).contains("[pleat]"));
    let entries: Vec<_> = messages.iter().copied().map(unedited_entry).collect();
    let expected = parsed.body_with(&messages.join(&separator[..]))?;
    let (built, _) = parsed.build(&entries, Additions::Nothing).await?;
    same(
        "with no edits, the request changed",
        form(parsed, "the request", &expected)?,
        form(parsed, "the built request", &built)?,
    )?;
    same(
        "with no edits, the request's bytes changed",
        text(&expected),
        text(&built),
    )
}

pub async fn stable_identity(parsed: &Sample<'_>) -> anyhow::Result<()> {
    if is_json(parsed) {
        let mut respelled = json_of("the request", &parsed.exchange.body)?;
        respelled.sort_all_objects();
        let again = read_back(parsed, &serde_json::to_vec_pretty(&respelled)?).await?;
        same(
            "key order and white space changed the messages",
            identities(&parsed.request),
            identities(&again),
        )?;
    }

    // The host leaves out the entries that it has seen. A system entry alone would open the history.
    let messages: Vec<_> = parsed.messages().zip(&parsed.request.messages).collect();
    let listed = (messages.into_iter().enumerate())
        .filter(|(_, (_, message))| message.role != wit::Role::System);
    for (index, (bytes, message)) in listed.rev().take(MESSAGES_TRIED_ALONE) {
        let alone = read_back(parsed, &parsed.body_with(bytes)?).await?;
        same(
            &format!("message {index} reads differently without the others"),
            [identity(message)],
            identities(&alone),
        )?;
    }
    Ok(())
}

pub async fn prompt_and_tools(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let (built, _) = parsed
        .build(&as_sent(parsed), Additions::PromptAndTool)
        .await?;
    let request = read_back(parsed, &built).await?;
    let count = text(&built).matches(PROMPT).count();
    ensure!(
        count == 1,
        "the prompt stands {count} times in the request, not once"
    );
    same(
        "adding the prompt changed the history",
        identities(&parsed.request),
        identities(&request),
    )?;
    let mut tools = parsed.request.tool_names.clone();
    let cannot = parsed.adapter.cannot;
    tools.extend((!cannot.inject_tools).then(|| TOOL.to_owned()));
    same(
        "pleat's tool must be declared after the client's",
        tools,
        &request.tool_names,
    )?;
    if cannot.inject_tools || cannot.forbid_tools {
        return Ok(());
    }

    let (forbidding, _) = parsed
        .build(&as_sent(parsed), Additions::PromptAndForbiddenTool)
        .await?;
    read_back(parsed, &forbidding).await?;
    ensure!(
        forbidding != built,
        "`forbid-tools` changed nothing; if the protocol has no way, say so in `cannot`"
    );
    Ok(())
}
