//! A Messages provider in memory: what a plan shows its model, and what its prompt cache charges.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use pleat_engine::tokens::Usage;
use pleat_engine::view::{ClientEntry, Content, Entry, Reasoning, RoundEntry};
use pleat_engine::{Message, Part, Plan, Role, ToolResult};

use super::model::Shown;
use super::{tokens, tokens_in};

/// How many blocks a breakpoint checks, its own included.
const LOOK_BACK: usize = 20;

/// A part, with what is costly to work out for each request again.
#[derive(Clone)]
pub struct Block {
    text: String,
    tokens: u32,
    hash: u64,
}

impl Block {
    pub fn new(part: &Part) -> Self {
        Self {
            text: part.searchable_text().into_owned(),
            tokens: tokens(part),
            hash: u128::from_le_bytes(part.digest().0) as u64,
        }
    }

    fn text(text: &str) -> Cow<'static, Self> {
        Cow::Owned(Self::new(&Part::Text(text.into())))
    }
}

/// The client's history. A message's span is its index.
#[derive(Default)]
pub struct Held {
    pub messages: Vec<Message>,
    pub blocks: Vec<Vec<Block>>,
}

pub struct Prompt<'a> {
    envelope: u32,
    blocks: Vec<Cow<'a, Block>>,
    /// How many blocks stand before each.
    breakpoints: Vec<usize>,
    /// How many stand before the end of the last reply.
    answered: usize,
}

impl<'a> Prompt<'a> {
    pub fn new(plan: &Plan, held: &'a Held, envelope: u32) -> Self {
        let tools = plan.tools.iter();
        let own = tools.flat_map(|tool| [&tool.name, tool.description, tool.schema]);
        let mut prompt = Self {
            envelope: envelope
                + own
                    .chain(plan.prompt.as_deref())
                    .map(tokens_in)
                    .sum::<u32>(),
            blocks: Vec::new(),
            breakpoints: vec![0],
            answered: 0,
        };
        if plan.is_original {
            prompt.blocks = held.blocks.iter().flatten().map(Cow::Borrowed).collect();
            prompt.breakpoints.push(prompt.blocks.len());
        }
        for entry in &plan.entries {
            prompt.push(entry, held);
        }
        prompt
    }

    fn push(&mut self, entry: &Entry, held: &'a Held) {
        let own = |part: Part| Cow::Owned(Block::new(&part));
        let role = match &entry.content {
            Content::Client(client) => {
                self.push_client(client, held);
                client.role
            }
            Content::Round(round) => {
                self.blocks.extend(round_parts(round).map(own));
                Role::Assistant
            }
            Content::Call(call) => {
                self.blocks.push(own(Part::Call((**call).clone())));
                Role::Assistant
            }
            Content::Answers(answers) => {
                let results = answers.iter().map(|placed| placed.result.clone());
                self.blocks.extend(results.map(Part::Result).map(own));
                Role::Tool
            }
            Content::Text { role, text } => {
                self.blocks.push(Block::text(text));
                *role
            }
        };
        (self.blocks).extend(entry.notes.iter().map(|note| Block::text(note)));
        if entry.cache_marker.is_some() {
            self.breakpoints.push(self.blocks.len());
        }
        if role == Role::Assistant {
            self.answered = self.blocks.len();
        }
    }

    fn push_client(&mut self, client: &ClientEntry, held: &'a Held) {
        let at = client.span.start as usize;
        if let Some(step) = client.tag {
            self.blocks.push(Cow::Owned(Block {
                text: String::new(),
                tokens: tokens_in(&step.tag()),
                hash: step.0.into(),
            }));
        }
        for (part, block) in held.messages[at].parts.iter().zip(&held.blocks[at]) {
            self.blocks.push(match (part, client.clip) {
                (Part::Reasoning(_), _) if client.reasoning != Reasoning::Keep => continue,
                (Part::Image(_), Some(clip)) => Block::text(&clip.notice()),
                (Part::Result(ToolResult { text, images, .. }), Some(clip))
                    if text.len() > clip.keep_bytes as usize || !images.is_empty() =>
                {
                    let half = text.len().min(clip.keep_bytes as usize) / 2;
                    let head = &text[..text.floor_char_boundary(half)];
                    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
                    Block::text(&[head, &clip.notice(), tail].concat())
                }
                _ => Cow::Borrowed(block),
            });
        }
        if !held.messages[at].cache_markers.is_empty() {
            self.breakpoints.push(self.blocks.len());
        }
    }

    pub fn shown(&self) -> Shown<'_> {
        let texts: Vec<&str> = self.blocks.iter().map(|block| &*block.text).collect();
        let mut fresh = texts[self.answered..].iter().copied();
        Shown {
            nudge: fresh.find(|text| text.starts_with("<acp-nudge>")),
            texts,
        }
    }
}

fn round_parts(round: &RoundEntry) -> impl Iterator<Item = Part> {
    let written: Vec<Part> = serde_json::from_str(&round.message).expect("the replay wrote it");
    let mut ids = round.calls.iter();
    let kept = written.into_iter().filter(move |part| match part {
        Part::Call(_) => ids.next().is_some_and(Option::is_some),
        Part::Reasoning(_) => round.reasoning == Reasoning::Keep,
        _ => true,
    });
    let lead = (!round.lead.is_empty()).then(|| Part::Text(round.lead.clone()));
    lead.into_iter().chain(kept)
}

#[derive(Default)]
pub struct Cache(HashSet<u64>);

impl Cache {
    pub fn charge(&mut self, prompt: &Prompt) -> Usage {
        let mut prefixes = vec![(0, prompt.envelope)];
        let (mut hasher, mut total) = (DefaultHasher::new(), prompt.envelope);
        for block in &prompt.blocks {
            block.hash.hash(&mut hasher);
            total += block.tokens;
            prefixes.push((hasher.finish(), total));
        }
        let hit = |&end: &usize| {
            let mut near = prefixes[..=end].iter().rev().take(LOOK_BACK);
            near.find(|(hash, _)| self.0.contains(hash)).map(|it| it.1)
        };
        let cache_read = prompt.breakpoints.iter().filter_map(hit).max().unwrap_or(0);
        (self.0).extend(prompt.breakpoints.iter().map(|&end| prefixes[end].0));
        let cached = prompt.breakpoints.last().map_or(0, |&end| prefixes[end].1);
        Usage {
            input: total - cached,
            cache_read,
            cache_write: cached - cache_read,
            output: 0,
        }
    }
}
