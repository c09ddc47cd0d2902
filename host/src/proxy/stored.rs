//! Finds the response that a request continues, when the upstream keeps the history.

use std::ops::Range;

use pleat_engine::Digest;

use super::admission::PassedBy;
use super::{Failure, Proxy};
use crate::adapters::wit;
use crate::journal::Place;

/// Why such a request is not folded.
pub const KEPT_UPSTREAM: &str = "the upstream keeps the history";

pub struct Stored {
    pub place: Place,
    /// The client's id for the response, and where it stands in the body.
    pub id: String,
    pub span: Range<u32>,
}

impl Stored {
    /// None if pleat had no part in that response.
    pub async fn find(
        proxy: &Proxy,
        scope: Digest,
        body: &[u8],
        wit::Span { start, end }: wit::Span,
    ) -> Result<Option<Self>, Failure> {
        let id = String::from_utf8_lossy(&body[start as usize..end as usize]).into_owned();
        let place = proxy.journal.find_response(scope, &id).await?;
        Ok(place.map(|place| Self {
            place,
            id,
            span: start..end,
        }))
    }

    /// A request without messages has no place for pleat's entries, so only its id changes.
    pub fn pass_by(&self, body: &[u8]) -> PassedBy {
        let last = self.place.anchor().state.sink().link(self.id.clone()).id;
        let (before, after) = (
            &body[..self.span.start as usize],
            &body[self.span.end as usize..],
        );
        PassedBy {
            why: KEPT_UPSTREAM,
            edited: Some([before, last.as_bytes(), after].concat().into()),
        }
    }
}
