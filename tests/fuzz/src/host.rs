//! The host's own parsers.

use hyper::Uri;
use pleat_engine::{Part, TextFilter, ToolCall, search};

use crate::driver::{Chat, Output};
use crate::target::{BaseUrl, UpstreamUrl};

/// Whatever a model passes to a context tool, it gets an answer and the turn goes on.
pub fn tool_arguments(input: &[u8]) {
    let call = |output: Output, name: &str| {
        output.with(Part::Call(ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: String::from_utf8_lossy(input).into(),
        }))
    };
    let tools = [
        "compress",
        "decompress",
        "search_context",
        "acp_context_recap",
    ];
    let mut chat = Chat::new();
    chat.work(6).fold("m00002", "m00003", "Two checks passed.");
    let served = chat.play([
        tools.into_iter().fold(Output::default(), call),
        Output::work(),
    ]);
    assert!(!served.failed && served.rounds.len() == 2);
    for tool in tools {
        assert!(!served.last().results(tool).is_empty(), "{tool}");
    }
}

/// What is sent and held does not depend on the pieces, and only echoed refs go missing.
pub fn text_filter(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let characters: Vec<char> = text.chars().collect();
    for takes_commands in [false, true] {
        let filter = |size: usize| {
            let mut filter = TextFilter::new(takes_commands);
            let pieces = characters.chunks(size);
            let sent: String = pieces
                .map(|piece| filter.push(piece.iter().collect()))
                .collect();
            (sent, filter.finish())
        };
        let (sent, held) = filter(usize::MAX);
        assert_eq!(
            (sent.clone(), held.clone()),
            filter(crate::piece_size(input))
        );
        // The filter closes a `compress` command that the model left open.
        let whole = sent + &held;
        let is_kept = whole == text || whole.strip_suffix("</acp_compress>") == Some(&text);
        assert!(is_kept || text.contains("<acp m"));
    }
    pleat_adapter_sdk::triggers::extract(&text);
    pleat_adapter_sdk::markers::strip(&text);
}

/// Stores put terms into their query syntax unquoted, so a term must be a plain word.
pub fn search_terms(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let is_plain = |term: &str| !term.is_empty() && term.chars().all(char::is_alphanumeric);
    let indexed = search::index_text(&text);
    assert!(indexed.split_terminator(' ').all(is_plain));
    let queries = search::queries(&text);
    let each =
        (queries.iter()).flat_map(|it| [&it.all].into_iter().chain(&it.whole).chain(&it.looser));
    for query in each {
        assert!(!query.phrases.is_empty());
        for phrase in &query.phrases {
            assert!(!phrase.terms.is_empty() && phrase.terms.iter().all(|term| is_plain(term)));
        }
    }
    // A text finds itself.
    let whole = queries.map(|queries| queries.whole.unwrap_or(queries.all));
    assert!(whole.is_none_or(|whole| indexed.contains(&whole.phrases[0].terms.join(" "))));
    let (query, rest) = text.split_at(text.floor_char_boundary(text.len() / 4));
    search::excerpt(rest, query, crate::piece_size(input));
}

/// The origin that is checked and shown is the one that is dialled, and holds no credential.
pub fn target_url(input: &[u8]) {
    let Ok(request) = Uri::try_from(input) else {
        return;
    };
    let default: BaseUrl = "https://default.example/base?version=1".parse().unwrap();
    let Ok(target) = UpstreamUrl::of_request(&request, Some(&default)) else {
        return;
    };
    let place = |uri: &Uri| {
        let default_port = if uri.scheme_str() == Some("https") {
            443
        } else {
            80
        };
        let host = uri.host().unwrap().to_ascii_lowercase();
        (
            uri.scheme().cloned(),
            host,
            uri.port_u16().unwrap_or(default_port),
        )
    };
    assert_eq!(place(&target.origin.parse().unwrap()), place(&target.uri));
    assert!(!target.origin.contains(['@', '?', '#']) && target.origin.matches('/').count() == 2);
    assert!(target.origin.parse::<BaseUrl>().unwrap().confines(&target));
    if UpstreamUrl::of_request(&request, None).is_err() {
        assert_eq!(target.origin, "https://default.example");
    }
    assert!(!default.confines(&target) || !target.uri.path().contains("/../"));
}
