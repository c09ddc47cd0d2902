//! What agents and models do alike in whichever protocol they speak.

use crate::Result;
use crate::json::Json;
use crate::types::{
    Description, Head, InsertedCalls, Message, Request, RequestClass, Role, Route, Span,
};

/// What Gemini accepts as the thought signature of a call that it did not make, in any protocol.
pub const GEMINI_PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

/// Each names a conversation. The first that is present counts.
const CONVERSATION_HEADERS: [&str; 4] = [
    "x-claude-code-session-id",
    "thread-id",
    "x-session-id",
    "session_id",
];
const SUB_AGENT_HEADER: &str = "x-claude-code-agent-id";
const USER_AGENT_HEADER: &str = "user-agent";

impl Description {
    /// Asks for `headers` and for those that [`Request::new`] and [`class`] read.
    pub fn new(name: &str, version: &str, path_suffixes: &[&str], headers: &[&str]) -> Self {
        let headers = CONVERSATION_HEADERS
            .iter()
            .chain(&[SUB_AGENT_HEADER, USER_AGENT_HEADER])
            .chain(headers);
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            protocol: name.to_owned(),
            routes: path_suffixes
                .iter()
                .map(|&suffix| Route {
                    path_suffix: suffix.to_owned(),
                })
                .collect(),
            headers: headers.map(|&name| name.to_owned()).collect(),
            query_keys: Vec::new(),
        }
    }
}

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    fn label(&self) -> Option<String> {
        let conversation = CONVERSATION_HEADERS
            .iter()
            .find_map(|name| self.header(name))?;
        Some(self.header(SUB_AGENT_HEADER).map_or_else(
            || conversation.to_owned(),
            |agent| format!("{conversation}/{agent}"),
        ))
    }
}

impl Request {
    /// An ordinary turn, not streamed and without tools. Leaves the system entries that open
    /// `history` to the envelope.
    pub fn new(head: &Head, model: String, history: impl IntoIterator<Item = Message>) -> Self {
        Self {
            class: RequestClass::Turn,
            binds_reasoning: binds_reasoning(&model),
            model,
            streaming: false,
            messages: history
                .into_iter()
                .skip_while(|message| message.role == Role::System)
                .collect(),
            tool_names: Vec::new(),
            max_output_tokens: None,
            label: head.label(),
            inserted_calls: InsertedCalls::Anywhere,
            cache_marker_room: 0,
            continues: None,
            dialect: String::new(),
        }
    }
}

/// The entries of `list`, which the body holds under `key`, if they are all objects.
pub fn history<'a>(list: Json<'a>, key: &str) -> Result<impl Iterator<Item = Json<'a>>> {
    if list.is_array() && list.items().all(Json::is_object) {
        Ok(list.items())
    } else {
        Err(format!("`{key}` is not a list of objects"))
    }
}

/// What a request demands of the model's output.
pub struct Demands {
    pub declares_tools: bool,
    /// It names a tool, requires one, or forbids all.
    pub forces_choice: bool,
    pub structured_output: bool,
}

/// The class of a request that its protocol has nothing special to say about.
pub fn class(head: &Head, request: &Request, demands: &Demands) -> RequestClass {
    // OpenCode declares tools on each turn, and none when it has the history summarised.
    let is_opencode = head
        .header(USER_AGENT_HEADER)
        .is_some_and(|agent| agent.starts_with("opencode/"));
    let has_reply = request
        .messages
        .iter()
        .any(|message| message.role == Role::Assistant);
    match demands {
        Demands {
            declares_tools: false,
            structured_output: true,
            ..
        } => RequestClass::Untouched,
        Demands {
            declares_tools: false,
            ..
        } if is_opencode && has_reply => RequestClass::Side,
        Demands {
            forces_choice: true,
            ..
        }
        | Demands {
            structured_output: true,
            ..
        } => RequestClass::Constrained,
        _ => RequestClass::Turn,
    }
}

/// Whether the model is a Claude whose thinking signatures cover all that came before them:
/// Fable and Mythos from 5.1, the others from 5.5. Knows the spellings that gateways use. An alias
/// without a version may stand for the newest.
pub fn binds_reasoning(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let words = model.split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<_> = words
        .skip_while(|&word| {
            !matches!(
                word,
                "claude" | "fable" | "mythos" | "opus" | "sonnet" | "haiku"
            )
        })
        .collect();
    // A date is too long to pass for part of a version.
    let mut numbers = words
        .iter()
        .map(|word| word.parse::<u8>().ok())
        .skip_while(Option::is_none);
    let Some(major) = numbers.next().flatten() else {
        return words
            .first()
            .is_some_and(|&word| word == "claude" || words.len() == 1);
    };
    (major, numbers.next().flatten().unwrap_or(0))
        >= if words.contains(&"fable") || words.contains(&"mythos") {
            (5, 1)
        } else {
            (5, 5)
        }
}

/// A dialect that is a set of words.
pub fn dialect<const N: usize>(words: [(&str, bool); N]) -> String {
    let present = words.iter().filter(|(_, applies)| *applies);
    present.map(|(word, _)| *word).collect::<Vec<_>>().join(" ")
}

/// Whether a dialect that [`dialect`] made has `word`.
pub fn speaks(dialect: &str, word: &str) -> bool {
    dialect.split(' ').any(|present| present == word)
}

impl Span {
    /// Where the text of a JSON string stands.
    pub fn inside_quotes(string: Json) -> Self {
        let Self { start, end } = string.span();
        Self {
            start: start + 1,
            end: end - 1,
        }
    }
}
