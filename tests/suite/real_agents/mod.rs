//! The real agents and SDKs work through pleat, against the simulator. `.ci/agents` installs them and
//! runs these tests without a network: the agents run tools unasked.

/// Defines a test for each line.
macro_rules! cases {
    ($($name:ident => $run:expr,)*) => {$(
        #[tokio::test]
        #[ignore = "run by .ci/agents"]
        async fn $name() {
            $run.await
        }
    )*};
}

mod agents;
mod aider;
mod bedrock;
mod bench;
mod bills;
mod clouds;
mod codex_server;
mod compaction;
mod live;
mod long;
mod reader;
mod routes;
mod shell;
mod task;
mod team;
mod terminal;
