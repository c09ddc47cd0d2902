//! A request that holds only new messages, because the upstream keeps the rest of the history.

use std::ops::Range;

use bytes::Bytes;
use pleat_engine::Digest;

use crate::adapters::wit;
use crate::journal::{Journal, Place};
use crate::store::StoreError;

/// The response that such a request continues.
pub struct Continued {
    pub place: Place,
    /// The client's id for it, and where that stands in the body.
    pub id: String,
    pub span: Range<u32>,
}

impl Continued {
    /// None if pleat had no part in that response.
    pub async fn find(
        journal: &Journal,
        scope: Digest,
        body: &[u8],
        span: wit::Span,
    ) -> Result<Option<Self>, StoreError> {
        let id = String::from_utf8_lossy(&body[span.range()]).into_owned();
        let place = journal.find_response(scope, &id).await?;
        let span = span.start..span.end;
        Ok(place.map(|place| Self { place, id, span }))
    }

    /// `body` with the id of that response's last round.
    pub fn with_last_id(&self, body: &[u8]) -> Bytes {
        let last = self.place.anchor().state.sink().link(self.id.clone()).id;
        let (start, end) = (self.span.start as usize, self.span.end as usize);
        [&body[..start], last.as_bytes(), &body[end..]]
            .concat()
            .into()
    }
}
