//! `pleat conversations list`.

use std::io::Write;

use pleat_engine::tokens::rounded_sum;

use super::preview;
use crate::conversations::plain::{cache_hits, inert, utc};
use crate::store::{Arrangement, Conversation, Selection, Store};

/// Each column's heading, and whether it is aligned on the right.
const COLUMNS: [(&str, bool); 10] = [
    ("ID", false),
    ("UPDATED (UTC)", false),
    ("AGENT", false),
    ("PROJECT", false),
    ("FOLDS MADE", true),
    ("SENT", true),
    ("UNFOLDED", true),
    ("CACHED", true),
    ("ESTIMATE", false),
    ("FIRST PROMPT", false),
];

pub fn run(
    store: &Store,
    tenant: &str,
    limit: Option<u64>,
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let selection = Selection {
        since: 0,
        offset: 0,
        limit: limit.unwrap_or(u64::MAX),
    };
    let arrangement = Arrangement {
        nests_forks: !json,
        ..Arrangement::default()
    };
    let listing = store.arranged_conversations(tenant, &selection, &arrangement)?;
    if json {
        let json = serde_json::to_string_pretty(&listing)?;
        return Ok(writeln!(out, "{}", inert(&json))?);
    }
    if listing.total == 0 {
        let advice = "Start one with `pleat run claude`.";
        return Ok(writeln!(out, "No conversations yet. {advice}")?);
    }
    let headings = COLUMNS.map(|(heading, _)| heading.to_owned());
    let rows = listing.conversations.iter().map(cells);
    let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
    let widths: [usize; COLUMNS.len()] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.max().unwrap_or(0)
    });
    for row in &rows {
        let cells = row.iter().zip(widths).zip(COLUMNS);
        let padded = cells.map(|((cell, width), (_, is_right))| match is_right {
            true => format!("{cell:>width$}"),
            false => format!("{cell:width$}"),
        });
        writeln!(out, "{}", Vec::from_iter(padded).join("  ").trim_end())?;
    }
    Ok(writeln!(out, "\n{}", listing.totals.sentence())?)
}

fn cells(conversation: &Conversation) -> [String; COLUMNS.len()] {
    let totals = &conversation.totals;
    let name = |text: &str| preview(if text.is_empty() { "-" } else { text }, 24);
    let mut folders = conversation.project.split(['/', '\\']);
    [
        conversation.id.clone(),
        utc(conversation.updated),
        name(&conversation.agent),
        name(folders.rfind(|it| !it.is_empty()).unwrap_or_default()),
        totals.folds.to_string(),
        rounded_sum(totals.sent_tokens),
        rounded_sum(totals.baseline_tokens),
        cache_hits(totals),
        totals.saving.to_string(),
        match &conversation.forked_from {
            Some(origin) if conversation.nested => format!("└ fork of {origin:.8}"),
            _ => preview(&conversation.title, 50),
        },
    ]
}
