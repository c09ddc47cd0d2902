//! Reads and writes single server-sent events whose data is JSON.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::{Document, Json, Splice};

/// Every client that reads events by the standard ignores this.
pub const COMMENT: &str = ": keep-alive\n\n";

/// Where the value of each `data` line stands.
fn data_lines(frame: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    memchr::memchr2_iter(b'\n', b'\r', frame.as_bytes()).filter_map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        let value = frame[start..end]
            .trim_start_matches('\u{feff}')
            .strip_prefix("data:")?;
        Some(end - value.strip_prefix(' ').unwrap_or(value).len()..end)
    })
}

/// The frame's data, or none if it holds only comments and the like.
pub fn data(frame: &str) -> Option<Cow<'_, str>> {
    let mut lines = data_lines(frame);
    let mut data = Cow::Borrowed(&frame[lines.next()?]);
    for line in lines {
        data.to_mut().extend(["\n", &frame[line]]);
    }
    (!data.trim_ascii_start().is_empty()).then_some(data)
}

/// A new frame. It has no `event` line if `name` is empty.
pub fn frame(name: &str, json: &str) -> String {
    let json = on_one_line(json);
    if name.is_empty() {
        format!("data: {json}\n\n")
    } else {
        format!("event: {}\ndata: {json}\n\n", on_one_line(name))
    }
}

/// The frame with other data, and all else as it was.
pub fn with_data(frame: &str, json: &str) -> String {
    let span = data_lines(frame).reduce(|first, last| first.start..last.end);
    span.map_or_else(
        || frame.to_owned(),
        |span| [&frame[..span.start], &on_one_line(json), &frame[span.end..]].concat(),
    )
}

/// The frame with `splice` applied to its data.
pub fn spliced<'f>(frame: &'f str, splice: &Splice) -> Cow<'f, str> {
    if splice.is_empty() {
        frame.into()
    } else {
        with_data(frame, &splice.text()).into()
    }
}

/// Calls `read` with the frame's data, if that is JSON.
pub fn read<T>(frame: &str, read: impl FnOnce(Json) -> T) -> Option<T> {
    let data = data(frame)?;
    let document = Document::parse(&data).ok()?;
    Some(read(document.root()))
}

/// The frame after `edit` has changed its data. A frame without JSON stays as it is.
pub fn edit<'f>(
    frame: &'f str,
    edit: impl for<'a> FnOnce(Json<'a>, &mut Splice<'a>),
) -> Cow<'f, str> {
    let edited = read(frame, |json| {
        let mut splice = Splice::new(json);
        edit(json, &mut splice);
        spliced(frame, &splice)
    });
    edited.unwrap_or(frame.into())
}

/// In JSON a line break can only be white space.
fn on_one_line(json: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => json.replace(['\n', '\r'], " ").into(),
        None => json.into(),
    }
}
