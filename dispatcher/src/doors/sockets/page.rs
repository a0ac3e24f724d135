//! The live view's page: one document, which loads nothing else.

use std::{str::FromStr, sync::LazyLock};

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use drover_schemas::Error;
use ring::digest::{SHA256, digest};
use url::Url;

const STYLE: &str = include_str!("live/view.css");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("live/link.js"),
    include_str!("live/screen.js"),
    include_str!("live/pointer.js"),
    include_str!("live/keyboard.js"),
    include_str!("live/toolbar.js"),
    include_str!("live/overlays.js"),
    include_str!("live/main.js"),
);

static PAGE: LazyLock<String> = LazyLock::new(|| {
    include_str!("live/view.html")
        .replace("<style></style>", &format!("<style>{STYLE}</style>"))
        .replace("<script></script>", &format!("<script>{SCRIPT}</script>"))
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'",
        hash(SCRIPT),
        hash(STYLE)
    )
});

/// An origin whose pages may frame the live view. Its host may begin with `*.`.
#[derive(Clone, Debug)]
pub struct EmbedOrigin(String);

impl FromStr for EmbedOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |host: &str| {
            host.trim_start_matches("*.").bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.filter(|url| url.host_str().is_some_and(is_plain))
            .map(|url| (url.origin().ascii_serialization(), url))
            .filter(|(origin, url)| url.as_str().strip_suffix('/') == Some(origin))
            .map(|(origin, _)| Self(origin))
            .ok_or("give origins with no path, such as https://app.example.com or https://*.example.com")
    }
}

/// With a refusal it is the same page, which learns the reason from its socket and shows it.
pub fn serve(refusal: Option<Error>, embedders: &[EmbedOrigin]) -> Response {
    let status = refusal.and_then(|error| StatusCode::from_u16(error.code.http_status()).ok());
    let ancestors = embedders.iter().map(|origin| &*origin.0).collect::<Vec<_>>().join(" ");
    let policy = format!("{}; frame-ancestors {}", *POLICY, if embedders.is_empty() { "'none'" } else { &ancestors });
    let headers = [
        (header::CONTENT_SECURITY_POLICY, &*policy),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let mut response = (status.unwrap_or(StatusCode::OK), headers, Html(PAGE.as_str())).into_response();
    if embedders.is_empty() {
        response.headers_mut().insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_origin_gets_into_the_policy() {
        for (given, kept) in [("https://A.test:443/", "https://a.test"), ("http://*.a.test:81", "http://*.a.test:81")] {
            assert_eq!(given.parse::<EmbedOrigin>().unwrap().0, kept);
        }
        for given in ["*", "a.test", "https://*", "https://a.test/b", "https://a.test;script-src", "https://u@a.test"] {
            assert!(given.parse::<EmbedOrigin>().is_err(), "{given}");
        }
    }
}
