//! A request's entries in outline, with none of their text.

use super::{Content, Entry, Reasoning};
use crate::Role;

/// Such as `user system inserted-call own-results (reply results)×12 reply results+note`.
pub fn shape(entries: &[Entry]) -> String {
    const SHOWN_AT_EACH_END: usize = 15;
    let names: Vec<String> = entries.iter().map(name).collect();
    let (mut words, mut rest) = (Vec::new(), &names[..]);
    while let [first, ..] = rest {
        let repeats = |len: usize| {
            rest.chunks_exact(len)
                .take_while(|run| *run == &rest[..len])
                .count()
        };
        let (word, len) = match (1..=3)
            .map(|len| (len, repeats(len)))
            .find(|&(_, times)| times > 1)
        {
            Some((len, times)) => (format!("({})×{times}", rest[..len].join(" ")), len * times),
            None => (first.clone(), 1),
        };
        words.push(word);
        rest = &rest[len..];
    }
    if words.len() > 2 * SHOWN_AT_EACH_END {
        words.splice(
            SHOWN_AT_EACH_END..words.len() - SHOWN_AT_EACH_END,
            ["…".into()],
        );
    }
    words.join(" ")
}

fn name(entry: &Entry) -> String {
    let mut name = String::from(match &entry.content {
        Content::Client(client) => match client.role {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant if client.reasoning == Reasoning::Stale => "reply-without-reasoning",
            Role::Assistant => "reply",
            Role::Tool if client.answers.is_empty() => "results",
            Role::Tool => "results+own-results",
        },
        Content::Round(_) => "replayed-round",
        Content::Call(_) => "inserted-call",
        Content::Answers(_) => "own-results",
        Content::Text {
            role: Role::Assistant,
            ..
        } => "inserted-reply",
        Content::Text {
            role: Role::System, ..
        } => "inserted-system",
        Content::Text { .. } => "inserted-user",
    });
    let is_clipped = matches!(&entry.content, Content::Client(client) if client.clip.is_some());
    let marks = [
        (is_clipped, "+cut"),
        (!entry.notes.is_empty(), "+note"),
        (entry.cache_marker.is_some(), "+cache-marker"),
    ];
    name.extend(
        marks
            .into_iter()
            .filter_map(|(is_there, mark)| is_there.then_some(mark)),
    );
    name
}
