//! `pleat serve`

use std::path::PathBuf;

use anyhow::Context as _;
use tokio::net::TcpListener;

use crate::adapters::{Recorder, Registry};
use crate::config::{Config, Flags, ProxyFlags};
use crate::journal::Journal;
use crate::proxy::Proxy;
use crate::server;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    proxy: ProxyFlags,
    /// Save each exchange in this folder, without credentials, as a fixture for `pleat adapter test`
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
}

pub async fn run(flags: &Flags, arguments: Arguments) -> anyhow::Result<()> {
    let config = Config::resolve(flags, &arguments.proxy)?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener.with_context(|| {
        format!(
            "cannot listen on {}; choose another address with --listen",
            config.listen
        )
    })?;
    let journal = Journal::new(Store::open(&config.data_dir)?)?;
    let adapters = Registry::start(
        config.adapters.clone(),
        &config.adapter_dir,
        &config.cache_dir,
    )
    .await?;
    let recorder = arguments.record.map(Recorder::new).transpose()?;
    let stop = stop_signal()?;
    log::info!("listening on http://{}", listener.local_addr()?);
    server::serve(
        listener,
        Proxy::new(config, adapters, journal, recorder),
        stop,
    )
    .await;
    Ok(())
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}
