//! Images, documents, video and sound. Converse names their formats in words of its own.

use pleat_adapter_sdk::content::text_block;
use pleat_adapter_sdk::json::{Json, quote};
use pleat_adapter_sdk::parts;
use pleat_adapter_sdk::types::{Image, Part};

const KINDS: [&str; 4] = ["image", "document", "video", "audio"];

const DOCUMENTS: [(&str, &str); 9] = [
    ("pdf", "application/pdf"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("txt", "text/plain"),
    ("md", "text/markdown"),
    ("doc", "application/msword"),
    ("xls", "application/vnd.ms-excel"),
    (
        "docx",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ),
    (
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
];

/// None for other kinds, and for a file that is kept elsewhere.
pub fn read(kind: &str, file: Json) -> Option<Part> {
    let (source, format) = (file.get("source"), file.get("format").str());
    if kind == "document" && source.get("text").is_string() {
        return Some(Part::Text(source.get("text").string()));
    }
    let media_type = match kind {
        _ if !KINDS.contains(&kind) || !source.get("bytes").is_string() => return None,
        "document" => DOCUMENTS.iter().find(|it| it.0 == format)?.1.to_owned(),
        _ => format!("{kind}/{format}"),
    };
    Some(parts::attachment(Image {
        media_type,
        data: source.get("bytes").string(),
    }))
}

/// Any file that is not read as text.
pub fn is_media(block: Json) -> bool {
    KINDS.iter().any(|&kind| {
        let file = block.get(kind);
        file.is_set() && !matches!(read(kind, file), Some(Part::Text(_)))
    })
}

/// No two documents of a request may have the same `name`.
pub fn write(file: &Image, name: &str) -> String {
    let source = format!(r#""source":{{"bytes":{}}}"#, quote(&file.data));
    let document = DOCUMENTS.iter().find(|it| it.1 == file.media_type);
    match (document, file.media_type.split_once('/')) {
        (Some((format, _)), _) => {
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            format!(r#"{{"document":{{"format":"{format}","name":"{name}",{source}}}}}"#)
        }
        (_, Some((kind @ ("image" | "video"), format))) => {
            format!(r#"{{"{kind}":{{"format":{},{source}}}}}"#, quote(format))
        }
        (_, Some(_)) => text_block("", &format!("(A result cannot hold {}.)", file.media_type)),
        (_, None) => text_block("", &format!("(The file at {}.)", file.data)),
    }
}
