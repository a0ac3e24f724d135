//! Follows each frame's navigations, and each tab's dialogs.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::page::{GetFrameTreeParams, HandleJavaScriptDialogParams};
use chromiumoxide::cdp::js_protocol::runtime::RunIfWaitingForDebuggerParams;
use drover_schemas::action::{DialogInfo, WaitUntil};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Model, Moment, Tab, push_bounded};
use crate::BrowserEvent;
use crate::browser::Core;
use crate::cdp::{CdpError, decode};
use crate::page::{Refs, WORLD_NAME, World, summon};

/// How far a document has loaded.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Committed,
    Parsed,
    #[default]
    Loaded,
}

impl From<WaitUntil> for Progress {
    fn from(until: WaitUntil) -> Self {
        match until {
            WaitUntil::Commit => Self::Committed,
            WaitUntil::DomContentLoaded => Self::Parsed,
            WaitUntil::Load | WaitUntil::NetworkIdle => Self::Loaded,
        }
    }
}

/// A navigation that has neither committed nor been given up.
#[derive(Clone, Copy)]
pub(crate) struct Navigation {
    pub since: Moment,
    /// Until the browser starts it, the page may drop it without a word.
    pub started: bool,
    /// A link or a form asked for it.
    pub by_user: bool,
}

/// The request for a document.
#[derive(Default, Clone)]
pub(crate) struct Fetched {
    pub loader: String,
    /// After any redirects.
    pub url: String,
    pub status: Option<u16>,
    /// By another method than GET.
    pub posted: bool,
    pub error: Option<String>,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub parent: Option<String>,
    /// The handle of its `<iframe>` in the parent's world, once that has been looked up.
    pub owner: Option<u32>,
    pub url: String,
    pub loader: String,
    pub progress: Progress,
    /// Its own requests have paused for 500 ms. That can be long before it has loaded, while its frames load.
    pub has_idled: bool,
    pub navigation: Option<Navigation>,
    /// The latest navigation keeps the document.
    pub within_document: bool,
    /// The navigation that brought its document.
    pub arrived_by: Option<Navigation>,
    pub committed_at: Moment,
    /// When its URL last changed, with or without a new document.
    pub navigated_at: Moment,
    /// When a navigation last ended with no new document.
    pub given_up_at: Moment,
    /// It shows Chrome's error page.
    pub unreachable: bool,
    /// `url` is that of a restored page that has not come yet, not the document's.
    pub awaited: bool,
    pub fetching: Fetched,
    pub fetched: Fetched,
    pub world: Option<World>,
    pub refs: Refs,
}

impl Frame {
    pub(super) fn under(parent: String) -> Self {
        Self { parent: Some(parent), ..Self::default() }
    }

    /// Whether it has come as far as `progress`, and is not on its way to another page.
    pub fn has_reached(&self, progress: Progress) -> bool {
        self.progress >= progress && !self.is_leaving()
    }

    pub fn is_leaving(&self) -> bool {
        self.navigation.is_some_and(|navigation| navigation.started)
    }
}

/// The fields of all the events about one frame.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FrameEvent {
    #[serde(alias = "id")]
    frame_id: String,
    parent_frame_id: Option<String>,
    loader_id: String,
    url: String,
    url_fragment: String,
    unreachable_url: Option<String>,
    name: String,
    reason: String,
    disposition: String,
    navigation_type: String,
}

#[derive(Deserialize)]
struct Navigated {
    frame: FrameEvent,
    #[serde(rename = "type", default)]
    kind: String,
}

