//! The text of the files in hand, as the model last saw it and with its edits applied. It comes with
//! the result of a fold, and so goes with the next. That takes far less room than the steps that it is
//! from, which hold line numbers, copies and old text.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::journal::Item;
use crate::purpose::{Act, Purpose, Verb};
use crate::survey::Survey;
use crate::tools::{Archive, ArchiveError};
use crate::working_set::Warmth;
use crate::{Part, Role, ToolCall, tokens};

const HEADING: &str = "\n\nThe files in hand, as you last saw them and with your edits applied. Changes by \
other means do not show, and … marks a gap.";
/// Fewer lines than this are repeated rather than left out.
const LEAST_GAP: usize = 5;
/// A shorter result is not trusted to be the whole file.
const LEAST_FILE_BYTES: usize = 500;

/// Lines that stand together in a file.
struct Passage {
    /// The path, or the command that printed it.
    source: String,
    text: String,
    /// The step that last showed or changed it.
    at: usize,
}

/// Passages by the name of their file.
#[derive(Default)]
struct Files(BTreeMap<String, Vec<Passage>>);

/// `survey` is that of the view after the fold. Empty if no file is being edited.
pub(crate) fn text(survey: &Survey, archive: &dyn Archive) -> Result<String, ArchiveError> {
    let warmth = Warmth::of(survey.history);
    let is_shown = |at| {
        survey
            .items
            .iter()
            .any(|sized| sized.item == Item::Step(at))
            && survey.context.slots[at].step.clip_bytes.is_none()
    };
    let (mut files, mut shown) = (Files::default(), Files::default());
    let steps = survey.history.steps.iter().enumerate();
    let warm: Vec<_> = (steps.skip(warmth.first_step))
        .filter(|(_, held)| held.purpose.acts.iter().any(|act| warmth.of_act(act) > 0.0))
        .map(|(at, _)| (at, survey.context.slots[at].step.parts()))
        .collect();
    // All in one read, since each may be a round trip to a server.
    let digests = warm.iter().flat_map(|(_, digests)| digests).copied();
    let mut all = archive.parts(&Vec::from_iter(digests))?.into_iter();
    for (at, digests) in warm {
        let parts = Vec::from_iter(all.by_ref().take(digests.len()));
        files.read(&parts, at);
        if is_shown(at) {
            shown.read(&parts, at);
        }
    }
    let shown = shown.0.values().flatten().flat_map(|it| it.text.lines());
    let shown: HashSet<&str> = shown.collect();
    let chosen = files.choose(survey, &warmth, shown.clone());
    Ok(write(chosen, shown))
}

impl Files {
    fn read(&mut self, parts: &[Part], at: usize) {
        let results: Vec<_> = (parts.iter())
            .filter_map(|part| match part {
                Part::Result(result) => Some(result),
                _ => None,
            })
            .collect();
        let calls = parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some((part, call)),
            _ => None,
        });
        for (place, (part, call)) in calls.enumerate() {
            let by_id = (results.iter()).find(|it| !call.id.is_empty() && it.call_id == call.id);
            let Some(result) = by_id.or(results.get(place)).filter(|it| !it.is_error) else {
                continue;
            };
            let mut purpose = Purpose::default();
            purpose.read(part, Role::Assistant);
            match purpose.acts.first() {
                Some(act) if act.changes_files() => self.change(act, call, at),
                Some(act) => self.add(act, without_line_numbers(&result.text), at),
                None => {}
            }
        }
    }

    fn add(&mut self, act: &Act, text: String, at: usize) {
        let Some(file) = act.files().last() else {
            return;
        };
        let (passages, source) = (self.0.entry(file.into()).or_default(), act.plain_subject());
        // A smaller result may say only that the file has not changed.
        let replaces = |old: &Passage| match act.verb {
            Verb::Write => true,
            Verb::ReadWhole => text.len() >= (old.text.len() / 5 * 4).max(LEAST_FILE_BYTES),
            _ => false,
        };
        passages.retain(|old| old.source != source || !replaces(old));
        passages.push(Passage { source, text, at });
    }

    fn change(&mut self, act: &Act, call: &ToolCall, at: usize) {
        let arguments = serde_json::from_str(&call.arguments);
        let mut changes = Vec::new();
        let arguments = arguments.unwrap_or_else(|_| Value::String(call.arguments.clone()));
        find_changes(&arguments, &act.subject, &mut changes);
        for Change { path, old, new } in changes {
            let act = Act {
                verb: if old.is_empty() && act.verb == Verb::Write {
                    Verb::Write
                } else {
                    Verb::Edit
                },
                subject: path.into(),
            };
            let passages = act.files().last().and_then(|file| self.0.get_mut(file));
            for passage in passages.into_iter().flatten().filter(|_| !old.is_empty()) {
                if passage.text.contains(&old) {
                    passage.text = passage.text.replacen(&old, &new, 1);
                    passage.at = at;
                } else {
                    passage.forget(&old, &new);
                }
            }
            self.add(&act, new, at);
        }
    }

    /// The passages that give the most warmth for their size, as far as the budget goes.
    fn choose<'a>(
        &'a self,
        survey: &Survey,
        warmth: &Warmth,
        mut known: HashSet<&'a str>,
    ) -> Vec<(&'a str, &'a Passage)> {
        let mut ranked = Vec::new();
        for (file, passages) in &self.0 {
            for passage in passages {
                let worth = Warmth::worth(warmth.of_file(file), tokens::in_text(&passage.text));
                ranked.extend(worth.map(|worth| (worth, file.as_str(), passage)));
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let free = survey.budget.urgent.saturating_sub(survey.total);
        let mut room = survey.budget.working_set.min(free / 2);
        let mut fits = |passage: &'a Passage| {
            let new = passage.text.lines().filter(|line| !known.contains(line));
            let size = new.map(|line| tokens::in_text(line) + 1).sum();
            let left = room.checked_sub(survey.context.gauge.scale(size));
            left.inspect(|&left| {
                room = left;
                known.extend(passage.text.lines());
            })
            .is_some()
        };
        let chosen = ranked.into_iter().filter(|(.., passage)| fits(passage));
        chosen.map(|(_, file, passage)| (file, passage)).collect()
    }
}

