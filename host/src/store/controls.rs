//! A conversation's controls. They stand in its row, so a turn reads them with its anchors, and a
//! fork inherits them.

use std::collections::{HashMap, HashSet};

use pleat_engine::Control;

use super::sql::{Connection, Row, Value};
use super::{Conversation, Result, Store, StoreError};

/// The forks among one client conversation's, but for those that share only an opening request.
const BRANCHES: &str = "
    SELECT id, forked_from FROM conversations
    WHERE tenant = ?1 AND label = ?2 AND (SELECT parent FROM nodes WHERE id = base) IS NOT NULL";

const SET: &str = "UPDATE conversations SET controls = ?2 WHERE id = ?1";

impl Store {
    /// In the order in which they were given.
    pub fn controls(&self, conversation: &str) -> Result<Vec<Control>> {
        let sql = "SELECT controls FROM conversations WHERE id = ?1";
        let rows = self.with(|connection| connection.query(sql, &[conversation.into()]))?;
        rows.first()
            .map_or(Ok(Vec::new()), |row| read_controls(row, 0))
    }

    /// Gives `control` to the conversation and to its branches under the same label: a retry or a
    /// rewind goes on in one of those.
    pub fn add_control(
        &self,
        tenant: &str,
        conversation: &Conversation,
        control: &Control,
    ) -> Result<()> {
        let whose = [tenant.into(), conversation.label.as_str().into()];
        self.transaction(|connection| {
            let forks = connection.query(BRANCHES, &whose)?;
            let family = Value::json(&family(&conversation.id, &forks)?);
            let sql = "SELECT id, controls FROM conversations WHERE tenant = ?1 AND label = ?2
                       AND id IN (SELECT value FROM json_each(?3)) ORDER BY id";
            let rows = connection.query(sql, &[&whose[..], &[family]].concat())?;
            if rows.is_empty() {
                return Err(StoreError::MissingParent);
            }
            for row in rows {
                let mut controls = read_controls(&row, 1)?;
                control.clone().join(&mut controls);
                connection.query(SET, &[row.text(0)?.into(), Value::json(&controls)])?;
            }
            Ok(())
        })?;
        // A proxy on SQLite reads the store again once this count has changed.
        let told = self.files.as_ref().map_or(Ok(()), |it| it.deletions.add());
        told.map_err(|error| StoreError::Unavailable(error.to_string()))
    }
}

/// A summary that the user wrote stands in the controls of every branch. This takes it from them if its
/// block goes with the nodes of `deleted`, whose `controls` these were.
pub(super) fn withdraw_summaries(
    connection: &mut dyn Connection,
    tenant: &str,
    deleted: &str,
    controls: Vec<Control>,
) -> Result<()> {
    let mut going = Vec::new();
    for control in controls {
        let sql = "SELECT 1 FROM nodes WHERE conversation = ?1 AND time = ?2 LIMIT 1";
        if let Control::Rewrite { block, .. } = &control
            && !(connection.query(sql, &[deleted.into(), block.time.into()])?).is_empty()
        {
            going.push(control);
        }
    }
    if going.is_empty() {
        return Ok(());
    }
    let sql = "SELECT id, controls FROM conversations WHERE tenant = ?1 AND controls IS NOT NULL";
    for row in connection.query(sql, &[tenant.into()])? {
        let mut kept = read_controls(&row, 1).unwrap_or_default();
        if kept.extract_if(.., |it| going.contains(it)).count() > 0 {
            connection.query(SET, &[row.text(0)?.into(), Value::json(&kept)])?;
        }
    }
    Ok(())
}

pub(super) fn read_controls(row: &Row, column: usize) -> Result<Vec<Control>> {
    let json = row.optional(column, Row::text)?.unwrap_or("[]");
    serde_json::from_str(json).map_err(|_| StoreError::UnknownEvent)
}

/// All that `forks` join to `id`.
fn family<'a>(id: &'a str, forks: &'a [Row]) -> Result<HashSet<&'a str>> {
    let mut neighbours = HashMap::<&str, Vec<&str>>::new();
    for row in forks {
        let (fork, origin) = (row.text(0)?, row.text(1)?);
        neighbours.entry(fork).or_default().push(origin);
        neighbours.entry(origin).or_default().push(fork);
    }
    let (mut family, mut waiting) = (HashSet::new(), vec![id]);
    while let Some(next) = waiting.pop() {
        family.insert(next);
        waiting.extend(neighbours.remove(next).unwrap_or_default());
    }
    Ok(family)
}
