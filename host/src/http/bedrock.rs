//! Bedrock runs models at one host and lists them at another. A client with a base URL sends both there.

use std::borrow::Cow;

use super::addresses::is_plain_label;

const RUNTIME: &str = "https://bedrock-runtime.";
const LISTS: [&str; 2] = ["inference-profiles", "foundation-models"];

/// None if `region` could end the host's name, and so lead elsewhere.
pub fn url(region: &str) -> Option<String> {
    is_plain_label(region).then(|| format!("{RUNTIME}{region}.amazonaws.com"))
}

/// `url`, at the host that serves its path.
pub(super) fn at_its_host(url: &str) -> Cow<'_, str> {
    let rest = url.strip_prefix(RUNTIME).filter(|rest| {
        let (host, path) = rest.split_once('/').unwrap_or_default();
        let first = path.split(['/', '?']).next().unwrap_or_default();
        let region = host.strip_suffix(".amazonaws.com");
        region.is_some_and(|it| !it.contains('.')) && LISTS.contains(&first)
    });
    rest.map_or(url.into(), |rest| format!("https://bedrock.{rest}").into())
}

#[cfg(test)]
mod tests {
    use crate::http::UpstreamUrl;

    #[test]
    fn only_a_list_of_models_goes_to_the_other_host() {
        for (host, path, expected) in [
            (
                "eu-west-1.amazonaws.com",
                "/inference-profiles?type=X",
                "bedrock",
            ),
            (
                "eu-west-1.amazonaws.com",
                "/inference-profiles/a",
                "bedrock",
            ),
            (
                "eu-west-1.amazonaws.com",
                "/model/m/invoke",
                "bedrock-runtime",
            ),
            ("gateway.example", "/inference-profiles", "bedrock-runtime"),
        ] {
            let request = format!("/https://bedrock-runtime.{host}{path}");
            let target = UpstreamUrl::of_request(&request.parse().unwrap(), None).unwrap();
            assert_eq!(
                target.uri.to_string(),
                format!("https://{expected}.{host}{path}")
            );
        }
    }
}
