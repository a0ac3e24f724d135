//! `goto`, `back`, `forward` and `reload`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, NavigateParams, NavigateToHistoryEntryParams, ReloadParams, StopLoadingParams,
};
use drover_schemas::action::{Action, ActionCode, Goto, WaitUntil};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::context::{Page, Run};
use super::outcome::{Done, Failure, Outcome};
use crate::Undo;
use crate::cdp::NetError;
use crate::events::shorten;
use crate::model::{Fetched, Model, Moment, Progress};
use crate::replies::History;
use crate::settings::why_not_in_a_tab;

/// How long to wait for a detail that the result can do without.
const DETAIL: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    loader_id: Option<String>,
    error_text: Option<String>,
    #[serde(default)]
    is_download: bool,
}

/// The URL, if a tab of this session may open it.
pub(super) fn allowed(run: &Run<'_>, url: &str) -> Outcome<Url> {
    let refused =
        |why: &str| Failure::new(ActionCode::NavigationFailed, format!("Cannot open {:?}: {why}.", shorten(url, 200)));
    let parsed =
        Url::parse(url).map_err(|error| refused(&format!("{error}. Give a whole URL, such as https://example.com")))?;
    if !matches!((parsed.scheme(), parsed.path()), ("http" | "https" | "data", _) | ("about", "blank")) {
        return Err(refused("only http, https and data URLs and about:blank are allowed"));
    }
    let Some(reason) = why_not_in_a_tab(&run.browser.model().settings, &parsed) else { return Ok(parsed) };
    run.browser.core.record_blocked(&parsed, reason.clone());
    Err(Failure { code: ActionCode::DomainNotAllowed, ..refused(&reason) })
}

pub(super) async fn goto(run: &Run<'_>, goto: &Goto) -> Outcome {
    let url = allowed(run, &goto.url)?;
    run.notes.lock().revives = true;
    open(&run.page().await?, &url, goto.wait_until).await
}

pub(super) async fn open(page: &Page<'_>, url: &Url, until: WaitUntil) -> Outcome {
    let (run, (since, _stop)) = (page.run, depart(page).await?);
    let started: Started = page.ask(NavigateParams::new(url.as_str())).await?;
    run.notes.lock().revives = false;
    if started.is_download {
        // An outside Chrome may never tell of it.
        let begun = |model: &Model| model.settings.is_outside() || model.downloads.iter().any(|it| it.began_at > since);
        run.browser.until(|model| begun(model).then_some(())).await?;
        return describe(page, "Started a download, and stayed at").await;
    }
    match started.error_text.filter(|text| !text.is_empty()) {
        Some(error) if NetError::of(&error) == NetError::Aborted => {
            let fetching =
                page.with(|tab| tab.main.fetching.clone()).filter(|it| Some(&it.loader) == started.loader_id.as_ref());
            Err(why_unreachable(
                run,
                &Fetched { url: url.to_string(), error: Some(error), ..fetching.unwrap_or_default() },
            ))
        }
        error => {
            let within_document = started.loader_id.is_none();
            page.until(|tab| {
                (if within_document { tab.main.navigated_at } else { tab.main.committed_at } > since).then_some(())
            })
            .await?;
            page.with(|tab| tab.main.fetched.error = tab.main.fetched.error.take().or(error));
            arrive(page, until).await
        }
    }
}

pub(super) async fn reload(run: &Run<'_>, until: WaitUntil) -> Outcome {
    run.notes.lock().revives = true;
    let page = run.page().await?;
    if let Some(url) = page.with(|tab| Url::parse(&tab.main.url).ok().filter(|_| tab.main.awaited)).flatten() {
        return open(&page, &url, until).await;
    }
    let (since, _stop) = depart(&page).await?;
    page.send(ReloadParams::default()).await?;
    follow(&page, since, until).await
}

pub(super) async fn travel(run: &Run<'_>, by: isize, until: WaitUntil) -> Outcome {
    run.notes.lock().revives = true;
    let page = run.page().await?;
    // The history has the page's entry by the time the page answers.
    super::hang::let_go(&page).await?;
    let history: History = loop {
        // Chrome has no history to show while one document gives way to the next.
        match page.ask(GetNavigationHistoryParams {}).await {
            Err(crate::cdp::CdpError::DocumentGone) => tokio::time::sleep(super::RECHECK / 10).await,
            history => break history?,
        }
    };
    let Some(entry) = history.entry(by) else {
        let message = format!("The tab has no {} page.", if by < 0 { "earlier" } else { "later" });
        return Err(Failure::new(ActionCode::NavigationFailed, message));
    };
    if entry.url.starts_with("http") {
        allowed(run, &entry.url)?;
    }
    let (since, _stop) = set_out(&page);
    page.send(NavigateToHistoryEntryParams::new(entry.id)).await?;
    follow(&page, since, until).await
}

