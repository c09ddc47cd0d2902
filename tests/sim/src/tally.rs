//! Counts the outcomes of many cases, so that one run shows all that is wrong.

use std::collections::BTreeMap;
use std::fmt::Display;

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<String, usize>,
    faults: Vec<String>,
}

impl Tally {
    pub fn count(&mut self, outcome: impl Into<String>) {
        *self.counts.entry(outcome.into()).or_default() += 1;
    }

    pub fn fault(&mut self, case: impl Display, cause: impl Display) {
        let cause: String = cause
            .to_string()
            .replace('\n', " ")
            .chars()
            .take(1000)
            .collect();
        self.faults.push(format!("FAULT\t{case}\t{cause}"));
    }

    /// Prints the counts and the faults.
    ///
    /// # Panics
    /// If there is a fault, or if the `wanted` outcomes together are under a tenth of all: then the test shows little.
    #[track_caller]
    pub fn finish(self, wanted: &[&str]) {
        let counts = self
            .counts
            .iter()
            .map(|(outcome, count)| format!("{count:6} {outcome}"));
        let lines: Vec<_> = self.faults.iter().cloned().chain(counts).collect();
        let thread = std::thread::current();
        println!(
            "\n{}:\n{}",
            thread.name().unwrap_or_default(),
            lines.join("\n")
        );
        assert!(self.faults.is_empty(), "{} faults", self.faults.len());
        let count: usize = wanted
            .iter()
            .filter_map(|outcome| self.counts.get(*outcome))
            .sum();
        let all: usize = self.counts.values().sum();
        assert!(
            count * 10 > all,
            "only {count} of {all} cases were {wanted:?}"
        );
    }
}
