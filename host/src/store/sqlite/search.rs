//! Full-text search, in FTS5 tables that hold no text of their own.
//!
//! FTS5 forgets a deleted document's terms only when its table is rewritten. So the index is cut into
//! shards of one size, and both a deletion and a search touch only those that hold their documents.

use std::collections::BTreeMap;

use pleat_engine::Digest;
use pleat_engine::search::Query;

use crate::store::Result;
use crate::store::sql::{Connection, Passage, Value};

/// A document takes one number for each so many bytes, so a shard covers 16 MiB of terms.
const BYTES_PER_NUMBER: usize = 256;
const NUMBERS_PER_SHARD: i64 = 1 << 16;

fn shard_of(document: i64) -> i64 {
    document / NUMBERS_PER_SHARD
}

pub fn index(connection: &mut dyn Connection, passages: &[Passage]) -> Result<()> {
    connection.begin()?;
    // Any statement that could be undone by itself would make FTS5 write out a segment, so those go first.
    let mut added = BTreeMap::<i64, Vec<_>>::new();
    for passage in passages {
        let sql = "INSERT INTO documents (id, digest, passage, passages)
                   SELECT (SELECT coalesce(max(id), 0) FROM documents) + ?4, digest, ?2, ?3 FROM parts WHERE digest = ?1
                   ON CONFLICT DO NOTHING RETURNING id";
        let row = [
            passage.part.into(),
            passage.number.into(),
            passage.count.into(),
            (1 + (passage.terms.len() / BYTES_PER_NUMBER) as u64).into(),
        ];
        if let Some(row) = connection.query(sql, &row)?.pop() {
            let document = row.integer(0)?;
            let row = [Value::Integer(document), passage.terms.as_str().into()];
            added.entry(shard_of(document)).or_default().push(row);
        }
    }
    for (shard, rows) in added {
        connection.execute(&format!(
            "CREATE VIRTUAL TABLE IF NOT EXISTS terms_{shard}
             USING fts5(text, content='', contentless_delete=1, tokenize='porter unicode61')"
        ))?;
        let sql = format!("INSERT INTO terms_{shard} (rowid, text) VALUES (?1, ?2)");
        for row in rows {
            connection.query(&sql, &row)?;
        }
    }
    connection.query("COMMIT", &[]).map(drop)
}

pub fn unindex(connection: &mut dyn Connection, parts: &[Digest]) -> Result<()> {
    let sql =
        "DELETE FROM documents WHERE digest IN (SELECT value FROM json_each(?1)) RETURNING id";
    let rows = connection.query(sql, &[Value::json(parts)])?;
    let documents = rows.iter().map(|row| row.integer(0));
    for (shard, documents) in by_shard(&documents.collect::<Result<Vec<_>>>()?) {
        let sql =
            format!("DELETE FROM terms_{shard} WHERE rowid IN (SELECT value FROM json_each(?1))");
        connection.query(&sql, &[Value::json(&documents)])?;
        let sql = "INSERT INTO unscrubbed (shard) VALUES (?1) ON CONFLICT DO NOTHING";
        connection.query(sql, &[Value::Integer(shard)])?;
    }
    Ok(())
}

pub fn next_unscrubbed(connection: &mut dyn Connection) -> Result<Option<i64>> {
    let rows = connection.query("SELECT shard FROM unscrubbed LIMIT 1", &[])?;
    rows.first().map(|row| row.integer(0)).transpose()
}

/// Clears some deleted terms out of the index. False once there are none.
pub fn scrub_index(connection: &mut dyn Connection) -> Result<bool> {
    let Some(shard) = next_unscrubbed(connection)? else {
        return Ok(false);
    };
    let sql = "SELECT 1 FROM documents WHERE id >= ?1 AND id < ?2 LIMIT 1";
    let range = [shard, shard + 1].map(|shard| Value::Integer(shard * NUMBERS_PER_SHARD));
    if connection.query(sql, &range)?.is_empty() {
        connection.execute(&format!("DROP TABLE IF EXISTS terms_{shard}"))?;
    } else {
        let changes =
            |it: &mut dyn Connection| it.query("SELECT total_changes()", &[])?[0].integer(0);
        let before = changes(connection)?;
        // Writes at most this many pages of a merge of all segments.
        let merge =
            format!("INSERT INTO terms_{shard} (terms_{shard}, rank) VALUES ('merge', -64)");
        connection.execute(&merge)?;
        if changes(connection)? - before > 1 {
            return Ok(true);
        }
    }
    let sql = "DELETE FROM unscrubbed WHERE shard = ?1";
    connection.query(sql, &[Value::Integer(shard)])?;
    Ok(true)
}

pub fn search(
    connection: &mut dyn Connection,
    among: &[i64],
    query: &Query,
    limit: usize,
) -> Result<Vec<i64>> {
    let phrases = query.phrases.iter().map(|phrase| {
        let ending = if phrase.is_prefix { "*" } else { "" };
        format!("\"{}\"{ending}", phrase.terms.join(" "))
    });
    let operator = if query.needs_all { " AND " } else { " OR " };
    let expression = phrases.collect::<Vec<_>>().join(operator);
    let mut hits = Vec::new();
    for (shard, among) in by_shard(among) {
        // The `+` keeps SQLite from running the match once for each listed row.
        let sql = format!(
            "SELECT bm25(terms_{shard}) AS score, rowid FROM terms_{shard}
             WHERE terms_{shard} MATCH ?1 AND +rowid IN (SELECT value FROM json_each(?2))
             ORDER BY score, rowid DESC LIMIT ?3"
        );
        let parameters = [
            expression.as_str().into(),
            Value::json(&among),
            (limit as u64).into(),
        ];
        for row in connection.query(&sql, &parameters)? {
            hits.push((row.real(0)?, row.integer(1)?));
        }
    }
    hits.sort_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(&one.1)));
    Ok(hits.iter().take(limit).map(|hit| hit.1).collect())
}

fn by_shard(documents: &[i64]) -> BTreeMap<i64, Vec<i64>> {
    let mut shards = BTreeMap::<i64, Vec<i64>>::new();
    for &document in documents {
        shards.entry(shard_of(document)).or_default().push(document);
    }
    shards
}
