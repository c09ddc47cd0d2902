//! `pleat stop` and `pleat dashboard`

use clap::ArgMatches;

use super::run::daemon_settings;
use crate::config::Config;
use crate::launcher::setup::{self, Service};
use crate::launcher::{self, Daemon, Remote};

pub async fn stop(config: &Config) -> anyhow::Result<()> {
    let agents = setup::agents_set_up(&config.data_dir);
    let runs = match Remote::find(config).await {
        Ok((proxy, _)) if config.team.url.is_none() => {
            let status = proxy.ask::<crate::runs::Status>("api/status").await;
            Some(status.unwrap_or_default().runs)
        }
        _ => None,
    };
    if !agents.is_empty() {
        Service::of_this_user()?.stop()?;
    }
    let is_stopped = launcher::stop(&config.data_dir, config.listen).await? || !agents.is_empty();
    match runs {
        Some(_) if !is_stopped => anyhow::bail!(
            "the pleat at {} has another data folder, or access tokens; send it SIGTERM",
            config.listen
        ),
        None if !is_stopped => println!("No proxy is running."),
        Some(runs @ 1..) => println!("Stopped. The open runs ({runs}) start a new proxy."),
        _ => println!("Stopped."),
    }
    for agent in agents {
        println!(
            "{agent} needs the proxy to reach its model. `pleat setup {agent}` starts it again, and \
             so does your next login; `pleat setup {agent} --undo` leaves pleat."
        );
    }
    Ok(())
}

pub async fn dashboard(config: &Config, matches: &ArgMatches) -> anyhow::Result<()> {
    let url = if config.team.url.is_some() || config.live().access.needs_token() {
        Remote::find(config).await?.0.dashboard()
    } else {
        let daemon = Daemon {
            settings: daemon_settings(matches, None),
            is_private: false,
        };
        let address = launcher::keep_running(&config.data_dir, config.listen, daemon).await?;
        eprintln!("The proxy stays on until `pleat stop`.");
        format!("http://{address}/_pleat/")
    };
    println!("{url}");
    if open::that_detached(&url).is_err() {
        eprintln!("No browser could be started; open that address yourself.");
    }
    Ok(())
}
