//! Format 2 records who uses what, so that a deletion reads only what it deletes.

use std::collections::BTreeSet;

use pleat_engine::journal::Event;
use pleat_engine::{Digest, Part};

use crate::store::Result;
use crate::store::conversations::title_of;
use crate::store::progress::Progress;
use crate::store::sql::{Connection, Dialect, Statement, Value};

/// The parts that each node has brought. A part goes with its last use.
const USES: &str =
    "CREATE TABLE uses (node TEXT NOT NULL, part TEXT NOT NULL, PRIMARY KEY (node, part))";

pub fn migrate(connection: &mut dyn Connection, progress: &Progress) -> Result<()> {
    let (table_options, own_changes) = match connection.dialect() {
        Dialect::Sqlite => ("WITHOUT ROWID", include_str!("2.sqlite.sql")),
        Dialect::Postgres => ("", include_str!("2.postgres.sql")),
    };
    progress.set("indexing turns".into());
    connection.execute(include_str!("2.sql"))?;
    connection.execute(&format!("{USES} {table_options}"))?;
    record_uses(connection, progress)?;
    progress.set("reading first prompts".into());
    write_titles(connection)?;
    progress.set("indexing content".into());
    connection.execute(own_changes)
}

fn record_uses(connection: &mut dyn Connection, progress: &Progress) -> Result<()> {
    let all = connection.query("SELECT count(*) FROM nodes", &[])?[0].integer(0)?;
    let (mut last, mut done, mut damaged) = (String::new(), 0, Vec::new());
    loop {
        progress.set(format!("read {done} of {all} requests and replies"));
        let sql = "SELECT id, events FROM nodes WHERE id > ?1 ORDER BY id LIMIT 256";
        let rows = connection.query(sql, &[last.as_str().into()])?;
        if rows.is_empty() {
            return give_unused_parts(connection, &damaged);
        }
        let mut uses = BTreeSet::new();
        for row in &rows {
            last = row.text(0)?.into();
            // One damaged conversation must not lock the others away.
            let events: Vec<Event> = row.json(1).unwrap_or_else(|_| {
                tracing::warn!("node {last} of the journal is damaged, and stays as it is");
                damaged.push(last.clone());
                Vec::new()
            });
            let parts = events.iter().flat_map(parts_of);
            uses.extend(parts.map(|part| format!("{last}{part}")));
        }
        let sql = "INSERT INTO uses (node, part) SELECT substr(value, 1, 32), substr(value, 33) FROM json_each(?1)";
        connection.query(sql, &[Value::json(&uses)])?;
        done += rows.len();
    }
}

/// A part that no other node has brought may be a damaged one's, and must go when that does.
fn give_unused_parts(connection: &mut dyn Connection, damaged: &[String]) -> Result<()> {
    if !damaged.is_empty() {
        let sql = "INSERT INTO uses (node, part) SELECT value, digest
                   FROM json_each(?1), (SELECT digest FROM parts EXCEPT SELECT part FROM uses) unused";
        connection.query(sql, &[Value::json(damaged)])?;
    }
    Ok(())
}

/// Of the events that format 1 has.
fn parts_of(event: &Event) -> Vec<Digest> {
    match event {
        Event::Message { outline, .. } | Event::Revision { outline, .. } => outline.parts.clone(),
        Event::Content { part, .. } => vec![*part],
        Event::Compaction(block) => vec![block.as_part().digest()],
        _ => Vec::new(),
    }
}

/// `opening` named the part with the first prompt, and now holds that prompt's beginning.
fn write_titles(connection: &mut dyn Connection) -> Result<()> {
    let mut last = String::new();
    loop {
        let sql = "SELECT id, (SELECT content FROM parts WHERE digest = opening) FROM conversations
                   WHERE id > ?1 ORDER BY id LIMIT 16";
        let rows = connection.query(sql, &[last.as_str().into()])?;
        if rows.is_empty() {
            return Ok(());
        }
        let mut updates = Vec::new();
        for row in &rows {
            last = row.text(0)?.into();
            let title = row.json::<Part>(1).ok().as_ref().map(title_of);
            updates.push(Statement::new(
                "UPDATE conversations SET opening = ?2 WHERE id = ?1",
                [row.text(0)?.into(), title.into()],
            ));
        }
        connection.batch(&updates)?;
    }
}
