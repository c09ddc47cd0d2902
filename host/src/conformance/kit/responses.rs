//! Checks on reading a response and writing the client's.

use anyhow::{Context, ensure};
use bytes::Bytes;
use serde_json::{Value, json};

use super::{declined, json_of, same, text};
use crate::adapters::{Adapter, wit};
use crate::conformance::play::{Heard, Played, Sample};
use crate::proxy::UpstreamResponse;

/// Besides being cut at every byte at once, a response is cut in two at this many places.
const TWO_WAY_CUTS: usize = 64;
const MARKER: &str = "[pleat] ";

/// Reads, as if an upstream had sent them, bytes that the adapter wrote for the client.
async fn read_back(
    parsed: &Sample<'_>,
    content_type: &str,
    sent: Vec<u8>,
) -> anyhow::Result<Heard> {
    // Some streams of lines call themselves JSON too.
    let is_whole = !parsed.request.streaming || sent.starts_with(b"[");
    if content_type.starts_with("application/json") && is_whole {
        json_of("the client's response", &sent)?;
    }
    let response = UpstreamResponse {
        status: 200,
        content_type: content_type.to_owned(),
        headers: Vec::new(),
        chunks: vec![sent.into()],
    };
    let heard = parsed.hear(&response).await;
    let heard = heard.context("the client's response cannot be read back")?;
    ensure!(
        heard.late_events == 0,
        "the client's response goes on after its end"
    );
    Ok(heard)
}

pub async fn chunk_boundaries(
    parsed: &Sample<'_>,
    response: &UpstreamResponse,
) -> anyhow::Result<()> {
    let play = async |chunks: Vec<Bytes>| {
        let response = response.with_chunks(chunks);
        let late_events = parsed.hear(&response).await?.late_events;
        ensure!(late_events == 0, "events follow `done` or `error`");
        let Played { heard, sent, .. } = parsed.play(&[&response], None).await?;
        Ok(json!({"read": heard[0].reading(), "sent": text(&sent)}))
    };
    let body = response.body();
    let whole = play(vec![body.clone()]).await?;
    for size in [1, 2, 7] {
        let chunks = body
            .chunks(size)
            .map(|chunk| body.slice_ref(chunk))
            .collect();
        let how = format!("in chunks of {size}");
        same(
            &format!("{how}, the response differs"),
            &whole,
            play(chunks).await.context(how)?,
        )?;
    }
    for at in (0..body.len()).step_by(body.len() / TWO_WAY_CUTS + 1) {
        let how = format!("cut at byte {at}");
        let halves = vec![body.slice(..at), body.slice(at..)];
        same(
            &format!("{how}, the response differs"),
            &whole,
            play(halves).await.context(how)?,
        )?;
    }
    Ok(())
}

pub async fn one_round(parsed: &Sample<'_>, response: &UpstreamResponse) -> anyhow::Result<()> {
    let Played { heard, sent, .. } = parsed.play(&[response], None).await?;
    let relayed = read_back(parsed, &heard[0].content_type, sent).await?;
    same(
        "the client's response does not read as the upstream's",
        heard[0].reading(),
        relayed.reading(),
    )
}

/// Plays the response three times, as two hidden rounds and a last one.
pub async fn several_rounds(
    parsed: &Sample<'_>,
    response: &UpstreamResponse,
) -> anyhow::Result<()> {
    let Played {
        heard,
        sent,
        requests,
    } = parsed.play(&[response; 3], None).await?;
    for (earlier_rounds, body) in requests.iter().enumerate() {
        let continues = super::requests::read_back(parsed, body).await?.continues;
        same(
            "a round's request must continue a response if the client's does",
            parsed.request.continues.is_some(),
            continues.is_some(),
        )?;
        if let (Some(id), Some(round), 1..) = (continues, &heard[0].round, earlier_rounds) {
            let complaint = "a later round must continue the round before it";
            same(complaint, &round.id, text(&body[id.range()]))?;
        }
    }
    same(
        "a later round reads differently from the first",
        heard[0].reading(),
        heard[2].reading(),
    )?;
    let (round, merged) = (
        &heard[0],
        read_back(parsed, &heard[0].content_type, sent).await?,
    );
    ensure!(
        merged.round.is_some(),
        "the client's response does not end cleanly"
    );

    // The client of a continuation gets no markers, since nothing could take them out again. Its
    // rounds' texts may be blocks of their own, with no line break between them.
    let is_continuation = parsed.request.continues.is_some();
    let lines = |words: &str| {
        let lines = words.lines().filter(|line| !line.is_empty());
        let lines = lines.map(|line| line.strip_prefix(MARKER).map_or(line, |_| MARKER));
        let lines: Vec<_> = lines.map(str::to_owned).collect();
        if is_continuation {
            vec![lines.concat()]
        } else {
            lines
        }
    };
    let between = if is_continuation { "" } else { MARKER };
    let expected = [round.text.as_str(); 3].join(&format!("\n{between}\n"));
    same(
        "the client must get each round's text, and each marker on a line of its own",
        lines(&expected),
        lines(&merged.text),
    )?;
    let (expected, calls): (Vec<_>, Vec<_>) = (round.calls().collect(), merged.calls().collect());
    same(
        "the client must get the last round's calls and no others",
        expected,
        calls,
    )?;
    let total = round.output_tokens().saturating_mul(3);
    same(
        "the client's usage must count the output of all rounds",
        total,
        merged.output_tokens(),
    )
}

