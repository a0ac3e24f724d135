//! The lists of hosts that a session may reach.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A list of host patterns: `example.com`, `*.example.com` (that domain and its subdomains) or an IP address.
///
/// Patterns and hosts are compared as a browser reads them, so case, a trailing dot, punycode and the spelling of an
/// address make no difference. Two lists are equal when they hold the same patterns, in any order or spelling.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct DomainList(Arc<Patterns>);

#[derive(Debug, Default)]
struct Patterns {
    written: Vec<String>,
    exact: BTreeSet<Host>,
    with_subdomains: BTreeSet<String>,
}

/// A pattern that is not a host.
#[derive(Debug, thiserror::Error)]
#[error("bad domain pattern {pattern:?}: {reason}")]
pub struct BadPattern {
    pattern: String,
    reason: &'static str,
}

impl DomainList {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, BadPattern> {
        let mut list = Patterns::default();
        for pattern in patterns {
            let pattern = pattern.into();
            let subtree = pattern.strip_prefix("*.");
            let name = subtree.unwrap_or(&pattern);
            match (canonical_host(name), subtree) {
                (Some(Host::Domain(domain)), Some(_)) => list.with_subdomains.insert(domain),
                (Some(_), Some(_)) => return Err(BadPattern { pattern, reason: "an IP address has no subdomains" }),
                (Some(host), None) => list.exact.insert(host),
                (None, _) => return Err(BadPattern { reason: why_no_host(name), pattern }),
            };
            list.written.push(pattern);
        }
        Ok(Self(Arc::new(list)))
    }

    /// Whether `host`, a name or an address with no port, is on the list. Text that is not a host never is.
    pub fn allows(&self, host: &str) -> bool {
        let Some(host) = canonical_host(host) else { return false };
        if self.0.exact.contains(&host) {
            return true;
        }
        let Host::Domain(domain) = &host else { return false };
        std::iter::successors(Some(domain.as_str()), |name| Some(name.split_once('.')?.1))
            .any(|name| self.0.with_subdomains.contains(name))
    }

    /// Whether the URL's host is on the list, whatever its port. A URL with no host never is.
    pub fn allows_url(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| self.allows(host))
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.0.written
    }
}

/// The one spelling of a host: lower-case punycode with no trailing dot, or an address, IPv4-mapped ones as IPv4.
pub fn canonical_host(text: &str) -> Option<Host> {
    let host = text.parse::<Ipv6Addr>().map(Host::Ipv6).or_else(|_| Host::parse(text)).ok()?;
    match host {
        Host::Domain(domain) => {
            let domain = domain.strip_suffix('.').unwrap_or(&domain);
            let is_label = |label: &str| {
                (1..=63).contains(&label.len())
                    && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
            };
            (domain.len() <= 253 && domain.split('.').all(is_label)).then(|| Host::Domain(domain.to_owned()))
        }
        Host::Ipv6(address) => Some(match address.to_canonical() {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        }),
        address => Some(address),
    }
}

fn why_no_host(text: &str) -> &'static str {
    match text {
        "*" => "to allow every host, leave the list out or set it to null",
        _ if text.contains('*') => "`*` can only be the whole first label, as in *.example.com",
        _ if text.contains(['/', '@']) => "give the host alone, as in example.com, with no scheme, user or path",
        _ if text.contains(':') => "give the host with no port; a pattern covers all of its ports",
        _ => "expected a domain such as example.com or *.example.com, or an IP address",
    }
}

impl PartialEq for DomainList {
    fn eq(&self, other: &Self) -> bool {
        self.0.exact == other.0.exact && self.0.with_subdomains == other.0.with_subdomains
    }
}

impl Eq for DomainList {}

impl TryFrom<Vec<String>> for DomainList {
    type Error = BadPattern;

    fn try_from(patterns: Vec<String>) -> Result<Self, BadPattern> {
        Self::new(patterns)
    }
}

impl From<DomainList> for Vec<String> {
    fn from(list: DomainList) -> Self {
        list.patterns().to_vec()
    }
}

