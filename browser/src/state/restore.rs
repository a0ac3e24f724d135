//! A restore, in two steps. First cookies, storage and histories go in, with no request to any site. Only then do
//! the tabs load, since any page may read any of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_schemas::{SkipKind, Skipped};
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::cookies::Jar;
use super::format::{FrameState, Overview, Page, Saved, SavedTab, Seeds};
use super::model::Model;
use super::route::{self, BLANK, Finish, Route, Stop};
use super::script::literal;
use super::shared::{BROWSER_PATIENCE, Failure, HIDDEN_TABS, Shared, answer, skipped};
use super::stub::{HiddenTab, Stubs};
use super::tab::{Held, Phase};
use super::{history, load};
use crate::cdp::Ignored;

const FORM_NOTICE: &str = "A form submission made this page. It was not sent again when the session was restored.";

/// A tab on its way back.
struct Returning {
    target: String,
    route: Route,
    history_state: Option<String>,
}

pub(super) async fn run(shared: &Arc<Shared>, jar: &mut Jar, saved: Saved) -> Result<Vec<Skipped>, Failure> {
    let Saved { local, overview, tabs, foreign, .. } = saved;
    shared.update(|model| (model.local, model.foreign) = (local.areas, foreign));
    shared.browser.set_next_ref(overview.next_ref);
    let (mut local, mut skips) = (local.seeds, session_notes(&overview));

    let _no_downloads = (!tabs.is_empty()).then(|| shared.browser.refuse_downloads());
    let (tabs, current) = open_tabs(shared, &overview, tabs, &mut local, &mut skips).await?;
    let walks = try_join_all(tabs.into_iter().map(|tab| walk(shared, tab)));
    let leftovers = Mutex::new(route::leftovers(local));
    let hidden = async { Ok(join_all((0..HIDDEN_TABS).map(|_| seed_hidden(shared, &leftovers))).await) };
    let (refused, walked, unseeded) = tokio::try_join!(jar.restore(shared.connection()), walks, hidden)?;
    skips.extend(refused.into_iter().chain(unseeded.into_iter().flatten()));

    let loads = walked.into_iter().map(|(target, finish, mut skips)| {
        let is_current = current.as_ref() == Some(&target);
        async move {
            skips.extend(load::run(shared, &target, finish, is_current).await);
            skips
        }
    });
    skips.extend(join_all(loads).await.into_iter().flatten());

    let mut distinct: Vec<Skipped> = Vec::new();
    for skip in skips {
        if !distinct.contains(&skip) {
            distinct.push(skip);
        }
    }
    Ok(distinct)
}

fn session_notes(overview: &Overview) -> Vec<Skipped> {
    let unread = "its latest changes could not be read, so it is as it was before them";
    let mut notes: Vec<_> = overview.unread.iter().map(|url| skipped(SkipKind::LocalStorage, url, unread)).collect();
    if overview.other_contexts {
        notes.push(skipped(SkipKind::CdpContext, "", "only the default browser context is saved"));
    }
    notes
}

/// What the capture knew that it was leaving out.
fn tab_notes(url: &str, linked: bool, page: &Page) -> Vec<Skipped> {
    let mut notes = Vec::new();
    if linked {
        notes.push(skipped(SkipKind::Opener, url, "the popup no longer has a window.opener"));
    }
    if let Some(why) = &page.stale {
        notes.push(skipped(SkipKind::Tab, url, format!("{why}, so its form values and scroll may be older ones")));
    }
    for frame in &page.frames {
        for unsaved in &frame.unsaved {
            let (kind, reason) = match unsaved.as_str() {
                "sensitive" => (SkipKind::SensitiveField, "password, card and one-time-code fields are never stored"),
                "file" => (SkipKind::FormValue, "a file input has to be given its file again"),
                "hidden" => (SkipKind::FormValue, "a hidden input that the page had set may hold a token or a secret"),
                "closedRoot" => (SkipKind::FormValue, "fields in a closed shadow root cannot be read"),
                _ => (SkipKind::FormValue, "a field could not be stored"),
            };
            notes.push(skipped(kind, load::frame_url(&frame.place, url), reason));
        }
    }
    notes
}