impl Passage {
    /// Where an edit overlaps it only in part, marks a gap in place of the lines that are gone.
    fn forget(&mut self, old: &str, new: &str) {
        const TELLING_BYTES: usize = 20;
        let is_gone =
            |line: &&str| line.trim().len() >= TELLING_BYTES && !new.contains(line.trim());
        let gone: HashSet<&str> = old.lines().filter(is_gone).collect();
        if self.text.lines().any(|line| gone.contains(line)) {
            let lines = self.text.lines();
            let lines = lines.map(|line| if gone.contains(line) { "…" } else { line });
            self.text = lines.collect::<Vec<_>>().join("\n");
        }
    }
}

/// The longest passages of a file come first, and the others add only what they alone have.
fn write<'a>(mut chosen: Vec<(&str, &'a Passage)>, mut known: HashSet<&'a str>) -> String {
    chosen.sort_by_key(|(file, passage)| (*file, std::cmp::Reverse(passage.text.len())));
    let (mut text, mut source) = (String::new(), "");
    for (_, passage) in chosen {
        let lines: Vec<&str> = passage.text.lines().collect();
        let is_known = |line: &str| known.contains(line) || line.trim().is_empty();
        if lines.iter().all(|line| is_known(line)) {
            continue;
        }
        if std::mem::replace(&mut source, &passage.source) == passage.source {
            text += "\n…";
        } else {
            text.extend(["\n\n=== ", source]);
        }
        for run in lines.chunk_by(|a, b| is_known(a) == is_known(b)) {
            let is_gap = run.len() >= LEAST_GAP && is_known(run[0]);
            let run = if is_gap { &["…"] } else { run };
            text.extend(run.iter().flat_map(|line| ["\n", line]));
        }
        known.extend(lines);
    }
    if text.is_empty() {
        text
    } else {
        [HEADING, &text].concat()
    }
}

struct Change {
    path: String,
    old: String,
    new: String,
}

/// Finds pairs of old and new text, whole contents and patches, at any depth.
fn find_changes(value: &Value, path: &str, changes: &mut Vec<Change>) {
    match value {
        Value::String(text) => {
            if let Some((_, patch)) = text.split_once("*** Begin Patch\n") {
                read_patch(patch, changes);
            }
        }
        Value::Array(items) => items.iter().for_each(|it| find_changes(it, path, changes)),
        Value::Object(members) => {
            let text = |start| {
                let mut named = members.iter().filter(|(key, _)| key.starts_with(start));
                named.find_map(|(_, value)| value.as_str())
            };
            match text("new").or(text("content")).or(text("file_text")) {
                Some(new) => changes.push(Change {
                    path: path.into(),
                    old: text("old").unwrap_or_default().into(),
                    new: new.into(),
                }),
                None => (members.values()).for_each(|it| find_changes(it, path, changes)),
            }
        }
        _ => {}
    }
}

fn read_patch(patch: &str, changes: &mut Vec<Change>) {
    let (mut path, lines) = ("", patch.lines().collect::<Vec<_>>());
    for hunk in lines.chunk_by(|_, next| !next.starts_with("@@") && !next.starts_with("*** ")) {
        if let Some((_, named)) = hunk[0]
            .strip_prefix("*** ")
            .and_then(|it| it.split_once(": "))
        {
            path = named;
        }
        let side = |sign| {
            let lines = hunk.iter().filter_map(|it| it.strip_prefix([' ', sign]));
            lines.collect::<Vec<_>>().join("\n")
        };
        let (path, old, new) = (path.into(), side('-'), side('+'));
        changes.extend((old != new).then_some(Change { path, old, new }));
    }
}

/// Agents number lines as `12\t`, `12→`, `12: ` or `12| `. Text that is not mostly so stays as it is.
fn without_line_numbers(text: &str) -> String {
    fn bare(line: &str) -> Option<&str> {
        let rest = line
            .trim_start()
            .strip_prefix(|c: char| c.is_ascii_digit())?;
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let mut gaps = ["\t", "→", ": ", "| ", ":"].into_iter();
        gaps.find_map(|gap| rest.strip_prefix(gap))
    }
    if text.lines().filter_map(bare).count() * 2 <= text.lines().count() {
        return text.into();
    }
    let lines = text.lines().map(|line| bare(line).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}
