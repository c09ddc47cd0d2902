//! The dashboard's files, which are part of the binary.

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("dashboard/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files!(
    "index.html" "icon.svg" "base.css" "conversation.css" "list.css"
    "adapters.js" "address.js" "api.js" "blocks.js" "chart.js" "conversation.js" "entries.js"
    "figures.js" "hits.js" "list.js" "live.js" "main.js" "place.js" "shared.js" "text.js"
    "transcript.js" "widgets.js"
    "vendor/preact.js" "vendor/hooks.js" "vendor/LICENSE"
);

/// The media type and the content of `/_pleat/NAME`.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let name = if name.is_empty() { "index.html" } else { name };
    let (_, content) = FILES.iter().find(|(file, _)| *file == name)?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    Some((media_type, content))
}
