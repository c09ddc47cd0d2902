//! `pleat serve`

use std::path::PathBuf;

use anyhow::Context as _;
use futures_util::future::LocalBoxFuture;

use crate::adapters::Registry;
use crate::config::{Config, Flags, ProxyFlags};
use crate::conformance::{Recorder, Shadows};
use crate::journal::Journal;
#[cfg(unix)]
use crate::launcher::supervisor;
use crate::proxy::{Observer, Proxy};
use crate::server::{self, Ending};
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
    /// Restart the proxy if it ends, and let a new binary take over; it logs to proxy.log
    #[cfg(unix)]
    #[arg(long)]
    always_on: bool,
    /// Serve `--always-on`: take the socket from standard input, and hand over on SIGHUP
    #[arg(long, hide = true)]
    supervised: bool,
}

pub async fn run(flags: &Flags, arguments: Arguments) -> anyhow::Result<()> {
    let mut config = Config::resolve(flags, &arguments.proxy)?;
    config.live().prepare(config.listen)?;
    #[cfg(unix)]
    if arguments.always_on {
        let (address, stop) = (config.listen, stop_signal()?);
        return supervisor::supervise(address, server::listen, &config.data_dir, stop).await;
    }
    let listener = match () {
        () if arguments.for_runs => launcher::become_daemon(config.listen).await,
        #[cfg(unix)]
        () if arguments.supervised => supervisor::inherited_listener(),
        () => server::listen(config.listen),
    };
    let listener = listener.with_context(|| {
        format!(
            "cannot listen on {}; choose another address with --listen",
            config.listen
        )
    })?;
    config.listen = listener.local_addr()?;
    let journal = Journal::new(Store::open_to_serve(&config.store)?);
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
    let hand_over = hand_over_signal(arguments.supervised)?;
    let stop = async {
        let ending = tokio::select! {
            () = signal => Ending::Stop,
            () = proxy.runs.told_to_stop() => Ending::Stop,
            () = proxy.runs.all_ended(), if arguments.for_runs => Ending::Stop,
            ending = hand_over => ending,
            never = follow_settings => never,
        };
        proxy.runs.close();
        ending
    };
    let has_tls = proxy.config.live().tls.is_some();
    let scheme = if has_tls { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    if arguments.for_runs || arguments.supervised {
        println!("{}", listener.local_addr()?);
    }
    server::serve(listener, proxy.clone(), stop).await?;
    Ok(())
}

#[cfg_attr(
    windows,
    expect(unused_variables, reason = "Windows has no supervisor")
)]
fn hand_over_signal(is_supervised: bool) -> std::io::Result<LocalBoxFuture<'static, Ending>> {
    #[cfg(unix)]
    if is_supervised {
        let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        let hurry = Box::pin(stop_signal()?);
        return Ok(Box::pin(async move {
            hangup.recv().await;
            Ending::HandOver(hurry)
        }));
    }
    Ok(Box::pin(std::future::pending()))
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
