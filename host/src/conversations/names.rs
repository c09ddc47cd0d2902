//! From what a user types to a conversation.

use super::Error;
use crate::store::{Conversation, Selection, Store};

const LATEST: &str = "last";

/// `name` is `last`, the agent's own id for a conversation, or the beginning of one of pleat's ids.
pub fn find(store: &Store, tenant: &str, name: &str) -> Result<Conversation, Error> {
    Ok(find_all(store, tenant, name)?.swap_remove(0))
}

/// As [`find`], which gives the first of these. The agent's id also stands for the earlier branches
/// of its conversation, and for its sub-agents.
pub fn find_all(store: &Store, tenant: &str, name: &str) -> Result<Vec<Conversation>, Error> {
    if name == LATEST {
        let latest = Selection {
            since: 0,
            offset: 0,
            limit: 1,
        };
        let found = store.conversations(tenant, &latest)?.conversations;
        return Some(found).filter(|it| !it.is_empty()).ok_or(Error::None);
    }
    // Any client can choose a label, so one must not hide a whole id.
    let named = store.conversations_named(tenant, name, 5)?;
    if named.iter().any(|conversation| conversation.id == name) {
        return Ok(named);
    }
    let mut labelled = store.conversations_labelled(tenant, name)?;
    labelled.sort_by_key(|conversation| conversation.label != name);
    match (labelled.len(), named.len()) {
        (1.., _) => Ok(labelled),
        (0, 0) => Err(Error::Unknown(name.into())),
        (0, 1) => Ok(named),
        (0, _) => Err(Error::Ambiguous {
            prefix: name.into(),
            ids: named.into_iter().map(|found| found.id).collect(),
        }),
    }
}
