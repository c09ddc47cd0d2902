//! Recorded conversations, replayed with and without pleat. docs/savings.md gives the rules.

mod client;
mod model;
mod offline;
mod provider;
mod recording;
mod reported;
mod wired;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use pleat_engine::tokens::Usage;
use pleat_engine::{Folding, Image, Part, Policy, Role, ShowMarkers};
use pleat_sim::Generator;

use client::{Figures, play};
use model::{Answer, Model};
use offline::Offline;
use recording::Recording;
use wired::Wired;

use crate::process::Server;

const BYTES_PER_TOKEN: f64 = 3.5;
const MAX_OUTPUT: u32 = 16_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of session files of the pi coding agent
    #[arg(env = "PLEAT_RECORDINGS")]
    folder: PathBuf,
    /// Only the recordings whose names hold one of these
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// How many times smaller than its range a summary is
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    shrink: u32,
    /// Let the cache expire without pleat's seeing the pause
    #[arg(long)]
    no_clock: bool,
    /// pleat's setting of that name
    #[arg(long, default_value = "balanced", value_parser = ["eager", "balanced", "late"])]
    folding: String,
    /// Go through the binary and the simulator, which takes minutes. pleat then sees no pause
    #[arg(long)]
    through_binary: bool,
    /// Fail if a target is missed
    #[arg(long)]
    check: bool,
}

/// A Messages client and its provider, with or without pleat between them.
trait Line {
    /// Results answer the calls before them, in order.
    fn push(&mut self, role: Role, parts: Vec<Part>);

    /// One request of the client's. The reply joins the history.
    async fn ask(&mut self, model: Model, time: u64) -> anyhow::Result<Served>;

    fn len(&self) -> usize;

    /// Leaves only `summary` and the messages of `tail` in the history.
    fn restart(&mut self, summary: String, tail: Range<usize>);

    fn expire_cache(&mut self);
}

#[derive(Default)]
struct Served {
    /// That of the last round.
    answer: Answer,
    /// Of each round.
    usage: Vec<Usage>,
}

#[derive(Clone, Copy, Default)]
struct Row {
    without: Figures,
    with: Figures,
    never_folds: Figures,
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    println!(
        "| Recording | Cost without | Bill | Edits | Second reads | Without | Short messages in view | Without | Folds waited for | Bill if the model never folds | Its second reads |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let (mut sum, mut worst) = (Row::default(), 0.0_f64);
    let mut rows = Vec::new();
    for path in arguments.paths()? {
        let recording = Recording::read(&path)?;
        let row = Row {
            without: arguments.play_without_pleat(&recording).await?,
            with: arguments
                .play(binary, &recording, Some(arguments.shrink))
                .await?,
            never_folds: arguments.play(binary, &recording, None).await?,
        };
        row.print(&recording.name);
        rows.push((recording.name, row));
        worst = worst.max(row.bill());
        sum = Row {
            without: sum.without + row.without,
            with: sum.with + row.with,
            never_folds: sum.never_folds + row.never_folds,
        };
    }
    sum.print("**All**");
    // Only the engine hands its own bills back.
    rows.retain(|_| !arguments.through_binary);
    if !rows.is_empty() {
        reported::print(&rows);
    }
    if arguments.check {
        reported::check(&rows)?;
        sum.check(worst)?;
    }
    Ok(())
}

impl Arguments {
    fn paths(&self) -> anyhow::Result<Vec<PathBuf>> {
        let folder = self.folder.display();
        let entries =
            std::fs::read_dir(&self.folder).with_context(|| format!("cannot read {folder}"))?;
        let mut paths = Vec::new();
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_wanted = self.only.is_empty() || self.only.iter().any(|it| name.contains(it));
            paths.extend((name.ends_with(".jsonl") && is_wanted).then(|| entry.path()));
        }
        ensure!(!paths.is_empty(), "{folder} holds no such .jsonl file");
        paths.sort();
        Ok(paths)
    }

    async fn play_without_pleat(&self, recording: &Recording) -> anyhow::Result<Figures> {
        if self.through_binary {
            play(recording, &mut Wired::new(recording, None), None, false).await
        } else {
            play(recording, &mut Offline::new(recording, None), None, false).await
        }
    }

    async fn play(
        &self,
        binary: &Path,
        recording: &Recording,
        shrinks_by: Option<u32>,
    ) -> anyhow::Result<Figures> {
        if self.through_binary {
            // Nothing here is timed, so a busy machine must not fail the run.
            let settings = format!(
                "[adapters]\ncall_timeout_ms = 120000\n[context]\nwindow = {}\nfolding = '{}'",
                recording.window, self.folding
            );
            let pleat = Server::pleat(binary, &[], &settings).await?;
            let mut line = Wired::new(recording, Some(&pleat));
            return play(recording, &mut line, shrinks_by, false).await;
        }
        let policy = Policy {
            window: Some(recording.window),
            markers: ShowMarkers::Never,
            folding: serde_json::from_value::<Folding>(self.folding.as_str().into())?,
            ..Policy::default()
        };
        let mut line = Offline::new(recording, Some(policy));
        let figures = play(recording, &mut line, shrinks_by, !self.no_clock).await?;
        let savings = line.bills.iter().map(|bill| bill.baseline_cost - bill.cost);
        Ok(Figures {
            reported_saving: savings.sum(),
            ..figures
        })
    }
}

impl Row {
    fn bill(&self) -> f64 {
        self.with.cost / self.without.cost
    }

    fn bill_without_folds(&self) -> f64 {
        self.never_folds.cost / self.without.cost
    }

    fn print(&self, name: &str) {
        let reads = |figures: Figures| percent(figures.second_reads, figures.edits);
        let words = |figures: Figures| percent(figures.in_view, figures.short_messages);
        println!(
            "| {name} | {:.1}M | {:.3} | {} | {} | {} | {} | {} | {} | {:.3} | {} |",
            self.without.cost / 1e6,
            self.bill(),
            self.with.edits,
            reads(self.with),
            reads(self.without),
            words(self.with),
            words(self.without),
            self.with.waits,
            self.bill_without_folds(),
            reads(self.never_folds),
        );
    }

    fn check(&self, worst_bill: f64) -> anyhow::Result<()> {
        let with = self.with;
        ensure!(self.bill() <= 0.65, "the bill is over 0.65");
        ensure!(worst_bill <= 0.95, "a recording's bill is over 0.95");
        ensure!(
            with.second_reads * 100 <= with.edits * 12,
            "over 12% of the edits need a second read"
        );
        ensure!(
            with.in_view * 100 >= with.short_messages * 90,
            "under 90% of the user's short messages are in view"
        );
        ensure!(
            self.bill_without_folds() <= 0.85,
            "the bill with a model that never folds is over 0.85"
        );
        Ok(())
    }
}

fn percent(part: usize, whole: usize) -> String {
    match whole {
        0 => "-".into(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}

fn tokens_in(text: &str) -> u32 {
    (text.len() as f64 / BYTES_PER_TOKEN).ceil() as u32
}

/// As the provider counts.
fn tokens(part: &Part) -> u32 {
    let image = |image: &Image| Part::Image(image.clone()).tokens();
    part.images().iter().map(image).sum::<u32>()
        + match part {
            Part::Call(call) => tokens_in(&call.name) + tokens_in(&call.arguments),
            _ => tokens_in(&part.searchable_text()),
        }
}

/// Prose of this many tokens.
fn filler(tokens: u32) -> String {
    Generator::new(tokens.into()).prose((f64::from(tokens) * BYTES_PER_TOKEN) as usize)
}
