//! What each type of event has as its `data`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{BatchReply, Error, EventType, Job, Session, SessionId, Shape};

impl EventType {
    pub fn data(self) -> Shape {
        match self {
            Self::SessionCreated
            | Self::SessionPaused
            | Self::SessionResumed
            | Self::SessionMoved
            | Self::SessionRecovered
            | Self::SessionEnded => Shape::of::<SessionData>(),
            Self::SessionAttention => Shape::of::<AttentionData>(),
            Self::BatchCompleted => Shape::of::<BatchData>(),
            Self::JobSucceeded | Self::JobFailed | Self::JobCancelled => Shape::of::<Job>(),
            Self::CommandCompleted | Self::CommandFailed => Shape::of::<CommandData>(),
            Self::DownloadCompleted => Shape::of::<DownloadData>(),
        }
    }

    /// A command that nobody waits for names no webhook.
    pub fn reaches_webhooks(self) -> bool {
        !matches!(self, Self::CommandCompleted | Self::CommandFailed)
    }
}

/// The session after its change, without its signed URLs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionData {
    #[serde(flatten)]
    pub session: Session,
    pub session_id: SessionId,
}

/// A session waits for a person.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttentionData {
    pub session_id: SessionId,
    pub reason: String,
    pub live_url: String,
}

/// The reply to a batch that had a `webhook` or no reply subject, or else its `error`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchData {
    /// `null` if there is no such session.
    pub session_id: Option<SessionId>,
    #[schemars(with = "String")]
    pub request_id: Uuid,
    #[serde(flatten)]
    pub reply: Option<BatchReply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// The `reply` or the `error` of a command that was published with no reply subject.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandData {
    #[schemars(with = "String")]
    pub request_id: Uuid,
    /// Its subject, after `drover.v1.<ns>.`.
    pub command: String,
    pub idempotency_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// A download that is whole, and has been committed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DownloadData {
    pub session_id: SessionId,
    /// In the session's workspace.
    pub path: Option<String>,
    pub size: Option<u64>,
    /// Where it came from.
    pub url: String,
}
