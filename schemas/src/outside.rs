//! The settings of a session that uses an outside Chrome.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Error, LaunchSettings, Settings};

/// Where an outside Chrome takes DevTools connections. Its user, password and query are secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "")]
pub struct CdpUrl(#[schemars(with = "String")] Url);

impl CdpUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }

    pub fn redacted(&self) -> Self {
        let mut url = self.0.clone();
        // Only a URL with no host refuses these.
        let _ = (url.set_password(None), url.set_username(""));
        url.set_query(None);
        Self(url)
    }
}

impl TryFrom<String> for CdpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let fits = |url: &Url| matches!(url.scheme(), "http" | "https" | "ws" | "wss") && url.fragment().is_none();
        let url = Url::parse(&text).ok().filter(|url| fits(url) && text.len() <= 8192);
        url.map(Self).ok_or("must be an http, https, ws or wss URL, such as http://127.0.0.1:9222")
    }
}

impl fmt::Debug for CdpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.redacted().0.as_str())
    }
}

impl Settings {
    pub fn is_outside(&self) -> bool {
        self.cdp_url.is_some()
    }

    /// Whether the setting describes a browser that Drover starts, and this session has none.
    pub(crate) fn ignores(&self, name: &str) -> bool {
        self.is_outside() && name != "cdpUrl" && (name == "proxy" || LaunchSettings::NAMES.contains(&name))
    }

    /// Without the settings that the session ignores, which are not stored either.
    pub fn heeded(self) -> Self {
        if !self.is_outside() {
            return self;
        }
        let launch = LaunchSettings { cdp_url: self.cdp_url.clone(), ..LaunchSettings::default() };
        Self { proxy: None, ..self.with_launch(launch) }
    }

    /// A session's state is either in Drover's keeping or in the outside Chrome's, for all its life.
    pub fn check_successor(&self, next: &Self) -> Result<(), Error> {
        if self.is_outside() == next.is_outside() {
            return Ok(());
        }
        Err(Error::invalid(
            "cdpUrl: a session cannot change between its own browser and an outside one; create another",
        ))
    }

    pub(crate) fn check_outside(&self) -> Result<(), String> {
        let lists =
            [("allowedDomains", &self.allowed_domains), ("allowedResourceDomains", &self.allowed_resource_domains)];
        match lists.into_iter().find(|(_, list)| self.is_outside() && list.is_some()) {
            Some((name, _)) => {
                Err(format!("{name}: cannot be enforced with cdpUrl, whose traffic does not pass Drover"))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Effect, decode};

    #[test]
    fn launch_settings_and_the_proxy_are_ignored_and_the_url_is_shown_without_its_secrets() {
        let given = json!({
            "cdpUrl": "wss://me:hunter2@chrome.test/cdp?token=hunter2",
            "headed": true, "proxy": {"server": "http://p.test:1"}, "pinTab": true,
        });
        let wanted = Settings::default().patched(&decode::from_value(given).unwrap()).unwrap();
        let changes = Settings::default().changes(&wanted);
        assert!(!format!("{wanted:?} {changes:?} {}", json!(wanted.redacted())).contains("hunter2"));
        let ignored = changes.iter().filter(|change| change.effect == Effect::Ignored && !change.applied);
        assert_eq!(Vec::from_iter(ignored.map(|change| &change.name)), ["proxy", "headed"]);
        let kept = json!(wanted.heeded().redacted().as_patch());
        assert_eq!(kept, json!({"pinTab": true, "cdpUrl": "wss://chrome.test/cdp"}));
    }
}
