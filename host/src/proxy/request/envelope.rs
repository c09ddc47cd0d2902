//! The envelope, which is all of a body but its history, and what the adapter makes of it. It seldom
//! changes, so one wrapping serves turn after turn.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use pleat_engine::tools::Declaration;
use pleat_engine::{History, Plan, tokens};

use crate::adapters::{Fault, Guest, wit};
use crate::proxy::convert;

/// What stands before a body's history, and after it.
pub struct Margins<'a>([Cow<'a, [u8]>; 2]);

impl<'a> Margins<'a> {
    /// `id` gives the span of a continued response's id in `body`, and the id to put there.
    pub fn new(body: &'a [u8], history: &History, id: Option<(&Range<u32>, &str)>) -> Self {
        let history = history.span().unwrap_or_default();
        let slice = |span: Range<u32>| &body[span.start as usize..span.end as usize];
        let margin = |span: Range<u32>| match id {
            Some((old, new)) if span.contains(&old.start) => {
                let (before, after) = (slice(span.start..old.start), slice(old.end..span.end));
                [before, new.as_bytes(), after].concat().into()
            }
            _ => slice(span).into(),
        };
        Self([0..history.start, history.end..body.len() as u32].map(margin))
    }

    pub fn tokens(&self) -> u32 {
        self.0.iter().map(|margin| tokens::in_bytes(margin)).sum()
    }
}

pub struct Wrapping {
    /// Of the client's margins. The first is not kept, since the cache compares each body's start.
    margins: (usize, Vec<u8>),
    continues: Option<String>,
    pub tokens: u32,
    prompt: Option<String>,
    tools: Vec<Declaration>,
    forbid_tools: bool,
    pub before: Bytes,
    pub separator: Vec<u8>,
    pub after: Bytes,
}

impl Wrapping {
    /// The adapter sees `message` in place of the whole history, so the call stays small. `margins`
    /// are those that were `sent`, with the id of the response that `plan` continues.
    pub async fn new(
        guest: &mut Guest,
        sent: &Margins<'_>,
        margins: Margins<'_>,
        tokens: u32,
        message: &[u8],
        plan: &Plan,
    ) -> Result<Self, Fault> {
        let [before, after] = &margins.0;
        let start = before.len() as u32;
        let envelope = wit::Envelope {
            body: [before, message, after].concat(),
            history: wit::Span {
                start,
                end: start + message.len() as u32,
            },
            prompt: plan.prompt.clone(),
            tools: plan.tools.iter().cloned().map(convert::tool).collect(),
            forbid_tools: plan.forbid_tools,
        };
        let layout = guest.build_request(&envelope).await?;
        Ok(Self {
            tokens,
            margins: (sent.0[0].len(), sent.0[1].to_vec()),
            continues: plan.continues.clone(),
            before: wit::splice(&layout.before, &envelope.body).into(),
            separator: layout.separator,
            after: wit::splice(&layout.after, &envelope.body).into(),
            prompt: envelope.prompt,
            tools: plan.tools.clone(),
            forbid_tools: plan.forbid_tools,
        })
    }

    /// `shared` is how far the body of `sent` is the same as the one that this was made for.
    pub fn is_for(&self, Margins([before, after]): &Margins, shared: usize) -> bool {
        before.len() == self.margins.0 && before.len() <= shared && **after == self.margins.1
    }

    pub fn fits(&self, plan: &Plan) -> bool {
        (
            &self.prompt,
            &self.tools,
            self.forbid_tools,
            &self.continues,
        ) == (
            &plan.prompt,
            &plan.tools,
            plan.forbid_tools,
            &plan.continues,
        )
    }
}
