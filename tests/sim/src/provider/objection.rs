//! Servers that refuse what no documented rule forbids, in words of the test's choosing.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::rejection::Verdict;
use crate::{Call, Options, Prompt, Rejection, Rule};

/// What a server refuses; see [`Options::refuse`].
#[derive(Clone, Debug)]
pub enum Objection {
    /// A call in the history that this provider's model did not make.
    ForeignCalls,
    /// A declared tool that is none of these.
    ToolsBeyond(Vec<String>),
    /// A body that no client sent, byte for byte.
    Changes(Sent),
    BytesOver(usize),
    TokensOver(u64),
    When(fn(&Prompt) -> bool),
}

impl Objection {
    pub fn tools_beyond(names: &[&str]) -> Self {
        Self::ToolsBeyond(names.iter().map(|name| name.to_string()).collect())
    }

    fn holds(&self, prompt: &Prompt, made: &MadeCalls) -> bool {
        match self {
            Self::ForeignCalls => !prompt.calls().into_iter().all(|call| made.has(call)),
            Self::ToolsBeyond(names) => !prompt.tools.iter().all(|tool| names.contains(tool)),
            Self::Changes(sent) => !sent.has(&prompt.body),
            Self::BytesOver(bytes) => prompt.body.len() > *bytes,
            Self::TokensOver(tokens) => prompt.tokens() > *tokens,
            Self::When(holds) => holds(prompt),
        }
    }
}

/// The bodies that clients have sent; see [`Client::reporting_to`](crate::Client::reporting_to).
#[derive(Clone, Debug, Default)]
pub struct Sent(Arc<Mutex<HashSet<blake3::Hash>>>);

impl Sent {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(&self, body: &[u8]) {
        self.0.lock().unwrap().insert(blake3::hash(body));
    }

    fn has(&self, body: &[u8]) -> bool {
        self.0.lock().unwrap().contains(&blake3::hash(body))
    }
}

/// The calls that the model made. Clients edit arguments, so these count only where there is no id.
#[derive(Default)]
pub(crate) struct MadeCalls(HashSet<(String, String)>);

impl MadeCalls {
    pub fn add(&mut self, call: &Call) {
        let mark = if call.id.is_empty() {
            call.json().to_string()
        } else {
            call.id.clone()
        };
        self.0.insert((call.name.clone(), mark));
    }

    fn has(&self, call: &Call) -> bool {
        [call.id.clone(), call.json().to_string()]
            .into_iter()
            .any(|mark| self.0.contains(&(call.name.clone(), mark)))
    }
}

pub(crate) fn check(prompt: &Prompt, options: &Options, made: &MadeCalls) -> Verdict {
    let mut objections = options.objections.iter();
    match objections.find(|(objection, ..)| objection.holds(prompt, made)) {
        Some((_, status, words)) => Err(Rejection {
            rule: Rule::Objection,
            status: *status,
            message: words.clone(),
        }),
        None => Ok(()),
    }
}
