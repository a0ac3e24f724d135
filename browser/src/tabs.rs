//! Opens and arranges tabs, for actions and for restoring a session.

use chromiumoxide::cdp::browser_protocol::page::GetFrameTreeParams;
use chromiumoxide::cdp::browser_protocol::target::{ActivateTargetParams, CreateTargetParams};
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::Browser;
use crate::cdp::CdpError;
use crate::model::{Current, Model, Tab};

#[derive(Debug, Clone)]
pub struct TabList {
    pub tabs: Vec<TabView>,
    pub current: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct TabView {
    /// Chrome's id of the tab.
    pub target: String,
    /// The id that users see.
    pub id: String,
    /// The target of the tab that opened it, while that is open.
    pub opener: Option<String>,
    pub url: String,
    /// Its page was fetched by another method than GET.
    pub posted: bool,
    pub dialog_open: bool,
    pub crashed: bool,
}

/// Undoes a change to the browser when dropped.
#[must_use]
pub(crate) struct Undo(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Undo {
    pub(crate) fn new(undo: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(undo)))
    }

    /// Keeps the change.
    pub(crate) fn cancel(mut self) {
        self.0 = None;
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        if let Some(undo) = self.0.take() {
            undo();
        }
    }
}

impl Browser {
    pub fn tab_list(&self) -> TabList {
        let model = self.model();
        let view = |tab: &Tab| TabView {
            target: tab.target.clone(),
            id: tab.id.clone(),
            opener: tab.opener.clone().filter(|opener| model.tab(opener).is_some()),
            url: tab.main.url.clone(),
            posted: tab.main.fetched.posted,
            dialog_open: tab.dialog.is_some(),
            crashed: tab.crashed,
        };
        TabList { tabs: model.tabs.iter().map(view).collect(), current: model.current_index() }
    }

    /// The target of the tab with this id, or else at this index, or else of the current one.
    pub fn find_tab(&self, index: Option<usize>, id: Option<&str>) -> Option<String> {
        let model = self.model();
        let found = match id {
            Some(id) => model.tabs.iter().find(|tab| tab.id == id),
            None => index.or(model.current_index()).and_then(|index| model.tabs.get(index)),
        };
        found.map(|tab| tab.target.clone())
    }

    /// Adds a blank tab after the others, with the session's settings, and gives its target.
    pub(crate) async fn open_tab(&self) -> Result<String, CdpError> {
        let is_outside = self.model().settings.is_outside();
        let target = if is_outside { self.core.create_outside().await? } else { self.create(false).await? };
        // A navigation would overtake the commands that set the tab up.
        let session = self.model().tab(&target).ok_or(CdpError::Detached)?.session.clone();
        self.connection().send(Some(&session), GetFrameTreeParams {}).await?;
        Ok(target)
    }

    /// Opens a blank page that is never one of the session's tabs, and gives its target.
    pub(crate) async fn open_hidden(&self) -> Result<String, CdpError> {
        self.create(true).await
    }

    async fn create(&self, hidden: bool) -> Result<String, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }

        let (core, (done, created)) = (self.core.clone(), oneshot::channel());
        // A duty, because paused pages must be sorted even if the caller gives up.
        self.core.spawn(async move {
            let _turn = core.creating.lock().await;
            core.model.lock().unsorted = Some(Vec::new());
            let blank =
                CreateTargetParams { background: hidden.then_some(true), ..CreateTargetParams::new("about:blank") };
            // Chrome announces the page before it answers.
            let target = core.connection.ask::<Created>(None, blank).await.map(|created| created.target_id);
            let mut model = core.model.lock();
            for page in model.unsorted.take().unwrap_or_default() {
                let id = &page.target_info.target_id;
                if target.as_ref() != Ok(id) {
                    core.add_popup(&mut model, page);
                } else if hidden {
                    crate::model::push_bounded(&mut model.hidden, 256, id.clone());
                    core.leave_alone(&page);
                } else {
                    core.add_tab(&mut model, page);
                }
            }
            core.changed.notify_waiters();
            let _ = done.send(target);
        });
        created.await.unwrap_or(Err(CdpError::Closed))
    }

    pub(crate) fn set_current(&self, target: &str) {
        let mut model = self.model();
        if model.tab(target).is_some() {
            model.current = Current::Tab(target.to_owned());
            self.connection().send(None, ActivateTargetParams::new(target.to_owned()));
        }
    }

    /// Gives a restored tab the id and the opener (a target) that it had.
    pub(crate) fn set_identity(&self, target: &str, id: &str, opener: Option<&str>) {
        if let Some(tab) = self.model().tab_mut(target) {
            (tab.id, tab.opener) = (id.to_owned(), opener.map(str::to_owned));
        }
    }

    /// Makes `url` the tab's own, for `tabs` and `reload`, until its next page comes.
    pub(crate) fn await_page(&self, target: &str, url: &str) {
        if let Some(tab) = self.model().tab_mut(target) {
            (tab.main.url, tab.main.awaited) = (url.to_owned(), true);
        }
    }

    /// Whether a site has answered the tab with a page that Chrome has yet to show.
    pub(crate) fn has_answer(&self, target: &str) -> bool {
        let answered = |Tab { main, .. }: &Tab| main.fetching.status.is_some() && main.fetching.loader != main.loader;
        self.model().tab(target).is_some_and(answered)
    }

    /// The `uniqueContextId` of Drover's world in a frame, as far as Chrome has told.
    pub(crate) fn world_of(&self, target: &str, frame: &str) -> Option<String> {
        Some(self.model().tab(target)?.frame(frame)?.world.as_ref()?.unique_id.clone())
    }

    /// Whether the recorder has said that it runs in the tab's present page.
    pub(crate) fn is_recorded(&self, target: &str) -> bool {
        self.model().tab(target).is_some_and(|tab| tab.recording_since > tab.main.committed_at)
    }

    /// Keeps what a tab does out of [`Browser::events`].
    pub(crate) fn mute(&self, target: &str) -> Undo {
        let target = target.to_owned();
        self.count(move |model| Some(&mut model.tab_mut(&target)?.muted))
    }

    /// Cancels each download that begins.
    pub(crate) fn refuse_downloads(&self) -> Undo {
        self.count(|model| Some(&mut model.refusing_downloads))
    }

    fn count(&self, counter: impl Fn(&mut Model) -> Option<&mut usize> + Send + Sync + 'static) -> Undo {
        counter(&mut self.model()).into_iter().for_each(|count| *count += 1);
        let core = self.core.clone();
        Undo::new(move || {
            counter(&mut core.model.lock()).into_iter().for_each(|count| *count = count.saturating_sub(1))
        })
    }

    /// The number of the next ref. A restored session carries on from it, so that no older ref names a new element.
    pub(crate) fn next_ref(&self) -> u64 {
        self.model().next_ref
    }

    pub(crate) fn set_next_ref(&self, next: u64) {
        let mut model = self.model();
        model.next_ref = model.next_ref.max(next);
    }
}
