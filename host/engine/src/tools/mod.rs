//! The five context tools, and the job that runs them.

mod arguments;
mod compress;
mod decompress;
mod search;
mod status;
mod unstored;

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use arguments::whole_characters;
pub use search::{Hit, search};

use crate::journal::{Answer, Block, Context, Page};
use crate::policy::Budget;
use crate::search::Query;
use crate::survey::Survey;
use crate::{
    Digest, History, Image, Part, Policy, Ref, Target, ToolCall, ToolResult, in_hand, prompt,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Compress,
    Decompress,
    Search,
    Status,
    Recap,
}

impl Tool {
    const ALL: [Self; 5] = [
        Self::Compress,
        Self::Decompress,
        Self::Search,
        Self::Status,
        Self::Recap,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Compress => "compress",
            Self::Decompress => "decompress",
            Self::Search => "search_context",
            Self::Status => "acp_status",
            Self::Recap => "acp_context_recap",
        }
    }

    /// The tool that the text protocol's tag `<acp_NAME>` stands for.
    pub fn of_tag(name: &str) -> Option<Self> {
        let name = if name == "search" {
            Self::Search.name()
        } else {
            name
        };
        Self::ALL
            .into_iter()
            .find(|tool| tool.name().trim_start_matches("acp_") == name)
    }

    fn description(self) -> &'static str {
        match self {
            Self::Compress => {
                "Fold ranges into summaries. Ends: refs or block ids, inclusive. keep: refs to leave in view."
            }
            Self::Decompress => "Get a block's or a ref's originals.",
            Self::Search => "Search the folded text. A phrase in quotation marks counts most.",
            Self::Status => "Show context use.",
            Self::Recap => "Get a summary that is not shown.",
        }
    }

    fn schema(self) -> &'static str {
        match self {
            Self::Compress => concat!(
                r#"{"type":"object","properties":{"content":{"type":"array","items":{"type":"object","properties":{"#,
                r#""startId":{"type":"string"},"endId":{"type":"string"},"summary":{"type":"string"},"topic":{"type":"string"}},"#,
                r#""required":["startId","endId","summary","topic"]}},"keep":{"type":"array","items":{"type":"string"}}},"required":["content"]}"#
            ),
            Self::Decompress => {
                r#"{"type":"object","properties":{"blockId":{"type":"string"},"page":{"type":"integer"}},"required":["blockId"]}"#
            }
            Self::Search => {
                r#"{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer"},"order":{"type":"string","enum":["best","newest","oldest"]}},"required":["query"]}"#
            }
            Self::Status => r#"{"type":"object","properties":{}}"#,
            Self::Recap => {
                r#"{"type":"object","properties":{"blockId":{"type":"string"}},"required":["blockId"]}"#
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub name: String,
    pub description: &'static str,
    pub schema: &'static str,
}

/// The names that the tools go by in one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Toolbox {
    prefix: &'static str,
}

impl Toolbox {
    pub fn beside(client_tools: &[String]) -> Self {
        let clashes = Tool::ALL
            .iter()
            .any(|tool| client_tools.iter().any(|name| name == tool.name()));
        Self::new(clashes)
    }

    pub fn new(is_renamed: bool) -> Self {
        Self {
            prefix: if is_renamed { "pleat_" } else { "" },
        }
    }

    pub fn name(self, tool: Tool) -> String {
        [self.prefix, tool.name()].concat()
    }

    pub fn find(self, name: &str) -> Option<Tool> {
        Tool::ALL
            .into_iter()
            .find(|tool| name.strip_prefix(self.prefix) == Some(tool.name()))
    }

