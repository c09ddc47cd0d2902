//! `pleat stop` and `pleat dashboard`

use clap::ArgMatches;

use super::run::daemon_settings;
use crate::config::Config;
use crate::launcher::setup::{self, AgentFile, Service};
use crate::launcher::{self, Daemon, Remote};

pub async fn stop(config: &Config) -> anyhow::Result<()> {
    let is_recorded = (setup::files_set_up(&config.data_dir).iter()).any(AgentFile::is_recorded);
    // With another data folder and another address, some other proxy is meant.
    let is_meant = |service: &Service| is_recorded || service.address() == Some(config.listen);
    let service = (Service::of_this_user().ok()).filter(|it| it.file.exists() && is_meant(it));
    let runs = match Remote::find(config).await {
        Ok((proxy, _)) if config.team.url.is_none() => {
            let status = proxy.ask::<crate::runs::Status>("api/status").await;
            Some(status.unwrap_or_default().runs)
        }
        _ => None,
    };
    service.iter().try_for_each(Service::stop)?;
    let is_stopped = launcher::stop(&config.data_dir, config.listen).await? || service.is_some();
    match runs {
        Some(_) if !is_stopped => anyhow::bail!(
            "the pleat at {} has another data folder, or access tokens; send it SIGTERM",
            config.listen
        ),
        None if !is_stopped => println!("No proxy is running."),
        Some(runs @ 1..) => println!("Stopped. The open runs ({runs}) start a new proxy."),
        _ => println!("Stopped."),
    }
    let mut needy = setup::files_in_need(&config.data_dir);
    needy.retain(|file| service.is_some() || file.is_recorded());
    needy.dedup_by_key(|file| file.agent);
    for AgentFile { agent, .. } in needy {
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
