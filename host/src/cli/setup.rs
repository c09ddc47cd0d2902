//! `pleat setup`

use std::io::IsTerminal as _;

use anyhow::{Context as _, ensure};
use clap::ArgMatches;

use super::run::daemon_settings;
use crate::config::Config;
use crate::launcher::setup::{self, AgentFile, Change, Edit, Service};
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
    if arguments.undo {
        return undo(config, agent);
    }
    let cannot = || format!("cannot set {agent} up");
    let edits = setup::plan(config, agent).await.with_context(cannot)?;
    let service = Service::of_this_user().with_context(cannot)?;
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
    edits.iter().for_each(show);
    if arguments.dry_run {
        return Ok(());
    }
    let is_unchanged = edits.iter().all(|edit| edit.changes.is_empty());
    ensure!(
        is_unchanged || arguments.yes || !std::io::stdin().is_terminal() || super::is_accepted(),
        "not confirmed, so nothing was changed"
    );
    let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    let flags = daemon_settings(matches, None).into_iter();
    let flags = flags.map(|(name, value)| (text(name), text(value)));
    let earlier = service.text();
    // The agent is pointed at the proxy only once that is known to serve.
    let (own, others) = edits.split_first().expect("the agent's own is planned");
    let done =
        (setup::start_service(config, &service, flags.collect()).await).and_then(|()| own.apply());
    if done.is_err() {
        let _ = service.restore(earlier);
    }
    done.with_context(cannot)?;
    others.iter().try_for_each(Edit::apply)?;
    println!("Done. Start {agent} as usual; `pleat setup {agent} --undo` takes this back.");
    Ok(())
}

fn show(edit: &Edit) {
    let (agent, path) = (edit.file.agent, edit.file.path.display());
    match edit.changes.is_empty() {
        true => println!("{agent} is set up already, in {path}."),
        false => println!("In {path}:"),
    }
    for Change { key, old, new } in &edit.changes {
        old.iter().for_each(|old| println!("  - {key} = {old:?}"));
        println!("  + {key} = {new:?}");
    }
}

fn undo(config: &Config, agent: Agent) -> anyhow::Result<()> {
    let mut was_set_up = false;
    for file in AgentFile::all(&config.data_dir, agent) {
        let Some(undone) = file.undo()? else { continue };
        was_set_up = true;
        println!("pleat's changes to {} are undone.", file.path.display());
        for key in undone.unwrapped {
            println!("{key} now leads straight to its upstream.");
        }
        for key in undone.kept {
            println!("{key} has been changed since, and stays as it is.");
        }
    }
    if !was_set_up {
        println!("{agent} is not set up, so there is nothing to undo.");
    }
    if let Ok(service) = Service::of_this_user()
        && (was_set_up || service.file.exists())
        && setup::files_in_need(&config.data_dir).is_empty()
    {
        service.remove()?;
        println!("The service is removed. Restart any {agent} that is still open.");
    }
    Ok(())
}
