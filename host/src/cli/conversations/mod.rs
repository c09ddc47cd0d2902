//! `pleat conversations`. It reads the journal itself, so it works with or without a proxy.

mod controls;
mod list;
mod removal;
mod search;
mod status_line;

use std::io::{self, BufWriter, Write};

use clap::{Subcommand, ValueEnum};

use crate::access::LOCAL_TENANT;
use crate::config::Config;
use crate::conversations::plain::{inert, one_line};
use crate::conversations::{self, Entry, Reader, View, export};
use crate::store::{Age, Location, Store, time_ago};

const ID_HELP: &str = "Its id or the beginning of that, the agent's own id for it, or `last`";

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
    /// List conversations, the latest first and each with its forks, with what pleat saved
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
        #[arg(help = ID_HELP)]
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
        #[arg(help = ID_HELP)]
        id: String,
        /// Every step, with reasoning and pleat's hidden exchanges
        #[arg(long)]
        full: bool,
        /// Everything that --full has, and images, as JSON
        #[arg(long)]
        json: bool,
    },
    /// Find words in all conversations, in folded text too
    Search(search::Arguments),
    #[command(flatten)]
    Control(controls::Order),
    /// Print one line for a status bar: the size, the folds and the saving
    StatusLine {
        /// Without it, the `session_id` that Claude Code gives on standard input
        id: Option<String>,
    },
    /// Remove conversations and their content for good, but for what another still uses
    Delete {
        /// Their ids, or `last`. The agent's own id stands for all of its branches and sub-agents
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
        #[arg(long, value_name = "URL", conflicts_with = "tenant")]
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
        Command::List { limit, json } => list::run(store, tenant, limit, json, out),
        Command::Search(arguments) => search::run(store, tenant, arguments, out),
        Command::Control(order) => controls::give(store, tenant, order, out),
        Command::StatusLine { id } => status_line::run(store, tenant, id, out),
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

fn show(reader: &Reader, view: View, is_full: bool, out: &mut impl Write) -> anyhow::Result<()> {
    let conversation = &reader.conversation;
    let [model, upstream] =
        [&conversation.model, &conversation.upstream].map(|text| one_line(text));
    writeln!(out, "{}: {model} at {upstream}", conversation.id)?;
    writeln!(out, "{}", conversation.totals.sentence())?;
    if reader.context().is_paused {
        writeln!(out, "Folding is paused.")?;
    }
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
