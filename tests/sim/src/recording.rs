//! Exchanges with real providers, as other projects recorded them.

use std::fs::File;
use std::io::{BufRead as _, BufReader};

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::json::Fields;
use crate::{
    Client, Dialect, Failure, Framing, Oddity, Options, Prompt, Protocol, Signatures, Turn,
    parse_odd_response,
};

/// Names a folder of gzipped JSON Lines, each a [`Recording`].
const FOLDER: &str = "PLEAT_EXCHANGES";

#[derive(Clone, Debug, Deserialize)]
pub struct Recording {
    /// Its file in the project that recorded it. The name tells the provider.
    pub cassette: String,
    /// Its place in that file.
    pub number: usize,
    pub protocol: Protocol,
    pub path: String,
    pub request: String,
    pub status: u16,
    pub content_type: String,
    pub response: String,
}

impl Recording {
    /// All that the folder `PLEAT_EXCHANGES` holds.
    ///
    /// # Panics
    /// If there is no such folder, it has no recordings, or one cannot be read.
    pub fn all() -> Vec<Self> {
        let folder = std::env::var(FOLDER).unwrap_or_else(|_| panic!("{FOLDER} is not set"));
        let entries = std::fs::read_dir(&folder)
            .unwrap_or_else(|error| panic!("cannot list {folder}: {error}"));
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.to_string_lossy().ends_with(".jsonl.gz"));
        files.sort();
        let lines = files.iter().flat_map(|file| {
            BufReader::new(MultiGzDecoder::new(File::open(file).unwrap())).lines()
        });
        let all: Vec<_> = lines
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .collect();
        assert!(!all.is_empty(), "{folder} has no recordings");
        all
    }

    pub fn name(&self) -> String {
        format!("{}#{}", self.cassette, self.number)
    }

    /// Only the response is real: the request is made up, and has the cassette's name for its text.
    pub fn has_stand_in_request(&self) -> bool {
        self.request.contains(&self.cassette)
    }

    /// The rules of the server that answered. Its signatures cannot be checked.
    pub fn options(&self) -> Options {
        // Ids that the recorder has replaced are no longer in Mistral's form.
        let is_scrubbed =
            self.request.contains("_REDACTED_") || self.response.contains("_REDACTED_");
        let servers = [
            ("/copilot/", Dialect::Copilot),
            ("/deepseek/", Dialect::DeepSeek),
            ("/deepseek/", Dialect::TextOnly),
            ("/groq/", Dialect::NoExtraFields),
            ("/groq-", Dialect::NoExtraFields),
            ("/llamacpp/", Dialect::LlamaCpp),
            ("/llamacpp/", Dialect::ParsesArguments),
            ("/mistral/", Dialect::Mistral),
            ("/mistral/", Dialect::NoExtraFields),
        ];
        let dialects = servers.into_iter().filter(|(name, dialect)| {
            self.cassette.contains(name)
                && !self.has_stand_in_request()
                && !(is_scrubbed && *dialect == Dialect::Mistral)
        });
        dialects.fold(
            Options::new().signatures(Signatures::Off),
            |options, (_, dialect)| options.dialect(dialect),
        )
    }

    /// The request as the simulator reads it, whatever its verdict.
    pub fn prompt(&self) -> Prompt {
        Prompt::read(&self.path, self.request.clone())
    }

    /// A client that is about to send this request.
    pub fn client(&self, base_url: &str) -> Client {
        let body = serde_json::from_str(&self.request).expect("a recorded request is JSON");
        Client::resuming(base_url, &self.path, body)
    }

    pub fn framing(&self) -> Framing {
        self.prompt().framing()
    }

    /// Why the response cannot be what a provider sent, if it shows that it was edited.
    pub fn flaw(&self) -> Option<&'static str> {
        let events = self.events();
        let of_kind = |kind| events.iter().filter(move |event| event.kind() == kind);
        let length = |kind, field| {
            of_kind(kind)
                .map(|event| event.text(field).len())
                .sum::<usize>()
        };
        if length("response.output_text.delta", "delta")
            < length("response.output_text.done", "text")
        {
            Some("abridged, so its deltas lack some of its text")
        } else if of_kind("message_start").count() > 1 {
            Some("spliced, with more than one message_start")
        } else {
            None
        }
    }

    /// The data of the response's server-sent events, where it is JSON.
    fn events(&self) -> Vec<Value> {
        let data = self
            .response
            .lines()
            .filter_map(|line| line.strip_prefix("data:"));
        data.filter_map(|data| serde_json::from_str(data).ok())
            .collect()
    }

    /// The response as the strict client reads it, with its oddities noted.
    pub fn turn(&self) -> Result<Turn, Failure> {
        parse_odd_response(
            self.protocol,
            self.framing(),
            self.response.as_bytes(),
            &Oddity::ALL,
        )
    }
}
