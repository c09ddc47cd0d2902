//! A request may spell each key in camel case or in snake case.

use pleat_adapter_sdk::json::Json;

pub trait Fields<'a> {
    /// The member called `key`, which is in camel case, under either spelling.
    fn field(self, key: &str) -> Json<'a>;

    /// The spelling under which the member is there, or else `key`.
    fn spelling(self, key: &str) -> String;
}

impl<'a> Fields<'a> for Json<'a> {
    fn field(self, key: &str) -> Json<'a> {
        member(self, key).map_or(Json::ABSENT, |(_, value)| value)
    }

    fn spelling(self, key: &str) -> String {
        member(self, key).map_or_else(|| key.to_owned(), |(name, _)| name.string())
    }
}

fn member<'a>(object: Json<'a>, key: &str) -> Option<(Json<'a>, Json<'a>)> {
    let letters = |name: Json| {
        name.str()
            .bytes()
            .filter(|&byte| byte != b'_')
            .map(|byte| byte.to_ascii_lowercase())
            .eq(key.bytes().map(|byte| byte.to_ascii_lowercase()))
    };
    object.members().filter(|&(name, _)| letters(name)).last()
}

/// The elements of a repeated field. One element may stand without a list around it.
pub fn repeated(value: Json) -> impl Iterator<Item = Json> {
    value.items().chain(value.is_object().then_some(value))
}
