//! The failure of a command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a command failed. Codes are stable.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    InvalidRequest,
    Unauthorized,
    NotFound,
    SessionEnded,
    NoCapacity,
    ConcurrencyLimit,
    Busy,
    PayloadTooLarge,
    IdempotencyMismatch,
    Unavailable,
    OutcomeUnknown,
    SnapshotUnreadable,
    LoginExpired,
    BrowserDisabled,
    ShellDisabled,
    InvalidPath,
    OutOfViewport,
    NotSupported,
    Conflict,
    Timeout,
}

impl ErrorCode {
    /// Whether nothing ran, and the same request may succeed later.
    pub fn retryable(self) -> bool {
        matches!(self, Self::NoCapacity | Self::ConcurrencyLimit | Self::Busy | Self::Unavailable | Self::Timeout)
    }

    pub fn http_status(self) -> u16 {
        match self {
            Self::InvalidRequest | Self::InvalidPath | Self::OutOfViewport | Self::NotSupported => 400,
            Self::Unauthorized => 401,
            Self::NotFound => 404,
            Self::Timeout => 408,
            // Not 5xx: HTTP clients repeat those by themselves, and none of these may be repeated blindly.
            Self::SessionEnded
            | Self::Conflict
            | Self::OutcomeUnknown
            | Self::SnapshotUnreadable
            | Self::LoginExpired
            | Self::BrowserDisabled
            | Self::ShellDisabled => 409,
            Self::PayloadTooLarge => 413,
            Self::IdempotencyMismatch => 422,
            Self::ConcurrencyLimit | Self::Busy => 429,
            Self::NoCapacity | Self::Unavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), retryable: self.retryable(), request_id: None }
    }
}

/// What went wrong, and whether to try again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    /// Nothing ran, and the same request may succeed later.
    pub retryable: bool,
    /// Identifies the request in the logs.
    pub request_id: Option<String>,
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        ErrorCode::InvalidRequest.because(message)
    }

    pub fn browser_disabled() -> Self {
        ErrorCode::BrowserDisabled.because("this session has no browser: it was created with `browser: false`")
    }

    pub fn shell_disabled() -> Self {
        ErrorCode::ShellDisabled.because("this session has no shell: create one with `shell: true`")
    }

    pub fn idempotency_mismatch() -> Self {
        ErrorCode::IdempotencyMismatch.because("this Idempotency-Key was used for another request in the last 24 hours")
    }

    pub fn no_capacity() -> Self {
        ErrorCode::NoCapacity.because("no worker has room: pause or release a session, or add a worker")
    }

    pub fn concurrency_limit(limit: u64) -> Self {
        ErrorCode::ConcurrencyLimit
            .because(format!("the namespace is at its limit of {limit} running sessions: pause or release one"))
    }

    pub fn expired_in_queue() -> Self {
        ErrorCode::Busy.because("the batch's timeoutMs ran out before its turn came, and it was not started")
    }
}

/// The reply to a command that failed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorReply {
    pub error: Error,
}
