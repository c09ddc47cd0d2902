//! `pleat conversations search`: words in any of a tenant's conversations.

use std::io::Write;

use anyhow::ensure;
use serde_json::json;

use crate::conversations::plain::{inert, one_line, utc};
use crate::conversations::{Hits, Order, Reader, Search};
use crate::store::{Conversation, Selection, Store};

#[derive(clap::Args)]
pub struct Arguments {
    /// Words that one message must all hold. Put a phrase in "quotation marks"
    #[arg(required = true)]
    query: Vec<String>,
    /// Stop after this many conversations
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    limit: usize,
    /// Show this many of each conversation's hits, the latest first
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    hits: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(
    store: &Store,
    tenant: &str,
    arguments: Arguments,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let words = arguments.query.join(" ");
    ensure!(
        words.contains(char::is_alphanumeric),
        "the query has no letter or digit to search for"
    );
    let all = Selection {
        since: 0,
        offset: 0,
        limit: u64::MAX,
    };
    let (mut found, mut unread) = (Vec::new(), 0);
    let mut waiting = store.conversations(tenant, &all)?.conversations.into_iter();
    while found.len() < arguments.limit
        && let Some(conversation) = waiting.next()
    {
        let search = Search {
            words: &words,
            order: Order::Newest,
            offset: 0,
            limit: arguments.hits,
            is_strict: true,
            // What a fork inherits is found in the conversation that it comes from.
            skips_inherited: true,
        };
        let reader = Reader::open(store, conversation.clone(), Vec::new());
        match reader.and_then(|reader| reader.search(&search)) {
            Ok(hits) if hits.total == 0 => {}
            Ok(hits) => {
                if !arguments.json {
                    print(&conversation, &hits, out)?;
                }
                found.push(
                    json!({"conversation": conversation, "total": hits.total, "hits": hits.hits}),
                );
            }
            Err(error) => {
                eprintln!("pleat: cannot search {}: {error}", conversation.id);
                unread += 1;
            }
        }
    }
    if arguments.json {
        let answer = json!({"found": found, "not_searched": waiting.len()});
        writeln!(out, "{}", inert(&serde_json::to_string_pretty(&answer)?))?;
    } else if waiting.len() > 0 {
        let rest = waiting.len();
        writeln!(
            out,
            "Older conversations not searched: {rest}. Raise --limit to go on."
        )?;
    } else if found.is_empty() {
        writeln!(
            out,
            "No conversation has all of these words in one message."
        )?;
    }
    out.flush()?;
    ensure!(
        unread == 0,
        "conversations that could not be searched: {unread}"
    );
    Ok(())
}

fn print(conversation: &Conversation, hits: &Hits, out: &mut impl Write) -> std::io::Result<()> {
    let Conversation { id, updated, .. } = conversation;
    let facts = [
        &conversation.agent,
        &conversation.project,
        &conversation.title,
    ];
    let facts = facts.map(|fact| one_line(fact)).into_iter();
    let facts = Vec::from_iter(facts.filter(|fact| !fact.is_empty())).join("  ");
    writeln!(out, "{id}  {}  {facts}", utc(*updated))?;
    for hit in &hits.hits {
        let block = hit.block.as_ref().map(|block| format!(" (in {block})"));
        let (block, excerpt) = (block.unwrap_or_default(), one_line(&hit.excerpt));
        writeln!(out, "  {}{block} {}: {excerpt}", hit.target, hit.speaker)?;
    }
    if hits.total > hits.hits.len() {
        writeln!(out, "  and {} more", hits.total - hits.hits.len())?;
    }
    writeln!(out)?;
    out.flush()
}
