//! What agents do alike in whichever protocol they speak.

use crate::Result;
use crate::json::Json;
use crate::types::{
    Description, Head, InsertedCalls, Message, Request, RequestClass, Role, Route, Span,
};

/// What Gemini accepts as the thought signature of a call that it did not make, in any protocol.
pub const GEMINI_PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

/// Each names a conversation. The first that is present counts.
const CONVERSATION_HEADERS: [&str; 5] = [
    "x-claude-code-session-id",
    "thread-id",
    "x-session-id",
    "session_id",
    "session-id",
];
const SUB_AGENT_HEADER: &str = "x-claude-code-agent-id";

impl Description {
    /// Asks for `headers` and for those that [`Request::new`] reads.
    pub fn new(name: &str, version: &str, path_suffixes: &[&str], headers: &[&str]) -> Self {
        let headers = CONVERSATION_HEADERS
            .iter()
            .chain(&[SUB_AGENT_HEADER])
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

    /// What `{name}` in the route stands for in this request's path, decoded.
    pub fn captured(&self, name: &str) -> Option<&str> {
        let wanted = format!("{{{name}}}");
        let pair = self.query.iter().find(|(key, _)| *key == wanted);
        pair.map(|(_, value)| value.as_str())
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
    /// `history` to the envelope. If `model` is empty, the route's `{model}` takes its place.
    pub fn new(head: &Head, model: String, history: impl IntoIterator<Item = Message>) -> Self {
        Self {
            class: RequestClass::Turn,
            binds_reasoning: false,
            model: match model.is_empty() {
                true => head.captured("model").unwrap_or_default().to_owned(),
                false => model,
            },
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
pub fn class(_head: &Head, _request: &Request, demands: &Demands) -> RequestClass {
    if demands.structured_output && !demands.declares_tools {
        RequestClass::Untouched
    } else if demands.structured_output || demands.forces_choice {
        RequestClass::Constrained
    } else {
        RequestClass::Turn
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
