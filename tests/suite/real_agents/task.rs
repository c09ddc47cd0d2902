//! The task, and a model that does it. A code stands in the first of several files; by the time that
//! the model wants it, that file is folded away, so only a search and a decompress can bring it back.

use std::sync::Mutex;

use pleat_sim::{Generator, Prompt, Reply, Role};
use serde_json::json;

pub const REQUEST: &str = "Read the parts, then write the vault code to the answer file.";
pub const FOLLOW_UP: &str = "Is the summary still there?";
pub const CODE: &str = "7f3a9c41";
pub const SUMMARY: &str = "The first parts were read; one of them names the vault.";
pub const DONE: &str = "The code is written.";
pub const RESUMED: &str = "The summary is still here.";
pub const PARTS: u64 = 9;
pub const CODE_LABEL: &str = "zanzibar opens with ";

pub fn part(number: u64) -> String {
    let secret = match number {
        1 => format!("{CODE_LABEL}{CODE}\n"),
        _ => String::new(),
    };
    format!(
        "Part {number}.\n{secret}{}",
        Generator::new(number).prose(4000)
    )
}

/// How the agent lets a model run a command.
#[derive(Clone, Copy)]
pub enum Shell {
    /// The tool's name, and its parameter's.
    Tool(&'static str, &'static str),
    CodexScript,
    None,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Reading,
    Folded,
    WillSearch,
    Searched,
    WillOpen,
    Opened,
    Written,
}

/// Requests for a title do not hold the agent's tools.
pub fn is_turn(prompt: &Prompt, shell: Shell) -> bool {
    !prompt.counting && (!prompt.tools.is_empty() || matches!(shell, Shell::None))
}

pub fn model(shell: Shell) -> impl Fn(&Prompt) -> Reply + Send + Sync {
    let state = Mutex::new((Stage::Reading, 0));
    move |prompt| {
        if !is_turn(prompt, shell) {
            return Reply::say("A title");
        }
        if prompt.contains(FOLLOW_UP) {
            return Reply::say(RESUMED);
        }
        let (stage, parts_read) = &mut *state.lock().unwrap();
        // An agent's step stands between the context tools, so each hidden round must be replayed.
        let mut read_on = || {
            *parts_read += 1;
            shell.run(&format!("cat part-{parts_read}.txt"))
        };
        let nudge = prompt
            .fresh_nudge()
            .filter(|nudge| !nudge.ranges.is_empty());
        let (next, reply) = match (*stage, nudge) {
            (Stage::Reading, Some(nudge)) => {
                let (listed, end) = &nudge.ranges[0];
                let start = first_pasted_part(prompt).unwrap_or(listed);
                let ranges = json!([{"startId": start, "endId": end, "summary": SUMMARY}]);
                (
                    Stage::Folded,
                    shell.context_tool("compress", "content", ranges),
                )
            }
            (Stage::Reading, None) if prompt.results().len() as u64 >= PARTS => {
                (Stage::Reading, Reply::say("No nudge came."))
            }
            (Stage::Reading, None) => (Stage::Reading, read_on()),
            (Stage::Folded, _) => (Stage::WillSearch, read_on()),
            (Stage::WillSearch, _) => (
                Stage::Searched,
                shell.context_tool("search_context", "query", json!("zanzibar")),
            ),
            (Stage::Searched, _) => (Stage::WillOpen, read_on()),
            (Stage::WillOpen, _) => (
                Stage::Opened,
                shell.context_tool("decompress", "blockId", json!("b1")),
            ),
            (Stage::Opened, _) => (Stage::Written, shell.write_answer(&opened_code(prompt))),
            (Stage::Written, _) => (Stage::Written, Reply::say(DONE)),
        };
        *stage = next;
        reply
    }
}

/// aider moves the messages before it with each edit, which would end a fold that held them.
fn first_pasted_part(prompt: &Prompt) -> Option<&str> {
    let texts = prompt.texts(Role::User);
    let (tag, _) = texts
        .into_iter()
        .find_map(|text| text.split_once(">\nPart 1. "))?;
    tag.rsplit(' ').next()
}

/// The code, if the result that the model has just been given holds it.
fn opened_code(prompt: &Prompt) -> String {
    let parts = prompt.tail().iter().flat_map(|message| &message.parts);
    let text: String = parts.filter_map(|part| part.text()).collect();
    let rest = text
        .split_once(CODE_LABEL)
        .map_or("unknown", |(_, rest)| rest);
    rest.chars()
        .take_while(char::is_ascii_alphanumeric)
        .collect()
}

impl Shell {
    /// Gemini CLI drops thoughts from its history, and aider turns them into text when it resumes.
    fn thinking(self, thought: &str) -> Reply {
        match self {
            Self::Tool("run_shell_command", _) | Self::None => Reply::new(),
            _ => Reply::new().reasoning(thought),
        }
    }

    fn run(self, command: &str) -> Reply {
        let reply = self.thinking("One more step.").text("Going on.");
        match self {
            Self::Tool("exec_command", key) => reply.call("exec_command", json!({key: command})),
            Self::Tool(name, key) => {
                reply.call(name, json!({key: command, "description": "A step"}))
            }
            Self::CodexScript => {
                let arguments = json!({"cmd": command});
                reply.custom_call(
                    "exec",
                    &format!("text((await tools.exec_command({arguments})).output);"),
                )
            }
            Self::None => reply,
        }
    }

    fn write_answer(self, code: &str) -> Reply {
        match self {
            Self::None => Reply::say(format!("{DONE}\n\nanswer.txt\n```\n{code}\n```\n")),
            // What pleat loads into an agent must not reach the programs that the agent runs.
            _ => self.run(&format!(
                "printenv NODE_OPTIONS > inherited.txt; echo {code} > answer.txt"
            )),
        }
    }

    fn context_tool(self, name: &str, key: &str, value: serde_json::Value) -> Reply {
        let reply = self.thinking("The context needs care.");
        match self {
            Self::None => {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                reply.text(format!("<acp_{name}>{text}</acp_{name}>"))
            }
            _ => reply.call(name, json!({key: value})),
        }
    }
}
