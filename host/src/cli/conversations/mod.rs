//! `pleat conversations`. It reads the journal itself, so it works with or without a proxy.

mod removal;

use std::io::{self, BufWriter, Write};

use clap::{Subcommand, ValueEnum};

use crate::access::LOCAL_TENANT;
use crate::config::Config;
use crate::conversations::plain::{cache_hits, inert, one_line, utc};
use crate::conversations::{self, Entry, Reader, View, export};
use crate::store::{Age, Location, Selection, Store, time_ago};
use pleat_engine::tokens::rounded_sum;

/// How much of each text `show` prints without `--full`.
const PREVIEW_CHARACTERS: usize = 160;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Whose conversations, where the proxy has access tokens
    #[arg(long, global = true, default_value = LOCAL_TENANT, value_name = "NAME")]
    tenant: String,
}

#[derive(Subcommand)]
enum Command {
    /// List conversations, the latest first, with what pleat saved
    List {
        /// At most this many
        #[arg(long, value_name = "COUNT")]
        limit: Option<u64>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a conversation's steps and summaries
    Show {
        /// Its id, or enough of the beginning
        id: String,
        #[arg(long, value_enum, default_value_t = ViewName::Folded)]
        view: ViewName,
        /// Print each text whole, not just its beginning
        #[arg(long)]
        full: bool,
        /// Print JSON, with each text whole
        #[arg(long)]
        json: bool,
    },
    /// Print a hand-off in Markdown: the summaries, and the steps that are not folded
    Export {
        /// Its id, or enough of the beginning
        id: String,
        /// Every step, with reasoning and pleat's hidden exchanges
        #[arg(long)]
        full: bool,
        /// Everything that --full has, and images, as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove conversations and their content for good, but for what another still uses
    Delete {
        /// Their ids, or enough of each beginning
        #[arg(required_unless_present = "all", conflicts_with_all = ["all", "all_tenants"])]
        ids: Vec<String>,
        /// Every conversation
        #[arg(long)]
        all: bool,
        /// With --all: those of every tenant
        #[arg(long, requires = "all", conflicts_with = "tenant")]
        all_tenants: bool,
    },
    /// Delete the conversations that have been idle for long
    Prune {
        /// The time since their last turn, such as 30d, 12h or 2w
        #[arg(long, value_name = "AGE")]
        older_than: Age,
        /// Those of every tenant
        #[arg(long, conflicts_with = "tenant")]
        all_tenants: bool,
        /// Only say how many would go
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy every tenant's conversations from SQLite to PostgreSQL
    Move {
        /// postgres://USER@HOST/DATABASE, with any password in PGPASSWORD
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum ViewName {
    /// Summaries in place of the steps that they stand for
    Folded,
    /// Every step, and each fold where it happened
    Transcript,
    /// What the model sees now
    Live,
}

/// Blocks.
pub fn run(arguments: Arguments, config: &Config) -> anyhow::Result<()> {
    let store = &Store::open(&config.store)?;
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = dispatch(arguments, config, store, &mut out).and_then(|()| Ok(out.flush()?));
    let kind = |error: &anyhow::Error| error.downcast_ref().map(io::Error::kind);
    match outcome {
        Err(error) if kind(&error) == Some(io::ErrorKind::BrokenPipe) => Ok(()),
        outcome => outcome,
    }
}

fn dispatch(
    arguments: Arguments,
    config: &Config,
    store: &Store,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let tenant = &arguments.tenant;
    let open = |id: &str| Reader::open(store, conversations::find(store, tenant, id)?, Vec::new());
    let whose = |all_tenants: bool| (!all_tenants).then_some(tenant.as_str());
    match arguments.command {
        Command::List { limit, json } => list(store, tenant, limit, json, out),
        Command::Show {
            id,
            view,
            full,
            json,
        } => {
            let view = match view {
                ViewName::Folded => View::Folded(None),
                ViewName::Transcript => View::Transcript,
                ViewName::Live => View::Live,
            };
            if json {
                export::json(&open(&id)?, view, out)
            } else {
                show(&open(&id)?, view, full, out)
            }
        }
        Command::Export { id, json: true, .. } => export::json(&open(&id)?, View::Transcript, out),
        Command::Export { id, full, .. } => export::markdown(&open(&id)?, full, out),
        Command::Delete {
            all: true,
            all_tenants,
            ..
        } => removal::prune(store, whose(all_tenants), u64::MAX, false, out),
        Command::Delete { ids, .. } => removal::delete(store, tenant, &ids, out),
        Command::Move { to } => {
            let roots = &config.outbound.extra_root_certificates;
            let target = Location::new(Some(&to), &config.data_dir, roots)?;
            let count = removal::counted(store.copy_to(&target)?);
            Ok(writeln!(
                out,
                "Moved {count} to {target}. Set `store` or PLEAT_STORE to its URL.\n\
                 The journal in {} is unchanged; remove its files once you are content.",
                config.store
            )?)
        }
        Command::Prune {
            older_than,
            all_tenants,
            dry_run,
        } => removal::prune(
            store,
            whose(all_tenants),
            time_ago(older_than.0),
            dry_run,
            out,
        ),
    }
}

fn list(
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
    let listing = store.conversations(tenant, &selection)?;
    if json {
        return Ok(writeln!(
            out,
            "{}",
            inert(&serde_json::to_string_pretty(&listing)?)
        )?);
    }
    if listing.total == 0 {
        return Ok(writeln!(
            out,
            "No conversations yet. Start one with `pleat run claude`."
        )?);
    }
    let mut row = |[id, updated, folds, sent, unfolded, cached, saved, title]: [String; 8]| {
        writeln!(
            out,
            "{id:16}  {updated:16}  {folds:>5}  {sent:>7}  {unfolded:>8}  {cached:>6}  {saved:28}  {title}"
        )
    };
    row([
        "ID",
        "UPDATED (UTC)",
        "FOLDS",
        "SENT",
        "UNFOLDED",
        "CACHED",
        "ESTIMATE",
        "FIRST PROMPT",
    ]
    .map(Into::into))?;
    for conversation in &listing.conversations {
        let totals = &conversation.totals;
        row([
            conversation.id.clone(),
            utc(conversation.updated),
            totals.folds.to_string(),
            rounded_sum(totals.sent_tokens),
            rounded_sum(totals.baseline_tokens),
            cache_hits(totals),
            totals.saving.to_string(),
            preview(&conversation.title, 50),
        ])?;
    }
    Ok(writeln!(out, "\n{}", listing.totals.sentence())?)
}

fn show(reader: &Reader, view: View, is_full: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let conversation = &reader.conversation;
    let [model, upstream] =
        [&conversation.model, &conversation.upstream].map(|text| one_line(text));
    writeln!(out, "{}: {model} at {upstream}", conversation.id)?;
    writeln!(out, "{}", conversation.totals.sentence())?;
    // Indented, so that no text can pass for a heading.
    let labelled = |label: &str, text: &str| {
        let gap = if label.is_empty() { "" } else { ": " };
        let text = if is_full {
            inert(text).replace('\n', "\n    ")
        } else {
            preview(text, PREVIEW_CHARACTERS)
        };
        format!("  {}{gap}{text}", one_line(label))
    };
    reader.each_entry(view, |entry| {
        match entry {
            Entry::Block { facts, summary } => {
                writeln!(
                    out,
                    "\n{}\n{}",
                    facts.heading(),
                    labelled(&facts.topic, &summary)
                )?;
            }
            Entry::Step(step) => {
                writeln!(out, "\n{}", step.heading())?;
                for piece in &step.parts {
                    let name = piece.name.as_deref().unwrap_or_default();
                    let label = format!("{} {name}", piece.caption());
                    writeln!(out, "{}", labelled(label.trim(), &piece.text))?;
                }
            }
        }
        Ok(())
    })
}

fn preview(text: &str, characters: usize) -> String {
    inert(&pleat_engine::opening_of(text, characters))
}
