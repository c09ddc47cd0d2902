//! What a turn waits for: a few round trips, and no lock of another conversation.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pleat_sim::{Generator, Options, Size};
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpStream;

use super::*;

/// A transaction that has run `statements`, and stays open until it is dropped.
async fn hold(url: &str, statements: &str) -> tokio::process::Child {
    let mut psql = tokio::process::Command::new("psql");
    psql.args(["-XAtq", "--set", "ON_ERROR_STOP=1", "--dbname", url]);
    let psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut psql = psql.kill_on_drop(true).spawn().unwrap();
    let script = format!("BEGIN; {statements}; SELECT 'held';\n");
    let input = psql.stdin.as_mut().unwrap();
    input.write_all(script.as_bytes()).await.unwrap();
    let mut lines = BufReader::new(psql.stdout.take().unwrap()).lines();
    while lines.next_line().await.unwrap().unwrap() != "held" {}
    psql
}

/// Reads what a client sends to PostgreSQL.
#[derive(Default)]
struct Listener {
    unread: Vec<u8>,
    has_started: bool,
    /// The names of the statements with which an idle proxy looks for work.
    polls: HashSet<String>,
}

impl Listener {
    /// Whether `bytes` run a statement. Connecting, preparing and polling do not count.
    fn runs_statement(&mut self, bytes: &[u8]) -> bool {
        self.unread.extend(bytes);
        let mut runs = false;
        // The first message has no letter for its kind.
        while let kind = usize::from(self.has_started)
            && let Some(length) = self.unread.get(kind..kind + 4)
            && let end = kind + u32::from_be_bytes(length.try_into().unwrap()) as usize
            && end <= self.unread.len()
        {
            let start = String::from_utf8_lossy(&self.unread[kind + 4..end.min(200)]);
            let fields: Vec<&str> = start.split('\0').collect();
            match self.unread[0] {
                b'P' if fields[1].contains("deletions") || fields[1].contains("WHERE since <") => {
                    self.polls.insert(fields[0].into());
                }
                b'B' => runs |= !self.polls.contains(fields[1]),
                b'Q' => runs |= !fields[0].trim_start().starts_with("SET"),
                _ => {}
            }
            self.unread.drain(..end);
            self.has_started = true;
        }
        runs
    }
}

