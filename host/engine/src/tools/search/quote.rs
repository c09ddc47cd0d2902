//! What a hit says: who spoke and the words that match, or a call together with its result.

use std::collections::HashSet;

use super::candidates::{Candidate, worth};
use crate::journal::Kind;
use crate::search::Needles;
use crate::{Digest, Part, opening_of};

const EXCERPT_BYTES: usize = 320;
/// For the result of a call that matches, which is whole if it is no longer than this.
const RESULT_BYTES: usize = 200;
/// For each argument of a call, besides the one that matches best.
const ARGUMENT_BYTES: usize = 120;
const MOST_ARGUMENTS: usize = 6;

#[derive(Clone, Debug)]
pub(super) struct Quote {
    pub speaker: &'static str,
    pub text: String,
}

pub(super) struct Quoter<'a> {
    pub needles: &'a Needles,
    pub weights: &'a [f64],
}

impl Quoter<'_> {
    pub fn summary(&self, found: &Candidate) -> Quote {
        Quote {
            speaker: "summary",
            text: found.fields[0].1.excerpt(self.weights, EXCERPT_BYTES),
        }
    }

    /// `parts` are all those of a step of this `kind`, `found` among them.
    pub fn step(&self, found: &Candidate, kind: Kind, parts: &[(Digest, &Part)]) -> Quote {
        let at = parts.iter().position(|(digest, _)| *digest == found.digest);
        let at = at.expect("a step is found by one of its parts");
        let excerpt = || found.fields[0].1.excerpt(self.weights, EXCERPT_BYTES);
        let partner = partner(parts, at).map(|(digest, part)| {
            let candidate = Candidate::new(digest, part, self.needles);
            (candidate, part)
        });
        let arrow = |part: &Part| match part {
            Part::Result(result) if result.is_error => "→ error:",
            _ => "→",
        };
        let is_result = |(_, part): &(_, &Part)| matches!(part, Part::Result(_));
        let (speaker, text) = match (parts[at].1, partner) {
            (Part::Call(_), None) => ("tool", self.call(found, EXCERPT_BYTES)),
            (Part::Call(_), Some((result, part))) => {
                let call = self.call(found, EXCERPT_BYTES);
                let result = result.fields[0].1.excerpt(self.weights, RESULT_BYTES);
                ("tool", format!("{call} {} {result}", arrow(part)))
            }
            (part @ Part::Result(_), call) => {
                let call = call.map(|(call, _)| self.call(&call, ARGUMENT_BYTES) + " ");
                let call = call.unwrap_or_default();
                ("tool", format!("{call}{} {}", arrow(part), excerpt()))
            }
            (Part::Reasoning(_), _) => ("reasoning", excerpt()),
            (Part::Reminder(_), _) => ("system", excerpt()),
            _ => match kind {
                Kind::System => ("system", excerpt()),
                // What the user types while tools run joins their step.
                Kind::Assistant if !parts[..at].iter().any(is_result) => ("assistant", excerpt()),
                _ => ("user", excerpt()),
            },
        };
        Quote { speaker, text }
    }

    /// `name(key: «value», …)`, with the argument that matches best, those beside it, and
    /// those that are not in a list.
    fn call(&self, call: &Candidate, width: usize) -> String {
        const NAME_CHARACTERS: usize = 80;
        let ((_, name), fields) = call.fields.split_first().expect("a call has a name");
        let worths = fields
            .iter()
            .map(|(_, text)| worth([text].into_iter(), self.weights));
        let best = (worths.enumerate().rev()).max_by(|a, b| a.1.total_cmp(&b.1));
        let best = best.map_or(0, |(at, _)| at);
        let single = |at: &usize| {
            let mut twins = fields.iter().filter(|(key, _)| *key == fields[*at].0);
            twins.nth(1).is_none()
        };
        let singles: Vec<usize> = (0..fields.len())
            .filter(single)
            .take(MOST_ARGUMENTS)
            .collect();
        let is_shown = |at: usize| {
            fields.len() <= MOST_ARGUMENTS || singles.contains(&at) || at.abs_diff(best) <= 1
        };
        let mut shown: Vec<String> = Vec::new();
        for (at, (key, text)) in fields.iter().enumerate() {
            if !is_shown(at) {
                shown.extend((at == 0 || is_shown(at - 1)).then(|| "…".into()));
                continue;
            }
            // An edit's other side is the neighbour that it has most in common with.
            let beside = [at.wrapping_sub(1), at + 1].map(|at| fields.get(at));
            let shared = beside.iter().flatten().map(|(_, it)| text.shared_with(it));
            let shared = shared.max_by_key(|[start, end]| start + end);
            let shared = shared.unwrap_or_default();
            let value = if at == best && shared[0] + shared[1] < ARGUMENT_BYTES {
                text.excerpt(self.weights, width)
            } else {
                text.excerpt_of_change(shared, self.weights, ARGUMENT_BYTES, at == best)
            };
            shown.push(match opening_of(key, NAME_CHARACTERS) {
                key if key.is_empty() => format!("«{value}»"),
                key => format!("{key}: «{value}»"),
            });
        }
        let name = opening_of(&name.text, NAME_CHARACTERS);
        format!("{name}({})", shown.join(", "))
    }
}

