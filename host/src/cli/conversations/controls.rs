//! The commands that give the user a say over a conversation's folds.

use std::io::{self, IsTerminal as _, Write};
use std::process::Command;

use anyhow::{Context as _, bail, ensure};
use clap::Subcommand;
use pleat_engine::journal::{Context, Event, LiveBlock};
use pleat_engine::tokens::rounded;
use pleat_engine::{BlockId, Control, Target, ThisBlock, ThisStep};

use super::ID_HELP;
use crate::conversations::{self, Reader};
use crate::store::Store;

/// Every later request carries a summary, and reads it from the store.
const MOST_SUMMARY_BYTES: usize = 64 << 10;

#[derive(Subcommand)]
pub enum Order {
    /// Show the model what a block holds again, in place of its summary
    Unfold {
        #[arg(help = ID_HELP)]
        id: String,
        /// Such as b3
        block: String,
    },
    /// Replace a block's summary, from standard input or in $EDITOR
    Rewrite {
        #[arg(help = ID_HELP)]
        id: String,
        /// Such as b3
        block: String,
    },
    /// Keep a step in the model's view through every fold, and bring it back if it is folded
    Pin {
        #[arg(help = ID_HELP)]
        id: String,
        /// Such as m00012, or m12
        #[arg(value_name = "REF")]
        step: String,
        /// Let it be folded again
        #[arg(long)]
        undo: bool,
    },
    /// Make no new folds in a conversation, and keep those that it has
    Pause {
        #[arg(help = ID_HELP)]
        id: String,
    },
    /// Fold a paused conversation again
    Resume {
        #[arg(help = ID_HELP)]
        id: String,
    },
}

pub fn give(store: &Store, tenant: &str, order: Order, out: &mut impl Write) -> anyhow::Result<()> {
    let (Order::Unfold { id, .. }
    | Order::Rewrite { id, .. }
    | Order::Pin { id, .. }
    | Order::Pause { id }
    | Order::Resume { id }) = &order;
    let reader = Reader::open(store, conversations::find(store, tenant, id)?, Vec::new())?;
    let context = reader.context();
    let (control, effect) = match &order {
        Order::Unfold { block, .. } => unfold(context, block)?,
        Order::Rewrite { block, .. } => match rewrite(context, block)? {
            Some(rewritten) => rewritten,
            None => {
                return Ok(writeln!(
                    out,
                    "The summary is the same, so nothing was changed."
                )?);
            }
        },
        Order::Pin { step, undo, .. } => pin(context, step, !undo)?,
        Order::Pause { .. } => (
            Control::Pause { is_paused: true },
            "it gets no new folds".into(),
        ),
        Order::Resume { .. } => (
            Control::Pause { is_paused: false },
            "it is folded as usual".into(),
        ),
    };
    store.add_control(tenant, &reader.conversation, &control)?;
    let id = &reader.conversation.id;
    writeln!(out, "From the next request of {id}, {effect}.")?;
    for event in control.events(context) {
        if let Event::Unfold { block } = event {
            if let Order::Pin { .. } = order {
                writeln!(out, "{block} ends, since it stands for nothing else.")?;
            }
            for above in blocks_over(context, block) {
                writeln!(out, "{above} ends too, since it holds {block}.")?;
            }
        }
    }
    Ok(())
}

fn unfold(context: &Context, name: &str) -> anyhow::Result<(Control, String)> {
    let live = find_block(context, name)?;
    let (id, tokens) = (live.block.id, rounded(live.block.source_tokens));
    let block = ThisBlock::of(live);
    let effect = format!("the model sees what {id} holds, about {tokens} tokens");
    Ok((Control::Unfold { block }, effect))
}

/// None if the summary has not changed.
fn rewrite(context: &Context, name: &str) -> anyhow::Result<Option<(Control, String)>> {
    let live = find_block(context, name)?;
    let id = live.block.id;
    if let Some(top) = blocks_over(context, id).last() {
        bail!("the model sees {top} in place of {id}; rewrite {top}, or unfold it first");
    }
    let summary = plain(&read_summary(&live.block.summary)?);
    if summary == plain(&live.block.summary) {
        return Ok(None);
    }
    ensure!(
        !summary.is_empty(),
        "the summary is empty, so {id} stays as it is"
    );
    ensure!(
        summary.len() <= MOST_SUMMARY_BYTES,
        "the summary is over {} KiB, so {id} stays as it is",
        MOST_SUMMARY_BYTES >> 10
    );
    let (block, summary) = (ThisBlock::of(live), summary.into());
    let effect = format!("the model sees your summary of {id}");
    Ok(Some((Control::Rewrite { block, summary }, effect)))
}

fn pin(context: &Context, name: &str, is_pinned: bool) -> anyhow::Result<(Control, String)> {
    let Some(Target::Step(name)) = Target::parse(name) else {
        bail!("{name:?} is no step's ref, such as m00012");
    };
    let at = context.position(name).with_context(|| {
        format!("the agent's history has no {name}; `pleat conversations show` lists the steps")
    })?;
    let effect = match is_pinned {
        true => format!("{name} stays in the model's view"),
        false => format!("{name} can be folded again"),
    };
    let step = ThisStep::at(context, at);
    Ok((Control::Pin { step, is_pinned }, effect))
}

fn find_block<'a>(context: &'a Context, name: &str) -> anyhow::Result<&'a LiveBlock> {
    let Some(Target::Block(id)) = Target::parse(name) else {
        bail!("{name:?} is no block's id, such as b3");
    };
    context.blocks.get(&id).with_context(|| {
        let tops = context.blocks.values().filter(|it| it.parent.is_none());
        match &Vec::from_iter(tops.map(|it| it.block.id.to_string()))[..] {
            [] => format!("there is no {id}: nothing is folded"),
            tops => format!("there is no {id}; the model sees {}", tops.join(", ")),
        }
    })
}

fn blocks_over(context: &Context, id: BlockId) -> impl Iterator<Item = BlockId> {
    std::iter::successors(context.blocks[&id].parent, |id| context.blocks[id].parent)
}

/// Without what an editor or a shell adds to a text.
fn plain(text: &str) -> String {
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n");
    text.trim().into()
}

/// What is piped in, or else what the user's editor makes of `old`.
fn read_summary(old: &str) -> anyhow::Result<String> {
    if !io::stdin().is_terminal() {
        return io::read_to_string(io::stdin()).context("cannot read the summary");
    }
    let named = |variable| {
        std::env::var(variable)
            .ok()
            .filter(|it| !it.trim().is_empty())
    };
    let editor = (named("VISUAL").or_else(|| named("EDITOR")))
        .context("give the new summary on standard input, or set $EDITOR")?;
    let file = tempfile::Builder::new().suffix(".md").tempfile()?;
    let path = file.into_temp_path();
    std::fs::write(&path, format!("{old}\n"))?;
    // As with git, the editor is a line for the shell, and the path is no part of that line.
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    match cfg!(windows) {
        true => shell.arg("/C").args(editor.split_whitespace()),
        false => shell.args(["-c", &format!("{editor} \"$1\""), "sh"]),
    };
    let status = shell.arg(&path).status().context("cannot run the editor")?;
    ensure!(
        status.success(),
        "the editor failed ({status}), so nothing was changed"
    );
    std::fs::read_to_string(&path).context("cannot read the summary")
}