#[derive(Deserialize)]
struct ContextCreated {
    context: Context,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context {
    id: i64,
    unique_id: String,
    name: String,
    aux_data: FrameEvent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContextDestroyed {
    execution_context_unique_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DialogOpening {
    #[serde(rename = "type")]
    kind: String,
    message: String,
    default_prompt: Option<String>,
}

#[derive(Deserialize)]
struct Told {
    payload: String,
}

#[derive(Deserialize)]
struct Drag {
    data: Value,
}

impl Core {
    pub(super) fn on_page_event(
        &self,
        model: &mut Model,
        session: &str,
        target: &str,
        method: &str,
        params: &RawValue,
    ) -> Result<(), CdpError> {
        let now = model.tick();
        let Some(index) = model.index_of(target) else { return Ok(()) };
        let tab = &mut model.tabs[index];
        match method {
            "Page.frameNavigated" => {
                tab.committed(decode(params)?, now);
                // What was picked up on one page is not dropped on the next.
                if tab.main.committed_at == now && tab.mouse.drag.is_some() {
                    tab.mouse.abandon(&self.connection, &tab.session);
                }
            }
            "Page.frameAttached"
            | "Page.frameDetached"
            | "Page.frameRequestedNavigation"
            | "Page.frameStartedNavigating"
            | "Page.frameStoppedLoading"
            | "Page.navigatedWithinDocument" => tab.frame_changed(method, decode(params)?, now),
            "Page.lifecycleEvent" => {
                let event: FrameEvent = decode(params)?;
                let lacks_world = |frame: &Frame| frame.world.is_none() && frame.loader == event.loader_id;
                if event.name == "DOMContentLoaded" && tab.frame(&event.frame_id).is_some_and(lacks_world) {
                    summon(&self.connection, session, &event.frame_id);
                }
                tab.frame_changed(method, event, now);
            }
            "Page.windowOpen" => push_bounded(&mut tab.opening, 16, (now, decode::<FrameEvent>(params)?.url)),
            "Runtime.executionContextCreated" => tab.world_created(session, decode::<ContextCreated>(params)?.context),
            "Runtime.executionContextDestroyed" => {
                let ContextDestroyed { execution_context_unique_id } = decode(params)?;
                tab.forget_worlds(|world| world.unique_id == execution_context_unique_id);
            }
            "Runtime.executionContextsCleared" => tab.forget_worlds(|world| world.session == session),
            "Runtime.bindingCalled" => match decode::<Told>(params)?.payload.as_str() {
                "download" => tab.download_asked_at = now,
                "recording" => tab.recording_since = now,
                _ => tab.hit_at = now,
            },
            "Input.dragIntercepted" => {
                tab.mouse.drag_began(&self.connection, &tab.session, decode::<Drag>(params)?.data)
            }
            "Inspector.targetCrashed" => {
                tab.forget_worlds(|world| world.session == session);
                if tab.session == session {
                    (tab.crashed, tab.dialog, tab.main.navigation) = (true, None, None);
                }
            }
            // A service worker that starts again waits for whoever is attached to it, as it did the first time.
            "Inspector.targetReloadedAfterCrash" => {
                self.connection.send(Some(session), RunIfWaitingForDebuggerParams {});
            }
            "Page.javascriptDialogOpening" => self.dialog_opened(model, index, decode(params)?),
            "Page.javascriptDialogClosed" => tab.dialog = None,
            _ => return self.on_report(model, session, index, method, params),
        }
        let tab = &model.tabs[index];
        if tab.main.navigated_at == now {
            self.report(tab, |tab_id| BrowserEvent::Navigation {
                tab: tab_id,
                url: model.secrets.clean(&tab.main.url),
            });
        }
        Ok(())
    }

    /// A tab that was already on its way to a page may get there before it reports any events.
    pub(super) fn catch_up(self: &Arc<Self>, tab: &Tab) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Tree {
            frame_tree: Navigated,
        }

        let (core, target) = (self.clone(), tab.target.clone());
        let tree = self.connection.ask::<Tree>(Some(&tab.session), GetFrameTreeParams {});
        self.spawn(async move {
            let Ok(Tree { frame_tree: Navigated { frame, .. } }) = tree.await else { return };
            let mut model = core.model.lock();
            let now = model.tick();
            let missed = |tab: &&mut Tab| tab.main.committed_at == 0 && frame.url.starts_with("http");
            if let Some(Tab { main, .. }) = model.tab_mut(&target).filter(missed) {
                (main.url, main.loader, main.committed_at) = (frame.url + &frame.url_fragment, frame.loader_id, now);
                main.navigation = None;
                core.changed.notify_waiters();
            }
        });
    }

    fn dialog_opened(&self, model: &mut Model, index: usize, event: DialogOpening) {
        let DialogOpening { kind, message, default_prompt } = event;
        let open = !model.accepts_dialog(&kind);
        let default_value = default_prompt.filter(|_| kind == "prompt");
        let dialog = DialogInfo { kind, message: model.secrets.clean(&message), default_value, open };
        let tab = &mut model.tabs[index];
        if open {
            tab.dialog = Some(dialog.clone());
        } else {
            self.connection.send(Some(&tab.session), HandleJavaScriptDialogParams::new(true));
        }
        model.last_dialog = Some((model.now, dialog));
    }
}

impl Tab {
    fn committed(&mut self, Navigated { frame: event, kind }: Navigated, now: Moment) {
        self.remove_frames_under(&event.frame_id);
        if event.frame_id == self.target {
            (self.crashed, self.dialog) = (false, None);
        }
        let Some(frame) = self.frame_mut(&event.frame_id) else { return };
        (frame.unreachable, frame.awaited) = (event.unreachable_url.is_some(), false);
        frame.url = event.unreachable_url.unwrap_or(event.url + &event.url_fragment);
        frame.fetched = Some(&frame.fetching).filter(|it| it.loader == event.loader_id).cloned().unwrap_or_default();
        frame.loader = event.loader_id;
        frame.progress = if kind == "BackForwardCacheRestore" { Progress::Loaded } else { Progress::Committed };
        frame.has_idled = frame.progress == Progress::Loaded;
        frame.arrived_by = frame.navigation.take();
        (frame.committed_at, frame.navigated_at) = (now, now);
    }

    fn frame_changed(&mut self, method: &str, event: FrameEvent, now: Moment) {
        match (method, event.parent_frame_id) {
            ("Page.frameAttached", Some(parent)) => {
                self.subframes.entry(event.frame_id.clone()).or_default().parent = Some(parent);
            }
            // A swap only moves the frame to another process, whose session tells the rest.
            ("Page.frameDetached", _) if event.reason != "swap" => {
                self.remove_frames_under(&event.frame_id);
                self.subframes.remove(&event.frame_id);
            }
            ("Page.frameRequestedNavigation", _) if event.disposition.starts_with("new") => {
                return push_bounded(&mut self.opening, 16, (now, event.url));
            }
            _ => {}
        }
        let Some(frame) = self.frame_mut(&event.frame_id) else { return };
        let asked = Navigation { since: now, started: false, by_user: false };
        match method {
            "Page.frameRequestedNavigation" => {
                let by_user = event.reason == "anchorClick" || event.reason.starts_with("formSubmission");
                frame.navigation = Some(Navigation { by_user, started: frame.is_leaving(), ..asked });
            }
            "Page.frameStartedNavigating" => {
                frame.navigation = Some(Navigation { started: true, since: now, ..frame.navigation.unwrap_or(asked) });
                frame.within_document =
                    matches!(event.navigation_type.as_str(), "sameDocument" | "historySameDocument");
            }
            "Page.navigatedWithinDocument" => {
                frame.fetched.posted &= frame.url.split('#').next() == event.url.split('#').next();
                (frame.url, frame.navigated_at) = (event.url, now);
                // A page may change its own URL while the next one is on its way.
                frame.navigation.take_if(|navigation| !navigation.started || frame.within_document);
            }
            "Page.frameStoppedLoading" => {
                if frame.navigation.take_if(|navigation| navigation.started).is_some() {
                    frame.given_up_at = now;
                }
                frame.progress = frame.progress.max(Progress::Loaded);
            }
            "Page.lifecycleEvent" if event.loader_id == frame.loader => {
                frame.has_idled |= event.name == "networkIdle";
                frame.progress = frame.progress.max(match event.name.as_str() {
                    "DOMContentLoaded" => Progress::Parsed,
                    "load" => Progress::Loaded,
                    _ => Progress::Committed,
                });
            }
            _ => {}
        }
    }

    fn remove_frames_under(&mut self, id: &str) {
        let mut parents = vec![id.to_owned()];
        while let Some(parent) = parents.pop() {
            let children = self.subframes.extract_if(|_, frame| frame.parent.as_ref() == Some(&parent));
            parents.extend(children.map(|(id, _)| id));
        }
    }

    fn world_created(&mut self, session: &str, Context { id, unique_id, name, aux_data }: Context) {
        if let Some(frame) = self.frame_mut(&aux_data.frame_id).filter(|_| name == WORLD_NAME)
            && frame.world.as_ref().is_none_or(|world| world.unique_id != unique_id)
        {
            frame.world = Some(World { frame: aux_data.frame_id, session: session.to_owned(), id, unique_id });
            frame.refs = Refs::default();
            self.worlds_made += 1;
        }
    }

    pub(super) fn forget_worlds(&mut self, is_gone: impl Fn(&World) -> bool) {
        for frame in self.frames_mut() {
            if frame.world.take_if(|world| is_gone(world)).is_some() {
                frame.refs = Refs::default();
            }
        }
    }
}