/// A way to the database that keeps its answers back until the client has stopped sending, and counts
/// how often the client has waited like that.
async fn counting(url: &str, round_trips: Arc<AtomicUsize>) -> String {
    const QUIET: Duration = Duration::from_millis(40);
    let (host, server) = server_of(url);
    let relay = raw::serve(move |mut client| {
        let round_trips = round_trips.clone();
        async move {
            let mut server = TcpStream::connect(server).await?;
            let (mut asked, mut answered, mut has_asked) = (Vec::new(), Vec::new(), false);
            let mut listener = Listener::default();
            loop {
                tokio::select! {
                    biased;
                    read = client.read_buf(&mut asked) => {
                        if read? == 0 {
                            return std::io::Result::Ok(());
                        }
                        has_asked |= listener.runs_statement(&asked);
                        server.write_all(&std::mem::take(&mut asked)).await?;
                    }
                    Ok(1..) = server.read_buf(&mut answered) => {}
                    () = tokio::time::sleep(QUIET), if !answered.is_empty() => {
                        round_trips.fetch_add(std::mem::take(&mut has_asked).into(), SeqCst);
                        client.write_all(&std::mem::take(&mut answered)).await?;
                    }
                }
            }
        }
    });
    url.replace(host, &relay.await.to_string())
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_turn_waits_for_a_few_round_trips_however_many_parts_it_brings() {
    let launch = Pleat::launch().config("[context]\nwindow = 5000000\nrecent_tokens = 1");
    let (url, round_trips) = (launch.database().unwrap(), Arc::<AtomicUsize>::default());
    let other = launch.clone().start().await;
    let way = counting(url, round_trips.clone()).await;
    let pleat = launch.clone().env("PLEAT_STORE", way).start().await;
    // Indexing gets no further than preparing its first statement. No turn may wait for it.
    let _stalled = hold(url, "LOCK documents").await;
    let count = async |rig: &mut Rig, replies: Vec<Reply>| {
        rig.reconnect(&pleat);
        let before = round_trips.load(SeqCst);
        rig.play(replies.into_iter().chain([Rig::next_step()]))
            .await;
        round_trips.load(SeqCst) - before
    };

    // A busy machine can pause a client in the midst of sending, which counts as a wait.
    const EXPECTED: [usize; 6] = [2, 2, 2, 4, 4, 5];
    let mut fewest = [usize::MAX; 6];
    for seed in 0..4 {
        let new = || {
            Rig::with(
                &pleat,
                (Protocol::Anthropic, true),
                Options::new().window(5_000_000),
            )
        };
        let (mut rig, mut long) = (new(), new());
        let first = count(&mut rig, vec![]).await;
        let next = count(&mut rig, vec![]).await;
        rig.reconnect(&other);
        rig.work(3).await;
        let after_another_replica = count(&mut rig, vec![]).await;
        let fold = |start, end| vec![Reply::new().compress(start, end, "Checks passed.")];
        let folding = count(&mut rig, fold("m2", "m4")).await;
        rig.reconnect(&other);
        rig.client.tools.push("Edit".into());
        for _ in 0..4 {
            let edit = json!({"file_path": "/src/main.rs", "old_string": "a", "new_string": "b"});
            rig.play([Reply::new().call("Edit", edit)]).await;
        }
        let folding_amid_edits = count(&mut rig, fold("m5", "m10")).await;
        assert_eq!(rig.provider.last_prompt().recaps().len(), 2);
        Generator::new(seed).grow(&mut long.client, Size::Steps(1200));
        let importing = count(&mut long, vec![]).await;
        let counts = [
            first,
            next,
            after_another_replica,
            importing,
            folding,
            folding_amid_edits,
        ];
        fewest = std::array::from_fn(|at| fewest[at].min(counts[at]));
        if fewest == EXPECTED {
            return;
        }
    }
    panic!("{fewest:?} round trips, and not {EXPECTED:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_conversation_that_is_stuck_holds_up_no_other_and_nor_does_a_deletion() {
    let (launch, url) = launch();
    let pleat = launch.start().await;
    let mut stuck = Rig::new(&pleat, (Protocol::Anthropic, true));
    stuck.work(2).await;
    let locks = "SELECT FROM conversations FOR UPDATE; SELECT pg_advisory_xact_lock(482854920564)";
    let holder = hold(&url, locks).await;
    let others = async {
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        let is_stuck = async || (database::sql(&url, waiting) != "0\n").then_some(());
        eventually("the turn to wait", is_stuck).await;
        let mut rig = Rig::new(&pleat, (Protocol::Anthropic, true));
        rig.work(8).await;
        let search = Reply::new().call("search_context", json!({"query": "output"}));
        rig.play([search, Rig::next_step()]).await;
        drop(holder);
    };
    tokio::join!(stuck.work(1), others);
    assert!(!pleat.log().contains("ERROR"), "{}", pleat.log());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_same_request_at_many_replicas_at_once_makes_one_conversation_for_each_reply() {
    let (launch, url) = launch();
    let replicas = join_all([(); 2].map(|()| launch.clone().start())).await;
    let mut rig = Rig::new(&replicas[0], (Protocol::Anthropic, true));
    for _ in 0..5 {
        let twins = (0..8).map(async |twin| {
            let mut client = rig.client.clone();
            client.base_url = replicas[twin % 2].to(&rig.provider.url());
            client.send().await.unwrap();
            client
        });
        rig.client = join_all(twins).await.remove(0);
        rig.client.results(["Done."]);
    }
    let totals = "SELECT count(*), sum(requests), (SELECT count(*) FROM nodes) FROM conversations";
    assert_eq!(database::sql(&url, totals), "36|40|45\n");
}
