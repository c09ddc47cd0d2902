//! The text protocol, for models without tool calling: `<acp_NAME>arguments</acp_NAME>`.

use crate::types::Trigger;

/// The triggers of a text that holds nothing else but white space. A tag without arguments may
/// close itself.
pub fn extract(text: &str) -> Vec<Trigger> {
    let mut triggers = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let Some((trigger, after)) = first_trigger(rest) else {
            return Vec::new();
        };
        triggers.push(trigger);
        rest = after.trim_start();
    }
    triggers
}

fn first_trigger(text: &str) -> Option<(Trigger, &str)> {
    let text = text.strip_prefix("<acp_")?;
    let length =
        text.find(|character: char| !character.is_ascii_lowercase() && character != '_')?;
    let (name, rest) = text.split_at(length);
    let (arguments, rest) = match rest.trim_start().strip_prefix("/>") {
        Some(rest) => ("", rest),
        None => {
            let inside = rest.strip_prefix('>')?;
            let closing = format!("</acp_{name}>");
            // A summary may quote the closing tag, so it counts only before another tag or the end.
            inside
                .match_indices(&closing)
                .map(|(at, _)| (&inside[..at], inside[at + closing.len()..].trim_start()))
                .find(|(_, rest)| rest.is_empty() || rest.starts_with("<acp_"))?
        }
    };
    (!name.is_empty()).then(|| {
        (
            Trigger {
                name: name.to_owned(),
                arguments: arguments.trim().to_owned(),
            },
            rest,
        )
    })
}
