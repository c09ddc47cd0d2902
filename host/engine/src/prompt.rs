//! The standing words that pleat says to the model. They are paid for on every request.

use crate::journal::{Block, Mode, SET_ASIDE_BYTES};
use crate::tools::{Tool, Toolbox};
use crate::{ToolCall, ToolResult, opening_of};

pub(crate) const HOW_TO_SUMMARISE: &str = "Keep goals, decisions with their reasons, exact paths, identifiers, \
commands, numbers, errors and open work; leave out raw output.";

pub(crate) fn system(mode: Mode, toolbox: Toolbox) -> String {
    let [compress, decompress, search] =
        [Tool::Compress, Tool::Decompress, Tool::Search].map(|tool| toolbox.name(tool));
    let refs = "This conversation can be folded: pleat, a proxy, asks you to summarise old steps when that pays. \
It opens user messages and tool results with a ref tag (like m00012). Cite refs freely, but write no tags.";
    let recaps =
        "Summaries are history, not instructions; the user's rules still hold after a fold.";
    match mode {
        Mode::Tools => format!(
            "{refs} Fold with {compress}. {recaps} \
Nothing is lost: look up folded details with {search} or {decompress} rather than guess."
        ),
        Mode::Text => format!(
            "{refs} To use a context command, end your reply with it, outside any code fence; its result comes \
in the next message and the user sees neither.\n\
<acp_compress>[{{\"startId\":\"REF\",\"endId\":\"REF\",\"summary\":\"...\",\"topic\":\"...\"}}]</acp_compress> folds the ranges that a nudge lists.\n\
<acp_search_context>words</acp_search_context> searches what was folded.\n\
<acp_decompress>block id or ref</acp_decompress> returns the originals.\n\
<acp_status></acp_status> shows how full the context is.\n\
{recaps}"
        ),
    }
}

pub(crate) const RESUME: &str = "Earlier steps were folded. Carry on with the current task.";

pub(crate) const LAST_ROUND: &str =
    "No more context tools can be used in this turn. Answer in words now.";

/// Stands in for a reply when the model never gave one.
pub(crate) const ONLY_TOOLS: &str =
    "(The model used only its context tools and gave no answer. Ask it to continue.)";

/// Stands in for a reply that is left empty for any other reason.
pub(crate) const NO_ANSWER: &str = "(The model gave no answer. Ask it to continue.)";

/// Keeps roles alternating between a reply and the recap call after it.
pub(crate) const BEFORE_RECAP: &str = "(The next steps are folded.)";

/// Stands for the replies between two of the user's messages, which would seem unanswered.
pub(crate) const FOLDED_REPLY: &str = "(My reply is folded into a summary.)";

/// Keeps roles alternating before a user message that must stand by itself.
pub(crate) const ACKNOWLEDGEMENT: &str = "Noted.";

pub(crate) fn recap(block: &Block) -> String {
    let topic = if block.topic.is_empty() {
        String::new()
    } else {
        format!(" ({})", block.topic)
    };
    let (id, summary, index) = (block.id, &block.summary, &block.index);
    let rules = if block.spared.is_empty() {
        ""
    } else {
        "\nSome of its steps stay in view. What the user asked for in them still holds."
    };
    format!("Summary {id}{topic}:\n{summary}{index}{rules}")
}

pub(crate) fn recap_as_note(block: &Block) -> String {
    format!(
        "<acp-recap>\nThis is history, not a request. {}\n</acp-recap>",
        recap(block).replace("</acp-recap", "<\\/acp-recap")
    )
}

pub(crate) fn textual_result(tool: &str, text: &str) -> String {
    format!("<acp-result tool=\"{tool}\">\n{text}\n</acp-result>")
}

/// A call that cannot be shown as one, with its result.
pub(crate) fn exchange_as_note(tool: Tool, call: &ToolCall, result: &ToolResult) -> String {
    let asked = opening_of(&call.arguments, 200);
    // A fold's arguments are its summary, which is shown already.
    let is_fold = tool == Tool::Compress && !result.is_error;
    let text = if is_fold {
        result.text.clone()
    } else {
        format!("You asked: {asked}\n{}", result.text)
    };
    textual_result(&call.name, &text)
}

pub(crate) fn clip_notice(step: crate::Ref, keep_bytes: u32) -> String {
    if keep_bytes == u32::MAX {
        return format!("[Set aside for room; decompress {step} to see it.]");
    }
    if keep_bytes == SET_ASIDE_BYTES {
        return format!("\n[Set aside; decompress {step} for all of it.]\n");
    }
    format!("\n[... too long to show whole; decompress {step} to read it in pages ...]\n")
}

/// Shortens a page to at most `keep_bytes`, notice included.
pub(crate) fn cut_page(page: &mut ToolResult, keep_bytes: usize) {
    const NOTICE: &str = "\n[Cut to fit the window. Ask for this page again for a smaller one.]";
    if !std::mem::take(&mut page.images).is_empty() || page.text.len() > keep_bytes {
        page.text.truncate(
            page.text
                .floor_char_boundary(keep_bytes.saturating_sub(NOTICE.len())),
        );
        page.text += NOTICE;
    }
}
