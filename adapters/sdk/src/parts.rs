//! Makes the protocol-neutral parts of a message.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::json::{Json, quote};
use crate::types::{Image, Message, Part, Role, ToolResult};

/// The member that marks a block for the prompt cache, in Messages and in gateways to it.
pub const CACHE_MARKER: &str = "cache_control";

const PDF: &str = "application/pdf";

const REMINDER_OPEN: &str = "<system-reminder>";
const REMINDER_CLOSE: &str = "</system-reminder>";

/// Adds a text unless it is empty. In a user's text, the client's reminders become parts of their
/// own, and take the line breaks around them along.
pub fn push_text(parts: &mut Vec<Part>, role: Role, text: String) {
    let mut rest = text.as_str();
    while matches!(role, Role::User | Role::Tool)
        && let Some(start) = memchr::memmem::find(rest.as_bytes(), REMINDER_OPEN.as_bytes())
        && let Some(length) = rest[start..].find(REMINDER_CLOSE)
    {
        let end = start + length + REMINDER_CLOSE.len();
        if !rest[..start].trim().is_empty() {
            parts.push(Part::Text(
                rest[..start]
                    .strip_suffix('\n')
                    .unwrap_or(&rest[..start])
                    .to_owned(),
            ));
        }
        parts.push(Part::Reminder(rest[start..end].to_owned()));
        rest = rest[end..].trim_start_matches('\n');
    }
    if rest.len() < text.len() {
        parts.extend((!rest.trim().is_empty()).then(|| Part::Text(rest.to_owned())));
    } else if !text.is_empty() {
        parts.push(Part::Text(text));
    }
}

/// Adds content that is a string, or a list of blocks that `read` makes parts of.
pub fn push_content(parts: &mut Vec<Part>, role: Role, content: Json, read: impl Fn(Json) -> Part) {
    push_text(parts, role, content.string());
    for block in content.items() {
        match read(block) {
            Part::Text(text) => push_text(parts, role, text),
            part => parts.push(part),
        }
    }
}

pub fn other(block: Json) -> Part {
    Part::Other(block.canonical(&[CACHE_MARKER]))
}

/// The upstream's own id for one entry of a reply.
pub fn item_id(id: &str) -> Part {
    Part::Other(quote(id))
}

/// An attachment in base64. Plain text is text, and all else counts as an image of its media type.
pub fn attachment(file: Image) -> Part {
    let is_text = file.media_type.starts_with("text/") || file.media_type == "application/json";
    let bytes = is_text.then(|| STANDARD.decode(&file.data).ok()).flatten();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.map_or(Part::Image(file), Part::Text)
}

/// Whether a system entry does more than say something: it has a block that is not text, or a member
/// besides its role, its content and the `incidental` ones.
pub fn changes_settings(entry: Json, incidental: &[&str]) -> bool {
    let known = || ["role", "content", CACHE_MARKER].iter().chain(incidental);
    let is_setting =
        |(key, value): (Json, Json)| !value.is_empty() && !known().any(|name| key.is(name));
    let mut blocks = entry.get("content").items();
    entry.members().any(is_setting) || blocks.any(|block| !block.get("text").is_string())
}

/// The content of a tool result is a string, or a list of blocks that `read` makes parts of.
pub fn result(call_id: String, content: Json, read: impl Fn(Json) -> Part) -> ToolResult {
    let mut result = ToolResult {
        call_id,
        name: String::new(),
        text: content.string(),
        images: Vec::new(),
        is_error: false,
    };
    for block in content
        .items()
        .chain(content.is_object().then_some(content))
    {
        match read(block) {
            Part::Image(image) => result.images.push(image),
            Part::Text(text) | Part::Other(text) if result.text.is_empty() => result.text = text,
            Part::Text(text) | Part::Other(text) => result.text.extend(["\n", &text]),
            _ => {}
        }
    }
    result
}

impl Image {
    /// Takes a `data:` URL apart, and keeps any other as it is.
    pub fn from_url(url: &str) -> Self {
        let inline = url
            .strip_prefix("data:")
            .and_then(|rest| rest.split_once(";base64,"));
        let (media_type, data) = inline.unwrap_or(("", url));
        Self {
            media_type: media_type.to_owned(),
            data: data.to_owned(),
        }
    }

    /// A file that is a `data:` URL, or else the bare base64 of a PDF.
    pub fn from_file_data(data: &str) -> Self {
        let mut file = Self::from_url(data);
        if file.media_type.is_empty() {
            PDF.clone_into(&mut file.media_type);
        }
        file
    }

    /// It is a PDF or some other file, and no picture.
    pub fn is_document(&self) -> bool {
        !self.media_type.is_empty() && !self.media_type.starts_with("image/")
    }

    /// A name for a document, where the wire demands one.
    pub fn file_name(&self) -> &'static str {
        if self.media_type == PDF {
            "document.pdf"
        } else {
            "document"
        }
    }

    pub fn url(&self) -> String {
        if self.media_type.is_empty() {
            self.data.clone()
        } else {
            format!("data:{};base64,{}", self.media_type, self.data)
        }
    }
}

impl Message {
    /// A message with no special needs.
    pub fn new(entry: Json, role: Role, parts: Vec<Part>) -> Self {
        Self {
            span: entry.span(),
            role,
            parts,
            joins_previous: false,
            pinned: false,
            wants_only_results: false,
            cache_markers: Vec::new(),
        }
    }
}
