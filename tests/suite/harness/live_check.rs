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
            (Some("Call"), Some("compress")) => match prompt.fresh_nudge() {
                Some(nudge) => {
                    let (start, end) = &nudge.ranges[0];
                    Reply::new().compress(start, end, "A list was read.")
                }
                None => Reply::say("No notice came."),
            },
            (Some("Call"), Some(tool @ "search_context")) => {
                Reply::new().call(tool, json!({"query": wanted_parcel(prompt)}))
            }
            (Some("Call"), Some(tool)) => {
                Reply::new().call(tool, json!({"blockId": block_of_hit(prompt)}))
            }
            _ => Reply::say(wanted_number(prompt)),
        }
    }
}

pub fn block_of_hit(prompt: &Prompt) -> String {
    let text = prompt.text();
    let (_, rest) = text.rsplit_once("(in b").unwrap_or_default();
    format!("b{}", rest.split(')').next().unwrap())
}

pub fn wanted_parcel(prompt: &Prompt) -> String {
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
