//! An outside Chrome, which others use too.
//!
//! All of its tabs are listed, but Drover is attached only to the current one, its opener and its popups. So a
//! session's settings reach no other tab, and a worker that stalls holds none of them up.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::{emulation, page, target};
use drover_schemas::Settings;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::targets::{TargetInfo, only_pages};
use super::{Current, Frame, Model, Moment, Progress, SessionKind, Tab};
use crate::browser::Core;
use crate::cdp::{CdpError, Connection, Ignored, Reply, decode};
use crate::{Browser, settings};

/// How long a tab has to describe its frames. One that hangs, or shows a dialog, is taken without them.
const FRAMES_WITHIN: Duration = Duration::from_secs(5);

/// The tab that a session is bound to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Binding {
    pub target: String,
    pub url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    target_info: TargetInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Ids {
    target_id: String,
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frames {
    frame_tree: Tree,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tree {
    frame: Loaded,
    #[serde(default)]
    child_frames: Vec<Tree>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Loaded {
    id: String,
    loader_id: String,
    url: String,
    url_fragment: String,
}

/// Chrome announces the pages that it has before it answers.
pub(crate) fn discover(connection: &Connection) -> Reply<Ignored> {
    connection.send(None, target::SetDiscoverTargetsParams { discover: true, filter: Some(only_pages()) })
}

impl Tab {
    /// Only a tab of an outside Chrome may not be.
    pub fn is_attached(&self) -> bool {
        !self.session.is_empty()
    }

    fn listed(target: String, opener: Option<String>, url: String) -> Self {
        let main = Frame { url: if url.is_empty() { "about:blank".into() } else { url }, ..Frame::default() };
        Self { id: target.clone(), target, opener, main, ..Self::default() }
    }

    /// Takes on what loaded before Drover was attached. Chrome repeats the lifecycle events, but no others.
    fn learn(&mut self, tree: Option<Tree>, now: Moment) {
        let mut trees = Vec::from_iter(tree);
        while let Some(Tree { frame: loaded, child_frames }) = trees.pop() {
            for child in child_frames {
                self.subframes.insert(child.frame.id.clone(), Frame::under(loaded.id.clone()));
                trees.push(child);
            }
            if let Some(frame) = self.frame_mut(&loaded.id).filter(|_| loaded.url.starts_with("http")) {
                (frame.url, frame.loader) = (loaded.url + &loaded.url_fragment, loaded.loader_id);
                (frame.progress, frame.committed_at, frame.navigation) = (Progress::Committed, now, None);
            }
        }
    }
}

impl Core {
    pub(super) fn on_discovery(
        self: &Arc<Self>,
        model: &mut Model,
        method: &str,
        params: &RawValue,
    ) -> Result<(), CdpError> {
        if method == "Target.targetDestroyed" {
            model.remove_tab(&decode::<Ids>(params)?.target_id);
            return Ok(());
        }
        let TargetInfo { target_id: target, opener_id: opener, url, subtype, .. } =
            decode::<Described>(params)?.target_info;
        match model.tab_mut(&target) {
            Some(tab) if !tab.is_attached() && !url.is_empty() => tab.main.url = url,
            None if method == "Target.targetCreated" && subtype.is_none() => {
                let ours = opener.as_ref().and_then(|opener| model.tab_mut(opener)).filter(|tab| tab.is_attached());
                let asked_for = ours.map(|opener| opener.opening.pop_front().map_or(url.clone(), |(_, url)| url));
                model.tabs.push(Tab::listed(target.clone(), opener, url));
                if let Some(url) = asked_for {
                    model.note_popup(url);
                    let core = self.clone();
                    self.spawn(async move { drop(core.take_tab(&target).await) });
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The outside Chrome decides what becomes of a download, and its file stays there.
    pub(super) fn on_outside_download(self: &Arc<Self>, model: &mut Model, params: &RawValue) -> Result<(), CdpError> {
        self.on_download_event(model, "Browser.downloadWillBegin", params)?;
        let now = model.tick();
        if let Some(download) = model.downloads.back_mut() {
            download.ended = Some((now, Some("an outside Chrome's downloads do not reach the workspace".into())));
        }
        Ok(())
    }

    /// Attaches to a tab, unless that has been done.
    pub(crate) async fn take_tab(self: &Arc<Self>, target: &str) -> Result<(), CdpError> {
        let is_taken = || self.model.lock().tab(target).map(Tab::is_attached).ok_or(CdpError::Detached);
        if is_taken()? {
            return Ok(());
        }
        let attach = target::AttachToTargetParams { target_id: target.to_owned().into(), flatten: Some(true) };
        let session = self.connection.ask::<Ids>(None, attach).await?.session_id;
        let frames = self.frames(&session).await;

        let mut model = self.model.lock();
        let now = model.tick();
        let index = model.index_of(target).ok_or(CdpError::Detached)?;
        let tab = &mut model.tabs[index];
        if tab.is_attached() {
            self.detach(session);
            return Ok(());
        }
        tab.session.clone_from(&session);
        tab.learn(frames, now);
        self.adopt(&mut model, &session, SessionKind::Tab, target, None);
        self.catch_up(&model.tabs[index]);
        self.changed.notify_waiters();
        Ok(())
    }

    /// Adopts a cross-site frame that ran before its tab was taken.
    pub(super) fn take_frame(self: &Arc<Self>, session: String, tab: &str, parent: &str) {
        let (core, tab, parent) = (self.clone(), tab.to_owned(), parent.to_owned());
        self.spawn(async move {
            let frames = core.frames(&session).await;
            let mut model = core.model.lock();
            let now = model.tick();
            if model.sessions.contains_key(&parent)
                && let Some(taken) = model.tab_mut(&tab)
            {
                taken.learn(frames, now);
                core.adopt(&mut model, &session, SessionKind::Frame, &tab, Some(&parent));
            }
        });
    }

    async fn frames(&self, session: &str) -> Option<Tree> {
        let frames = self.connection.ask::<Frames>(Some(session), page::GetFrameTreeParams {});
        Some(tokio::time::timeout(FRAMES_WITHIN, frames).await.ok()?.ok()?.frame_tree)
    }

    fn detach(&self, session: String) {
        self.connection.send(None, target::DetachFromTargetParams { session_id: Some(session.into()) });
    }

    pub(crate) async fn create_outside(self: &Arc<Self>) -> Result<String, CdpError> {
        let target = self.connection.ask::<Ids>(None, target::CreateTargetParams::new("about:blank")).await?.target_id;
        self.until(|model| model.tab(&target).map(drop)).await?;
        self.take_tab(&target).await?;
        let mut model = self.model.lock();
        if model.current == Current::None {
            model.current = Current::Tab(target.clone());
        }
        Ok(target)
    }

    /// Detaches from the tabs that the session has left, which then lose its settings.
    pub(crate) fn leave_other_tabs(&self) {
        let model = &mut *self.model.lock();
        if !model.settings.is_outside() {
            return;
        }
        let current = model.current_index().map(|index| &model.tabs[index]);
        let (current, opener) = (current.map(|tab| tab.target.clone()), current.and_then(|tab| tab.opener.clone()));
        for tab in model.tabs.iter_mut().filter(|tab| tab.is_attached()) {
            let is_popup = current.is_some() && tab.opener == current;
            if !is_popup && ![&current, &opener].into_iter().flatten().any(|kept| *kept == tab.target) {
                let listed = Tab::listed(tab.target.clone(), tab.opener.take(), std::mem::take(&mut tab.main.url));
                model.sessions.retain(|_, session| session.tab != listed.target);
                self.detach(std::mem::replace(tab, listed).session);
            }
        }
    }

    /// The worker that had the session before may have detached after this one attached, and that ends a tab's emulation.
    pub(crate) fn emulate_again(&self, model: &mut Model) {
        if !std::mem::take(&mut model.rebound) {
            return;
        }
        for (id, session) in &model.sessions {
            settings::send_changes(&self.connection, id, session.kind, &Settings::default(), &model.settings);
            if session.kind == SessionKind::Tab {
                self.connection.send(Some(id), emulation::ClearDeviceMetricsOverrideParams {});
                self.connection.send(Some(id), settings::viewport(&model.settings));
            }
        }
    }
}

impl Browser {
    /// The current tab, or with `pinTab` the one that has closed.
    pub fn binding(&self) -> Option<Binding> {
        let model = self.model();
        let (target, url) = match &model.current {
            Current::None => return None,
            Current::Tab(target) => (target, &model.tab(target)?.main.url),
            Current::Gone { id, last_url } => (id, last_url),
        };
        Some(Binding { target: target.clone(), url: model.secrets.typed.hide_in_url(url) })
    }

    /// Goes on in the tab that the session had. False if that has closed.
    pub async fn bind(&self, Binding { target, url }: Binding) -> Result<bool, CdpError> {
        match self.core.take_tab(&target).await {
            Err(error) if !error.is_gone() => return Err(error),
            _ => {}
        }
        let mut model = self.model();
        let found = model.tab(&target).is_some_and(Tab::is_attached);
        if found {
            (model.current, model.rebound) = (Current::Tab(target), true);
        } else if model.settings.pin_tab {
            model.current = Current::Gone { id: target, last_url: url };
        }
        Ok(found)
    }
}
