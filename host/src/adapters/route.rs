//! Routes: the ends of paths, in which `{name}` captures a segment, or the part of one before a fixed ending.

use anyhow::ensure;
use percent_encoding::percent_decode_str;

use super::permissions::holds_credential;

/// What a route makes of one of a path's segments.
#[derive(Clone, Copy)]
struct Segment<'a> {
    /// `{name}`, or empty.
    capture: &'a str,
    ending: &'a str,
    /// The route begins here, so anything may come before `ending`.
    is_first: bool,
}

impl Segment<'_> {
    fn fits(self, segment: &str) -> bool {
        segment
            .strip_suffix(self.ending)
            .is_some_and(|start| self.is_first || start.is_empty() == self.capture.is_empty())
    }

    fn is_fixed(self) -> bool {
        self.capture.is_empty() && !self.is_first
    }

    fn overlaps(self, other: Self) -> bool {
        match (self.is_fixed(), other.is_fixed()) {
            (true, _) => other.fits(self.ending),
            (_, true) => self.fits(other.ending),
            _ => self.ending.ends_with(other.ending) || other.ending.ends_with(self.ending),
        }
    }
}

/// From the last to the first.
fn segments(route: &str) -> impl Iterator<Item = Segment<'_>> {
    let mut texts = route.rsplit('/').peekable();
    std::iter::from_fn(move || {
        let text = texts.next()?;
        let close = text.starts_with('{').then(|| text.find('}')).flatten();
        let (capture, ending) = text.split_at(close.map_or(0, |at| at + 1));
        Some(Segment {
            capture,
            ending,
            is_first: texts.peek().is_none(),
        })
    })
}

pub fn matches(route: &str, path: &str) -> bool {
    let mut path = path.rsplit('/');
    segments(route).all(|segment| path.next().is_some_and(|text| segment.fits(text)))
}

/// Of two routes that match a path, the one with more fixed characters wins.
pub fn weight(route: &str) -> usize {
    route.len() - segments(route).map(|it| it.capture.len()).sum::<usize>()
}

/// Whether `route` would win some of the paths that `other` matches.
pub fn takes_from(route: &str, other: &str) -> bool {
    let mut pairs = segments(route).zip(segments(other));
    weight(route) >= weight(other) && pairs.all(|(one, other)| one.overlaps(other))
}

/// The whole segments of `path` that `route`, which matches it, speaks of.
pub fn matched<'a>(route: &str, path: &'a str) -> &'a str {
    let count = segments(route).count() - usize::from(route.starts_with('/'));
    let start = path.rmatch_indices('/').nth(count.saturating_sub(1));
    start.map_or("/", |(at, _)| &path[at..])
}

/// Each `{name}` of `route` with what it stands for in `path`, decoded.
pub fn captures(route: &str, path: &str) -> Vec<(String, String)> {
    let pairs = segments(route).zip(path.rsplit('/'));
    let captured = pairs.filter_map(|(segment, text)| {
        let value = (text.strip_suffix(segment.ending)).filter(|_| !segment.capture.is_empty())?;
        let value = percent_decode_str(value).decode_utf8_lossy();
        Some((segment.capture.to_owned(), value.into_owned()))
    });
    let mut captured: Vec<_> = captured.collect();
    captured.reverse();
    captured
}

/// Whether a key of `head.query` names a captured segment.
pub fn is_capture(key: &str) -> bool {
    key.starts_with('{')
}

/// A path can hold a key, so what a route captures must lie between words that pin it down.
pub fn check(route: &str) -> anyhow::Result<()> {
    let segments: Vec<_> = segments(route).collect();
    let is_word = |text: &str| text.bytes().any(|byte| byte.is_ascii_alphanumeric());
    ensure!(
        is_word(route) && !route.contains("://"),
        "the route `{route}` is not the end of a path, such as /v1/chat"
    );
    for (place, segment) in segments.iter().enumerate() {
        let name = segment.capture.trim_matches(['{', '}']);
        ensure!(
            !segment.ending.contains(['{', '}', '?', '#'])
                && (segment.capture.is_empty() || is_word(name)),
            "the route `{route}` is not the end of a path with `{{name}}` only at the start of segments"
        );
        if segment.capture.is_empty() {
            continue;
        }
        ensure!(
            segments[place + 1..]
                .iter()
                .any(|before| before.is_fixed() && is_word(before.ending))
                && is_word(segments[0].ending),
            "the route `{route}` needs a fixed segment before `{{{name}}}`, and a fixed ending"
        );
        ensure!(
            !holds_credential(name),
            "the route `{route}` captures `{{{name}}}`, which can hold a credential"
        );
    }
    Ok(())
}
