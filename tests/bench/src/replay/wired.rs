//! The simulator's client and provider, with or without the binary between them. Images are left out.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::ensure;
use pleat_engine::tokens::Usage;
use pleat_engine::{Part, Role};
use pleat_sim::{Client, Options, Prompt, Protocol, Provider, Reply, Signatures};

use super::model::{Answer, Model, Shown};
use super::recording::Recording;
use super::{BYTES_PER_TOKEN, Line, MAX_OUTPUT, Served, filler};
use crate::process::Server;

pub struct Wired {
    provider: Provider,
    client: Client,
}

impl Wired {
    pub fn new(recording: &Recording, pleat: Option<&Server>) -> Self {
        let options = (Options::new().window(recording.window.into()))
            .signatures(Signatures::Unbound)
            .unrecorded()
            .token_rate(4.0 / BYTES_PER_TOKEN);
        let provider = Provider::with(options, |_| Reply::error(500));
        let base = pleat.map_or(provider.url(), |pleat| {
            format!("{}/{}", pleat.url(), provider.url())
        });
        let mut client = Client::new(Protocol::Anthropic, base)
            .model("claude-opus-4-8")
            .field("max_tokens", MAX_OUTPUT)
            .streaming(false)
            .thinking()
            .cache_markers()
            .system(filler(recording.envelope));
        client.has_hour_cache = recording.has_hour_cache;
        Self { provider, client }
    }
}

impl Line for Wired {
    fn push(&mut self, role: Role, parts: Vec<Part>) {
        let texts: Vec<_> = parts.iter().map(Part::searchable_text).collect();
        if role == Role::Tool {
            self.client.results(&texts);
        } else {
            let text = texts.join("\n");
            let is_blank = text.trim().is_empty();
            self.client
                .user(if is_blank { "(An image.)" } else { &text });
        }
    }

    async fn ask(&mut self, model: Model, _time: u64) -> anyhow::Result<Served> {
        let answers = Arc::new(Mutex::new(Vec::new()));
        let given = answers.clone();
        self.provider.set_model(move |prompt| {
            let answer = answer(&model, prompt);
            let reply = answer.parts.iter().fold(Reply::new(), with_part);
            given.lock().unwrap().push(answer);
            reply
        });
        let before = self.provider.total_usage();
        let last = usage(self.client.send().await?.usage);
        let refused = self.provider.rejections();
        ensure!(refused.is_empty(), "the provider refused {refused:?}");

        // The client is told of the last round's input, and of all output.
        let (before, after) = (usage(before), usage(self.provider.total_usage()));
        let hidden = |kind: fn(Usage) -> u32| kind(after) - kind(before) - kind(last);
        let hidden = Usage {
            input: hidden(|it| it.input),
            cache_read: hidden(|it| it.cache_read),
            cache_write: hidden(|it| it.cache_write),
            output: hidden(|it| it.output),
        };
        let mut answers = answers.lock().unwrap();
        Ok(Served {
            usage: (answers.len() > 1)
                .then_some(hidden)
                .into_iter()
                .chain([last])
                .collect(),
            answer: answers.pop().unwrap_or_default(),
        })
    }

    fn len(&self) -> usize {
        self.client.history.len()
    }

    fn restart(&mut self, summary: String, tail: Range<usize>) {
        let tail = std::mem::take(&mut self.client.history)[tail].to_vec();
        self.client.user(&summary).history.extend(tail);
    }

    fn expire_cache(&mut self) {
        self.provider.expire_cache();
    }
}

fn answer(model: &Model, prompt: &Prompt) -> Answer {
    // Only edits and the last request look at what is shown, and unescaping it is costly.
    let looks = !model.edits.is_empty() || !model.sought.is_empty();
    let text = |part: &pleat_sim::Part| match part {
        pleat_sim::Part::Call(it) => {
            let call = super::model::call(&it.name, it.json());
            Some(call.searchable_text().into_owned())
        }
        part => part.text().map(String::from),
    };
    let texts: Vec<String> = prompt.parts().filter(|_| looks).filter_map(text).collect();
    let nudge = prompt.fresh_nudge();
    model.answer(&Shown {
        nudge: nudge.as_ref().map(|nudge| nudge.text.as_str()),
        texts: texts.iter().map(String::as_str).collect(),
    })
}

fn with_part(reply: Reply, part: &Part) -> Reply {
    match part {
        Part::Text(text) => reply.text(text),
        Part::Reasoning(text) => reply.reasoning(text),
        Part::Call(call) => reply.call(&call.name, &call.arguments),
        _ => reply,
    }
}

fn usage(usage: pleat_sim::Usage) -> Usage {
    Usage {
        input: usage.uncached as u32,
        cache_read: usage.cache_read as u32,
        cache_write: usage.cache_write as u32,
        output: usage.output as u32,
    }
}