/// The targets of up to `count` blank tabs, in the browser's order, which need not be the order of the calls.
async fn blank_tabs(shared: &Shared, count: usize) -> Result<Vec<String>, Failure> {
    let browser = &shared.browser;
    let deadline = Instant::now() + BROWSER_PATIENCE * 4;
    let opening = join_all((browser.tab_list().tabs.len()..count).map(|_| browser.open_tab()));
    timeout_at(deadline, opening).await.map_err(|_| Failure::Timeout)?;
    let targets: Vec<String> = browser.tab_list().tabs.into_iter().take(count).map(|view| view.target).collect();
    let is_ready = |model: &Model, target| model.tabs.get(target).is_some_and(|tab| tab.ready);
    shared.until(deadline, |model| targets.iter().all(|target| is_ready(model, target)).then_some(())).await?;
    Ok(targets)
}

/// Opens a blank tab for each saved one, and plans its route. Also returns the current tab's target.
async fn open_tabs(
    shared: &Shared,
    overview: &Overview,
    mut saved: BTreeMap<u64, SavedTab>,
    local: &mut Seeds,
    skips: &mut Vec<Skipped>,
) -> Result<(Vec<Returning>, Option<String>), Failure> {
    let browser = &shared.browser;
    let saved: Vec<(u64, SavedTab)> = overview.order.iter().filter_map(|number| saved.remove_entry(number)).collect();
    let opened = blank_tabs(shared, saved.len()).await?;
    let targets: BTreeMap<u64, String> = saved.iter().map(|(number, _)| *number).zip(opened).collect();

    let mut returning = Vec::new();
    for (number, SavedTab { history, page, session }) in saved {
        let mut history = route::restorable(history, skips);
        let url = history.entries[history.index].clone();
        let Some(target) = targets.get(&number).cloned() else {
            skips.push(skipped(SkipKind::Tab, &url, "no more tabs could be opened"));
            continue;
        };
        skips.extend(tab_notes(&url, std::mem::take(&mut history.linked), &page));
        if !history.id.is_empty() {
            browser.set_identity(
                &target,
                &history.id,
                history.opener.and_then(|n| targets.get(&n)).map(String::as_str),
            );
        }
        let history_state =
            page.frames.iter().find(|frame| frame.place.is_empty()).and_then(|top| top.history_state.clone());
        let route = route::plan(&history, history_state.is_some(), session.seeds, local);
        let loads = matches!(route.finish, Finish::Navigate(_) | Finish::Reload);

        let mut model = shared.model();
        model.next_tab = model.next_tab.max(number.saturating_add(1));
        let tab = model.tabs.get_mut(&target).ok_or(Failure::Page)?;
        (tab.number, tab.history, tab.session_storage, tab.phase) = (number, history, session.areas, Phase::Stubs);
        for frame in page.frames.into_iter().filter(|_| loads) {
            let state = FrameState { unsaved: Vec::new(), ..frame };
            if !state.is_empty() {
                tab.held.insert(state.place.clone(), Held { state, offered: None, answered: false });
            }
        }
        returning.push(Returning { target, route, history_state });
    }
    let current = overview.current.and_then(|number| targets.get(&number)).cloned();
    if let Some(target) = &current {
        browser.set_current(target);
    }
    Ok((returning, current))
}

/// Takes a tab through its stubs, and leaves it one step from its page.
async fn walk(shared: &Shared, tab: Returning) -> Result<(String, Finish, Vec<Skipped>), Failure> {
    let Returning { target, route, history_state } = tab;
    let Route { detours, entries, current, finish } = route;
    let mut skips = Vec::new();
    if detours.is_empty() && entries.len() <= 1 && entries.iter().all(|stop| stop.url == BLANK) {
        return Ok((target, finish, skips));
    }
    let _muted = shared.browser.mute(&target);
    let walker = Walker { shared, target: &target, stubs: Stubs::serve(shared, &target).await? };
    let starts_blank = detours.is_empty() && entries.first().is_some_and(|stop| stop.url == BLANK);
    for stop in detours {
        let arrived = walker.commit(walker.stubs.go(&stop.url)).await;
        skips.extend(seed(&walker.stubs, stop, arrived).await);
    }

    let (count, mut previous, mut current_id) = (entries.len(), String::new(), None);
    for (index, stop) in entries.into_iter().enumerate() {
        let arrived = if index == 0 && starts_blank {
            Ok(())
        } else if stop.url == previous {
            // Navigating to the same URL would replace the entry.
            walker.commit(walker.run("history.pushState(null, '')")).await
        } else {
            walker.commit(walker.stubs.go(&stop.url)).await
        };
        if index == 0 && !starts_blank {
            walker.ask::<Ignored>("Page.resetNavigationHistory", json!({})).await?;
        }
        if index == current && index + 1 < count {
            let history: crate::replies::History = walker.ask("Page.getNavigationHistory", json!({})).await?;
            current_id = history.entry(0).map(|entry| entry.id);
        }
        if arrived.is_err() && index != current {
            skips.push(skipped(SkipKind::History, &stop.url, "the entry could not be put back"));
        }
        previous.clone_from(&stop.url);
        skips.extend(seed(&walker.stubs, stop, arrived).await);
    }

    if let Some(id) = current_id {
        let back = walker.ask::<Ignored>("Page.navigateToHistoryEntry", json!({"entryId": id}));
        walker.commit(async { back.await.map(drop) }).await?;
    }
    // On an error page these fail, and the load that follows reports it.
    if let Some(state) = history_state {
        let _ = walker.commit(walker.run(&format!("history.replaceState(JSON.parse({}), '')", literal(&state)))).await;
    }
    if finish == Finish::KeepStub {
        let _ = walker.stubs.call::<Ignored>(&format!("explain({})", literal(&FORM_NOTICE))).await;
    }
    drop(walker);
    Ok((target, finish, skips))
}

