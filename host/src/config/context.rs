//! The settings that steer folding. They merge field by field: the bundled table, then `[context]`,
//! then the upstream's table, then the model's.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::{Arc, Mutex};

use hyper::HeaderMap;
use lru::LruCache;
use pleat_engine::{Digest, Folding, Policy, ShowMarkers};
use serde::Deserialize;

use super::clients::Clients;
use super::{Terms, models, traits, values};
use crate::http::{BaseUrl, UpstreamUrl};
use crate::sync::lock;

/// Low enough for the first file of `pleat doctor --live` to bring a nudge.
const TRIAL_FOLD_TOKENS: u32 = 400;
const MOST_LOOKED_UP: NonZeroUsize = NonZeroUsize::new(64).unwrap();

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ContextSettings {
    #[serde(deserialize_with = "values::deserialize_window")]
    window: Option<NonZeroU32>,
    #[serde(deserialize_with = "values::deserialize_window")]
    client_limit: Option<NonZeroU32>,
    folding: Option<Folding>,
    #[serde(deserialize_with = "values::deserialize_tokens")]
    min_fold_tokens: Option<NonZeroU32>,
    #[serde(deserialize_with = "values::deserialize_tokens")]
    recent_tokens: Option<u32>,
    #[serde(deserialize_with = "values::deserialize_percent")]
    urgent_percent: Option<u32>,
    #[serde(deserialize_with = "values::deserialize_percent")]
    safety_percent: Option<u32>,
    protected_tools: Option<Vec<String>>,
    recap: Option<RecapForm>,
    text_protocol: Option<bool>,
    traits: Option<Vec<String>>,
    prompt: Option<Words>,
    nudge: Option<Words>,
    dollars_per_million_input: Option<Price>,
    cache_read_price: Option<Price>,
    cache_write_price: Option<Price>,
    output_price: Option<Price>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RecapForm {
    Call,
    Text,
}

/// Defines a setting that is checked as it is read, so that the error has its line.
macro_rules! checked {
    ($name:ident($inner:ty as $label:literal), $is_valid:expr, $expected:literal) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(try_from = $label)]
        struct $name($inner);

        impl From<$name> for $inner {
            fn from(checked: $name) -> Self {
                checked.0
            }
        }

        impl TryFrom<$inner> for $name {
            type Error = &'static str;

            fn try_from(value: $inner) -> Result<Self, Self::Error> {
                let is_valid: fn(&$inner) -> bool = $is_valid;
                if is_valid(&value) {
                    Ok(Self(value))
                } else {
                    Err($expected)
                }
            }
        }
    };
}

checked!(Price(f64 as "f64"), |price| price.is_finite() && *price >= 0.0, "expected a price of 0 or more");
checked!(Words(String as "String"), |text| !text.trim().is_empty(), "expected some text; leave the key out for pleat's own");

impl ContextSettings {
    fn apply(&self, policy: &mut Policy) {
        fn set<T>(field: &mut T, value: Option<impl Into<T>>) {
            if let Some(value) = value {
                *field = value.into();
            }
        }
        let this = self.clone();
        let tokens = |setting: Option<NonZeroU32>| setting.map(NonZeroU32::get);
        let text_recaps = this.recap.map(|form| form == RecapForm::Text);
        let dollars = this.dollars_per_million_input.map(f64::from);
        set(&mut policy.window, tokens(this.window));
        set(&mut policy.client_limit, tokens(this.client_limit));
        set(&mut policy.min_fold_tokens, tokens(this.min_fold_tokens));
        set(&mut policy.recent_tokens, this.recent_tokens);
        set(&mut policy.urgent_percent, this.urgent_percent);
        set(&mut policy.safety_percent, this.safety_percent);
        set(&mut policy.folding, this.folding);
        set(&mut policy.protected_tools, this.protected_tools);
        set(&mut policy.text_recaps, text_recaps);
        set(&mut policy.text_protocol, this.text_protocol);
        set(&mut policy.prompt, this.prompt.map(String::from));
        set(&mut policy.nudge, this.nudge.map(String::from));
        set(&mut policy.dollars_per_million, dollars);
        set(&mut policy.prices.cache_read, this.cache_read_price);
        set(&mut policy.prices.cache_write, this.cache_write_price);
        set(&mut policy.prices.output, this.output_price);
    }
}

