//! AWS's event stream.

use std::collections::HashMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::Cloud;

pub const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";

pub fn from_base64(text: &str) -> Vec<u8> {
    STANDARD.decode(text).unwrap_or_default()
}

pub fn to_base64(text: &str) -> String {
    STANDARD.encode(text)
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    let step = |sum: u32, _| (sum >> 1) ^ ((sum & 1) * 0xEDB8_8320);
    let sum = (bytes.iter()).fold(!0, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), step));
    (!sum).to_be_bytes()
}

/// What Bedrock adds to each event, so that its length says nothing.
pub fn padding() -> String {
    ('a'..='z').take(fastrand::usize(1..=26)).collect()
}

/// The frame for a server-sent event. Bedrock sends no pings.
pub fn write(cloud: Cloud, event: &str) -> Vec<u8> {
    let fields = event
        .strip_prefix("event: ")
        .and_then(|it| it.split_once("\ndata: "));
    let (name, data) = fields.expect("an event has a name and data");
    let data = data.trim_end();
    match (name, cloud) {
        ("ping", _) => Vec::new(),
        _ if name.ends_with("Exception") => frame("exception", name, data),
        (_, Cloud::BedrockInvoke) => {
            let chunk = serde_json::json!({"bytes": to_base64(data), "p": padding()});
            frame("event", "chunk", &chunk.to_string())
        }
        _ => frame("event", name, data),
    }
}

fn frame(kind: &str, name: &str, payload: &str) -> Vec<u8> {
    let header = |name: &str, value: &str| {
        let size = (value.len() as u16).to_be_bytes();
        [
            &[name.len() as u8],
            name.as_bytes(),
            &[7],
            &size,
            value.as_bytes(),
        ]
        .concat()
    };
    let headers = [
        header(&format!(":{kind}-type"), name),
        header(":content-type", "application/json"),
        header(":message-type", kind),
    ]
    .concat();
    let sizes = [16 + headers.len() + payload.len(), headers.len()];
    let sizes = sizes.map(|size| (size as u32).to_be_bytes()).concat();
    let message = [&sizes[..], &crc(&sizes), &headers, payload.as_bytes()].concat();
    [&message[..], &crc(&message)].concat()
}

pub struct Frame<'a> {
    pub size: usize,
    pub is_exception: bool,
    pub name: String,
    pub payload: &'a [u8],
}

/// The frame that `bytes` begin with, once it is whole.
pub fn read(bytes: &[u8]) -> Result<Option<Frame<'_>>, String> {
    let Some(prelude) = bytes.get(..12) else {
        return Ok(None);
    };
    let word = |at: usize| u32::from_be_bytes(prelude[at..at + 4].try_into().unwrap()) as usize;
    if crc(&prelude[..8]) != prelude[8..] || word(0) < 16 + word(4) {
        return Err("a frame's prelude is wrong".into());
    }
    let Some(whole) = bytes.get(..word(0)) else {
        return Ok(None);
    };
    let (message, sum) = whole.split_at(whole.len() - 4);
    if crc(message) != sum {
        return Err("a frame's checksum is wrong".into());
    }
    let (headers, payload) = message[12..].split_at(word(4));
    let headers = read_headers(headers).ok_or("a frame's headers are malformed")?;
    let header = |name: &str| headers.get(name).ok_or(format!("a frame lacks {name}"));
    let kind = header(":message-type")?;
    header(":content-type")?;
    Ok(Some(Frame {
        size: whole.len(),
        is_exception: kind == "exception",
        name: header(&format!(":{kind}-type"))?.clone(),
        payload,
    }))
}

fn read_headers(mut bytes: &[u8]) -> Option<HashMap<String, String>> {
    let mut headers = HashMap::new();
    while let [size, rest @ ..] = bytes {
        let (name, [7, high, low, rest @ ..]) = rest.split_at_checked(usize::from(*size))? else {
            return None;
        };
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())?;
        let [name, value] = [name, value].map(|text| String::from_utf8(text.into()).ok());
        headers.insert(name?, value?);
        bytes = rest;
    }
    Some(headers)
}
