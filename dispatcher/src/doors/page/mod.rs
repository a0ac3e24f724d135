//! Drover's own pages. Each is one document, which loads no script or style from anywhere.

use std::str::FromStr;

use axum::{
    http::{HeaderValue, header},
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use ring::digest::{SHA256, digest};
use url::Url;

pub struct Page {
    html: String,
    policy: String,
}

impl Page {
    /// `body` holds an empty `<script>`, for `scripts`. They share one scope, and `style` adds to the house style.
    pub fn new(body: &str, style: &str, scripts: &[&str]) -> Self {
        let style = [include_str!("house.css"), style].concat();
        let script = ["\"use strict\";\n", include_str!("part.js"), &scripts.concat()].concat();
        let hash = |text: &str| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; \
             img-src 'self' data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
            hash(&script),
            hash(&style)
        );
        let head = include_str!("head.html").replace("<style></style>", &format!("<style>{style}</style>"));
        Self { html: head + &body.replace("<script></script>", &format!("<script>{script}</script>")), policy }
    }

    /// Only `embedders` may frame it.
    pub fn serve(&'static self, embedders: &[EmbedOrigin]) -> Response {
        let ancestors = embedders.iter().map(|origin| &*origin.0).collect::<Vec<_>>().join(" ");
        let ancestors = if embedders.is_empty() { "'none'" } else { &ancestors };
        let policy = format!("{}; frame-ancestors {ancestors}", self.policy);
        let headers = [
            (header::CONTENT_SECURITY_POLICY, &*policy),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let mut response = (headers, Html(self.html.as_str())).into_response();
        if embedders.is_empty() {
            response.headers_mut().insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
        }
        response
    }
}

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
