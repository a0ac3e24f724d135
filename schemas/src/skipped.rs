//! What a restore could not bring back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One piece of state that did not come back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub kind: SkipKind,
    pub origin: Option<String>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SkipKind {
    /// A page that a POST made. It is not fetched again.
    PostPage,
    /// A popup's link to the tab that opened it.
    Opener,
    /// A password, card or one-time-code field. These are never stored.
    SensitiveField,
    /// A browser context other than the default one.
    CdpContext,
    /// A tab whose page did not load, or whose latest state could not be read.
    Tab,
    /// An entry in a tab's history.
    History,
    Cookie,
    LocalStorage,
    SessionStorage,
    FormValue,
    /// A file of the workspace or of the browser's storage.
    File,
    /// A download that had not finished.
    Download,
    /// Whatever changed after the snapshot from which the session's record was rebuilt.
    PossiblyStale,
}
