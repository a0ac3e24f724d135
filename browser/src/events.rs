//! What pages do by themselves, for a session's event log.

use serde::Serialize;

/// `tab` is the id that the `tabs` action shows.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum BrowserEvent {
    Console {
        tab: String,
        level: String,
        text: String,
    },
    PageError {
        tab: String,
        message: String,
    },
    /// A request that got no answer, or a status of 400 or more.
    RequestFailed {
        tab: String,
        url: String,
        error: String,
    },
    Navigation {
        tab: String,
        url: String,
    },
    /// A whole file, at `path` in the workspace.
    Download {
        url: String,
        path: String,
        size: u64,
    },
}

pub(crate) fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
