//! pleat's estimate of each request against the count that the real provider then gave. The provider
//! reports the recorded usage, and nothing is folded, so both speak of the same history.

use std::path::Path;

use anyhow::ensure;
use pleat_sim::Options;

use super::{Line, Script, Tokenizer, percent};
use crate::process::{Server, pleat_command};

const NEVER_FOLD: &str = "[context]\nwindow = 100000000\nmin_fold_tokens = 100000000";

pub async fn run(binary: &Path, script: &Script) -> anyhow::Result<()> {
    let pleat = Server::start(|home, address| {
        std::fs::write(home.join("config.toml"), NEVER_FOLD)?;
        let mut command = pleat_command(binary, home);
        command
            .env("PLEAT_LOG", "debug")
            .args(["serve", "--listen", &address.to_string()]);
        Ok(command)
    })
    .await?;
    let mut line = Line::new(Some(&pleat), Options::new(), Tokenizer::PLAIN);
    // The recording does not hold the system text, only counts that include it.
    line.client.system.clear();
    for request in &script.requests {
        request
            .play(&mut line, request.reply().usage(request.usage))
            .await?;
    }

    let log = pleat.log();
    let estimate = |line: &str| {
        line.split_once("expecting ")?
            .1
            .split_once(' ')?
            .0
            .parse::<f64>()
            .ok()
    };
    let estimates: Vec<f64> = log.lines().filter_map(estimate).collect();
    ensure!(
        estimates.len() == script.requests.len(),
        "the log does not hold one estimate for each request"
    );
    let counts = script
        .requests
        .iter()
        .map(|request| request.usage.input() as f64);
    let mut errors: Vec<f64> = (counts.zip(estimates).filter(|&(count, _)| count > 0.0))
        .map(|(count, estimate)| 100.0 * (estimate - count).abs() / count)
        .collect();
    ensure!(!errors.is_empty(), "the recording holds no token counts");
    errors.sort_by(f64::total_cmp);
    println!(
        "| Requests with a count | Within 3% | Median error | 95th percentile |\n|--:|--:|--:|--:|"
    );
    println!(
        "| {} | {} | {:.2}% | {:.2}% |\n",
        errors.len(),
        percent(errors.partition_point(|&error| error <= 3.0), errors.len()),
        errors[errors.len() / 2],
        errors[errors.len() * 95 / 100]
    );
    Ok(())
}
