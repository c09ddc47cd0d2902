//! The referee of one response: [`Incoming`] learns what the upstream said, and [`Outgoing`] lets the
//! client have that and no more.

use super::incoming::Incoming;
use super::outgoing::Outgoing;
use super::{Case, Referee, Ruling};
use crate::adapters::supervision::Writing;
use crate::adapters::wit;

pub struct Reply {
    is_streaming: bool,
    incoming: Incoming,
    outgoing: Outgoing,
    /// What the adapter has written while it is still open whether the built-in reads this service.
    undecided: Option<Vec<u8>>,
}

impl Referee {
    pub async fn open_reply(&mut self, case: &Case, is_streaming: bool) -> Ruling<()> {
        let reader = case.replying(is_streaming).await?;
        let writer = case.replying(is_streaming).await?;
        // It has done the large work, and a response is long.
        self.guest = None;
        self.reply = Some(Reply {
            is_streaming,
            incoming: Incoming::new(reader),
            outgoing: Outgoing::new(writer, is_streaming),
            undecided: (!case.is_own_route).then(Vec::new),
        });
        Ok(())
    }

    fn reply(&mut self) -> &mut Reply {
        self.reply.as_mut().expect("the adapter has a reply open")
    }

    pub async fn begin_round(
        &mut self,
        case: &Case,
        received: &str,
        sent: String,
    ) -> Ruling<String> {
        let reply = self.reply();
        let own = reply.incoming.begin_round(received).await?;
        let is_familiar = received.is_empty()
            || [&own, "application/json"]
                .iter()
                .any(|it| received.starts_with(it));
        if reply.undecided.is_some() && reply.is_streaming && !is_familiar {
            case.drop_as_unreadable();
            return Ok(sent);
        }
        reply.outgoing.begin_round(&own).await?;
        Ok(own)
    }

    pub async fn parse_stream(
        &mut self,
        case: &Case,
        bytes: &[u8],
        end: bool,
        mut parsed: wit::Parsed,
    ) -> Ruling<wit::Parsed> {
        let Reply {
            incoming,
            outgoing,
            undecided,
            ..
        } = self.reply();
        let heard = incoming.hear(bytes, end, &mut outgoing.sources).await;
        incoming.take_report(&mut parsed);
        let mut written = Vec::new();
        if let Some(passed) = &mut parsed.passed {
            outgoing.expect_text(&passed.text);
            written = std::mem::take(&mut passed.bytes);
        }
        if let Some(earlier) = undecided {
            earlier.append(&mut written);
            let is_over = end || heard.is_err();
            let is_foreign = incoming.is_foreign() || (is_over && !incoming.is_understood());
            if !is_foreign && !incoming.is_understood() {
                return Ok(parsed);
            }
            written = undecided.take().unwrap_or_default();
            if is_foreign {
                case.drop_as_unreadable();
                parsed.events.extend(incoming.reported_ending());
                return Ok(with_bytes(parsed, written));
            }
        }
        heard?;
        parsed.events.extend(incoming.confirm()?);
        let written = outgoing.pass_on(case, &written).await?;
        Ok(with_bytes(parsed, written))
    }

    pub async fn emit(
        &mut self,
        case: &Case,
        writing: Writing<'_>,
        bytes: Vec<u8>,
    ) -> Ruling<Vec<u8>> {
        let reply = self.reply();
        if let Writing::Text(text) = writing {
            reply.outgoing.expect_text(text);
        }
        if let Some(earlier) = &mut reply.undecided {
            earlier.extend(bytes);
            return Ok(Vec::new());
        }
        let mut written = reply.outgoing.pass_on(case, &bytes).await?;
        match writing {
            Writing::Completion => {
                written.extend(reply.outgoing.finish(case, &reply.incoming.said).await?)
            }
            Writing::Keepalive if written.is_empty() => {
                written = reply.outgoing.keep_alive().await?
            }
            _ => {}
        }
        Ok(written)
    }

    pub async fn emit_error(
        &mut self,
        case: &Case,
        failure: &wit::Failure,
        in_stream: bool,
    ) -> Ruling<Option<Vec<u8>>> {
        let Some(Reply { outgoing, .. }) = &mut self.reply else {
            return Ok(None);
        };
        Ok(Some(outgoing.fail(case, failure, in_stream).await?))
    }
}

fn with_bytes(mut parsed: wit::Parsed, bytes: Vec<u8>) -> wit::Parsed {
    if !bytes.is_empty() {
        let nothing = || wit::Passed {
            bytes: Vec::new(),
            text: String::new(),
            reasoning: String::new(),
            has_content: false,
        };
        parsed.passed.get_or_insert_with(nothing).bytes = bytes;
    }
    parsed
}
