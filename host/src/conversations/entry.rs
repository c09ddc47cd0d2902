//! A step or a block with its text, in the form that the API and the exports give it.

use pleat_engine::journal::{Block, Exchange, Kind, Note, NoteKind, Step};
use pleat_engine::{Part, ToolCall, ToolResult, tokens};
use serde::Serialize;

use super::Reader;
use super::drafts::{Draft, Gap};
use super::rows::Row;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Step(StepEntry),
    Block {
        #[serde(flatten)]
        facts: BlockFacts,
        summary: String,
    },
}

#[derive(Serialize)]
pub struct StepEntry {
    #[serde(rename = "ref")]
    pub name: String,
    pub role: Kind,
    pub time: u64,
    /// Of what the client holds.
    pub tokens: u32,
    /// Of its hidden parts.
    pub hidden_tokens: u32,
    /// The lowest block that covers it.
    pub block: Option<String>,
    /// The client no longer sends it.
    pub cleared: bool,
    /// The model sees only this much of each result.
    pub clipped_to_bytes: Option<u32>,
    pub pinned: bool,
    pub streaming: bool,
    pub parts: Vec<Piece>,
}

#[derive(Serialize)]
pub struct BlockFacts {
    pub id: String,
    pub topic: String,
    pub tier: u32,
    pub time: u64,
    pub parent: Option<String>,
    /// The history changed under it, so it stands for nothing any more.
    pub ended: bool,
    /// pleat wrote the summary, not the model.
    pub mechanical: bool,
    /// These five describe the steps under it, at any depth.
    pub first: Option<String>,
    pub last: Option<String>,
    /// The first and last step of each run that no other block interrupts.
    pub ranges: Vec<[String; 2]>,
    pub steps: usize,
    pub original_tokens: u32,
    pub summary_tokens: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceKind {
    #[default]
    Text,
    Reminder,
    Reasoning,
    Call,
    Result,
    Image,
    Other,
    Note,
}

/// One part of a step. A call's text is its arguments.
#[derive(Default, Serialize)]
pub struct Piece {
    #[serde(rename = "type")]
    pub kind: PieceKind,
    pub text: String,
    /// The tool's, or the kind of note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
    /// Which page of a long original `decompress` returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Picture>,
    /// It passed between pleat and the model, and the client never saw it.
    pub hidden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_bytes: Option<usize>,
}

#[derive(Serialize)]
pub struct Picture {
    pub media_type: String,
    /// Base64, or a URL when `media_type` is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
}

impl Entry {
    pub(super) fn shorten(&mut self, most_bytes: usize) {
        let Self::Step(step) = self else { return };
        for piece in &mut step.parts {
            let end = piece.text.floor_char_boundary(most_bytes);
            piece.omitted_bytes = Some(piece.text.len() - end).filter(|&bytes| bytes > 0);
            piece.text.truncate(end);
            piece.images.iter_mut().for_each(|image| image.data = None);
        }
    }
}

impl Reader<'_> {
    pub(super) fn draft(&self, row: &Row, is_live: bool, most_bytes: Option<usize>) -> Draft {
        match *row {
            Row::Block { block, time } => Draft {
                entry: Entry::Block {
                    facts: self.block_facts(block, time),
                    summary: block.summary.to_string(),
                },
                gap: Gap::default(),
                most_bytes,
            },
            Row::Step {
                step,
                block,
                cleared,
            } => {
                let (parts, gap) = self.pieces(step, is_live);
                let hidden_tokens = parts.iter().map(|it| tokens::in_text(&it.text)).sum();
                let entry = Entry::Step(StepEntry {
                    name: step.name.to_string(),
                    role: step.kind(),
                    time: step.time,
                    tokens: self.context.gauge.scale(step.tokens()),
                    hidden_tokens: self.context.gauge.scale(hidden_tokens),
                    block: block.map(|block| block.to_string()),
                    cleared,
                    clipped_to_bytes: step.clip_bytes,
                    pinned: step.is_pinned_by_user(),
                    streaming: self.streaming == Some(step.name),
                    parts,
                });
                Draft {
                    entry,
                    gap,
                    most_bytes,
                }
            }
        }
    }

