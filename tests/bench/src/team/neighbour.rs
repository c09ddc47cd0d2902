//! One tenant works as usual while another does the heaviest things that a tenant can.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use pleat_sim::{Call, Generator};

use super::user::User;
use super::{Site, Stage};
use crate::postgres::output;
use crate::speed::table;

const WORST_TURN: Duration = Duration::from_millis(250);
const LONGEST_LOG_BYTES: u64 = 64_000_000;
const PAUSE: Duration = Duration::from_millis(10);

pub async fn run(stage: &mut Stage<'_>, percent: usize) -> anyhow::Result<()> {
    table(&[
        "Store",
        "One tenant",
        "Takes, s",
        "The other's turns",
        "Its worst, ms",
        "Largest log, MB",
    ]);
    for is_on_postgres in [false, true] {
        let site = stage
            .site(is_on_postgres, 1, &["bulk".into(), "other".into()])
            .await?;
        disturb(stage, &site, |full| full * percent / 100).await?;
    }
    Ok(())
}

async fn disturb(
    stage: &mut Stage<'_>,
    site: &Site,
    scaled: impl Fn(usize) -> usize,
) -> anyhow::Result<()> {
    let mut bulk = User::new("bulk", &[site.replicas[0].address]).await?;
    bulk.turn(None).await?;
    let one_line = bulk.latest().await?;
    let watch = Watch::start(site).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    watch.report(stage, site, "Does nothing")?;

    let (mut doomed, mut text) = (Vec::new(), Generator::new(1));
    let messages = scaled(10_000);
    history(&mut bulk, messages / 2, || text.source(300));
    let watch = Watch::start(site).await?;
    bulk.turn(None).await?;
    doomed.push(bulk.latest().await?);
    watch.report(stage, site, &format!("Imports {messages} messages"))?;

    let bytes = scaled(56_000_000);
    history(&mut bulk, bytes / 2000, || text.source(1700));
    let watch = Watch::start(site).await?;
    bulk.turn(None).await?;
    doomed.push(bulk.latest().await?);
    watch.report(stage, site, &format!("Imports {} MB", bytes / 1_000_000))?;

    let bytes = scaled(50_000_000);
    history(&mut bulk, 1, || text.log(bytes) + " aardvark");
    let watch = Watch::start(site).await?;
    bulk.turn(None).await?;
    let id = bulk.latest().await?;
    let found = bulk.read(&format!("/{id}/search?q=aardvark")).await?;
    ensure!(
        found["hits"][0].is_object(),
        "the result's last word was not found"
    );
    doomed.push(id);
    watch.report(
        stage,
        site,
        &format!("Stores and indexes a result of {} MB", bytes / 1_000_000),
    )?;

    // PostgreSQL cannot compress this, so both stores hold as much.
    let noise = String::from_iter((0..100_000).map(|_| fastrand::alphanumeric()));
    let (full, mut filled) = (scaled(2_000_000_000), 0);
    while stage.size_bytes(site)? < full as u64 {
        history(&mut bulk, 100, || noise.clone());
        bulk.turn(None).await?;
        filled += 100 * noise.len();
        if filled <= full / 20 {
            doomed.push(bulk.latest().await?);
        }
    }
    bulk.latest().await?;
    let store = format!("{:.1} GB", stage.size_bytes(site)? as f64 / 1e9);
    let many = format!("those three and {} MB more", full / 20 / 10_000_000 * 10);
    for (what, ids) in [("a one-line chat", vec![one_line]), (&many, doomed)] {
        let watch = Watch::start(site).await?;
        output(
            stage
                .conversations(site)
                .args(["delete", "--tenant", "bulk"])
                .args(ids),
        )?;
        watch.report(stage, site, &format!("Deletes {what} from {store}"))?;
    }
    Ok(())
}

/// Gives `user` a new conversation of `steps` calls, which pleat has never seen.
fn history(user: &mut User, steps: usize, mut result: impl FnMut() -> String) {
    user.begin_anew();
    for _ in 0..steps {
        let call = Call {
            id: format!("toolu_{:x}", fastrand::u64(..)),
            ..Call::new("bash", r#"{"command":"make"}"#)
        };
        user.conversation
            .client
            .assistant("", &[call])
            .results([result()]);
    }
}

#[derive(Default)]
struct Seen {
    turns: Vec<Duration>,
    log_bytes: u64,
}

/// The other tenant at work, on a thread of its own so that the benchmark cannot hold it up.
struct Watch {
    since: Instant,
    is_over: Arc<AtomicBool>,
    thread: JoinHandle<anyhow::Result<Seen>>,
}

impl Watch {
    async fn start(site: &Site) -> anyhow::Result<Self> {
        let address = site.replicas[0].address;
        let log: PathBuf = site.folder().join("journal.sqlite-wal");
        let is_over = Arc::<AtomicBool>::default();
        let (stop, (ready, is_ready)) = (is_over.clone(), tokio::sync::oneshot::channel());
        let work = async move {
            let (mut user, mut seen) = (User::new("other", &[address]).await?, Seen::default());
            user.work().await?;
            let _ = ready.send(());
            while seen.turns.is_empty() || !stop.load(SeqCst) {
                seen.turns.push(user.work().await?);
                seen.log_bytes = seen.log_bytes.max(log.metadata().map_or(0, |it| it.len()));
                tokio::time::sleep(PAUSE).await;
            }
            Ok(seen)
        };
        let thread = thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            runtime?.block_on(work)
        });
        // If it has failed, the report says why.
        let _ = is_ready.await;
        Ok(Self {
            since: Instant::now(),
            is_over,
            thread,
        })
    }

    fn report(self, stage: &mut Stage, site: &Site, what: &str) -> anyhow::Result<()> {
        let seconds = self.since.elapsed().as_secs_f64();
        self.is_over.store(true, SeqCst);
        let Seen { turns, log_bytes } =
            self.thread.join().map_err(|_| anyhow!("it panicked"))??;
        let worst = turns.iter().max().copied().unwrap_or_default();
        let (store, log) = match site.database {
            Some(_) => ("PostgreSQL", String::new()),
            None => ("SQLite", format!("{:.0}", log_bytes as f64 / 1e6)),
        };
        println!(
            "| {store} | {what} | {seconds:.2} | {} | {} | {log} |",
            turns.len(),
            worst.as_millis()
        );
        stage.expect(
            worst < WORST_TURN,
            format!("the worst turn on {store}: {what}"),
        );
        stage.expect(log_bytes < LONGEST_LOG_BYTES, format!("the log: {what}"));
        Ok(())
    }
}