/// What the bundled table says of one model.
struct ModelFacts {
    policy: Policy,
    traits: Vec<String>,
}

pub struct Policies {
    bundled: models::Bundled,
    /// By the digest of the model's name. Going through the table would take a twentieth of a turn.
    looked_up: Mutex<LruCache<Digest, Arc<ModelFacts>>>,
    clients: Clients,
    global: ContextSettings,
    upstreams: BTreeMap<BaseUrl, ContextSettings>,
    models: BTreeMap<String, ContextSettings>,
    /// From a flag or the environment, so it overrides the whole file.
    window: Option<NonZeroU32>,
    pub markers: Option<ShowMarkers>,
}

impl Policies {
    pub(super) fn new(
        global: ContextSettings,
        upstreams: BTreeMap<BaseUrl, ContextSettings>,
        models: BTreeMap<String, ContextSettings>,
        window: Option<NonZeroU32>,
        markers: Option<ShowMarkers>,
    ) -> Self {
        Self {
            bundled: models::bundled(),
            looked_up: Mutex::new(LruCache::new(MOST_LOOKED_UP)),
            clients: Clients::bundled(),
            global,
            upstreams,
            models,
            window,
            markers,
        }
    }

    /// The user's tables that apply. Each overrides those before it.
    fn layers(&self, target: &UpstreamUrl, model: &str) -> impl Iterator<Item = &ContextSettings> {
        // A base URL sorts before the longer ones that begin with it.
        let upstreams = (self.upstreams.iter())
            .filter_map(|(base, table)| base.contains(target).then_some(table));
        std::iter::once(&self.global)
            .chain(upstreams)
            .chain(models::matching(&self.models, model))
    }

    fn bundled_facts(&self, model: &str) -> Arc<ModelFacts> {
        let look_up = || {
            let mut policy = Policy::default();
            models::facts(&self.bundled.models, model).for_each(|table| table.apply(&mut policy));
            let traits = traits::of(&self.bundled.trait_rules, model);
            Arc::new(ModelFacts { policy, traits })
        };
        let key = Digest::of(&[model.as_bytes()]);
        lock(&self.looked_up).get_or_insert(key, look_up).clone()
    }

    pub fn traits(&self, target: &UpstreamUrl, model: &str) -> Vec<String> {
        let chosen = (self.layers(target, model)).filter_map(|table| table.traits.clone());
        (chosen.last()).unwrap_or_else(|| self.bundled_facts(model).traits.clone())
    }

    /// Whether this client's requests without tools are not turns.
    pub fn always_declares_tools(&self, headers: &HeaderMap) -> bool {
        (self.clients.find(headers)).is_some_and(|client| client.always_declares_tools)
    }

    pub fn for_request(
        &self,
        target: &UpstreamUrl,
        model: &str,
        headers: &HeaderMap,
        terms: Terms,
    ) -> Policy {
        let mut policy = self.bundled_facts(model).policy.clone();
        let listed = || (self.clients).limit(headers, model, policy.window, terms.compaction);
        policy.client_limit = terms.stated_limit.map(NonZeroU32::get).or_else(listed);
        let client = self.clients.find(headers);
        policy.client_keeps = client.map(|client| client.keeps).unwrap_or_default();

        self.layers(target, model)
            .for_each(|settings| settings.apply(&mut policy));
        policy.window = self.window.map(NonZeroU32::get).or(policy.window);
        policy.markers = terms.markers(self.markers);
        if terms.is_trial {
            policy.folding = Folding::Balanced;
            (policy.min_fold_tokens, policy.recent_tokens) = (Some(TRIAL_FOLD_TOKENS), Some(0));
            // An agent without tools gets the list to fold in a message.
            policy.keeps_long_messages = false;
        }
        policy
    }
}
