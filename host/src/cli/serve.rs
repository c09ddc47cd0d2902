//! `pleat serve`

use std::path::PathBuf;

use anyhow::Context as _;

use crate::adapters::Registry;
use crate::config::{Config, Flags, ProxyFlags};
use crate::conformance::{Recorder, Shadows};
use crate::journal::Journal;
use crate::proxy::{Observer, Proxy};
use crate::server;
use crate::store::Store;
use crate::{launcher, memory};

pub const EXAMPLES: &str = "\
Examples:
  pleat serve
      then give a client the base URL http://127.0.0.1:8787/https://api.anthropic.com
  pleat serve --upstream http://127.0.0.1:8080 --context-window 32768
      then give a client the base URL http://127.0.0.1:8787/v1";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    proxy: ProxyFlags,
    /// Save each exchange in this folder, without credentials, as a fixture for `pleat adapter test`
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Serve `pleat run`: leave the terminal, print the address, and stop when the last run has ended
    #[arg(long, hide = true)]
    for_runs: bool,
}

pub async fn run(flags: &Flags, arguments: Arguments) -> anyhow::Result<()> {
    let mut config = Config::resolve(flags, &arguments.proxy)?;
    config.live().prepare(config.listen)?;
    let listener = if arguments.for_runs {
        launcher::become_daemon(config.listen).await
    } else {
        server::listen(config.listen)
    };
    let listener = listener.with_context(|| {
        format!(
            "cannot listen on {}; choose another address with --listen",
            config.listen
        )
    })?;
    config.listen = listener.local_addr()?;
    let journal = Journal::new(Store::open(&config.store)?);
    journal.resume();
    let adapters = Registry::start(
        config.adapters.clone(),
        &config.adapter_dir,
        &config.cache_dir,
    );
    let adapters = memory::without_reuse(adapters).await?;
    let mut observers: Vec<Box<dyn Observer>> = vec![Box::new(Shadows::start(adapters.clone()))];
    if let Some(folder) = arguments.record {
        observers.push(Box::new(Recorder::new(folder)?));
    }
    let proxy = Proxy::new(config, adapters, journal, observers)?;
    tokio::spawn(memory::keep_returning());
    let settings = proxy.clone();
    let retention = move || settings.config.live().retention;
    tokio::spawn(proxy.journal.clone().keep_up(retention));
    tokio::spawn(proxy.clone().forget_deleted());
    let signal = stop_signal()?;
    let follow_settings = async {
        proxy.config.follow(flags, &arguments.proxy).await;
        std::future::pending().await
    };
    let stop = async {
        tokio::select! {
            () = signal => proxy.runs.close(),
            () = proxy.runs.all_ended(), if arguments.for_runs => {}
            () = follow_settings => {}
        }
    };
    let has_tls = proxy.config.live().tls.is_some();
    let scheme = if has_tls { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    if arguments.for_runs {
        println!("{}", listener.local_addr()?);
    }
    server::serve(listener, proxy.clone(), stop).await?;
    Ok(())
}

pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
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
