//! Loads a restored tab from its site. A restore waits only so long; the page still gets its state when it comes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use drover_schemas::{SkipKind, Skipped};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::area::{address, web_origin};
use super::format::Place;
use super::history;
use super::model::Model;
use super::replay::{self, MOUNT_PATIENCE};
use super::route::Finish;
use super::script::{REFUSE_DOWNLOADS, literal};
use super::shared::{Shared, skipped, tell};
use super::tab::{Phase, Tab};
use crate::cdp::Ignored;
use crate::page::WORLD_NAME;

/// How long a site gets to begin its answer. The next action needs the current tab, so that one gets longer.
const ANSWER_PATIENCE: Duration = Duration::from_secs(3);
const CURRENT_ANSWER_PATIENCE: Duration = Duration::from_secs(5);
/// How long the page then gets to load.
const LOAD_PATIENCE: Duration = Duration::from_secs(5);

const KEPT: &str = "its state is kept for when the page loads";

/// The URL that names a frame's origin.
pub(super) fn frame_url<'a>(place: &'a Place, top: &'a str) -> &'a str {
    place.iter().rev().map(|(url, _)| url.as_str()).find(|url| web_origin(url).is_some()).unwrap_or(top)
}

pub(super) async fn run(shared: &Arc<Shared>, target: &str, finish: Finish, is_current: bool) -> Vec<Skipped> {
    let waiting = shared.update(|model| {
        let tab = model.tabs.get_mut(target)?;
        (tab.phase, tab.dirty) = (Phase::Waiting, true);
        Some((tab.session.clone(), tab.history.clone(), tab.held.len()))
    });
    let Some((session, history, held)) = waiting else { return Vec::new() };
    let url = history.entries[history.index].clone();
    if !history.downloads.is_empty() {
        refuse_downloads(shared, target, &session, &history.downloads);
    }
    match finish {
        Finish::Blank => return Vec::new(),
        Finish::KeepStub if !history.posted => {
            let reason = "the page's URL held a password, card or code, which is not stored";
            return vec![skipped(SkipKind::SensitiveField, &url, reason)];
        }
        Finish::KeepStub => {
            return vec![skipped(SkipKind::PostPage, &url, "a POST made the page, and is not sent again")];
        }
        Finish::Reload => reload(shared, &session),
        Finish::Navigate(url) => {
            shared.browser.await_page(target, &url);
            tell(shared.connection(), Some(&session), "Page.navigate", json!({"url": url}));
        }
    }
    if let Err(reason) = arrive(shared, target, &url, is_current).await {
        return vec![skipped(SkipKind::Tab, &url, reason)];
    }
    if held == 0 { Vec::new() } else { settle(shared, target, &url).await }
}

/// Its reply comes only with the site's.
fn reload(shared: &Shared, session: &str) {
    let (connection, session) = (shared.connection().clone(), session.to_owned());
    shared.spawn(async move { drop(history::call::<Ignored>(&connection, &session, "Page.reload", json!({})).await) });
}

/// Applies to the tab's next page, and to no later one.
fn refuse_downloads(shared: &Arc<Shared>, target: &str, session: &str, had: &BTreeSet<String>) {
    let script = json!({"source": format!("({REFUSE_DOWNLOADS})({})", literal(had)), "worldName": WORLD_NAME});
    let added = shared.connection().call::<Value>(Some(session), "Page.addScriptToEvaluateOnNewDocument", script);
    let (task, target, session) = (shared.clone(), target.to_owned(), session.to_owned());
    shared.spawn(async move {
        let arrived = |model: &Model| model.tabs.get(&target).is_none_or(|tab| tab.phase == Phase::Live).then_some(());
        if let (Ok(script), _) = tokio::join!(added, task.until(Instant::now() + replay::GIVE_UP, arrived)) {
            tell(task.connection(), Some(&session), "Page.removeScriptToEvaluateOnNewDocument", script);
        }
    });
}

/// Waits for the page. The error says why it is not the one that was saved.
async fn arrive(shared: &Shared, target: &str, url: &str, is_current: bool) -> Result<(), String> {
    let patience = if is_current { CURRENT_ANSWER_PATIENCE } else { ANSWER_PATIENCE };
    let top = |model: &Model| {
        let top = model.tabs.get(target).filter(|tab| tab.phase == Phase::Live)?.top()?;
        Some((top.session.clone(), top.url.clone(), top.failed))
    };
    let mut committed = shared.until(Instant::now() + patience, top).await;
    // A busy machine is not the site's fault.
    if committed.is_err() && shared.browser.has_answer(target) {
        committed = shared.until(Instant::now() + LOAD_PATIENCE, top).await;
    }
    let Ok((session, reached, failed)) = committed else {
        return Err(format!("the site has not answered yet; {KEPT}"));
    };
    if failed {
        return Err(format!("the page could not be loaded; {KEPT}"));
    }

    let deadline = Instant::now() + LOAD_PATIENCE;
    // A confirm or prompt stops the page until an action answers it. An alert is gone at once.
    let stopped_by_dialog = async {
        while shared.until(deadline, |model| model.tabs.get(target)?.dialog.then_some(())).await.is_ok() {
            let closed = |model: &Model| (!model.tabs.get(target)?.dialog).then_some(());
            if shared.until(Instant::now() + Duration::from_millis(250), closed).await.is_err() {
                return "the page has opened a dialog";
            }
        }
        "the page is still loading"
    };
    let status = tokio::select! {
        // It fails when the page goes on to another by itself.
        ready = replay::ready(shared, &session, target) => ready.unwrap_or_default(),
        why = stopped_by_dialog => return Err(format!("{why}; {KEPT}")),
    };
    if status >= 500 {
        Err(format!("the site answered with status {status}; {KEPT}"))
    } else if address(&reached) != address(url) {
        Err("the site sent the tab to another page".to_owned())
    } else {
        Ok(())
    }
}

/// Waits for the frames to take their form values, and lists those that have not.
async fn settle(shared: &Shared, target: &str, url: &str) -> Vec<Skipped> {
    let done = |wanted: fn(&Tab) -> bool| move |model: &Model| model.tabs.get(target).is_none_or(wanted).then_some(());
    let all_offered: fn(&Tab) -> bool = |tab| {
        let overdue = |state: &super::format::FrameState| state.fields.iter().all(|field| field.overdue);
        tab.held.values().all(|held| held.offered.is_some() || (overdue(&held.state) && held.state.scrolls.is_empty()))
    };
    let all_answered: fn(&Tab) -> bool = |tab| tab.held.values().all(|held| held.answered || held.offered.is_none());
    let _ = shared.until(Instant::now() + MOUNT_PATIENCE, done(all_offered)).await;
    let _ = shared.until(Instant::now() + LOAD_PATIENCE, done(all_answered)).await;

    let mut model = shared.model();
    let Some(tab) = model.tabs.get_mut(target) else { return Vec::new() };
    tab.dirty = true;
    let mut skips = Vec::new();
    for (place, held) in &mut tab.held {
        if held.offered.is_none() {
            held.state.scrolls.clear();
            held.state.fields.iter_mut().for_each(|field| field.overdue = true);
        }
        let reason = match held.state.fields.len() {
            0 => continue,
            1 => "1 field is not on the page, or refused its value".to_owned(),
            count => format!("{count} fields are not on the page, or refused their values"),
        };
        skips.push(skipped(SkipKind::FormValue, frame_url(place, url), reason));
    }
    skips
}
