//! Thinking blocks: the rule of manual mode, and signatures that are bound to their prefix.
//!
//! A signature claims four things: a name of its own, the conversation before its message (without
//! thinking), the thinking block before it, and how many stood before it. So the oldest or newest
//! blocks may be left out, but a gap shows, and so does a block that comes back.

use serde_json::Value;

use super::rules::{Run, runs};
use crate::json::{Fields, blocks};
use crate::prefix::{Digest, chain};
use crate::provider::rejection::{Verdict, require};
use crate::provider::signature::{random_hex, sign, verify};
use crate::{Dialect, Options, Prompt, Signatures, ToolChoice};

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// Hex digits in each claim.
const CLAIM: usize = 24;

pub fn is_thinking(block: &Value) -> bool {
    matches!(block.kind(), "thinking" | "redacted_thinking")
}

/// Kimi and DeepSeek speak this protocol too, and think unless they are told not to.
pub fn precedes_every_call(request: &Value, options: &Options) -> bool {
    is_compatible_server(options) && request["thinking"].kind() != "disabled"
}

fn is_compatible_server(options: &Options) -> bool {
    options.speaks(Dialect::Kimi) || options.speaks(Dialect::DeepSeek)
}

/// What stands before a thinking block.
pub struct Binding {
    so_far: Digest,
    before_message: Digest,
    previous: String,
    count: usize,
}

impl Binding {
    fn start(request: &Value) -> Self {
        let mut so_far = Digest::default();
        for block in request
            .list("tools")
            .iter()
            .chain(blocks(&request["system"]).iter())
        {
            so_far = chain(&so_far, "", block);
        }
        Self {
            so_far,
            before_message: so_far,
            previous: "0".repeat(CLAIM),
            count: 0,
        }
    }

    /// The binding of the reply to `request`.
    pub fn after(request: &Value) -> Self {
        let mut binding = Self::start(request);
        for run in runs(request) {
            run.blocks
                .iter()
                .for_each(|block| binding.pass(run.role, block));
        }
        binding
    }

    fn pass(&mut self, role: &str, block: &Value) {
        if block.kind() == "thinking" {
            self.follow(block.text("signature"));
        } else if !is_thinking(block) {
            self.so_far = chain(&self.so_far, role, block);
        }
        if role != "assistant" {
            self.before_message = self.so_far;
        }
    }

    fn follow(&mut self, signature: &str) {
        self.previous = format!("{signature:0<CLAIM$.CLAIM$}");
        self.count += 1;
    }

    fn conversation(&self) -> String {
        blake3::Hash::from(self.before_message).to_hex()[..CLAIM].into()
    }

    pub fn sign(&mut self, options: &Options, thinking: &str) -> String {
        let claims = format!(
            "{}{}{}{:08}",
            random_hex(),
            self.conversation(),
            self.previous,
            self.count
        );
        self.follow(&claims);
        sign(options, &claims, thinking)
    }

    fn admits(&self, claims: &str) -> bool {
        let claim = |index: usize| {
            claims
                .get(index * CLAIM..claims.len().min((index + 1) * CLAIM))
                .unwrap_or_default()
        };
        claim(1) == self.conversation()
            && (self.count == 0 || claim(2) == self.previous)
            && claim(3)
                .parse()
                .is_ok_and(|count: usize| self.count <= count)
    }
}

pub fn check(prompt: &Prompt, request: &Value, runs: &[Run], options: &Options) -> Verdict {
    let config = &request["thinking"];
    if config.has("block_binding") {
        let beta = prompt
            .headers
            .get_all("anthropic-beta")
            .iter()
            .any(|value| {
                value
                    .to_str()
                    .is_ok_and(|value| value.contains(BINDING_BETA))
            });
        // Bedrock takes betas in the body.
        let is_listed = || {
            let body = prompt.json();
            let lists = [&body, &body["additionalModelRequestFields"]];
            let lists = lists.map(|fields| fields["anthropic_beta"].to_string());
            lists.iter().any(|list| list.contains(BINDING_BETA))
        };
        let is_bedrock = prompt.cloud().is_some_and(|cloud| cloud.is_bedrock());
        let beta = beta || (is_bedrock && is_listed());
        require!(
            beta && config.kind() != "disabled",
            Shape,
            "thinking.block_binding: Extra inputs are not permitted"
        );
    }
    if config.kind() == "enabled" {
        manual(prompt, config, runs)?;
    }
    if precedes_every_call(request, options) {
        for run in runs
            .iter()
            .filter(|run| !run.ids("tool_use", "id").is_empty())
        {
            require!(
                run.blocks.iter().any(|block| is_thinking(block)),
                Reasoning,
                "messages.{}: The `content[].thinking` in the thinking mode must be passed back to the API.",
                run.index
            );
        }
    }
    if options.signatures == Signatures::Off {
        return Ok(());
    }
    let bound = options.signatures == Signatures::Bound
        && !is_compatible_server(options)
        && config["block_binding"]["prefix_mismatch_behavior"] != "drop_block";
    let mut binding = Binding::start(request);
    for run in runs {
        for (position, block) in run.blocks.iter().enumerate() {
            // Compatible servers are reported to take thinking with an empty signature.
            let is_exempt = is_compatible_server(options) && block["signature"] == "";
            if block.kind() == "thinking" && !is_exempt {
                let index = run.index;
                let claims = verify(options, block.text("signature"), block.text("thinking"));
                require!(
                    claims.is_some(),
                    Signature,
                    "messages.{index}.content.{position}: Invalid `signature` in `thinking` block"
                );
                require!(
                    !bound || claims.is_some_and(|claims| binding.admits(claims)),
                    Binding,
                    "messages.{index}.content.{position}: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                );
            }
            binding.pass(run.role, block);
        }
    }
    Ok(())
}

fn manual(prompt: &Prompt, config: &Value, runs: &[Run]) -> Verdict {
    require!(
        matches!(prompt.tool_choice, ToolChoice::Auto | ToolChoice::None),
        ToolChoice,
        "Thinking may not be enabled when tool_choice forces tool use."
    );
    require!(
        prompt
            .max_output
            .is_none_or(|max| max > config.count("budget_tokens")),
        Shape,
        "`max_tokens` must be greater than `thinking.budget_tokens`"
    );
    // A whole tool loop is one turn: it began after the last user message that has no result.
    let start = runs
        .iter()
        .rposition(|run| run.role == "user" && run.ids("tool_result", "tool_use_id").is_empty());
    if let Some(opening) = runs[start.unwrap_or(0)..]
        .iter()
        .find(|run| run.role == "assistant")
    {
        require!(
            is_thinking(&opening.blocks[0]),
            Reasoning,
            "messages.{}.content.0.type: Expected `thinking` or `redacted_thinking`, but found `{}`. When `thinking` is enabled, a final `assistant` message must start with a thinking block.",
            opening.index,
            opening.blocks[0].kind()
        );
    }
    Ok(())
}