async fn depart(page: &Page<'_>) -> Outcome<(Moment, Undo)> {
    super::hang::let_go(page).await?;
    Ok(set_out(page))
}

/// Begins a navigation. If the action ends before that commits, the guard stops it: it would hold up later actions.
fn set_out(page: &Page<'_>) -> (Moment, Undo) {
    page.run.acting();
    page.run.waiting_for("the site to answer, or for the page before it to let go");
    let (core, target) = (page.run.browser.core.clone(), page.target.clone());
    let since = core.model.lock().tick();
    let stop = Undo::new(move || {
        let mut model = core.model.lock();
        let stuck = |tab: &&mut crate::model::Tab| {
            tab.main.is_leaving() && tab.main.navigated_at < since && tab.dialog.is_none()
        };
        if let Some(tab) = model.tab_mut(&target).filter(stuck) {
            tab.main.navigation = None;
            core.connection.send(Some(&tab.session), StopLoadingParams {});
        }
    });
    (since, stop)
}

/// Follows a navigation whose command does not tell how it went.
async fn follow(page: &Page<'_>, since: Moment, until: WaitUntil) -> Outcome {
    let moved = page.until(|tab| {
        // A step in history may move only a frame.
        let moved = tab.frames().any(|(_, frame)| frame.navigated_at > since) && !tab.main.is_leaving();
        (moved || tab.main.navigated_at > since || tab.main.given_up_at > since)
            .then_some(moved || tab.main.navigated_at > since)
    });
    if !moved.await? && page.run.effects().download.is_none() {
        return Err(Failure::new(
            ActionCode::NavigationFailed,
            "The navigation was given up, and the tab is where it was.",
        ));
    }
    page.run.notes.lock().revives = false;
    arrive(page, until).await
}

async fn arrive(page: &Page<'_>, until: WaitUntil) -> Outcome {
    page.run.waiting_for("the page to finish loading. It has arrived, and an earlier `waitUntil` would accept it");
    let progress = Progress::from(until);
    let failed = page.until(|tab| {
        let is_quiet = until != WaitUntil::NetworkIdle || tab.main.has_idled || tab.main.unreachable;
        let arrived = progress == Progress::Committed || (tab.main.has_reached(progress) && is_quiet);
        arrived.then(|| tab.main.unreachable.then(|| tab.main.fetched.clone()))
    });
    match failed.await? {
        Some(fetched)
            if !matches!(
                fetched.error.as_deref().map(NetError::of),
                Some(NetError::EmptyErrorPage | NetError::Unauthorized)
            ) =>
        {
            Err(why_unreachable(page.run, &fetched))
        }
        _ => describe(page, "Opened").await,
    }
}

async fn describe(page: &Page<'_>, verb: &str) -> Outcome {
    let title: String = timeout(DETAIL, page.read("title", json!([]))).await.unwrap_or(Ok(String::new()))?;
    let (url, status) = page.with(|tab| (tab.main.url.clone(), tab.main.fetched.status)).unwrap_or_default();
    // What the page does from here on is its own business.
    page.run.notes.lock().acted = false;
    Done::new(format!("{verb} {}", shorten(&url, 200))).with(json!({"url": url, "title": title, "status": status}))
}

pub(super) fn is_navigation(action: &Action) -> bool {
    matches!(action, Action::Goto(_) | Action::Back(_) | Action::Forward(_) | Action::Reload(_))
}

/// Where a navigation was when a dialog stopped it. The page cannot be asked for its title.
pub(super) fn held_up(run: &Run<'_>) -> Outcome {
    let model = run.browser.model();
    let main = run.tab(&model).map(|tab| &tab.main);
    let (url, status) = (main.map(|main| &main.url), main.and_then(|main| main.fetched.status));
    Done::new("A dialog opened").with(json!({"url": url, "title": "", "status": status}))
}

/// Says why a document could not be fetched, with what the egress proxy knows of it.
pub(super) fn why_unreachable(run: &Run<'_>, fetched: &Fetched) -> Failure {
    let known = run.browser.core.options.network.explain(run.network_mark, &fetched.url);
    let error = fetched.error.as_deref().unwrap_or("net::ERR_FAILED");
    let why = match (&known, fetched.status) {
        (Some(entry), _) => entry.connection.reason.clone(),
        (None, Some(status)) => format!("the site answered {status}, with no page ({error})"),
        (None, None) => error.to_owned(),
    };
    let code =
        if known.is_some_and(|it| it.blocked) { ActionCode::DomainNotAllowed } else { ActionCode::NavigationFailed };
    Failure::new(code, format!("Cannot open {}: {why}.", shorten(&fetched.url, 200)))
}
