//! A model for `pleat doctor --live`.

use std::sync::Mutex;

use pleat_sim::{Prompt, Reply, Role};
use serde_json::json;

/// Takes the user's numbered steps in order, knowing only what the request shows it. `read` is the
/// agent's way to read a file.
pub fn instructed(
    read: impl Fn(&str) -> Reply + Send + Sync,
) -> impl Fn(&Prompt) -> Reply + Send + Sync {
    let taken = Mutex::new(0);
    move |prompt| {
        if prompt.tools.is_empty() {
            return Reply::say("A title");
        }
        let mut taken = taken.lock().unwrap();
        *taken += 1;
        let (request, label) = (prompt.texts(Role::User).join("\n"), format!("{taken}. "));
        let step = request.lines().find_map(|line| line.strip_prefix(&label));
        let mut words = step
            .unwrap_or("")
            .split([' ', ',', '`'])
            .filter(|it| !it.is_empty());
        match (words.next(), words.next()) {
            (Some("Read"), Some("the")) => {
                read(&(sentence_after(prompt, "The next file is ") + ".txt"))
            }
            (Some("Read"), Some(file)) => read(file.trim_end_matches('.')),
            (Some("Call"), Some(tool)) => use_context_tool(prompt, tool),
            _ => Reply::say(wanted_number(prompt)),
        }
    }
}

/// As a call where the tool is declared, and otherwise as a text command.
pub fn use_context_tool(prompt: &Prompt, tool: &str) -> Reply {
    let (key, value) = match (tool, prompt.fresh_nudge()) {
        ("compress", Some(nudge)) => {
            let (start, end) = &nudge.ranges[0];
            (
                "content",
                json!([{"startId": start, "endId": end, "summary": "A list was read."}]),
            )
        }
        ("compress", None) => return Reply::say("No notice came."),
        ("search_context", _) => ("query", wanted_parcel(prompt).into()),
        _ => ("blockId", block_of_hit(prompt).into()),
    };
    if prompt.declares(tool) {
        return Reply::new().call(tool, json!({key: value}));
    }
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    Reply::say(format!("<acp_{tool}>{text}</acp_{tool}>"))
}

fn block_of_hit(prompt: &Prompt) -> String {
    let text = prompt.text();
    let (_, rest) = text.rsplit_once("(in b").unwrap_or_default();
    format!("b{}", rest.split(')').next().unwrap())
}

fn wanted_parcel(prompt: &Prompt) -> String {
    sentence_after(prompt, "The wanted parcel is ")
}

pub fn wanted_number(prompt: &Prompt) -> String {
    sentence_after(
        prompt,
        &format!("{} has the number ", wanted_parcel(prompt)),
    )
}

fn sentence_after(prompt: &Prompt, beginning: &str) -> String {
    let text = prompt.text();
    let rest = text
        .rsplit_once(beginning)
        .map_or("unknown", |(_, rest)| rest);
    rest.split('.').next().unwrap().into()
}
