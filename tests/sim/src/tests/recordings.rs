//! The simulator agrees with real providers, on exchanges that other projects recorded.

use serde_json::Value;

use super::*;

/// Why a recorded error says nothing about a request's shape, by the words of such errors.
const NOT_ABOUT_SHAPE: [(&str, &[&str]); 6] = [
    (
        "refused for its login",
        &["api key", "authentication", "forbidden"],
    ),
    (
        "refused for an unknown model",
        &[
            "model_not_found",
            "not_found_error",
            "is not found for api",
            "invalid model",
            "valid model id",
            "model not found",
            "supported api model names",
        ],
    ),
    (
        "refused for a feature that the server has turned off",
        &[
            "not enabled",
            "requires --",
            "provide the mmproj",
            "json_schema and grammar",
        ],
    ),
    (
        "refused for media that the server could not load",
        &["failed to load image", "cannot make get request"],
    ),
    (
        "refused for a limit that is not published",
        &["too complex for compilation"],
    ),
    (
        "refused for what the server had not stored",
        &["previous_response_not_found"],
    ),
];

#[test]
#[ignore = "needs PLEAT_EXCHANGES, a folder of recorded exchanges"]
fn requests_are_accepted_and_refused_as_they_really_were() {
    let mut tally = Tally::default();
    for recording in Recording::all() {
        let error = recording.response.to_ascii_lowercase();
        let is_told = |words: &[&str]| {
            recording.status != 200 && words.iter().any(|words| error.contains(words))
        };
        if recording.has_stand_in_request() {
            tally.count("skipped: a stand-in for a request that was not recorded");
        } else if let Some((reason, _)) = NOT_ABOUT_SHAPE.iter().find(|(_, words)| is_told(words)) {
            tally.count(format!("skipped: {reason}"));
        } else {
            let mut options = recording.options();
            let body: Value = serde_json::from_str(&recording.response).unwrap_or_default();
            if let Some(window) = body["error"]["n_ctx"].as_u64() {
                options = options.window(window);
            }
            match (
                Prompt::check(&recording.path, recording.request.clone(), &options),
                recording.status,
            ) {
                (Ok(_), 200) => tally.count("accepted by both"),
                (Err(rejection), 400..) => {
                    tally.count(format!("refused by both, under {:?}", rejection.rule))
                }
                (Ok(_), _) => tally.fault(
                    recording.name(),
                    format!("accepted, despite {}", recording.response),
                ),
                (Err(rejection), _) => tally.fault(recording.name(), rejection.message),
            }
        }
    }
    tally.finish(&["accepted by both"]);
}

#[test]
#[ignore = "needs PLEAT_EXCHANGES, a folder of recorded exchanges"]
fn real_responses_pass_the_client() {
    let mut tally = Tally::default();
    for recording in Recording::all() {
        if recording.status != 200 {
            tally.count("skipped: an HTTP error");
        } else if let Some(flaw) = recording.flaw() {
            tally.count(format!("skipped: {flaw}"));
        } else {
            match recording.turn() {
                Ok(turn) if turn.oddities.is_empty() => {
                    tally.count("accepted, in the standard form")
                }
                Ok(turn) => tally.count(format!("accepted, with {:?}", turn.oddities)),
                Err(Failure::ErrorEvent { .. }) => tally.count("accepted, as an error event"),
                Err(failure) => tally.fault(recording.name(), failure),
            }
        }
    }
    tally.finish(&["accepted, in the standard form"]);
}
