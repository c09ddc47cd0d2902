//! Keeps pleat's own tags out of the text that streams to the client: a ref that the model echoes at
//! the start of a line, and in the text protocol, what may be the commands that end a reply. The
//! adapter reads those.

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
    is_mid_line: bool,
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

    /// Returns the held text when another kind of piece arrives. A command stays held until the round
    /// ends.
    pub fn pause(&mut self) -> String {
        if self.holds_command() {
            String::new()
        } else {
            self.finish()
        }
    }

    /// Returns the held text at the end of the round: commands, or text that only began like a tag.
    /// Adds the closing tag if the model left it off a `compress` command.
    pub fn finish(&mut self) -> String {
        let mut held = std::mem::take(&mut self.held);
        let ranges = held.rsplit_once("<acp_compress>").map(|(_, ranges)| ranges);
        if ranges.is_some_and(|ranges| {
            ranges.trim_start().starts_with(['[', '{']) && !ranges.contains("</acp_compress>")
        }) {
            held += "</acp_compress>";
        }
        held
    }

    fn track(&mut self, text: &str) {
        text.chars().for_each(|c| self.fence.push(c));
        self.is_mid_line = text
            .chars()
            .next_back()
            .map_or(self.is_mid_line, |last| last != '\n');
    }

    fn judge(&self, text: &str) -> Verdict {
        if self.fence.is_in_code() {
            return Verdict::Text;
        }
        if let Some(number) = text
            .strip_prefix(Ref::TAG_OPENING)
            .filter(|_| !self.is_mid_line)
        {
            let digits = number.bytes().take_while(u8::is_ascii_digit).count();
            return match number.as_bytes().get(digits) {
                None if digits < 10 => Verdict::Undecided,
                Some(b'>') if digits >= 5 => Verdict::Ref {
                    len: Ref::TAG_OPENING.len() + digits + 1,
                },
                _ => Verdict::Text,
            };
        }
        let may_be_ref = !self.is_mid_line && Ref::TAG_OPENING.starts_with(text);
        if may_be_ref || (self.takes_commands && may_be_command(text)) {
            Verdict::Undecided
        } else {
            Verdict::Text
        }
    }
}

/// Tells a command, or the start of one, from prose that mentions its tag, which must not hold up
/// the stream.
fn may_be_command(text: &str) -> bool {
    let Some(tag) = text.strip_prefix(COMMAND_OPENING) else {
        return COMMAND_OPENING.starts_with(text);
    };
    let Some((name, rest)) = tag.split_once('>') else {
        return tag.len() <= LONGEST_NAME;
    };
    match Tool::of_tag(name.trim_end_matches(['/', ' '])) {
        None => false,
        // A summary may be of any length, and may quote any tag.
        Some(Tool::Compress) => {
            (rest.trim_start().chars().next()).is_none_or(|c| "[{\"<".contains(c))
        }
        Some(_) => {
            let rest = rest
                .split_once(COMMAND_OPENING)
                .map_or(rest, |(before, _)| before);
            rest.len() <= LONGEST_QUERY
        }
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
    fn a_ref_is_removed_only_where_it_is_plainly_echoed() {
        check(
            false,
            "<acp m00012>\nDone, é\n<acp m00013>ok",
            "Done, é\nok",
            "",
        );
        for text in [
            "a < b\n<acp m12>\n<acp mx",
            r#"{"tag":"<acp m00012>"}"#,
            "Tags look like <acp m00012>.",
            "```\n<acp m00012>\n```",
            "    <acp m00012>",
        ] {
            check(false, text, text, "");
        }
        check(false, "ends in\n<ac", "ends in\n", "<ac");
    }

    #[test]
    fn commands_are_held_only_in_the_text_protocol_and_outside_code() {
        let command = "<acp_compress>[{\"summary\":\"a <b>\"}]</acp_compress>\n<acp_status/> ";
        check(true, &format!("Folding. {command}"), "Folding. ", command);
        check(
            true,
            &format!("```\nx\n```\n{command}"),
            "```\nx\n```\n",
            command,
        );
        for text in [
            format!("````\n```\n{command}"),
            format!("Write `{command}").replace('\n', ""),
        ] {
            check(true, &text, &text, "");
        }
        check(false, command, command, "");
        let quoting =
            "<acp_compress>[{\"summary\":\"ends in </acp_compress> and so on\"}]</acp_compress>";
        check(true, quoting, "", quoting);
    }

    #[test]
    fn a_mention_of_a_tag_streams_and_a_cut_command_does_not() {
        let quoted = "<acp_compress>\" to fold.";
        check(true, &format!("Write \"{quoted}"), "Write \"", quoted);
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
