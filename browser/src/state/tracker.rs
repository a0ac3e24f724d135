//! Follows Chrome's events into the model. It runs in the pipe's reader, so it never waits.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::area::{self, Area, address};
use super::model::{Model, Session};
use super::script::{self, RECORDER};
use super::shared::{BROWSER_PATIENCE, Failure, Shared, answer, tell};
use super::tab::{Document, Phase, Tab};
use super::text::Text;
use super::{replay, witness};
use crate::cdp::{Ignored, Listener};
use crate::page::WORLD_NAME;
use crate::replies::Attached;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewSession {
    session_id: String,
    target_info: TargetInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TargetInfo {
    target_id: String,
    browser_context_id: String,
    can_access_opener: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameInfo {
    id: String,
    parent_id: Option<String>,
    url: String,
    url_fragment: String,
    unreachable_url: Option<String>,
    security_origin: String,
    domain_and_registry: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FrameTree {
    frame: FrameInfo,
    child_frames: Vec<FrameTree>,
}

/// The fields of all the `Page` events that matter here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageEvent {
    frame: FrameInfo,
    frame_tree: FrameTree,
    frame_id: String,
    parent_frame_id: Option<String>,
    reason: String,
    url: String,
    navigation_type: String,
}

/// When this returns, every tab is being followed.
pub(super) async fn start(shared: &Arc<Shared>) -> Result<(), Failure> {
    shared.model().root = Some(listen(shared, &shared.tracking));
    let attaching =
        shared.connection().call::<Ignored>(Some(&shared.tracking), "Target.setAutoAttach", auto_attach("page"));
    answer(attaching).await?;
    let all_ready = |model: &Model| model.tabs.values().all(|tab| tab.ready).then_some(());
    shared.until(Instant::now() + BROWSER_PATIENCE, all_ready).await
}

/// Stops following a hidden tab.
pub(super) fn ignore(shared: &Shared, target: &str) {
    if let Some(tab) = shared.model().tabs.remove(target) {
        tell(shared.connection(), Some(&shared.tracking), "Target.detachFromTarget", json!({"sessionId": tab.session}));
    }
}

fn auto_attach(kind: &str) -> serde_json::Value {
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": [{"type": kind}]})
}

fn listen(shared: &Arc<Shared>, session: &str) -> Listener {
    let (weak, id) = (Arc::downgrade(shared), session.to_owned());
    shared.connection().listen(session, move |method, params| {
        if let Some(shared) = weak.upgrade() {
            shared.update(|model| Tracker { shared: &shared, model, session: &id }.follow(method, params));
        }
    })
}

fn parse<'a, T: Deserialize<'a>>(params: &'a RawValue) -> Option<T> {
    serde_json::from_str(params.get()).ok()
}

/// The handling of one event. `None` from a method means that the event is about something gone.
struct Tracker<'a> {
    shared: &'a Arc<Shared>,
    model: &'a mut Model,
    session: &'a str,
}

impl Tracker<'_> {
    fn follow(&mut self, method: &str, params: &RawValue) -> Option<()> {
        match method {
            "Target.attachedToTarget" => self.attached(parse(params)?),
            "Target.detachedFromTarget" => self.detached(&parse::<Attached>(params)?.session_id)?,
            "Inspector.targetCrashed" => self.crashed()?,
            "Page.javascriptDialogOpening" => {
                let tab = self.tab()?;
                tab.dialog = true;
                let areas: Vec<Area> = tab.documents().filter_map(|document| document.area.clone()).collect();
                self.model.owed.extend(areas);
            }
            "Page.domContentEventFired" => self.parsed()?,
            "Page.javascriptDialogClosed" => self.tab()?.dialog = false,
            "Page.downloadWillBegin" => self.tab()?.note_download(&parse::<PageEvent>(params)?.url),
            _ if method.starts_with("DOMStorage.") => self.storage_changed(params)?,
            _ if method.starts_with("Page.frame") || method == "Page.navigatedWithinDocument" => {
                self.frames_changed(method, parse(params)?)?;
            }
            _ => {}
        }
        Some(())
    }

    fn tab(&mut self) -> Option<&mut Tab> {
        self.model.tabs.get_mut(&self.model.sessions.get(self.session)?.tab)
    }

    fn attached(&mut self, NewSession { session_id: id, target_info: info }: NewSession) {
        let tell = |method, params| tell(self.shared.connection(), Some(&id), method, params);
        let model = &mut *self.model;
        let parent_tab = model.sessions.get(self.session).map(|parent| parent.tab.clone());
        if *model.default_context.get_or_insert_with(|| info.browser_context_id.clone()) != info.browser_context_id {
            tell("Runtime.runIfWaitingForDebugger", json!({}));
            model.outsiders.insert(id);
            return;
        }
        let _listener = listen(self.shared, &id);
        tell("Page.enable", json!({}));
        let script = json!({"source": *RECORDER, "worldName": WORLD_NAME});
        tell("Page.addScriptToEvaluateOnNewDocument", script);
        tell("DOMStorage.enable", json!({}));
        tell("Target.setAutoAttach", auto_attach("iframe"));
        let tree = self.shared.connection().call::<PageEvent>(Some(&id), "Page.getFrameTree", json!({}));
        tell("Runtime.runIfWaitingForDebugger", json!({}));

        if parent_tab.is_none() {
            let mut tab = Tab { number: model.next_tab, session: id.clone(), navigated: true, ..Tab::default() };
            (tab.dirty, tab.history.linked) = (true, info.can_access_opener);
            tab.add_frame(&info.target_id, None);
            model.tabs.insert(info.target_id.clone(), tab);
            model.next_tab += 1;
        }
        let tab = parent_tab.unwrap_or_else(|| info.target_id.clone());
        model.sessions.insert(id.clone(), Session { tab, target: info.target_id, _listener });

        // The documents that were there before the events began. This ends with the session at the latest.
        let shared = self.shared.clone();
        self.shared.spawn(async move {
            if let Ok(reply) = tree.await {
                shared.update(|model| Tracker { shared: &shared, model, session: &id }.set_up(reply.frame_tree));
            }
        });
    }

    fn set_up(&mut self, tree: FrameTree) -> Option<()> {
        self.survey(tree);
        let tab = self.tab()?;
        tab.ready = true;
        let unseen = std::mem::take(&mut tab.unseen);
        self.left(unseen);
        Some(())
    }

    fn survey(&mut self, tree: FrameTree) -> Option<()> {
        let is_new = self.tab()?.frame(&tree.frame.id).is_some_and(|frame| frame.document.is_none());
        // A frame that waits for its first document has no URL.
        if is_new && !tree.frame.url.is_empty() && tree.frame.url != ":" {
            let id = tree.frame.id.clone();
            self.committed(tree.frame)?;
            for child in tree.child_frames {
                self.tab()?.add_frame(&child.frame.id, Some(&id));
                self.survey(child);
            }
        }
        Some(())
    }

    fn detached(&mut self, id: &str) -> Option<()> {
        self.model.outsiders.remove(id);
        let session = self.model.sessions.remove(id)?;
        let gone = if session.tab == session.target {
            self.model.sessions.retain(|_, other| other.tab != session.tab);
            let mut tab = self.model.tabs.remove(&session.tab)?;
            self.left(std::mem::take(&mut tab.unseen));
            tab.empty_frame(&session.target)
        } else {
            let tab = self.model.tabs.get_mut(&session.tab)?;
            tab.frame(&session.target)?.document.as_ref().filter(|document| document.session == id)?;
            tab.empty_frame(&session.target)
        };
        self.departed(gone);
        Some(())
    }

    fn crashed(&mut self) -> Option<()> {
        let session = self.session;
        let mut areas = Vec::new();
        for document in self.tab()?.documents_mut().filter(|document| document.session == session) {
            document.crashed = true;
            areas.extend(document.area.clone());
        }
        self.model.owed.extend(areas);
        Some(())
    }

    /// A document may write to localStorage up to its last instant, and Chrome tells nothing of those writes.
    fn departed(&mut self, documents: Vec<Document>) {
        self.left(documents.into_iter().filter(|document| !document.stub).filter_map(|document| document.area));
    }

    fn left(&mut self, areas: impl IntoIterator<Item = Area>) {
        for area in areas {
            if self.model.shows(&area) {
                self.model.owed.insert(area);
            } else {
                witness::request(self.shared, self.model, area);
            }
        }
    }

    fn frames_changed(&mut self, method: &str, event: PageEvent) -> Option<()> {
        let tab = self.tab()?;
        match method {
            "Page.frameAttached" => tab.add_frame(&event.frame_id, event.parent_frame_id.as_deref()),
            "Page.frameNavigated" => {
                tab.add_frame(&event.frame.id, event.frame.parent_id.as_deref());
                let is_top = event.frame.parent_id.is_none();
                match tab.phase {
                    Phase::Live if is_top => tab.history.downloads.clear(),
                    Phase::Waiting if is_top => tab.phase = Phase::Live,
                    _ => {}
                }
                tab.commits += u64::from(is_top);
                tab.frame_mut(&event.frame.id)?.navigating = false;
                self.committed(event.frame)?;
            }
            // A swap moves the frame to another process, where its next document announces itself.
            "Page.frameDetached" if event.reason != "swap" => {
                let gone = tab.empty_frame(&event.frame_id);
                tab.frames.retain(|frame| frame.id != event.frame_id || frame.parent.is_none());
                self.departed(gone);
            }
            "Page.frameStartedNavigating" if !event.navigation_type.ends_with("ameDocument") => {
                tab.frame_mut(&event.frame_id)?.navigating = true;
                let unseen = area::web_origin(&event.url).filter(|_| !tab.ready);
                tab.unseen.extend(unseen.map(|origin| Area { origin, partition: None }));
            }
            "Page.frameStoppedLoading" => {
                let frame = tab.frame_mut(&event.frame_id)?;
                frame.navigating = false;
                frame.document.as_mut()?.loaded = true;
                self.offer_held()?;
            }
            "Page.navigatedWithinDocument" => {
                tab.navigated = true;
                tab.frames.first().filter(|top| top.id == event.frame_id)?;
                tab.commits += 1;
                Self::moved_to(tab, &event.url);
                tab.documents_mut().next()?.url = event.url;
            }
            _ => {}
        }
        Some(())
    }

    fn committed(&mut self, info: FrameInfo) -> Option<()> {
        let (serial, session) = (self.model.serial(), self.session.to_owned());
        let tab = self.tab()?;
        let gone = tab.empty_frame(&info.id);
        let failed = info.unreachable_url.is_some();
        let url = info.unreachable_url.unwrap_or(info.url + &info.url_fragment);
        if info.parent_id.is_none() {
            Self::moved_to(tab, &url);
        }

        let lineage = tab.lineage(&info.id);
        let mut sites: Vec<Option<&str>> =
            lineage.iter().map(|frame| frame.document.as_ref()?.site.as_deref()).collect();
        sites.pop();
        // An `about:` frame has its parent's origin, and its parent reads that storage.
        let inherited = || sites.last().copied().flatten().filter(|_| url.starts_with("about:")).map(str::to_owned);
        let site = area::site(&info.security_origin, &info.domain_and_registry).or_else(inherited);
        let sites = [&sites[..], &[site.as_deref()]].concat();
        let area = Area::of_document(&info.security_origin, &sites).filter(|_| !failed);

        let stub = tab.phase == Phase::Stubs;

        let document = Document { serial, session, url, site, area, failed, stub, ..Document::default() };
        tab.frame_mut(&info.id)?.document = Some(document);
        tab.navigated = true;
        tab.dialog &= info.parent_id.is_some();
        self.departed(gone);
        self.offer_held()
    }

    /// By now a top page has said that the recorder runs in it, or else it may not.
    fn parsed(&mut self) -> Option<()> {
        let target = self.model.sessions.get(self.session).filter(|it| it.tab == it.target)?.tab.clone();
        self.tab()?.top().filter(|top| !top.stub && top.area.is_some())?;
        if !self.shared.browser.is_recorded(&target) {
            let (connection, session) = (self.shared.connection().clone(), self.session.to_owned());
            self.shared.spawn(async move { drop(script::ensure_recorder(&connection, &session, &target).await) });
        }
        Some(())
    }

    /// What is held belongs to one address.
    fn moved_to(tab: &mut Tab, url: &str) {
        let saved = tab.history.entries.get(tab.history.index);
        if tab.phase == Phase::Live && saved.is_none_or(|saved| address(saved) != address(url)) {
            tab.dirty |= !tab.held.is_empty();
            tab.held.clear();
        }
    }

    fn offer_held(&mut self) -> Option<()> {
        let target = self.model.sessions.get(self.session)?.tab.clone();
        replay::offer(self.shared, self.model, &target)
    }

    /// sessionStorage can be read only in its own tab, so what a page wrote before it left is known only by events.
    /// Those of localStorage come too late to be of use.
    fn storage_changed(&mut self, params: &RawValue) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Id {
            storage_key: String,
            is_local_storage: bool,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Change<'a> {
            storage_id: Id,
            key: Option<Text>,
            #[serde(borrow)]
            new_value: Option<&'a RawValue>,
        }
        let change: Change = parse(params).filter(|change: &Change| !change.storage_id.is_local_storage)?;
        let area = Area::of_storage_key(&change.storage_id.storage_key)?;
        let tab = self.tab().filter(|tab| tab.phase != Phase::Stubs)?;
        tab.session_storage.update(&area, |items| match (change.key, change.new_value.and_then(parse)) {
            (Some(key), Some(value)) => items.set(&area, key, value),
            (Some(key), None) => items.remove(&key),
            (None, _) => *items = Default::default(),
        });
        Some(())
    }
}
