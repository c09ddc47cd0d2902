//! Finding conversations by the client's own name for them.

use super::conversations::COLUMNS;
use super::{Conversation, Result, Store};

impl Store {
    /// Those with this label and those of its sub-agents, the latest first.
    pub fn conversations_labelled(&self, tenant: &str, label: &str) -> Result<Vec<Conversation>> {
        let sql = format!(
            "{COLUMNS} FROM conversations c WHERE tenant = ?1 AND label <> ''
             AND (label = ?2 OR substr(label, 1, length(?3)) = ?3) ORDER BY updated DESC, id"
        );
        let parameters = [tenant.into(), label.into(), format!("{label}/").into()];
        let rows = self.with(|connection| connection.query(&sql, &parameters))?;
        self.read_conversations(&rows)
    }
}
