//! Takes charge of each tab, frame and worker before it runs, and lets go when it ends.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::{emulation, network, page, target};
use chromiumoxide::cdp::js_protocol::runtime;
use drover_schemas::Settings;
use drover_schemas::action::TabInfo;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Current, Frame, Model, Navigation, Popup, Session, SessionKind, Tab, push_bounded};
use crate::browser::Core;
use crate::cdp::{CdpError, Connection, Ignored, Reply, decode};
use crate::{page as helpers, settings};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attached {
    session_id: String,
    pub target_info: TargetInfo,
    #[serde(default)]
    waiting_for_debugger: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TargetInfo {
    pub target_id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    pub url: String,
    pub opener_id: Option<String>,
    parent_frame_id: Option<String>,
    pub subtype: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detached {
    session_id: String,
}

pub(super) fn only_pages() -> target::TargetFilter {
    target::TargetFilter::new(vec![target::FilterEntry { exclude: None, r#type: Some("page".into()) }])
}

/// Asks for the browser's pages, or for all that a page starts, each paused before its first script.
pub(crate) fn auto_attach(connection: &Connection, session: Option<&str>) -> Reply<Ignored> {
    let filter = session.is_none().then(only_pages);
    let paused = target::SetAutoAttachParams::new(true, true);
    connection.send(session, target::SetAutoAttachParams { flatten: Some(true), filter, ..paused })
}

impl Core {
    /// `session` is `None` for the browser's own events.
    pub(crate) fn on_event(self: &Arc<Self>, session: Option<&str>, method: &str, params: &RawValue) {
        let mut model = self.model.lock();
        let model = &mut *model;
        let tab = session.and_then(|session| model.sessions.get(session)).map(|session| session.tab.clone());
        let applied = match (method, session.zip(tab.as_deref())) {
            ("Target.attachedToTarget", from) => decode(params).map(|event| self.attached(model, from, event)),
            ("Target.detachedFromTarget", _) => decode(params).map(|event| detached(model, event)),
            ("Target.targetCreated" | "Target.targetInfoChanged" | "Target.targetDestroyed", None)
                if model.settings.is_outside() =>
            {
                self.on_discovery(model, method, params)
            }
            ("Page.downloadWillBegin", _) if model.settings.is_outside() => self.on_outside_download(model, params),
            ("Fetch.requestPaused", _) => self.on_request_paused(model, session, params),
            ("Page.frameNavigated", Some((session, tab))) => {
                self.on_page_event(model, session, tab, method, params).map(|()| self.expel(model, tab))
            }
            (_, Some((session, tab))) => self.on_page_event(model, session, tab, method, params),
            (_, None) => self.on_download_event(model, method, params),
        };
        if let Err(error @ CdpError::Malformed(_)) = applied {
            tracing::debug!(method, %error, "ignored an event");
        }
        self.changed.notify_waiters();
    }

    fn attached(self: &Arc<Self>, model: &mut Model, from: Option<(&str, &str)>, event: Attached) {
        let info = &event.target_info;
        match from {
            Some((parent, tab)) if info.kind == "iframe" => {
                if let Some(tab) = model.tab_mut(tab) {
                    let parent = info.parent_frame_id.clone().unwrap_or_else(|| tab.target.clone());
                    tab.subframes.entry(info.target_id.clone()).or_insert_with(|| Frame::under(parent));
                }
                if model.settings.is_outside() && !event.waiting_for_debugger {
                    return self.take_frame(event.session_id, tab, parent);
                }
                self.adopt(model, &event.session_id, SessionKind::Frame, tab, Some(parent));
            }
            Some((parent, tab)) => self.adopt(model, &event.session_id, SessionKind::Worker, tab, Some(parent)),
            // Drover's other sessions are announced here too.
            None if info.kind != "page" || model.settings.is_outside() || model.tab(&info.target_id).is_some() => {}
            None => match &mut model.unsorted {
                Some(unsorted) if info.opener_id.is_none() => unsorted.push(event),
                _ => self.add_popup(model, event),
            },
        }
    }

    /// Lets a page run that is not one of the session's tabs.
    pub(crate) fn leave_alone(&self, event: &Attached) {
        self.connection.send(Some(&event.session_id), runtime::RunIfWaitingForDebuggerParams {});
    }

    /// Adds a tab that Drover did not ask for.
    pub(crate) fn add_popup(self: &Arc<Self>, model: &mut Model, event: Attached) {
        let info = &event.target_info;
        if info.subtype.is_some() || model.tab(&info.target_id).is_some() {
            return self.leave_alone(&event);
        }
        let target = info.target_id.clone();
        let opener = match &info.opener_id {
            Some(opener) => model.tab_mut(opener),
            // So comes the tab of a link that was opened with a modifier or the middle button.
            None if info.url.is_empty() => model.tabs.iter_mut().max_by_key(|tab| tab.opening.back().map(|it| it.0)),
            None => None,
        };
        let asked_for = opener.and_then(|opener| opener.opening.pop_front()).map(|(_, url)| url);
        if model.tabs.len() >= self.options.limits.max_tabs {
            // Its opener is blocked for as long as it is paused.
            self.leave_alone(&event);
            self.connection.send(None, target::CloseTargetParams::new(target));
            return;
        }
        let url = asked_for.unwrap_or_else(|| info.url.clone());
        if let Ok(url) = url.parse() {
            // Its request is refused a moment later, when the action that opened it may have ended.
            self.keeps_out(&model.settings, &url);
        }
        self.add_tab(model, event);
        model.tabs.last().inspect(|tab| self.catch_up(tab));
        model.note_popup(url);
    }

    pub(crate) fn add_tab(self: &Arc<Self>, model: &mut Model, event: Attached) {
        let Attached { session_id, target_info: TargetInfo { target_id: target, opener_id: opener, url, .. }, .. } =
            event;
        let main = Frame { url: if url.is_empty() { "about:blank".into() } else { url }, ..Frame::default() };
        let (id, session) = (target.clone(), session_id.clone());
        model.tabs.push(Tab { target: target.clone(), id, session, opener, main, ..Tab::default() });
        self.adopt(model, &session_id, SessionKind::Tab, &target, None);
        if model.current == Current::None {
            model.current = Current::Tab(target);
        }
    }

    /// Sets a paused target up and resumes it. Chrome keeps these commands in order, so none is waited for.
    pub(super) fn adopt(
        self: &Arc<Self>,
        model: &mut Model,
        id: &str,
        kind: SessionKind,
        tab: &str,
        parent: Option<&str>,
    ) {
        let (core, own_id) = (Arc::downgrade(self), id.to_owned());
        let _listener = self.connection.listen(id, move |method, params| {
            if let Some(core) = core.upgrade() {
                core.on_event(Some(&own_id), method, params);
            }
        });
        let (tab, parent) = (tab.to_owned(), parent.map(str::to_owned));
        model.sessions.insert(id.to_owned(), Session { kind, tab, parent, _listener });
        model.has_had_company |= model.sessions.len() > 1;

        let (connection, session) = (&self.connection, Some(id));
        if kind != SessionKind::Worker {
            connection.send(session, page::EnableParams::default());
            connection.send(session, page::SetLifecycleEventsEnabledParams::new(true));
            connection.send(session, runtime::EnableParams {});
            helpers::install(connection, id);
            // With no room for bodies, Chrome neither keeps them nor sends them here.
            let (max_total_buffer_size, max_resource_buffer_size, max_post_data_size) = (Some(0), Some(0), Some(1));
            let bodiless = network::EnableParams {
                max_total_buffer_size,
                max_resource_buffer_size,
                max_post_data_size,
                ..Default::default()
            };
            connection.send(session, bodiless);
        }
        if kind == SessionKind::Tab {
            // Every tab then behaves as the one in front: its timers and animation frames keep running.
            connection.send(session, emulation::SetFocusEmulationEnabledParams::new(true));
            connection.send(session, settings::viewport(&model.settings));
        }
        let unset = Settings { viewport: model.settings.viewport, ..Settings::default() };
        settings::send_changes(connection, id, kind, &unset, &model.settings);
        auto_attach(connection, session);
        connection.send(session, runtime::RunIfWaitingForDebuggerParams {});
    }
}

impl Model {
    /// The last tab is a popup, on its way to `url`.
    pub(super) fn note_popup(&mut self, url: String) {
        let (at, index) = (self.tick(), self.tabs.len().saturating_sub(1));
        let Some(tab) = self.tabs.last_mut() else { return };
        if url.starts_with("http") {
            tab.main.navigation = Some(Navigation { since: at, started: true, by_user: true });
        }
        let url = if url.is_empty() { "about:blank".into() } else { url };
        let info = TabInfo { index, id: tab.target.clone(), url, title: String::new() };
        push_bounded(&mut self.popups, 16, Popup { at, target: tab.target.clone(), info, claimed: false });
    }
}

fn detached(model: &mut Model, event: Detached) {
    let mut ended = vec![event.session_id];
    while let Some(id) = ended.pop() {
        let Some(session) = model.sessions.remove(&id) else { continue };
        let children = model.sessions.iter().filter(|(_, child)| child.parent.as_ref() == Some(&id));
        ended.extend(children.map(|(child, _)| child.clone()));
        if session.kind == SessionKind::Tab {
            model.remove_tab(&session.tab);
        } else if let Some(tab) = model.tab_mut(&session.tab) {
            tab.forget_worlds(|world| world.session == id);
        }
    }
}
