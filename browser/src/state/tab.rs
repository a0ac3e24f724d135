//! One tab as the recorder sees it: its frames, their documents, and what it stores of them.

use std::collections::BTreeMap;

use bytes::Bytes;
use tokio::time::Instant;

use super::area::{Area, address};
use super::format::{self, FrameState, History, Page, Place};
use super::script::World;
use super::storage::Areas;
use crate::TabView;
use crate::secrets::Texts;

/// A page starts only a few by itself, and those first.
const MAX_DOWNLOADS: usize = 16;

#[derive(Default)]
pub(super) struct Tab {
    /// The `<n>` in the names of its parts.
    pub number: u64,
    pub session: String,
    /// Chrome has set the session up. A page that comes before then loads unseen.
    pub ready: bool,
    /// The areas of the pages that may have.
    pub unseen: Vec<Area>,
    /// The top frame first, and every frame after its parent.
    pub frames: Vec<Frame>,
    pub session_storage: Areas,
    pub history: History,
    /// Chrome's history may differ from `history`.
    pub navigated: bool,
    /// Counts the top frame's navigations, those within a document included.
    pub commits: u64,
    pub dialog: bool,
    pub phase: Phase,
    /// Saved state that is not in a page yet. It is stored again until the tab leaves for another address.
    pub held: BTreeMap<Place, Held>,
    /// Why the last capture could not read the tab.
    pub stale: Option<&'static str>,
    /// The page part needs encoding again.
    pub dirty: bool,
    pub history_part: Bytes,
    pub page_part: Bytes,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Live,
    /// A restore is walking the tab through stubs.
    Stubs,
    /// The stubs are done, but no real page has come. The saved history stands.
    Waiting,
}

pub(super) struct Held {
    pub state: FrameState,
    /// The last document that was offered it.
    pub offered: Option<u64>,
    /// That document has said what it took.
    pub answered: bool,
}

pub(super) struct Frame {
    pub id: String,
    pub parent: Option<String>,
    pub document: Option<Document>,
    /// Another document is on its way. If this is a target's outermost frame, Chrome holds back calls meanwhile.
    pub navigating: bool,
}

#[derive(Default)]
pub(super) struct Document {
    pub serial: u64,
    pub session: String,
    /// For a frame, the URL that it was loaded from. For the top page, the present one.
    pub url: String,
    /// `None` if it is opaque.
    pub site: Option<String>,
    pub area: Option<Area>,
    /// This is Chrome's error page.
    pub failed: bool,
    pub crashed: bool,
    /// A stub that no action can have reached.
    pub stub: bool,
    pub loaded: bool,
    pub world: Option<World>,
    /// When the question that it has yet to answer was put.
    pub asked: Option<Instant>,
    pub state: Option<FrameState>,
}