struct Walker<'a> {
    shared: &'a Shared,
    target: &'a str,
    stubs: Stubs,
}

impl Walker<'_> {
    /// Starts a navigation, and waits until the tab has made it.
    async fn commit(&self, start: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let commits = |model: &Model| model.tabs.get(self.target).map(|tab| tab.commits);
        let before = commits(&self.shared.model());
        start.await?;
        let deadline = Instant::now() + BROWSER_PATIENCE;
        self.shared.until(deadline, |model| (commits(model) != before).then_some(())).await?;
        // Until the history has it too, a step back to the URL before would replace this entry. Chrome holds a call to
        // the page back until it has a new document's entry.
        self.ask::<Ignored>("Runtime.evaluate", json!({"expression": "0"})).await?;
        self.ask::<Ignored>("Page.getNavigationHistory", json!({})).await.map(drop)
    }

    async fn run(&self, expression: &str) -> Result<(), Failure> {
        let reply =
            super::script::evaluate::<Ignored>(self.shared.connection(), &self.stubs.session.id, None, expression);
        answer(reply).await?.value().map(drop)
    }

    async fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Failure> {
        history::call(self.shared.connection(), &self.stubs.session.id, method, params).await
    }
}

/// Takes one hidden tab through stops until none is left.
async fn seed_hidden(shared: &Shared, stops: &Mutex<Vec<Stop>>) -> Vec<Skipped> {
    let (mut skips, mut hidden) = (Vec::new(), None);
    let next = || stops.lock().pop();
    while let Some(stop) = next() {
        let tab = match hidden.take() {
            Some(tab) => Ok(tab),
            None => HiddenTab::open(shared).await,
        };
        match tab {
            Ok(tab) => {
                let arrived = tab.stubs.go(&stop.url).await;
                let lost = seed(&tab.stubs, stop, arrived).await;
                // A tab that failed once may be stuck.
                hidden = lost.is_empty().then_some(tab);
                skips.extend(lost);
            }
            Err(failure) => {
                skips.extend(stop.seeds.keys().map(|area| unseeded(SkipKind::LocalStorage, &area.origin, &failure)));
            }
        }
    }
    skips
}

/// Writes a stop's storage. What fails stays in the recorder's copy, for the next restore.
async fn seed(stubs: &Stubs, stop: Stop, arrived: Result<(), Failure>) -> Vec<Skipped> {
    let mut skips = Vec::new();
    for (area, order) in stop.seeds {
        let kinds = [(SkipKind::LocalStorage, order.local.len()), (SkipKind::SessionStorage, order.session.len())];
        let written = if arrived.is_ok() { stubs.run(&area, order).await.map(drop) } else { Ok(()) };
        if let Some(failure) = arrived.as_ref().err().or(written.as_ref().err()) {
            let lost = kinds.iter().filter(|(_, items)| *items > 0);
            skips.extend(lost.map(|(kind, _)| unseeded(*kind, &area.origin, failure)));
        }
    }
    skips
}

fn unseeded(kind: SkipKind, origin: &str, failure: &Failure) -> Skipped {
    skipped(kind, origin, format!("it could not be written back: {failure}"))
}
