//! The browser as its events describe it: tabs, frames, dialogs and downloads.
//!
//! Only the task that reads the pipe applies events. Everything else waits for the model to change.

mod frames;
pub(crate) mod interception;
mod mouse;
mod outside;
mod reports;
mod targets;

use std::collections::{HashMap, VecDeque};

use drover_schemas::Settings;
use drover_schemas::action::{DialogInfo, TabInfo};
use tokio::time::Instant;

pub(crate) use frames::{Fetched, Frame, Navigation, Progress};
use mouse::Mouse;
pub use outside::Binding;
pub(crate) use outside::discover;
pub(crate) use targets::{Attached, auto_attach};

use crate::cdp::{Ignored, Listener, Reply};
use crate::downloads::Download;
use crate::page::World;
use crate::secrets::Secrets;

/// A reading of the model's clock, which puts events in order.
pub(crate) type Moment = u64;

pub(crate) fn push_bounded<T>(queue: &mut VecDeque<T>, most: usize, item: T) {
    if queue.len() >= most {
        queue.pop_front();
    }
    queue.push_back(item);
}

#[derive(Default)]
pub(crate) struct Model {
    pub settings: Settings,
    pub now: Moment,
    /// When the last action that was not a `wait` began.
    pub last_action: Moment,
    pub tabs: Vec<Tab>,
    pub current: Current,
    /// Every session that Drover has attached, by id.
    pub sessions: HashMap<String, Session>,
    /// It has had more than one at a time.
    pub has_had_company: bool,
    /// The latest tabs that pages or CDP clients opened.
    pub popups: VecDeque<Popup>,
    pub last_dialog: Option<(Moment, DialogInfo)>,
    pub downloads: VecDeque<Download>,
    pub refusing_downloads: usize,
    /// Refs below this number have been given out.
    pub next_ref: u64,
    pub secrets: Secrets,
    /// While Drover creates a tab, pages with no opener wait here: its reply tells which of them is that tab.
    pub unsorted: Option<Vec<Attached>>,
    /// It has gone back to its tab in an outside Chrome, and no action has run since.
    pub rebound: bool,
    /// The latest pages that Drover opened for itself.
    pub hidden: VecDeque<String>,
    pub clients: Vec<std::sync::Weak<crate::relay::Shared>>,
}

#[derive(Default, Clone, PartialEq)]
pub(crate) enum Current {
    #[default]
    None,
    Tab(String),
    /// The current tab closed, and `pinTab` forbids going on in another.
    Gone {
        id: String,
        last_url: String,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionKind {
    Tab,
    /// A frame in another process than its parent.
    Frame,
    Worker,
}

pub(crate) struct Session {
    pub kind: SessionKind,
    /// The target of its tab.
    pub tab: String,
    pub parent: Option<String>,
    pub _listener: Listener,
}

#[derive(Default)]
pub(crate) struct Tab {
    /// Chrome's id of the tab, and of its main frame.
    pub target: String,
    /// The id that users see, which outlasts a restore.
    pub id: String,
    pub session: String,
    pub opener: Option<String>,
    pub main: Frame,
    pub subframes: HashMap<String, Frame>,
    pub dialog: Option<DialogInfo>,
    pub crashed: bool,
    pub muted: usize,
    pub mouse: Mouse,
    /// When the page last said that input reached its target.
    pub hit_at: Moment,
    /// When the page last followed a link with `download`.
    pub download_asked_at: Moment,
    /// When the recorder last said that it runs in a top page.
    pub recording_since: Moment,
    /// The URLs of windows that the page asked for, and that have not appeared yet.
    pub opening: VecDeque<(Moment, String)>,
    /// The ids and URLs of unfinished requests.
    pub requests: VecDeque<(String, String)>,
    /// How many documents its frames have had.
    pub worlds_made: u64,
    pub console_calls: u64,
    /// A call that was made ahead of a navigation, to see whether the page is hung, and when by both clocks.
    pub knock: Option<(Moment, Instant, Reply<Ignored>)>,
}

pub(crate) struct Popup {
    pub at: Moment,
    pub target: String,
    /// As it was when it opened: it may have closed since.
    pub info: TabInfo,
    /// A `wait` has returned it.
    pub claimed: bool,
}

impl Model {
    pub fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    /// Whether Drover accepts a dialog of this kind by itself.
    pub fn accepts_dialog(&self, kind: &str) -> bool {
        self.settings.auto_dialog && matches!(kind, "alert" | "beforeunload")
    }

    pub fn tab(&self, target: &str) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.target == target)
    }

    pub fn tab_mut(&mut self, target: &str) -> Option<&mut Tab> {
        self.tabs.iter_mut().find(|tab| tab.target == target)
    }

    pub fn index_of(&self, target: &str) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.target == target)
    }

    pub fn current_index(&self) -> Option<usize> {
        match &self.current {
            Current::Tab(target) => self.index_of(target),
            _ => None,
        }
    }

    /// A popup as it is now or, once closed, as it opened.
    pub fn popup_info(&self, popup: &Popup) -> TabInfo {
        let mut info = popup.info.clone();
        if let Some(index) = self.index_of(&popup.target) {
            info.index = index;
            if self.tabs[index].main.committed_at > 0 {
                info.url.clone_from(&self.tabs[index].main.url);
            }
        }
        info
    }

    /// When the current tab closes, its opener takes over, or else its neighbour.
    pub fn remove_tab(&mut self, target: &str) {
        let Some(index) = self.index_of(target) else { return };
        let was_current = self.current_index() == Some(index);
        let tab = self.tabs.remove(index);
        if !was_current {
            return;
        }
        let opener = tab.opener.and_then(|opener| self.tab(&opener));
        // In an outside Chrome, the neighbour may be somebody else's.
        let neighbour = self.tabs.get(index.saturating_sub(1));
        self.current = match opener.into_iter().chain(neighbour).find(|tab| tab.is_attached()) {
            _ if self.settings.pin_tab => Current::Gone { id: tab.id, last_url: tab.main.url },
            Some(next) => Current::Tab(next.target.clone()),
            None => Current::None,
        };
    }
}

impl Tab {
    pub fn frame(&self, id: &str) -> Option<&Frame> {
        if id == self.target { Some(&self.main) } else { self.subframes.get(id) }
    }

    pub fn frame_mut(&mut self, id: &str) -> Option<&mut Frame> {
        if id == self.target { Some(&mut self.main) } else { self.subframes.get_mut(id) }
    }

    pub fn frames(&self) -> impl Iterator<Item = (&String, &Frame)> {
        std::iter::once((&self.target, &self.main)).chain(&self.subframes)
    }

    /// Whether it has done something since `moment` that should end in a download.
    pub fn expects_download(&self, moment: Moment) -> bool {
        let Frame { fetching, given_up_at, loader, .. } = &self.main;
        // A response with a body that never became a page.
        let diverted = *given_up_at > moment
            && fetching.loader != *loader
            && fetching.status.is_some_and(|it| it != 204 && it != 205);
        diverted || self.download_asked_at > moment
    }

    pub fn has_world(&self, world: &World) -> bool {
        self.frame(&world.frame).is_some_and(|frame| frame.world.as_ref() == Some(world))
    }

    pub fn frames_mut(&mut self) -> impl Iterator<Item = &mut Frame> {
        std::iter::once(&mut self.main).chain(self.subframes.values_mut())
    }
}
