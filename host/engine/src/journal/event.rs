//! What the journal stores. Every change here is a change of the stored format.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::bill::Baseline;
use crate::tokens::{Reading, Usage};
use crate::tools::Tool;
use crate::{BlockId, Digest, Ref, Target, ToolCall, ToolResult};

/// What is left of each result of a step that is set aside. No other clip is as short.
pub const SET_ASIDE_BYTES: u32 = 96;

/// The `until` of a step that the user has pinned.
pub const PINNED: u32 = u32::MAX;

/// Positions (`at`) count the steps of the client's history, folded or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A step of the client's joins the history: at `at`, or else at its end.
    Message {
        step: Ref,
        #[serde(skip_serializing_if = "Option::is_none")]
        at: Option<u32>,
        outline: Arc<Outline>,
    },
    /// The client holds a step in another form: with its tool results, or edited.
    Revision {
        at: u32,
        outline: Arc<Outline>,
    },
    /// The client took steps back.
    Undo {
        steps: Range<u32>,
    },
    /// The client let go of early steps, as it does when it compacts. People can still read them.
    Clear {
        steps: Range<u32>,
    },
    /// Refs and block ids up to these are not used, since the history still mentions them from before.
    Reserve {
        step: Ref,
        block: BlockId,
    },
    /// pleat adds a note to the end of the history.
    Injection(Note),
    /// A round of the reply named `step` begins.
    #[serde(rename = "step_begin")]
    RoundBegin {
        step: Ref,
    },
    /// A part of the round that the client was shown.
    Content {
        part: Digest,
        tokens: u32,
    },
    /// A call to one of pleat's tools, or with no `tool`, to one of the client's.
    ToolCall {
        tool: Option<Tool>,
        call: ToolCall,
    },
    /// The answer to the round's call number `call`.
    ToolResult {
        call: u32,
        answer: Answer,
    },
    #[serde(rename = "step_end")]
    RoundEnd(Ending),
    Compaction(Arc<Block>),
    /// A block no longer matches the history. The blocks above it end with it.
    Unfold {
        block: BlockId,
    },
    /// The step leaves its block, which goes on without it: the client has moved it.
    Lift {
        at: u32,
    },
    /// The step is never folded from now on, because the client rewrites or moves it.
    Pin {
        at: u32,
    },
    /// The user wants the step in view, whole, until the history has `until` steps.
    Keep {
        at: u32,
        until: u32,
    },
    /// The user has written the block's summary anew.
    Rewrite {
        block: BlockId,
        summary: Arc<str>,
    },
    /// The user has stopped new folds, or allows them again.
    Pause {
        is_paused: bool,
    },
    /// From now on the step is shown without its images and documents, and with each tool result
    /// cut to `keep_bytes`. At [`SET_ASIDE_BYTES`] it loses its reasoning too.
    Clip {
        at: u32,
        keep_bytes: u32,
    },
    /// All reasoning so far is invalid. `refused` says that the upstream told us so.
    Break {
        refused: bool,
    },
    /// An overflow showed the model's window to be at most this.
    Window {
        model: String,
        tokens: u32,
    },
    Setup(Setup),
    /// A request that held only new messages has been answered.
    Link(Link),
}

/// The end of a history that the upstream keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// The upstream's id for the last round.
    pub id: String,
    /// The results of that round's calls to pleat's tools.
    pub owed: Vec<ToolResult>,
    /// The calls were tags in the text.
    pub textual: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    System,
    User,
    Assistant,
}

/// A step as the client holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub kind: Kind,
    /// Changes with any content but reasoning, and not with the order of results.
    pub identity: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_words: Option<Digest>,
    /// The reply's text, markers included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<Digest>,
    /// The reply's text up to the end of its last marker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said_to_marker: Option<Digest>,
    pub calls: u32,
    /// The id of the reply's first call, or else of its last item.
    #[serde(rename = "first_call", skip_serializing_if = "Option::is_none")]
    pub id: Option<Digest>,
    /// The client holds only the ids under which the upstream keeps the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_reference: bool,
    pub parts: Vec<Digest>,
    pub tokens: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// Asks for a fold, at a context of `tokens`.
    Nudge { tokens: u32, urgent: bool },
    /// A user message that starts a new turn, for upstreams whose turns must open with reasoning.
    Resume,
    /// Says that this round is the last.
    LastRound,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub result: ToolResult,
    /// Which bytes `decompress` returned, so that the next page starts where this one ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<Page>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub target: Target,
    pub number: u32,
    pub end: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// All the text that the client has been sent for this reply, this round's marker included.
    pub said: Digest,
    /// The same text without markers, if that differs. Some clients take them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said_unmarked: Option<Digest>,
    /// The model has quoted a marker in this reply, and pleat has written none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_quotes: bool,
    pub usage: Usage,
    /// The context with this round's output in it. None if the upstream reported no usage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// Set on a reply's last round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// The round as the upstream sent it. Kept only if the client's copy lacks some of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub protocol: String,
    /// The upstream's id for the round.
    pub id: String,
    /// The round in the adapter's form.
    pub message: Arc<str>,
    /// The text that the client was shown. The model still sees it once the round's calls are hidden.
    pub shown: String,
    /// The round had no reasoning, so the client cannot have dropped any.
    pub lacks_reasoning: bool,
    /// Text that pleat put in the model's place.
    pub added: String,
    /// The calls were tags in the text, not the protocol's own.
    pub textual: bool,
    /// It holds a server tool's block or the like, on which a later round may depend.
    pub has_opaque_parts: bool,
}

/// A summary that stands for steps and for lower blocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub id: BlockId,
    pub tier: u32,
    pub topic: String,
    pub summary: Arc<str>,
    /// Runs of the steps that it covers directly, by their positions when it was made.
    pub steps: Vec<Range<u32>>,
    pub children: Vec<BlockId>,
    /// The size of what it replaced.
    pub source_tokens: u32,
    /// The reply that it belongs to.
    pub owner: Ref,
    /// Not used, but part of the format.
    pub stamp: u64,
    /// pleat wrote the summary, not the model.
    pub mechanical: bool,
    /// No user message followed it when it was made.
    pub in_final_turn: bool,
    /// Lines that name the files and commands under it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub index: String,
    /// The steps in its range that stay in view, without their reasoning, until they join it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<u32>,
    /// The steps that the model asked to keep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<u32>,
    /// Steps that earlier blocks spared, and that now go under those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joining: Vec<(u32, BlockId)>,
}

impl Block {
    pub(super) fn rewritten(&self, summary: &Arc<str>) -> Arc<Self> {
        Arc::new(Self {
            summary: summary.clone(),
            mechanical: false,
            ..self.clone()
        })
    }

    /// Each step that leaves the view with this fold, and the block that it goes under.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = (usize, BlockId)> {
        let own = self.steps.iter().flat_map(Clone::clone);
        let all = own.map(|at| (at, self.id)).chain(self.joining.clone());
        all.map(|(at, block)| (at as usize, block))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Tools,
    /// The model asks for pleat's tools with tags in its text.
    Text,
}

/// The adapter, prompt and tools that the history is sent with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub mode: Mode,
    pub adapter: String,
    /// pleat's prompt and tool declarations.
    pub prompt: Digest,
    /// The client has a tool named like one of pleat's.
    pub renames_tools: bool,
}
