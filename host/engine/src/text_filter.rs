//! Keeps pleat's own tags out of the text that streams to the client: refs that the model echoes,
//! and in the text protocol, the commands that end a reply.

use crate::Ref;
use crate::tools::Tool;

const COMMAND_OPENING: &str = "<acp_";
const LONGEST_NAME: usize = 20;
const LONGEST_QUERY: usize = 300;

#[derive(Debug, Default)]
pub struct TextFilter {
    takes_commands: bool,
    /// Text that may yet turn out to be a tag.
    held: String,
    /// The line break after an echoed ref goes with it.
    follows_ref: bool,
    fence: Fence,
}

enum Verdict {
    Text,
    Undecided,
    Ref { len: usize },
}

impl TextFilter {
    pub fn new(takes_commands: bool) -> Self {
        Self {
            takes_commands,
            ..Self::default()
        }
    }

    /// Whether text without a `<` would be sent at once, as it is.
    pub fn is_clear(&self) -> bool {
        self.held.is_empty() && !self.follows_ref
    }

    /// Whether a few more characters will tell if the held text is a tag.
    pub fn is_undecided(&self) -> bool {
        !self.held.is_empty() && !self.holds_command()
    }

    fn holds_command(&self) -> bool {
        self.takes_commands && self.held.starts_with(COMMAND_OPENING)
    }

    /// Returns what can be sent now.
    pub fn push(&mut self, text: String) -> String {
        if self.held.is_empty() && !self.follows_ref && !text.contains('<') {
            self.track(&text);
            return text;
        }
        let mut pending = std::mem::take(&mut self.held);
        pending.push_str(&text);
        let (mut rest, mut out) = (pending.as_str(), String::new());
        while !rest.is_empty() {
            if std::mem::take(&mut self.follows_ref) {
                rest = rest.strip_prefix('\n').unwrap_or(rest);
                continue;
            }
            let plain = match rest.find('<') {
                Some(0) => match self.judge(rest) {
                    Verdict::Text => 1,
                    Verdict::Undecided => break,
                    Verdict::Ref { len } => {
                        (rest, self.follows_ref) = (&rest[len..], true);
                        continue;
                    }
                },
                found => found.unwrap_or(rest.len()),
            };
            self.track(&rest[..plain]);
            out.push_str(&rest[..plain]);
            rest = &rest[plain..];
        }
        self.held = rest.to_owned();
        out
    }

    /// Gives up what is held when the text pauses for something else. A command waits for the end.
    pub fn pause(&mut self) -> String {
        if self.holds_command() {
            String::new()
        } else {
            self.finish()
        }
    }

    /// Gives up what is held at the end of the round: commands, or text that only began like a tag.
    /// A list of ranges whose closing tag never came is a command all the same.
    pub fn finish(&mut self) -> String {
        let mut held = std::mem::take(&mut self.held);
        if read_commands(&held) == Some("compress") && !held.trim_end().ends_with("<acp_compress>")
        {
            held += "</acp_compress>";
        }
        held
    }

    fn track(&mut self, text: &str) {
        if self.takes_commands {
            text.chars().for_each(|c| self.fence.push(c));
        }
    }

    fn judge(&self, text: &str) -> Verdict {
        if let Some(number) = text.strip_prefix(Ref::TAG_OPENING) {
            let digits = number.bytes().take_while(u8::is_ascii_digit).count();
            return match number.as_bytes().get(digits) {
                None if digits < 10 => Verdict::Undecided,
                Some(b'>') if digits >= 5 => Verdict::Ref {
                    len: Ref::TAG_OPENING.len() + digits + 1,
                },
                _ => Verdict::Text,
            };
        }
        let is_command =
            self.takes_commands && !self.fence.is_in_code() && read_commands(text).is_some();
        if is_command || Ref::TAG_OPENING.starts_with(text) {
            Verdict::Undecided
        } else {
            Verdict::Text
        }
    }
}