impl JsonSchema for DomainList {
    fn schema_name() -> Cow<'static, str> {
        "DomainList".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Hosts: `example.com`, `*.example.com` (that domain and its subdomains) or an IP address.",
            "type": "array",
            "items": { "type": "string", "minLength": 1 },
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DOMAIN: &str = "[a-w][a-z0-9]{0,8}(\\.[a-w][a-z0-9]{0,8}){1,2}";

    fn list(pattern: &str) -> DomainList {
        DomainList::new([pattern]).unwrap()
    }

    fn url(authority: &str) -> Url {
        Url::parse(&format!("https://{authority}/")).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn case_and_a_trailing_dot_make_no_difference(domain in DOMAIN) {
            let other = format!("{}.", domain.to_uppercase());
            prop_assert!(list(&domain).allows(&other));
            prop_assert!(list(&other).allows(&domain));
            prop_assert_eq!(list(&other), list(&domain));
        }

        #[test]
        fn only_a_wildcard_covers_subdomains_and_only_at_a_dot(domain in DOMAIN, label in "[a-z]{1,8}") {
            let (exact, wildcard) = (list(&domain), list(&format!("*.{domain}")));
            let (sub, glued, parent) = (format!("a.{label}.{domain}"), format!("{label}{domain}"), format!("{domain}.zz"));
            prop_assert!(wildcard.allows(&domain) && wildcard.allows(&sub));
            prop_assert!(!exact.allows(&sub) && !wildcard.allows(&glued) && !wildcard.allows(&parent));
        }

        #[test]
        fn a_unicode_name_is_its_punycode(label in "[a-w]{1,5}[äöüé東京][a-z]{0,5}") {
            let unicode = format!("{label}.example");
            let ascii = url(&unicode).host_str().unwrap().to_owned();
            prop_assert!(ascii.starts_with("xn--"));
            prop_assert!(list(&unicode).allows(&ascii) && list(&ascii).allows(&unicode));
        }

        #[test]
        fn ports_and_user_info_are_no_part_of_the_host(domain in DOMAIN, port in 1u16..) {
            let list = list(&domain);
            let (real, decoy) = (format!("other.zz@{domain}:{port}"), format!("{domain}:{port}@other.zz"));
            prop_assert!(list.allows_url(&url(&real)) && !list.allows_url(&url(&decoy)));
            prop_assert!(!list.allows(&real) && !list.allows(&decoy));
        }

        #[test]
        fn every_spelling_of_an_address_is_that_address(number in any::<u32>()) {
            let address = Ipv4Addr::from(number);
            let [a, b, c, d] = address.octets();
            let (same, next) = (list(&address.to_string()), list(&Ipv4Addr::from(number ^ 1).to_string()));
            for spelling in [
                number.to_string(),
                format!("{number:#x}"),
                format!("0{a:o}.0{b:o}.0{c:o}.0{d:o}"),
                format!("{a}.{}", number & 0xff_ffff),
                format!("{address}."),
                format!("::ffff:{address}"),
                format!("[::ffff:{:x}:{:x}]", number >> 16, number & 0xffff),
            ] {
                prop_assert!(same.allows(&spelling) && !next.allows(&spelling), "{}", spelling);
                prop_assert_eq!(&list(&spelling), &same);
            }
        }

        #[test]
        fn a_canonical_host_reads_back_as_itself(text in "[a-fx0-9.:\\[\\]%*@ß。-]{0,12}") {
            if let Some(host) = canonical_host(&text) {
                prop_assert_eq!(canonical_host(&host.to_string()), Some(host));
            }
        }
    }

    #[test]
    fn a_bad_pattern_is_refused_by_name() {
        let bad = ["", "*", "*.", "a.*.com", "*a.com", "https://a.com", "a.com/x", "a.com:80", "u@a.com", "a b.com"];
        for pattern in bad.into_iter().chain([".a.com", "a..com", "a.com,b.com", "*.10.0.0.1"]) {
            let error = serde_json::from_value::<DomainList>(serde_json::json!(["ok.com", pattern])).unwrap_err();
            assert!(error.to_string().contains(&format!("{pattern:?}")), "{error}");
        }
    }

    #[test]
    fn an_empty_list_allows_nothing_and_a_list_keeps_its_spelling() {
        assert!(!DomainList::default().allows("example.com"));
        assert_eq!(serde_json::to_string(&list("*.München.de")).unwrap(), r#"["*.München.de"]"#);
    }
}
