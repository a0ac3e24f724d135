//! Follows the tabs for a viewer, and decides which one it shows.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::GetNavigationHistoryParams;
use chromiumoxide::cdp::browser_protocol::target::GetTargetsParams;
use tokio::time::timeout;

use super::Viewer;
use super::messages::{Output, Tab, Tabs};
use crate::events::shorten;
use crate::model::{Model, Moment, Progress};
use crate::replies::{History, Titles};

/// Chrome has no event for a title that a script changes.
const TITLES_EVERY: Duration = Duration::from_secs(1);
/// Keeps a page that changes its address in a loop from flooding the viewer.
const AT_MOST_EVERY: Duration = Duration::from_millis(30);

/// What has been followed so far.
struct Followed {
    current: Option<String>,
    popup: Moment,
    opener: Option<String>,
}

impl Followed {
    /// The tab to show: a new popup or a new current tab as it comes, and the opener of one that has closed.
    fn next(&mut self, model: &Model, shown: Option<&str>) -> Option<String> {
        let current = model.current_index().map(|index| model.tabs[index].target.clone());
        let switched = current.as_deref().filter(|_| current != self.current);
        let popup = model.popups.back().filter(|popup| popup.at > self.popup).map(|popup| &*popup.target);
        let choices = [popup, switched, shown, self.opener.as_deref(), current.as_deref()];
        let tab = choices.into_iter().flatten().find_map(|target| model.tab(target)).or(model.tabs.last());
        *self = Self { current, popup: model.now, opener: tab.and_then(|tab| tab.opener.clone()) };
        Some(tab?.target.clone())
    }
}

fn list(model: &Model, shown: Option<&str>) -> Vec<Tab> {
    let current = model.current_index();
    let tab = |(index, tab): (usize, &crate::model::Tab)| Tab {
        target: tab.target.clone(),
        id: tab.id.clone(),
        url: shorten(&model.secrets.typed.hide_in_url(&tab.main.url), 8192),
        title: String::new(),
        loading: tab.main.is_leaving() || (tab.main.committed_at > 0 && !tab.main.has_reached(Progress::Loaded)),
        crashed: tab.crashed,
        unreachable: tab.main.unreachable,
        shown: shown == Some(&tab.target),
        current: current == Some(index),
        dialog: tab.dialog.clone(),
        asked: tab.dialog.as_ref().and(model.last_dialog.as_ref()).map_or(0, |(at, _)| *at),
    };
    model.tabs.iter().enumerate().map(tab).collect()
}

impl Viewer {
    pub(super) async fn follow_tabs(&self) {
        let mut followed = Followed { current: None, popup: self.browser.model().now, opener: None };
        let (mut choices, mut told) = (self.shown.subscribe(), None);
        loop {
            let (shown, tabs) = {
                let model = self.browser.model();
                let shown = followed.next(&model, choices.borrow().as_deref());
                let tabs = list(&model, shown.as_deref());
                (shown, tabs)
            };
            self.show(shown.clone());
            choices.mark_unchanged();
            let described = self.describe(tabs.clone()).await;
            if told.as_ref() != Some(&described) {
                told = Some(described.clone());
                self.tell(Output::Tabs(described)).await;
            }
            tokio::time::sleep(AT_MOST_EVERY).await;
            let changed = self.browser.until(|model| (list(model, shown.as_deref()) != tabs).then_some(()));
            tokio::select! {
                changed = changed => if changed.is_err() { return },
                _ = timeout(TITLES_EVERY, choices.changed()) => {}
            }
        }
    }

    async fn describe(&self, mut tabs: Vec<Tab>) -> Tabs {
        let titles = timeout(TITLES_EVERY, self.browser.connection().ask::<Titles>(None, GetTargetsParams::default()));
        let (titles, history) = tokio::join!(titles, self.history());
        let titles = titles.ok().and_then(Result::ok).unwrap_or_default();
        for tab in &mut tabs {
            tab.title = shorten(&self.browser.model().secrets.typed.hide_in_url(titles.of(&tab.target)), 512);
        }
        Tabs { tabs, can_go_back: history.entry(-1).is_some(), can_go_forward: history.entry(1).is_some() }
    }

    pub(super) async fn history(&self) -> History {
        let connection = self.browser.connection();
        let Some(asked) = self.with(|tab| connection.ask(Some(&tab.session), GetNavigationHistoryParams {})) else {
            return History::default();
        };
        timeout(TITLES_EVERY, asked).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}
