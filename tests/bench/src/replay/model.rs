//! The scripted model: it answers a nudge, reads again what an edit needs, or gives the recorded reply.

use std::collections::BTreeSet;
use std::sync::Arc;

use memchr::memmem::Finder;
use pleat_engine::{Part, ToolCall};
use serde_json::{Value, json};

use super::filler;

const LEAST_SUMMARY: u32 = 400;

/// A request, as far as the model looks at it.
pub struct Shown<'a> {
    /// One that has not been answered.
    pub nudge: Option<&'a str>,
    pub texts: Vec<&'a str>,
}

impl Shown<'_> {
    pub fn contains(&self, needle: &str) -> bool {
        last_with(&self.texts, needle).is_some()
    }
}

fn last_with(texts: &[impl AsRef<str>], needle: &str) -> Option<usize> {
    let finder = Finder::new(needle);
    (texts.iter()).rposition(|text| finder.find(text.as_ref().as_bytes()).is_some())
}

#[derive(Clone, Default)]
pub struct Model {
    /// A summary is this many times smaller than its range. None for a model that never folds.
    pub shrinks_by: Option<u32>,
    pub reply: Vec<Part>,
    /// The lines that each edit in the reply quotes.
    pub edits: Vec<Vec<String>>,
    /// The recording's calls and results, and how many of them have been.
    pub texts: (Arc<[String]>, usize),
    /// What to look for in the request.
    pub sought: Vec<String>,
}

#[derive(Default)]
pub struct Answer {
    pub parts: Vec<Part>,
    /// How many edits need a second read, and the texts that `parts` asks for in their place.
    pub rereads: (usize, Vec<String>),
    /// How many of the sought texts the request showed.
    pub found: usize,
}

impl Model {
    pub fn answer(&self, shown: &Shown) -> Answer {
        if let Some((nudge, shrinks_by)) = shown.nudge.zip(self.shrinks_by) {
            return Answer {
                parts: vec![call("compress", fold(nudge, shrinks_by))],
                ..Answer::default()
            };
        }
        let earlier = &self.texts.0[..self.texts.1];
        let (mut edits, mut needed) = (0, BTreeSet::new());
        for lines in &self.edits {
            let missing = lines.iter().filter(|line| !shown.contains(line));
            let holders: Vec<_> = missing.filter_map(|it| last_with(earlier, it)).collect();
            edits += usize::from(!holders.is_empty());
            needed.extend(holders);
        }
        let read = |_| call("Read", json!({"file_path": self.edited_file()}));
        Answer {
            parts: if needed.is_empty() {
                self.reply.clone()
            } else {
                needed.iter().map(read).collect()
            },
            rereads: (
                edits,
                needed.iter().map(|&at| earlier[at].clone()).collect(),
            ),
            found: self.sought.iter().filter(|it| shown.contains(it)).count(),
        }
    }

    fn edited_file(&self) -> String {
        let in_call = |part: &Part| {
            let Part::Call(call) = part else { return None };
            let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
            arguments.as_object()?.iter().find_map(|(key, value)| {
                let text = value.as_str()?;
                let path = match text.split_once("*** Update File: ") {
                    Some((_, rest)) => rest.lines().next(),
                    None => key.to_lowercase().ends_with("path").then_some(text),
                };
                path.map(String::from)
            })
        };
        self.reply.iter().find_map(in_call).unwrap_or_default()
    }
}

/// A summary is filler that holds no fact of its range.
fn fold(nudge: &str, shrinks_by: u32) -> Value {
    let range = |(start, end): (String, String)| {
        let (_, rest) = nudge.split_once(&format!("{start}..{end} ("))?;
        let tokens: f64 = rest.split(' ').next()?.replace('k', "e3").parse().ok()?;
        let summary = filler((tokens as u32 / shrinks_by).max(LEAST_SUMMARY));
        Some(json!({"startId": start, "endId": end, "summary": summary}))
    };
    let content: Option<Vec<Value>> = pleat_sim::ranges(nudge).into_iter().map(range).collect();
    json!({"content": content.expect("a nudge gives each range's size")})
}

pub fn call(name: &str, arguments: Value) -> Part {
    Part::Call(ToolCall {
        id: String::new(),
        name: name.into(),
        arguments: arguments.to_string(),
    })
}
