//! The replies of Chrome's that several modules read.

use serde::Deserialize;

/// Of `Target.attachToTarget` and `Target.attachToBrowserTarget`. The event of a session's end has the same field.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Attached {
    pub session_id: String,
}

/// Of `Page.navigate`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Navigated {
    pub error_text: Option<String>,
}

/// Of `Target.getTargets`, which no hung page holds up.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Titles {
    target_infos: Vec<Titled>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Titled {
    target_id: String,
    title: String,
}

impl Titles {
    /// Empty for a target that is not listed.
    pub fn of(&self, target: &str) -> &str {
        self.target_infos.iter().find(|it| it.target_id == target).map_or("", |it| &it.title)
    }
}

/// Of `Page.getNavigationHistory`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct History {
    pub current_index: usize,
    pub entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
pub(crate) struct HistoryEntry {
    pub id: i64,
    pub url: String,
}

impl History {
    /// The entry that is `by` steps from the current one.
    pub fn entry(&self, by: isize) -> Option<&HistoryEntry> {
        self.entries.get(self.current_index.checked_add_signed(by)?)
    }
}
