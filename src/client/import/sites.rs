//! `--domains`.

use anyhow::anyhow;
use drover_schemas::{
    context::StateCookie,
    domains::{DomainList, canonical_host},
};
use url::{Host, Url};

use super::Found;

/// The hosts that were asked for, or all of them.
pub struct Sites(Option<Vec<Host>>);

impl Sites {
    pub fn new(domains: Option<&[String]>) -> anyhow::Result<Self> {
        let Some(domains) = domains else { return Ok(Self(None)) };
        let bare = domains.iter().map(|domain| domain.trim()).map(|it| it.strip_prefix("*.").unwrap_or(it));
        let bare: Vec<_> = bare.map(|domain| domain.strip_prefix('.').unwrap_or(domain)).collect();
        DomainList::new(bare.iter().copied()).map_err(|error| anyhow!("--domains: {error}"))?;
        Ok(Self(Some(bare.into_iter().filter_map(canonical_host).collect())))
    }

    /// The hosts that were named.
    pub fn named(&self) -> &[Host] {
        self.0.as_deref().unwrap_or_default()
    }

    fn has(&self, host: &str, or_its_subdomain: bool) -> bool {
        let Some(wanted) = &self.0 else { return true };
        let is_under = |inner: &Host, outer: &Host| inner == outer || inner.to_string().ends_with(&format!(".{outer}"));
        canonical_host(host)
            .is_some_and(|host| wanted.iter().any(|it| is_under(&host, it) || or_its_subdomain && is_under(it, &host)))
    }

    pub fn has_origin(&self, origin: &str) -> bool {
        self.has(Url::parse(origin).ok().as_ref().and_then(Url::host_str).unwrap_or_default(), false)
    }

    /// A parent domain's cookie counts if it is sent to one of the sites.
    pub fn has_cookie(&self, cookie: &StateCookie) -> bool {
        let is_wide = cookie.domain.as_ref().is_some_and(|domain| domain.starts_with('.'));
        self.has(&cookie.host().unwrap_or_default(), is_wide)
    }

    /// Leaves out the other sites, and says whether anything is left.
    pub fn narrow(&self, Found { state, skipped }: &mut Found) -> bool {
        let (cookies, origins) = (state.cookies.get_or_insert_default(), state.origins.get_or_insert_default());
        cookies.retain(|cookie| self.has_cookie(cookie));
        origins.retain(|origin| self.has_origin(&origin.origin));
        skipped.retain(|skip| skip.origin.as_ref().is_none_or(|origin| self.has_origin(origin)));
        !(cookies.is_empty() && origins.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_takes_its_subdomains_and_the_cookies_that_its_parents_send_it() {
        let sites = Sites::new(Some(&["App.Example.com".into(), " *.b.test".into()])).unwrap();
        for (domain, taken) in [
            ("app.example.com", true),
            ("eu.app.example.com", true),
            (".example.com", true),
            ("example.com", false),
            ("myapp.example.com", false),
            (".b.test", true),
            ("b.test.evil.test", false),
        ] {
            let cookie = serde_json::json!({"name": "a", "value": "b", "domain": domain});
            assert_eq!(sites.has_cookie(&serde_json::from_value(cookie).unwrap()), taken, "{domain}");
        }
        assert!(Sites::new(Some(&["https://a.test/".into()])).is_err_and(|error| error.to_string().contains("scheme")));
    }
}
