//! What is left of a request when its client has the whole response.

use hyper::StatusCode;
use pleat_engine::bill::{Baseline, Bill};
use pleat_engine::tokens::Usage;
use pleat_engine::{RoundOutput, Turn};

use super::Report;
use super::building::Builder;
use crate::adapters::Guest;
use crate::journal::{self, Recording};
use crate::store::StoreArchive;

pub struct Ending {
    pub state: State,
    /// Of each round that ended cleanly.
    pub usage: Vec<Usage>,
    pub recording: Recording,
    pub garbage: (Option<Guest>, Builder),
}

pub enum State {
    Recorded(Bill),
    /// A turn that ends plainly in this round.
    Unrecorded(Box<Turn>, RoundOutput),
}

impl Ending {
    /// Journals and reports the reply. Returns what only has to be freed.
    pub fn settle(mut self, mut report: Report) -> impl Send {
        let bill = match self.state {
            State::Recorded(bill) => bill,
            State::Unrecorded(mut turn, output) => {
                let archive = StoreArchive::new(self.recording.journal().store());
                let ended = turn.end_round(output, &archive, journal::now());
                ended.expect("only pleat's tools use the archive");
                let bill = bill(&turn, &self.usage);
                self.recording.finish_late(turn, bill);
                bill
            }
        };
        (report.status, report.bill) = (Some(StatusCode::OK), Some(bill));
        self.garbage
    }
}

pub fn bill(turn: &Turn, usage: &[Usage]) -> Bill {
    let baseline = match usage.first() {
        // Without pleat, the request would have been just the same.
        Some(first) if turn.is_continuation() => Baseline {
            tokens: first.context(),
            ..Baseline::default()
        },
        _ => turn.baseline(),
    };
    Bill::new(usage, baseline, turn.policy())
}
