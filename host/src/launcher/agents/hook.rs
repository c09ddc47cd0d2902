//! For agents with many providers. Instead of working out each provider's URL, a hook inside the agent
//! puts the proxy in front of whatever URL a model request has, so a key cannot go to the wrong host.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::launcher::route::{Route, Site};
use crate::upstream::aws::RUN_KEYS_FILE;

/// A route with the variables that the hooks read.
pub fn route(site: &Site) -> Route {
    let mut route = Route::new(site, &site.environment);
    route.set("PLEAT_RUN_URL", site.entrance.url());
    route.set("PLEAT_RUN_ROUTES", pattern(&site.entrance.routes));
    if let Ok(file) = std::path::absolute(site.folder.join(RUN_KEYS_FILE)) {
        route.set("PLEAT_RUN_AWS_KEYS", file);
    }
    route
}

/// A regular expression, for JavaScript and Python alike, that finds the paths of these routes.
fn pattern(routes: &[String]) -> String {
    let escape = |letter: char| match letter {
        _ if r"\.+*?()[]{}|^$".contains(letter) => format!(r"\{letter}"),
        _ => letter.into(),
    };
    let piece = |piece: &str| {
        let (capture, fixed) = piece
            .split_once('}')
            .map_or(("", piece), |(_, rest)| ("[^/]+", rest));
        capture.to_owned() + &String::from_iter(fixed.chars().map(escape))
    };
    let patterns = (routes.iter()).map(|route| String::from_iter(route.split('{').map(piece)));
    // The first choice matches nothing, which is right if there is no other.
    let choices = Vec::from_iter(["(?!)".to_owned()].into_iter().chain(patterns));
    format!("(?:{})$", choices.join("|"))
}

pub fn javascript(site: &Site) -> anyhow::Result<PathBuf> {
    site.write("pleat.mjs", include_str!("hooks/fetch.mjs"))
}

pub fn python(site: &Site) -> anyhow::Result<PathBuf> {
    site.write("sitecustomize.py", include_str!("hooks/sitecustomize.py"))
}

pub fn file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b':');
    let path = path
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/");
    let path = percent_encode(path.trim_start_matches('/').as_bytes(), ESCAPED);
    format!("file:///{path}")
}
