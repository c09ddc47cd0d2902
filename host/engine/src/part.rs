//! What a message says, in no protocol's terms. A part is the unit of storage: it is kept once,
//! under the digest of its content.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{Digest, tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    /// Text that the client adds to a user message by itself.
    Reminder(String),
    Reasoning(String),
    Call(ToolCall),
    Result(ToolResult),
    Image(Image),
    /// A block that pleat does not know, as JSON text.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub name: String,
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

/// An image, or a document such as a PDF.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// Base64, or a URL when `media_type` is empty.
    pub data: String,
}

impl Image {
    pub(crate) fn is_document(&self) -> bool {
        !self.media_type.is_empty() && !self.media_type.starts_with("image/")
    }

    fn digest(&self) -> Digest {
        Digest::of(&[b"image", self.media_type.as_bytes(), self.data.as_bytes()])
    }
}

impl Part {
    pub fn digest(&self) -> Digest {
        match self {
            Self::Text(text) => Digest::of(&[b"text", text.as_bytes()]),
            Self::Reminder(text) => Digest::of(&[b"reminder", text.as_bytes()]),
            Self::Reasoning(text) => Digest::of(&[b"reasoning", text.as_bytes()]),
            Self::Other(json) => Digest::of(&[b"other", json.as_bytes()]),
            Self::Image(image) => image.digest(),
            Self::Call(call) => Digest::of(&[
                b"call",
                call.id.as_bytes(),
                call.name.as_bytes(),
                call.arguments.as_bytes(),
            ]),
            Self::Result(result) => {
                let images: Vec<u8> = result
                    .images
                    .iter()
                    .flat_map(|image| image.digest().0)
                    .collect();
                Digest::of(&[
                    b"result",
                    result.call_id.as_bytes(),
                    result.name.as_bytes(),
                    result.text.as_bytes(),
                    &images,
                    &[u8::from(result.is_error)],
                ])
            }
        }
    }

    pub fn tokens(&self) -> u32 {
        match self {
            Self::Text(text) | Self::Reminder(text) | Self::Reasoning(text) => {
                tokens::in_text(text)
            }
            Self::Other(json) => tokens::in_unknown_block(json),
            Self::Image(image) => tokens::in_image(image),
            Self::Call(call) => tokens::PER_CALL + tokens::in_text(&call.arguments),
            Self::Result(result) => result.tokens(),
        }
    }

    /// The text that is searched. Of a call's arguments it has the values, each from a new line.
    pub fn searchable_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Reminder(text) | Self::Reasoning(text) | Self::Other(text) => {
                text.into()
            }
            Self::Result(result) => result.text.as_str().into(),
            Self::Image(_) => "".into(),
            Self::Call(call) => {
                let mut text = call.name.clone();
                for (_, value) in call.fields() {
                    text.extend(["\n", &value]);
                }
                text.into()
            }
        }
    }

    /// The upstream's id for an item of a reply, if this part is only that.
    pub(crate) fn item_id(&self) -> Option<&str> {
        let Self::Other(json) = self else { return None };
        json.strip_prefix('"')?.strip_suffix('"')
    }

    pub fn images(&self) -> &[Image] {
        match self {
            Self::Image(image) => std::slice::from_ref(image),
            Self::Result(result) => &result.images,
            _ => &[],
        }
    }
}

impl ToolCall {
    /// A result that reports this call as failed.
    pub(crate) fn failure(&self, text: &str) -> ToolResult {
        ToolResult {
            call_id: self.id.clone(),
            name: self.name.clone(),
            text: text.into(),
            images: Vec::new(),
            is_error: true,
        }
    }

    /// Each value in the arguments, without its JSON escapes, after the nearest key above it.
    pub(crate) fn fields(&self) -> Vec<(String, String)> {
        let mut fields = Vec::new();
        match serde_json::from_str(&self.arguments) {
            Ok(arguments) => push_fields("", arguments, &mut fields),
            Err(_) => fields.push((String::new(), self.arguments.clone())),
        }
        fields
    }

    /// A digest of the name and arguments. It leaves out the id and spaces, which clients may change.
    pub(crate) fn request(&self) -> Digest {
        let mut arguments = self.arguments.clone().into_bytes();
        arguments.retain(|&byte| byte != b' ');
        Digest::of(&[self.name.as_bytes(), &arguments])
    }
}

impl ToolResult {
    pub(crate) fn tokens(&self) -> u32 {
        let images: u32 = self.images.iter().map(tokens::in_image).sum();
        tokens::PER_MESSAGE + tokens::in_text(&self.text) + images
    }
}

fn push_fields(key: &str, value: serde_json::Value, fields: &mut Vec<(String, String)>) {
    use serde_json::Value;
    match value {
        Value::Array(items) => items
            .into_iter()
            .for_each(|item| push_fields(key, item, fields)),
        Value::Object(members) => members
            .into_iter()
            .for_each(|(key, member)| push_fields(&key, member, fields)),
        Value::String(string) => fields.push((key.into(), string)),
        scalar => fields.push((key.into(), scalar.to_string())),
    }
}

/// The first `limit` characters of `text` on one line.
pub fn opening_of(text: &str, limit: usize) -> String {
    let mut opening = String::with_capacity(text.len().min(limit + 16));
    for word in text.split_whitespace() {
        let gap = if opening.is_empty() { "" } else { " " };
        // No character is longer than four bytes.
        opening.extend([gap, &word[..word.ceil_char_boundary(4 * (limit + 1))]]);
        if opening.len() > limit
            && let Some((end, _)) = opening.char_indices().nth(limit)
        {
            opening.replace_range(end.., "…");
            break;
        }
    }
    opening
}
