//! A tab's history, which lives in Chrome's browser process.
//!
//! A page announces its navigation a moment before that process has it, and no event marks the moment. So these
//! calls are made again after a short pause.

use std::time::Duration;

use futures::future::join_all;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::shared::{BROWSER_PATIENCE, Failure, Shared, answer};
use super::tab::{Phase, Tab};
use crate::cdp::{CdpError, Connection};
use crate::replies::History;

/// How long a capture gives a tab to finish changing pages. The next capture asks again.
const CAPTURE_PATIENCE: Duration = Duration::from_secs(1);

/// Makes a call that Chrome refuses while one page gives way to the next.
pub(super) async fn call<T: DeserializeOwned>(
    connection: &Connection,
    session: &str,
    method: &str,
    params: Value,
) -> Result<T, Failure> {
    let started = Instant::now();
    loop {
        match answer(connection.call(Some(session), method, &params)).await {
            Err(Failure::Cdp(CdpError::DocumentGone)) if started.elapsed() < BROWSER_PATIENCE => {
                sleep(started.elapsed() / 4).await;
            }
            result => return result,
        }
    }
}

/// Brings up to date the histories of the tabs that have navigated.
pub(super) async fn refresh(shared: &Shared) {
    let due = |(target, tab): (&String, &Tab)| (tab.navigated && tab.phase == Phase::Live).then(|| target.clone());
    let targets: Vec<String> = shared.model().tabs.iter().filter_map(due).collect();
    if !targets.is_empty() {
        let reading = join_all(targets.iter().map(|target| read(shared, target)));
        let _ = tokio::time::timeout(CAPTURE_PATIENCE, reading).await;
    }
}

async fn read(shared: &Shared, target: &str) -> Option<()> {
    // Chrome cleans some URLs for its history, so the two may never agree.
    for pause_ms in [Some(1), Some(5), Some(25), None] {
        let (session, commits) = shared.model().tabs.get(target).map(|tab| (tab.session.clone(), tab.commits))?;
        let listing: History =
            call(shared.connection(), &session, "Page.getNavigationHistory", json!({})).await.ok()?;
        let pause_ms = {
            let mut model = shared.model();
            let tab = model.tabs.get_mut(target)?;
            tab.history.entries = listing.entries.into_iter().map(|entry| entry.url).collect();
            (tab.history.index, tab.dirty, tab.navigated) = (listing.current_index, true, tab.commits != commits);
            let current = tab.history.entries.get(tab.history.index);
            let behind = tab.top().is_some_and(|top| top.url.starts_with("http") && current != Some(&top.url));
            tab.navigated |= behind && pause_ms.is_some();
            pause_ms.filter(|_| behind)?
        };
        sleep(Duration::from_millis(pause_ms)).await;
    }
    Some(())
}
