//! How a model acts in each agent.

use pleat_sim::{Prompt, Reply};
use serde_json::json;

/// How the agent lets a model run a command.
#[derive(Clone, Copy, Default)]
pub enum Shell {
    /// The tool's name, and its parameter's.
    Tool(&'static str, &'static str),
    CodexScript,
    #[default]
    None,
}

impl Shell {
    /// Requests for a title do not hold the agent's tools.
    pub fn is_turn(self, prompt: &Prompt) -> bool {
        // In a terminal, Codex asks for a title with all its tools declared.
        if prompt.contains("single-line task title") {
            return false;
        }
        !prompt.counting && (!prompt.tools.is_empty() || matches!(self, Self::None))
    }

    /// Gemini CLI drops thoughts from its history, and aider turns them into text when it resumes.
    fn thinking(self, thought: &str) -> Reply {
        match self {
            Self::Tool("run_shell_command", _) | Self::None => Reply::new(),
            _ => Reply::new().reasoning(thought),
        }
    }

    pub fn run(self, command: &str) -> Reply {
        self.run_all([command.into()])
    }

    pub fn run_all(self, commands: impl IntoIterator<Item = String>) -> Reply {
        let reply = self.thinking("One more step.").text("Going on.");
        commands
            .into_iter()
            .fold(reply, |reply, command| match self {
                Self::Tool("exec_command", key) => {
                    reply.call("exec_command", json!({key: command}))
                }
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
            })
    }

    pub fn context_tool(self, name: &str, key: &str, value: serde_json::Value) -> Reply {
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
