//! The soak: many conversations through a proxy or its replicas while the upstream fails, clients hang up, adapters
//! are swapped and the proxy is killed.
//!
//! All kills fall in the first half. The second half keeps its processes, whose memory and descriptors
//! must level off.

mod conversation;
mod model;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::{join_all, try_join_all};
use pleat_sim::{Options, Protocol, Provider};

use crate::adapters::install_variant;
use crate::postgres::Cluster;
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
    #[arg(long, value_name = "URL", group = "database")]
    store: Option<String>,
    /// Keep it in a throw-away PostgreSQL cluster
    #[arg(long, group = "database")]
    postgres: bool,
    /// Each request goes to one of them at random
    #[arg(long, default_value = "1", requires = "database")]
    replicas: NonZeroU64,
    /// An earlier release, which serves the first tenth and so writes a journal that must be upgraded
    #[arg(long, value_name = "PATH")]
    upgrade_from: Option<PathBuf>,
}

/// What the conversations and the operator share.
struct Run {
    model: Arc<Model>,
    /// The way to the provider through each replica.
    base_urls: Vec<String>,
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
    Upgrade,
    Kill(u64),
    Swap(u64),
    Sample,
}

struct Sample {
    requests: u64,
    megabytes: f64,
    descriptors: usize,
}

pub async fn run(binary: &Path, arguments: Arguments) -> anyhow::Result<()> {
    let cluster = arguments.postgres.then(Cluster::start).transpose()?;
    let own_database = cluster.as_ref().map(|it| it.database(it.address));
    let database = own_database.transpose()?.or(arguments.store.clone());
    let store = Vec::from_iter(database.iter().flat_map(|url| ["--store", url]));
    let earlier = arguments.upgrade_from.as_deref().map(Path::canonicalize);
    let first = earlier.transpose()?.unwrap_or(binary.into());
    let mut replicas = Vec::new();
    for _ in 0..arguments.replicas.get() {
        replicas.push(Server::pleat(&first, &store, SETTINGS).await?);
    }
    let model = Arc::new(Model::new(arguments.seed));
    let answering = model.clone();
    let provider = Provider::with(Options::new().unrecorded(), move |prompt| {
        answering.reply(prompt)
    });
    let base_url = |pleat: &Server| format!("{}/{}", pleat.url(), provider.url());
    let waiting =
        (0..arguments.conversations.get()).map(|number| Conversation::new(number, arguments.seed));
    let waiting = RefCell::new(waiting.collect::<VecDeque<_>>());
    let run = Run {
        model,
        base_urls: replicas.iter().map(base_url).collect(),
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
    let operator = operate(&mut replicas, binary, &provider, &arguments, &run);
    let (samples, _) = tokio::try_join!(operator, workers)?;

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
    // A run of faults can look like a refusal, and then changes the form of later requests.
    for log in replicas.iter().map(Server::log) {
        let lessons = log.lines().filter(|line| line.contains("For a bug report"));
        lessons.for_each(|line| eprintln!("a lesson: {line}"));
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
    replicas: &mut [Server],
    binary: &Path,
    provider: &Provider,
    arguments: &Arguments,
    run: &Run,
) -> anyhow::Result<Vec<Sample>> {
    let (all, half) = (arguments.requests.get(), arguments.requests.get() / 2);
    let upgrade = arguments.upgrade_from.as_ref().map(|_| all / 10);
    let kills =
        (1..=arguments.kills).map(|kill| (half * kill / arguments.kills, Intervention::Kill(kill)));
    let swaps = (0..arguments.swaps).map(|swap| {
        (
            // An earlier release could not load these adapters.
            upgrade
                .unwrap_or(0)
                .max(all * (2 * swap + 1) / (2 * arguments.swaps)),
            Intervention::Swap(swap),
        )
    });
    let samples =
        (1..=SAMPLES).map(|sample| (half + half * sample / SAMPLES, Intervention::Sample));
    let schedule: BTreeSet<_> = kills
        .chain(swaps)
        .chain(samples)
        .chain(upgrade.map(|at| (at, Intervention::Upgrade)))
        .collect();

    let mut samples = Vec::new();
    for (requests, intervention) in schedule {
        run.until(|run| run.started_requests.get() >= requests)
            .await;
        match intervention {
            Intervention::Upgrade => {
                run.epoch.update(|epoch| epoch + 1);
                replicas
                    .iter_mut()
                    .try_for_each(|it| it.replace_with(binary))?;
                try_join_all(replicas.iter_mut().map(Server::restart)).await?;
                // It listens before it has opened the journal.
                let is_upgraded = |it: &Server| it.log().contains("the journal is upgraded");
                let upgraded = run.until(|_| replicas.iter().any(is_upgraded));
                let upgraded = tokio::time::timeout(Duration::from_secs(120), upgraded).await;
                ensure!(upgraded.is_ok(), "no upgrade:\n{}", replicas[0].log());
                run.epoch.update(|epoch| epoch + 1);
                run.count("upgrades");
            }
            Intervention::Kill(kill) => {
                run.epoch.update(|epoch| epoch + 1);
                replicas[kill as usize % replicas.len()].restart().await?;
                run.epoch.update(|epoch| epoch + 1);
                run.count("kills");
            }
            Intervention::Swap(swap) => {
                for pleat in &*replicas {
                    install_variant(pleat, Protocol::ALL[swap as usize % 4], swap / 4)?;
                }
                run.count("adapter swaps");
            }
            Intervention::Sample => samples.push(Sample {
                requests,
                megabytes: (replicas.iter().map(|it| it.megabytes("VmRSS")))
                    .sum::<anyhow::Result<_>>()?,
                descriptors: (replicas.iter().map(Server::descriptors))
                    .sum::<anyhow::Result<_>>()?,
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
