//! The model behind the provider. A request's headers tell it whose conversation this is, which folds
//! the client has seen, and what to do; it checks the prompt against them, and sometimes fails.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use pleat_sim::{At, Prompt, Reply, Role};
use serde_json::json;

pub const INVALID: &str = "invalid upstream requests";
pub const LOST_FOLD: &str = "lost folds";
/// A fold from a reply that the client does not hold counts too.
pub const CROSS_TALK: &str = "cross-talk";
pub const BAD_RESPONSE: &str = "invalid responses and unexplained failures";
pub const PROBLEMS: [&str; 4] = [INVALID, LOST_FOLD, CROSS_TALK, BAD_RESPONSE];

const ROUNDS_PER_FAULT: u32 = 25;
/// The latest steps, which the model leaves out of a fold.
const KEPT_STEPS: usize = 4;

pub struct Model {
    random: Mutex<fastrand::Rng>,
    /// The client requests in which a round was made to fail.
    faulted: Mutex<HashSet<u64>>,
    problems: Mutex<Vec<(&'static str, String)>>,
}

/// The numbers that follow `prefix` in `text`.
pub fn numbers(text: &str, prefix: &str) -> BTreeSet<u64> {
    let digits = |rest: &str| {
        rest.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    text.split(prefix).skip(1).filter_map(digits).collect()
}

impl Model {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
            faulted: Mutex::default(),
            problems: Mutex::default(),
        }
    }

    pub fn report(&self, kind: &'static str, detail: String) {
        self.problems.lock().unwrap().push((kind, detail));
    }

    pub fn problems(&self) -> Vec<(&'static str, String)> {
        self.problems.lock().unwrap().clone()
    }

    pub fn faults(&self) -> usize {
        self.faulted.lock().unwrap().len()
    }

    pub fn has_faulted(&self, request: u64) -> bool {
        self.faulted.lock().unwrap().contains(&request)
    }

    pub fn reply(&self, prompt: &Prompt) -> Reply {
        let header = |name| prompt.header(name).unwrap_or_default();
        let [chat, request] =
            ["x-chat", "x-request"].map(|name| header(name).parse::<u64>().unwrap());
        let body = String::from_utf8_lossy(&prompt.body);
        let whose = format!("request {request} of chat {chat} ({:?})", prompt.protocol);

        let chats = numbers(&body, "chat-");
        if chats.iter().any(|&other| other != chat) {
            self.report(CROSS_TALK, format!("{whose} shows chats {chats:?}"));
        }
        let expected = numbers(header("x-folds"), "fold-");
        // A run of server errors can pass for a refusal, after which summaries are notes for a while.
        let texts = prompt.texts(Role::User).concat();
        let notes = (texts.split("<acp-recap>").skip(1))
            .filter_map(|rest| Some(rest.split_once("</acp-recap>")?.0));
        let summaries: String = prompt.recaps().into_iter().chain(notes).collect();
        let mut shown = numbers(&summaries, "fold-");
        shown.remove(&request);
        if shown != expected {
            let kind = if shown.is_superset(&expected) {
                CROSS_TALK
            } else {
                LOST_FOLD
            };
            self.report(
                kind,
                format!("{whose} shows folds {shown:?}, not {expected:?}"),
            );
        }

        let has_acted = body.contains(&format!("act-{request}."));
        let words = format!("chat-{chat} act-{request}.");
        let reply = Reply::new().reasoning("Thinking.");
        let results = prompt.results_named("bash");
        let steps = results
            .iter()
            .flat_map(|result| numbers(&result.text, "<acp m"));
        let steps: Vec<_> = steps.map(|step| format!("m{step:05}")).collect();
        let reply = match header("x-act") {
            "fold" if !has_acted && steps.len() > 2 * KEPT_STEPS => {
                let last = &steps[steps.len() - KEPT_STEPS - 1];
                reply.compress(&steps[0], last, &format!("{words} fold-{request}"))
            }
            "search" if !has_acted => reply.call("search_context", json!({"query": words})),
            _ => reply
                .text(format!("For chat-{chat}."))
                .call("bash", json!({"command": "make"})),
        };
        self.perhaps_fail(reply, request)
    }

    fn perhaps_fail(&self, reply: Reply, request: u64) -> Reply {
        let mut random = self.random.lock().unwrap();
        if random.u32(..ROUNDS_PER_FAULT) > 0 {
            return reply;
        }
        self.faulted.lock().unwrap().insert(request);
        let at = [At::Byte(random.usize(1..100)), At::FirstText, At::Ending][random.usize(..3)];
        match random.u8(..5) {
            0 => Reply::error([429, 500, 529][random.usize(..3)]),
            1 => reply.drop_connection(At::Headers),
            2 => reply.drop_connection(at),
            3 => reply.cut(at),
            _ => reply.error_event(At::Ending, "Overloaded"),
        }
    }
}
