//! The size at which a client compacts its history: the bundled table, and what the user has set in
//! the agent.

use std::collections::BTreeMap;

use hyper::HeaderMap;
use pleat_engine::bill::Keeps;
use serde::{Deserialize, Serialize};

use super::models;

/// What the user has set in the agent.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    /// Overrides the window that the client assumes, up to the largest that the client allows.
    pub window: Option<u32>,
    /// The window of a model that the client does not know.
    pub unknown_window: Option<u32>,
    pub percent: Option<f64>,
    /// The client compacts at this many tokens at the latest.
    pub most: Option<u32>,
}

pub struct Clients(BTreeMap<String, Client>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    signs: Signs,
    #[serde(default)]
    pub always_declares_tools: bool,
    #[serde(default)]
    reserve: u32,
    percent: Option<f64>,
    #[serde(default)]
    pub keeps: Keeps,
    widened: Option<Widened>,
    #[serde(default)]
    models: BTreeMap<String, Assumption>,
}

/// A request with these headers has this window, whatever its model.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Widened {
    signs: Signs,
    window: u32,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Assumption {
    window: u32,
    widest: Option<u32>,
}

#[derive(Deserialize)]
struct Signs(BTreeMap<String, String>);

impl Signs {
    fn are_in(&self, headers: &HeaderMap) -> bool {
        self.0.iter().any(|(name, piece)| {
            let mut values = headers.get_all(name).iter();
            values.any(|value| value.to_str().is_ok_and(|value| value.contains(piece)))
        })
    }
}

impl Clients {
    pub fn bundled() -> Self {
        Self(toml::from_str(include_str!("clients.toml")).expect("the bundled table is valid"))
    }

    pub fn find(&self, headers: &HeaderMap) -> Option<&Client> {
        self.0.values().find(|it| it.signs.are_in(headers))
    }

    /// None if the client is unknown. `listed_window` is the model's, in the bundled table.
    pub fn limit(
        &self,
        headers: &HeaderMap,
        model: &str,
        listed_window: Option<u32>,
        chosen: Compaction,
    ) -> Option<u32> {
        let client = self.find(headers)?;
        let assumptions: Vec<_> = models::matching(&client.models, model).collect();
        let fixed = |window| Assumption {
            window,
            widest: None,
        };
        let assumed = match (&client.widened, &assumptions[..]) {
            (Some(widened), _) if widened.signs.are_in(headers) => fixed(widened.window),
            (_, []) => fixed(listed_window?),
            (_, [catch_all]) => chosen.unknown_window.map_or(**catch_all, fixed),
            (_, [.., closest]) => **closest,
        };
        let widest = assumed.widest.unwrap_or(assumed.window);
        let window = chosen.window.unwrap_or(assumed.window).min(widest);
        let percent = chosen.percent.or(client.percent).unwrap_or(100.0);
        let limit = f64::from(window.saturating_sub(client.reserve)) * percent / 100.0;
        Some((limit as u32).min(chosen.most.unwrap_or(u32::MAX))).filter(|&limit| limit > 0)
    }
}
