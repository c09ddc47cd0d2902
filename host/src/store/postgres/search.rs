//! Full-text search. Terms become lexemes directly, so PostgreSQL's own parser never splits them anew.

use pleat_engine::search::{LONGEST_PHRASE, Query};

use crate::store::Result;
use crate::store::sql::{Connection, Passage, Statement, Value};

/// A `tsvector` keeps only this many places of one word, and a phrase needs them all.
const ROW_TERMS: usize = 255;

const INDEX: &str = "
    WITH document AS (
        INSERT INTO documents (digest, passage, passages) SELECT digest, ?2, ?3 FROM parts WHERE digest = ?1
        ON CONFLICT DO NOTHING RETURNING id
    ) INSERT INTO terms (document, length, passage)
    SELECT id, ?4, (SELECT string_agg(stem(term) || ':' || place, ' ')
                    FROM unnest(string_to_array(value, ' ')) WITH ORDINALITY AS t (term, place))::tsvector
    FROM document, json_each(?5)";

/// Ranks by BM25, with the statistics of the documents that are searched.
const SEARCH: &str = "
    WITH phrases AS MATERIALIZED (
        SELECT number, ((SELECT string_agg(stem(term), ' <-> ' ORDER BY place)
                         FROM unnest(string_to_array(phrase ->> 0, ' ')) WITH ORDINALITY AS t (term, place))
                        || (phrase ->> 1))::tsquery AS query
        FROM json_array_elements(?1) WITH ORDINALITY AS p (phrase, number)
    ), hits AS (
        SELECT number, document, max(length)::float8 AS length, 10 * sum(ts_rank_cd(passage, query))::float8 AS times
        FROM terms JOIN phrases ON passage @@ query
        WHERE document = ANY (ARRAY (SELECT value::bigint FROM json_each(?2)))
        GROUP BY number, document
    ), scores AS (
        SELECT document, ln(1 + ?3::float8 / count(*) OVER (PARTITION BY number))
                         * times / (times + 0.3 + 0.9 * length / avg(length) OVER ()) AS score
        FROM hits
    )
    SELECT document FROM scores GROUP BY document HAVING count(*) >= ?4
    ORDER BY sum(score) DESC, document DESC LIMIT ?5";

pub fn index(connection: &mut dyn Connection, passages: &[Passage]) -> Result<()> {
    let statement = |passage: &Passage| {
        let terms: Vec<&str> = passage.terms.split_ascii_whitespace().collect();
        // Rows overlap, so that each phrase lies whole in one of them.
        let rows: Vec<String> = (0..terms.len())
            .step_by(ROW_TERMS - LONGEST_PHRASE)
            .map(|start| terms[start..terms.len().min(start + ROW_TERMS)].join(" "))
            .collect();
        let parameters = [
            passage.part.into(),
            passage.number.into(),
            passage.count.into(),
            (terms.len() as u64).into(),
            Value::json(&rows),
        ];
        Statement::new(INDEX, parameters)
    };
    let statements: Vec<_> = passages.iter().map(statement).collect();
    connection.write(&statements).map(drop)
}

pub fn search(
    connection: &mut dyn Connection,
    among: &[i64],
    query: &Query,
    limit: usize,
) -> Result<Vec<i64>> {
    let phrases = query.phrases.iter().map(|phrase| {
        let ending = if phrase.is_prefix { ":*" } else { "" };
        (phrase.terms.join(" "), ending)
    });
    let needed = if query.needs_all {
        query.phrases.len()
    } else {
        1
    };
    let parameters = [
        Value::json(&phrases.collect::<Vec<_>>()),
        Value::json(among),
        (among.len() as u64).into(),
        (needed as u64).into(),
        (limit as u64).into(),
    ];
    let rows = connection.query(SEARCH, &parameters)?;
    rows.iter().map(|row| row.integer(0)).collect()
}
