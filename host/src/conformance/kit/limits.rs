//! Checks that an adapter stays within the sandbox's limits on input that is large or wrong.

use anyhow::{Context, ensure};

use super::declined;
use super::requests::{as_sent, read_back};
use crate::conformance::play::{Additions, Sample};

const LARGE_REQUEST_BYTES: usize = 1 << 20;
const DEEP_NESTING: usize = 100_000;

pub async fn large_request(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let history = as_sent(parsed);
    let repeats = LARGE_REQUEST_BYTES.div_ceil(parsed.messages().map(<[u8]>::len).sum());
    let entries = vec![history; repeats].concat();
    let (body, _) = parsed.build(&entries, Additions::PromptAndTool).await?;
    let found = read_back(parsed, &body).await?.messages.len();
    ensure!(
        found == entries.len(),
        "a history of {} messages reads as {found}",
        entries.len()
    );
    Ok(())
}

/// An adapter may decline any of these, but must not trap on one.
pub async fn malformed_input(parsed: &Sample<'_>) -> anyhow::Result<()> {
    let body = &parsed.exchange.body;
    let nested = ["[".repeat(DEEP_NESTING), "]".repeat(DEEP_NESTING)].concat();
    let mut inputs = vec![
        ("nothing", Vec::new()),
        ("a JSON value of the wrong kind", b"[null]".to_vec()),
        ("half a request", body[..body.len() / 2].to_vec()),
        (
            "bytes that are not UTF-8",
            b"data: {\"\xff\":\"\xc3\"}\n\n".to_vec(),
        ),
        ("deep nesting", nested.clone().into_bytes()),
    ];
    if parsed.is_rebuilt() {
        inputs.extend([
            ("a message that is a number", parsed.body_with(b"7")?),
            ("a message with no fields", parsed.body_with(b"{}")?),
            (
                "a deeply nested message",
                parsed.body_with(nested.as_bytes())?,
            ),
        ]);
    }
    for (what, bytes) in inputs {
        feed(parsed, &bytes)
            .await
            .with_context(|| format!("given {what}"))?;
    }
    Ok(())
}

async fn feed(parsed: &Sample<'_>, bytes: &[u8]) -> anyhow::Result<()> {
    let mut guest = parsed.adapter.instantiate_off_record().await?;
    let _parsed_or_declined = guest.parse_request(&parsed.exchange.head, bytes).await?;
    guest.classify_error(400, bytes).await?;
    for response in parsed.exchange.responses.iter().take(1) {
        let garbled = response.with_chunks(vec![bytes.to_vec().into()]);
        parsed
            .hear(&garbled)
            .await
            .map(drop)
            .or_else(|fault| declined(fault.into()))?;
    }
    Ok(())
}
