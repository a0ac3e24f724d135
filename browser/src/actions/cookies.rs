//! `cookies` and `setCookies`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::storage::GetCookiesParams;
use drover_schemas::action::{Cookie, Cookies, PartitionKey, SameSite, SetCookies};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::{Host, Url};

use super::context::Run;
use super::outcome::{Done, Failure, Outcome};
use crate::Browser;
use crate::cdp::{CdpError, Ignored};
use crate::events::shorten;

/// How long the cookies wait for a busy page.
const BUSY_PAGE: Duration = Duration::from_secs(1);

/// The fields of Chrome's cookies that `setCookies` takes back.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    name: String,
    value: String,
    domain: String,
    path: String,
    expires: serde_json::Number,
    http_only: bool,
    secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<SameSite>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_key: Option<PartitionKey>,
}

impl Stored {
    /// The rules of RFC 6265, with Chrome's view that loopback is secure.
    fn goes_to(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let domain = self
            .domain
            .strip_prefix('.')
            .map_or(host == self.domain, |bare| host == bare || host.ends_with(&self.domain));
        let under = |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        let loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => host.rsplit('.').next() == Some("localhost"),
        };
        domain
            && url.path().strip_prefix(&self.path).is_some_and(under)
            && (!self.secure || url.scheme() == "https" || loopback)
    }
}

impl Browser {
    /// All cookies. This is no action, so it changes nothing for a batch that runs.
    pub async fn cookies(&self) -> Result<Vec<Cookie>, String> {
        deliver(self).await;
        let stored = jar(self).await.map_err(|failure| failure.message)?;
        serde_json::from_value(json!(stored)).map_err(|_| "they have an unknown form".into())
    }
}

/// Waits until the jar has the cookies that the current tab's scripts have set.
async fn deliver(browser: &Browser) {
    let worlds: Vec<_> = {
        let model = browser.model();
        let tab = model
            .current_index()
            .map(|index| &model.tabs[index])
            .filter(|tab| tab.dialog.is_none() && !tab.main.is_leaving());
        tab.iter().flat_map(|tab| tab.frames()).filter_map(|(_, frame)| frame.world.clone()).collect()
    };
    let calls = worlds.iter().map(|world| world.call::<Ignored>(browser.connection(), "deliverCookies", json!([])));
    let _ = tokio::time::timeout(BUSY_PAGE, futures::future::join_all(calls)).await;
}

async fn jar(browser: &Browser) -> Outcome<Vec<Stored>> {
    #[derive(Deserialize)]
    struct Jar {
        cookies: Vec<Stored>,
    }

    Ok(browser.core.connection.ask::<Jar>(None, GetCookiesParams::default()).await?.cookies)
}

fn parse(url: &str) -> Outcome<Url> {
    Url::parse(url).map_err(|error| Failure::invalid(format!("{:?} is not a URL: {error}.", shorten(url, 200))))
}

pub(super) async fn read(run: &Run<'_>, request: &Cookies) -> Outcome {
    let urls = request.urls.iter().flatten().map(|url| parse(url)).collect::<Outcome<Vec<_>>>()?;
    deliver(run.browser).await;
    let mut cookies = jar(run.browser).await?;
    cookies.retain(|cookie| urls.is_empty() || urls.iter().any(|url| cookie.goes_to(url)));
    Done::new(format!("Read {} cookies", cookies.len())).with(json!({"cookies": cookies}))
}

pub(super) async fn write(run: &Run<'_>, request: &SetCookies) -> Outcome {
    const RULES: &str = "Check the domain and the characters used; `sameSite: None`, a partition and the prefixes __Secure- and __Host- need `secure`.";

    let with_path = |cookie: &Cookie| Cookie { path: cookie.path.clone().or(Some("/".into())), ..cookie.clone() };
    let cookies: Vec<_> = request.cookies.iter().map(with_path).collect();
    deliver(run.browser).await;
    match run.connection().call::<Ignored>(None, "Storage.setCookies", json!({"cookies": cookies})).await {
        Err(CdpError::Refused(why)) => return Err(Failure::invalid(format!("No cookie was set: {why}. {RULES}"))),
        other => other?,
    };
    // Chrome drops some cookies without a word.
    let stored = jar(run.browser).await?;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let names: std::collections::HashSet<_> = stored.iter().map(|it| (it.name.as_str(), it.value.as_str())).collect();
    let mut lasting = cookies.iter().filter(|cookie| cookie.expires.is_none_or(|at| at < 0.0 || at > now + 1.0));
    if let Some(lost) = lasting.find(|it| !names.contains(&(it.name.as_str(), it.value.expose()))) {
        return Err(Failure::invalid(format!(
            "Chrome did not keep the cookie {:?}. {RULES}",
            shorten(&lost.name, 100)
        )));
    }
    let given: std::collections::HashSet<_> = cookies.iter().map(|it| (it.name.as_str(), it.value.expose())).collect();
    let set: Vec<_> = stored.iter().filter(|it| given.contains(&(it.name.as_str(), it.value.as_str()))).collect();
    Done::new(format!("Set {} cookies", cookies.len())).with(json!({"cookies": set}))
}
