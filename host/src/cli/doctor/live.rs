//! `pleat doctor --live`: says what it will cost, asks, and runs each agent in turn.

use std::ffi::OsString;

use anyhow::ensure;
use clap::{ArgMatches, ValueEnum as _};

use super::{Arguments, exercise, verdict};
use crate::cli::finding::{Finding, Status};
use crate::cli::is_accepted;
use crate::cli::run::daemon_settings;
use crate::cli::serve::stop_signal;
use crate::config::{Config, Flags};
use crate::launcher::Agent;
use crate::launcher::trial::{MOST_REQUESTS, Trial};

/// The model is not known before the agent asks for it, so the estimate names a price.
const DOLLARS_PER_MILLION: f64 = 4.0;

pub async fn check(
    flags: &Flags,
    matches: &ArgMatches,
    arguments: &Arguments,
) -> anyhow::Result<Vec<Finding>> {
    let config = Config::resolve(flags, &arguments.proxy)?;
    ensure!(
        !config.live().access.needs_token(),
        "these settings have access tokens, and the check runs a proxy without; name other settings \
         with --config"
    );
    let agents = choose(arguments.agent)?;
    eprintln!("{}", offer(&agents));
    ensure!(
        arguments.yes || is_accepted(),
        "not confirmed, so nothing was sent; answer y, or pass --yes"
    );

    let mut settings = daemon_settings(matches, arguments.proxy.context_window);
    settings.push((
        "PLEAT_ADAPTER_DIR".into(),
        config.adapter_dir.clone().into(),
    ));
    let upstream = arguments.proxy.upstream.as_ref();
    settings.extend(upstream.map(|url| ("PLEAT_UPSTREAM".into(), url.into())));
    let mut findings = Vec::new();
    let mut stop = std::pin::pin!(stop_signal()?);
    for agent in agents {
        eprintln!("Checking {agent}...");
        let tried = tokio::select! {
            biased;
            // The agent gets the signal too, and its end must not start the next one.
            () = &mut stop => {
                findings.push(Finding::new("live", Status::Untried, "it was interrupted"));
                break;
            }
            tried = try_agent(agent, &arguments.arguments, settings.clone()) => tried,
        };
        let mut found = tried.unwrap_or_else(|error| vec![Finding::of("route", Err(error))]);
        found.iter_mut().for_each(|it| it.agent = Some(agent));
        findings.extend(found);
    }
    Ok(findings)
}

fn choose(named: Option<Agent>) -> anyhow::Result<Vec<Agent>> {
    if let Some(agent) = named {
        ensure!(agent.locate().is_some(), agent.how_to_install());
        return Ok(vec![agent]);
    }
    let mut agents = Agent::value_variants().to_vec();
    agents.retain(|agent| agent.locate().is_some());
    ensure!(
        !agents.is_empty(),
        "no agent is on PATH; `pleat doctor` says how to install one"
    );
    Ok(agents)
}

fn offer(agents: &[Agent]) -> String {
    let names: Vec<_> = agents.iter().map(Agent::to_string).collect();
    let tokens: u32 = agents.iter().map(|agent| agent.trial().cost_tokens).sum();
    let dollars = f64::from(tokens) * DOLLARS_PER_MILLION / 1e6;
    format!(
        "This holds a tiny conversation through pleat with your own login and model in: {}.\n\
         An agent takes about a minute and 8 requests, and is stopped after {MOST_REQUESTS}. It works in a \
         scratch folder, and is given no permission to change anything.\n\
         The cost is about ${dollars:.2} on a model at ${DOLLARS_PER_MILLION} per million input tokens. On a \
         subscription it counts towards your usage instead.",
        names.join(", ")
    )
}

async fn try_agent(
    agent: Agent,
    arguments: &[OsString],
    settings: Vec<(OsString, OsString)>,
) -> anyhow::Result<Vec<Finding>> {
    let trial = Trial::start(settings).await?;
    let task = match agent.trial().has_tools {
        true => exercise::with_files(&trial.project())?,
        false => exercise::in_messages(),
    };
    let ending = trial.run(agent, arguments, &task).await?;
    verdict::of(&trial.data_dir(), &ending)
}
