//! Checks on what a guest returns, after which the host slices by its spans without looking.

use crate::adapters::wit::{Content, Entry, Envelope, Event, Layout, Parsed, Piece, Request, Span};
use crate::adapters::{FaultKind, Settings};

/// A separator is repeated for every entry, so the output limit alone would not bound it.
const MAX_SEPARATOR_BYTES: usize = 64;

pub fn request(request: &Request, body_len: usize) -> Result<(), FaultKind> {
    let mut previous_end = 0;
    for Span { start, end } in request.messages.iter().map(|message| message.span) {
        within(Span { start, end }, body_len)?;
        if start < previous_end || start == end {
            return invalid(format!(
                "the message span {start}..{end}, which is empty or out of order"
            ));
        }
        previous_end = end;
    }
    if let Some(continues) = request.continues {
        within(continues, body_len)?;
        if let (Some(first), Some(last)) = (request.messages.first(), request.messages.last()) {
            outside(
                continues,
                Span {
                    start: first.span.start,
                    end: last.span.end,
                },
            )?;
        }
    }
    Ok(())
}

pub fn entries(
    built: &[Vec<Piece>],
    entries: &[Entry],
    settings: &Settings,
) -> Result<(), FaultKind> {
    if built.len() != entries.len() {
        return invalid(format!(
            "{} lists of pieces for {} entries",
            built.len(),
            entries.len()
        ));
    }
    for (pieces, entry) in built.iter().zip(entries) {
        copies(pieces).try_for_each(|span| within(span, source_len(entry)))?;
    }
    bounded(
        built.iter().flatten(),
        entries.iter().map(source_len).sum(),
        settings,
    )
}

/// The size of the client's message in an entry.
pub fn source_len(entry: &Entry) -> usize {
    match &entry.content {
        Content::Client(client) => client.message.len(),
        _ => 0,
    }
}

pub fn layout(layout: &Layout, envelope: &Envelope, settings: &Settings) -> Result<(), FaultKind> {
    if layout.separator.len() > MAX_SEPARATOR_BYTES {
        return invalid(format!("a separator of over {MAX_SEPARATOR_BYTES} bytes"));
    }
    for span in copies(&layout.before).chain(copies(&layout.after)) {
        within(span, envelope.body.len())?;
        outside(span, envelope.history)?;
    }
    bounded(
        layout.before.iter().chain(&layout.after),
        envelope.body.len(),
        settings,
    )
}

pub fn parsed(Parsed { passed, events }: &Parsed, may_pass: bool) -> Result<(), FaultKind> {
    if passed
        .as_ref()
        .is_some_and(|passed| !may_pass || passed.text.contains('<'))
    {
        return invalid("passed events that the host had to see first".into());
    }
    for event in events {
        if let Event::Error(failure) = event
            && !(400..600).contains(&failure.status)
        {
            return invalid(format!("an error with the status {}", failure.status));
        }
    }
    Ok(())
}

fn copies(pieces: &[Piece]) -> impl Iterator<Item = Span> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Copy(span) => Some(*span),
        Piece::Literal(_) => None,
    })
}

fn within(Span { start, end }: Span, len: usize) -> Result<(), FaultKind> {
    if start > end || end as usize > len {
        return invalid(format!(
            "the span {start}..{end}, which is out of range for {len} bytes"
        ));
    }
    Ok(())
}

fn outside(Span { start, end }: Span, history: Span) -> Result<(), FaultKind> {
    if start < history.end && history.start < end {
        return invalid(format!(
            "the span {start}..{end}, which reaches into the history"
        ));
    }
    Ok(())
}

/// Only what the pieces add to their source counts.
fn bounded<'a>(
    pieces: impl Iterator<Item = &'a Piece>,
    source_len: usize,
    settings: &Settings,
) -> Result<(), FaultKind> {
    let len = |piece: &Piece| match piece {
        Piece::Copy(span) => span.range().len(),
        Piece::Literal(bytes) => bytes.len(),
    };
    let total = pieces.map(len).fold(0, usize::saturating_add);
    output(total.saturating_sub(source_len), settings)
}

pub fn output(bytes: usize, settings: &Settings) -> Result<(), FaultKind> {
    if bytes > settings.output_bytes() {
        return Err(FaultKind::Output(settings.output_mb.get()));
    }
    Ok(())
}

fn invalid(what: String) -> Result<(), FaultKind> {
    Err(FaultKind::Invalid(what))
}
