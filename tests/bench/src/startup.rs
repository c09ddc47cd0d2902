//! Time to a healthy proxy, and its idle memory.

use std::path::Path;
use std::time::Instant;

use crate::process::Server;

pub async fn run(binary: &Path) -> anyhow::Result<()> {
    let mut pleat = Server::pleat(binary, &[], "").await?;
    let started = Instant::now();
    pleat.restart().await?;
    println!(
        "{} in {:?}, {:.1} MB",
        pleat.url(),
        started.elapsed(),
        pleat.megabytes("VmRSS")?
    );
    Ok(())
}
