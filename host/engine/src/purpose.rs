//! What a step is for, as far as agents' conventions tell. Every part of a history passes through
//! here, so it only scans: arguments are never parsed.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use crate::{Part, Role, ToolCall};

/// Content that stays in force after its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// The user speaks through a tool's result.
    Answer,
    /// A whole to-do list.
    List,
    Plan,
    /// A skill, or an instruction file.
    Instructions,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Edit,
    Write,
    ReadWhole,
    ReadPart,
    Run,
    /// The three that change one entry of a to-do list.
    AddTask,
    UpdateTask,
    CloseTask,
}

#[derive(Debug)]
pub(crate) struct Act {
    pub verb: Verb,
    /// A path, the beginning of a command, or a task's id, still escaped as in JSON.
    pub subject: Box<str>,
}

#[derive(Debug, Default)]
pub(crate) struct Purpose {
    pub standing: Option<Standing>,
    pub acts: Vec<Act>,
    /// The size of the user's text, without the long reports that the client sends in their name.
    pub spoken_bytes: usize,
}

const TOOLS: [(&str, Standing); 12] = [
    ("ExitPlanMode", Standing::Plan),
    ("exit_plan_mode", Standing::Plan),
    ("plan_exit", Standing::Plan),
    ("TodoWrite", Standing::List),
    ("todo_write", Standing::List),
    ("write_todos", Standing::List),
    ("update_todo_list", Standing::List),
    ("update_plan", Standing::List),
    ("AskUserQuestion", Standing::Answer),
    ("ask_user", Standing::Answer),
    ("question", Standing::Answer),
    ("request_user_input", Standing::Answer),
];
const INSTRUCTION_FILES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "SKILL.md"];
/// How a user message begins that the client has filled from a file.
const INSTRUCTION_OPENINGS: [&str; 5] = [
    "Base directory for this skill",
    "<command-message>",
    "<skill>",
    "<skill name=",
    "# AGENTS.md instructions",
];
const NOTICE_OPENINGS: [&str; 2] = ["<subagent_notification>", "<task-notification>"];
const REMINDERS: [(&str, Standing); 4] = [
    ("Contents of ", Standing::Instructions),
    ("Instructions from: ", Standing::Instructions),
    ("The user sent ", Standing::Answer),
    ("A plan file exists", Standing::Plan),
];
const REMINDER: &str = "<system-reminder>";
const REFUSED_BY_USER: &str = "The user doesn't want to";
pub(crate) const SHORT_MESSAGE_BYTES: usize = 1500;
const SUBJECT_BYTES: usize = 300;

macro_rules! finder {
    ($needle:expr) => {{
        static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new($needle));
        &*FINDER
    }};
}

impl Purpose {
    pub fn read(&mut self, part: &Part, role: Role) {
        let holds = |text: &str, finder: &Finder| finder.find(text.as_bytes()).is_some();
        let found = match part {
            Part::Call(call) => self.read_call(call),
            Part::Text(text) if role == Role::Assistant => {
                holds(text, finder!("<proposed_plan>")).then_some(Standing::Plan)
            }
            Part::Text(text) => {
                let opens = |with: &[&str]| with.iter().any(|it| text.trim_start().starts_with(it));
                if text.len() <= SHORT_MESSAGE_BYTES || !opens(&NOTICE_OPENINGS) {
                    self.spoken_bytes += text.len();
                }
                opens(&INSTRUCTION_OPENINGS).then_some(Standing::Instructions)
            }
            Part::Reminder(text) => in_reminders(text),
            Part::Result(result) => {
                // A plan that was turned down replaces none.
                if result.is_error && self.standing == Some(Standing::Plan) {
                    self.standing = Some(Standing::Answer);
                }
                if holds(&result.text, finder!("Newly Discovered Project Context")) {
                    Some(Standing::Instructions)
                } else {
                    let is_refusal = result.text.starts_with(REFUSED_BY_USER);
                    in_reminders(&result.text).max(is_refusal.then_some(Standing::Answer))
                }
            }
            _ => None,
        };
        self.standing = self.standing.max(found);
    }

