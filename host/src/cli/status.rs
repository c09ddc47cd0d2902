//! `pleat status`

use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use serde_json::Value;

use super::finding::{self, Finding, Status};
use crate::config::{Config, Flags, ProxyFlags};
use crate::conversations::plain::one_line;
use crate::launcher::setup::{self, AgentFile};
use crate::launcher::{self, Remote};
use crate::runs;
use crate::store::Store;
use crate::sync::off_thread;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(flags: &Flags, arguments: Arguments) -> ExitCode {
    let findings = match Config::resolve(flags, &ProxyFlags::default()) {
        Ok(config) => check(config).await,
        Err(error) => vec![Finding::of("settings", Err(error))],
    };
    finding::report(&findings, arguments.json)
}

async fn check(config: Config) -> Vec<Finding> {
    let mut findings = running_proxy(&config).await;
    for file in setup::files_set_up(&config.data_dir) {
        findings.push(Finding::of("setup", set_up(&file).await));
    }
    if config.team.url.is_none() {
        let size = off_thread(move || {
            let size = Store::open(&config.store)?.size_in_words()?;
            Ok(format!("{} holds {size}", config.store))
        });
        findings.push(Finding::of("store", size.await));
    }
    findings
}

/// Follows the file as its agent would.
async fn set_up(file: &AgentFile) -> anyhow::Result<String> {
    let (agent, path) = (file.agent, file.path.display());
    let address = file.leads_to()?.with_context(|| {
        format!(
            "{path} no longer leads {agent} through pleat; `pleat setup {agent}` changes it again, \
             and with `--undo` forgets the set-up"
        )
    })?;
    ensure!(
        launcher::ask::<Value>(address, "/_pleat/health")
            .await
            .is_ok(),
        "{agent} cannot reach a model: {path} leads to {address}, where no pleat runs; \
         `pleat setup {agent}` mends that"
    );
    Ok(format!(
        "always through pleat: {agent}, at {address}, by {path}"
    ))
}

/// What the team's proxy, or else the one on this machine, says of itself.
pub(super) async fn running_proxy(config: &Config) -> Vec<Finding> {
    let (proxy, version) = match Remote::find(config).await {
        Ok(found) => found,
        Err(error) if config.team.url.is_some() => return vec![Finding::of("proxy", Err(error))],
        Err(_) => {
            let detail = format!(
                "not running at {}; `pleat run AGENT` and `pleat serve` start it",
                config.listen
            );
            return vec![Finding::new("proxy", Status::Absent, detail)];
        }
    };
    let mut detail = format!("pleat {version} is running at {}", proxy.dashboard());
    let status: runs::Status = match proxy.ask("api/status").await {
        Ok(status) => status,
        Err(error) => {
            let weight = (config.team.url.as_ref()).map_or(Status::Noted, |_| Status::Problem);
            let more = Finding::new("proxy", weight, format!("{error:#}"));
            return vec![Finding::of("proxy", Ok(detail)), more];
        }
    };
    if status.runs > 0 {
        detail += &format!("; runs that use it: {}", status.runs);
    }
    let mut findings = vec![Finding::of("proxy", Ok(detail))];
    let unapplied = status.settings.sentence();
    findings.extend(unapplied.map(|it| Finding::new("settings", Status::Problem, it)));
    if let Err(error) = proxy.ask::<Value>("health/store").await {
        findings.push(Finding::of("store", Err(error)));
    } else if status.is_operator {
        match proxy.ask("api/tenants").await {
            Ok(page) => findings.extend(tenants(&page)),
            Err(error) => findings.push(Finding::of("tenants", Err(error))),
        }
    }
    findings
}

fn tenants(page: &Value) -> Vec<Finding> {
    let line = |name: &str, of: &Value| {
        let totals = &of["totals"];
        let saving = ["share", "money"].map(|key| totals["saving"][key].as_str());
        let saving: Vec<_> = saving.into_iter().flatten().collect();
        let detail = format!(
            "{name}: conversations {}, requests {}, folds {}, {}",
            of["conversations"],
            totals["requests"],
            totals["folds"],
            saving.join(", ")
        );
        Finding::of("tenants", Ok(one_line(&detail)))
    };
    let each = page["tenants"].as_object().into_iter().flatten();
    let each = each.map(|(name, of)| line(name, of));
    each.chain([line("all together", &page["all"])]).collect()
}
