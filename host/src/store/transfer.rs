//! Copying a SQLite journal into PostgreSQL, row by row and in one transaction.

use anyhow::{Context as _, bail, ensure};
use serde_json::{Map, Value as Json};

use super::progress::Progress;
use super::sql::{Connection, Value};
use super::{FORMAT_VERSION, Location, Store, postgres, sqlite};

const BATCH_BYTES: usize = 2 << 20;

struct Table {
    name: &'static str,
    /// Reads its rows. Of two columns with one name, the later counts.
    query: String,
    /// Conversations that have nothing to do with each other can have the same row here.
    may_overlap: bool,
}

/// Litter stays behind, and so does the search index, which fills again by itself.
fn tables() -> [Table; 5] {
    let table = |name, columns: &str, condition: &str, may_overlap| Table {
        name,
        query: format!("SELECT *{columns} FROM {name} WHERE {condition}"),
        may_overlap,
    };
    let whole = |column: &str, owner: &str| {
        format!(
            ", coalesce((SELECT group_concat(content, '' ORDER BY number) FROM pieces WHERE owner = {owner}), {column}) AS {column}"
        )
    };
    let node = format!("{}, {FORMAT_VERSION} AS format", whole("events", "id"));
    let is_live = "EXISTS (SELECT 1 FROM nodes n JOIN conversations c ON c.id = n.conversation WHERE n.id = node)";
    let is_used = format!("EXISTS (SELECT 1 FROM uses WHERE part = digest AND {is_live})");
    let is_use = format!("{is_live} AND EXISTS (SELECT 1 FROM parts WHERE digest = part)");
    [
        table("conversations", "", "true", false),
        table(
            "nodes",
            &node,
            "conversation IN (SELECT id FROM conversations)",
            false,
        ),
        table("parts", &whole("content", "digest"), &is_used, true),
        table("uses", "", &is_use, false),
        table("anchors", "", is_live, true),
    ]
}

impl Store {
    /// Adds all conversations to the server at `target`, or none, and returns their number. This store
    /// stays as it is.
    pub fn copy_to(&self, target: &Location) -> anyhow::Result<usize> {
        let (Some(files), Location::Server(server)) = (&self.files, target) else {
            bail!("only a journal in SQLite can be moved, and only to PostgreSQL");
        };
        // What a deletion has left there could bear the same names.
        Store::open(target)?.sweep(0)?;
        let progress = Progress::of("moving the journal");
        let (mut from, mut to) = (sqlite::connect(&files.journal)?, postgres::connect(server)?);
        // All tables are read as they are at one moment.
        Connection::execute(&mut from, "BEGIN")?;
        to.lift_time_limits()?;
        to.begin()?;
        let mut counts = Vec::new();
        for table in tables() {
            let copied = copy(&table, &from, &mut to, &progress);
            counts.push(copied.context("nothing was moved")?);
        }
        progress.set("committing".into());
        to.execute("COMMIT")?;
        Ok(counts[0])
    }
}

fn copy(
    table: &Table,
    from: &rusqlite::Connection,
    to: &mut dyn Connection,
    progress: &Progress,
) -> anyhow::Result<usize> {
    let name = table.name;
    let insert = format!(
        "WITH added AS (
             INSERT INTO {name} SELECT * FROM json_populate_recordset(NULL::{name}, ?1) ON CONFLICT DO NOTHING RETURNING 1
         ) SELECT count(*) FROM added"
    );
    let mut query = from.prepare(&table.query)?;
    let columns: Vec<String> = query.column_names().map(Into::into).collect();
    let mut rows = query.query_map([], sqlite::read_row)?.peekable();
    let mut copied = 0;
    while rows.peek().is_some() {
        progress.set(format!("copied {copied} rows of {name}"));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next_if(|_| bytes < BATCH_BYTES) {
            let values = row?.0.into_iter().map(|value| match value {
                Value::Null => Json::Null,
                Value::Integer(number) => number.into(),
                Value::Real(number) => number.into(),
                Value::Text(text) => {
                    bytes += text.len();
                    postgres::escaped(&text).into()
                }
            });
            batch.push(Map::from_iter(columns.iter().cloned().zip(values)));
        }
        let added = to.query(&insert, &[Value::json(&batch)])?[0].integer(0)?;
        ensure!(
            table.may_overlap || added as usize == batch.len(),
            "the database already holds some of these conversations; delete them on one side first"
        );
        copied += batch.len();
    }
    Ok(copied)
}
