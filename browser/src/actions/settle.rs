//! Waits for what input has set off, so that the next action sees the page that it led to.

use std::time::Duration;

use tokio::time::timeout;

use super::context::Run;
use super::outcome::Outcome;
use crate::model::{Frame, Model, Progress};

/// How long the browser may take to begin a navigation, window or download that a page has asked for. It may never do so: the
/// page can cancel, or name a scheme that Chrome does not open, and no event says so.
const BEGINNING: Duration = Duration::from_secs(1);

/// The page must have handled the input by now, and so have told what it asks for.
pub(super) async fn settle(run: &Run<'_>) -> Outcome<()> {
    loop {
        let begun = run.browser.until(|model| (!is_asking(run, model)).then_some(()));
        if timeout(BEGINNING, begun).await.is_err() {
            forget_requests(run);
        }
        run.waiting_for("the page that the action led to. The action itself was carried out");
        let arrived = |model: &mut Model| {
            let parsed = followed(run, model).iter().all(|frame| {
                !frame.is_leaving() && (frame.committed_at < run.began || frame.progress >= Progress::Parsed)
            });
            parsed.then(|| !is_asking(run, model))
        };
        if run.browser.until(arrived).await? {
            return Ok(());
        }
    }
}

/// Whether a navigation that the action caused has yet to commit.
pub(super) fn is_leaving(run: &Run<'_>) -> bool {
    followed(run, &run.browser.model()).iter().any(|frame| frame.is_leaving())
}

/// The frames whose navigations count as the action's. An advertisement that reloads itself holds nothing up.
fn followed<'a>(run: &Run<'_>, model: &'a Model) -> Vec<&'a Frame> {
    let Some(tab) = run.tab(model) else { return Vec::new() };
    let acted_on = run.notes.lock().frame.clone();
    let counts = |(id, frame): &(&String, &Frame)| {
        frame.navigation.or(frame.arrived_by).is_some_and(|navigation| {
            navigation.since > run.began && (navigation.by_user || **id == tab.target || Some(*id) == acted_on.as_ref())
        })
    };
    tab.frames().filter(counts).map(|(_, frame)| frame).collect()
}

fn is_asking(run: &Run<'_>, model: &Model) -> bool {
    let window = run.tab(model).is_some_and(|tab| tab.opening.iter().any(|(at, _)| *at > run.began))
        && model.popups.back().is_none_or(|popup| popup.at < run.began);
    let download = run.tab(model).is_some_and(|tab| tab.expects_download(run.began))
        && model.downloads.back().is_none_or(|download| download.began_at < run.began);
    window || download || followed(run, model).iter().any(|frame| frame.navigation.is_some_and(|it| !it.started))
}

fn forget_requests(run: &Run<'_>) {
    let target = run.notes.lock().tab.as_ref().map(|(target, _)| target.clone());
    let mut model = run.browser.model();
    let Some(tab) = target.and_then(|target| model.tab_mut(&target)) else { return };
    tab.opening.clear();
    (tab.download_asked_at, tab.main.given_up_at) = (0, 0);
    for frame in tab.frames_mut() {
        frame.navigation.take_if(|navigation| !navigation.started);
    }
}