/// If `text` is nothing but commands and white space, the last perhaps unfinished, gives the name
/// of a command that is still open, or else an empty one.
fn read_commands(mut text: &str) -> Option<&str> {
    while let Some(tail) = text.strip_prefix(COMMAND_OPENING) {
        let is_name = |byte: &u8| byte.is_ascii_lowercase() || *byte == b'_';
        let (name, after) = tail.split_at(tail.bytes().take_while(is_name).count());
        if after.is_empty() {
            return (name.len() <= LONGEST_NAME).then_some("");
        }
        let tool = Tool::of_tag(name)?;
        text = match (
            after.strip_prefix('>'),
            after.strip_prefix("/>").or(after.strip_prefix(" />")),
        ) {
            (Some(body), _) => {
                let closing = format!("</acp_{name}>");
                match body.split_once(&closing) {
                    Some((arguments, after)) => {
                        could_be_arguments(tool, arguments).then_some(after)?
                    }
                    None => {
                        let begun = body
                            .rfind('<')
                            .filter(|&at| closing.starts_with(&body[at..]));
                        let arguments = &body[..begun.unwrap_or(body.len())];
                        return could_be_arguments(tool, arguments).then_some(name);
                    }
                }
            }
            (None, Some(after)) => after,
            (None, None) => {
                return ("/>".starts_with(after) || " />".starts_with(after)).then_some("");
            }
        }
        .trim_start();
    }
    COMMAND_OPENING.starts_with(text).then_some("")
}

/// Tells a command from prose that mentions its tag, which must not hold up the stream.
fn could_be_arguments(tool: Tool, body: &str) -> bool {
    match tool {
        Tool::Compress => body
            .trim_start()
            .chars()
            .next()
            .is_none_or(|c| "[{\"<".contains(c)),
        _ => body.len() <= LONGEST_QUERY,
    }
}

/// Follows Markdown code, in which a tag is an example and not a command.
#[derive(Debug, Default)]
struct Fence {
    /// The character and length of the fence that is open.
    open: Option<(char, usize)>,
    /// The fence characters that begin this line, while nothing else has followed.
    run: Option<(char, usize)>,
    is_past_indent: bool,
    is_in_span: bool,
}

impl Fence {
    fn push(&mut self, c: char) {
        match &mut self.run {
            Some((mark, len)) if *mark == c => return *len += 1,
            None if !self.is_past_indent && matches!(c, '`' | '~') => {
                return self.run = Some((c, 1));
            }
            _ => self.end_run(),
        }
        match c {
            '\n' => (self.is_past_indent, self.is_in_span) = (false, false),
            ' ' | '\t' => {}
            _ => (self.is_past_indent, self.is_in_span) = (true, self.is_in_span != (c == '`')),
        }
    }

    fn end_run(&mut self) {
        let Some((mark, len)) = self.run.take() else {
            return;
        };
        self.is_past_indent = true;
        match self.open {
            None if len >= 3 => self.open = Some((mark, len)),
            None => self.is_in_span = mark == '`',
            Some((open_mark, open_len)) if open_mark == mark && len >= open_len => self.open = None,
            Some(_) => {}
        }
    }

    fn is_in_code(&self) -> bool {
        self.open.is_some() || self.is_in_span || self.run.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::TextFilter;

    /// Checks what is sent and what is held, for `text` cut into pieces of every size.
    fn check(takes_commands: bool, text: &str, sent: &str, held: &str) {
        let chars: Vec<char> = text.chars().collect();
        for size in 1..=chars.len() {
            let mut filter = TextFilter::new(takes_commands);
            let out: String = chars
                .chunks(size)
                .map(|piece| filter.push(piece.iter().collect()))
                .collect();
            assert_eq!(
                (out.as_str(), filter.finish().as_str()),
                (sent, held),
                "in pieces of {size}"
            );
        }
    }

    #[test]
    fn an_echoed_ref_is_removed() {
        check(
            false,
            "<acp m00012>\nDone, é <acp m00013>ok",
            "Done, é ok",
            "",
        );
        check(
            false,
            "a < b <acp m12> <acp mx",
            "a < b <acp m12> <acp mx",
            "",
        );
        check(false, "ends in <ac", "ends in ", "<ac");
    }

    #[test]
    fn commands_count_only_in_the_text_protocol_at_the_end_and_outside_code() {
        let command = "<acp_compress>[{\"summary\":\"a <b>\"}]</acp_compress>\n<acp_status/> ";
        check(true, &format!("Folding. {command}"), "Folding. ", command);
        check(
            true,
            &format!("```\nx\n```\n{command}"),
            "```\nx\n```\n",
            command,
        );
        for text in [
            format!("{command}and more"),
            format!("````\n```\n{command}"),
            format!("Write `{command}").replace('\n', ""),
        ] {
            check(true, &text, &text, "");
        }
        check(false, command, command, "");
    }

    #[test]
    fn a_mention_of_a_tag_streams_and_a_cut_command_does_not() {
        for text in ["Use <acp_compress> to fold.", "An <acp_other>tag"] {
            check(true, text, text, "");
        }
        check(
            true,
            "So: <acp_compress>[{",
            "So: ",
            "<acp_compress>[{</acp_compress>",
        );
    }
}
