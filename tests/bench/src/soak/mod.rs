//! The soak: many conversations through one proxy while the upstream fails, clients hang up, adapters
//! are swapped and the proxy is killed.
//!
//! All kills fall in the first half. The second half is one process, whose memory and descriptors
//! must level off.

mod conversation;
mod model;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::join_all;
use pleat_sim::{Options, Protocol, Provider};

use crate::adapters::install_variant;
use crate::process::Server;
use conversation::Conversation;
use model::Model;

/// Steps are tiny here, so the thresholds are too.
const SETTINGS: &str = "[context]\nwindow = 200000\nrecent_tokens = 50\n";
const SAMPLES: u64 = 10;
/// How much the last fifth of the samples may exceed the middle one and still count as flat.
const TOLERANCE: f64 = 1.25;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, default_value = "200")]
    conversations: NonZeroU64,
    /// Client requests in all
    #[arg(long, default_value = "100000")]
    requests: NonZeroU64,
    #[arg(long, default_value_t = 20)]
    kills: u64,
    #[arg(long, default_value_t = 40)]
    swaps: u64,
    /// Requests in flight at once
    #[arg(long, default_value = "16")]
    parallel: NonZeroU64,
    /// A conversation that reaches this many steps is rewound by half, which keeps requests small
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u16).range(20..))]
    steps: u16,
    /// Chooses the faults; timing still differs from run to run
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// An empty PostgreSQL database to keep the journal in
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

/// What the conversations and the operator share.
struct Run {
    model: Arc<Model>,
    longest: usize,
    started_requests: Cell<u64>,
    /// Goes up as the proxy is killed and again once it is back, so it is odd while the proxy is down.
    epoch: Cell<u64>,
    counts: RefCell<BTreeMap<&'static str, u64>>,
    adapter_versions: RefCell<BTreeSet<String>>,
}

impl Run {
    fn count(&self, what: &'static str) {
        *self.counts.borrow_mut().entry(what).or_default() += 1;
    }

    async fn until(&self, holds: impl Fn(&Self) -> bool) {
        while !holds(self) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Intervention {
    Kill,
    Swap(u64),
    Sample,
}

struct Sample {
    requests: u64,
    megabytes: f64,
    descriptors: usize,
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    let store = arguments.store.iter().flat_map(|url| ["--store", url]);
    let mut pleat = Server::pleat(binary, &store.collect::<Vec<_>>(), SETTINGS).await?;
    let model = Arc::new(Model::new(arguments.seed));
    let answering = model.clone();
    let provider = Provider::with(Options::new().unrecorded(), move |prompt| {
        answering.reply(prompt)
    });
    let base_url = format!("{}/{}", pleat.url(), provider.url());
    let waiting = (0..arguments.conversations.get())
        .map(|number| Conversation::new(number, &base_url, arguments.seed));
    let waiting = RefCell::new(waiting.collect::<VecDeque<_>>());
    let run = Run {
        model,
        longest: arguments.steps.into(),
        started_requests: Cell::default(),
        epoch: Cell::default(),
        counts: RefCell::default(),
        adapter_versions: RefCell::default(),
    };

    let started = Instant::now();
    let workers = (0..arguments.parallel.min(arguments.conversations).get()).map(|_| async {
        while run.started_requests.get() < arguments.requests.get() {
            let request = run.started_requests.replace(run.started_requests.get() + 1);
            let conversation = waiting.borrow_mut().pop_front();
            let mut conversation = conversation.expect("there is one for each worker");
            run.until(|run| run.epoch.get().is_multiple_of(2)).await;
            conversation.take_turn(request, &run).await;
            waiting.borrow_mut().push_back(conversation);
        }
    });
    let workers = async { anyhow::Ok(join_all(workers).await) };
    let (samples, _) = tokio::try_join!(operate(&mut pleat, &provider, &arguments, &run), workers)?;

    for rejection in provider.rejections() {
        run.model.report(model::INVALID, format!("{rejection:?}"));
    }
    println!("| | |\n|---|---:|");
    println!("| conversations | {} |", arguments.conversations);
    println!("| client requests | {} |", arguments.requests);
    println!("| upstream requests | {} |", provider.requests());
    println!("| seconds | {} |", started.elapsed().as_secs());
    println!("| upstream faults | {} |", run.model.faults());
    println!(
        "| adapter versions that served | {} |",
        run.adapter_versions.borrow().len()
    );
    for (what, count) in run.counts.borrow().iter() {
        println!("| {what} | {count} |");
    }
    let problems = run.model.problems();
    for kind in model::PROBLEMS {
        println!(
            "| **{kind}** | {} |",
            problems.iter().filter(|(found, _)| *found == kind).count()
        );
    }
    println!("\n| after requests | resident MB | descriptors |\n|---:|---:|---:|");
    for sample in &samples {
        println!(
            "| {} | {:.0} | {} |",
            sample.requests, sample.megabytes, sample.descriptors
        );
    }
    for (kind, detail) in problems.iter().take(10) {
        eprintln!("{kind}: {detail}");
    }
    ensure!(
        problems.is_empty(),
        "{} requests went wrong",
        problems.len()
    );
    ensure!(
        run.counts.borrow().contains_key(conversation::FOLDS),
        "nothing was folded, so no fold was checked"
    );
    ensure!(
        is_flat(&samples, |sample| sample.megabytes),
        "memory still grows"
    );
    ensure!(
        is_flat(&samples, |sample| sample.descriptors as f64),
        "the descriptors still grow"
    );
    Ok(())
}

async fn operate(
    pleat: &mut Server,
    provider: &Provider,
    arguments: &Arguments,
    run: &Run,
) -> anyhow::Result<Vec<Sample>> {
    let (all, half) = (arguments.requests.get(), arguments.requests.get() / 2);
    let kills =
        (1..=arguments.kills).map(|kill| (half * kill / arguments.kills, Intervention::Kill));
    let swaps = (0..arguments.swaps).map(|swap| {
        (
            all * (2 * swap + 1) / (2 * arguments.swaps),
            Intervention::Swap(swap),
        )
    });
    let samples =
        (1..=SAMPLES).map(|sample| (half + half * sample / SAMPLES, Intervention::Sample));
    let schedule: BTreeSet<_> = kills.chain(swaps).chain(samples).collect();

    let mut samples = Vec::new();
    for (requests, intervention) in schedule {
        run.until(|run| run.started_requests.get() >= requests)
            .await;
        match intervention {
            Intervention::Kill => {
                run.epoch.update(|epoch| epoch + 1);
                pleat.restart().await?;
                run.epoch.update(|epoch| epoch + 1);
                run.count("kills");
            }
            Intervention::Swap(swap) => {
                install_variant(pleat, Protocol::ALL[swap as usize % 4], swap / 4)?;
                run.count("adapter swaps");
            }
            Intervention::Sample => samples.push(Sample {
                requests,
                megabytes: pleat.megabytes("VmRSS")?,
                descriptors: pleat.descriptors()?,
            }),
        }
        // The simulator's own cache would grow for ever.
        provider.expire_cache();
    }
    Ok(samples)
}

fn is_flat(samples: &[Sample], measure: impl Fn(&Sample) -> f64) -> bool {
    let mean =
        |samples: &[Sample]| samples.iter().map(&measure).sum::<f64>() / samples.len() as f64;
    let fifths: Vec<f64> = samples
        .chunks(samples.len().div_ceil(5))
        .map(mean)
        .collect();
    fifths[fifths.len() - 1] <= fifths[fifths.len() / 2] * TOLERANCE
}
