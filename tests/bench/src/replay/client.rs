//! The client that plays a recording, and what it measures.

use pleat_engine::{Part, Prices, Role, ToolResult};

use super::model::Model;
use super::recording::Recording;
use super::{Line, Served, filler, tokens};

const SUMMARY_TOKENS: u32 = 4000;
const TAIL_TOKENS: u32 = 20_000;

#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// In uncached input tokens.
    pub cost: f64,
    pub reported_saving: f64,
    pub edits: usize,
    pub second_reads: usize,
    pub short_messages: usize,
    /// Of the short messages, those that the last request showed.
    pub in_view: usize,
    /// Rounds in which the model only folded.
    pub waits: usize,
}

impl std::ops::Add for Figures {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            reported_saving: self.reported_saving + other.reported_saving,
            edits: self.edits + other.edits,
            second_reads: self.second_reads + other.second_reads,
            short_messages: self.short_messages + other.short_messages,
            in_view: self.in_view + other.in_view,
            waits: self.waits + other.waits,
        }
    }
}

/// `shrinks_by` is as in [`Model`]. Unless `tells_time`, pleat sees no pause, though the cache expires.
pub async fn play(
    recording: &Recording,
    line: &mut impl Line,
    shrinks_by: Option<u32>,
    tells_time: bool,
) -> anyhow::Result<Figures> {
    let prices = Prices {
        cache_write: recording.cache_write_price(),
        ..Prices::default()
    };
    let mut figures = Figures::default();
    let count = |figures: &mut Figures, served: &Served| {
        figures.cost += served.usage.iter().map(|&it| prices.cost(it)).sum::<f64>();
        figures.waits += served.usage.len() - 1;
    };
    // Where each exchange began in the history, and the size of what it added.
    let mut added: Vec<(usize, u32)> = Vec::new();
    let mut last_time = recording.exchanges[0].time;
    for (index, exchange) in recording.exchanges.iter().enumerate() {
        if exchange.time.saturating_sub(last_time) > recording.cache_lifetime() {
            line.expire_cache();
        }
        last_time = exchange.time;
        let time = if tells_time { exchange.time } else { 0 };
        let parts = [&exchange.user, &exchange.reply, &exchange.results];
        added.push((line.len(), parts.into_iter().flatten().map(tokens).sum()));
        if !exchange.user.is_empty() {
            line.push(Role::User, exchange.user.clone());
        }
        let is_last = index + 1 == recording.exchanges.len();
        let sought = is_last.then(|| recording.short_messages().map(String::from).collect());
        let mut model = Model {
            shrinks_by,
            reply: exchange.reply.clone(),
            edits: exchange.edits.clone(),
            texts: (recording.texts.clone(), exchange.texts_before),
            sought: sought.unwrap_or_default(),
        };
        (figures.edits, figures.short_messages) =
            (figures.edits + model.edits.len(), model.sought.len());
        let mut served = line.ask(model.clone(), time).await?;
        count(&mut figures, &served);
        if let (edits @ 1.., texts) = std::mem::take(&mut served.answer.rereads) {
            figures.second_reads += edits;
            let result = |text| {
                Part::Result(ToolResult {
                    text,
                    ..ToolResult::default()
                })
            };
            line.push(Role::Tool, texts.into_iter().map(result).collect());
            model.edits.clear();
            served = line.ask(model, time).await?;
            count(&mut figures, &served);
        }
        figures.in_view = served.answer.found;
        if !exchange.results.is_empty() {
            line.push(Role::Tool, exchange.results.clone());
        }

        let usage = served.usage[served.usage.len() - 1];
        let results: u32 = exchange.results.iter().map(tokens).sum();
        if usage.context() + usage.output + results >= recording.compacts_at && !is_last {
            count(&mut figures, &compact(line, &added, time).await?);
            added.clear();
        }
    }
    Ok(figures)
}

/// Asking with the whole history is the cheapest way, since it is in the cache.
async fn compact(
    line: &mut impl Line,
    added: &[(usize, u32)],
    time: u64,
) -> anyhow::Result<Served> {
    let mut kept = 0;
    let is_enough = |&(_, tokens): &(usize, u32)| {
        kept += tokens;
        kept >= TAIL_TOKENS
    };
    let tail = added[added.iter().rposition(is_enough).unwrap_or(0)].0..line.len();
    let request = Part::Text("Summarise this conversation.".into());
    line.push(Role::User, vec![request]);
    let model = Model {
        reply: vec![Part::Text(filler(SUMMARY_TOKENS))],
        ..Model::default()
    };
    let served = line.ask(model, time).await?;
    line.restart(filler(SUMMARY_TOKENS), tail);
    Ok(served)
}
