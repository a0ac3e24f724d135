//! Whether a login still holds, as a hidden tab finds it. That tab shares the session's cookies and storage, so a token
//! which the site renews during the check is renewed for the session too.

use std::time::Duration;

use drover_schemas::{Error, Settings, context::Check};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use url::Url;

use super::Recorder;
use super::area::{Area, address, web_origin};
use super::script::{self, literal};
use super::shared::{Failure, Shared, answer, tell};
use super::stub::OpenTarget;
use crate::cdp::Ignored;
use crate::cdp::NetError;
use crate::model::SessionKind;
use crate::replies::Navigated;
use crate::sideline::Sideline;

const SIGHT: &str = include_str!("js/check.js");
/// How long an app that has loaded gets to show that it is signed in.
const SETTLE: Duration = Duration::from_secs(5);
const LONGEST_RUN: Duration = Duration::from_secs(20);
/// The page may navigate, and an expression has no event, so the check looks again and again.
const LOOK_AGAIN: Duration = Duration::from_millis(25);

/// What a check found. Each text says why, with nothing of the page's content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    SignedIn,
    SignedOut(String),
    /// The site gave no answer to judge by.
    Unknown(String),
}

/// `Sighting` in check.js.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sighting {
    url: String,
    status: u16,
    loaded: bool,
    has_text: bool,
}

impl Recorder {
    /// Opens the check's page, out of every client's sight. The site has `actionTimeoutMs` to load it.
    pub fn check_login<'a>(
        &self,
        check: &'a Check<'a>,
        settings: &'a Settings,
    ) -> impl Future<Output = Result<Finding, Error>> + Send + use<'a> {
        let shared = self.shared.clone();
        async move {
            let _unread = web_origin(check.url.as_str()).map(|origin| Unread(&shared, origin));
            let target = OpenTarget::hidden(&shared).await?;
            let tab = shared.attach_to(&target.1).await?;
            let (replies, id) = (tab.connection.clone(), tab.id.clone());
            let _dialogs = tab.connection.listen(&tab.id, move |method, _| {
                if method == "Page.javascriptDialogOpening" {
                    tell(&replies, Some(&id), "Page.handleJavaScriptDialog", json!({"accept": false}));
                }
            });
            dress(&tab, settings).await?;
            if let Some(function) = check.function {
                compile(&tab, function).await?;
            }
            Ok(visit(&tab, check, Duration::from_millis(settings.action_timeout_ms)).await?)
        }
    }
}

/// Has the next capture read an origin's localStorage, which the check's page may have changed.
struct Unread<'a>(&'a Shared, String);

impl Drop for Unread<'_> {
    fn drop(&mut self) {
        self.0.model().owed.insert(Area { origin: std::mem::take(&mut self.1), partition: None });
    }
}

