//! Which provider the simulator plays: its window, extra rules and stream quirks.

use crate::prefix::TokenRate;
use crate::{AwsKey, Objection};

/// How closely returned reasoning is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signatures {
    /// Any signature passes, so recorded requests can be replayed.
    Off,
    /// A signature must be the provider's own.
    Unbound,
    /// On Anthropic it must also follow the prefix that it was made for.
    #[default]
    Bound,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallIds {
    #[default]
    Random,
    /// `call_1`, `call_2` and so on, counted within each conversation.
    Counting,
    /// No ids on Gemini and Ollama; random ones elsewhere.
    Absent,
}

/// A rule that only some providers have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Chat: once there are tools and calls, every assistant message needs `reasoning_content`. Forced choice fails.
    /// Both end when thinking is disabled, as does the rule on Anthropic: every message with calls needs a thinking block.
    DeepSeek,
    /// Chat: every message with calls needs `reasoning_content`. Ids are unique only in their round.
    /// Anthropic: as DeepSeek.
    Kimi,
    /// Chat: ids are `functions.NAME:N`. Kimi K2 reads the tool's name from them, so others are refused.
    KimiIds,
    /// Chat, Responses: the arguments of every call in the history must parse, as on vLLM and llama.cpp.
    ParsesArguments,
    /// Chat: call ids are nine letters or digits, the user cannot follow a tool, and the system follows only the user.
    Mistral,
    /// Chat: one system message, at index 0.
    Qwen,
    /// Chat: reasoning comes as `reasoning_details`, which messages with calls must return.
    OpenRouter,
    /// Chat, Gemini: user and assistant messages alternate. Tool results count as neither.
    StrictAlternation,
    /// Gemini: only `skip_thought_signature_validator` stands in for a signature, and no text
    /// follows function responses in their turn. Vertex's and Code Assist's paths turn this on too.
    Vertex,
    /// Gemini: calls get no ids, and one on a call or a response is refused, as on some Vertex endpoints.
    RefusesCallIds,
    /// Chat: a message has no field beyond the usual ones, not even `reasoning_content`, as on Groq and Mistral.
    NoExtraFields,
    /// Chat: content is text alone.
    TextOnly,
    /// Chat: a tool's result may hold images, and no message may hold video.
    LlamaCpp,
    /// Responses: item ids have any form and length.
    Copilot,
    /// A history with calls needs declared tools, and the user speaks first.
    Bedrock,
    OnlyAutoToolChoice,
    /// The requested output counts against the window.
    OutputInWindow,
    /// The model calls tools despite `tool_choice` none.
    IgnoresToolChoice,
}

/// An oddity of some servers' responses. All but the last two are Chat's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    Comments,
    Crlf,
    NoSpaceAfterData,
    /// Writes end inside multi-byte characters.
    SplitUtf8,
    UsageOnLastChunk,
    SplitNames,
    AllCallsAtIndexZero,
    NoCallIndex,
    NoCallId,
    NoFinishReason,
    NoDone,
    StopDespiteCalls,
    JsonForStream,
    /// Responses: `response.completed` has an empty `output`.
    EmptyCompletedOutput,
    /// Chat, Responses, Gemini: no usage is reported.
    NoUsage,
}

impl Quirk {
    pub const CHAT: [Self; 13] = [
        Self::Comments,
        Self::Crlf,
        Self::NoSpaceAfterData,
        Self::SplitUtf8,
        Self::UsageOnLastChunk,
        Self::SplitNames,
        Self::AllCallsAtIndexZero,
        Self::NoCallIndex,
        Self::NoCallId,
        Self::NoFinishReason,
        Self::NoDone,
        Self::StopDespiteCalls,
        Self::JsonForStream,
    ];
}

/// Whose words report an overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    Anthropic,
    Bedrock,
    OpenAi,
    OpenRouter,
    Gemini,
    LlamaCpp,
    Glm,
    Kimi,
    Qwen,
    /// Any words, in which `{size}` and `{window}` stand for the numbers.
    Custom(&'static str),
}

/// Settings of a [`Provider`](crate::Provider). The default is strict, with no window.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) window: Option<u64>,
    pub(crate) wording: Option<Wording>,
    pub(crate) max_body_bytes: Option<usize>,
    pub(crate) max_media: Option<usize>,
    pub(crate) objections: Vec<(Objection, u16, String)>,
    pub(crate) signatures: Signatures,
    pub(crate) account: String,
    pub(crate) aws_key: Option<AwsKey>,
    pub(crate) call_ids: CallIds,
    pub(crate) forgiving: bool,
    pub(crate) unrecorded: bool,
    pub(crate) keeps_histories: bool,
    pub(crate) token_rate: TokenRate,
    dialects: Vec<Dialect>,
    quirks: Vec<Quirk>,
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn window(mut self, tokens: u64) -> Self {
        self.window = Some(tokens);
        self
    }

    /// By default an overflow is reported as the protocol's own vendor reports it.
    pub fn wording(mut self, wording: Wording) -> Self {
        self.wording = Some(wording);
        self
    }

    /// Larger bodies get a 413.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.max_body_bytes = Some(bytes);
        self
    }

    /// More images and pages than this, together, are "Too much media".
    pub fn max_media(mut self, count: usize) -> Self {
        self.max_media = Some(count);
        self
    }

    /// Refuses with this status and these words, which stand in the protocol's error.
    /// Words that start with `{` or `<` are the whole body.
    pub fn refuse(mut self, objection: Objection, status: u16, words: &str) -> Self {
        self.objections.push((objection, status, words.into()));
        self
    }

    pub fn signatures(mut self, signatures: Signatures) -> Self {
        self.signatures = signatures;
        self
    }

    /// Providers with different accounts refuse each other's signatures.
    pub fn account(mut self, account: &str) -> Self {
        self.account = account.into();
        self
    }

    /// Every request must be signed with this key, or have its secret for a bearer key.
    pub fn aws_key(mut self, key: &AwsKey) -> Self {
        self.aws_key = Some(key.clone());
        self
    }

    pub fn call_ids(mut self, call_ids: CallIds) -> Self {
        self.call_ids = call_ids;
        self
    }

    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialects.push(dialect);
        self
    }

    pub fn quirk(mut self, quirk: Quirk) -> Self {
        self.quirks.push(quirk);
        self
    }

    /// Counts `rate` tokens for every four bytes, in place of one.
    pub fn token_rate(mut self, rate: f64) -> Self {
        self.token_rate = TokenRate(rate);
        self
    }

    /// Asks the model even about a request that breaks a rule. The rejection is still recorded.
    pub fn forgiving(mut self) -> Self {
        self.forgiving = true;
        self
    }

    /// Keeps no exchanges, for long runs. Rejections and totals are still kept.
    pub fn unrecorded(mut self) -> Self {
        self.unrecorded = true;
        self
    }

    /// Judges a request that holds only new messages together with the history that it continues.
    pub fn keeps_histories(mut self) -> Self {
        self.keeps_histories = true;
        self
    }

    pub(crate) fn speaks(&self, dialect: Dialect) -> bool {
        self.dialects.contains(&dialect)
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
