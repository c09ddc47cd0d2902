//! Bedrock's streams, read as the events of Messages that they stand for.

use serde_json::json;

use super::{Check, Parser, ensure};
use crate::Cloud;
use crate::bedrock::frames;
use crate::json::{Fields, parse_strict};

const EXCEPTIONS: [&str; 5] = [
    "internalServerException",
    "modelStreamErrorException",
    "serviceUnavailableException",
    "throttlingException",
    "validationException",
];
const CONVERSE_EVENTS: [&str; 6] = [
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
    "metadata",
];

impl Parser {
    pub(super) fn read_frames(&mut self) -> Check {
        let parse = |bytes: &[u8]| parse_strict(bytes).map_err(|error| error.to_string());
        while let Some(frame) = frames::read(&self.raw[self.consumed..])? {
            let (payload, name) = (parse(frame.payload)?, frame.name);
            self.consumed += frame.size;
            let events = match self.cloud {
                _ if frame.is_exception => {
                    ensure!(EXCEPTIONS.contains(&&*name), "unknown exception {name}");
                    vec![json!({"error": {"type": name, "message": payload["message"]}})]
                }
                Some(Cloud::BedrockInvoke) if name == "chunk" => {
                    let event = parse(&frames::from_base64(payload.text("bytes")))?;
                    ensure!(event.kind() != "ping", "Bedrock's clients expect no ping");
                    vec![event]
                }
                Some(Cloud::BedrockConverse) if CONVERSE_EVENTS.contains(&&*name) => {
                    self.converse.read(&name, &payload)?
                }
                // AWS's SDKs skip the events that they do not know.
                _ => Vec::new(),
            };
            events.iter().try_for_each(|event| self.event(event))?;
        }
        Ok(())
    }
}
