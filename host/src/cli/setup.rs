//! `pleat setup`

use std::io::IsTerminal as _;

use anyhow::{Context as _, ensure};
use clap::ArgMatches;

use super::run::daemon_settings;
use crate::config::Config;
use crate::launcher::setup::{self, Change, Edit, Service};
use crate::launcher::{self, Agent};

pub const EXAMPLES: &str = "\
Examples:
  pleat setup claude          then plain `claude`, its editor extensions and its background tasks fold
  pleat setup claude --undo   the settings are as they were, and the service goes with the last agent";

#[derive(clap::Args)]
pub struct Arguments {
    /// claude or codex
    #[arg(hide_possible_values = true)]
    agent: Agent,
    /// Take the changes back
    #[arg(long)]
    undo: bool,
    /// Show the changes, and make none
    #[arg(long, conflicts_with = "undo")]
    dry_run: bool,
    /// Do not ask, even in a terminal
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(
    config: &Config,
    matches: &ArgMatches,
    arguments: Arguments,
) -> anyhow::Result<()> {
    let agent = arguments.agent;
    let recorded = Edit::recorded(&config.data_dir, agent)?;
    if arguments.undo {
        return undo(config, agent, recorded);
    }
    let cannot = || format!("cannot set {agent} up");
    let edit = match recorded {
        Some(_) => None,
        None => Some(setup::plan(config, agent).await.with_context(cannot)?),
    };
    let service = Service::of_this_user().with_context(cannot)?;
    let is_first = setup::agents_set_up(&config.data_dir).is_empty();
    let address = config.listen;
    ensure!(
        std::net::TcpListener::bind(address).is_ok()
            || launcher::is_own_proxy(&config.data_dir, address).await?,
        "another program, or a pleat with another data folder, holds {address}; set `listen` to \
         another address"
    );

    println!(
        "The service in {} keeps pleat running at {address}.",
        service.file.display()
    );
    match &edit {
        Some(edit) => show(edit),
        None => println!("{agent} is set up already."),
    }
    if arguments.dry_run {
        return Ok(());
    }
    ensure!(
        edit.is_none() || arguments.yes || !std::io::stdin().is_terminal() || super::is_accepted(),
        "not confirmed, so nothing was changed"
    );
    let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    let flags = daemon_settings(matches, None).into_iter();
    let flags = flags.map(|(name, value)| (text(name), text(value)));
    // The agent is pointed at the proxy only once that is known to serve.
    let done = (setup::start_service(config, &service, flags.collect()).await)
        .and_then(|()| edit.map_or(Ok(()), |edit| edit.apply(&config.data_dir, agent)));
    if done.is_err() && is_first {
        let _ = service.remove();
    }
    done.with_context(cannot)?;
    println!("Done. Start {agent} as usual; `pleat setup {agent} --undo` takes this back.");
    Ok(())
}

fn show(edit: &Edit) {
    println!("In {}:", edit.file.display());
    for Change { key, old, new } in &edit.changes {
        old.iter().for_each(|old| println!("  - {key} = {old:?}"));
        println!("  + {key} = {new:?}");
    }
}

fn undo(config: &Config, agent: Agent, recorded: Option<Edit>) -> anyhow::Result<()> {
    let Some(edit) = recorded else {
        println!("{agent} is not set up, so there is nothing to undo.");
        return Ok(());
    };
    let kept = edit.undo(&config.data_dir, agent)?;
    println!("pleat's changes to {} are undone.", edit.file.display());
    for key in kept {
        println!("{key} has been changed since, and stays as it is.");
    }
    if setup::agents_set_up(&config.data_dir).is_empty() {
        Service::of_this_user()?.remove()?;
        println!("The service is removed. Restart any {agent} that is still open.");
    }
    Ok(())
}
