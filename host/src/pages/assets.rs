//! The dashboard's files, which are part of the binary.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The media type and the content of `/_pleat/NAME`.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "" => (HTML, include_str!("dashboard/index.html")),
        "icon.svg" => ("image/svg+xml", include_str!("dashboard/icon.svg")),
        "base.css" => (CSS, include_str!("dashboard/base.css")),
        "conversation.css" => (CSS, include_str!("dashboard/conversation.css")),
        "adapters.js" => (SCRIPT, include_str!("dashboard/adapters.js")),
        "api.js" => (SCRIPT, include_str!("dashboard/api.js")),
        "chart.js" => (SCRIPT, include_str!("dashboard/chart.js")),
        "conversation.js" => (SCRIPT, include_str!("dashboard/conversation.js")),
        "dom.js" => (SCRIPT, include_str!("dashboard/dom.js")),
        "entries.js" => (SCRIPT, include_str!("dashboard/entries.js")),
        "figures.js" => (SCRIPT, include_str!("dashboard/figures.js")),
        "list.js" => (SCRIPT, include_str!("dashboard/list.js")),
        "main.js" => (SCRIPT, include_str!("dashboard/main.js")),
        _ => return None,
    })
}
