//! A conversation as one Markdown or JSON document, written as it is read.

use std::io::Write;

use super::entry::{Entry, Piece, PieceKind};
use super::plain::{inert, one_line, utc};
use super::{Reader, View};

/// The hand-off has what the model sees now, without reasoning and pleat's own exchanges.
pub fn markdown(reader: &Reader, is_full: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let conversation = &reader.conversation;
    writeln!(out, "# Conversation {}\n", conversation.id)?;
    let (started, updated) = (utc(conversation.started), utc(conversation.updated));
    writeln!(
        out,
        "From {started} to {updated} UTC, with {}.",
        code(&conversation.model)
    )?;
    writeln!(out, "{}", conversation.totals.sentence())?;

    let view = if is_full {
        View::Transcript
    } else {
        View::Live
    };
    let is_wanted =
        |piece: &&Piece| is_full || !(piece.hidden || piece.kind == PieceKind::Reasoning);
    reader.each_entry(view, |entry| {
        match entry {
            Entry::Block { facts, summary } => {
                writeln!(out, "\n## {}", facts.heading())?;
                if !facts.topic.is_empty() {
                    writeln!(out, "\nTopic {}:", code(&facts.topic))?;
                }
                fenced(&summary, out)?;
            }
            Entry::Step(step) => {
                writeln!(out, "\n## {}", step.heading())?;
                for piece in step.parts.iter().filter(is_wanted) {
                    write_piece(piece, out)?;
                }
            }
        }
        Ok(())
    })
}

fn write_piece(piece: &Piece, out: &mut impl Write) -> std::io::Result<()> {
    match (piece.caption(), piece.name.as_deref()) {
        ("", _) => {}
        (caption, None | Some("")) => writeln!(out, "\n{caption}:")?,
        (caption, Some(name)) => writeln!(out, "\n{caption} {}:", code(name))?,
    }
    for image in &piece.images {
        writeln!(out, "\n(An image, {}.)", code(&image.media_type))?;
    }
    fenced(&piece.text, out)
}

/// A fence that nothing in `text` can close.
fn fence(text: &str, least: usize) -> String {
    let places: Vec<usize> = memchr::memchr_iter(b'`', text.as_bytes()).collect();
    let longest = places.chunk_by(|a, b| a + 1 == *b).map(<[_]>::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}

fn fenced(text: &str, out: &mut impl Write) -> std::io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let fence = fence(text, 3);
    writeln!(
        out,
        "\n{fence}text\n{}\n{fence}",
        inert(text).trim_end_matches('\n')
    )
}

fn code(text: &str) -> String {
    let (fence, line) = (fence(text, 1), one_line(text));
    let gap = if line.is_empty() || fence.len() > 1 {
        " "
    } else {
        ""
    };
    format!("{fence}{gap}{line}{gap}{fence}")
}

/// The overview as `conversation`, and the view's entries as `messages`, one on each line.
pub fn json(reader: &Reader, view: View, out: &mut impl Write) -> anyhow::Result<()> {
    let overview = inert(&serde_json::to_string(&reader.overview())?);
    write!(out, "{{\"conversation\":{overview},\"messages\":[")?;
    let mut separator = "\n";
    reader.each_entry(view, |entry| {
        let separator = std::mem::replace(&mut separator, ",\n");
        Ok(write!(
            out,
            "{separator}{}",
            inert(&serde_json::to_string(&entry)?)
        )?)
    })?;
    Ok(writeln!(out, "\n]}}")?)
}
