//! The scripted model's dealings with the context tools.

use std::sync::{Arc, Mutex};

use pleat_sim::{Prompt, Provider, Reply};
use serde_json::{Value, json};

use super::Tokenizer;

/// The answer to a fresh nudge: each listed range, under a summary a twentieth of its stated size
/// and of at least 400 tokens. A summary is filler that holds no fact of its range.
pub fn fold(prompt: &Prompt, tokenizer: Tokenizer) -> Option<Reply> {
    let nudge = prompt.fresh_nudge()?;
    let range = |(start, end): &(String, String)| {
        let (_, rest) = nudge.text.split_once(&format!("{start}..{end} ("))?;
        let (size, _) = rest.split_once(' ')?;
        let tokens: f64 = size.replace('k', "e3").parse().ok()?;
        let summary = tokenizer.filler((tokens as usize / 20).max(400));
        Some(json!({"startId": start, "endId": end, "summary": summary}))
    };
    let content: Option<Vec<Value>> = nudge.ranges.iter().map(range).collect();
    Some(Reply::new().call(
        "compress",
        json!({"content": content.expect("a nudge gives each range's size")}),
    ))
}

/// The results of the calls that [`call_all`] set up, once the request has been sent.
pub struct Results(Arc<Mutex<Vec<String>>>);

impl Results {
    pub fn take(self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Has the model call `tool` with each of `arguments` in one round, and then answer in words.
pub fn call_all(
    provider: &Provider,
    tool: &'static str,
    arguments: impl IntoIterator<Item = Value>,
) -> Results {
    let calls = arguments
        .into_iter()
        .fold(Reply::new(), |reply, arguments| reply.call(tool, arguments));
    let results = Arc::new(Mutex::new(Vec::new()));
    let seen = results.clone();
    provider.set_model(move |prompt| {
        if prompt.last_result(tool).is_none() {
            return calls.clone();
        }
        *seen.lock().unwrap() = prompt
            .last_results()
            .iter()
            .map(|result| result.text.clone())
            .collect();
        Reply::say("I have it.")
    });
    Results(results)
}
