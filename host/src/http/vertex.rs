//! Vertex AI has a host for each region. A client that uses several regions can still have only one
//! base URL, so a reserved name stands for whichever host a request's path calls for.

use super::addresses::is_plain_label;
use super::target::TargetError;

/// No such host can exist.
pub const ANY_REGION: &str = "vertex.invalid";

/// None if `region` could end the host's name, and so lead elsewhere.
pub fn host(region: &str) -> Option<String> {
    Some(match region {
        _ if region.is_empty() || !is_plain_label(region) => return None,
        "global" => "aiplatform.googleapis.com".into(),
        "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
        _ => format!("{region}-aiplatform.googleapis.com"),
    })
}

/// The host for a path such as `/v1/projects/NAME/locations/REGION/…`.
pub(super) fn host_of_path(path: &str) -> Result<String, TargetError> {
    let region = match path.split('/').collect::<Vec<_>>()[..] {
        ["", _, "projects", _, "locations", region, ..] => host(region),
        _ => None,
    };
    region.ok_or(TargetError::NoRegion)
}

#[cfg(test)]
mod tests {
    use crate::http::UpstreamUrl;

    #[test]
    fn the_reserved_name_leads_to_the_paths_region_and_nowhere_else() {
        for (region, host) in [
            ("global", Some("aiplatform.googleapis.com")),
            ("eu", Some("aiplatform.eu.rep.googleapis.com")),
            ("us-east5", Some("us-east5-aiplatform.googleapis.com")),
            ("a.example:1?", None),
            ("", None),
        ] {
            let path = format!("/v1/projects/p/locations/{region}/models/m:rawPredict");
            let request = format!("/https://vertex.invalid{path}").parse().unwrap();
            assert_eq!(
                (UpstreamUrl::of_request(&request, None).ok()).map(|it| it.uri.to_string()),
                host.map(|host| format!("https://{host}{path}"))
            );
        }
    }
}
