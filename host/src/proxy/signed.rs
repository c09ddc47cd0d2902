//! A request with an AWS signature. pleat either signs each upstream request in the caller's place, or
//! changes nothing.

use super::{Failure, Forward, Proxy, RequestLog};
use crate::http::{Body, body};
use crate::runs;
use crate::upstream::aws::{self, Claim, Signer};

const NO_KEY: &str = "pleat holds no AWS key that made its signature";

impl Proxy {
    /// Gives `forward` a signer if the caller could have signed for itself. Returns the body, and why
    /// the request must be relayed as it is, if it must.
    pub(super) async fn check_signature(
        &self,
        claim: Result<Box<Claim>, &'static str>,
        forward: &mut Forward,
        body: Body,
        log: &RequestLog,
    ) -> Result<(Body, Option<&'static str>), Failure> {
        let claim = match claim {
            Ok(claim) => claim,
            Err(why) => return Ok((body, Some(why))),
        };
        let most_bytes = forward.settings.limits.grown_body_bytes();
        let sent = body::read_for(Some(&forward.permit), body, most_bytes).await?;
        let hash = aws::payload_hash(&sent).await;
        let run = runs::split_prefix(claim.uri.path())
            .map(|(id, _)| runs::folder(&self.config.data_dir).join(id));
        let fits = |key: &_| claim.is_by(key, &forward.target.uri, &hash);
        let Some(key) = self.aws_keys.find(&claim.key_id, run, fits).await else {
            log.run.iter().for_each(|run| run.note_missing_aws_key());
            return Ok((body::full(sent), Some(NO_KEY)));
        };
        forward.signer = Some(Box::new(Signer::new(*claim, key)));
        // Whoever reads the body next counts it again.
        forward.permit.release(sent.len());
        Ok((body::full(sent), None))
    }
}
