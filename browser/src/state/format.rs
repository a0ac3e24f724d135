//! The stored parts. Later releases must open them: add only fields that have a default, and rename nothing.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
pub(super) use drover_schemas::context::part_name::segment as id;
use drover_schemas::{Error, ErrorCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Parts;
use super::area::Area;
use super::cookies::Jar;
use super::script::literal;
use super::storage::Areas;
use super::text::Text;

/// Goes up only with a change that an older release would misread.
const VERSION: u32 = 1;

/// `local/<area>/<key>` and `tab/<n>/session/<area>/<key>`.
#[derive(Serialize, Deserialize)]
pub(super) struct Item {
    pub origin: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<String>,
    pub key: Text,
    pub value: Text,
}

/// `tabs`
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Overview {
    /// The `<n>` of each tab.
    pub order: Vec<u64>,
    pub current: Option<u64>,
    /// Refs go on from here, so that one from before a restore names nothing.
    pub next_ref: u64,
    /// A CDP client had pages open in another browser context.
    pub other_contexts: bool,
    /// Origins whose localStorage may have changed since it was last read.
    pub unread: Vec<String>,
}

/// `tab/<n>/history`
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct History {
    /// The id by which actions know the tab.
    pub id: String,
    pub entries: Vec<String>,
    pub index: usize,
    /// The current entry's page was not fetched by GET.
    pub posted: bool,
    /// The current entry had a typed password in it, and so is not its page's true URL.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    pub opener: Option<u64>,
    /// The page had `window.opener`.
    pub linked: bool,
    /// What was downloaded from the current page.
    pub downloads: BTreeSet<String>,
}

/// `tab/<n>/page`
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Page {
    pub frames: Vec<FrameState>,
    /// Why this is older than the rest.
    pub stale: Option<String>,
}

/// The way from the top page to a frame: at each level its address, and its number among siblings of that address.
pub(super) type Place = Vec<(String, usize)>;

/// `PageState` in record.js, and where it belongs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct FrameState {
    pub place: Place,
    pub fields: Vec<Field>,
    pub scrolls: Vec<Box<RawValue>>,
    pub unsaved: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_state: Option<String>,
    #[serde(skip_serializing)]
    pub edited: bool,
}

impl FrameState {
    pub fn needs_replay(&self) -> bool {
        !self.fields.is_empty() || !self.scrolls.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.needs_replay() && self.unsaved.is_empty() && self.history_state.is_none()
    }
}

/// `SavedField` in record.js.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Field {
    pub group: String,
    pub id: String,
    pub nth: usize,
    pub of: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Box<RawValue>>,
    pub value: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caret: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overdue: bool,
}

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
}

pub(super) fn version_part() -> (String, Bytes) {
    static BYTES: std::sync::LazyLock<Bytes> = std::sync::LazyLock::new(|| encode(&Format { version: VERSION }));
    ("format".to_owned(), BYTES.clone())
}

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    literal(value).into()
}

/// Encodes `value` into `part`, which keeps its address if nothing changed.
pub(super) fn refresh(part: &mut Bytes, value: &impl Serialize) {
    let new = encode(value);
    if new != *part {
        *part = new;
    }
}

/// Storage items as a stub writes them.
pub(super) type Seeds = BTreeMap<Area, Vec<(Text, Text)>>;

/// Stored storage, both as the recorder's copy and as what to write.
#[derive(Default)]
pub(super) struct SavedStorage {
    pub areas: Areas,
    pub seeds: Seeds,
}

impl SavedStorage {
    fn add(&mut self, item: Item, bytes: Bytes) {
        let area = Area { origin: item.origin.clone(), partition: item.partition.clone() };
        self.areas.update(&area, |items| items.adopt(&item, bytes));
        self.seeds.entry(area).or_default().push((item.key, item.value));
    }
}

#[derive(Default)]
pub(super) struct SavedTab {
    pub history: History,
    pub page: Page,
    pub session: SavedStorage,
}

#[derive(Default)]
pub(super) struct Saved {
    pub cookies: Jar,
    pub local: SavedStorage,
    pub overview: Overview,
    pub tabs: BTreeMap<u64, SavedTab>,
    /// Parts of a later release, which are carried along untouched.
    pub foreign: Parts,
}

impl Saved {
    pub fn open(parts: Parts) -> Result<Self, Error> {
        if let Some(bytes) = parts.get("format") {
            let Format { version } = decode("format", bytes)?;
            if version > VERSION {
                let reason = format!("the browser state has format {version}, and this release reads up to {VERSION}");
                return Err(ErrorCode::SnapshotUnreadable.because(reason));
            }
        }
        let mut saved = Self::default();
        for (name, bytes) in parts {
            let segments: Vec<&str> = name.split('/').collect();
            let tab = segments.get(1).and_then(|number| number.parse::<u64>().ok());
            match (&segments[..], tab) {
                (["format"], _) => {}
                (["tabs"], _) => saved.overview = decode(&name, &bytes)?,
                (["cookie", ..], _) => saved.cookies.adopt(decode(&name, &bytes)?, bytes),
                (["local", ..], _) => saved.local.add(decode(&name, &bytes)?, bytes),
                (["tab", _, "history"], Some(n)) => saved.tabs.entry(n).or_default().history = decode(&name, &bytes)?,
                (["tab", _, "page"], Some(n)) => saved.tabs.entry(n).or_default().page = decode(&name, &bytes)?,
                (["tab", _, "session", ..], Some(n)) => {
                    saved.tabs.entry(n).or_default().session.add(decode(&name, &bytes)?, bytes);
                }
                _ => drop(saved.foreign.insert(name, bytes)),
            }
        }
        Ok(saved)
    }
}

fn decode<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Error> {
    // serde's own message may quote a value.
    serde_json::from_slice(bytes).map_err(|error| {
        let reason = format!("part {name} of the browser state cannot be read, at byte {}", error.column());
        ErrorCode::SnapshotUnreadable.because(reason)
    })
}
