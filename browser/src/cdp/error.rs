//! Why a call failed. No other module reads Chrome's error text.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CdpError {
    #[error("Chrome has ended")]
    Closed,
    #[error("the tab or frame has closed")]
    Detached,
    #[error("the tab has crashed")]
    Crashed,
    /// The document that the call was for has been replaced or removed.
    #[error("the page has navigated")]
    DocumentGone,
    #[error("Chrome is not reading its commands")]
    Backlog,
    #[error("Chrome's answer is larger than {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Refused(String),
    #[error("a message to or from Chrome is malformed: {0}")]
    Malformed(String),
}

impl CdpError {
    pub(super) fn from_chrome(message: String) -> Self {
        const DOCUMENT_GONE: &[&str] = &[
            "Cannot find context with specified id",
            "uniqueContextId not found",
            "Execution context was destroyed",
            "Cannot find default execution context",
            "Inspected target navigated or closed",
            "Not attached to an active page",
            "Could not find object with given id",
            "Frame with the given",
            "No frame for given id",
        ];
        if DOCUMENT_GONE.iter().any(|start| message.starts_with(start)) {
            Self::DocumentGone
        } else if message.starts_with("Session with given id not found") || message.starts_with("No target with") {
            Self::Detached
        } else if message.starts_with("Target crashed") {
            Self::Crashed
        } else {
            Self::Refused(message)
        }
    }

    /// Whether the call failed only because what it was for no longer exists.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Detached | Self::Crashed | Self::DocumentGone)
    }

    pub(crate) fn is_undefined_name(&self, name: &str) -> bool {
        matches!(self, Self::Refused(thrown) if thrown.starts_with(&format!("ReferenceError: {name} ")))
    }

    /// A locale or time zone belongs to a whole process, and the first of its tabs to set one holds it.
    pub(crate) fn is_held_by_another_tab(&self) -> bool {
        matches!(self, Self::Refused(message) if message.contains("already in effect"))
    }
}

/// What the `errorText` of a navigation or request means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NetError {
    /// It was given up, or its answer was not a page.
    Aborted,
    /// The site answered with an error status and no body.
    EmptyErrorPage,
    /// Likewise, and the status asks for a login.
    Unauthorized,
    Other,
}

impl NetError {
    pub(crate) fn of(text: &str) -> Self {
        match text.trim_start_matches("net::ERR_") {
            "ABORTED" => Self::Aborted,
            "HTTP_RESPONSE_CODE_FAILURE" => Self::EmptyErrorPage,
            "INVALID_AUTH_CREDENTIALS" => Self::Unauthorized,
            _ => Self::Other,
        }
    }
}