/// Makes the tab look to the site like one of the session's own.
async fn dress(tab: &Sideline, settings: &Settings) -> Result<(), Failure> {
    let (plain, settings) = (Settings::default(), settings.clone());
    let Settings { user_agent, locale, timezone, .. } = settings.clone();
    let looks = Settings { user_agent, locale, timezone, ..plain.clone() };
    tab.connection.send(Some(&tab.id), crate::settings::viewport(&settings));
    crate::settings::send_changes(&tab.connection, &tab.id, SessionKind::Tab, &plain, &looks);
    // A page from the cache would speak of an earlier login.
    tab.tell("Network.enable", json!({}));
    tab.tell("Network.setCacheDisabled", json!({"cacheDisabled": true}));
    tab.tell("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
    answer(tab.call::<Ignored>("Page.enable", json!({}))).await.map(drop)
}

fn truth_of(function: &str) -> String {
    let expression = function.trim_end().trim_end_matches(';');
    format!("(async (it) => Boolean(await (typeof it === 'function' ? it() : it)))(({expression}\n))")
}

/// A mistyped `checkFn` must not pass for a login that has expired.
async fn compile(tab: &Sideline, function: &str) -> Result<(), Error> {
    let uncalled = format!("void (() => {})", truth_of(function));
    let compiled = answer(script::evaluate::<Ignored>(&tab.connection, &tab.id, None, &uncalled)).await?.value();
    compiled.map(drop).map_err(|_| Error::invalid("restore.checkFn: is not a JavaScript expression"))
}

async fn visit(tab: &Sideline, check: &Check<'_>, patience: Duration) -> Result<Finding, Failure> {
    let mut deadline = Instant::now() + patience;
    let mut finding = Finding::Unknown(format!("checkUrl did not load within {} ms", patience.as_millis()));
    let Ok(navigated) = timeout_at(deadline, tab.call::<Navigated>("Page.navigate", json!({"url": check.url}))).await
    else {
        return Ok(finding);
    };
    // With an error status and no content, Chrome shows its own page, which still tells the status.
    match navigated?.error_text.map(|text| (NetError::of(&text), text)) {
        None | Some((NetError::EmptyErrorPage, _)) => {}
        Some((NetError::Unauthorized, _)) => return Ok(Finding::SignedOut("checkUrl answered 401".into())),
        Some((_, error)) => return Ok(Finding::Unknown(format!("checkUrl could not be opened: {error}"))),
    }
    while let Ok(look) = timeout_at(deadline, look(tab, check)).await {
        match look {
            Some(Look::Final(finding)) => return Ok(finding),
            Some(Look::NotYet(why)) => {
                if matches!(finding, Finding::Unknown(_)) {
                    deadline = Instant::now() + SETTLE.min(patience);
                }
                finding = Finding::SignedOut(why);
            }
            None if tab.connection.is_closed() => return Err(crate::cdp::CdpError::Closed.into()),
            None => {}
        }
        sleep(LOOK_AGAIN).await;
    }
    Ok(finding)
}

enum Look {
    Final(Finding),
    NotYet(String),
}

/// `None` while no page has loaded.
async fn look(tab: &Sideline, check: &Check<'_>) -> Option<Look> {
    let sight = format!("({SIGHT})({})", literal(&check.text));
    let page: Sighting = script::evaluate(&tab.connection, &tab.id, None, &sight).await.ok()?.value().ok()??;
    if !page.loaded || page.url == "about:blank" {
        return None;
    }
    let answered = format!("checkUrl answered {}", page.status);
    Some(match (page.status, check.function) {
        (408 | 429 | 500.., _) => Look::Final(Finding::Unknown(answered)),
        (400.., _) => Look::Final(Finding::SignedOut(answered)),
        _ if !is_at(&check.url, &page.url) => {
            Look::Final(Finding::SignedOut(format!("checkUrl redirected to {}", address(&page.url))))
        }
        _ if !page.has_text => Look::NotYet("the page does not show checkText".into()),
        (_, None) => Look::Final(Finding::SignedIn),
        (_, Some(function)) => {
            let running = script::evaluate(&tab.connection, &tab.id, None, &truth_of(function));
            let Ok(ran) = timeout(LONGEST_RUN, running).await else {
                return Some(Look::Final(Finding::Unknown("checkFn did not finish".into())));
            };
            match ran.ok()?.value() {
                Ok(Some(true)) => Look::Final(Finding::SignedIn),
                Ok(_) => Look::NotYet("checkFn is not true".into()),
                Err(_) => Look::NotYet("checkFn throws".into()),
            }
        }
    })
}

/// A site may add a slash, query fields or a fragment. If the check names a query or a fragment, those must stay.
fn is_at(wanted: &Url, found: &str) -> bool {
    Url::parse(found).is_ok_and(|found| {
        let route = |url: &Url| url.fragment().map(|fragment| address(fragment).trim_end_matches('/').to_owned());
        found.origin() == wanted.origin()
            && found.path().trim_end_matches('/') == wanted.path().trim_end_matches('/')
            && wanted.query_pairs().all(|field| found.query_pairs().any(|other| other == field))
            && route(wanted).is_none_or(|wanted| Some(wanted) == route(&found))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_page_counts_as_a_redirect() {
        for (wanted, found, same) in [
            ("/home", "/home/?tab=1#top", true),
            ("/home", "/login?next=/home", false),
            ("/?page=home", "/?lang=en&page=home", true),
            ("/?page=home", "/?page=login", false),
            ("/#/home", "/#/login", false),
            ("/home", ":8443/home", false),
        ] {
            let wanted = Url::parse(&format!("https://a.test{wanted}")).unwrap();
            assert_eq!(is_at(&wanted, &format!("https://a.test{found}")), same, "{wanted} {found}");
        }
    }
}