    fn read_call(&mut self, call: &ToolCall) -> Option<Standing> {
        let (name, arguments) = (call.name.as_str(), call.arguments.as_str());
        if let Some(&(_, standing)) = TOOLS.iter().find(|it| it.0.eq_ignore_ascii_case(name)) {
            return Some(standing);
        }
        let known = self.acts.len();
        let mut add = |verb, subject: &str| {
            let subject = subject.into();
            self.acts.push(Act { verb, subject });
        };
        let member = |key| member(arguments, key);
        if name == "TaskCreate" {
            add(Verb::AddTask, "");
        } else if name == "TaskUpdate" {
            let verb = match member(finder!("\"status\"")) {
                Some("completed" | "deleted") => Verb::CloseTask,
                _ => Verb::UpdateTask,
            };
            add(verb, member(finder!("\"taskId\"")).unwrap_or_default());
        } else if let Some(at) = finder!("*** Begin Patch").find(arguments.as_bytes()) {
            patched_files(&arguments[at..]).for_each(|(verb, path)| add(verb, path));
        } else if let Some(path) = member(finder!("path\"")).or_else(|| member(finder!("Path\""))) {
            add(verb_on_path(name, arguments), path);
        } else if let Some(command) =
            member(finder!("\"command\"")).or_else(|| member(finder!("\"cmd\"")))
        {
            add(Verb::Run, command);
        }
        let reads_instructions = |act: &Act| {
            act.verb == Verb::ReadWhole
                && (INSTRUCTION_FILES.iter()).any(|file| act.subject.ends_with(file))
        };
        (self.acts[known..].iter().any(reads_instructions)).then_some(Standing::Instructions)
    }
}

impl Act {
    pub fn changes_files(&self) -> bool {
        matches!(self.verb, Verb::Edit | Verb::Write)
    }

    pub fn plain_subject(&self) -> String {
        self.subject.replace("\\\"", "\"").replace("\\\\", "\\")
    }

    /// The names, without their folders, of the files that it shows or changes.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        const VIEWERS: [&str; 9] = [
            "cat", "sed", "nl", "head", "tail", "rg", "grep", "diff", "Content",
        ];
        let is_command = self.verb == Verb::Run;
        let is_gap = |c: char| !c.is_alphanumeric() && !"._-/\\".contains(c);
        let mut verbs = self.subject.split(|c: char| !c.is_alphanumeric());
        let has_files = match self.verb {
            Verb::Run => verbs.any(|word| VIEWERS.contains(&word)),
            Verb::AddTask | Verb::UpdateTask | Verb::CloseTask => false,
            _ => true,
        };
        let paths = self.subject.split(move |c| is_command && is_gap(c));
        let names = paths.filter_map(|path| path.trim_end_matches('\\').rsplit(['/', '\\']).next());
        let has_extension = |name: &str| {
            name.rsplit_once('.').is_some_and(|(stem, extension)| {
                !stem.is_empty() && extension.starts_with(|c: char| c.is_ascii_alphabetic())
            })
        };
        names.filter(move |name| has_files && (!is_command || has_extension(name)))
    }
}

fn verb_on_path(tool: &str, arguments: &str) -> Verb {
    let tool = tool.to_ascii_lowercase();
    let has = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    if has(&tool, &["edit", "replace", "patch"]) {
        Verb::Edit
    } else if has(&tool, &["write", "create"]) {
        Verb::Write
    } else if has(&tool, &["read", "view"]) && !arguments.contains(',') {
        // A second argument chooses lines or pages.
        Verb::ReadWhole
    } else {
        Verb::ReadPart
    }
}

/// The beginning of the text, or list of texts, under the first key that ends as `key` does.
fn member<'a>(arguments: &'a str, key: &Finder) -> Option<&'a str> {
    let value = key.find_iter(arguments.as_bytes()).find_map(|at| {
        let rest = arguments[at + key.needle().len()..].trim_start();
        Some(rest.strip_prefix(':')?.trim_start())
    })?;
    let value = &value[..value.floor_char_boundary(SUBJECT_BYTES)];
    if let Some(list) = value.strip_prefix('[') {
        return list.split("\"]").next();
    }
    let text = value.strip_prefix('"')?;
    let mut quotes = memchr::memchr_iter(b'"', text.as_bytes());
    let end = quotes.find(|&at| !text[..at].ends_with('\\'));
    Some(&text[..end.unwrap_or(text.len())])
}

fn patched_files(patch: &str) -> impl Iterator<Item = (Verb, &str)> {
    memmem::find_iter(patch.as_bytes(), "*** ").filter_map(|at| {
        let rest = &patch[at + "*** ".len()..];
        let (verb, path) = match rest.strip_prefix("Update File: ") {
            Some(path) => (Verb::Edit, path),
            None => (Verb::Write, rest.strip_prefix("Add File: ")?),
        };
        let path = &path[..path.floor_char_boundary(SUBJECT_BYTES)];
        Some((verb, path.lines().next()?.split("\\n").next()?))
    })
}

fn in_reminders(text: &str) -> Option<Standing> {
    let reminders = finder!(REMINDER).find_iter(text.as_bytes());
    let kinds = reminders.filter_map(|at| {
        let words = text[at + REMINDER.len()..].trim_start();
        let known = REMINDERS.iter().find(|it| words.starts_with(it.0));
        known.map(|&(_, standing)| standing)
    });
    kinds.max()
}
