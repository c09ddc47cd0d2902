//! The bill for a conversation through pleat, against a client that compacts by itself.

use std::path::Path;

use anyhow::ensure;
use pleat_sim::{Reply, Usage};

use super::{Line, Script, Tokenizer, start_pleat};

const COMPACTS_AT: u64 = 180_000;
const SUMMARY_TOKENS: usize = 4000;
const TAIL_TOKENS: u64 = 20_000;

pub async fn run(binary: &Path, scripts: impl Iterator<Item = &Script>) -> anyhow::Result<()> {
    println!(
        "| Conversation | Bytes a token | Requests | Compactions without pleat | Folds | Cost without | Cost with | Ratio |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for script in scripts {
        for tokenizer in script
            .recorded_tokenizer()
            .into_iter()
            .chain([Tokenizer::PLAIN])
        {
            let (with, folds) = through_pleat(binary, script, tokenizer).await?;
            let (without, compactions) = baseline(script, tokenizer).await?;
            println!(
                "| {} | {:.2} | {} | {compactions} | {folds} | {:.2}M | {:.2}M | {:.4} |",
                script.name,
                4.0 / tokenizer.rate,
                script.requests.len(),
                without / 1e6,
                with / 1e6,
                with / without
            );
        }
    }
    println!();
    Ok(())
}

async fn through_pleat(
    binary: &Path,
    script: &Script,
    tokenizer: Tokenizer,
) -> anyhow::Result<(f64, usize)> {
    let pleat = start_pleat(binary).await?;
    let mut line = Line::cached(Some(&pleat), tokenizer);
    let mut folds = 0;
    for request in &script.requests {
        folds += request
            .play(&mut line, request.reply())
            .await?
            .markers()
            .len();
    }
    let refused = line.provider.rejections();
    ensure!(refused.is_empty(), "the provider refused {refused:?}");
    Ok((cost(line.provider.total_usage()), folds))
}

/// In uncached input tokens.
fn cost(usage: Usage) -> f64 {
    usage.uncached as f64
        + 0.1 * usage.cache_read as f64
        + 1.25 * usage.cache_write as f64
        + 5.0 * usage.output as f64
}

async fn baseline(script: &Script, tokenizer: Tokenizer) -> anyhow::Result<(f64, usize)> {
    let mut line = Line::cached(None, tokenizer);
    let mut compactions = 0;
    // Where each request began in the history, and the size of what it added.
    let mut added: Vec<(usize, u64)> = Vec::new();
    for request in &script.requests {
        let start = line.client.history.len();
        let usage = request.play(&mut line, request.reply()).await?.usage;
        let outputs: u64 = request
            .calls
            .iter()
            .map(|(_, output)| tokenizer.count(output))
            .sum();
        added.push((
            start,
            request
                .user
                .as_deref()
                .map_or(0, |text| tokenizer.count(text))
                + usage.output
                + outputs,
        ));
        if usage.input() + usage.output + outputs < COMPACTS_AT {
            continue;
        }

        let mut kept = 0;
        let is_enough = |&(_, tokens): &(usize, u64)| {
            kept += tokens;
            kept >= TAIL_TOKENS
        };
        let (tail_start, _) = added[added.iter().rposition(is_enough).unwrap_or(0)];
        let tail = line.client.history[tail_start..].to_vec();
        line.provider
            .play([Reply::say(tokenizer.filler(SUMMARY_TOKENS))]);
        // Asking with the whole history is the cheapest way, since it is in the cache.
        let summary = line.client.ask("Summarise this conversation.").await?.text;
        line.client.history.clear();
        line.client.user(&summary).history.extend(tail);
        added.clear();
        compactions += 1;
    }
    Ok((cost(line.provider.total_usage()), compactions))
}
