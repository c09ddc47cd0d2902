//! `pleat conversations status-line`: one line for an agent's status bar.

use std::io::{self, IsTerminal as _, Write};

use anyhow::{Context as _, ensure};
use pleat_engine::bill::Saving;
use pleat_engine::tokens::rounded;
use serde::Deserialize;

use crate::conversations::{self, Error, Reader};
use crate::store::Store;

/// What Claude Code hands the command of its status line.
#[derive(Deserialize)]
struct Session {
    session_id: String,
}

pub fn run(
    store: &Store,
    tenant: &str,
    id: Option<String>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    const NEEDS: &str = "give an id, or JSON with a `session_id` on standard input";
    let found = match id {
        Some(id) => conversations::find_all(store, tenant, &id)?,
        None => {
            ensure!(!io::stdin().is_terminal(), NEEDS);
            let session: Session = serde_json::from_reader(io::stdin().lock()).context(NEEDS)?;
            match conversations::find_all(store, tenant, &session.session_id) {
                Err(Error::Unknown(_)) => return Ok(writeln!(out, "pleat: no requests yet")?),
                found => found?,
            }
        }
    };
    // Retries and sub-agents are paid for too.
    let saving = found.iter().fold(Saving::default(), |sum, conversation| {
        let more = conversation.totals.saving;
        Saving {
            cost: sum.cost + more.cost,
            baseline_cost: sum.baseline_cost + more.baseline_cost,
            dollars: [sum.dollars, more.dollars]
                .into_iter()
                .flatten()
                .reduce(|a, b| a + b),
            unpriced_requests: sum.unpriced_requests + more.unpriced_requests,
        }
    });
    let reader = Reader::open(store, found[0].clone(), Vec::new())?;
    let (context, tokens) = (reader.context(), rounded(reader.context_tokens()));
    let folds = context.blocks.len();
    let plural = if folds == 1 { "" } else { "s" };
    let paused = if context.is_paused { ", paused" } else { "" };
    Ok(writeln!(
        out,
        "pleat: {tokens} tokens · {folds} active fold{plural}{paused} · {saving}"
    )?)
}
