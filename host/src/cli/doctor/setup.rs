//! Checks what `pleat run` and `pleat serve` depend on.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use clap::ValueEnum as _;
use serde::Deserialize;

use crate::adapters::report::Health;
use crate::adapters::{Registry, Runtime};
use crate::cli::finding::{Finding, Status};
use crate::cli::status::running_proxy;
use crate::config::{Config, Flags, ProxyFlags};
use crate::journal;
use crate::launcher::{self, Agent};
use crate::lessons::Lessons;
use crate::store::Store;

const VERSION_WAIT: Duration = Duration::from_secs(30);

pub async fn check(flags: &Flags, proxy_flags: &ProxyFlags) -> Vec<Finding> {
    let agents = Agent::value_variants().iter().copied().map(agent);
    let (mut findings, agents) = tokio::join!(
        proxy(flags, proxy_flags),
        futures_util::future::join_all(agents)
    );
    findings.extend(agents);
    findings
}

async fn proxy(flags: &Flags, proxy: &ProxyFlags) -> Vec<Finding> {
    let config = match Config::resolve(flags, proxy) {
        Ok(config) => config,
        Err(error) => return vec![Finding::of("settings", Err(error))],
    };
    let source = match &config.file {
        Some(path) => path.display().to_string(),
        None => "no file; the defaults apply".into(),
    };
    let mut findings = vec![
        Finding::of("settings", Ok(source)),
        Finding::of("port", port(&config).await),
        Finding::of("store", store(&config)),
        Finding::of("adapters", adapters(&config).await),
    ];
    let running = running_proxy(&config).await.into_iter();
    findings.extend(running.filter(|it| config.team.url.is_some() || it.is_problem()));
    let records = Lessons::open(&config.data_dir, journal::now()).all();
    findings.extend(records.iter().map(|it| Finding::refusal(it, Status::Noted)));
    findings
}

async fn port(config: &Config) -> anyhow::Result<String> {
    #[derive(Deserialize)]
    struct Greeting {
        version: String,
    }
    let address = config.listen;
    config.live().prepare(address)?;
    match tokio::net::TcpListener::bind(address).await {
        Ok(_) => return Ok(format!("{address} is free")),
        Err(error) if error.kind() == ErrorKind::AddrInUse => {}
        Err(error) => bail!("cannot listen on {address}: {error}"),
    }
    let Ok(Greeting { version }) = launcher::ask(address, "/_pleat/health").await else {
        bail!("another program holds {address}; choose another address with --listen");
    };
    Ok(format!(
        "pleat {version} is serving at http://{address}/_pleat/"
    ))
}

fn store(config: &Config) -> anyhow::Result<String> {
    let store = Store::open(&config.store)?;
    store.check_reach()?;
    let (place, size) = (&config.store, store.size_in_words()?);
    Ok(format!(
        "the journal opens; data is in {place} and takes {size}"
    ))
}

async fn adapters(config: &Config) -> anyhow::Result<String> {
    let runtime = Runtime::new(config.adapters.clone(), &config.cache_dir)?;
    let adapters = Registry::survey(runtime, &config.adapter_dir)
        .await?
        .adapters;
    let faults: Vec<_> = (adapters.iter())
        .filter(|adapter| !matches!(adapter.health, Health::Ok))
        .map(|adapter| {
            let cause = adapter.last_error.as_deref().unwrap_or("it does not load");
            format!("{}: {cause}", adapter.name)
        })
        .collect();
    ensure!(faults.is_empty(), faults.join("; "));
    let names: Vec<_> = adapters.into_iter().map(|adapter| adapter.name).collect();
    Ok(names.join(", "))
}

async fn agent(agent: Agent) -> Finding {
    let Some(program) = agent.locate() else {
        return Finding::new(agent, Status::Absent, agent.how_to_install());
    };
    let version = async {
        let mut command = tokio::process::Command::new(&program);
        command
            .arg("--version")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(VERSION_WAIT, command.output()).await??;
        ensure!(output.status.success(), output.status);
        let text = [output.stdout, output.stderr].concat();
        let text = String::from_utf8_lossy(&text);
        let line = text.trim().lines().next().unwrap_or("");
        Ok(format!("{line} at {}", program.display()))
    };
    let failed = || format!("`{} --version` failed", program.display());
    Finding::of(agent, version.await.with_context(failed))
}
