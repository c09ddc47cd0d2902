//! Nothing in a request changes but what the host asked for.

use bytes::Bytes;

use super::{Case, Referee, Ruling, breach, likeness};
use crate::adapters::supervision::Specimen;
use crate::adapters::wit::{self, splice};
use crate::sync::{aside, lock};

impl Referee {
    pub fn read_ahead(&mut self, case: &Case, body: Bytes) {
        let (built_in, head) = (case.built_in.clone(), case.head.clone());
        self.ahead = Some(Box::pin(aside(async move || {
            let mut guest = built_in.instantiate_off_record().await?;
            guest.parse_request(&head, &body).await
        })));
    }

    /// What the host reads in a message can return in a summary or a search, so it takes the built-in's word.
    pub async fn parse_request(
        &mut self,
        case: &Case,
        body: &[u8],
        mut request: wit::Request,
    ) -> Ruling<Result<wit::Request, String>> {
        let reading = match self.ahead.take() {
            Some(ahead) => ahead.await,
            None => {
                self.guest(case)
                    .await?
                    .parse_request(&case.head, body)
                    .await
            }
        };
        let mut own = match reading? {
            Ok(own) if case.is_own_route || !own.messages.is_empty() => own,
            Err(reason) if case.is_own_route => {
                let referee = case.built_in.name();
                return Ok(Err(format!(
                    "its referee {referee} cannot read it: {reason}"
                )));
            }
            _ => {
                case.drop_as_unreadable();
                return Ok(Ok(request));
            }
        };
        let span = |message: &wit::Message| message.span;
        if !(own.messages.iter().map(span)).eq(request.messages.iter().map(span)) {
            return breach("it finds other messages in the request");
        }
        if own.continues != request.continues {
            return breach("it is wrong about which response the request continues");
        }
        let specimen = Specimen::of(body, &own);
        request.messages = std::mem::take(&mut own.messages);
        *lock(&case.request) = Some((own, specimen));
        Ok(Ok(request))
    }

    pub async fn adapt(&mut self, case: &Case, traits: &[String]) -> Ruling<()> {
        let Some((mut request, specimen)) = lock(&case.request).take() else {
            return Ok(());
        };
        self.guest(case).await?.adapt(&mut request, traits).await?;
        *lock(&case.request) = Some((request, specimen));
        Ok(())
    }

    pub async fn build_entries(
        &mut self,
        case: &Case,
        entries: &[wit::Entry],
        built: Vec<Vec<wit::Piece>>,
    ) -> Ruling<Vec<Vec<wit::Piece>>> {
        let guest = self.guest(case).await?;
        let own = guest.build_entries(&case.dialect(), entries).await?;
        for ((entry, own), built) in entries.iter().zip(&own).zip(&built) {
            let source = match &entry.content {
                wit::Content::Client(client) => &client.message[..],
                _ => &[],
            };
            if own != built {
                let [expected, actual] = [own, built].map(|pieces| splice(pieces, source));
                self.compare_entries(case, &expected, &actual).await?;
            }
        }
        Ok(built)
    }

    async fn compare_entries(&mut self, case: &Case, expected: &[u8], actual: &[u8]) -> Ruling<()> {
        let Some(place) = likeness::of_entries(expected, actual)? else {
            return Ok(());
        };
        let specimen = lock(&case.request).as_ref().map(|(_, it)| it.clone());
        let Specimen { body, message_end } = specimen.unwrap_or_default();
        let (before, after) = body.split_at(message_end);
        let bodies = [expected, actual].map(|entries| [before, b",", entries, after].concat());
        self.compare_readings(case, bodies, &place).await
    }

    pub async fn build_request(
        &mut self,
        case: &Case,
        envelope: &wit::Envelope,
        layout: wit::Layout,
    ) -> Ruling<wit::Layout> {
        let own = self.guest(case).await?.build_request(envelope).await?;
        if own.separator.trim_ascii() != layout.separator.trim_ascii() {
            return breach("it puts something between the messages");
        }
        let (body, message) = (&envelope.body, &envelope.body[envelope.history.range()]);
        let [expected, actual] = [&own, &layout].map(|layout| {
            let [before, after] = [&layout.before, &layout.after].map(|it| splice(it, body));
            [&before, message, &after].concat()
        });
        let prompt = envelope.prompt.as_deref();
        if let Some(place) = likeness::of_envelopes(body, &expected, &actual, prompt)? {
            (self.compare_readings(case, [expected, actual], &place)).await?;
        }
        Ok(layout)
    }

    /// Two bodies that are laid out differently at `place` must hold the same messages.
    async fn compare_readings(
        &mut self,
        case: &Case,
        [expected, actual]: [Vec<u8>; 2],
        place: &str,
    ) -> Ruling<()> {
        let guest = self.guest(case).await?;
        let expected = guest.parse_request(&case.head, &expected).await?;
        match (expected, guest.parse_request(&case.head, &actual).await) {
            (Ok(expected), Ok(Ok(actual))) if likeness::of_readings(&expected, &actual) => Ok(()),
            _ => likeness::changed(place),
        }
    }

    pub async fn triggers(
        &mut self,
        case: &Case,
        text: &str,
        found: Vec<wit::Trigger>,
    ) -> Ruling<Vec<wit::Trigger>> {
        let own = self.guest(case).await?.extract_text_triggers(text).await?;
        let is_written = |found: &wit::Trigger| {
            (own.iter())
                .any(|it| it.name == found.name && it.arguments.trim() == found.arguments.trim())
        };
        match found.iter().all(is_written) {
            true => Ok(found),
            false => breach("it found a command that the model did not write"),
        }
    }
}
