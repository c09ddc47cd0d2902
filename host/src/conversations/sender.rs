//! Which agent sent a request, and from which folder, as far as its headers and its prompt say. It
//! only labels a conversation in lists, so it goes by the wording, in any protocol.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

const MOST_AGENT_CHARACTERS: usize = 40;
const MOST_PATH_BYTES: usize = 1024;

/// How a word of the user agent begins, and the name that `pleat run` has for that agent.
const USER_AGENTS: [(&str, &str); 5] = [
    ("claude-cli/", "claude"),
    ("codex", "codex"),
    ("GeminiCLI", "gemini"),
    ("opencode/", "opencode"),
    ("pi/", "pi"),
];

/// These send only their SDK's user agent, and are known by their prompt.
const PROMPTS: [(&str, &str); 3] = [
    ("operating inside pi, a coding agent harness", "pi"),
    ("Act as an expert software developer", "aider"),
    ("Act as an expert code analyst", "aider"),
];

/// What stands before the folder's path, as it is written in a JSON string.
static BEFORE_FOLDER: LazyLock<[Finder; 6]> = LazyLock::new(|| {
    [
        "Primary working directory: ",
        "Current working directory: ",
        "Working directory: ",
        "<cwd>",
        r"<cwd>\n",
        r"**Workspace Directories:**\n  - ",
    ]
    .map(Finder::new)
});

/// Empty if the request names none.
pub fn agent(user_agent: &str, body: &[u8]) -> String {
    let has_word = |start| {
        let mut places = user_agent.match_indices(start);
        places.any(|(at, _)| !user_agent[..at].ends_with(char::is_alphanumeric))
    };
    let named = USER_AGENTS.iter().find(|(start, _)| has_word(*start));
    let is_said = |(words, _): &&(&str, &str)| memmem::find(body, words.as_bytes()).is_some();
    let product = user_agent.split(['/', ' ']).next().unwrap_or_default();
    let name = (named.or_else(|| PROMPTS.iter().find(is_said))).map_or(product, |(_, name)| name);
    name.chars().take(MOST_AGENT_CHARACTERS).collect()
}

/// Empty if the prompt names none.
pub fn project(body: &[u8]) -> String {
    let first = |before: &Finder| {
        let mut rests = (before.find_iter(body)).map(|at| &body[at + before.needle().len()..]);
        rests.find_map(absolute_path)
    };
    BEFORE_FOLDER.iter().find_map(first).unwrap_or_default()
}

/// The path that `json`, the rest of a JSON string, begins with.
fn absolute_path(json: &[u8]) -> Option<String> {
    let mut end = 0;
    while end < MOST_PATH_BYTES {
        end += match json.get(end..)? {
            [] | [b'"' | b'<', ..] | [b'\\', b'n' | b'r', ..] => break,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    let path: String = serde_json::from_slice(&[b"\"", &json[..end], b"\""].concat()).ok()?;
    let is_absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    is_absolute.then(|| path.trim_end().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_is_found_in_each_agents_wording() {
        for (prompt, folder) in [
            (
                " - Primary working directory: /a/my app\n - Is",
                "/a/my app",
            ),
            ("<cwd>C:\\Users\\new\\é</cwd>", "C:\\Users\\new\\é"),
            ("- **Workspace Directories:**\n  - /app\n  - /lib", "/app"),
            ("Working directory: any\nWorking directory: /b", "/b"),
            ("Current working directory: /c", "/c"),
            ("<cwd>\n/d\n</cwd>", "/d"),
            ("Fix the build.", ""),
        ] {
            let body = serde_json::json!({"system": prompt}).to_string();
            assert_eq!(project(body.as_bytes()), folder);
        }
        assert_eq!(project(br"<cwd>/cut\"), "");
    }

    #[test]
    fn an_agent_is_known_by_its_header_or_else_its_prompt() {
        let prompt = b"You are an assistant operating inside pi, a coding agent harness.";
        assert_eq!(agent("claude-cli/2.1.358 (external)", prompt), "claude");
        assert_eq!(agent("OpenAI/JS 6.26.0", prompt), "pi");
        assert_eq!(agent("fastapi/0.1", b"{}"), "fastapi");
        assert_eq!(agent("Zed/0.2 (macos)", b"{}"), "Zed");
    }
}
