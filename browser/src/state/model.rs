//! All that the recorder knows of its browser.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use tokio::time::Instant;

use super::Parts;
use super::area::Area;
use super::format::{self, Overview};
use super::storage::Areas;
use super::tab::{Document, Tab};
use crate::TabList;
use crate::cdp::Listener;
use crate::secrets::Texts;

#[derive(Default)]
pub(super) struct Model {
    /// Hears of new tabs.
    pub root: Option<Listener>,
    pub sessions: HashMap<String, Session>,
    /// By target id.
    pub tabs: HashMap<String, Tab>,
    pub default_context: Option<String>,
    /// The sessions of pages in other browser contexts.
    pub outsiders: BTreeSet<String>,
    pub local: Areas,
    /// Areas whose localStorage the next capture must read, through a document or else a witness.
    pub owed: BTreeSet<Area>,
    /// Witnesses that have not read their area yet, by serial.
    pub visits: BTreeMap<u64, Visit>,
    /// Areas that a witness failed to read.
    pub unread: BTreeSet<Area>,
    pub foreign: Parts,
    /// The `<n>` of the next tab.
    pub next_tab: u64,
    serial: u64,
    overview: Bytes,
}

/// The recorder's session on a tab, or on a frame in a process of its own.
pub(super) struct Session {
    pub tab: String,
    /// The id of the target, which is also that of its outermost frame.
    pub target: String,
    pub _listener: Listener,
}

pub(super) struct Visit {
    pub area: Area,
    pub requested: Instant,
    /// A write made from now on may come too late for it.
    pub reading: bool,
}

impl Model {
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn shows(&self, area: &Area) -> bool {
        self.tabs.values().flat_map(Tab::documents).any(|document| document.area.as_ref() == Some(area))
    }

    pub fn document(&mut self, tab: &str, serial: u64) -> Option<&mut Document> {
        self.tabs.get_mut(tab)?.documents_mut().find(|document| document.serial == serial)
    }

    /// Every part but the cookies. `list` says which tabs count, and in what order.
    pub fn parts(&mut self, list: &TabList, next_ref: u64, typed: &Texts) -> Vec<(String, Bytes)> {
        let mut parts = vec![format::version_part()];
        parts.extend(self.local.parts("local"));
        let mut overview = Overview { next_ref, other_contexts: !self.outsiders.is_empty(), ..Overview::default() };
        for (index, view) in list.tabs.iter().enumerate() {
            let opener = view.opener.as_ref().and_then(|target| self.tabs.get(target)).map(|tab| tab.number);
            let Some(tab) = self.tabs.get_mut(&view.target) else { continue };
            overview.order.push(tab.number);
            if list.current == Some(index) {
                overview.current = Some(tab.number);
            }
            tab.add_parts(view, opener, typed, &mut parts);
        }
        let late = self.visits.values().filter(|visit| visit.requested.elapsed() >= super::witness::PATIENCE);
        overview.unread = self.unread.iter().chain(late.map(|visit| &visit.area)).map(|a| a.origin.clone()).collect();
        format::refresh(&mut self.overview, &overview);
        parts.push(("tabs".to_owned(), self.overview.clone()));
        parts.extend(self.foreign.clone());
        parts
    }
}
