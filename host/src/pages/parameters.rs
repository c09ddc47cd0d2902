//! The query of a request to the API.

use std::collections::HashMap;
use std::fmt::Display;

use hyper::StatusCode;
use pleat_engine::Target;

pub struct ApiError(pub StatusCode, pub String);

pub struct Parameters(HashMap<String, String>);

impl Parameters {
    pub fn parse(query: &str, keys: &[&str]) -> Result<Self, ApiError> {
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

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>, ApiError> {
        let number = self.text(key).map(str::parse).transpose();
        number.map_err(|_| bad_query(format_args!("`{key}` takes a whole number")))
    }

    pub fn target(&self, key: &str) -> Result<Option<Target>, ApiError> {
        self.text(key).map(|name| target(key, name)).transpose()
    }

    /// With commas between them.
    pub fn targets(&self, key: &str) -> Result<Vec<Target>, ApiError> {
        let names = self.text(key).unwrap_or_default().split_terminator(',');
        names.map(|name| target(key, name)).collect()
    }

    /// The first of `choices` is the default.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, ApiError> {
        let asked = self.text(key).unwrap_or(choices[0].0);
        let chosen = choices.iter().find(|(name, _)| *name == asked);
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            bad_query(format_args!("`{key}` is one of `{}`", names.join("`, `")))
        })
    }
}

fn target(key: &str, name: &str) -> Result<Target, ApiError> {
    Target::parse(name)
        .ok_or_else(|| bad_query(format_args!("`{key}` takes a name like m00012 or b3")))
}

pub fn bad_query(why: impl Display) -> ApiError {
    let message = format!("cannot use the query: {why}");
    ApiError(StatusCode::BAD_REQUEST, message)
}
