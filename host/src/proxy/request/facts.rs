//! Adds what the host knows of a request's model and client to what the adapter read in it.

use super::{Parsed, Parser};
use crate::adapters::{Fault, wit::RequestClass};
use crate::config::Policies;
use crate::proxy::Forward;

/// The only trait that the host acts on. Adapters act on the others.
const BINDS_REASONING: &str = "binds-reasoning";

impl Parser<'_> {
    /// Returns whether the history takes system entries of pleat's own.
    pub(in crate::proxy) async fn add_facts(
        &mut self,
        Parsed {
            request, history, ..
        }: &mut Parsed,
        policies: &Policies,
        forward: &Forward,
    ) -> Result<bool, Fault> {
        if matches!(
            request.class,
            RequestClass::Turn | RequestClass::Constrained
        ) && request.tool_names.is_empty()
            && history.has_reply()
            && policies.always_declares_tools(&forward.headers)
        {
            request.class = RequestClass::Side;
        }
        let traits = policies.traits(&forward.target, &request.model);
        request.binds_reasoning |= traits.iter().any(|name| name == BINDS_REASONING);
        if traits.is_empty() {
            return Ok(false);
        }
        let guest = self.take_guest().await?;
        self.guest.insert(guest).adapt(request, &traits).await
    }
}