/// Plays the response alone, and then as a hidden round and a last one.
pub async fn passed_events(parsed: &Sample<'_>, response: &UpstreamResponse) -> anyhow::Result<()> {
    let heard = parsed.hear(response).await?;
    let called: Vec<_> = heard.calls().map(|call| call.name.clone()).collect();
    let play = async |rounds: usize, passing: Option<&[String]>| {
        let Played { heard, sent, .. } = parsed.play(&vec![response; rounds], passing).await?;
        let readings = heard
            .iter()
            .map(|heard| json!([heard.reading(), heard.has_content]));
        anyhow::Ok(json!({"read": readings.collect::<Value>(), "sent": text(&sent)}))
    };
    for (own_tools, rounds) in [(&[][..], 1), (&called, 2)] {
        same(
            "with `may-pass`, the response differs",
            play(rounds, None).await?,
            play(rounds, Some(own_tools)).await?,
        )?;
    }
    Ok(())
}

pub async fn failures(parsed: &Sample<'_>, response: &UpstreamResponse) -> anyhow::Result<()> {
    let failure = wit::Failure {
        status: 502,
        message: "the \"upstream\" is gone".to_owned(),
        upstream: Vec::new(),
    };
    let refusal = parsed
        .open_reply(&[])
        .await?
        .emit_error(&failure, false)
        .await?;
    let refusal = json_of("an HTTP error's body", &refusal)?.to_string();
    ensure!(
        refusal.contains(r#"the \"upstream\" is gone"#),
        "an HTTP error's body lacks the message: {refusal}"
    );

    let body = response.body();
    let third = response.with_chunks(vec![body.slice(..body.len() / 3)]);
    let (heard, sent) = match parsed.play(&[&third], None).await {
        Ok(mut played) => (played.heard.remove(0), played.sent),
        Err(error) => return declined(error),
    };
    ensure!(
        heard.round.is_none(),
        "the first third of the response ends in `done`"
    );
    if parsed.request.streaming && heard.failure.is_none() {
        let relayed = read_back(parsed, &heard.content_type, sent).await?;
        if parsed.adapter.cannot.stream_error {
            ensure!(relayed.round.is_none(), "a failed stream ends cleanly");
            return Ok(());
        }
        let failure = relayed
            .failure
            .context("a stream that ends in `emit-error` does not read as an error")?;
        ensure!(
            failure.message.contains("the upstream's response ended"),
            "the error event lacks the message: {:?}",
            failure.message
        );
    }
    Ok(())
}

pub async fn text_triggers(adapter: &Adapter) -> anyhow::Result<()> {
    let mut guest = adapter.instantiate_off_record().await?;
    for (words, expected) in [
        (
            r#"<acp_decompress>{"blockId":"b1"}</acp_decompress>"#,
            json!([{"name": "decompress", "arguments": r#"{"blockId":"b1"}"#}]),
        ),
        ("<acp_status>{}</acp_status> is how I would ask.", json!([])),
        ("<acp_compress>{", json!([])),
    ] {
        same(
            &format!("the triggers in {words:?} differ"),
            expected,
            guest.extract_text_triggers(words).await?,
        )?;
    }
    Ok(())
}