    pub(super) fn block_facts(&self, block: &Block, time: u64) -> BlockFacts {
        let (live, span) = (
            self.context.blocks.get(&block.id),
            self.spans.get(&block.id),
        );
        BlockFacts {
            id: block.id.to_string(),
            topic: block.topic.clone(),
            tier: block.tier,
            time,
            parent: live.and_then(|live| Some(live.parent?.to_string())),
            ended: live.is_none(),
            mechanical: block.mechanical,
            first: span.map(|span| span.first().name.to_string()),
            last: span.map(|span| span.last().name.to_string()),
            ranges: (span.iter().flat_map(|span| &span.runs))
                .map(|run| run.map(|end| end.name.to_string()))
                .collect(),
            steps: span.map_or(0, |span| span.steps),
            original_tokens: span.map_or(0, |span| self.context.gauge.scale(span.tokens)),
            summary_tokens: self.context.gauge.scale(tokens::in_text(&block.summary)),
        }
    }

    /// The hidden rounds, then a gap for the client's form of the step, then the notes that follow it.
    fn pieces(&self, step: &Step, is_live: bool) -> (Vec<Piece>, Gap) {
        let (rounds, notes): (_, Vec<_>) = if is_live {
            (step.replayed(None).0, self.context.notes(step).collect())
        } else {
            (&step.rounds[..], step.notes.iter().collect())
        };
        let notes_after = |round| {
            let placed = notes
                .iter()
                .filter(move |placed| placed.after_round == round);
            placed.map(|placed| Piece::of_note(&placed.note))
        };
        // Until its last round has ended, a reply cannot be replayed as a whole.
        let is_streaming = self.streaming == Some(step.name);
        let rounds = if is_streaming { &step.rounds } else { rounds };

        let mut pieces = Vec::new();
        for (index, round) in rounds.iter().enumerate() {
            for exchange in &round.exchanges {
                if exchange.tool.is_some() && (!is_live || self.context.shows(round, exchange)) {
                    pieces.extend(Piece::of_exchange(exchange));
                }
            }
            pieces.extend(notes_after(Some(index)));
        }
        let is_stale = |&part: &_| is_live && self.context.is_stale(step, part);
        let gap = Gap {
            at: pieces.len(),
            parts: step.parts(),
            stale: step.parts().into_iter().filter(is_stale).collect(),
        };
        pieces.extend(notes_after(None));
        (pieces, gap)
    }
}

impl Piece {
    pub(super) fn of_part(part: &Part) -> Self {
        let plain = |kind, text: &str| Self {
            kind,
            text: text.into(),
            ..Self::default()
        };
        match part {
            Part::Text(text) => plain(PieceKind::Text, text),
            Part::Reminder(text) => plain(PieceKind::Reminder, text),
            Part::Reasoning(text) => plain(PieceKind::Reasoning, text),
            Part::Other(json) => plain(PieceKind::Other, json),
            Part::Call(call) => Self::of_call(call),
            Part::Result(result) => Self::of_result(result),
            Part::Image(image) => Self {
                images: vec![image.into()],
                ..plain(PieceKind::Image, "")
            },
        }
    }

    fn of_call(call: &ToolCall) -> Self {
        Self {
            kind: PieceKind::Call,
            text: call.arguments.clone(),
            name: Some(call.name.clone()),
            call_id: Some(call.id.clone()),
            ..Self::default()
        }
    }

    fn of_result(result: &ToolResult) -> Self {
        Self {
            kind: PieceKind::Result,
            text: result.text.clone(),
            name: Some(result.name.clone()),
            call_id: Some(result.call_id.clone()),
            is_error: Some(result.is_error),
            images: result.images.iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    fn of_exchange(exchange: &Exchange) -> impl Iterator<Item = Self> {
        let answer = exchange.answer.as_ref().map(|answer| Self {
            page: answer.page.map(|page| page.number),
            ..Self::of_result(&answer.result)
        });
        let pieces = std::iter::once(Self::of_call(&exchange.call)).chain(answer);
        pieces.map(|piece| Self {
            hidden: true,
            ..piece
        })
    }

    fn of_note(note: &Note) -> Self {
        let name = match note.kind {
            NoteKind::Nudge { .. } => "nudge",
            NoteKind::Resume => "resume",
            NoteKind::LastRound => "last_round",
        };
        Self {
            kind: PieceKind::Note,
            text: note.text.to_string(),
            name: Some(name.into()),
            hidden: true,
            ..Self::default()
        }
    }
}

impl From<&pleat_engine::Image> for Picture {
    fn from(image: &pleat_engine::Image) -> Self {
        Self {
            media_type: image.media_type.clone(),
            data: Some(image.data.clone()),
        }
    }
}
