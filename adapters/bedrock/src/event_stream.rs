//! AWS's event stream. A frame is its length, that of its headers, a CRC of those two, the headers,
//! the payload, and a CRC of it all. Adapters see each frame as a server-sent event.

use pleat_adapter_sdk::codec::Codec;
use pleat_adapter_sdk::json::quote;
use pleat_adapter_sdk::{Result, sse};

use crate::error;

pub const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";

/// The protocol has no ping, but its clients skip an event whose type they do not know.
pub const KEEPALIVE: &str = "keepAlive";

pub const CODEC: Codec = Codec {
    frame_len,
    decode,
    encode,
};

const PRELUDE_BYTES: usize = 12;
const CRC_BYTES: usize = 4;
const STRING: u8 = 7;

fn number(bytes: &[u8]) -> usize {
    (bytes.iter()).fold(0, |number, &byte| number << 8 | usize::from(byte))
}

fn ends_in_its_crc(bytes: &[u8]) -> bool {
    let (covered, crc) = bytes.split_at(bytes.len() - CRC_BYTES);
    crc32fast::hash(covered).to_be_bytes() == crc
}

fn frame_len(bytes: &[u8]) -> Result<Option<usize>> {
    let Some(prelude) = bytes.get(..PRELUDE_BYTES) else {
        return Ok(None);
    };
    let (len, headers_len) = (number(&prelude[..4]), number(&prelude[4..8]));
    if !ends_in_its_crc(prelude) || headers_len.saturating_add(PRELUDE_BYTES + CRC_BYTES) > len {
        return Err("the response is not an AWS event stream".to_owned());
    }
    Ok(Some(len))
}

/// The headers whose values are text. None if they are malformed.
fn headers(mut bytes: &[u8]) -> Option<Vec<(&[u8], &str)>> {
    let mut found = Vec::new();
    while let Some(&name_len) = bytes.split_off_first() {
        let name = bytes.split_off(..usize::from(name_len))?;
        let kind = *bytes.split_off_first()?;
        let len = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | STRING => number(bytes.split_off(..2)?),
            9 => 16,
            _ => return None,
        };
        let value = bytes.split_off(..len)?;
        if kind == STRING {
            found.push((name, str::from_utf8(value).ok()?));
        }
    }
    Some(found)
}

fn decode(frame: &[u8]) -> Result<String> {
    let damaged = || "a frame of the event stream is damaged".to_owned();
    if frame_len(frame)? != Some(frame.len()) || !ends_in_its_crc(frame) {
        return Err(damaged());
    }
    let inside = &frame[PRELUDE_BYTES..frame.len() - CRC_BYTES];
    let (head, payload) = inside.split_at(number(&frame[4..8]));
    let headers = headers(head).ok_or_else(damaged)?;
    let header = |wanted: &str| {
        let found = headers.iter().find(|(name, _)| *name == wanted.as_bytes());
        found.map_or("", |(_, value)| value)
    };
    let payload = String::from_utf8_lossy(payload);
    Ok(match header(":message-type") {
        "exception" => error::frame(header(":exception-type"), &payload),
        "error" => {
            let payload = format!(r#"{{"message":{}}}"#, quote(header(":error-message")));
            error::frame(header(":error-code"), &payload)
        }
        _ => sse::frame(header(":event-type"), &payload),
    })
}

/// The type of an event that [`sse::frame`] wrote.
pub fn name(frame: &str) -> &str {
    let line = frame.lines().find_map(|line| line.strip_prefix("event:"));
    line.unwrap_or_default().trim()
}

fn encode(frame: &str, out: &mut Vec<u8>) {
    match (name(frame), error::exception(frame)) {
        (_, Some((name, payload))) => write(":exception-type", &name, "exception", &payload, out),
        (name, None) => event(name, &sse::data(frame).unwrap_or_default(), out),
    }
}

pub fn event(name: &str, payload: &str, out: &mut Vec<u8>) {
    write(":event-type", name, "event", payload, out);
}

/// The headers stand in Bedrock's order, so that a frame which was only read comes out as it was.
fn write(type_header: &str, name: &str, kind: &str, payload: &str, out: &mut Vec<u8>) {
    let mut head = Vec::new();
    for (name, value) in [
        (type_header, name),
        (":content-type", "application/json"),
        (":message-type", kind),
    ] {
        head.push(name.len() as u8);
        head.extend(name.as_bytes());
        head.push(STRING);
        head.extend((value.len() as u16).to_be_bytes());
        head.extend(value.as_bytes());
    }
    let start = out.len();
    let seal = |out: &mut Vec<u8>| out.extend(crc32fast::hash(&out[start..]).to_be_bytes());
    let len = PRELUDE_BYTES + head.len() + payload.len() + CRC_BYTES;
    out.extend((len as u32).to_be_bytes());
    out.extend((head.len() as u32).to_be_bytes());
    seal(out);
    out.extend(head);
    out.extend(payload.as_bytes());
    seal(out);
}
