//! The one wording of a saving, for every place that reports one.

use std::fmt;

/// Of any number of requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Saving {
    pub cost: f64,
    pub baseline_cost: f64,
    /// Over the requests whose model has a known price.
    pub dollars: Option<f64>,
    /// How many the others are.
    pub unpriced_requests: u64,
}

impl Saving {
    /// `saved 23%`, `cost 5% more` or `no change`.
    pub fn share(&self) -> String {
        if self.baseline_cost <= 0.0 {
            // No turn has ended, so there is nothing to compare with.
            let words = if self.cost > 0.0 {
                "cost more"
            } else {
                "no change"
            };
            return words.into();
        }
        // Rounded against pleat.
        match (100.0 * (1.0 - self.cost / self.baseline_cost) + 1e-6).floor() as i64 {
            0 => "no change".into(),
            percent @ 1.. => format!("saved {percent}%"),
            percent => format!("cost {}% more", percent.unsigned_abs()),
        }
    }

    /// `$4.07`, and what that leaves out.
    pub fn money(&self) -> String {
        let Some(dollars) = self.dollars else {
            return "price unknown".into();
        };
        let amount = match dollars.abs() {
            ..0.01 => "under $0.01".into(),
            amount => format!("${amount:.2}"),
        };
        // With several models, the money can go one way and the share the other.
        let way = match (dollars < 0.0, self.cost > self.baseline_cost) {
            (true, false) => " more",
            (false, true) => " saved",
            _ => "",
        };
        match self.unpriced_requests {
            0 => format!("{amount}{way}"),
            1 => format!("{amount}{way}; price unknown for 1 request"),
            count => format!("{amount}{way}; price unknown for {count} requests"),
        }
    }
}

impl fmt::Display for Saving {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.share())?;
        if self.cost > 0.0 {
            write!(f, " ({})", self.money())?;
        }
        Ok(())
    }
}
