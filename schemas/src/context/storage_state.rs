//! The state files of Playwright and agent-browser.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Secret;

/// A Playwright `storageState`, or an agent-browser state file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StorageState {
    pub cookies: Option<Vec<StateCookie>>,
    pub origins: Option<Vec<StateOrigin>>,
    /// Passkeys. They are reported as skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Vec<Value>>,
}

/// A cookie as Playwright or CDP spells it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("required" = ["name", "value"]))]
pub struct StateCookie {
    pub name: String,
    pub value: Secret,
    /// With a leading dot, subdomains get the cookie too. Give this or `url`.
    pub domain: Option<String>,
    pub url: Option<String>,
    /// `/` unless given.
    pub path: Option<String>,
    /// Seconds since 1970. Left out or -1, it is a session cookie.
    pub expires: Option<f64>,
    pub http_only: Option<bool>,
    pub secure: Option<bool>,
    /// `Strict`, `Lax` or `None`.
    pub same_site: Option<String>,
    pub partition_key: Option<CookiePartition>,
    /// Goes with a `partitionKey` that is a string.
    #[serde(rename = "_crHasCrossSiteAncestor")]
    pub has_cross_site_ancestor: Option<bool>,
    pub session: Option<bool>,
    /// This and the fields below are CDP's own, and are not kept.
    pub size: Option<u64>,
    pub priority: Option<String>,
    pub same_party: Option<bool>,
    pub source_scheme: Option<String>,
    pub source_port: Option<i64>,
    pub partition_key_opaque: Option<bool>,
}

/// The top-level site under which a partitioned cookie is sent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase", expecting = "expected a site, or an object with `topLevelSite`")]
pub enum CookiePartition {
    Site(String),
    Key { top_level_site: String, has_cross_site_ancestor: Option<bool> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("required" = ["origin"]))]
pub struct StateOrigin {
    pub origin: String,
    pub local_storage: Option<Vec<StateItem>>,
    /// This and the fields below are reported as skipped.
    pub session_storage: Option<Vec<Value>>,
    #[serde(rename = "indexedDB")]
    pub indexed_db: Option<Vec<Value>>,
    pub opfs: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StateItem {
    pub name: String,
    pub value: ItemValue,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string")]
pub enum ItemValue {
    Text(Secret),
    /// For text with half a surrogate pair, which a request cannot hold: its JSON literal, quotes included.
    Escaped {
        literal: Secret,
    },
}

impl StateCookie {
    /// Its host as the file spells it, with no leading dot.
    pub fn host(&self) -> Option<String> {
        let of_url = || Some(url::Url::parse(self.url.as_ref()?).ok()?.host_str()?.to_owned());
        self.domain.as_ref().map(|domain| domain.strip_prefix('.').unwrap_or(domain).to_owned()).or_else(of_url)
    }
}
