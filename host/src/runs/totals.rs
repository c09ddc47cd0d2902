//! What one run's requests added up to, and the line that says so.

use std::fmt;

use hyper::StatusCode;
use pleat_engine::bill::{Bill, Saving};
use pleat_engine::tokens::rounded_sum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Turns that pleat managed to their end.
    pub turns: u64,
    /// Requests that were passed by, failed or were abandoned.
    others: u64,
    /// The last status of an unbroken run of errors up to now, and its length.
    pub errors: Option<(u16, u32)>,
    /// The input of all rounds, the hidden ones included.
    sent_tokens: u64,
    unfolded_tokens: u64,
    cost: f64,
    unfolded_cost: f64,
    /// Of the turns whose model has a known price.
    dollars_saved: Option<f64>,
    unpriced_requests: u64,
    /// What pleat has learned from refusals.
    pub lessons: Vec<String>,
    /// A request was signed for Bedrock with a key that the proxy could not find.
    #[serde(default)]
    pub lacks_aws_key: bool,
    /// The agent's own id for its latest conversation.
    pub session: Option<String>,
}

impl Totals {
    pub fn add(&mut self, bill: Option<&Bill>, is_complete: bool, status: Option<StatusCode>) {
        match status {
            // Agents ask for pages and WebSockets that they can do without.
            None | Some(StatusCode::NOT_FOUND | StatusCode::UPGRADE_REQUIRED) => {}
            Some(status) if status.as_u16() < 400 => self.errors = None,
            Some(status) => {
                let (_, earlier) = self.errors.unwrap_or_default();
                self.errors = Some((status.as_u16(), earlier + 1));
            }
        }
        self.turns += u64::from(is_complete);
        self.others += u64::from(!is_complete);
        let Some(bill) = bill else { return };
        self.sent_tokens += u64::from(bill.usage.context());
        self.unfolded_tokens += u64::from(bill.baseline_tokens);
        self.cost += bill.cost;
        self.unfolded_cost += bill.baseline_cost;
        match bill.dollars_saved {
            Some(dollars) => *self.dollars_saved.get_or_insert(0.0) += dollars,
            None => self.unpriced_requests += 1,
        }
    }

    pub fn requests(&self) -> u64 {
        self.turns + self.others
    }

    /// What was used, with no word of savings.
    pub fn usage(&self) -> String {
        let (sent, cost) = (rounded_sum(self.sent_tokens), rounded_sum(self.cost as u64));
        format!(
            "{sent} tokens were sent; with the cache and the output, that costs as much as {cost} input tokens"
        )
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_figures(f)?;
        if self.lacks_aws_key {
            f.write_str(". pleat could not read the agent's AWS key; to fold on Bedrock, first run `eval \"$(aws configure export-credentials --format env)\"`")?;
        }
        match self.lessons.last() {
            Some(lesson) => write!(f, ". {lesson}; `pleat doctor` has a report"),
            None => Ok(()),
        }
    }
}

impl Totals {
    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.turns, self.others) {
            (0, 0) => return f.write_str("no request went through pleat"),
            (0, others) if self.sent_tokens == 0 => {
                return write!(f, "nothing was folded; requests passed on: {others}");
            }
            (1, _) => f.write_str("1 turn")?,
            (turns, _) => write!(f, "{turns} turns")?,
        }
        let (sent, unfolded) = (
            rounded_sum(self.sent_tokens),
            rounded_sum(self.unfolded_tokens),
        );
        let saving = Saving {
            cost: self.cost,
            baseline_cost: self.unfolded_cost,
            dollars: self.dollars_saved,
            unpriced_requests: self.unpriced_requests,
        };
        write!(
            f,
            ", {sent} tokens sent, against {unfolded} without pleat. Estimate: {saving}"
        )
    }
}
