//! `/_pleat/api/conversations` and what is below it. docs/dashboard.md describes the answers.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use http_body_util::{BodyExt as _, StreamBody};
use hyper::body::Frame;
use hyper::{Response, StatusCode};
use percent_encoding::percent_decode_str;
use pleat_engine::Target;

use super::json;
use super::parameters::{ApiError, Parameters, bad_query};
use crate::conversations::{
    self, Drafts, Error, Opened, Order, Place, Reader, Search, View, Window,
};
use crate::http::{Body, document, error_response};
use crate::journal::{Journal, Unfinished};
use crate::store::{Arrangement, Selection, SortKey, Store};

const DEFAULT_LIMIT: usize = 100;
const DEFAULT_HITS: usize = 30;
const MOST_ENTRIES: usize = 1000;

/// `path` is what follows `/_pleat/api/conversations`.
pub async fn handle(
    journal: &Arc<Journal>,
    tenant: &str,
    path: &str,
    query: &str,
) -> Response<Body> {
    let [tenant, path, query] = [tenant, path, query].map(str::to_owned);
    let (unfinished, later) = (journal.unfinished(), journal.clone());
    journal
        .read(move |store| answer(later, store, &tenant, &path, &query, unfinished))
        .await
        .unwrap_or_else(|ApiError(status, message)| error_response(status, &message))
}