    pub fn declarations(self) -> Vec<Declaration> {
        Tool::ALL
            .map(|tool| Declaration {
                name: self.name(tool),
                description: tool.description(),
                schema: tool.schema(),
            })
            .into()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ArchiveError(pub String);

/// Where the originals are.
pub trait Archive {
    /// The parts with these digests, in order.
    fn parts(&self, digests: &[Digest]) -> Result<Vec<Part>, ArchiveError>;

    /// As [`Archive::parts`], where some are `at_hand` and may not be in the archive yet.
    fn parts_with(
        &self,
        at_hand: &HashMap<Digest, &Part>,
        digests: &[Digest],
    ) -> Result<Vec<Part>, ArchiveError> {
        let mut others = digests.to_vec();
        others.retain(|digest| !at_hand.contains_key(digest));
        let mut stored = self.parts(&others)?.into_iter();
        let part = |digest| {
            at_hand
                .get(digest)
                .map(|&part| part.clone())
                .or_else(|| stored.next())
        };
        Ok(digests.iter().filter_map(part).collect())
    }

    /// The best `limit` of the parts in `among` for `query`, the best first. Their text is
    /// [`crate::search::index_text`] of [`Part::searchable_text`].
    fn search(
        &self,
        among: &[Digest],
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Digest>, ArchiveError>;
}

/// What a tool did.
#[derive(Default)]
struct ToolOutput {
    text: String,
    images: Vec<Image>,
    is_error: bool,
    page: Option<Page>,
    /// What to tell the user.
    deed: String,
}

impl ToolOutput {
    fn new(text: String, deed: String) -> Self {
        Self {
            text,
            deed,
            ..Self::default()
        }
    }

    fn refusal(text: String, deed: &str) -> Self {
        Self {
            is_error: true,
            ..Self::new(text, deed.into())
        }
    }
}

/// One round's calls to pleat's tools. Each sees what those before it did.
pub struct ToolJob {
    /// With their places among all the round's calls.
    pub(crate) calls: Vec<(u32, Tool, ToolCall)>,
    /// A copy of the live context, which the new blocks become part of.
    pub(crate) context: Context,
    pub(crate) history: Arc<History>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) budget: Budget,
    /// The estimate of all that is in the request besides the context's items.
    pub(crate) envelope: u32,
    /// Parts that are not in the archive yet.
    pub(crate) unstored: Vec<(Digest, Part)>,
    /// The reply that new blocks belong to. None in a request that may change nothing.
    pub(crate) owner: Option<Ref>,
    pub(crate) ran: ToolsRan,
}

#[derive(Default)]
pub struct ToolsRan {
    pub(crate) answers: Vec<(u32, Answer)>,
    pub(crate) blocks: Vec<Arc<Block>>,
    /// What to tell the user.
    pub(crate) deeds: Vec<String>,
}

impl ToolJob {
    pub fn run(mut self, archive: &dyn Archive) -> Result<ToolsRan, ArchiveError> {
        let mut last_fold = None;
        for (place, tool, call) in std::mem::take(&mut self.calls) {
            let answer = self.answer(tool, &call, archive)?;
            if tool == Tool::Compress && !answer.result.is_error {
                last_fold = Some(self.ran.answers.len());
            }
            self.ran.answers.push((place, answer));
        }
        if let Some(index) = last_fold {
            let unstored = self.unstored.iter().map(|(digest, part)| (*digest, part));
            let unstored = unstored.collect();
            let archive = unstored::WithUnstored { archive, unstored };
            // The fold is worth having even if the originals cannot be read just now.
            let files = in_hand::text(&self.bare_survey(), &archive).unwrap_or_default();
            self.ran.answers[index].1.result.text += &files;
        }
        Ok(self.ran)
    }

    fn answer(
        &mut self,
        tool: Tool,
        call: &ToolCall,
        archive: &dyn Archive,
    ) -> Result<Answer, ArchiveError> {
        let summaries: Vec<Part> = self
            .ran
            .blocks
            .iter()
            .map(|block| block.as_part())
            .collect();
        let earlier = self.unstored.iter().map(|(digest, part)| (*digest, part));
        let unstored = earlier
            .chain(summaries.iter().map(|part| (part.digest(), part)))
            .collect();
        let archive = unstored::WithUnstored { archive, unstored };
        let output = match tool {
            Tool::Compress => compress::run(self, &call.arguments),
            Tool::Decompress => decompress::run(&self.survey(), &archive, &call.arguments)?,
            Tool::Search => search::run(&self.context, &archive, &call.arguments)?,
            Tool::Status => status::run(&self.survey()),
            Tool::Recap => self.recap(&call.arguments),
        };
        if !self.ran.deeds.contains(&output.deed) {
            self.ran.deeds.push(output.deed);
        }
        let (call_id, name) = (call.id.clone(), call.name.clone());
        let result = ToolResult {
            call_id,
            name,
            text: output.text,
            images: output.images,
            is_error: output.is_error,
        };
        self.envelope += result.tokens();
        Ok(Answer {
            result,
            page: output.page,
        })
    }

    fn bare_survey(&self) -> Survey<'_> {
        Survey::new(
            &self.context,
            &self.history,
            &self.policy,
            self.budget,
            self.envelope,
        )
    }

    fn survey(&self) -> Survey<'_> {
        self.bare_survey().keeping()
    }

    fn recap(&self, arguments: &str) -> ToolOutput {
        let context = self.context.with_past();
        match arguments::target(&arguments::read(arguments, "blockId")) {
            Some(Target::Block(id)) if context.blocks.contains_key(&id) => ToolOutput::new(
                prompt::recap(&context.blocks[&id].block),
                format!("reread the summary {id}"),
            ),
            _ => ToolOutput::refusal(
                format!("No such block. {}", known_blocks(&self.context)),
                "asked for an unknown block",
            ),
        }
    }
}

fn known_blocks(context: &Context) -> String {
    let active: Vec<String> = context
        .blocks
        .iter()
        .filter(|(_, live)| live.parent.is_none())
        .map(|(id, _)| id.to_string())
        .collect();
    if active.is_empty() {
        "Nothing is folded.".into()
    } else {
        format!("Active blocks: {}.", active.join(", "))
    }
}
