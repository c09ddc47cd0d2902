//! Time to a healthy proxy, and its idle memory.

use std::path::Path;
use std::time::{Duration, Instant};

use pleat_sim::{Protocol, Size};

use super::conversation::Conversation;
use super::stage::Stage;
use super::wire::Wire;
use super::{Samples, table};

const IDLE: Duration = Duration::from_secs(3);

pub async fn run(binary: &Path) -> anyhow::Result<()> {
    let mut stage = Stage::new(binary).await?;
    let mut times = Samples::default();
    for _ in 0..15 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        stage.pleat.stop()?;
        let started = Instant::now();
        stage.pleat.restart().await?;
        Wire::to(stage.pleat.address)
            .await?
            .get("/_pleat/health")
            .await?;
        times.push(started.elapsed());
    }
    tokio::time::sleep(IDLE).await;
    let idle = stage.pleat.megabytes("VmRSS")?;
    // The first turns fill the compile cache, which happens once for each release.
    turn_on_each_protocol(&stage).await?;
    stage.pleat.restart().await?;
    turn_on_each_protocol(&stage).await?;
    tokio::time::sleep(IDLE).await;
    table(&[
        "Start to healthy (median ms)",
        "Idle MB",
        "Idle MB after a turn on each protocol",
    ]);
    println!(
        "| {:.0} | {idle:.0} | {:.0} |",
        times.median(),
        stage.pleat.megabytes("VmRSS")?
    );
    Ok(())
}

async fn turn_on_each_protocol(stage: &Stage) -> anyhow::Result<()> {
    for protocol in Protocol::ALL {
        let mut conversation = Conversation::new((protocol, true), 0, Size::Steps(1));
        conversation
            .turn(
                &stage.upstream,
                &mut Wire::to(stage.pleat.address).await?,
                None,
            )
            .await?;
    }
    Ok(())
}