fn answer(
    journal: Arc<Journal>,
    store: &Store,
    tenant: &str,
    path: &str,
    query: &str,
    unfinished: Vec<Unfinished>,
) -> Result<Response<Body>, ApiError> {
    let open = |id| {
        let name = percent_decode_str(id).decode_utf8_lossy();
        Reader::open(
            store,
            conversations::find(store, tenant, &name)?,
            unfinished,
        )
    };
    Ok(match path.split('/').collect::<Vec<_>>()[..] {
        [""] => {
            let (selection, arrangement) = read_list_query(query)?;
            let listing = store.arranged_conversations(tenant, &selection, &arrangement);
            json(&listing.map_err(Error::from)?)
        }
        ["", id] => json(&open(id)?.overview()),
        ["", id, "messages"] => {
            let (view, window) = read_page_query(query)?;
            let (page, mut drafts) = open(id)?.page(view, &window)?;
            let mut opening = serde_json::to_vec(&page).expect("pages have only string keys");
            opening.pop();
            opening.extend(br#","messages":["#);
            opening.extend(next_entries(&mut drafts, store)?);
            with_the_rest(journal, opening, drafts)
        }
        ["", id, "search"] => {
            let query = Parameters::parse(query, &["q", "order", "offset", "limit"])?;
            let words = query.text("q").ok_or_else(|| bad_query("`q` is missing"))?;
            let orders = [
                ("best", Order::Best),
                ("newest", Order::Newest),
                ("oldest", Order::Oldest),
            ];
            let search = Search {
                words,
                order: query.choice("order", &orders)?,
                offset: query.number("offset")?.unwrap_or(0),
                limit: limit(&query, DEFAULT_HITS)?,
                is_strict: false,
                skips_inherited: false,
            };
            json(&open(id)?.search(&search)?)
        }
        _ => return Err(ApiError(StatusCode::NOT_FOUND, "no such page".into())),
    })
}

/// The JSON of the next batch, with a comma or the end of the page after it.
fn next_entries(drafts: &mut Drafts, store: &Store) -> Result<Vec<u8>, Error> {
    let mut json = serde_json::to_vec(&drafts.load(store)?).expect("pages have only string keys");
    json.remove(0);
    json.pop();
    json.extend(if drafts.is_empty() { "]}" } else { "," }.bytes());
    Ok(json)
}

/// Each further batch is loaded once the client has taken the one before it.
fn with_the_rest(journal: Arc<Journal>, opening: Vec<u8>, drafts: Drafts) -> Response<Body> {
    if drafts.is_empty() {
        return document("application/json", opening);
    }
    let rest = stream::try_unfold((journal, drafts), |(journal, mut drafts)| async {
        if drafts.is_empty() {
            return Ok(None);
        }
        let loading = journal.read(move |store| (next_entries(&mut drafts, store), drafts));
        let (json, drafts) = loading.await;
        io::Result::Ok(Some((json.map_err(io::Error::other)?, (journal, drafts))))
    });
    let chunks = stream::iter([Ok(opening)]).chain(rest);
    let body = StreamBody::new(chunks.map_ok(|json| Frame::data(Bytes::from(json))));
    document("application/json", "").map(|_| body.boxed_unsync())
}

fn limit(query: &Parameters, default: usize) -> Result<usize, ApiError> {
    Ok(query.number("limit")?.unwrap_or(default).min(MOST_ENTRIES))
}

fn read_list_query(query: &str) -> Result<(Selection, Arrangement), ApiError> {
    let keys = ["since", "offset", "limit", "q", "sort", "order", "forks"];
    let query = Parameters::parse(query, &keys)?;
    let selection = Selection {
        since: query.number("since")?.unwrap_or(0),
        offset: query.number("offset")?.unwrap_or(0),
        limit: limit(&query, DEFAULT_LIMIT)? as u64,
    };
    let sort_keys = [
        ("updated", SortKey::Updated),
        ("started", SortKey::Started),
        ("tokens", SortKey::Tokens),
        ("cache", SortKey::CacheHits),
        ("folds", SortKey::Folds),
        ("saving", SortKey::Saving),
    ];
    let arrangement = Arrangement {
        words: query.text("q").unwrap_or_default().into(),
        key: query.choice("sort", &sort_keys)?,
        is_ascending: query.choice("order", &[("descending", false), ("ascending", true)])?,
        nests_forks: query.choice("forks", &[("apart", false), ("nested", true)])?,
    };
    Ok((selection, arrangement))
}

fn read_page_query(query: &str) -> Result<(View, Window), ApiError> {
    let keys = "view block open open_after at near offset before limit most_bytes";
    let query = Parameters::parse(query, &Vec::from_iter(keys.split(' ')))?;
    let block = |key| match query.target(key)? {
        Some(Target::Step(_)) => Err(bad_query(format_args!("`{key}` takes a block's id"))),
        Some(Target::Block(id)) => Ok(Some(id)),
        None => Ok(None),
    };
    let within = block("block")?;
    let views = [
        ("transcript", View::Transcript),
        ("folded", View::Folded(within)),
        ("live", View::Live),
    ];
    let view = query.choice("view", &views)?;
    if within.is_some() && view != View::Folded(within) {
        return Err(bad_query("`block` takes a block's id, with view=folded"));
    }
    let place = match (query.target("at")?, query.text("near")) {
        (Some(_), Some(_)) => return Err(bad_query("give `at` or `near`, not both")),
        (Some(target), None) => Place::At(target),
        (None, Some("end")) => Place::End,
        (None, _) => query.target("near")?.map_or(Place::Start, Place::Near),
    };
    let mut window = Window {
        place,
        offset: query.number("offset")?.unwrap_or(0),
        before: query.number("before")?.unwrap_or(0),
        limit: limit(&query, DEFAULT_LIMIT)?,
        opened: Opened {
            named: Vec::new(),
            after: block("open_after")?,
        },
        most_bytes: query.number("most_bytes")?,
        whole: Vec::new(),
    };
    for target in query.targets("open")? {
        match target {
            Target::Block(id) => window.opened.named.push(id),
            Target::Step(name) => window.whole.push(name),
        }
    }
    Ok((view, window))
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::None | Error::Unknown(_) | Error::Missing(_) => StatusCode::NOT_FOUND,
            Error::Ambiguous { .. } => StatusCode::BAD_REQUEST,
            Error::Store(_) | Error::Search(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}
