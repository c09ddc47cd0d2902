//! What an upstream's refusals have shown it to take.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much pleat adds to a request. Each form is plainer than the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Full,
    /// Summaries are notes, not inserted calls.
    Notes,
    /// The results of hidden rounds are notes too. pleat adds no cache marker, and keeps no reasoning
    /// across a change.
    Plain,
    /// The text protocol stands in for pleat's tools.
    Text,
    /// The client's own bytes.
    Original,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lesson {
    pub form: Form,
    /// The client had this many tools when pleat's were refused. With fewer, they may be accepted.
    pub crowded_tools: Option<u32>,
    /// The size of the request from which `form` and `crowded_tools` were learned.
    pub taught_at_bytes: u32,
    pub bytes: Option<Limit>,
    /// The limit on the number of images and documents.
    pub media: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// The most that has passed, and the least that was refused.
    pub passed: u32,
    pub refused: u32,
    /// The upstream named size as the cause, or a smaller request has helped twice. Once could be luck.
    pub is_certain: bool,
}

impl Limit {
    /// The size to stay under. At least half of what was refused, since what passed may be far below
    /// the limit.
    pub fn most(self) -> u32 {
        self.passed.max(self.refused / 2)
    }

    pub(crate) fn certain(limit: Option<Self>) -> Option<u32> {
        limit.filter(|limit| limit.is_certain).map(Self::most)
    }

    pub(crate) fn after(self, known: Option<Self>) -> Self {
        let Some(known) = known else { return self };
        let passed = if known.passed < self.refused {
            known.passed
        } else {
            0
        };
        Self {
            passed: self.passed.max(passed),
            is_certain: true,
            ..self
        }
    }
}

impl Lesson {
    /// Whether two lessons differ only in their numbers.
    pub fn is_alike(&self, other: &Self) -> bool {
        let kinds = |it: &Self| {
            (
                it.form,
                it.crowded_tools.is_some(),
                it.bytes.is_some(),
                it.media.is_some(),
            )
        };
        kinds(self) == kinds(other)
    }

    pub(crate) fn form_beside(&self, client_tools: usize) -> Form {
        let is_crowded = self
            .crowded_tools
            .is_some_and(|tools| client_tools >= tools as usize);
        if is_crowded && self.form < Form::Text {
            Form::Text
        } else {
            self.form
        }
    }
}

/// Completes "pleat now sends …".
impl fmt::Display for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let form = match self.form {
            Form::Full => None,
            Form::Notes => Some("summaries as notes"),
            Form::Plain | Form::Text => Some("summaries and its tools' results as notes"),
            Form::Original => return f.write_str("requests unchanged, and folds nothing"),
        };
        let size = |limit: Option<Limit>, most: &dyn Fn(u32) -> String| {
            limit.map(|limit| match limit.is_certain {
                true => format!("at most {}", most(limit.most())),
                false => format!("less when over {} is refused", most(limit.most())),
            })
        };
        let changes = [
            form.map(Into::into),
            self.crowded_tools
                .map(|_| "text commands in place of its tools".into()),
            size(self.bytes, &|bytes| format!("{} KB", bytes / 1000)),
            size(self.media, &|count| format!("{count} images")),
        ];
        match changes.into_iter().flatten().collect::<Vec<String>>() {
            changes if changes.is_empty() => f.write_str("its usual requests"),
            changes => f.write_str(&changes.join(", and ")),
        }
    }
}
