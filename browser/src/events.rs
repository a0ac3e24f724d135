//! What pages do by themselves, for a session's event log.

use std::collections::VecDeque;

use serde::Serialize;

use crate::model::push_bounded;

/// The most bytes of a page's text that an event or an error message carries.
const MAX_TEXT_BYTES: usize = 4096;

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

/// The latest text given to password and card fields. A page may log it, throw it or put it in a URL.
#[derive(Default)]
pub(crate) struct Secrets(VecDeque<String>);

impl Secrets {
    pub fn add(&mut self, text: &str) {
        // Anything shorter is part of too many innocent words.
        if !(4..=1024).contains(&text.len()) {
            return;
        }
        let in_form: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
        for spelling in [text.to_owned(), in_form.replace('+', "%20"), in_form] {
            if !self.0.contains(&spelling) {
                push_bounded(&mut self.0, 48, spelling);
            }
        }
    }

    /// A page's text as it may be shown: short, and with no secret in it.
    pub fn clean(&self, text: &str) -> String {
        shorten(&self.hide(shorten(text, 2 * MAX_TEXT_BYTES)), MAX_TEXT_BYTES)
    }

    pub fn hide(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "[redacted]"))
    }
}

pub(crate) fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
