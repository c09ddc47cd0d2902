//! `/_pleat/api/conversations` and what is below it. docs/dashboard.md describes the answers.

use std::collections::HashMap;
use std::fmt::Display;

use hyper::{Response, StatusCode};
use pleat_engine::Target;

use super::json;
use crate::conversations::{self, Error, Reader, View, Window};
use crate::http::{Body, error_response};
use crate::journal::{Journal, Unfinished};
use crate::store::{Selection, Store};

const DEFAULT_LIMIT: usize = 100;
const MOST_ENTRIES: usize = 1000;
const MOST_HITS: usize = 30;

struct Parameters(HashMap<String, String>);

struct ApiError(StatusCode, String);

/// `path` is what follows `/_pleat/api/conversations`.
pub async fn handle(journal: &Journal, tenant: &str, path: &str, query: &str) -> Response<Body> {
    let [tenant, path, query] = [tenant, path, query].map(str::to_owned);
    let unfinished = journal.unfinished();
    journal
        .read(move |store| answer(store, &tenant, &path, &query, unfinished))
        .await
        .unwrap_or_else(|ApiError(status, message)| error_response(status, &message))
}

fn answer(
    store: &Store,
    tenant: &str,
    path: &str,
    query: &str,
    unfinished: Vec<Unfinished>,
) -> Result<Response<Body>, ApiError> {
    let open = |id| Reader::open(store, conversations::find(store, tenant, id)?, unfinished);
    Ok(match path.split('/').collect::<Vec<_>>()[..] {
        [""] => {
            let query = Parameters::parse(query, &["since", "offset", "limit"])?;
            let selection = Selection {
                since: query.number("since")?.unwrap_or(0),
                offset: query.number("offset")?.unwrap_or(0),
                limit: query.limit()? as u64,
            };
            let listing = store.conversations(tenant, &selection);
            json(&listing.map_err(Error::from)?)
        }
        ["", id] => json(&open(id)?.overview()),
        ["", id, "messages"] => {
            let keys = ["view", "block", "at", "offset", "limit", "most_bytes"];
            let query = Parameters::parse(query, &keys)?;
            let window = Window {
                at: query.target("at")?,
                offset: query.number("offset")?.unwrap_or(0),
                limit: query.limit()?,
                most_bytes: query.number("most_bytes")?,
            };
            let view = query.view()?;
            json(&open(id)?.page(view, window)?)
        }
        ["", id, "search"] => {
            let query = Parameters::parse(query, &["q"])?;
            let words = query.text("q").ok_or_else(|| bad_query("`q` is missing"))?;
            let hits = open(id)?
                .search(words, MOST_HITS)
                .map_err(|error| ApiError(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
            json(&serde_json::json!({"hits": hits}))
        }
        _ => return Err(ApiError(StatusCode::NOT_FOUND, "no such page".into())),
    })
}

impl Parameters {
    fn parse(query: &str, keys: &[&str]) -> Result<Self, ApiError> {
        let pairs: HashMap<_, _> = form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect();
        match pairs.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => Err(bad_query(format_args!(
                "{key:?} is none of `{}`",
                keys.join("`, `")
            ))),
            None => Ok(Self(pairs)),
        }
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>, ApiError> {
        let number = self.text(key).map(str::parse).transpose();
        number.map_err(|_| bad_query(format_args!("`{key}` takes a whole number")))
    }

    fn target(&self, key: &str) -> Result<Option<Target>, ApiError> {
        let refusal = || bad_query(format_args!("`{key}` takes a name like m00012 or b3"));
        let target = |name| Target::parse(name).ok_or_else(refusal);
        self.text(key).map(target).transpose()
    }

    fn limit(&self) -> Result<usize, ApiError> {
        let asked = self.number("limit")?;
        Ok(asked.unwrap_or(DEFAULT_LIMIT).min(MOST_ENTRIES))
    }

    fn view(&self) -> Result<View, ApiError> {
        match (self.text("view"), self.target("block")?) {
            (None | Some("transcript"), None) => Ok(View::Transcript),
            (Some("live"), None) => Ok(View::Live),
            (Some("folded"), None) => Ok(View::Folded(None)),
            (Some("folded"), Some(Target::Block(block))) => Ok(View::Folded(Some(block))),
            (_, None) => Err(bad_query("`view` is `transcript`, `folded` or `live`")),
            (_, Some(_)) => Err(bad_query("`block` takes a block's id, with view=folded")),
        }
    }
}

fn bad_query(why: impl Display) -> ApiError {
    let message = format!("cannot use the query: {why}");
    ApiError(StatusCode::BAD_REQUEST, message)
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Unknown(_) | Error::Missing(_) => StatusCode::NOT_FOUND,
            Error::Ambiguous { .. } => StatusCode::BAD_REQUEST,
            Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}
