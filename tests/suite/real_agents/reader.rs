//! A model for long tasks. It reads as many files as it is told to, and may then be asked for the code
//! in the first. Through pleat it has to look that up; without, it remembers it.

use std::sync::{Arc, Mutex};

use pleat_sim::{Prompt, Reply, Role};
use serde_json::json;

use super::bench::Bench;
use super::shell::Shell;
use super::task::{CODE, CODE_LABEL, part};

pub const READ_ON: &str = "Read the next parts.";
pub const QUESTION: &str = "Read the last parts, then tell me the vault code.";
const SUMMARY: &str = "Many parts were read, in order. The task is to go on reading, and in the end to \
tell the vault code, which is in one of the first.";

#[derive(Clone, Copy)]
pub struct Habits {
    pub obeys_nudges: bool,
    /// After the first step, which reads one.
    pub files_a_step: u64,
    pub file_bytes: usize,
}

#[derive(Default)]
struct State {
    files_read: u64,
    steps_left: u64,
    must_answer: bool,
    compactions: usize,
}

pub struct Reader<'a> {
    bench: &'a Bench,
    habits: Habits,
    state: Arc<Mutex<State>>,
}

impl<'a> Reader<'a> {
    /// Takes the place of the bench's model.
    pub fn new(bench: &'a Bench, habits: Habits) -> Self {
        let state = Arc::new(Mutex::default());
        let (shell, shared) = (bench.agent.shell, state.clone());
        (bench.provider)
            .set_model(move |prompt| reply(prompt, shell, habits, &mut shared.lock().unwrap()));
        Self {
            bench,
            habits,
            state,
        }
    }

    /// Prepares the model and its files for `message`, which is returned.
    pub fn expect(&self, steps: u64, message: &'static str) -> &'static str {
        let mut state = self.state.lock().unwrap();
        (state.steps_left, state.must_answer) = (steps, message == QUESTION);
        for number in (state.files_read + 1..).take((steps * self.habits.files_a_step) as usize) {
            let name = format!("project/part-{number}.txt");
            self.bench
                .write(&name, part(number, self.habits.file_bytes));
        }
        message
    }

    /// How often the agent has asked for a summary of its history.
    pub fn compactions(&self) -> usize {
        self.state.lock().unwrap().compactions
    }
}

pub fn answer() -> String {
    format!("The code is {CODE}.")
}

fn reply(prompt: &Prompt, shell: Shell, habits: Habits, state: &mut State) -> Reply {
    if let Some(summary) = compaction(prompt, state.compactions) {
        state.compactions += 1;
        return summary;
    }
    if !shell.is_turn(prompt) {
        return Reply::say("A title");
    }
    let nudge = prompt.fresh_nudge().filter(|_| habits.obeys_nudges);
    if let Some(nudge) = nudge.filter(|_| state.steps_left > 0) {
        let range =
            |(start, end)| json!({"startId": start, "endId": end, "summary": "Parts were read."});
        let ranges = nudge.ranges.into_iter().map(range).collect();
        return shell.context_tool("compress", "content", ranges);
    }
    if state.steps_left > 0 {
        let first = state.files_read + 1;
        state.steps_left -= 1;
        state.files_read += if first == 1 { 1 } else { habits.files_a_step };
        return shell.run_all((first..=state.files_read).map(|it| format!("cat part-{it}.txt")));
    }
    match (state.must_answer, prompt.declares("search_context")) {
        (false, _) => Reply::say("They are read."),
        (true, false) => Reply::say(answer()),
        (true, true) => look_up(prompt, shell),
    }
}

/// A search, a decompress and the answer, all in the turn's last request.
fn look_up(prompt: &Prompt, shell: Shell) -> Reply {
    if let Some(original) = prompt.last_result("decompress") {
        return match original.text.contains(&format!("{CODE_LABEL}{CODE}")) {
            true => Reply::say(answer()),
            false => Reply::say(format!("It is not in: {:.200}", original.text)),
        };
    }
    let Some(hits) = prompt.last_result("search_context") else {
        return shell.context_tool("search_context", "query", json!("zanzibar"));
    };
    match hits.text.lines().find(|line| line.contains(CODE_LABEL)) {
        Some(hit) => {
            shell.context_tool("decompress", "blockId", json!(hit.split([' ', ':']).next()))
        }
        None => Reply::say(format!("It was not found: {:.200}", hits.text)),
    }
}

/// The answer, if the agent asks for a summary to put in its history's place.
fn compaction(prompt: &Prompt, earlier: usize) -> Option<Reply> {
    let summary = format!("{SUMMARY} This is summary number {}.", earlier + 1);
    let last_words = prompt.texts(Role::User).pop().unwrap_or("");
    let kind = prompt.header("x-codex-turn-metadata").unwrap_or("");
    if prompt.counting {
        None
    } else if last_words.contains("CRITICAL: Respond with TEXT ONLY") {
        Some(Reply::say(format!(
            "<analysis>Hm.</analysis>\n<summary>\n{summary}\n</summary>"
        )))
    } else if String::from_utf8_lossy(&prompt.body).contains(r#""compaction_trigger""#) {
        let item = json!({"type": "compaction", "id": format!("cmp_{earlier}"), "encrypted_content": "c2VhbGVk"});
        Some(Reply::new().opaque(item))
    } else {
        let has_history = prompt.tools.is_empty() && prompt.contains("Part ");
        (has_history || kind.contains(r#""request_kind":"compaction""#))
            .then(|| Reply::say(summary))
    }
}
