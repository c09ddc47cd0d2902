//! The saving that pleat reported for each recording, against the measured one.

use anyhow::ensure;

use super::Row;
use super::client::Figures;

/// As shares of the cost without pleat.
struct Savings {
    measured: f64,
    reported: f64,
}

impl Savings {
    fn of(with: Figures, without: Figures) -> Self {
        Self {
            measured: 1.0 - with.cost / without.cost,
            reported: with.reported_saving / without.cost,
        }
    }

    /// Within 15% of the measured saving, or within 3% of the bill.
    fn is_true(&self) -> bool {
        let allowed = f64::max(0.15 * self.measured.abs(), 0.03 * (1.0 - self.measured));
        (self.reported - self.measured).abs() <= allowed
    }

    fn cells(&self) -> String {
        let (measured, reported) = (100.0 * self.measured, 100.0 * self.reported);
        let mark = if self.is_true() { "" } else { " (off)" };
        format!("{measured:.1}% | {reported:.1}%{mark}")
    }
}

fn both(row: &Row) -> [Savings; 2] {
    [row.with, row.never_folds].map(|with| Savings::of(with, row.without))
}

pub fn print(rows: &[(String, Row)]) {
    println!("\n| Recording | Saved | Reported | Saved if the model never folds | Reported |");
    println!("|---|--:|--:|--:|--:|");
    for (name, row) in rows {
        let [with, never_folds] = both(row).map(|savings| savings.cells());
        println!("| {name} | {with} | {never_folds} |");
    }
}

/// With a model that never folds, too little may be claimed: savings are small there, and the client
/// without pleat has cache misses and second reads that pleat cannot know of.
pub fn check(rows: &[(String, Row)]) -> anyhow::Result<()> {
    for (name, row) in rows {
        let [with, never_folds] = both(row);
        let is_modest = never_folds.is_true() || never_folds.reported < never_folds.measured;
        ensure!(
            with.is_true() && is_modest,
            "the saving that is reported for {name} is off"
        );
    }
    Ok(())
}