/// The result of the call at `at`, or the call of the result. Calls without ids go by their order.
fn partner<'a>(parts: &[(Digest, &'a Part)], at: usize) -> Option<(Digest, &'a Part)> {
    fn side(part: &Part) -> Option<(&str, bool)> {
        match part {
            Part::Call(call) => Some((&call.id, true)),
            Part::Result(result) => Some((&result.call_id, false)),
            _ => None,
        }
    }
    let (id, is_call) = side(parts[at].1)?;
    let earlier = parts[..at].iter();
    let twins = earlier.filter(|(_, part)| side(part) == Some((id, is_call)));
    let mut others = (parts.iter()).filter(|(_, part)| side(part) == Some((id, !is_call)));
    others.nth(twins.count()).copied()
}

impl Quote {
    /// How it differs from `other`, if it is a near-copy of that. What someone
    /// said can turn on one word, so only a tool's text may differ at all.
    pub fn changes_from(&self, other: &Self) -> Option<String> {
        const MOST_CHANGES: usize = 5;
        if self.speaker != "tool" || other.speaker != "tool" {
            return (self.speaker == other.speaker && self.text == other.text).then(String::new);
        }
        let (own, others) = (self.words(), other.words());
        let (new, lost) = (only_in(&own, &others), only_in(&others, &own));
        if new.len().max(lost.len()) > MOST_CHANGES.min(own.len() / 5) {
            return None;
        }
        let list = |words: &[&str]| opening_of(&words.join(" "), 60);
        Some(match (&new[..], &lost[..]) {
            ([], []) => String::new(),
            ([], lost) => format!(" without «{}»", list(lost)),
            (new, _) => format!(" with «{}»", list(new)),
        })
    }

    /// Without line numbers, which change when a file is edited further up.
    fn words(&self) -> Vec<&str> {
        let is_digit = |c: char| c.is_ascii_digit();
        let lines = || self.text.split(" ⏎ ");
        let is_numbered = lines().filter(|line| line.starts_with(is_digit)).count() >= 3;
        let lines = lines().map(|line| line.trim_start_matches(|c| is_numbered && is_digit(c)));
        let words = lines.flat_map(|line| line.split([' ', '«', '»']));
        let is_number = |word: &str| is_numbered && word.starts_with('…');
        words
            .filter(|word| !word.is_empty() && !is_number(word))
            .collect()
    }
}

fn only_in<'a>(words: &[&'a str], others: &[&'a str]) -> Vec<&'a str> {
    let mut known: HashSet<&str> = others.iter().copied().collect();
    let words = words.iter().copied();
    words.filter(|word| known.insert(word)).collect()
}
