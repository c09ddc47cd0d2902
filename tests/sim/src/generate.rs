//! Seeded content that looks like a coding session: prose, source, tool output and whole histories.

use fastrand::Rng;
use serde_json::json;

use crate::{Call, Client, Reply};

const NOUNS: &str = "cache buffer socket parser token header request session config schema index cursor worker queue \
    ledger record stream frame route handler client server policy digest offset window budget bucket lease shard";
const VERBS: &str = "read write parse flush check load store merge split retry encode decode resolve build drain evict";
const ASIDES: [&str; 6] = [
    "naïve café",
    "größer → kleiner",
    "缓存已失效",
    "テスト成功",
    "ошибка чтения",
    "✅ done 🚀",
];

/// How large a history should grow.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// At least this many bytes of JSON, and at most about 1 KB more.
    Bytes(usize),
    /// Exactly this many steps.
    Steps(usize),
}

/// The same seed gives the same content, on every protocol.
pub struct Generator {
    random: Rng,
    nouns: Vec<&'static str>,
    verbs: Vec<&'static str>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            nouns: NOUNS.split_whitespace().collect(),
            verbs: VERBS.split_whitespace().collect(),
        }
    }

    pub fn identifier(&mut self) -> String {
        format!("{}_{}_{}", self.verb(), self.noun(), self.noun())
    }

    pub fn path(&mut self) -> String {
        format!(
            "src/{}/{}_{}.rs",
            self.noun(),
            self.noun(),
            self.random.u8(..)
        )
    }

    /// Sentences, exactly `bytes` long.
    pub fn prose(&mut self, bytes: usize) -> String {
        self.fill(bytes, |this| match this.random.u8(..12) {
            0 => format!("The log says \"{}\".\n\n", this.aside()),
            1..=3 => format!(
                "I will {} the {} in `{}`. ",
                this.verb(),
                this.noun(),
                this.path()
            ),
            4..=6 => format!(
                "`{}` fails when the {} is above {}. ",
                this.identifier(),
                this.noun(),
                this.random.u16(..)
            ),
            _ => format!(
                "We {} each {} before we {} its {}. ",
                this.verb(),
                this.noun(),
                this.verb(),
                this.noun()
            ),
        })
    }

    /// Source code with quotes, backslashes, tabs and some text beyond ASCII, exactly `bytes` long.
    pub fn source(&mut self, bytes: usize) -> String {
        self.fill(bytes, |this| match this.random.u8(..24) {
            0 => format!("    // {}\n", this.aside()),
            1..=4 => format!(
                "}}\n\npub fn {}({}: &mut Vec<u8>) -> Result<usize> {{\n",
                this.identifier(),
                this.noun()
            ),
            5..=7 => format!(
                "\tlog::warn!(\"cannot {} \\\"{}\\\": {{error}}\\n\");\n",
                this.verb(),
                this.noun()
            ),
            8..=11 => format!(
                "    if {}.len() > {} {{ return Ok(0); }}\n",
                this.noun(),
                this.random.u16(..)
            ),
            _ => format!(
                "    let {} = {}(&self.{})?;\n",
                this.noun(),
                this.identifier(),
                this.noun()
            ),
        })
    }

    /// Output of a build, a test run or a search, exactly `bytes` long.
    pub fn log(&mut self, bytes: usize) -> String {
        self.fill(bytes, |this| match this.random.u8(..10) {
            0 => format!(
                "\u{1b}[31merror[E{:04}]\u{1b}[0m: cannot {} `{}`\r\n",
                this.random.u16(..800),
                this.verb(),
                this.noun()
            ),
            1..=4 => format!("test {}::{} ... ok\n", this.noun(), this.identifier()),
            _ => format!(
                "{}:{}:    {}();\n",
                this.path(),
                this.random.u16(1..900),
                this.identifier()
            ),
        })
    }

    /// Source or a log, mostly of a few hundred bytes and now and then of many thousand.
    pub fn tool_output(&mut self) -> String {
        let bytes = (100.0 * 160f64.powf(self.random.f64())) as usize;
        if self.random.bool() {
            self.source(bytes)
        } else {
            self.log(bytes)
        }
    }

    /// A call of `bash` or `read`, with a long id.
    pub fn call(&mut self) -> Call {
        let call = match self.random.bool() {
            true => Call::new("read", json!({"path": self.path()})),
            false => Call::new(
                "bash",
                json!({"command": format!("grep -rn \"{}\" src", self.identifier())}),
            ),
        };
        call.with_id(format!("call_{:024x}", self.random.u128(..) >> 32))
    }

    /// A working model's reply: reasoning, text and one call, whose id the provider chooses.
    pub fn reply(&mut self) -> Reply {
        Reply::new()
            .reasoning(self.prose(200))
            .text(self.prose(100))
            .tool_call(self.call().with_id(""))
    }

    /// Grows the client's history to `size`, without reasoning. It ends ready to be sent.
    pub fn grow(&mut self, client: &mut Client, size: Size) {
        let weigh = |entries: &[serde_json::Value]| {
            entries
                .iter()
                .map(|entry| entry.to_string().len() + 1)
                .sum::<usize>()
        };
        let (mut steps, mut bytes) = (client.steps(), weigh(&client.history));
        loop {
            let (steps_left, bytes_left) = match size {
                Size::Steps(goal) => (goal.saturating_sub(steps), usize::MAX),
                Size::Bytes(goal) => (usize::MAX, goal.saturating_sub(bytes)),
            };
            if steps_left == 0 || bytes_left == 0 {
                return;
            }
            let before = client.history.len();
            if before == 0 {
                client.user(&self.prose(300));
            } else if steps_left > 1 && self.random.u8(..15) == 0 {
                client
                    .assistant(&self.prose(300), &[])
                    .user(&self.prose(150));
                steps += 1;
            } else {
                let count = if self.random.u8(..5) == 0 { 2 } else { 1 };
                let calls: Vec<_> = (0..count).map(|_| self.call()).collect();
                let length = self.random.usize(..200);
                client
                    .assistant(&self.prose(length), &calls)
                    .results_by(|_| {
                        let mut output = self.tool_output();
                        output.truncate(output.floor_char_boundary(bytes_left / 4 * 3 / count + 1));
                        output
                    });
            }
            steps += 1;
            bytes += weigh(&client.history[before..]);
        }
    }

    fn fill(&mut self, bytes: usize, mut piece: impl FnMut(&mut Self) -> String) -> String {
        let mut text = String::with_capacity(bytes);
        while text.len() < bytes {
            text.push_str(&piece(self));
        }
        text.truncate(text.floor_char_boundary(bytes));
        text.extend(std::iter::repeat_n('.', bytes - text.len()));
        text
    }

    fn noun(&mut self) -> &'static str {
        self.nouns[self.random.usize(..self.nouns.len())]
    }

    fn verb(&mut self) -> &'static str {
        self.verbs[self.random.usize(..self.verbs.len())]
    }

    fn aside(&mut self) -> &'static str {
        ASIDES[self.random.usize(..ASIDES.len())]
    }
}

impl Client {
    /// Starts from a generated history; see [`Generator::grow`].
    pub fn with_history(mut self, seed: u64, size: Size) -> Self {
        Generator::new(seed).grow(&mut self, size);
        self
    }
}
