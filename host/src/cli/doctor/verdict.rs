//! What worked in a live check. It goes by the journal, since a model may claim what it has not done.

use std::path::Path;

use anyhow::anyhow;
use pleat_engine::{Form, opening_of};

use super::exercise;
use crate::access::LOCAL_TENANT;
use crate::cli::finding::{Finding, Status};
use crate::conversations::{Entry, Piece, PieceKind, Reader, View};
use crate::journal;
use crate::launcher::trial::TrialResult;
use crate::lessons::{Lessons, Record};
use crate::store::{Conversation, Location, Selection, Store};

const QUOTED_CHARACTERS: usize = 200;

pub fn of(data_dir: &Path, ending: &TrialResult) -> anyhow::Result<Vec<Finding>> {
    let (conversations, entries) = read_journal(data_dir)?;
    let mut findings = vec![route(&conversations, ending)];
    let was_answered = ending.totals.turns > 0;
    if was_answered {
        findings.extend([
            fold(&entries),
            recall("search", "search_context", &entries),
            recall("decompress", "decompress", &entries),
        ]);
    }
    findings.push(answer(ending));
    findings.extend(refusals(data_dir, ending));
    findings.extend(was_answered.then(|| Finding::new("usage", Status::Ok, ending.totals.usage())));
    Ok(findings)
}

/// The agent may also have asked for a title, or begun again.
fn read_journal(data_dir: &Path) -> anyhow::Result<(Vec<Conversation>, Vec<Entry>)> {
    let store = Store::open(&Location::Folder(data_dir.into()))?;
    let all = Selection {
        since: 0,
        offset: 0,
        limit: 100,
    };
    let conversations = store.conversations(LOCAL_TENANT, &all)?.conversations;
    let mut entries = Vec::new();
    for conversation in &conversations {
        let reader = Reader::open(&store, conversation.clone(), Vec::new())?;
        reader.each_entry(View::Transcript, |entry| {
            entries.push(entry);
            Ok(())
        })?;
    }
    Ok((conversations, entries))
}

fn route(conversations: &[Conversation], ending: &TrialResult) -> Finding {
    let answered = conversations.iter().filter(|it| it.totals.requests > 0);
    let result = match (
        answered.max_by_key(|it| it.totals.requests),
        ending.totals.errors,
    ) {
        (Some(it), _) => Ok(format!(
            "{} at {} answers through pleat",
            it.model, it.upstream
        )),
        (None, Some((status, _))) => Err(anyhow!(
            "no request was answered, and the last ended with status {status}; see whether the agent works without pleat"
        )),
        _ if ending.totals.requests() == 0 => Err(anyhow!("no request went through pleat")),
        _ => Err(anyhow!(
            "requests reached pleat, but none was answered in a form that it folds"
        )),
    };
    Finding::of("route", result)
}

fn fold(entries: &[Entry]) -> Finding {
    let block = entries.iter().find_map(|entry| match entry {
        Entry::Block { facts, .. } if !facts.mechanical => Some(facts),
        _ => None,
    });
    let Some(block) = block else {
        return shortfall("fold", "compress", entries);
    };
    let (before, after) = (block.original_tokens, block.summary_tokens);
    let detail = format!("the model folded {before} tokens into {after}");
    Finding::new("fold", Status::Ok, detail)
}

fn recall(check: &str, tool: &str, entries: &[Entry]) -> Finding {
    let number = exercise::answer();
    if results(tool, entries).any(|result| result.text.contains(&number)) {
        Finding::new(
            check,
            Status::Ok,
            format!("{tool} brought back a folded line"),
        )
    } else {
        shortfall(check, tool, entries)
    }
}

fn shortfall(check: &str, tool: &str, entries: &[Entry]) -> Finding {
    match results(tool, entries).last() {
        None => Finding::new(
            check,
            Status::Untried,
            format!("the model did not call {tool}"),
        ),
        Some(result) => {
            let words = opening_of(&result.text, QUOTED_CHARACTERS);
            Finding::new(check, Status::Problem, format!("{tool} answered: {words}"))
        }
    }
}

fn results<'a>(tool: &'a str, entries: &'a [Entry]) -> impl Iterator<Item = &'a Piece> {
    let pieces = entries.iter().flat_map(|entry| match entry {
        Entry::Step(step) => &step.parts[..],
        Entry::Block { .. } => &[],
    });
    pieces.filter(move |piece| {
        let name = piece.name.as_deref().unwrap_or_default();
        piece.hidden && piece.kind == PieceKind::Result && name.trim_start_matches("pleat_") == tool
    })
}

fn refusals(data_dir: &Path, ending: &TrialResult) -> Vec<Finding> {
    let records = Lessons::open(data_dir, journal::now()).all();
    // A failure may be a refusal from which there was nothing to learn.
    if records.is_empty() && ending.failure.is_none() && ending.totals.turns > 0 {
        let detail = "the provider took pleat's requests in their usual form";
        return vec![Finding::new("refusal", Status::Ok, detail)];
    }
    let finding = |record: &Record| match record.lesson.form {
        Form::Original => Finding::refusal(record, Status::Problem),
        _ => Finding::refusal(record, Status::Noted),
    };
    records.iter().map(finding).collect()
}

fn answer(ending: &TrialResult) -> Finding {
    let result = match &ending.failure {
        Some(failure) => Err(anyhow!("{failure}")),
        None if ending.output.contains(&exercise::answer()) => {
            Ok("the agent printed the number that was asked for".into())
        }
        None => {
            let output = ending.output.trim();
            let start = output.len().saturating_sub(QUOTED_CHARACTERS);
            let end = &output[output.ceil_char_boundary(start)..];
            Err(anyhow!(
                "the number is not in the agent's output, which ends: {end}"
            ))
        }
    };
    Finding::of("answer", result)
}
