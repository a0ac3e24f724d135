//! What is kept of a job.

use chrono::{DateTime, Utc};
use drover_schemas::{
    Event, EventType, JobChange, JobError, JobId, JobStatus, Namespace, RunId, SessionId, Webhook, WebhookState,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{events::Stowed, telemetry::trace::Parent};

/// What a job was submitted with, and shows for as long as it is kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct About {
    pub user_metadata: Map<String, Value>,
    pub webhook: Option<Webhook>,
    /// The span that submitted it.
    #[serde(skip_serializing_if = "Parent::is_empty")]
    pub trace: Parent,
}

/// What has come of the attempts that have ended. Only the holder of the job's claim writes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// Without the first change, and without those that scripts make by themselves.
    pub history: Vec<JobChange>,
    pub session: Option<SessionId>,
    pub results: Option<Stowed>,
    pub files: Vec<(String, u64)>,
    /// Here and in `history`, a screenshot is the name of its object, and not yet a URL.
    pub error: Option<JobError>,
    /// What has kept attempts from starting, and how many in a row.
    pub stalled: Option<(String, u32)>,
}

#[derive(Clone, Debug)]
pub struct JobRecord {
    pub namespace: Namespace,
    pub id: JobId,
    /// Tells it from an earlier job of the same id. It is also its final event's id.
    pub uid: Uuid,
    /// Its place in the order of submission.
    pub seq: u64,
    pub status: JobStatus,
    pub attempts: u32,
    /// The session that it was submitted for.
    pub target: Option<SessionId>,
    /// The session that was made for the attempt which runs.
    pub own: Option<SessionId>,
    /// The attempt that runs, and since when.
    pub run: Option<(RunId, DateTime<Utc>)>,
    pub created_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub expired: bool,
    pub delivery: WebhookState,
    pub about: About,
    pub progress: Progress,
}

impl JobRecord {
    /// The event with which it ended.
    pub fn event(&self) -> Option<Event<()>> {
        let kind = match self.status {
            JobStatus::Queued | JobStatus::Running => return None,
            JobStatus::Succeeded => EventType::JobSucceeded,
            JobStatus::Failed => EventType::JobFailed,
            JobStatus::Cancelled => EventType::JobCancelled,
        };
        Some(Event { id: self.uid, kind, timestamp: self.ended_at?, data: () })
    }

    /// Its webhook, unless that does not want the event with which it ended.
    pub fn receiver(&self) -> Option<&Webhook> {
        self.about.webhook.as_ref().filter(|webhook| self.event().is_none_or(|event| webhook.wants(event.kind)))
    }

    /// The entry of its history for the attempt that runs.
    pub fn running(&self, session: Option<SessionId>) -> Option<JobChange> {
        let (_, since) = self.run.as_ref()?;
        Some(JobChange {
            attempt: Some(self.attempts),
            session_id: session,
            ..JobChange::to(JobStatus::Running, *since)
        })
    }
}
