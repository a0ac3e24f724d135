//! Whose web storage a document sees.

use serde::{Deserialize, Serialize};
use url::Url;

/// One origin's storage in one partition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Area {
    pub origin: String,
    /// The top page's site, for a frame of another site. The origin itself, for a frame of the top page's site
    /// below a foreign one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
}

impl Area {
    /// `sites` are those of the document's ancestors, top first, and then its own. An opaque one is `None`.
    pub fn of_document(origin: &str, sites: &[Option<&str>]) -> Option<Self> {
        let (top, own) = ((*sites.first()?)?, (*sites.last()?)?);
        let partition =
            if top != own { Some(top) } else { sites.iter().any(|site| *site != Some(own)).then_some(origin) };
        Some(Self { origin: web_origin(origin)?, partition: partition.map(str::to_owned) })
    }

    /// Reads Chrome's storage key. A throwaway partition gives `None`.
    pub fn of_storage_key(key: &str) -> Option<Self> {
        let (origin, tail) = key.split_once('^').unwrap_or((key, ""));
        let origin = web_origin(origin)?;
        let partition = match tail {
            "" => None,
            "31" => Some(origin.clone()),
            _ => Some(web_origin(tail.strip_prefix('0')?)?),
        };
        Some(Self { origin, partition })
    }

    /// The origin of a top page from which the area can be reached.
    pub fn top(&self) -> &str {
        self.partition.as_ref().unwrap_or(&self.origin)
    }

    /// Whether a top page at `url` can reach the area, itself or through a frame.
    pub fn is_reachable_from(&self, url: &str) -> bool {
        let Some(origin) = web_origin(url) else { return false };
        // Which subdomains share a site only Chrome knows, but a port and `www` never matter.
        let same_site = || site(&origin.replacen("://www.", "://", 1), "") == self.partition;
        origin == self.top() || (self.top() != self.origin && same_site())
    }
}

/// The origin of an HTTP or HTTPS URL.
pub(super) fn web_origin(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(url.origin().ascii_serialization())
}

/// An origin's site. `domain` is its registrable domain, which is empty for an address or `localhost`.
pub(super) fn site(origin: &str, domain: &str) -> Option<String> {
    let url = Url::parse(&web_origin(origin)?).ok()?;
    Some(format!("{}://{}", url.scheme(), if domain.is_empty() { url.host_str()? } else { domain }))
}

/// A URL without its query and fragment: as much as says which page it is.
pub(super) fn address(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frame_tree_and_chromes_key_name_the_same_area() {
        let (a, b) = (Some("https://a.test"), Some("https://b.test"));
        for (sites, key) in [
            (vec![a], "https://www.a.test:8443/"),
            (vec![a, a], "https://www.a.test:8443/"),
            (vec![b, a], "https://www.a.test:8443/^0https://b.test"),
            (vec![b, a, a], "https://www.a.test:8443/^0https://b.test"),
            (vec![a, b, a], "https://www.a.test:8443/^31"),
            (vec![a, None, a], "https://www.a.test:8443/^31"),
        ] {
            let area = Area::of_document("https://www.a.test:8443", &sites);
            assert!(area.is_some() && area == Area::of_storage_key(key), "{key}: {area:?}");
        }
    }

    #[test]
    fn throwaway_storage_is_no_area() {
        assert_eq!(Area::of_document("https://a.test", &[None, Some("https://a.test")]), None);
        assert_eq!(Area::of_storage_key("https://a.test/^1123^2456"), None);
        assert_eq!(Area::of_storage_key("file:///"), None);
    }
}
