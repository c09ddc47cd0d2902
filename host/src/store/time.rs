//! Times as the journal writes them, and ages as people do.

use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, de::Error as _};

/// The time `age` ago, in milliseconds since 1970.
pub fn time_ago(age: Duration) -> u64 {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    now.saturating_sub(age).as_millis() as u64
}

/// How long a conversation has been idle. Never zero, which could be meant as "keep for ever".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Age(pub Duration);

const FORMS: &str =
    "expected a whole number above 0 and a unit, such as \"30d\": s, min, h, d, w or y";

impl FromStr for Age {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const DAY: u64 = 24 * 60 * 60;
        let text = text.trim();
        let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let seconds = match unit.trim_start() {
            "s" | "second" | "seconds" => 1,
            "min" | "minute" | "minutes" => 60,
            "h" | "hour" | "hours" => 60 * 60,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            "y" | "year" | "years" => 365 * DAY,
            // A wrong guess would delete nearly everything.
            "m" | "M" => return Err("`m` could be minutes or months; write \"90min\" or \"90d\""),
            _ => return Err(FORMS),
        };
        let number = number.parse::<u64>().ok().filter(|&number| number > 0);
        let seconds = number.ok_or(FORMS)?.saturating_mul(seconds);
        Ok(Self(Duration::from_secs(seconds)))
    }
}

impl<'de> Deserialize<'de> for Age {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(FORMS))?;
        text.parse().map_err(D::Error::custom)
    }
}
