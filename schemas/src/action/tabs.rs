//! The fields of the actions on tabs and cookies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Refusal, TypedText, Validate, WaitUntil, fields, require};

/// Which cross-site requests carry a cookie.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SameSite {
    Strict,
    Lax,
    None,
}

fields! {
    pub struct NewTab {
        /// The default is a blank page.
        pub url: Option<String>,
        #[serde(default)]
        pub wait_until: WaitUntil,
    }

    pub struct SwitchTab {
        /// The tab's position, from 0. Give this or `id`.
        pub index: Option<usize>,
        pub id: Option<String>,
    }

    pub struct CloseTab {
        /// The tab's position, from 0. With neither this nor `id`, the current tab is closed.
        pub index: Option<usize>,
        pub id: Option<String>,
    }

    pub struct Cookies {
        /// Only the cookies that would be sent to these URLs. The default is all of them.
        pub urls: Option<Vec<String>>,
    }

    pub struct SetCookies {
        pub cookies: Vec<Cookie>,
    }

    /// A cookie. What `cookies` returns can be given to `setCookies` unchanged.
    pub struct Cookie {
        pub name: String,
        pub value: TypedText,
        /// The page that the cookie is for. Give this or `domain`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub url: Option<String>,
        /// With a leading dot, subdomains get the cookie too.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub domain: Option<String>,
        /// The default is `/`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub path: Option<String>,
        /// Seconds since 1970. Left out or -1, the cookie lasts as long as the session.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expires: Option<f64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub http_only: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub secure: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub same_site: Option<SameSite>,
        /// Set for a partitioned cookie.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub partition_key: Option<PartitionKey>,
    }

    /// The top-level site under which a partitioned cookie is sent.
    pub struct PartitionKey {
        pub top_level_site: String,
        #[serde(default)]
        pub has_cross_site_ancestor: bool,
    }
}

impl Validate for NewTab {}
impl Validate for Cookies {}

impl Validate for SwitchTab {
    fn validate(&self) -> Result<(), Refusal> {
        require(self.index.is_some() != self.id.is_some(), "give either `index` or `id`")
    }
}

impl Validate for CloseTab {
    fn validate(&self) -> Result<(), Refusal> {
        require(self.index.is_none() || self.id.is_none(), "give `index` or `id`, but not both")
    }
}

impl Validate for SetCookies {
    fn validate(&self) -> Result<(), Refusal> {
        let placed = self.cookies.iter().all(|cookie| cookie.url.is_some() || cookie.domain.is_some());
        require(placed, "each of `cookies` needs `url` or `domain`")
    }
}
