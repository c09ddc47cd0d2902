//! A plan as the model would read it: the driver's stand-in for an adapter's `build-request`.

use pleat_engine::journal::Context;
use pleat_engine::view::{ClientEntry, Content, Markers, Reasoning, RoundEntry};
use pleat_engine::{Message, Part, Plan, Role, ToolResult};

#[derive(Debug)]
pub struct Seen {
    pub plan: Plan,
    pub messages: Vec<(Role, Vec<Part>)>,
    /// The state that the plan was made from.
    pub context: Context,
}

impl Seen {
    /// Panics if an upstream would refuse the view.
    pub fn new(plan: Plan, held: &[Message], context: &Context) -> Self {
        let mut messages = Vec::new();
        for entry in &plan.entries {
            let (role, mut parts) = match &entry.content {
                Content::Client(client) => {
                    let message = &held[client.span.start as usize];
                    (client.role, client_parts(client, message))
                }
                Content::Round(round) => (Role::Assistant, round_parts(round)),
                Content::Call(call) => (Role::Assistant, vec![Part::Call((**call).clone())]),
                Content::Answers(answers) => {
                    let results = answers.iter().map(|placed| placed.result.clone());
                    (Role::Tool, results.map(Part::Result).collect())
                }
                Content::Text { role, text } => (*role, vec![Part::Text(text.to_string())]),
            };
            parts.extend(entry.notes.iter().map(|note| Part::Text(note.to_string())));
            messages.push((role, parts));
        }
        let seen = Self {
            plan,
            messages,
            context: context.clone(),
        };
        seen.assert_calls_have_results();
        seen
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.messages.iter().flat_map(|(_, parts)| parts)
    }

    /// All text, arguments and results, a part to a line.
    pub fn text(&self) -> String {
        let texts: Vec<_> = self.parts().map(Part::searchable_text).collect();
        texts.join("\n")
    }

    pub fn contains(&self, needle: &str) -> bool {
        self.parts()
            .any(|part| part.searchable_text().contains(needle))
    }

    pub fn tokens(&self) -> u32 {
        self.parts().map(Part::tokens).sum()
    }

    /// The results of pleat's tool `name`.
    pub fn results(&self, name: &str) -> Vec<&ToolResult> {
        let results = self.parts().filter_map(|part| match part {
            Part::Result(result) if result.name == name => Some(result),
            _ => None,
        });
        results.collect()
    }

    /// The ranges in the nudge that the model has not answered yet.
    pub fn fresh_nudge(&self) -> Option<Vec<(String, String)>> {
        let tail = self.messages.iter().rev();
        let nudge = tail
            .take_while(|(role, _)| *role != Role::Assistant)
            .flat_map(|(_, parts)| parts)
            .map(Part::searchable_text)
            .find(|text| text.starts_with("<acp-nudge>"))?;
        let ranges = nudge
            .split_whitespace()
            .filter_map(|word| word.split_once(".."));
        Some(ranges.map(|(a, b)| (a.into(), b.into())).collect())
    }

    pub fn extends(&self, earlier: &Self) -> bool {
        self.messages.starts_with(&earlier.messages)
    }

    fn assert_calls_have_results(&self) {
        let mut open: Vec<&str> = Vec::new();
        for (role, parts) in &self.messages {
            assert!(
                *role == Role::Tool || open.is_empty(),
                "calls {open:?} have no results"
            );
            for part in parts {
                match part {
                    Part::Call(call) => open.push(&call.id),
                    Part::Result(result) => {
                        let call = open.iter().position(|id| *id == result.call_id);
                        open.remove(call.expect("a result has no call"));
                    }
                    _ => {}
                }
            }
        }
        assert!(open.is_empty(), "calls {open:?} have no results");
    }
}

fn client_parts(client: &ClientEntry, message: &Message) -> Vec<Part> {
    let tag = client.tag.map(|step| Part::Text(step.tag()));
    let answers = client.answers.iter();
    let mut parts: Vec<Part> = answers
        .map(|placed| Part::Result(placed.result.clone()))
        .chain(tag)
        .collect();
    for mut part in message.parts.iter().cloned() {
        match (&mut part, client.clip) {
            (Part::Reasoning(_), _) if client.reasoning != Reasoning::Keep => continue,
            (Part::Text(text), _) => *text = without_markers(text, client.markers),
            (Part::Result(result), Some(clip)) if result.text.len() > clip.keep_bytes as usize => {
                let end = result.text.floor_char_boundary(clip.keep_bytes as usize);
                result.text.replace_range(end.., &clip.notice());
            }
            _ => {}
        }
        parts.push(part);
    }
    parts
}

fn without_markers(text: &str, markers: Markers) -> String {
    let is_marker = |line: &&str| line.starts_with("[pleat]");
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    match markers {
        Markers::Keep => text.into(),
        Markers::Strip => lines.into_iter().filter(|line| !is_marker(line)).collect(),
        Markers::SkipPastLast => lines.rsplit(is_marker).next().unwrap_or_default().concat(),
    }
}

fn round_parts(round: &RoundEntry) -> Vec<Part> {
    let written: Vec<Part> = serde_json::from_str(&round.message).unwrap();
    let mut ids = round.calls.iter().cloned();
    let kept = written.into_iter().filter_map(|part| match part {
        Part::Call(mut call) => {
            call.id = ids.next().expect("each call has its fate")?;
            Some(Part::Call(call))
        }
        Part::Reasoning(_) if round.reasoning != Reasoning::Keep => None,
        part => Some(part),
    });
    let lead = (!round.lead.is_empty()).then(|| Part::Text(round.lead.clone()));
    lead.into_iter().chain(kept).collect()
}