impl Tab {
    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.frames.iter().filter_map(|frame| frame.document.as_ref())
    }

    pub fn documents_mut(&mut self) -> impl Iterator<Item = &mut Document> {
        self.frames.iter_mut().filter_map(|frame| frame.document.as_mut())
    }

    pub fn top(&self) -> Option<&Document> {
        self.frames.first()?.document.as_ref()
    }

    pub fn frame(&self, id: &str) -> Option<&Frame> {
        self.frames.iter().find(|frame| frame.id == id)
    }

    pub fn frame_mut(&mut self, id: &str) -> Option<&mut Frame> {
        self.frames.iter_mut().find(|frame| frame.id == id)
    }

    /// Adds a frame, unless it is known or its parent is gone.
    pub fn add_frame(&mut self, id: &str, parent: Option<&str>) {
        if self.frame(id).is_none() && parent.map_or(self.frames.is_empty(), |parent| self.frame(parent).is_some()) {
            let parent = parent.map(str::to_owned);
            self.frames.push(Frame { id: id.to_owned(), parent, document: None, navigating: false });
        }
    }

    /// Takes out a frame's document and the frames within it, and returns their documents.
    pub fn empty_frame(&mut self, id: &str) -> Vec<Document> {
        let mut gone: Vec<Document> = self.frame_mut(id).and_then(|frame| frame.document.take()).into_iter().collect();
        let mut parents = vec![id.to_owned()];
        self.frames.retain_mut(|frame| {
            let inside = frame.parent.as_ref().is_some_and(|parent| parents.contains(parent));
            if inside {
                parents.push(frame.id.clone());
                gone.extend(frame.document.take());
            }
            !inside
        });
        self.dirty = true;
        gone
    }

    /// A frame's ancestors, top first, and then the frame.
    pub fn lineage(&self, id: &str) -> Vec<&Frame> {
        let mut lineage: Vec<&Frame> =
            std::iter::successors(self.frame(id), |frame| self.frame(frame.parent.as_ref()?)).collect();
        lineage.reverse();
        lineage
    }

    pub fn place(&self, id: &str) -> Place {
        fn address_of(frame: &Frame) -> &str {
            frame.document.as_ref().map_or("", |document| address(&document.url))
        }
        let step = |frame: &Frame| {
            let earlier = self.frames.iter().take_while(|other| other.id != frame.id);
            let twins = earlier.filter(|other| other.parent == frame.parent && address_of(other) == address_of(frame));
            (address_of(frame).to_owned(), twins.count())
        };
        self.lineage(id).into_iter().skip(1).map(step).collect()
    }

    pub fn note_download(&mut self, url: &str) {
        let scheme = url.split_inclusive(':').next().unwrap_or_default();
        let address = if scheme.starts_with("http") { address(url) } else { scheme };
        if self.history.downloads.len() < MAX_DOWNLOADS {
            self.dirty |= self.history.downloads.insert(address.to_owned());
        }
    }

    pub fn add_parts(&mut self, view: &TabView, opener: Option<u64>, typed: &Texts, parts: &mut Vec<(String, Bytes)>) {
        let posted = if self.phase == Phase::Live { view.posted } else { self.history.posted };
        let history = &mut self.history;
        if self.dirty || (history.posted, history.opener) != (posted, opener) || history.id != view.id {
            (history.posted, history.opener, history.id) = (posted, opener, view.id.clone());
            let entries: Vec<String> = history.entries.iter().map(|url| typed.hide_in_url(url)).collect();
            if self.phase == Phase::Live {
                history.redacted = entries.get(history.index) != history.entries.get(history.index);
            }
            format::refresh(&mut self.history_part, &History { entries, ..history.clone() });
            let page = self.page();
            format::refresh(&mut self.page_part, &page);
            self.dirty = false;
        }
        let prefix = format!("tab/{}", self.number);
        parts.push((format!("{prefix}/history"), self.history_part.clone()));
        parts.push((format!("{prefix}/page"), self.page_part.clone()));
        parts.extend(self.session_storage.parts(&format!("{prefix}/session")));
    }

    /// What the documents have, and beneath it what is still held for them.
    fn page(&mut self) -> Page {
        let mut frames: BTreeMap<Place, FrameState> = BTreeMap::new();
        for frame in &self.frames {
            let state = frame.document.as_ref().and_then(|document| document.state.as_ref());
            if let Some(state) = state.filter(|state| !state.is_empty() || state.edited) {
                let place = self.place(&frame.id);
                frames.insert(place.clone(), FrameState { place, ..state.clone() });
            }
        }
        self.held.retain(|place, held| {
            let live =
                frames.entry(place.clone()).or_insert_with(|| FrameState { place: place.clone(), ..<_>::default() });
            held.lend_to(live)
        });
        let frames = frames.into_values().filter(|state| !state.is_empty()).collect();
        Page { frames, stale: self.stale.map(str::to_owned) }
    }
}

impl Held {
    /// Fills in what `live` lacks. Returns whether anything is left to hold.
    fn lend_to(&mut self, live: &mut FrameState) -> bool {
        let state = &mut self.state;
        if self.answered {
            // Somebody has gone on with the page as it is.
            if live.edited {
                return false;
            }
        } else if live.scrolls.is_empty() {
            live.scrolls.clone_from(&state.scrolls);
            live.history_state = live.history_state.take().or_else(|| state.history_state.clone());
        }
        state.fields.retain(|held| !live.fields.iter().any(|field| field.group == held.group && field.nth == held.nth));
        live.fields.extend(state.fields.iter().cloned());
        !self.answered || !state.fields.is_empty()
    }
}
